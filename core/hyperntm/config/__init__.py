"""The schemas and limits of settings. Nothing here imports numba."""
