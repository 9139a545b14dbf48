"""Returns in an environment, against a loop that uses only Gymnasium and `Policy`."""

import gymnasium
import numpy as np
import pytest

import hyperntm
from hyperntm.environments.conversion import decode_actions, encode_observations
from hyperntm.evaluation import trace
from hyperntm.evaluation.returns.champions import list_test_seeds
from support.environments import Echo, create_mixed_space


def create_echo():
    return Echo(create_mixed_space(), create_mixed_space())


def play_episode(genome, environment, seed):
    policy, spaces, total = hyperntm.Policy(genome), genome.machine.spaces, 0.0
    observation, terminated, truncated = environment.reset(seed=seed)[0], False, False
    while not (terminated or truncated):
        outputs = policy.step(encode_observations(spaces["observation"], [observation])[0])
        (action,) = decode_actions(spaces["action"], outputs[None])
        observation, reward, terminated, truncated, _ = environment.step(action)
        total += reward
    return total, not terminated


@pytest.mark.parametrize(
    ("recipe", "memory"),
    [
        ("neat", {"heads": 0, "registers": 2, "initial_links": 1}),
        ("neat", {"heads": 3, "tapes": 2, "cell_width": 2, "initial_links": 0.5, "blank": 0.5}),
        ("hyperneat", {"cell_width": 2, "write_mode": "interpolate", "spare_cell": True}),
    ],
)
def test_batched_episodes_equal_sequential_ones(recipe, memory):
    budget = {"population": 4, "species": 1, "episodes": 1, "generations": 1}
    champion = hyperntm.evolve(
        hyperntm.resolve(recipe, env=create_echo, **budget, **memory)
    ).champion
    champion = hyperntm.parse_genome(hyperntm.to_json(champion).encode())
    evaluation = hyperntm.evaluate(champion, episodes=140, seed=3)  # more than there are slots
    expected = [play_episode(champion, create_echo(), seed) for seed in list_test_seeds(140, 3)]
    assert list(zip(evaluation.per_sequence, evaluation.truncated, strict=True)) == expected
    assert 0 < evaluation.truncated.sum() < 140
    actions = decode_actions(champion.machine.spaces["action"], trace(champion, seed=3).outputs)
    flat = np.array([gymnasium.spaces.flatten(create_mixed_space(), a) for a in actions], float)
    assert (flat @ np.arange(1, flat.shape[1] + 1)).sum() == pytest.approx(expected[0][0])


def test_a_circuit_of_a_twin_plays_the_real_environment():
    champion = hyperntm.evolve(hyperntm.resolve(task="repeat-first"), seed=100).champion
    env = "popgym:popgym-RepeatFirstEasy-v0"
    assert hyperntm.evaluate(champion, episodes=5, env=env).fitness == pytest.approx(1)
    assert trace(champion, env=env).inputs.shape == (51, 4)
    with pytest.raises(hyperntm.InputError, match="4 inputs and 4 outputs does not fit"):
        hyperntm.evaluate(champion, env="CartPole-v1")
