"""The layers against the reference equations, under JAX's transformations."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

from hyperntm.differentiable.layers import RecurrentLayer
from hyperntm.validation.errors import InputError
from support import reference_dnc as reference

SIZES = {"hidden": 4, "rows": 5, "width": 3}
INPUTS = np.random.default_rng(0).normal(size=(4, 2, 3))  # time, batch, input_size
MANUAL = Path(__file__).parents[3] / "docs/layers.md"


def run_reference(layer, weights, inputs):
    weights = {name: np.asarray(weight, float) for name, weight in weights.items()}
    return reference.run_network(layer.network.architecture, weights, inputs)


@pytest.mark.parametrize("model", ["lstm", "ntm"])
def test_a_step_continues_a_sequence(model):
    layer = RecurrentLayer.create(model, 3, 2, **SIZES)
    weights = layer.create_weights(jax.random.key(0))
    state, outputs = layer.run_sequence(weights, INPUTS[:-1])
    _, last_outputs = jax.jit(layer.step)(weights, state, INPUTS[-1])
    expected = np.stack([run_reference(layer, weights, x) for x in INPUTS.swapaxes(0, 1)], 1)
    np.testing.assert_allclose([*np.asarray(outputs), last_outputs], expected, atol=1e-4)


def test_gradients_pass_through_a_carried_state_under_vmap():
    layer = RecurrentLayer.create("dnc", 3, 2, **SIZES)

    def sum_last_outputs(inputs, weights):
        state, _ = layer.step(weights, layer.create_state(), inputs[0])
        return layer.run_sequence(weights, inputs[1:], state)[1].sum()

    ensemble = jax.jit(jax.vmap(layer.create_weights))(jax.random.split(jax.random.key(0)))
    assert not np.array_equal(*ensemble["output.input"])
    options = {"xla_backend_optimization_level": 0}  # compilation dominates this test's time
    compute_gradients = jax.vmap(jax.grad(sum_last_outputs), (1, 0))
    gradients = jax.jit(compute_gradients, compiler_options=options)(INPUTS, ensemble)
    perturbation = np.zeros((4, 3))
    perturbation[0] = 1e-6
    for index, gradient in enumerate(np.asarray(gradients)):
        weights = {name: np.asarray(weight)[index] for name, weight in ensemble.items()}
        up, down = (
            run_reference(layer, weights, INPUTS[:, index] + d)[1:].sum()
            for d in (perturbation, -perturbation)
        )
        assert (gradient * perturbation).sum() == pytest.approx((up - down) / 2, rel=2e-3)


def test_the_example_in_the_manual_learns():
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], namespace)
    assert namespace["loss"] < 0.1


def test_invalid_arguments_are_rejected():
    for settings, message in [
        ({"model": "gru"}, "'lstm', 'ntm' or 'dnc'"),
        ({"input_size": 0}, "input_size must be a positive integer"),
        ({"hiden": 3}, "did you mean 'hidden'"),
        ({"backward_hidden": 2}, "bidirectional"),
    ]:
        with pytest.raises(InputError, match=message):
            RecurrentLayer.create(**{"model": "dnc", "input_size": 3, "output_size": 2} | settings)
    layer = RecurrentLayer.create("lstm", 3, 2, **SIZES)
    weights = layer.create_weights(jax.random.key(0))
    with pytest.raises(InputError, match=r"expected shape \(3,\), got \(2, 3\)"):
        layer.step(weights, layer.create_state(), INPUTS[0])
    with pytest.raises(InputError, match=r"'output.bias' should be \(2,\), and is \(1,\)"):
        layer.run_sequence(weights | {"output.bias": np.zeros(1)}, INPUTS)
