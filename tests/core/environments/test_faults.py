import random
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import hyperntm
from support.environments import Cue, Echo

SHARED_INSTANCE = Cue()


def create_faulty(change_result):
    class Faulty(Cue):
        def step(self, action):
            return change_result(*super().step(action))

    return Faulty


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Cartpole-v1", "unknown environment 'Cartpole-v1'.*CartPole"),
        ("no_such_module:Cue-v0", "No module named 'no_such_module'"),
        ("cue.py:Cue-v0", "name a module and not a file"),
        (Cue(), "a function that creates an environment"),
        (dict, "expected a gymnasium.Env, got dict"),
        (lambda: SHARED_INSTANCE, "ignores its seed"),
        (lambda: Echo(spaces.Text(3), spaces.Discrete(2)), "observation space Text is not"),
        (lambda: Echo(spaces.Discrete(2), spaces.Discrete(10**9)), "1,000,000,000 channels"),
        (create_faulty(lambda o, r, *rest: (o, np.nan, *rest)), "a reward is NaN"),
        (create_faulty(lambda o, r, *rest: (o, [1, 2], *rest)), "not a single number"),
        (create_faulty(lambda o, *rest: (o + np.nan, *rest)), "observation: a value is NaN"),
        (create_faulty(lambda o, *rest: (o[:1], *rest)), r"expected shape \(2,\), got \(1,\)"),
        (create_faulty(lambda *result: result[:4]), "expected 5, got 4"),
        (create_faulty(lambda *_: 1 / 0), r"ZeroDivisionError.*test_faults.py, line \d+"),
        (create_faulty(lambda o, r, *rest: (o, random.random(), *rest)), "ignores its seed"),
        (create_faulty(lambda o, r, _, *rest: (o, r, False, *rest)), "within 10,000 steps"),
    ],
)
def test_a_faulty_environment_is_named_in_one_line(env, message):
    with pytest.raises(hyperntm.InputError, match=message) as error:
        hyperntm.evolve(hyperntm.resolve(env=env, population=4, generations=1))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"env": "CartPole-v1", "task": "copy"}, "has no task"),
        ({"env": "CartPole-v1", "bits": 3}, "has no bits"),
        ({"env": "CartPole-v1", "sampling": "fixed"}, "needs sampling = 'fresh'"),
        ({"env": "CartPole-v1", "options": {"gravity": 1}}, "unexpected keyword argument"),
        ({"target": 475}, "from 0 to 1"),
        ({"scale_inputs": True}, "only for a Gymnasium environment"),
    ],
)
def test_conflicting_settings_are_refused(overrides, message):
    with pytest.raises(hyperntm.InputError, match=message):
        hyperntm.resolve(**overrides)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, gymnasium.__name__, None)
    with pytest.raises(hyperntm.InputError, match=r"hyperntm\[gym\]"):
        hyperntm.resolve(env="CartPole-v1")
