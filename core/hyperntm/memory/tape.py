"""The tapes. Lanes share the rows of `cells`, and each has its own heads and its own tape ends.

Lanes are selected by multiplying with 1 or 0, which is exact. LLVM would turn a `where` into a
masked store, and those are very slow on some CPUs.
"""

from typing import NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import (
    SINGLE,
    Integers2,
    Integers3,
    Ints,
    Ints2,
    Precision,
    Reals2,
    Reals3,
    allocate_counters,
)
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.vector import (
    Mask,
    Vector,
    count_trailing_zeros,
    fma,
    load,
    maximum,
    minimum,
    movemask,
    reduce_or,
    splat,
    store,
    where,
)
from hyperntm.memory.similarity import compute_blank_signature, compute_distances
from hyperntm.memory.spec import MemorySpec
from hyperntm.validation.errors import check_search_size

SPARE_CELL_THRESHOLD = 0.9  # a write that leaves at most this similarity uses up the spare cell
MAX_SINGLE_CELLS = 2**24  # in a search
WINDOW_CELLS = 31  # the heads on this many consecutive cells are found at once

LEFT_END, RIGHT_END = range(2)
_NO_CELL = 2**31 - 1


class Tapes(NamedTuple):
    """Every tape and head. A cell index is a row of `cells`."""

    # (cells, width + 1, lanes): vectors and signatures. A tape uses its range from the middle.
    cells: Reals3
    keys: Reals3  # (heads, width + 2, lanes): to write or to search for; as a cell, and padded
    positions: Integers2  # (heads, lanes): cell indices
    ends: Integers3  # (tapes, 2, lanes): cell indices
    extents: Ints2  # (tapes, 2): the first and last cell that any lane has
    origins: Ints  # (tapes,): the initial cell
    head_tapes: Ints  # (heads,)
    occupied: Ints  # (lanes + 1,): the result of `_list_occupied_cells`
    interpolates: bool
    jump_threshold: float
    blank: float
    blank_signature: float
    has_spare_cell: bool

    @classmethod
    def allocate(cls, memory: MemorySpec, precision: Precision, max_steps: int) -> Self:
        """Raises `InputError` if an episode of `max_steps` could exceed a limit on tape size."""
        memory.check_capacity(max_steps)
        head_tapes = np.array(memory.head_tapes, np.int64)
        # In a step each head adds a cell at either end, and a spare one too. Untouched cells cost
        # no memory.
        max_growths = np.bincount(head_tapes) * max_steps * (1 + memory.has_spare_cell)
        cell_counts = 2 * max_growths + 1
        if precision == SINGLE:
            check_search_size(int(cell_counts.sum()), MAX_SINGLE_CELLS, "tape cells")
        return cls(
            # A jump compares cells in pairs, so it can read one past the last.
            precision.allocate_reals(int(cell_counts.sum()) + 1, memory.cell_width + 1),
            precision.allocate_reals(memory.head_count, memory.cell_width + 2),
            precision.allocate_integers(memory.head_count),
            precision.allocate_integers(memory.tape_count, 2),
            allocate_counters(2 * memory.tape_count).reshape(memory.tape_count, 2),
            cell_counts.cumsum() - max_growths - 1,
            head_tapes,
            allocate_counters(precision.lanes + 1),
            memory.interpolates,
            memory.jump_threshold,
            memory.blank,
            compute_blank_signature(memory.blank, memory.cell_width),
            memory.has_spare_cell,
        )

    def get_head_positions(self) -> np.ndarray:
        """(heads,) in the first lane, relative to the initial cell of each head's tape."""
        return self.positions[:, 0] - self.origins[self.head_tapes]

    def get_contents(self, tape: int) -> tuple[int, np.ndarray]:
        """In the first lane: the position of the left end, and a (cells, width) view from there."""
        left, right = map(int, self.ends[tape, :, 0])
        return left - int(self.origins[tape]), self.cells[left : right + 1, :-1, 0]


@inline
def clear_tapes(tapes: Tapes) -> None:
    for tape in range(len(tapes.origins)):
        origin = tapes.origins[tape]
        for end in LEFT_END, RIGHT_END:
            store(tapes.ends, (tape, end), origin)
            tapes.extents[tape, end] = origin
        _initialize_cell(tapes, origin)
    for head in range(len(tapes.head_tapes)):
        store(tapes.positions, head, tapes.origins[get_tape(tapes, head)])


@inline
def write_cell(tapes: Tapes, head: int, strength: Vector) -> None:
    """Blend the head's key into the cell under it. A strength of 1 overwrites the cell."""
    positions, key = load(tapes.positions, head), tapes.keys[unsigned(head)]
    for index in range(_list_occupied_cells(tapes, head, positions, strength > 0.0)):
        cell = tapes.occupied[unsigned(index)]
        weight = where(positions == cell, strength, 0.0)
        if tapes.has_spare_cell:
            distance, _ = compute_distances(key, tapes.cells, cell, cell, splat(key, np.inf))
            tape, change = get_tape(tapes, head), weight * distance
            right = load(tapes.ends, (tape, RIGHT_END))
            is_used = (right == cell) & (1.0 - change <= SPARE_CELL_THRESHOLD)
            _grow_tape(tapes, tape, where(is_used, right + 1, right), right >= 0)
        for i in range(tapes.cells.shape[1]):
            retained = load(tapes.cells, (cell, i)) * (1.0 - weight)
            store(tapes.cells, (cell, i), retained + load(key, i) * weight)


