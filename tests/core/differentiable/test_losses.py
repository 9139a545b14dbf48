"""The generalised cross-entropy, the advantage estimate and the actor-critic gradients."""

import jax
import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from hyperntm.differentiable import losses


def test_generalised_cross_entropy_applies_only_to_steps_with_one_hot_targets():
    rng = np.random.default_rng(0)
    outputs, targets = rng.normal(size=(3, 1, 2, 4)), np.zeros((3, 1, 2, 4))
    targets[0], targets[1] = np.eye(4)[:2], rng.dirichlet(np.ones(4), 2)
    one_hot, soft, _ = rel_entr(targets, softmax(outputs, -1)).sum((1, 2, 3))
    expected = ((1 - np.exp(-one_hot) ** 0.3) / 0.3 + soft) / 4
    actual = losses.compute_generalised_cross_entropy(outputs.reshape(3, 1, 8), targets, 0.3)
    assert actual == pytest.approx(expected, rel=1e-5)


def test_only_generalised_cross_entropy_favours_one_answer_over_a_mixture():
    targets = np.repeat(np.eye(2), 6, 0).reshape(1, 2, 6, 2)  # two answers differ in six groups
    mixture, choice = np.zeros((1, 2, 12)), np.tile([5.0, 0], (1, 2, 6))
    plain = [losses.compute_cross_entropy(outputs, targets) for outputs in (mixture, choice)]
    generalised = [
        losses.compute_generalised_cross_entropy(outputs, targets, 0.3)
        for outputs in (mixture, choice)
    ]
    assert (plain[0] < plain[1], generalised[0] < generalised[1]) == (True, False)


def test_advantages_are_lambda_weighted():
    rewards, values = np.random.default_rng(0).normal(size=(2, 5, 1))
    td_errors = (rewards + np.append(values[1:], 0)[:, None] - values).ravel()
    expected = [
        sum(0.6**k * td_error for k, td_error in enumerate(td_errors[t:])) for t in range(5)
    ]
    actual = jax.jit(losses.compute_advantages)(rewards, values, 0.6)
    np.testing.assert_allclose(actual[:, 0], expected, atol=1e-5)


def test_a_reward_increases_the_action_probability_and_the_value():
    actions = np.zeros((2, 2, 1, 3))
    actions[0, :, 0, 1] = 1  # the second step is padding
    experience = losses.Experience(actions, np.array([[1.0, -1.0], [0, 0]]))
    compute_gradients = jax.jit(jax.grad(losses.compute_actor_critic_loss, (0, 1)))
    outputs, values = jax.device_get(
        compute_gradients(np.zeros((2, 2, 3)), np.zeros((2, 2)), experience, 0.5, 0.1)
    )
    assert np.sign(-outputs[0]).tolist() == [[-1, 1, -1], [1, -1, 1]]
    assert np.sign(-values).tolist() == [[1, -1], [0, 0]]
    assert not outputs[1].any()
