"""PAC experiments on tasks with a known truth, and races between solvers."""
