"""The engine. It takes a plan through its passes, and makes rows from what the passes record."""
