"""The phenotype: a sparse feed-forward network, its construction and its forward pass."""
