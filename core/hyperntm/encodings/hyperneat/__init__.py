"""HyperNEAT: a CPPN generates the links of a controller on a substrate of any size."""
