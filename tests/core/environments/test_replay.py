"""`cgp` learns a replayable environment from its rewards, and is refused for any other."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from hyperntm import Evolution, InputError, evaluate, evolve, parse_genome, resolve, to_json
from hyperntm.encodings.registry import create_encoding
from hyperntm.evolution.state import State
from hyperntm.tasks.popgym import Autoencode


class Delay(gymnasium.Env):
    """Action 10 + x earns -100 if x was observed `delay` steps ago, and another earns -130."""

    action_space = spaces.Discrete(3, start=10)
    observation_space = spaces.MultiDiscrete([3])

    def __init__(self, delay=1, variant=""):
        self.delay, self.variant, self.buffer = delay, variant, np.zeros(1, int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.history, self.last_action = [], 10
        return self.observe(), {}

    def observe(self):
        self.buffer[:] = self.np_random.integers(3)  # the same array at every step
        self.history.append(int(self.buffer[0]))
        return self.buffer

    def step(self, action):
        reward = 0.0
        if len(self.history) > self.delay:
            error = abs(action - 10 - self.history[-1 - self.delay])
            reward = -100 - 30 * (error if self.variant == "graded" else error > 0)
            reward *= len(self.history) if self.variant == "weighted" else 1
        reward += self.last_action * (self.variant == "delayed")
        observation, self.last_action = self.observe(), action
        if self.variant == "reactive":
            observation = np.array([action - 10])
        return observation, reward, len(self.history) > 6, False, {}


@pytest.fixture(scope="module")
def settings():
    return resolve(env=Delay, target=-500)


def test_the_default_learns_from_rewards_and_reports_returns(settings):
    result = evolve(settings, 100)
    assert (settings.algorithm, settings.max_length) == ("cgp", 5)
    assert (result.solved, result.fitness, result.curve[-1].fitness) == (True, -500, -500)
    assert evaluate(parse_genome(to_json(result.champion))).fitness == -500


def test_an_exact_circuit_below_the_target_is_not_a_solution(settings):
    result = evolve(settings.replace(target=-499, generations=25), 100)
    assert (result.solved, result.fitness, len(result.curve)) == (False, -500, 25)


def test_a_search_resumes_exactly(settings):
    settings = settings.replace(generations=4, stop=False, batch_generations=2, population=8)
    with Evolution(settings, 100) as search:
        state = search.step(search.step(search.begin())[0])[0]
    with Evolution(settings, 100) as search:
        state = search.step(search.step(State.from_arrays(state.to_arrays()))[0])[0]
    expected = evolve(settings, 100)
    assert (search.champion(state), state.fitness) == (expected.champion, expected.fitness)


def test_episodes_from_rewards_equal_the_twins():
    task = create_encoding(resolve(env="popgym:popgym-AutoencodeEasy-v0").machine).task
    actual = task.episode(np.random.default_rng(0), 7)
    expected = Autoencode().encode_episode(actual.inputs[:52, 2:].argmax(axis=1))
    assert len(actual.mask) == 51 + 7
    np.testing.assert_array_equal(actual.inputs, expected.inputs[:58])
    np.testing.assert_array_equal(actual.mask, expected.mask[:58])
    np.testing.assert_array_equal(actual.targets[51:], expected.targets[51:58])


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (partial(Delay, variant="reactive"), "observations or its episodes' lengths depend"),
        (partial(Delay, variant="delayed"), "depends on earlier actions"),
        (partial(Delay, variant="graded"), "earn different rewards"),
        (partial(Delay, variant="weighted"), "advantage of the best action differs"),
        (partial(Delay, delay=9), "no action changed a reward"),
        ("FrozenLake-v1", "depend on the actions"),
        ("Pendulum-v1", "not Discrete"),
    ],
)
def test_other_environments_get_a_network(env, message):
    assert resolve(env=env).algorithm == "cma"
    with pytest.raises(InputError, match=f"{message}.*use the recipe 'gym'"):
        resolve("cgp", env=env)


def test_an_environment_that_needs_no_memory_gets_a_network():
    assert resolve(env=partial(Delay, delay=0)).algorithm == "cma"
