"""A Gaussian search distribution, updated as in MA-ES (Beyer and Sendhoff 2017).

That form of CMA-ES adapts a square root of the covariance, and needs no decomposition. Products
are written as elementwise operations and sums, because a BLAS rounds differently on each CPU.
"""

from math import exp, fsum, log, sqrt
from typing import NamedTuple, Self

import numpy as np

MAX_FULL_DIMENSION = 128  # above it only the variances adapt, which then learn much faster
MIN_STEP_SIZE, MAX_STEP_SIZE = 1e-12, 1e3
PLATEAU_FACTOR = 1.2  # on the step size, when all scores are equal


class Distribution(NamedTuple):
    mean: np.ndarray  # (n,)
    step_size: float
    factor: np.ndarray  # of the covariance: (n, n), or (1, n) for a diagonal one
    path: np.ndarray  # (n,), the evolution path

    @classmethod
    def create(cls, mean: np.ndarray, step_size: float) -> Self:
        n = len(mean)
        factor = np.eye(n) if n <= MAX_FULL_DIMENSION else np.ones((1, n))
        return cls(mean, step_size, factor, np.zeros(n))

    def transform(self, samples: np.ndarray) -> np.ndarray:
        """Map standard normal `samples` of shape (count, n) to points of this distribution."""
        return self.mean + self.step_size * self._apply_factor(samples)

    def update(self, samples: np.ndarray, scores: np.ndarray, min_step_size: float) -> Distribution:
        """Move towards the better half of `samples`. Only the order of `scores` matters."""
        if scores.min() == scores.max():
            return self._replace(step_size=min(self.step_size * PLATEAU_FACTOR, MAX_STEP_SIZE))
        n, parent_count = len(self.mean), len(samples) // 2
        weights = np.array([log((parent_count + 0.5) / (i + 1)) for i in range(parent_count)])
        weights = weights[:, None] / fsum(weights)
        effective = 1 / fsum((weights * weights).flat)
        path_rate = (effective + 2) / (effective + n + 5)
        speedup = (n + 2) / 3 if n > MAX_FULL_DIMENSION else 1
        rank_one_rate = speedup * 2 / ((n + 1.3) * (n + 1.3) + effective)
        rank_mu_rate = speedup * 2 * (effective + 1 / effective - 2) / ((n + 2) ** 2 + effective)
        rank_mu_rate = min(rank_mu_rate, 1 - rank_one_rate)

        parents = samples[np.argsort(-scores, kind="stable")[:parent_count]]
        gain = sqrt(effective * path_rate * (2 - path_rate))
        path = (1 - path_rate) * self.path + gain * (weights * parents).sum(axis=0)
        # The factor moves towards the outer product of each row and its direction.
        rows = np.vstack([parents, path])
        directions = self._apply_factor(rows)
        rates = np.vstack([rank_mu_rate * weights, rank_one_rate]) / 2
        factor = (1 - (rank_one_rate + rank_mu_rate) / 2) * self.factor
        for row, direction in zip(rows, rates * directions, strict=True):
            factor += row * (direction if n > MAX_FULL_DIMENSION else direction[:, None])
        mean = self.mean + self.step_size * (weights * directions[:-1]).sum(axis=0)
        step_size = self.step_size * exp(min(path_rate / 2 * (fsum(path * path) / n - 1), 1))
        step_size = min(max(step_size, min_step_size, MIN_STEP_SIZE), MAX_STEP_SIZE)
        return Distribution(mean, step_size, factor, path)

    def _apply_factor(self, rows: np.ndarray) -> np.ndarray:
        if len(self.mean) > MAX_FULL_DIMENSION:
            return rows * self.factor
        return np.array([(self.factor * row).sum(axis=1) for row in rows])
