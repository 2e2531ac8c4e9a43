"""What composes the pipeline into the things that users run."""
