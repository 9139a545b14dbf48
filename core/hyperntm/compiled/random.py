"""SplitMix64. A generator is an array of one integer, and its output is platform-independent."""

from typing import Any

import numpy as np

from hyperntm.compiled.arrays import Ints
from hyperntm.compiled.jit import inline, routine

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIER_1, _MULTIPLIER_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# The series of atanh(t) / t in powers of t ** 2, the highest first.
_ATANH = tuple(1 / k for k in range(31, 0, -2))


@inline
def mix64(key: Any) -> Any:
    """A hash of 63 bits."""
    z = np.uint64(key)
    z = (z ^ (z >> np.uint64(30))) * _MULTIPLIER_1
    z = (z ^ (z >> np.uint64(27))) * _MULTIPLIER_2
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1))


@inline
def next_key(rng: Ints) -> int:
    rng[0] = np.uint64(rng[0]) + _GOLDEN_GAMMA
    return mix64(rng[0])


@inline
def uniform(rng: Ints) -> float:
    """A uniform number from [0, 1)."""
    return (next_key(rng) >> 10) * 2.0**-53


@inline
def below(rng: Ints, limit: int) -> int:
    """A uniform integer from [0, limit)."""
    return int(uniform(rng) * limit)


@inline
def signed(rng: Ints) -> float:
    """A uniform number from [-1, 1)."""
    return 2 * uniform(rng) - 1


@routine
def normal(rng: Ints) -> float:
    """A standard normal number, by Marsaglia's polar method."""
    while True:
        u, v = signed(rng), signed(rng)
        square = u * u + v * v
        if 0 < square < 1:
            return u * np.sqrt(-2 * _log(square) / square)


@inline
def _log(x: float) -> float:
    """The natural logarithm of 0 < x < 1. The system's logarithm differs between machines."""
    halvings = 0
    while x < 0.5:
        x, halvings = 2 * x, halvings + 1
    t, series = (x - 1) / (x + 1), 0.0
    for coefficient in _ATANH:
        series = series * (t * t) + coefficient
    return 2 * t * series - halvings * 0.6931471805599453
