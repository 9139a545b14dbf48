"""The effect of one group against another within strata: its size, interval and p-value."""

import math
from functools import cached_property
from hashlib import shake_128
from typing import NamedTuple

import numpy as np

from hyperntm_job.reporting.statistics.groups import Z_95, compute_wilson_interval
from hyperntm_job.reporting.statistics.permutation import compute_permutation_p

_BISECTION_STEPS = 40
_DECIMALS = 12  # of an effect, so that the rounding errors of weights give no effect a sign


class Effect(NamedTuple):
    size: float
    low: float  # of the 95% interval
    high: float
    p: float


class Design:
    """Runs of two groups in strata. Each stratum and each block has runs of both groups.

    Runs of one group that share a cluster are not independent, so they form one unit, whose score
    is their mean. A block holds the units that span the same strata: under the null hypothesis
    those are exchangeable. Without shared clusters, a unit is a run and a block is a stratum.
    """

    def __init__(self, is_first: np.ndarray, strata: np.ndarray, clusters: np.ndarray) -> None:
        """The arguments have one element for each run. `indices` lists the runs that are kept."""
        self.indices = np.flatnonzero(_has_both_groups(is_first, strata))
        units = _renumber_labels(2 * clusters[self.indices] + is_first[self.indices])
        blocks = strata[self.indices]
        self.is_clustered = int(units.max(initial=-1)) + 1 < len(units)
        if self.is_clustered:
            blocks = _number_patterns(units, blocks)[units]
            is_kept = _has_both_groups(is_first[self.indices], blocks)
            self.indices, blocks = self.indices[is_kept], blocks[is_kept]
            units = _renumber_labels(units[is_kept])
        self.is_first, self.strata = is_first[self.indices], _renumber_labels(strata[self.indices])
        self._units, self._unit_sizes = units, np.bincount(units)
        representatives = np.empty(len(self._unit_sizes), int)
        representatives[units] = np.arange(len(units))
        self._unit_is_first = self.is_first[representatives]
        self._unit_blocks = _renumber_labels(blocks[representatives])
        self.unit_counts = int(self._unit_is_first.sum()), int((~self._unit_is_first).sum())
        self._sizes = np.bincount(self.strata)
        self._first_sizes = np.bincount(self.strata, self.is_first)

    @property
    def stratum_count(self) -> int:
        return len(self._sizes)

    @cached_property
    def weights(self) -> np.ndarray:
        """Mantel and Haenszel's, which give both groups one mix of strata and a sum of 1."""
        return self._compute_weights(self._sizes)

    def compute_means(self, values: np.ndarray) -> tuple[float, float]:
        """Each group's mean under `weights`."""
        first, second = (
            float(np.average(values[mask], weights=self.weights[mask]))
            for mask in (self.is_first, ~self.is_first)
        )
        return first, second

    def compare_rates(self, successes: np.ndarray) -> Effect:
        """The difference of two proportions, with Newcombe's (1998) hybrid score interval.

        The test is Fisher's, or with several strata the exact Cochran-Mantel-Haenszel test.
        """
        rates, sizes = self.compute_means(successes), self._count_effective_units(self.weights)
        (low_a, high_a), (low_b, high_b) = (
            compute_wilson_interval(rate * size, size)
            for rate, size in zip(rates, sizes, strict=True)
        )
        difference = round(rates[0] - rates[1], _DECIMALS) + 0.0  # never -0.0
        low = difference - math.hypot(rates[0] - low_a, high_b - rates[1])
        high = difference + math.hypot(high_a - rates[0], rates[1] - low_b)
        return Effect(difference, low, high, self._compute_p(successes, not self.is_clustered))

    def compare_ranks(self, values: np.ndarray) -> Effect:
        """The probability that a run of the first group has the greater value, with ties as half.

        The test is Mann and Whitney's, or with several strata van Elteren's.
        """
        sizes, first_sizes = self._sizes[self.strata], self._first_sizes[self.strata]
        keys, midranks = _rank_within_strata(values, self.strata)
        deviations = midranks - (sizes + 1) / 2
        weights = self._compute_weights(self._sizes + 1)
        advantage = (weights * deviations / (sizes - first_sizes))[self.is_first].sum()
        wins = round(0.5 + float(advantage), _DECIMALS) + 0.0
        # Ties reduce the variance, but only as far as they do in the group with fewer.
        tie_factor = max(
            _compute_tie_factor(keys[mask], self.strata[mask])
            for mask in (self.is_first, ~self.is_first, slice(None))
        )
        counts = self._count_effective_units(weights)
        low, high = _compute_wins_interval(wins, *counts, tie_factor)
        scores = deviations * (2 * (self._sizes.max() + 1)) / (sizes + 1)
        return Effect(wins, low, high, self._compute_p(scores))

    def _compute_weights(self, divisors: np.ndarray) -> np.ndarray:
        """Each run's weight, if a stratum of m and n runs weighs m n / divisor."""
        second_sizes = self._sizes - self._first_sizes
        other_sizes = np.where(
            self.is_first, second_sizes[self.strata], self._first_sizes[self.strata]
        )
        total = (self._first_sizes * second_sizes / divisors).sum()
        return other_sizes / divisors[self.strata] / total

    def _count_effective_units(self, weights: np.ndarray) -> tuple[float, float]:
        """Kish's effective sample sizes, as if the runs of a unit were identical."""
        squares = np.bincount(self._units, weights) ** 2
        second, first = (1 / np.bincount(self._unit_is_first, squares)).tolist()
        return first, second

    def _compute_p(self, scores: np.ndarray, by_probability: bool = False) -> float:
        """Rounding the scores changes the statistic slightly, and leaves its test exact."""
        means = np.bincount(self._units, scores) * (self._unit_sizes.max() / self._unit_sizes)
        integers = np.rint(means).astype(np.int64)
        return compute_permutation_p(
            integers, self._unit_is_first, self._unit_blocks, by_probability
        )


