"""Repeat copy (Graves et al. 2014): output a sequence a given number of times, then stop."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from hyperntm.tasks.base import Channels, Episode, SupervisedTask

# These give counts of 1 to 10 mean 0 and variance 1. They hold for every range, so that a
# machine tested on more repeats than it has seen still reads the count as it learned to.
COUNT_MEAN, COUNT_DEVIATION = 5.5, (99 / 12) ** 0.5


class RepeatCopy(SupervisedTask):
    name: ClassVar[str] = "repeat-copy"
    recipe: ClassVar[str] = "cgp"
    long_length: ClassVar[int] = 20

    bits: int = 8
    min_repeats: int = Field(1, ge=1, le=100)
    max_repeats: int = Field(10, ge=1, le=100)

    @model_validator(mode="after")
    def _check_repeat_range(self) -> Self:
        if self.min_repeats > self.max_repeats:
            raise ValueError(f"min_repeats is above max_repeats, which is {self.max_repeats}")
        return self

    def inputs(self) -> Channels:
        # The switch is aligned with the jump control, as in copy.
        return {"start": [(0.75, 1)], "switch": [(0.25, 1)], "count": [(0.5, 1)], "bits": self.bits}

    def outputs(self) -> Channels:
        return {"end": 1, "bits": self.bits}

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        """Start, the vectors, switch with the count, then the repeats and one end marker."""
        sequence = rng.integers(0, 2, (length, self.bits))
        repeats = int(rng.integers(self.min_repeats, self.max_repeats + 1))
        switch = length + 1
        inputs = np.zeros((switch + length * repeats + 2, 3 + self.bits))
        inputs[0, 0] = inputs[switch, 1] = 1
        inputs[switch, 2] = (repeats - COUNT_MEAN) / COUNT_DEVIATION
        inputs[1:switch, 3:] = sequence
        targets = np.zeros((len(inputs), 1 + self.bits), bool)
        targets[switch + 1 : -1, 1:] = np.tile(sequence, (repeats, 1))
        targets[-1, 0] = True
        return Episode(inputs, targets, np.arange(len(inputs)) > switch)
