"""The signals of a machine, their storage, and the dependencies that no gene can change.

A *signal* is a bit or a vector. The sources come first: inputs, what each head reads, registers,
counters and countdowns. The neurons follow in evaluation order: comparators, hidden neurons,
outputs, then controls. A gene names its sources by signal index. A signal is stored in consecutive
planes from its *slot* on. Signal indices do not depend on the width of a scalable machine; slots
do.

A *node* is a signal, a head's position, a field of a tape's cells, or a counter's value.
"""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hyperntm.compiled.arrays import Ints, Ints2
from hyperntm.encodings.cgp.counts import COUNT_PLANE_COUNT
from hyperntm.encodings.cgp.interface import ChannelGroup, TaskInterface, get_channel_name
from hyperntm.encodings.cgp.shape import MachineShape, get_vector_width, validate_shape
from hyperntm.tasks.base import make_names_unique

UNCONDITIONAL = -1

# Columns of `Topology.signals`, `heads`, `registers`, `counters` and `countdowns`.
SLOT, IS_VECTOR, SOURCE_LIMIT = range(3)
TAPE, FIRST_READ, FIRST_KEY, POSITION_NODE, FIRST_FIELD_NODE = range(5)
REGISTER_SIGNAL, REGISTER_VALUE, REGISTER_GATE = range(3)
COUNTER_SIGNAL, COUNTER_UP, COUNTER_NODE = range(3)
COUNTDOWN_SIGNAL, COUNTDOWN_CONTROL, COUNT_SLOT = range(3)


class Role(IntEnum):
    INPUT, READ, REGISTER, COUNTER, COUNTDOWN, COMPARATOR, HIDDEN, OUTPUT = range(8)
    KEY, WRITE, JUMP, LEFT, RIGHT, DEFER, PRIORITY = range(8, 15)  # a head's controls
    VALUE, GATE, UP, DOWN, DECREMENT = range(15, 20)  # a register's, a counter's, a countdown's


class Signal(NamedTuple):
    name: str
    role: Role
    slot: int
    is_vector: bool


class Topology(NamedTuple):
    """The layout as kernels read it. Neuron `i` is signal `first_neuron + i`."""

    signals: Ints2  # a neuron may read the signals below its SOURCE_LIMIT
    heads: Ints2  # the origin flag follows the reads, and WRITE to PRIORITY follow the keys
    registers: Ints2
    counters: Ints2  # the down control follows COUNTER_UP
    countdowns: Ints2  # the slots are: is 0, is 1, then the value from its low bit on
    edge_starts: Ints  # (nodes + 1,): the range of each node's rows in `edges`
    edges: Ints2  # a node that is needed, and a neuron that cancels the need if it is constant 0
    first_neuron: int
    first_hidden: int
    first_output: int
    first_control: int
    vector_width: int
    field_count: int  # bits and vectors in a cell
    first_real_slot: int


class Layout(NamedTuple):
    interface: TaskInterface
    shape: MachineShape
    signals: tuple[Signal, ...]
    topology: Topology
    slot_count: int
    cell_width: int  # bits in a cell

    @property
    def neuron_count(self) -> int:
        return len(self.signals) - self.topology.first_neuron

    @property
    def output_slot(self) -> int:
        """The outputs occupy consecutive slots from here on, in channel order."""
        return self.signals[self.topology.first_output].slot


