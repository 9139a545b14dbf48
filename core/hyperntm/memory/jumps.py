"""Content-based addressing. Each function returns the head's positions after its jump."""

from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.vector import Mask, Vector, load, maximum, movemask, splat, where
from hyperntm.memory.similarity import (
    MATCH_THRESHOLD,
    MATCH_TOLERANCE,
    can_match,
    compute_distances,
    is_resting_key,
)
from hyperntm.memory.tape import LEFT_END, RIGHT_END, Tapes, get_tape


@inline
def find_most_similar(tapes: Tapes, head: int, jumping: Mask) -> Vector:
    """The first cell that matches the head's key, or else the most similar one."""
    tape, key = get_tape(tapes, head), tapes.keys[unsigned(head)]
    left, right = load(tapes.ends, (tape, LEFT_END)), load(tapes.ends, (tape, RIGHT_END))
    positions, first = load(tapes.positions, head), tapes.extents[tape, LEFT_END]
    best = where(jumping, -0.5, 2.0)  # no similarity exceeds 2, so other lanes do not move
    cell_indices = splat(tapes.positions, first)
    for cell in range(first, tapes.extents[tape, RIGHT_END] + 1, 2):
        for distance in compute_distances(key, tapes.cells, cell, cell + 1, 1.0 - best):
            is_outside = (cell_indices < left) | (cell_indices > right)
            similarity = where(is_outside, -1.0, 1.0 - distance)
            positions = where(similarity > best, cell_indices, positions)
            best = maximum(best, where(similarity > MATCH_THRESHOLD, 2.0, similarity))
            cell_indices += 1
    return where(best < tapes.jump_threshold, right, positions)


@inline
def find_first_match(tapes: Tapes, head: int, jumping: Mask) -> Vector:
    """`find_most_similar` when the head has just overwritten its cell in every `jumping` lane.

    That cell matches, so only a match to its left can move the head.
    """
    tape, key = get_tape(tapes, head), tapes.keys[unsigned(head)]
    positions, width = load(tapes.positions, head), tapes.cells.shape[1] - 1
    left, signature = load(tapes.ends, (tape, LEFT_END)), load(key, width)
    first, last = tapes.extents[tape, LEFT_END], tapes.extents[tape, RIGHT_END]
    ends = where(jumping, positions, 0)  # a lane that has finished searches no cell
    cell_indices = splat(tapes.positions, first)
    for cell in range(first, last):
        other = load(tapes.cells, (cell, width))
        is_match = can_match(signature, other, width) & (cell_indices < ends)
        if movemask(is_match):
            is_match = is_match & (cell_indices >= left)
            if movemask(is_match & ~is_resting_key(signature, other)):
                limit = where(is_match, MATCH_TOLERANCE, -1.0)
                distance, _ = compute_distances(key, tapes.cells, cell, cell, limit)
                is_match = is_match & (1.0 - distance > MATCH_THRESHOLD)
            positions, ends = where(is_match, cell_indices, positions), where(is_match, 0, ends)
            if not movemask(cell_indices + 1 < ends):
                break
        cell_indices += 1
    return positions
