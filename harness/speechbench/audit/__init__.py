"""Watching an unchanged timing script from inside its own process. Nothing here imports torch or JAX before it does."""
