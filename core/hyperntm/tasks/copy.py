"""Copy (Graves et al. 2014): read a sequence of bit vectors, then reproduce it."""

from typing import ClassVar

import numpy as np

from hyperntm.tasks.base import Channels, Episode, SupervisedTask

# Probabilities of a 1 that make all-zero and all-one vectors common at any size.
EDGE_DENSITIES = (0, 0.15, 0.5, 0.5, 0.85, 1)


class Copy(SupervisedTask):
    name: ClassVar[str] = "copy"
    recipe: ClassVar[str] = "robust"

    bits: int = 9

    def inputs(self) -> Channels:
        return {"start": 1, "switch": 1, "bits": self.bits}

    def outputs(self) -> Channels:
        return {"bits": self.bits}

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        return self.encode_episode(rng.integers(0, 2, (length, self.bits), dtype=bool))

    def edge_episode(self, rng: np.random.Generator, length: int) -> Episode:
        noise = rng.random((length, self.bits))
        return self.encode_episode(noise < rng.choice(EDGE_DENSITIES, (length, 1)))

    def encode_episode(self, sequence: np.ndarray) -> Episode:
        """Start, the vectors, switch, and one step with zero inputs for each vector to output."""
        length = len(sequence)
        inputs = np.zeros((2 * length + 2, 2 + self.bits), bool)
        inputs[0, 0] = inputs[length + 1, 1] = True
        inputs[1 : length + 1, 2:] = sequence
        targets = np.zeros((len(inputs), self.bits), bool)
        targets[length + 2 :] = sequence
        return Episode(inputs, targets, np.arange(len(inputs)) > length + 1)
