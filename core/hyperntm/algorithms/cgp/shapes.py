"""Drawing a machine shape. No one shape suits every task, so each restart draws its own."""

import numpy as np

from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.encodings.cgp.interface import TaskInterface
from hyperntm.encodings.cgp.shape import MachineShape, validate_shape

_MAX_SCALAR_WIDTH = 16  # a wider scalable group is never wired channel by channel


def draw_shape(
    interface: TaskInterface,
    settings: CgpSettings,
    restart: int,
    rng: np.random.Generator,
    needs_wide_cells: bool = False,
) -> MachineShape:
    """Draw the shape for restart number `restart`, counted from 0.

    `needs_wide_cells` gives a scalable shape its widest cells. A population that fits its training
    episodes and fails validation often has a key that is too narrow to tell all its cells apart.

    Raises:
        InputError: `settings` fixes `heads`, `tapes` or `registers` to an invalid value.
    """

    def choose(*options: int) -> int:
        return options[rng.integers(len(options))]

    heads, tapes = ((2, 1), (2, 2), (3, 2), (3, 2), (3, 3))[rng.integers(5)]
    min_heads = 0 if settings.tapes == "auto" else settings.tapes
    heads = max(heads, min_heads) if settings.heads == "auto" else settings.heads
    shape = MachineShape(
        heads=heads,
        tapes=min(tapes, heads) if settings.tapes == "auto" else settings.tapes,
        registers=choose(2, 3, 4),
        hidden_neurons=choose(6, 8),
        cell_bits=choose(2, 3),
        comparators=min(4 * len(interface.real_channels), 32),
    )
    # Scalable genomes are preferred, since they run at any `bits`. Every fourth restart may tell
    # the channels of a group apart, for tasks in which they have different meanings.
    width = interface.scalable_width
    if width and (restart % 4 != 3 or width > _MAX_SCALAR_WIDTH):
        vector_count = 3 if needs_wide_cells else choose(1, 2, 3, 3) if restart else 1
        shape = shape._replace(
            is_scalable=1,
            registers=choose(1, 2),
            hidden_neurons=4,
            cell_bits=1,
            vector_hidden_neurons=2,
            vector_registers=vector_count - choose(0, 1),
            cell_vectors=vector_count,
        )
    elif (widths := _list_vector_widths(interface)) and restart % 2 == 0:
        shape = shape._replace(
            vector_width=choose(*widths) if restart else widths[0],
            cell_bits=choose(1, 2),
            vector_hidden_neurons=2,
            vector_registers=choose(1, 2),
            cell_vectors=1,
            counters=1,
        )
    if settings.registers != "auto":
        shape = shape._replace(registers=settings.registers)
        if not settings.registers:  # the ablation leaves no state outside the tape
            shape = shape._replace(vector_registers=0, counters=0)
    validate_shape(interface, shape)
    return shape


def _list_vector_widths(interface: TaskInterface) -> list[int]:
    """Return widths to draw from, with repeats. The first suits symbols that pass from the widest
    input group to the widest output group; either may end with a marker, such as a separator."""
    input_size, output_size = (
        max((group.size for group in groups if not group.real_indices), default=0)
        for groups in (interface.inputs, interface.outputs)
    )
    shared_size = min(input_size, output_size)
    widths = [shared_size, shared_size, shared_size - 1, output_size, output_size]
    # Two channels are as easy to wire one by one.
    return [width for width in widths if width > 2] or [input_size] * (input_size > 2)
