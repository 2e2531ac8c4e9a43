"""Public performance reports, each measured as it was reported and as it should have been. One file a report."""
