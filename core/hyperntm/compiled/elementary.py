"""Elementary functions on vectors, to about the last bit of either precision.

The system's differ between machines and do not vectorise.
"""

from math import factorial, pi

from hyperntm.compiled.jit import inline
from hyperntm.compiled.vector import (
    Vector,
    as_exponent,
    fma,
    is_float32,
    maximum,
    minimum,
    polynomial,
)

STEEPNESS = 4.9
# In float64 the sigmoid is exactly 0.5 between these two, and flat beyond the next two.
BELOW_HALF, ABOVE_HALF = -6.8e-17, 3.4e-17
SATURATED_LOW, SATURATED_HIGH = -709.7827 / STEEPNESS, 36.7368 / STEEPNESS

# Adding one of these rounds to an integer, and leaves it in the lowest bits.
_ROUND_32, _ROUND_64 = 1.5 * 2**23, 1.5 * 2**52
# Each `_LOW` is the constant's rounding error in float64.
_LN2, _LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_PI_LOW = 1.2246467991473532e-16
_LOG2_E = 1.4426950408889634

# Taylor series. Those of exp are doubled, as 2 ** (n - 1) stays finite where 2 ** n does not.
_EXP_64 = tuple(2 / factorial(k) for k in range(13, -1, -1))
_EXP_32 = _EXP_64[-7:]
_SIN_64 = tuple((-1) ** k / factorial(2 * k + 1) for k in range(10, -1, -1))
_SIN_32 = _SIN_64[-6:]
# 2 ** f is within 5e-7 of (f*f + B*f + A) / (f*f - B*f + A) for |f| <= 0.5: a minimax fit.
_RATIO_A, _RATIO_B = 25.039113, 8.677841


@inline
def clip(x: Vector, low: float, high: float) -> Vector:
    return minimum(maximum(x, low), high)


@inline
def exp(x: Vector) -> Vector:
    """Exactly 1 at 0. Results are clamped above the denormal numbers, which are slow."""
    if is_float32(x):
        x = clip(x, -40.0, 40.0)
        rounded = fma(x, _LOG2_E, _ROUND_32 + 126)
        n = rounded - (_ROUND_32 + 126)
        return polynomial(fma(n, -_LN2, x), _EXP_32) * as_exponent(rounded)
    x = clip(x, -300.0, 710.0)
    rounded = fma(x, _LOG2_E, _ROUND_64 + 1022)
    n = rounded - (_ROUND_64 + 1022)
    return polynomial(fma(n, -_LN2_LOW, fma(n, -_LN2, x)), _EXP_64) * as_exponent(rounded)


@inline
def sin(x: Vector) -> Vector:
    shift = _ROUND_32 if is_float32(x) else _ROUND_64
    half_periods = fma(x, 1 / pi, shift) - shift
    odd = abs(half_periods - 2.0 * (fma(half_periods, 0.5, shift) - shift))
    remainder = fma(half_periods, -_PI_LOW, fma(half_periods, -pi, x)) * fma(odd, -2.0, 1.0)
    if is_float32(x):
        return clip(remainder * polynomial(remainder * remainder, _SIN_32), -1.0, 1.0)
    return clip(remainder * polynomial(remainder * remainder, _SIN_64), -1.0, 1.0)


@inline
def sigmoid(x: Vector) -> Vector:
    if not is_float32(x):
        return 1.0 / (1.0 + exp(x * -STEEPNESS))
    # The search's hot spot. With 2 ** f as a ratio, its division is the sigmoid's own.
    x = clip(x, -40 / STEEPNESS, 40 / STEEPNESS)
    rounded = fma(x, -STEEPNESS * _LOG2_E, _ROUND_32 + 127)
    f = fma(x, -STEEPNESS * _LOG2_E, (_ROUND_32 + 127) - rounded)
    even = fma(f, f, _RATIO_A)
    numerator = fma(f, -_RATIO_B, even)
    return numerator / fma(fma(f, _RATIO_B, even), as_exponent(rounded), numerator)


@inline
def compute_rank_key(total: Vector) -> Vector:
    """A value with the same order and the same ties as the float64 sigmoid of `total`."""
    if is_float32(total):
        return clip(total, SATURATED_LOW, SATURATED_HIGH)
    return sigmoid(total)


@inline
def mean(total: Vector, count: int) -> Vector:
    return total * (1 / count) if is_float32(total) else total / count
