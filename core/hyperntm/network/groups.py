"""A network's neurons in groups of three, whose weighted sums are computed together.

One sum is a chain of additions that each wait for the last. Three chains take no longer, and
share the loop and the loads of their sources. Each neuron's terms keep their order.
"""

from functools import cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Precision, Reals2
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.compiled.vector import Vector, load, splat, store
from hyperntm.network.phenotype import Network

GROUP_SIZE = 3
_NO_SOURCE = 2**32


@cache
def _get_group_dtype(precision: Precision) -> np.dtype:
    # Its terms are terms[first:end], and those before `first_internal` are from the task.
    bounds = [(name, np.uint32) for name in ("first", "first_internal", "end")]
    return np.dtype([*bounds, *((name, precision.real) for name in "abc")], align=True)  # biases


@cache
def _get_term_dtype(precision: Precision) -> np.dtype:
    weights = ((name, precision.real) for name in "abc")  # 0 for a neuron without this link
    return np.dtype([("source", np.uint32), *weights], align=True)


class NeuronGroups(NamedTuple):
    groups: Annotated[np.ndarray, _get_group_dtype, 1]
    terms: Annotated[np.ndarray, _get_term_dtype, 1]

    @classmethod
    def allocate(cls, precision: Precision, group_count: int, link_count: int) -> Self:
        groups = np.zeros(group_count, _get_group_dtype(precision))
        return cls(groups, np.empty(link_count, _get_term_dtype(precision)))


@inline
def count_groups(neuron_count: int) -> int:
    return (neuron_count + GROUP_SIZE - 1) // GROUP_SIZE


@routine
def append_groups(network: Network, task_inputs: int, table: NeuronGroups, index: int) -> int:
    """Group all of `network.neurons`, from the group `index` on. Returns the next group's index."""
    links, count = network.links, np.int64(table.groups[index - 1].end if index else 0)
    for first in range(0, len(network.neurons), GROUP_SIZE):
        group, index = table.groups[index], index + 1
        a, a_end, group.a = _get_neuron(network, first)
        b, b_end, group.b = _get_neuron(network, first + 1)
        c, c_end, group.c = _get_neuron(network, first + 2)
        group.first = first_internal = count
        while (a < a_end) | (b < b_end) | (c < c_end):  # merge the three lists of links
            a_source, a_weight = _get_link(links, a, a_end)
            b_source, b_weight = _get_link(links, b, b_end)
            c_source, c_weight = _get_link(links, c, c_end)
            term, source = table.terms[unsigned(count)], min(a_source, b_source, c_source)
            term.source, count = source, count + 1
            term.a, a = (a_weight, a + 1) if a_source == source else (np.float32(0), a)
            term.b, b = (b_weight, b + 1) if b_source == source else (np.float32(0), b)
            term.c, c = (c_weight, c + 1) if c_source == source else (np.float32(0), c)
            first_internal += source < task_inputs
        group.first_internal, group.end = first_internal, count
    return index


@inline
def _get_neuron(network: Network, index: int) -> tuple[Any, Any, Any]:
    """The bounds of its links, and its bias. Past the last neuron, all are 0."""
    if index >= len(network.neurons):
        return 0, 0, np.float32(0)
    neuron = network.neurons[unsigned(index)]
    return np.int64(neuron.first), np.int64(neuron.end), neuron.bias


@inline
def _get_link(links: Any, index: int, end: int) -> tuple[Any, Any]:
    if index == end:
        return _NO_SOURCE, np.float32(0)
    return np.int64(links[unsigned(index)].source), links[unsigned(index)].weight


@inline
def count_internal_terms(table: NeuronGroups, first: int, end: int) -> int:
    """The terms that are not from the task, in the groups from `first` up to `end`."""
    count = 0
    for group in table.groups[first:end]:
        count += np.int64(group.end) - group.first_internal
    return count


@inline
def compute_group_sums(
    table: NeuronGroups, index: int, values: Reals2, inputs_are_zero: bool
) -> tuple[Vector, Vector, Vector]:
    """As `compute_weighted_sum`. `inputs_are_zero` skips the links from the task."""
    group = table.groups[unsigned(index)]
    a, b, c = splat(values, group.a), splat(values, group.b), splat(values, group.c)
    for i in range(group.first_internal if inputs_are_zero else group.first, group.end):
        term = table.terms[unsigned(i)]
        value = load(values, term.source)
        a, b, c = a + value * term.a, b + value * term.b, c + value * term.c
    return a, b, c


@inline
def store_group_sums(
    table: NeuronGroups, first: int, count: int, values: Reals2, inputs_are_zero: bool, sums: Reals2
) -> None:
    """Put the sums of `count` neurons, from the group `first` on, in `sums`, which has rows for
    whole groups."""
    row = 0
    while row < count:
        a, b, c = compute_group_sums(table, first, values, inputs_are_zero)
        store(sums, row, a)
        store(sums, row + 1, b)
        store(sums, row + 2, c)
        first, row = first + 1, row + GROUP_SIZE
