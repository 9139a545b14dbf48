"""Networks against the reference equations, and their gradients against finite differences."""

import jax
import numpy as np
import pytest

from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.settings import Architecture
from support import reference_dnc as reference

LENGTHS, PADDED_STEPS = np.array([4, 6]), 8
VARIANTS = {
    "lstm": {"model": "lstm", "shortcut": True},
    "ntm": {"model": "ntm", "layer_norm": False, "lookup_gain": 1.5},
    "dnc": {"shortcut": True},
    "read before write": {"read_before_write": True, "recency_bias": True, "deallocation": True},
    "extended dnc": {
        "masked_lookup": True,
        "deallocation": True,
        "temporal_links": False,
        "recency_bias": True,
        "lookup_gain": 2,
        "embedding": 5,
        "backward_hidden": 3,
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_gradients(variant):
    dimensions = {"hidden": 4, "layers": 2, "rows": 5, "width": 3, "read_heads": 2}
    architecture = Architecture(**VARIANTS[variant], **dimensions)
    network, rng = RecurrentNetwork(architecture, 3, 2), np.random.default_rng(0)
    weights = {
        name: rng.normal(0, 0.7, shape) for name, shape in network.get_weight_shapes().items()
    }
    inputs = rng.normal(size=(PADDED_STEPS, len(LENGTHS), 3))
    output_weights = rng.normal(size=(LENGTHS.sum(), 2))

    def run_reference(weights):
        episodes = [inputs[:length, index] for index, length in enumerate(LENGTHS)]
        return np.concatenate([reference.run_network(architecture, weights, x) for x in episodes])

    def compute_loss(weights):
        outputs = network.run_sequence(weights, inputs, LENGTHS)
        outputs = outputs.swapaxes(0, 1)[np.arange(PADDED_STEPS) < LENGTHS[:, None]]
        return (outputs * output_weights).sum(), outputs

    options = {"xla_backend_optimization_level": 0}  # compilation dominates this test's time
    compute_gradients = jax.jit(jax.grad(compute_loss, has_aux=True), compiler_options=options)
    gradients, outputs = compute_gradients(weights)
    np.testing.assert_allclose(outputs, run_reference(weights), atol=1e-4)
    for name, weight in weights.items():
        for perturbation in rng.normal(0, 1e-6, (3, *weight.shape)):
            up, down = (
                run_reference(weights | {name: weight + d}) for d in (perturbation, -perturbation)
            )
            derivative = (np.asarray(gradients[name]) * perturbation).sum()
            expected = ((up - down) * output_weights).sum() / 2
            assert derivative == pytest.approx(expected, rel=2e-3, abs=1e-10), name
