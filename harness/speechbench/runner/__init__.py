"""The parent side of a run: worker lifetime, inspections, and rounds of turns."""
