"""Audio as users have it, to the samples that every backend gets. Only `store` is imported by workers."""
