"""A package that was written for speechbench 0.1.0. It uses every entry point group."""
