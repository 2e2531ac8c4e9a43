"""What a worker does in each pass, one file for each."""
