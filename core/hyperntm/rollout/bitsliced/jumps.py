"""Content jumps. A lane's candidates are the origin and the cells that it has written.

A scan from left to right records, in `improvements`, the lanes in which each cell is better
than all before it, and returns the cell at which it stopped. A lane's last improvement is its
destination, so the first of equal cells wins.
"""

from hyperntm.compiled.arrays import Ints2
from hyperntm.compiled.bitplane import Plane, broadcast_word, has_any_lane, load_plane, store_plane
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.rollout.bitsliced.arithmetic import (
    add_differences,
    clear_planes,
    extend_less_than,
    select_lanes,
)
from hyperntm.rollout.bitsliced.tape import BitslicedTapes, get_origin


@inline
def scan_for_nearest(
    tapes: BitslicedTapes, tape: int, lanes: Plane, signals: Ints2, key_slot: int
) -> int:
    """A cell is better if its Hamming distance from the key is less."""
    width, high, least_high = tapes.cell_width, tapes.distance, tapes.least_distance
    zeros, ones = broadcast_word(0), broadcast_word(-1)
    least = (ones, ones, ones)
    for index in range(len(high)):
        store_plane(least_high, index, ones)
    first = stop = tapes.extents[tape, 0]
    unmatched, tape_origin = lanes, get_origin(tapes, tape)
    while stop <= tapes.extents[tape, 1] and has_any_lane(unmatched):
        start = (tape_origin + stop) * (width + 1)
        clear_planes(high, 0, len(high))
        low = add_differences(
            (zeros, zeros, zeros), high, ones, tapes.cells, start, signals, key_slot, width
        )
        is_less = extend_less_than(~low[0] & least[0], low[1], least[1])
        is_less = extend_less_than(is_less, low[2], least[2])
        differs = low[0] | low[1] | low[2]
        for index in range(len(high)):
            is_less = extend_less_than(
                is_less, load_plane(high, index), load_plane(least_high, index)
            )
            differs |= load_plane(high, index)
        is_less &= unmatched & load_plane(tapes.cells, start + width)
        least = (
            select_lanes(is_less, low[0], least[0]),
            select_lanes(is_less, low[1], least[1]),
            select_lanes(is_less, low[2], least[2]),
        )
        for index in range(len(high)):
            plane = select_lanes(is_less, load_plane(high, index), load_plane(least_high, index))
            store_plane(least_high, index, plane)
        store_plane(tapes.improvements, stop - first, is_less)
        unmatched &= differs | ~is_less
        stop += 1
    return stop


@inline
def scan_for_greatest(tapes: BitslicedTapes, tape: int, lanes: Plane) -> int:
    """A cell is better if it is greater as a binary number, its first bit most significant."""
    width, cells, greatest = tapes.cell_width, tapes.cells, tapes.greatest_content
    first, stop = tapes.extents[tape, 0], tapes.extents[tape, 1] + 1
    unassigned, tape_origin = lanes, get_origin(tapes, tape)
    for cell in range(first, stop):
        start, is_greater = (tape_origin + cell) * (width + 1), broadcast_word(0)
        for offset in range(width - 1, -1, -1):
            bit = load_plane(cells, start + offset)
            is_greater = extend_less_than(is_greater, load_plane(greatest, offset), bit)
        is_greater = (is_greater | unassigned) & load_plane(cells, start + width)
        for offset in range(width):
            bit = load_plane(cells, start + offset)
            store_plane(
                greatest, offset, select_lanes(is_greater, bit, load_plane(greatest, offset))
            )
        store_plane(tapes.improvements, cell - first, is_greater)
        unassigned &= ~is_greater
    return stop


@inline
def finish_jump(
    tapes: BitslicedTapes, head: int, tape: int, lanes: Plane, stop: int
) -> tuple[int, int]:
    """Move `lanes` as a scan found, and return the first and last cell that any lane jumped to."""
    first = tapes.extents[tape, 0]
    positions, origin = tapes.positions, get_origin(tapes, head)
    for index in range(tapes.occupied[head, 0]):
        position = origin + tapes.occupied[unsigned(head), unsigned(index + 1)]
        store_plane(positions, position, load_plane(positions, position) & ~lanes)
    cell, last = stop, first
    while has_any_lane(lanes):
        cell -= 1
        arriving = load_plane(tapes.improvements, cell - first) & lanes
        store_plane(positions, origin + cell, load_plane(positions, origin + cell) | arriving)
        last = max(last, cell if has_any_lane(arriving) else first)
        lanes &= ~arriving
    return cell, last
