"""Decoding a genome to a program: its active neurons as truth tables over slots."""

from typing import Any, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Ints, Ints2, allocate_counters
from hyperntm.compiled.jit import inline, routine
from hyperntm.compiled.random import mix64
from hyperntm.encodings.cgp.analysis import ActiveGraph, depends_on_source, hash_neuron
from hyperntm.encodings.cgp.circuit import ARITY, BIAS, SOURCE, CircuitGenes
from hyperntm.encodings.cgp.interface import REAL_PLANE_COUNT
from hyperntm.encodings.cgp.layout import (
    COUNT_SLOT,
    COUNTDOWN_CONTROL,
    COUNTDOWN_SIGNAL,
    COUNTER_NODE,
    COUNTER_SIGNAL,
    COUNTER_UP,
    FIRST_FIELD_NODE,
    FIRST_KEY,
    FIRST_READ,
    IS_VECTOR,
    POSITION_NODE,
    REGISTER_GATE,
    REGISTER_SIGNAL,
    REGISTER_VALUE,
    SLOT,
    TAPE,
    Layout,
    Topology,
)

# Columns of `Program.gates`. The 8 coefficients are the table's algebraic normal form, each 0 or
# -1: coefficient `i` multiplies the operands whose bits are set in `i`.
TARGET, MODE, OPERAND, STRIDE, COEFFICIENT, GATE_SIZE = 0, 1, 2, 5, 8, 16
SCALAR, ELEMENTWISE, REDUCTION = range(3)  # the values of MODE
# Columns of `Program.heads`. The controls follow the key, and the origin flag follows the reads.
HEAD_INDEX, HEAD_TAPE, READ_SLOT, KEY_SLOT, READ_COUNT, WRITE_COUNT = range(6)
# Entries of `Program.sizes`.
COMPARATOR_COUNT, GATE_COUNT, COUNTER_COUNT, COUNTDOWN_COUNT, HEAD_COUNT = range(5)

# numba compiles a routine again for each literal argument and integer type; this cast avoids that.
_to_int64: Any = np.int64

_SELECT_TABLE = 0xD8  # operand 1 if operand 0, else operand 2


class Program(NamedTuple):
    """Buffers that `decode_program` fills. Only the rows that `sizes` counts are valid."""

    sizes: Ints
    comparators: Ints2  # target slot, first slot of the input's code, threshold code
    gates: Ints2  # neurons, then register updates
    counters: Ints2  # slot of the counter, slot of its up control
    countdowns: Ints2  # the slots of the columns of `Topology.countdowns`
    heads: Ints2
    offsets: Ints2  # rows 2 * i and 2 * i + 1: the bits of a cell that head row `i` reads, writes
    vector_width: int

    @classmethod
    def allocate(cls, layout: Layout) -> Self:
        def allocate_table(row_count: int, column_count: int) -> np.ndarray:
            return allocate_counters(row_count * column_count).reshape(row_count, column_count)

        shape = layout.shape
        return cls(
            allocate_counters(5),
            allocate_table(shape.comparators, 3),
            allocate_table(layout.neuron_count + len(layout.topology.registers), GATE_SIZE),
            allocate_table(shape.counters, 2),
            allocate_table(len(layout.topology.countdowns), 3),
            allocate_table(shape.heads, 6),
            allocate_table(2 * shape.heads, layout.cell_width),
            layout.topology.vector_width,
        )


@routine
def hash_active_graph(topology: Topology, genes: CircuitGenes, graph: ActiveGraph) -> int:
    """A 63-bit hash of the active neurons. Genomes with equal hashes have equal programs."""
    key = 0
    for neuron in range(len(genes)):
        if graph.is_active[topology.first_neuron + neuron]:
            key ^= mix64(hash_neuron(genes, neuron, graph.tables[neuron]) + neuron)
    return key


