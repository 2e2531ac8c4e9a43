"""The backends that work with any suite, which backends.yaml lists, and helpers for the suites' own backends."""
