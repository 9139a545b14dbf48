"""Recovering a run's work: loading its checkpoints, and rebuilding damaged result files."""
