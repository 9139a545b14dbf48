"""Divisibility by 3: hyperntm run --task examples/divisible.py:DivisibleByThree"""

from itertools import accumulate

import numpy as np

from hyperntm import SupervisedTask


class DivisibleByThree(SupervisedTask):
    """Read a binary number, most significant digit first, and say if it is divisible so far."""

    name = "divisible-by-three"  # the targets are binary, so the default recipe is `cgp`

    def inputs(self):
        return {"digit": 1}

    def outputs(self):
        return {"divisible": 1}

    def episode(self, rng, length):
        digits = rng.integers(0, 2, length)
        remainders = np.array([*accumulate(digits, lambda r, digit: (2 * r + digit) % 3)])
        return digits[:, None], remainders[:, None] == 0, np.ones(length, bool)