@inline
def move_head(tapes: Tapes, head: int, positions: Vector, active: Mask) -> None:
    """Move the head to `positions`, each at most one cell past an end of its lane's tape.

    Call this for every head, in order. In an inactive lane a tape is one cell, with all its heads
    on it. That cell follows the tape's first head in an active lane, so that the lane starts
    there: lanes whose heads are on one cell are written and read together.
    """
    tape = get_tape(tapes, head)
    if head and get_tape(tapes, head - 1) == tape:
        positions = where(active, positions, load(tapes.positions, head - 1))
    else:
        store(tapes.positions, head, positions)
        positions = where(active, positions, _get_first_position(tapes, head, movemask(active)))
    store(tapes.positions, head, positions)
    _grow_tape(tapes, tape, positions, active)


@inline
def read_cell(
    tapes: Tapes, head: int, positions: Vector, active: Mask, values: Reals2, first: int
) -> None:
    """Copy the cell at the head's `positions` to the rows of `values` from `first` on.

    Inactive lanes read 0.
    """
    count, retained = _list_occupied_cells(tapes, head, positions, active), splat(values, 0.0)
    positions = where(active, positions, -1)
    for index in range(0, count, 2):  # two cells at a time, for half the stores
        cell, other = (
            tapes.occupied[unsigned(index)],
            tapes.occupied[unsigned(min(index + 1, count - 1))],
        )
        weight = where(positions == cell, 1.0, 0.0)
        other_weight = where(positions == other, 1.0 - weight, 0.0)
        for i in range(tapes.cells.shape[1] - 1):
            value = fma(load(tapes.cells, (cell, i)), weight, load(values, first + i) * retained)
            store(values, first + i, fma(load(tapes.cells, (other, i)), other_weight, value))
        retained = splat(values, 1.0)


@inline
def get_tape(tapes: Tapes, head: int) -> int:
    # The condition makes the result a constant wherever `head` is the constant 0.
    return unsigned(tapes.head_tapes[unsigned(head)] if head else 0)


@inline
def _list_occupied_cells(tapes: Tapes, head: int, positions: Vector, lanes: Mask) -> int:
    """Put the distinct `positions` of `lanes` in `tapes.occupied`, and return their count.

    `positions` must be those of the head in `lanes`.
    """
    count, first = 0, tapes.extents[get_tape(tapes, head), LEFT_END]
    pending = where(lanes, positions, -1)
    while True:
        offsets = pending - first
        is_inside = (offsets >= 0) & (offsets < WINDOW_CELLS)
        bits = reduce_or(where(is_inside, 1 << offsets, 0))
        while bits:
            tapes.occupied[unsigned(count)] = first + count_trailing_zeros(bits)
            bits, count = bits & (bits - 1), count + 1
        pending = where(is_inside, -1, pending)
        remaining = movemask(pending >= 0)
        if not remaining:
            return count
        first = max(_get_first_position(tapes, head, remaining) - WINDOW_CELLS // 2, 0)


@inline
def _get_first_position(tapes: Tapes, head: int, lane_mask: int) -> int:
    return tapes.positions[unsigned(head), unsigned(count_trailing_zeros(lane_mask))]


@inline
def _grow_tape(tapes: Tapes, tape: int, cell: Vector, retained: Mask) -> None:
    """Grow each lane's tape to hold a cell that is at most one past its end.

    In the lanes that are not `retained`, the tape becomes that one cell.
    """
    left, right = load(tapes.ends, (tape, LEFT_END)), load(tapes.ends, (tape, RIGHT_END))
    store(tapes.ends, (tape, LEFT_END), minimum(where(retained, left, _NO_CELL), cell))
    store(tapes.ends, (tape, RIGHT_END), maximum(where(retained, right, 0), cell))
    if movemask(cell < tapes.extents[tape, LEFT_END]):
        tapes.extents[tape, LEFT_END] -= 1
        _initialize_cell(tapes, tapes.extents[tape, LEFT_END])
    if movemask(cell > tapes.extents[tape, RIGHT_END]):
        tapes.extents[tape, RIGHT_END] += 1
        _initialize_cell(tapes, tapes.extents[tape, RIGHT_END])


@inline
def _initialize_cell(tapes: Tapes, cell: int) -> None:
    width = tapes.cells.shape[1] - 1
    for i in range(width):
        store(tapes.cells, (cell, i), tapes.blank)
    store(tapes.cells, (cell, width), tapes.blank_signature)
