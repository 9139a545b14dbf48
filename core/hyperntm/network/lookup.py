"""Neurons with at most one link, from a source that is 0 or has one of two other known values.

A step selects such a neuron's activation from three, and needs neither its sum nor its sigmoid.
In a local network the key is a table of binary inputs, and the outputs are a table of the key.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Precision, Reals, Reals2
from hyperntm.compiled.elementary import sigmoid
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.compiled.vector import Vector, lane_count, load, splat, store, where
from hyperntm.network.phenotype import Network

ZERO, LOW, HIGH, LEVEL_COUNT = range(4)


class ActivationTable(NamedTuple):
    sources: Annotated[np.ndarray, np.uint32, 1]
    # Both are (neurons, LEVEL_COUNT), flat and padded to whole vectors:
    levels: Reals  # the values of the source
    activations: Reals

    @classmethod
    def allocate(cls, precision: Precision, neuron_count: int) -> Self:
        vector_count = -(-LEVEL_COUNT * neuron_count // precision.lanes)
        levels, activations = map(np.ravel, precision.allocate_reals(2, vector_count))
        return cls(np.zeros(neuron_count, np.uint32), levels, activations)


@routine
def fill_activation_table(
    network: Network, first: int, end: int, source_levels: Reals, table: ActivationTable
) -> bool:
    """False unless every neuron has at most one link, from a source from `first` up to `end`.

    `source_levels` is the `activations` of those sources, or empty if they are binary.
    """
    for i, neuron in enumerate(network.neurons):
        source, weight = first, np.float32(0)
        if neuron.end > neuron.first:
            source, weight = network.links[neuron.first].source, network.links[neuron.first].weight
        if neuron.end > neuron.first + 1 or not first <= source < end:
            return False
        table.sources[i] = source
        for level in range(LEVEL_COUNT):
            index = unsigned(LEVEL_COUNT * i + level)
            table.levels[index] = level == HIGH
            if len(source_levels) and level != ZERO:
                table.levels[index] = source_levels[
                    unsigned(LEVEL_COUNT * (source - first) + level)
                ]
            table.activations[index] = neuron.bias + table.levels[index] * weight
    for i in range(0, len(table.activations), lane_count(table.activations)):
        store(table.activations, i, sigmoid(load(table.activations, i)))
    return True


@inline
def look_up_activation(
    table: ActivationTable, index: int, values: Reals2, is_binary: bool
) -> Vector:
    value, first = load(values, table.sources[unsigned(index)]), LEVEL_COUNT * index
    activation = splat(values, table.activations[unsigned(first + ZERO)])
    if not is_binary:
        low = unsigned(first + LOW)
        activation = where(value == table.levels[low], table.activations[low], activation)
    high = unsigned(first + HIGH)
    return where(value == table.levels[high], table.activations[high], activation)
