"""The parent's side of a run: one pipeline that takes a plan through its passes and stores the results."""
