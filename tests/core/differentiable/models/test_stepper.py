"""A trained model's single steps, against the reference equations."""

import numpy as np
import pytest

from hyperntm.differentiable import problems
from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.recipes import resolve
from hyperntm.validation.errors import InputError
from support import reference_dnc as reference


def create_model(**overrides):
    settings = resolve(hidden=4, rows=2, width=3, **overrides)
    network = RecurrentNetwork.from_settings(settings, problems.create_problem(settings)[0])
    return TrainedModel(settings, network.create_weights(np.random.default_rng(0), 1), 0, 1)


@pytest.mark.parametrize(
    ("overrides", "class_count", "is_bits"),
    [
        ({"model": "dnc", "bits": 3}, 2, True),
        ({"model": "lstm", "task": "parity-check"}, 2, False),
        ({"model": "lstm", "task": "traversal", "embedding": 2}, 10, False),
    ],
)
def test_steps_give_probabilities(overrides, class_count, is_bits):
    model = create_model(**overrides)
    stepper = TrainedModel.from_bytes(model.to_bytes()).create_stepper(rows=6)
    inputs = np.random.default_rng(0).random((5, stepper.input_size))
    state = stepper.create_state()
    all_logits = reference.run_network(model.settings.replace(rows=6), model.weights, inputs)
    for vector, logits in zip(inputs, all_logits, strict=True):
        stepper.step(state, 1 - vector)  # a discarded branch
        state, probabilities = stepper.step(state, vector.tolist())
        expected = np.array([reference.softmax(x) for x in logits.reshape(-1, class_count)])
        assert probabilities.shape == (stepper.output_size,)
        np.testing.assert_allclose(
            probabilities, expected[:, 1] if is_bits else expected.ravel(), atol=1e-5
        )


def test_invalid_models_and_inputs_are_rejected():
    with pytest.raises(InputError, match="bidirectional"):
        create_model(backward_hidden=2).create_stepper()
    stepper = create_model(model="lstm", bits=1).create_stepper()
    for inputs, message in ([0], "shape"), ([0, 0, np.nan], "finite"), ("abc", "numbers"):
        with pytest.raises(InputError, match=message):
            stepper.step(stepper.create_state(), inputs)
