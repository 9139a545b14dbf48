"""Kernels that run controllers on episodes. Each lane of a vector runs its own episode."""
