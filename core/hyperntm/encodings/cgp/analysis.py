"""Truth tables of neurons, and the active graph: the nodes that can affect an output."""

from typing import NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Ints, Ints2, allocate_counters
from hyperntm.compiled.jit import inline, kernel, routine
from hyperntm.compiled.random import mix64
from hyperntm.encodings.cgp.circuit import (
    ARITY,
    BIAS,
    COMPARATOR,
    KIND,
    MULTIPLEXER,
    PARITY,
    SOURCE,
    WEIGHT,
    CircuitGenes,
    PopulationGenes,
)
from hyperntm.encodings.cgp.layout import UNCONDITIONAL, Layout, Topology

# Byte `i` of these words is row `i` of a truth table: constant 1, and each of the three sources.
_ONES, _FIRST, _SECOND, _THIRD = (
    0x0101010101010101,
    0x0100010001000100,
    0x0101000001010000,
    0x0101010100000000,
)
_GATHER_BYTES = 0x0102040810204080  # a product with this has bit 0 of each byte in its top byte


class ActiveGraph(NamedTuple):
    """Buffers that `mark_active_nodes` fills."""

    is_active: Ints  # (nodes,)
    nodes: Ints  # (nodes,): the active nodes, in the order of discovery
    tables: Ints  # (neurons,): valid for active neurons

    @classmethod
    def allocate(cls, layout: Layout) -> Self:
        node_count = len(layout.topology.edge_starts) - 1
        return cls(
            allocate_counters(node_count),
            allocate_counters(node_count + 1),
            allocate_counters(layout.neuron_count),
        )


@inline
def compute_truth_table(genes: CircuitGenes, neuron: int) -> int:
    """Bit `x0 + 2 * x1 + 4 * x2` is the neuron's output. A repeated source counts at its first
    position only. A comparator reads no signal, so its table is constant 1."""
    kind, bias = genes[neuron, KIND], genes[neuron, BIAS]
    if kind == COMPARATOR:
        return 0xFF
    s0, s1, s2 = genes[neuron, SOURCE], genes[neuron, SOURCE + 1], genes[neuron, SOURCE + 2]
    w0, w1, w2 = genes[neuron, WEIGHT], genes[neuron, WEIGHT + 1], genes[neuron, WEIGHT + 2]
    x1 = _FIRST if s1 == s0 else _SECOND
    x2 = _FIRST if s2 == s0 else x1 if s2 == s1 else _THIRD
    if kind == MULTIPLEXER:
        select = _apply_sign(_FIRST, w0, bias)
        rows = select & _apply_sign(x1, w1, bias) | ~select & _apply_sign(x2, w2, bias)
    else:
        # All 8 sums at once. The offset of 127 sets a byte's top bit if its sum is positive.
        sums = (127 + bias) * _ONES + w0 * _FIRST + w1 * x1 + w2 * x2
        rows = ~sums if kind == PARITY else sums >> 7
    return (rows & _ONES) * _GATHER_BYTES >> 56 & 0xFF


@inline
def _apply_sign(rows: int, weight: int, bias: int) -> int:
    if weight == 0:
        return -1 if bias > 0 else 0
    return rows if weight > 0 else ~rows


@inline
def depends_on_source(table: int, position: int) -> bool:
    """Whether the output of truth table `table` depends on source `position`."""
    return (table ^ table >> (1 << position)) & 0x0F3355 >> 8 * position & 0xFF != 0


@inline
def hash_neuron(genes: CircuitGenes, neuron: int, table: int) -> int:
    """A hash of the neuron's function: its table, and the sources that the table depends on."""
    if genes[neuron, KIND] == COMPARATOR:
        return mix64(mix64(np.int64(genes[neuron, BIAS])) + genes[neuron, SOURCE])
    key = table
    for position in range(ARITY):
        key = key * 0x3FFF1 + genes[neuron, SOURCE + position] * depends_on_source(table, position)
    return mix64(key)


@routine
def mark_active_nodes(
    topology: Topology, genes: CircuitGenes, graph: ActiveGraph, marks_all: bool
) -> int:
    """Fill `graph` by a breadth-first search from the outputs, or from every node if `marks_all`.
    Return the number of active nodes."""
    is_active, nodes, edges = graph.is_active, graph.nodes, topology.edges
    count = 0
    for node in range(len(is_active)):
        is_active[node] = marks_all or topology.first_output <= node < topology.first_control
        nodes[count] = node
        count += is_active[node]
    index = 0
    while index < count:
        node = nodes[index]
        index += 1
        neuron = node - topology.first_neuron
        if 0 <= neuron < len(genes):
            table = graph.tables[neuron] = compute_truth_table(genes, neuron)
            for position in range(ARITY):
                if depends_on_source(table, position):
                    count = _enqueue_node(is_active, nodes, count, genes[neuron, SOURCE + position])
        for edge in range(topology.edge_starts[node], topology.edge_starts[node + 1]):
            needed, condition = edges[edge, 0], edges[edge, 1]
            if condition == UNCONDITIONAL or compute_truth_table(
                genes, condition - topology.first_neuron
            ):
                count = _enqueue_node(is_active, nodes, count, needed)
    return count


@inline
def _enqueue_node(is_active: Ints, nodes: Ints, count: int, node: int) -> int:
    nodes[count] = node
    count += 1 - is_active[node]
    is_active[node] = 1
    return count


@kernel(DOUBLE)
def _fill_active_tables(
    topology: Topology, population: PopulationGenes, graph: ActiveGraph, tables: Ints2
) -> None:
    for index in range(len(population)):
        mark_active_nodes(topology, population[index], graph, False)
        for neuron in range(tables.shape[1]):
            is_active = graph.is_active[topology.first_neuron + neuron]
            tables[index, neuron] = graph.tables[neuron] if is_active else -1


def compute_active_tables(layout: Layout, population: PopulationGenes) -> np.ndarray:
    """Return truth tables of shape (genomes, neurons), with -1 for inactive neurons."""
    tables = np.empty(population.shape[:2], np.int64)
    _fill_active_tables[DOUBLE](layout.topology, population, ActiveGraph.allocate(layout), tables)
    return tables
