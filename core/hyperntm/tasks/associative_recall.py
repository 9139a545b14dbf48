"""Associative recall (Graves et al. 2014): given a list and one item, output its successor."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from hyperntm.tasks.base import Channels, Episode, SupervisedTask


class AssociativeRecall(SupervisedTask):
    name: ClassVar[str] = "associative-recall"
    recipe: ClassVar[str] = "cgp"
    lengths: ClassVar[tuple[int, int]] = (2, 6)  # items
    long_length: ClassVar[int] = 12

    bits: int = 6
    item_length: int = Field(3, ge=1, le=100)  # vectors in an item

    def inputs(self) -> Channels:
        # Markers are aligned with the jump control, so that only items cause content lookups.
        markers = {name: [(0.25, 1)] for name in ("start", "switch", "delimiter", "query")}
        return {**markers, "bits": self.bits}

    def outputs(self) -> Channels:
        return {"bits": self.bits}

    def episode(self, rng: np.random.Generator, length: int) -> Episode:
        """A list of `length` items, or of two if that is fewer: one item has no successor."""
        count, size = max(length, 2), self.item_length
        items = rng.integers(0, 2, (count, size, self.bits), dtype=bool)
        query_index = rng.integers(count - 1)
        # A second copy of the queried item would make the target ambiguous.
        for other in np.delete(np.arange(count), query_index):
            while np.array_equal(items[other], items[query_index]):
                items[other] = rng.integers(0, 2, (size, self.bits), dtype=bool)

        # Blocks of one marker step and one item: the list, the query and the zero-input answer.
        inputs = np.zeros((count + 2, 1 + size, 4 + self.bits), bool)
        inputs[0, 0, 0] = inputs[-1, 0, 1] = inputs[1:count, 0, 2] = inputs[count, 0, 3] = True
        inputs[:count, 1:, 4:] = items
        inputs[count, 1:, 4:] = items[query_index]
        steps = (count + 2) * (1 + size)
        targets = np.zeros((steps, self.bits), bool)
        targets[-size:] = items[query_index + 1]
        return Episode(inputs.reshape(steps, -1), targets, np.arange(steps) >= steps - size)
