"""The sizes of a machine's parts."""

from typing import NamedTuple

from hyperntm.config.limits import MAX_BITS, MAX_CIRCUIT_CHANNELS
from hyperntm.encodings.cgp.interface import TaskInterface
from hyperntm.validation.errors import InputError, check_range

MAX_PART_COUNT = 64


class MachineShape(NamedTuple):
    """All fields are integers, so a shape can be stored as one array."""

    heads: int = 3  # 0 is a machine without a tape
    tapes: int = 2  # head `i` is on tape `i * tapes // heads`
    registers: int = 4
    hidden_neurons: int = 8
    cell_bits: int = 3
    comparators: int = 0
    # A vector is `vector_width` bits wide, and covers the first channels of every binary group
    # that has as many. If `is_scalable`, it is the interface's scalable groups instead, whose
    # channels then cannot be read one by one: such a genome runs at any `bits`.
    vector_width: int = 0
    is_scalable: int = 0
    vector_registers: int = 0
    vector_hidden_neurons: int = 0
    cell_vectors: int = 0
    counters: int = 0  # one-hot vectors that count up and down, modulo the vector width


def get_vector_width(interface: TaskInterface, shape: MachineShape) -> int:
    return interface.scalable_width if shape.is_scalable else shape.vector_width


def validate_shape(interface: TaskInterface, shape: MachineShape) -> None:
    """Raise `InputError` unless a machine of `shape` can be built for `interface`."""
    largest_size = max(group.size for group in interface.inputs + interface.outputs)
    limits = {"vector_width": 0 if shape.is_scalable else largest_size, "is_scalable": 1}
    for name, value in shape._asdict().items():
        check_range(name, value, 0, limits.get(name, MAX_PART_COUNT))
    check_range("tapes", shape.tapes, min(shape.heads, 1), shape.heads)
    groups = interface.inputs + interface.outputs
    channel_count = sum(1 if shape.is_scalable and g.is_scalable else g.size for g in groups)
    check_range("the number of addressed channels", channel_count, 1, MAX_CIRCUIT_CHANNELS)
    check_range("the number of channels", sum(group.size for group in groups), 1, 4 * MAX_BITS)
    if shape.heads and not shape.cell_bits + shape.cell_vectors:
        raise InputError("a tape needs cell_bits or cell_vectors above 0")
    if shape.comparators and not interface.real_channels:
        raise InputError(f"comparators is {shape.comparators}, but no input is real-valued")
    if interface.real_channels and not shape.comparators:
        raise InputError("comparators is 0, but an input is real-valued")
    if shape.is_scalable and not interface.scalable_width:
        raise InputError("is_scalable is 1, but no channel group has the size `bits`")
    if not get_vector_width(interface, shape):
        for name in "vector_registers", "vector_hidden_neurons", "cell_vectors", "counters":
            if count := getattr(shape, name):
                raise InputError(f"{name} is {count}, but vector_width is 0")
