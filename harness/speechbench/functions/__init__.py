"""`speechbench.measure` and `speechbench.compare`, which time functions in the caller's own process."""
