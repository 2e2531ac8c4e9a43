"""A long-form backend for each built-in suite."""
