"""The checks that decide whether a time can be believed, one file for each."""