@routine
def decode_program(
    topology: Topology, genes: CircuitGenes, graph: ActiveGraph, program: Program
) -> None:
    """Fill `program` with the part of `genes` that `graph` marks as active."""
    signals, is_active = topology.signals, graph.is_active
    comparator_count = gate_count = counter_count = _to_int64(0)
    for neuron in range(len(genes)):
        signal = topology.first_neuron + neuron
        if not is_active[signal]:
            continue
        s0, s1, s2 = genes[neuron, SOURCE], genes[neuron, SOURCE + 1], genes[neuron, SOURCE + 2]
        if signal < topology.first_hidden:
            program.comparators[comparator_count, 0] = signals[signal, SLOT]
            program.comparators[comparator_count, 1] = (
                topology.first_real_slot + REAL_PLANE_COUNT * s0
            )
            program.comparators[comparator_count, 2] = genes[neuron, BIAS]
            comparator_count += 1
        else:
            sources = (_to_int64(s0), _to_int64(s1), _to_int64(s2))
            _emit_gate(signals, signal, sources, graph.tables[neuron], program.gates, gate_count)
            gate_count += 1
    for index in range(len(topology.registers)):
        signal = topology.registers[index, REGISTER_SIGNAL]
        if is_active[signal]:
            gate = topology.registers[index, REGISTER_GATE]
            sources = (gate, topology.registers[index, REGISTER_VALUE], signal)
            _emit_gate(
                signals, signal, sources, _to_int64(_SELECT_TABLE), program.gates, gate_count
            )
            gate_count += 1
    for index in range(len(topology.counters)):
        if is_active[topology.counters[index, COUNTER_NODE]]:
            signal, up = (
                topology.counters[index, COUNTER_SIGNAL],
                topology.counters[index, COUNTER_UP],
            )
            program.counters[counter_count, 0] = signals[signal, SLOT]
            program.counters[counter_count, 1] = signals[up, SLOT]
            counter_count += 1
    program.sizes[COMPARATOR_COUNT] = comparator_count
    program.sizes[GATE_COUNT] = gate_count
    program.sizes[COUNTER_COUNT] = counter_count
    program.sizes[COUNTDOWN_COUNT] = _emit_countdowns(topology, is_active, program.countdowns)
    program.sizes[HEAD_COUNT] = _emit_heads(topology, is_active, program.heads, program.offsets)


@routine
def _emit_gate(
    signals: Ints2, target: int, sources: tuple[int, int, int], table: int, gates: Ints2, row: int
) -> None:
    mode = SCALAR
    for position in range(ARITY):
        stride = signals[sources[position], IS_VECTOR] * depends_on_source(table, position)
        gates[row, OPERAND + position] = signals[sources[position], SLOT]
        gates[row, STRIDE + position] = stride
        if stride:
            mode = REDUCTION
    gates[row, TARGET] = signals[target, SLOT]
    gates[row, MODE] = ELEMENTWISE if signals[target, IS_VECTOR] else mode
    # The Moebius transform turns a truth table into its algebraic normal form.
    table ^= (table & 0x55) << 1
    table ^= (table & 0x33) << 2
    table ^= (table & 0x0F) << 4
    for term in range(8):
        gates[row, COEFFICIENT + term] = -(table >> term & 1)


@inline
def _emit_countdowns(topology: Topology, is_active: Ints, countdowns: Ints2) -> int:
    row = 0
    for index in range(len(topology.countdowns)):
        if is_active[topology.countdowns[index, COUNTDOWN_CONTROL]]:
            for column in COUNTDOWN_SIGNAL, COUNTDOWN_CONTROL:
                countdowns[row, column] = topology.signals[topology.countdowns[index, column], SLOT]
            countdowns[row, COUNT_SLOT] = topology.countdowns[index, COUNT_SLOT]
            row += 1
    return row


@inline
def _emit_heads(topology: Topology, is_active: Ints, heads: Ints2, offsets: Ints2) -> int:
    signals, row = topology.signals, 0
    for head in range(len(topology.heads)):
        if not is_active[topology.heads[head, POSITION_NODE]]:
            continue
        read = topology.heads[head, FIRST_READ]
        heads[row, HEAD_INDEX] = head
        heads[row, HEAD_TAPE] = topology.heads[head, TAPE]
        heads[row, READ_SLOT] = signals[read, SLOT]
        heads[row, KEY_SLOT] = signals[topology.heads[head, FIRST_KEY], SLOT]
        for is_write in range(2):
            first_node = topology.heads[head, FIRST_FIELD_NODE] if is_write else read
            count = 0
            for field in range(topology.field_count):
                if is_active[first_node + field]:
                    for slot in range(signals[read + field, SLOT], signals[read + field + 1, SLOT]):
                        offsets[2 * row + is_write, count] = slot - signals[read, SLOT]
                        count += 1
            heads[row, READ_COUNT + is_write] = count
        row += 1
    return row
