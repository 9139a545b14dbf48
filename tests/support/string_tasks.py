"""Small supervised tasks that name no recipe."""

from typing import ClassVar

import numpy as np

from hyperntm import SupervisedTask


class RunningThreshold(SupervisedTask):
    """The parity of the number of inputs above 0.3 so far, times `scale`."""

    scale: float = 1.0

    def inputs(self):
        return {"level": 1}

    def outputs(self):
        return {"parity": 1}

    def episode(self, rng, length):
        levels = rng.integers(-4, 5, (length, 1)) / 4
        return levels, np.cumsum(levels > 0.3, axis=0) % 2 * self.scale, np.ones(length, bool)


class ReservedThreshold(RunningThreshold):
    lengths: ClassVar = (3, 20)
    test_lengths: ClassVar = (30, 120)


class NamedRecipeThreshold(RunningThreshold):
    recipe = "neat"


class Noise(SupervisedTask):
    """A copy of the input, except for one target in 20. Its channels have confusing names."""

    def inputs(self):
        return {"hidden 0": 1, 'a "b"\nc': 1}

    def outputs(self):
        return {"y": 1}

    def episode(self, rng, length):
        inputs = rng.integers(0, 2, (length, 2))
        return inputs, inputs[:, :1] ^ (rng.random((length, 1)) < 0.05), np.ones(length, bool)
