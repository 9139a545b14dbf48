"""The graph tasks of Graves et al. (2016): traversal, shortest path and inference."""
