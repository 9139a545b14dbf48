import inspect
import json

import numpy as np
import pytest
from gymnasium import spaces

from hyperntm.config.settings import MachineSettings
from hyperntm.environments.conversion import decode_actions, encode_observations
from hyperntm.environments.spaces import add_scaling, describe_space
from hyperntm.validation.errors import InputError
from support.environments import create_mixed_space

MIXED = create_mixed_space()


def describe_test_space(space):
    description = describe_space(space, "observation")
    machine = MachineSettings.parse({"spaces": {"observation": description, "action": description}})
    assert json.loads(json.dumps(machine.spaces, allow_nan=False))["action"] == description
    return description


@pytest.mark.parametrize("space", [MIXED, *MIXED.values(), *MIXED["z"]], ids=str)
def test_conversions_agree_with_gymnasium(space):
    space.seed(0)
    description, samples = describe_test_space(space), [space.sample() for _ in range(30)]
    expected = [spaces.flatten(space, sample) for sample in samples]
    np.testing.assert_array_equal(encode_observations(description, samples), expected)
    outputs = np.random.default_rng(0).random((30, description["channels"]))
    outputs[:3] = [[0], [0.5], [1]]
    assert all(map(space.contains, decode_actions(description, outputs)))


def test_discrete_actions_invert_flatten():
    space = spaces.Tuple([MIXED["z"], MIXED["m"]], seed=0)
    flat = np.array([spaces.flatten(space, space.sample()) for _ in range(30)], float)
    actions = decode_actions(describe_test_space(space), flat)
    np.testing.assert_array_equal([spaces.flatten(space, action) for action in actions], flat)


def test_a_box_action_spans_its_bounds():
    lowest, middle, highest = decode_actions(
        describe_test_space(MIXED["a"]), np.repeat([[0], [0.5], [1]], 4, 1)
    )
    assert middle.tolist() == [0.5, 1, 0, 0]
    np.testing.assert_allclose(lowest, [-2, 0, -1e6, -1e6], atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(highest, [3, 1e6, 1, 1e6], atol=1e-5, rtol=1e-5)


def test_scaling_standardizes_boxes_only():
    space = describe_test_space(
        spaces.Tuple([spaces.Box(-np.inf, np.inf, (3,)), spaces.Discrete(2)])
    )
    values = np.random.default_rng(0).normal([1000, 0, 0], [3, 1e-4, 0], (500, 3))
    observations = [(row, 1) for row in values]
    scaled = add_scaling(space, encode_observations(space, observations))
    inputs = encode_observations(scaled, observations)
    assert (abs(np.log2(inputs[:, :2].std(axis=0))) < 0.51).all()
    assert (abs(inputs[:, :2].mean(axis=0)) <= 0.5).all()
    assert (inputs[:, 2:] == [0, 0, 1]).all()


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (MIXED["a"], [1, 2, 3], r"expected shape \(4,\), got \(3,\)"),
        (MIXED["a"], [1, 2, 3, np.nan], "NaN"),
        (MIXED["a"], "text", "expected numbers"),
        (spaces.Discrete(3), 3, "3 is outside its Discrete space"),
        (spaces.Discrete(3), 0.5, "0.5 is outside"),
        (MIXED["z"], (0,), r"a tuple with the items \[0, 1\]"),
        (MIXED, {"a": 1}, "a dict with the items"),
    ],
)
def test_an_invalid_observation_is_named(space, observation, message):
    with pytest.raises(ValueError, match=message):
        encode_observations(describe_test_space(space), [observation])


def test_the_functions_run_from_their_source_alone():
    names = {"np": np}
    exec(inspect.getsource(encode_observations) + inspect.getsource(decode_actions), names)
    inputs = names["encode_observations"](describe_test_space(MIXED), [MIXED.sample()])
    assert MIXED.contains(names["decode_actions"](describe_test_space(MIXED), inputs.clip(0, 1))[0])


@pytest.mark.parametrize(
    "change", [{"channels": 5}, {"dtype": "object"}, {"low": [0]}, {"scale": [1.0] * 4}]
)
def test_an_inconsistent_description_is_refused(change):
    description = describe_test_space(MIXED["a"]) | change
    with pytest.raises(InputError, match="spaces"):
        MachineSettings.parse({"spaces": {"observation": description, "action": description}})
