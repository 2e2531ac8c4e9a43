"""The backends that fit any suite. backends.yaml lists them."""
