"""`act` plays an environment as `evaluate` does."""

from copy import deepcopy
from functools import partial

import gymnasium
import numpy as np
import pytest

from hyperntm import InputError, evaluate, evolve, resolve
from hyperntm.evaluation.returns.champions import list_test_seeds
from hyperntm.formats import to_python
from hyperntm.tasks.popgym import RepeatPrevious
from support.environments import Echo, create_mixed_space
from support.exports import create_policies


def play_episode(policy, environment, seed):
    policy.reset()
    observation, _ = environment.reset(seed=seed)
    total, is_over = 0, False
    while not is_over:
        observation, reward, terminated, truncated, _ = environment.step(policy.act(observation))
        total, is_over = total + reward, terminated or truncated
    return total


def create_mixed_environment():
    return Echo(create_mixed_space(), create_mixed_space())


@pytest.mark.parametrize("recipe", ["gym", "hyperneat"])
@pytest.mark.parametrize(
    "create", [create_mixed_environment, partial(gymnasium.make, "CartPole-v1")]
)
def test_returns_equal_those_of_evaluate(create, recipe):
    genome = evolve(resolve(recipe, env=create, generations=1, population=12), 100).champion
    expected = evaluate(genome, episodes=4).per_sequence
    for policy in create_policies(genome):
        actual = [play_episode(policy, create(), seed) for seed in list_test_seeds(4, 0)]
        np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("task", "name"), [("autoencode", "AutoencodeHard"), ("repeat-previous", "RepeatPreviousEasy")]
)
def test_the_champion_of_a_twin_plays_the_real_environment(task, name):
    genome = evolve(resolve(task=task), 100).champion
    environment = gymnasium.make(f"popgym:popgym-{name}-v0")
    for policy in create_policies(genome):
        assert play_episode(policy, environment, 0) == pytest.approx(1)
        with pytest.raises(ValueError, match="observation: "):
            policy.act([1, 2, 3])


def test_a_twins_clock_is_gymnasiums():
    task = RepeatPrevious(clock=True)
    environment = gymnasium.make("popgym:popgym-RepeatPreviousEasy-v0", max_episode_steps=99)
    environment = gymnasium.wrappers.TimeAwareObservation(environment, flatten=False)
    observations = [environment.reset(seed=0)[0], *(environment.step(0)[0] for _ in range(9))]
    expected = [gymnasium.spaces.flatten(environment.observation_space, o) for o in observations]
    suits = np.array([observation["obs"] for observation in observations])
    np.testing.assert_array_equal(task.encode_episode(suits).inputs, expected)
    genome = evolve(resolve(task=task, generations=1), 100).champion
    for policy in create_policies(genome):
        assert policy.act(observations[0]) in range(4)


def test_the_keys_of_a_space_stay_text():
    key = "größe\n'''\"\\"
    space = gymnasium.spaces.Dict({key: gymnasium.spaces.Discrete(2)})
    settings = resolve(env=lambda: Echo(deepcopy(space), space), generations=1)
    genome = evolve(settings, 100).champion
    assert to_python(genome).isascii()
    for policy in create_policies(genome):
        assert list(policy.act({key: 1})) == [key]


def test_a_machine_without_an_environment_cannot_act():
    genome = evolve(resolve(task="parity-check", generations=1), 100).champion
    for policy, error in zip(create_policies(genome), (InputError, ValueError), strict=True):
        with pytest.raises(error, match="no environment"):
            policy.act(0)
