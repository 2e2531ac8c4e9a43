"""Data that ships with speechbench. README.md gives the origin of each file."""
