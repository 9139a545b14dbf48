"""A sparse feed-forward network. Controllers and CPPNs, direct or decoded, all take this form.

Its neurons are the outputs, then the hidden ones in an order in which they can be computed.
Links read from an array of values that holds the inputs, then the hidden neurons.
"""

from functools import cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Ints, Precision, Reals2
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.random import mix64
from hyperntm.compiled.vector import Vector, load, splat


@cache
def get_neuron_dtype(precision: Precision) -> np.dtype:
    fields = [
        ("first", np.uint32),  # its links are links[first:end], in the order of their sources
        ("end", np.uint32),
        ("first_internal", np.uint32),  # in a controller, its first link that is not from the task
        ("function", np.uint16),  # in a CPPN
        ("output_mask", np.uint16),  # in a CPPN, a bit for each output that depends on it
        ("bias", precision.real),
    ]
    return np.dtype(fields, align=True)


@cache
def get_link_dtype(precision: Precision) -> np.dtype:
    return np.dtype([("source", np.uint32), ("weight", precision.real)], align=True)


class Network(NamedTuple):
    neurons: np.ndarray
    links: np.ndarray


class NetworkBatch(NamedTuple):
    """Buffers for several networks, one in each row."""

    sizes: Ints  # neurons in use
    neurons: Annotated[np.ndarray, get_neuron_dtype, 2]
    links: Annotated[np.ndarray, get_link_dtype, 2]

    @classmethod
    def allocate(cls, precision: Precision, count: int, neurons: int, links: int) -> Self:
        return cls(
            np.zeros(count, np.int64),
            np.empty((count, neurons), get_neuron_dtype(precision)),
            np.empty((count, links), get_link_dtype(precision)),
        )


@inline
def get_network(networks: NetworkBatch, index: int) -> Network:
    return Network(networks.neurons[index][: networks.sizes[index]], networks.links[index])


@inline
def select_neurons(network: Network, first: int, end: int) -> Network:
    return Network(network.neurons[first:end], network.links)


@inline
def compute_weighted_sum(network: Network, neuron: Any, first: int, values: Reals2) -> Vector:
    """A neuron's input, from its link `first` on."""
    # Not fused, so that equal and opposite terms cancel exactly: signs and ties depend on that.
    total = splat(values, neuron.bias)
    for i in range(first, neuron.end):
        link = network.links[unsigned(i)]
        total += load(values, link.source) * link.weight
    return total


@inline
def hash_neuron(network: Network, neuron: Any, seed: int) -> int:
    """A hash of a neuron's bias and links. It is a sum, so that its terms' latencies overlap."""
    position_hash = mix64(seed)
    key = _hash_weight(position_hash, neuron.bias)
    for link in network.links[neuron.first : neuron.end]:
        position_hash = mix64(position_hash + 1 + link.source)
        key += _hash_weight(position_hash, link.weight)
    return key


@inline
def _hash_weight(position_hash: int, weight: float) -> int:
    return mix64(position_hash ^ np.float64(weight).view(np.int64))
