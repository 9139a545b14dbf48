"""`Policy` runs a trained model."""

from pathlib import Path

import numpy as np
import pytest

from hyperntm import InputError
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.policy import Policy
from support import reference_dnc
from support.exports import run_episode

(MODEL_FILE, *_) = sorted((Path(__file__).parents[2] / "golden").rglob("model.npz"))


def test_a_released_model_gives_the_reference_probabilities():
    model, policy = TrainedModel.from_bytes(MODEL_FILE.read_bytes()), Policy(MODEL_FILE)
    inputs = np.random.default_rng(0).integers(2, size=(6, policy.inputs["input"])).astype(float)
    logits = reference_dnc.run_network(model.settings.extract_architecture(), model.weights, inputs)
    expected = reference_dnc.sigmoid(np.diff(np.reshape(logits, (6, -1, 2))))[..., 0]
    for _ in range(2):
        np.testing.assert_allclose(run_episode(policy, inputs), expected, atol=1e-5)


def test_a_model_has_one_size():
    with pytest.raises(InputError, match="only at its own size"):
        Policy(MODEL_FILE, bits=77)
