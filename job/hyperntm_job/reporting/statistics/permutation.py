"""Two-sided permutation tests of a sum of scores, and Holm's correction.

It needs only NumPy, since importing `scipy.stats` takes longer than a whole comparison.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

MAX_EXACT_BLOCKS = 64
MAX_EXACT_OPERATIONS = 10_000_000  # for one test; about 10 ms
_TOLERANCE = 1e-7  # relative; probabilities that differ by less are equal


def compute_permutation_p(
    scores: np.ndarray, is_first: np.ndarray, blocks: np.ndarray, by_probability: bool = False
) -> float:
    """The p-value of the first group's sum of `scores`, as labels are permuted within blocks.

    It is exact within `MAX_EXACT_BLOCKS` and `MAX_EXACT_OPERATIONS`, and otherwise the normal
    approximation with the tie and continuity corrections.

    Args:
        scores: (units,) integers.
        is_first: (units,) booleans.
        blocks: (units,) indices from 0, with none skipped.
        by_probability: An outcome is as extreme as the observed one if it is no more probable, as
            in Fisher's test. By default, if it is no closer to the mean.
    """
    sizes, first_sizes = np.bincount(blocks), np.bincount(blocks, is_first)
    deviations = scores - (np.bincount(blocks, scores) / sizes)[blocks]
    observed = deviations[is_first].sum()
    variances = np.bincount(blocks, deviations**2) * first_sizes * (sizes - first_sizes)
    variances /= sizes * np.maximum(sizes - 1, 1)
    if not len(informative := np.flatnonzero(variances)):
        return 1.0
    step = int(np.gcd.reduce(scores - scores.min()))
    masks = (blocks == block for block in informative)
    samples = ((scores[mask] // step, int(is_first[mask].sum())) for mask in masks)
    pmf = None if len(informative) > MAX_EXACT_BLOCKS else _compute_total_pmf(samples)
    if pmf is None:
        z = max(abs(observed) - step / 2, 0) / math.sqrt(variances.sum())
        return max(math.erfc(z / math.sqrt(2)), sys.float_info.min)
    distances = np.arange(len(pmf)) - pmf @ np.arange(len(pmf))
    if by_probability:
        is_extreme = pmf <= pmf[abs(distances - observed / step).argmin()] * (1 + _TOLERANCE)
    else:
        is_extreme = abs(distances) >= abs(observed / step) - _TOLERANCE * len(pmf) ** 0.5
    return float(np.clip(pmf[is_extreme].sum(), sys.float_info.min, 1))


def adjust_by_holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment. A None is no test, and does not count."""
    ordered = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted, largest = list(p_values), 0.0
    for rank, (p, index) in enumerate(ordered):
        adjusted[index] = largest = min(1.0, max(largest, (len(ordered) - rank) * p))
    return adjusted


def _compute_total_pmf(samples: Iterable[tuple[np.ndarray, int]]) -> np.ndarray | None:
    """The distribution, up to a shift, of the sum of each (scores, draw count)'s random subset.

    None if that takes more than `MAX_EXACT_OPERATIONS`.
    """
    plans, operation_count, support_size = [], 0, 0
    for scores, draw_count in samples:
        if 2 * draw_count > len(scores):  # the complement determines the sum, and is smaller
            scores, draw_count = -scores, len(scores) - draw_count
        values, counts = np.unique(scores, return_counts=True)
        offsets = scores[scores != values[counts.argmax()]] - values[counts.argmax()]
        depth = min(draw_count, len(offsets))
        width = depth * int(values[-1] - values[0])
        operation_count += (len(values) > 2) * len(offsets) * depth * width + support_size * width
        support_size += width
        if operation_count > MAX_EXACT_OPERATIONS:
            return None
        plans.append((offsets, len(scores), draw_count))
    return reduce(np.convolve, (_compute_subset_pmf(*plan) for plan in plans))


def _compute_subset_pmf(offsets: np.ndarray, size: int, draw_count: int) -> np.ndarray:
    """The distribution of a sum of `draw_count` of `size` values: `offsets`, and zeros.

    Treating the zeros as one hypergeometric draw makes large samples with many ties cheap.
    """
    depth = min(draw_count, len(offsets))
    weights = _compute_hypergeometric_pmf(size, len(offsets), draw_count)
    low, high = min(offsets.min(), 0), max(offsets.max(), 0)
    origin, width = -depth * low, depth * (high - low) + 1
    if offsets.min() == offsets.max():
        return np.bincount(origin + offsets[0] * np.arange(depth + 1), weights, width)
    subset_counts = np.zeros((depth + 1, width))  # by the number of offsets, and their sum
    subset_counts[0, origin] = 1
    for offset in offsets.tolist():
        start, stop = max(offset, 0), width + min(offset, 0)
        subset_counts[1:, start:stop] += subset_counts[:-1, start - offset : stop - offset]
    return weights / subset_counts.sum(1) @ subset_counts


def _compute_hypergeometric_pmf(size: int, marked_count: int, draw_count: int) -> np.ndarray:
    """The probability of each number of marked items, from 0, among `draw_count` of `size`."""
    least = max(0, draw_count + marked_count - size)
    counts = np.arange(least, min(draw_count, marked_count), dtype=float)
    ratios = (marked_count - counts) * (draw_count - counts) / (counts + 1)
    ratios /= size - marked_count - draw_count + counts + 1
    logarithms = np.concatenate([[-np.inf] * least, [0], np.log(ratios).cumsum()])
    weights = np.exp(logarithms - logarithms.max())
    return weights / weights.sum()
