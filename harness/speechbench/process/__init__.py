"""Starting, watching and ending worker processes. Nothing here knows what a benchmark is."""
