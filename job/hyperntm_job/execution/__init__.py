"""Executing a run: its lease, search thread, checkpoints, result and rows."""
