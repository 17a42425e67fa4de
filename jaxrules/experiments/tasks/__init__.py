"""Tasks with a known truth, one file for each kind."""