@lru_cache(maxsize=32)
def build_layout(interface: TaskInterface, shape: MachineShape) -> Layout:
    """Raises `InputError` if `shape` is invalid for `interface`. The result is read-only."""
    validate_shape(interface, shape)
    table = _SignalTable(interface, shape)
    fields = [(f"bit {i}", False) for i in range(shape.cell_bits)]
    fields += [(f"vector {i}", True) for i in range(shape.cell_vectors)]
    registers = [(f"register {i}", False) for i in range(shape.registers)]
    registers += [(f"vector register {i}", True) for i in range(shape.vector_registers)]

    table.add_inputs()
    reads = [
        table.add(f"head {i} ", Role.READ, [*fields, ("at origin", False)])
        for i in range(shape.heads)
    ]
    first_register = table.add("", Role.REGISTER, registers)
    counter_signals = [table.add_counter(f"counter {i}") for i in range(shape.counters)]
    countdown_names = [f"countdown {i}" for i in range(len(interface.count_inputs))]
    countdown_signals = [table.add_countdown(name) for name in countdown_names]
    comparators = [(str(i), False) for i in range(shape.comparators)]
    first_neuron = table.add("comparator ", Role.COMPARATOR, comparators)
    first_hidden = table.add("hidden ", Role.HIDDEN, _interleave_hidden_neurons(shape))
    first_output = table.add_outputs()
    first_control = len(table.signals)
    keys, values, ups = [], [], []
    for i in range(shape.heads):
        keys.append(table.add(f"head {i} key ", Role.KEY, fields))
        table.add_controls(f"head {i}", *map(Role, range(Role.WRITE, Role.PRIORITY + 1)))
    for name, is_vector in registers:
        values.append(table.add(f"{name} ", Role.VALUE, [("value", is_vector)]))
        table.add_controls(name, Role.GATE)
    for i in range(shape.counters):
        ups.append(table.add_controls(f"counter {i}", Role.UP, Role.DOWN))
    decrements = [table.add_controls(name, Role.DECREMENT) for name in countdown_names]

    first_position = len(table.signals)
    first_field = first_position + shape.heads
    first_counter = first_field + shape.tapes * len(fields)
    tapes = [i * shape.tapes // shape.heads for i in range(shape.heads)]
    field_nodes = [first_field + tape * len(fields) for tape in tapes]
    head_rows = [
        (tape, reads[i], keys[i], first_position + i, field_nodes[i])
        for i, tape in enumerate(tapes)
    ]
    register_rows = [(first_register + i, value, value + 1) for i, value in enumerate(values)]
    counter_rows = [(counter_signals[i], up, first_counter + i) for i, up in enumerate(ups)]
    countdown_rows = [
        (signal, decrements[i], interface.first_count_plane + COUNT_PLANE_COUNT * i)
        for i, signal in enumerate(countdown_signals)
    ]
    edges = _build_edges(head_rows, register_rows, counter_rows, countdown_rows, len(fields))
    signal_rows = [
        (s.slot, s.is_vector, min(i, first_control)) for i, s in enumerate(table.signals)
    ]
    topology = Topology(
        _to_array(signal_rows, 3),
        _to_array(head_rows, 5),
        _to_array(register_rows, 3),
        _to_array(counter_rows, 3),
        _to_array(countdown_rows, 3),
        np.searchsorted(edges[:, 0], np.arange(first_counter + shape.counters + 1)),
        np.ascontiguousarray(edges[:, 1:]),
        first_neuron,
        first_hidden,
        first_output,
        first_control,
        table.width,
        len(fields),
        interface.input_count,
    )
    cell_width = shape.cell_bits + shape.cell_vectors * table.width
    names = make_names_unique(signal.name for signal in table.signals)
    signals = tuple(s._replace(name=name) for s, name in zip(table.signals, names, strict=True))
    return Layout(interface, shape, signals, topology, table.slot_count, cell_width)


class _SignalTable:
    """Assigns indices and slots. The methods return the index of the first signal they add."""

    def __init__(self, interface: TaskInterface, shape: MachineShape) -> None:
        self.interface, self.is_scalable = interface, bool(shape.is_scalable)
        self.width = get_vector_width(interface, shape)
        self.signals: list[Signal] = []
        self.slot_count = interface.input_plane_count

    def add(self, prefix: str, role: Role, entries: list[tuple[str, bool]]) -> int:
        for name, is_vector in entries:
            self.signals.append(Signal(prefix + name, role, self.slot_count, is_vector))
            self.slot_count += self.width if is_vector else 1
        return len(self.signals) - len(entries)

    def add_controls(self, owner: str, *roles: Role) -> int:
        for role in roles:
            self.add(f"{owner} ", role, [(role.name.lower(), False)])
        return len(self.signals) - len(roles)

    def add_counter(self, name: str) -> int:
        index = self.add("", Role.COUNTER, [(name, True)])
        self.signals.append(Signal(f"{name} is 0", Role.COUNTER, self.signals[index].slot, False))
        return index

    def add_countdown(self, name: str) -> int:
        index = self.add(f"{name} ", Role.COUNTDOWN, [("is 0", False), ("is 1", False)])
        self.slot_count += COUNT_PLANE_COUNT
        return index

    def add_inputs(self) -> int:
        slot = 0
        for group in self.interface.inputs:
            if has_vector := self._has_vector(group):
                self.signals.append(Signal(group.name, Role.INPUT, slot, True))
            if not (has_vector and self.is_scalable):
                self.signals += [
                    Signal(get_channel_name(group, index), Role.INPUT, slot + index, False)
                    for index in range(group.size)
                    if index not in group.real_indices
                ]
            slot += group.size
        return 0

    def add_outputs(self) -> int:
        entries = []
        for group in self.interface.outputs:
            if has_vector := self._has_vector(group):
                entries.append((group.name, True))
            indices = range(self.width if has_vector else 0, group.size)
            entries += [(get_channel_name(group, index), False) for index in indices]
        # The prefix tells an output from an input of the same name, and is never doubled.
        entries = [
            (name if name.partition(" ")[0] == "output" else f"output {name}", is_vector)
            for name, is_vector in entries
        ]
        return self.add("", Role.OUTPUT, entries)

    def _has_vector(self, group: ChannelGroup) -> bool:
        if self.is_scalable:
            return group.is_scalable
        return 0 < self.width <= group.size and not group.real_indices


def _interleave_hidden_neurons(shape: MachineShape) -> list[tuple[str, bool]]:
    """Spread the vector neurons evenly among the others, so that each kind can read the other."""
    vectors, total = shape.vector_hidden_neurons, shape.vector_hidden_neurons + shape.hidden_neurons
    return [(str(i), i * vectors % total < vectors) for i in range(total)]


def _build_edges(
    heads: list[tuple[int, int, int, int, int]],
    registers: list[tuple[int, int, int]],
    counters: list[tuple[int, int, int]],
    countdowns: list[tuple[int, int, int]],
    field_count: int,
) -> np.ndarray:
    """Return sorted rows of (node, node that it needs, condition)."""
    edges = []
    for _, read, key, position, field in heads:
        write, jump, left, right, defer, priority = range(key + field_count, key + field_count + 6)
        edges += [(position, priority, jump)]
        edges += [(position, control, UNCONDITIONAL) for control in (jump, left, right)]
        edges += [(read + i, position, UNCONDITIONAL) for i in range(field_count + 1)]
        for i in range(field_count):
            edges += [(read + i, field + i, UNCONDITIONAL), (field + i, write, UNCONDITIONAL)]
            edges += [(field + i, key + i, write), (field + i, position, write)]
            edges += [(field + i, defer, write)]
            edges += [(position, field + i, jump), (position, key + i, jump)]
    for signal, value, gate in registers:
        edges += [(signal, gate, UNCONDITIONAL), (signal, value, gate)]
    for signal, up, node in counters:
        edges += [(signal + i, node, UNCONDITIONAL) for i in range(2)]
        edges += [(node, up + i, UNCONDITIONAL) for i in range(2)]
    for signal, decrement, _ in countdowns:
        edges += [(signal + i, decrement, UNCONDITIONAL) for i in range(2)]
    return _to_array(sorted(edges), 3)


def _to_array(rows: list, column_count: int) -> np.ndarray:
    return np.array(rows, np.int64).reshape(-1, column_count)
