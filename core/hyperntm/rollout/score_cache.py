"""The scores of recent networks on fixed episodes. Many offspring decode to an earlier network."""

from typing import NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import SINGLE, VECTOR_BYTES, Ints, Precision, Reals3
from hyperntm.compiled.jit import routine
from hyperntm.network.phenotype import Network, hash_neuron

MAX_SLOTS, MAX_BYTES = 4096, 2**22


class ScoreCache(NamedTuple):
    hashes: Ints  # (slots,)
    lane_scores: Reals3  # (slots, batches, lanes)

    @classmethod
    def allocate(cls, precision: Precision, batch_count: int) -> Self:
        """Only a search, which is in float32, evaluates enough networks for more than one slot."""
        max_slots = MAX_SLOTS if precision == SINGLE else 1
        slot_count = max(1, min(max_slots, MAX_BYTES // (batch_count * VECTOR_BYTES)))
        return cls(np.full(slot_count, -1), precision.allocate_reals(slot_count, batch_count))


@routine
def hash_network(network: Network) -> int:
    """A hash of 63 bits."""
    key = 0
    for i, neuron in enumerate(network.neurons):
        key += hash_neuron(network, neuron, i + 1)
    return key & (2**63 - 1)
