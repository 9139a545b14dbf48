"""NEAT as in SharpNEAT 2, over flat arrays of genes."""

lazy from hyperntm.algorithms.neat.algorithm import Neat as ALGORITHM

__all__ = ["ALGORITHM"]
