"""Watches a user's timing script from inside its process. Nothing here imports torch or JAX before the script does."""
