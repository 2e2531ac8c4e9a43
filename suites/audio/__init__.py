"""Converts audio as users have it into the samples that every backend gets. Workers import only `store`."""
