"""results.json: its model, the environment that it records, and loading and saving."""
