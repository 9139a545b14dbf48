"""Reducing a circuit to the functions that affect its outputs, with constants propagated."""

from typing import NamedTuple

from hyperntm.encodings.cgp.analysis import compute_truth_table, depends_on_source
from hyperntm.encodings.cgp.circuit import ARITY, SOURCE, WEIGHT, Circuit
from hyperntm.encodings.cgp.layout import UNCONDITIONAL, Layout, Role

_CONSTANT_TABLES = {0x00: 0, 0xFF: 1}


class NeuronFunction(NamedTuple):
    table: int  # bit `x0 + 2 * x1 + 4 * x2` is the output; meaningless for a comparator
    sources: tuple[int | None, ...]  # the signal of each `x`; None if the table ignores it


class ReducedCircuit(NamedTuple):
    """Setting every other neuron to 0 leaves the outputs unchanged."""

    functions: dict[int, NeuronFunction]  # by signal index, in evaluation order
    active_nodes: frozenset[int]  # see `layout` for the numbering


def reduce_circuit(circuit: Circuit) -> ReducedCircuit:
    layout = circuit.layout
    functions = _propagate_constants(circuit)
    topology = layout.topology
    pending = list(range(topology.first_output, topology.first_control))
    active_nodes = set(pending)
    while pending:
        node = pending.pop()
        needed = [s for s in functions[node].sources if s is not None] if node in functions else []
        for other, condition in _list_edges(layout, node):
            if condition == UNCONDITIONAL or functions[condition].table:
                needed.append(other)
        pending += set(needed) - active_nodes
        active_nodes.update(needed)
    functions = {signal: f for signal, f in functions.items() if signal in active_nodes}
    return ReducedCircuit(functions, frozenset(active_nodes))


def _propagate_constants(circuit: Circuit) -> dict[int, NeuronFunction]:
    """Assume that registers and cells stay 0, and withdraw that where a neuron can set them."""
    layout, genes = circuit.layout, circuit.genes.astype(object)  # Python integers cannot overflow
    topology = layout.topology
    origin_flags = {read + topology.field_count for _, read, *_ in topology.heads.tolist()}
    zero_signals = {
        index
        for index, signal in enumerate(layout.signals)
        if signal.role in (Role.READ, Role.REGISTER) and index not in origin_flags
    }
    while True:
        constants, functions = dict.fromkeys(zero_signals, 0), {}
        for neuron, gene in enumerate(genes.tolist()):
            signal, table = topology.first_neuron + neuron, compute_truth_table(genes, neuron)
            functions[signal] = _substitute_constants(table, gene[SOURCE:WEIGHT], constants)
            if signal >= topology.first_hidden and functions[signal].table in _CONSTANT_TABLES:
                constants[signal] = _CONSTANT_TABLES[functions[signal].table]
        if not (variable := zero_signals & _find_settable_signals(layout, functions)):
            return functions
        zero_signals -= variable


def _find_settable_signals(layout: Layout, functions: dict[int, NeuronFunction]) -> set[int]:
    """The registers and reads for which neither the value nor its gate is constant 0."""
    topology, heads = layout.topology, layout.topology.heads.tolist()
    signals = {
        signal
        for signal, value, gate in topology.registers.tolist()
        if functions[value].table and functions[gate].table
    }
    for tape, _, key, *_ in heads:
        for field in range(topology.field_count):
            if functions[key + field].table and functions[key + topology.field_count].table:
                signals |= {read + field for other, read, *_ in heads if other == tape}
    return signals


def _substitute_constants(
    table: int, sources: list[int], constants: dict[int, int]
) -> NeuronFunction:
    for position, source in enumerate(sources):
        if source in constants:
            bit = 1 << position
            rows = (row & ~bit | bit * constants[source] for row in range(1 << ARITY))
            table = sum((table >> row & 1) << index for index, row in enumerate(rows))
    used = (source if depends_on_source(table, i) else None for i, source in enumerate(sources))
    return NeuronFunction(table, tuple(used))


def _list_edges(layout: Layout, node: int) -> list[list[int]]:
    start, stop = layout.topology.edge_starts[node : node + 2]
    return layout.topology.edges[start:stop].tolist()
