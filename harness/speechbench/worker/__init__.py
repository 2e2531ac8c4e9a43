"""The child side of a run. Runs on Python 3.9 with torch 1.13, and needs only torch and numpy."""
