"""Statistics, ratios and warnings: pure functions of results."""
