import numpy as np
import pytest

from hyperntm_job.reporting.diagnosis import diagnose_curve


@pytest.mark.parametrize(
    ("fitness", "cause", "summary", "suggestion"),
    [
        ([0.5, 1, 0.9, 1], "validation", "2 of 4 generations", "--generations 8"),
        ([0.5, 0.52, 0.49, 0.53], "no-progress", "0.530", "inputs determine"),
        ([0.5], "no-progress", "0.500", "inputs determine"),
        ([0.5, 0.6, 0.7, 0.8], "improving", "generation 4", "--generations 8"),
        ([0.5, 0.8, 0.5, 0.81], "stagnant", "since generation 2", "--seed 4"),
    ],
)
def test_the_curve_determines_the_diagnosis(fitness, cause, summary, suggestion):
    diagnosis = diagnose_curve(np.array(fitness), {"target": 1, "population": 10}, seed=3)
    assert diagnosis.cause == cause
    assert summary in diagnosis.summary
    assert suggestion in diagnosis.suggestions[0]


@pytest.mark.parametrize(
    ("returns", "target", "cause"),
    [
        ([-900, -500], None, "no-target"),
        ([-900, -90, -300], -100, "validation"),
        ([-200] * 20, -110, "no-progress"),
        ([-900, -800, -500], -100, "improving"),
        ([-900, -900, -900, 0] * 8, -100, "stagnant"),  # lucky generations are no solutions
    ],
)
def test_returns_are_diagnosed_in_their_own_units(returns, target, cause):
    assert diagnose_curve(np.array(returns), {"target": target, "spaces": {}}, 0).cause == cause
