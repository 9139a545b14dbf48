"""The `cgp` search: mutation, lexicase selection, counterexamples and restarts."""

from hyperntm.algorithms.cgp.algorithm import Cgp

ALGORITHM = Cgp
