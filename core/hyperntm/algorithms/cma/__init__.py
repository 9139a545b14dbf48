"""CMA-ES over the weights of a dense, directly encoded controller, with restarts."""

lazy from hyperntm.algorithms.cma.algorithm import Cma as ALGORITHM

__all__ = ["ALGORITHM"]
