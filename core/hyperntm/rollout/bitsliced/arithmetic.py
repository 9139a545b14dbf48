"""Bit-sliced integers: plane `i` of a number holds bit `i` of each lane's value.

The three low planes of a running count stay in CPU registers, and the others in an array.
"""

from hyperntm.compiled.arrays import Ints2
from hyperntm.compiled.bitplane import (
    Plane,
    broadcast_word,
    has_any_lane,
    load_plane,
    store_plane,
)
from hyperntm.compiled.jit import inline

LOW_PLANE_COUNT = 3

type LowPlanes = tuple[Plane, Plane, Plane]


@inline
def select_lanes(condition: Plane, if_set: Plane, if_clear: Plane) -> Plane:
    return if_clear ^ (condition & (if_set ^ if_clear))


@inline
def clear_planes(planes: Ints2, start: int, stop: int) -> None:
    for index in range(start, stop):
        store_plane(planes, index, broadcast_word(0))


@inline
def increment_low(low: LowPlanes, lanes: Plane) -> tuple[LowPlanes, Plane]:
    """Add 1 in `lanes`. Return the new low planes and the carry out of them."""
    first_carry = low[0] & lanes
    second_carry = low[1] & first_carry
    return (low[0] ^ lanes, low[1] ^ first_carry, low[2] ^ second_carry), low[2] & second_carry


@inline
def increment_high(high: Ints2, carry: Plane) -> None:
    """Add 1 in the lanes of `carry` to the number in `high`."""
    index = 0
    while has_any_lane(carry):
        plane = load_plane(high, index)
        store_plane(high, index, plane ^ carry)
        carry &= plane
        index += 1


@inline
def add_differences(
    low: LowPlanes,
    high: Ints2,
    lanes: Plane,
    left: Ints2,
    left_start: int,
    right: Ints2,
    right_start: int,
    width: int,
) -> LowPlanes:
    """In `lanes`, add the Hamming distance between two runs of `width` planes to a count."""
    carries = broadcast_word(0)
    for offset in range(width):
        differs = load_plane(left, left_start + offset) ^ load_plane(right, right_start + offset)
        low, carry = increment_low(low, differs & lanes)
        carries |= carry
        if offset & 7 == 7:  # a lane carries at most once in 8 increments
            increment_high(high, carries)
            carries = broadcast_word(0)
    increment_high(high, carries)
    return low


@inline
def extend_less_than(is_less: Plane, left: Plane, right: Plane) -> Plane:
    """Extend the comparison `left < right` by the next more significant bit."""
    return select_lanes(left ^ right, right, is_less)
