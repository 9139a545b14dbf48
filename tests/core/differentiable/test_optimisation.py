"""The learning-rate schedule and weight decay, against updates computed by hand."""

import numpy as np
import pytest

from hyperntm.differentiable.optimisation import Parameters, UpdateRule
from hyperntm.differentiable.settings import TrainingSettings


def test_the_schedule_scales_the_update_and_only_matrices_decay():
    schedule = {"warmup_steps": 3, "decay_start": 10, "decay_steps": 100}
    rule = UpdateRule(TrainingSettings(learning_rate=0.1, weight_decay=0.5, **schedule))
    weights = {"policy": {"matrix": np.full((1, 1), 2.0), "bias": np.full(1, 2.0)}}
    parameters = Parameters(weights, rule.create_state(weights), weights["policy"])
    for step, factor in {0: 0.25, 2: 0.75, 3: 1, 10: 1, 60: 0.51, 110: 0.02, 999: 0.02}.items():
        # Adam's first update is the learning rate times the gradient's sign.
        updated = rule.apply_gradients(parameters, weights, step)[0].weights["policy"]
        assert 2 - updated["bias"].item() == pytest.approx(0.1 * factor, rel=1e-3)
        assert 2 - updated["matrix"].item() == pytest.approx(0.2 * factor, rel=1e-3)