def _compute_wins_interval(wins: float, m: float, n: float, factor: float) -> tuple[float, float]:
    """Newcombe's (2006) score interval, method 5, with its variance multiplied by `factor`."""

    def find_bound(outside: float) -> float:
        inside = wins
        for _ in range(_BISECTION_STEPS):
            x = (inside + outside) / 2
            shape = 1 + ((m + n) / 2 - 1) * ((1 - x) / (2 - x) + x / (1 + x))
            is_inside = (x - wins) ** 2 <= Z_95**2 * factor * x * (1 - x) * shape / (m * n)
            inside, outside = (x, outside) if is_inside else (inside, x)
        return float(outside)

    return find_bound(0.0), find_bound(1.0)


def _rank_within_strata(values: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A key that the equal values of a stratum share, and their mean rank in it, from 1."""
    pairs = strata * len(values) + np.unique(values, return_inverse=True)[1]
    _, keys, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    sizes = np.bincount(strata)
    return keys, (counts.cumsum() - (counts - 1) / 2)[keys] - (sizes.cumsum() - sizes)[strata]


def _compute_tie_factor(keys: np.ndarray, strata: np.ndarray) -> float:
    """The variance of ranks relative to that without ties, as if 2 more values were untied.

    Those keep a sample of equal values from claiming certainty.
    """
    sizes, tie_sizes = np.bincount(strata)[strata], np.bincount(keys)[keys]
    tied_share = (tie_sizes**2 - 1).sum() / max((sizes**2 - 1).sum(), 1)
    return float(1 - tied_share * len(keys) / (len(keys) + 2))


def _has_both_groups(is_first: np.ndarray, labels: np.ndarray) -> np.ndarray:
    first_sizes = np.bincount(labels, is_first)
    return ((first_sizes > 0) & (first_sizes < np.bincount(labels)))[labels]


def _renumber_labels(labels: np.ndarray) -> np.ndarray:
    """Non-negative `labels` as consecutive integers from 0, in the same order."""
    return ((np.bincount(labels) > 0).cumsum() - 1)[labels]


def _number_patterns(units: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """For each unit, a number that identifies the set of strata in which it has runs."""
    stratum_count = int(strata.max()) + 1
    pairs = np.sort(units * stratum_count + strata)
    pair_units, pair_strata = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], stratum_count)
    random_keys = np.frombuffer(shake_128().digest(8 * stratum_count), np.uint64)
    starts = np.flatnonzero(np.diff(pair_units, prepend=-1))
    hashes = np.bitwise_xor.reduceat(random_keys[pair_strata], starts)
    return np.unique(hashes, return_inverse=True)[1]
