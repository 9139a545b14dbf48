"""Comparing a key with cells. Either is a vector followed by its signature.

A signature is a sum of the vector's elements with weights of at most 1. So two signatures differ
by no more than the elements do in total, and most cells that cannot match a key cost one
comparison. It is negated in the resting key: the one that a head computes whenever the task's
inputs are 0, if it depends on nothing else. Only a single head that overwrites uses signatures.
"""

from hyperntm.compiled.arrays import Reals2, Reals3
from hyperntm.compiled.elementary import mean
from hyperntm.compiled.jit import inline
from hyperntm.compiled.vector import Mask, Vector, fma, load, maximum, minimum, movemask, splat

MATCH_THRESHOLD = 0.9999  # a jump stops at the first cell with a higher similarity
MATCH_TOLERANCE = 1.25 * (1 - MATCH_THRESHOLD)  # a distance that no rounding turns into a match
SIGNATURE_DECAY = 0.875
DISTANCE_BLOCK = 256  # a distance between wider vectors can end early, after any such block


def compute_blank_signature(blank: float, width: int) -> float:
    return blank * (1 - SIGNATURE_DECAY**width) / (1 - SIGNATURE_DECAY)


@inline
def extend_signature(signature: Vector, element: Vector) -> Vector:
    """Call this for each element in order, starting from 0."""
    return fma(signature, SIGNATURE_DECAY, element)


@inline
def can_match(signature: Vector, other: Vector, width: int) -> Mask:
    return abs(abs(signature) - abs(other)) < width * MATCH_TOLERANCE


@inline
def is_resting_key(signature: Vector, other: Vector) -> Mask:
    """The lanes in which both vectors are the resting key, and so are equal."""
    return maximum(signature, other) < 0.0


@inline
def compute_distances(
    key: Reals2, cells: Reals3, cell: int, other: int, limit: Vector
) -> tuple[Vector, Vector]:
    """The mean absolute differences between `key` and two cells.

    If both exceed `limit` in every lane, they may be lower bounds that do so too.
    """
    first = second = splat(key, 0.0)
    width, end = cells.shape[1] - 1, 0
    while True:
        start, end = end, min(end + DISTANCE_BLOCK, width)
        for i in range(start, end):
            first += abs(load(cells, (cell, i)) - load(key, i))
            second += abs(load(cells, (other, i)) - load(key, i))
        if end == width or not movemask(mean(minimum(first, second), width) <= limit):
            return mean(first, width), mean(second, width)
