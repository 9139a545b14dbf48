"""Bit-sliced tapes. A head's position is one plane for each cell: the lanes whose head is there.

A tape is unbounded in both directions and starts as zeros, with its heads on cell 0, the origin.
Cell indices are signed. Reads and writes visit only the cells that some lane's head occupies.
"""

from typing import NamedTuple, Self

from hyperntm.compiled.arrays import Ints2, allocate_counters
from hyperntm.compiled.bitplane import (
    LANE_COUNT,
    Plane,
    allocate_planes,
    broadcast_word,
    has_any_lane,
    load_plane,
    store_plane,
)
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.encodings.cgp.layout import Layout
from hyperntm.rollout.bitsliced.arithmetic import (
    clear_planes,
    select_lanes,
)


class BitslicedTapes(NamedTuple):
    cells: Ints2  # (tapes * cell_count * (cell_width + 1), words); the last plane is "written"
    positions: Ints2  # (heads * cell_count, words)
    occupied: Ints2  # (heads, LANE_COUNT + 2): a count, then the occupied cells in rising order
    extents: Ints2  # (tapes, 2): the first and last written cell of any lane
    improvements: Ints2  # (cell_count, words): the lanes in which a cell beat all before it
    distance: Ints2  # the high planes of a jump's current distance
    least_distance: Ints2  # and of its least one
    greatest_content: Ints2  # (cell_width, words): the best cell so far of a priority jump
    cell_width: int
    reach: int  # cell_count is 2 * reach + 1

    @classmethod
    def allocate(cls, layout: Layout, step_count: int) -> Self:
        """Size the buffers for `step_count` steps. Untouched cells use no physical memory."""
        shape, width = layout.shape, layout.cell_width
        reach = step_count + 2  # a shift loads two cells beyond a head
        cell_count = 2 * reach + 1
        high_count = ((width + 1) // 8).bit_length()  # all ones must exceed every distance
        return cls(
            allocate_planes(shape.tapes * cell_count * (width + 1)),
            allocate_planes(shape.heads * cell_count),
            allocate_counters(shape.heads * (LANE_COUNT + 2)).reshape(shape.heads, LANE_COUNT + 2),
            allocate_counters(shape.tapes * 2).reshape(shape.tapes, 2),
            allocate_planes(cell_count),
            allocate_planes(high_count),
            allocate_planes(high_count),
            allocate_planes(width),
            width,
            reach,
        )


@inline
def get_origin(tapes: BitslicedTapes, index: int) -> int:
    """The offset, in cells, of the origin of tape `index` or of head `index`."""
    return index * (2 * tapes.reach + 1) + tapes.reach


@routine
def reset_tapes(tapes: BitslicedTapes) -> None:
    """Clear only what the previous rollout touched."""
    stride = tapes.cell_width + 1
    for tape in range(len(tapes.extents)):
        origin = get_origin(tapes, tape)
        first, last = origin + tapes.extents[tape, 0], origin + tapes.extents[tape, 1]
        clear_planes(tapes.cells, first * stride, (last + 1) * stride)
        store_plane(tapes.cells, origin * stride + tapes.cell_width, broadcast_word(-1))
        tapes.extents[tape, 0] = tapes.extents[tape, 1] = 0
    for head in range(len(tapes.occupied)):
        origin = get_origin(tapes, head)
        for index in range(1, tapes.occupied[head, 0] + 1):
            store_plane(tapes.positions, origin + tapes.occupied[head, index], broadcast_word(0))
        store_plane(tapes.positions, origin, broadcast_word(-1))
        tapes.occupied[head, 0], tapes.occupied[head, 1] = 1, 0


@inline
def write_cells(
    tapes: BitslicedTapes,
    head: int,
    tape: int,
    lanes: Plane,
    signals: Ints2,
    key_slot: int,
    offsets: Ints2,
    row: int,
    offset_count: int,
) -> None:
    """In `lanes`, copy the key's bits `offsets[row, :offset_count]` to the cell under the head."""
    cells, width, occupied = tapes.cells, tapes.cell_width, tapes.occupied
    head_origin, tape_origin = get_origin(tapes, head), get_origin(tapes, tape)
    count = occupied[unsigned(head), 0]
    for index in range(count):
        cell = occupied[unsigned(head), unsigned(index + 1)]
        writing = load_plane(tapes.positions, head_origin + cell) & lanes
        start = (tape_origin + cell) * (width + 1)
        store_plane(cells, start + width, load_plane(cells, start + width) | writing)
        for column in range(offset_count):
            offset = offsets[unsigned(row), unsigned(column)]
            key, old = load_plane(signals, key_slot + offset), load_plane(cells, start + offset)
            store_plane(cells, start + offset, select_lanes(writing, key, old))
    tapes.extents[tape, 0] = min(tapes.extents[tape, 0], occupied[head, 1])
    tapes.extents[tape, 1] = max(tapes.extents[tape, 1], occupied[head, count])


@inline
def read_cells(
    tapes: BitslicedTapes,
    head: int,
    tape: int,
    signals: Ints2,
    read_slot: int,
    offsets: Ints2,
    row: int,
    offset_count: int,
) -> None:
    """Copy bits `offsets[row, :offset_count]` of the cell under the head, and the origin flag."""
    width, occupied = tapes.cell_width, tapes.occupied
    head_origin, tape_origin = get_origin(tapes, head), get_origin(tapes, tape)
    count = occupied[unsigned(head), 0]
    for column in range(offset_count):
        offset, value = offsets[unsigned(row), unsigned(column)], broadcast_word(0)
        for index in range(count):
            cell = occupied[unsigned(head), unsigned(index + 1)]
            content = load_plane(tapes.cells, (tape_origin + cell) * (width + 1) + offset)
            value |= content & load_plane(tapes.positions, head_origin + cell)
        store_plane(signals, read_slot + offset, value)
    store_plane(signals, read_slot + width, load_plane(tapes.positions, head_origin))


@inline
def shift_head(
    tapes: BitslicedTapes, head: int, first: int, last: int, left: Plane, right: Plane, live: Plane
) -> None:
    """Move a head whose lanes are all on cells `first` to `last`, and rebuild `occupied`.

    `left` and `right` are disjoint subsets of `live`. Other lanes are dropped, so that finished
    episodes cost nothing.
    """
    positions, origin = tapes.positions, get_origin(tapes, head)
    staying = live & ~(left | right)
    previous = current = broadcast_word(0)
    count = 0
    for cell in range(first - 1, last + 2):
        following = load_plane(positions, origin + cell + 1)
        present = previous & right | current & staying | following & left
        store_plane(positions, origin + cell, present)
        tapes.occupied[unsigned(head), unsigned(count + 1)] = cell
        count += has_any_lane(present)
        previous, current = current, following
    tapes.occupied[unsigned(head), 0] = count
