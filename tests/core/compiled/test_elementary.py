"""Our own functions and random numbers against the system's, and the vectors' bounds checks."""

from decimal import Decimal

import numpy as np
import pytest
from numba import njit
from scipy import stats

from hyperntm.compiled import elementary, random
from hyperntm.compiled.arrays import DOUBLE, SINGLE
from hyperntm.compiled.vector import load, store


def apply_lanewise(function, x, precision):
    @njit
    def apply_in_place(vectors):
        for i in range(len(vectors)):
            store(vectors, i, function(load(vectors, i)))

    vectors = np.array(x, precision.real).reshape(-1, precision.lanes)
    apply_in_place(vectors)
    return vectors.ravel()


def compute_exp(x):
    """Correctly rounded. The last bit of NumPy's `exp` depends on the CPU."""
    return np.array([float(Decimal(value).exp()) for value in x.tolist()])


@pytest.mark.parametrize(("precision", "error"), [(SINGLE, 4e-7), (DOUBLE, 4e-16)])
def test_accuracy(precision, error):
    x = np.r_[0, np.linspace(-30, 30, 16_015)].astype(precision.real).astype(float)
    exp = apply_lanewise(elementary.exp, x, precision)
    assert exp[0] == 1
    assert exp == pytest.approx(compute_exp(x), rel=error, abs=0)
    sigmoid = 1 / (1 + compute_exp(-4.9 * x))
    assert apply_lanewise(elementary.sigmoid, x, precision) == pytest.approx(sigmoid, abs=error)
    assert apply_lanewise(elementary.sin, x, precision) == pytest.approx(np.sin(x), abs=3 * error)


def test_the_stated_plateaus_are_those_of_the_float64_sigmoid():
    edges = [elementary.SATURATED_LOW, elementary.BELOW_HALF, elementary.ABOVE_HALF]
    x = np.outer([*edges, elementary.SATURATED_HIGH], [0.995, 1.005]).ravel()
    flat = apply_lanewise(elementary.sigmoid, x, DOUBLE) == np.repeat([0, 0.5, 0.5, 1], 2)
    assert flat.tolist() == [False, True, True, False, True, False, False, True]


def test_random_numbers_follow_their_distributions():
    @njit
    def sample_values(rng):
        return [(random.uniform(rng), random.normal(rng)) for _ in range(50_000)]

    uniform, normal = np.transpose(sample_values(np.array([0])))
    assert stats.kstest(uniform, "uniform").pvalue > 0.01
    assert stats.kstest(normal, "norm").pvalue > 0.01


def test_the_tests_run_with_bounds_checks():
    @njit
    def store_out_of_bounds(vectors):
        store(vectors, len(vectors), 0.0)

    with pytest.raises(IndexError):
        store_out_of_bounds(SINGLE.allocate_reals(3)[:2])
