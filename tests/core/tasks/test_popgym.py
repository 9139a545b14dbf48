"""The POPGym tasks, against hand-written episodes and the real environments."""

import numpy as np
import pytest

from hyperntm.tasks.base import count_channels, list_channel_names
from hyperntm.tasks.checks import check_class, check_task
from hyperntm.tasks.popgym import Autoencode, RepeatFirst, RepeatPrevious
from hyperntm.validation.errors import InputError


def decode_actions(episode):
    """Return the target action of each step, or None where the step is not scored."""
    steps = zip(episode.targets, episode.mask, strict=True)
    return [int(target.argmax()) if is_scored else None for target, is_scored in steps]


def test_autoencode_answers_the_last_card_on_the_step_that_shows_it():
    task = Autoencode()
    episode = task.encode_episode(np.array([1, 3, 2]))
    names = np.array(list_channel_names(task.inputs()))
    assert [names[step].tolist() for step in episode.inputs] == [
        ["mode 1", "suit 1"],
        ["mode 1", "suit 3"],
        ["mode 0", "suit 2"],
        ["mode 0", "suit 0"],
        ["mode 0", "suit 0"],
    ]
    assert decode_actions(episode) == [None, None, 2, 3, 1]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (RepeatFirst(), [2, 2, 2, 2, 2]),
        (RepeatPrevious(), [None, None, None, 2, 0]),
        (RepeatPrevious(k=1), [2, 0, 3, 1, 1]),
    ],
)
def test_repeat_tasks_show_one_suit_a_step_and_target_an_earlier_one(task, expected):
    episode = task.encode_episode(np.array([2, 0, 3, 1, 1]))
    assert np.nonzero(episode.inputs)[1].tolist() == [2, 0, 3, 1, 1]
    assert decode_actions(episode) == expected


@pytest.mark.parametrize(
    "task", [Autoencode(), RepeatFirst(), *(RepeatPrevious(k=k) for k in (1, 4, 64))], ids=repr
)
def test_length_is_the_number_of_scored_steps(task):
    check_class(type(task))
    check_task(task)
    rng = np.random.default_rng(0)
    for length in [*range(1, 46), task.long_length]:
        inputs, targets, mask = task.episode(rng, length)
        assert inputs.dtype == targets.dtype == mask.dtype == bool
        assert inputs.shape == (len(mask), count_channels(task.inputs()))
        assert targets.shape == (len(mask), count_channels(task.outputs()))
        assert mask.sum() == length
        assert (targets.sum(axis=1) == mask).all()


def test_suits_are_uniform():
    inputs = RepeatFirst().episode(np.random.default_rng(0), 10_000).inputs
    assert inputs.mean(axis=0) == pytest.approx([0.25] * 4, abs=0.02)


def test_k_below_1_is_rejected():
    with pytest.raises(InputError, match=r"^k: "):
        RepeatPrevious.parse({"k": 0})


@pytest.mark.parametrize(
    ("environment_name", "task", "length"),
    [
        ("AutoencodeEasy", Autoencode(), 52),
        ("AutoencodeMedium", Autoencode(), 104),
        ("AutoencodeHard", Autoencode(), Autoencode.long_length),
        ("RepeatFirstEasy", RepeatFirst(), 51),
        ("RepeatFirstMedium", RepeatFirst(), 415),
        ("RepeatFirstHard", RepeatFirst(), RepeatFirst.long_length),
        ("RepeatPreviousEasy", RepeatPrevious(), 48),
        ("RepeatPreviousMedium", RepeatPrevious(k=32), 72),
        ("RepeatPreviousHard", RepeatPrevious(k=64), RepeatPrevious.long_length),
    ],
)
def test_inputs_equal_the_real_observations_and_targets_earn_return_1(
    environment_name, task, length
):
    pytest.importorskip("popgym")
    import gymnasium
    import popgym.envs

    environment = getattr(popgym.envs, environment_name)()
    # The seed determines the cards, so a first pass with a constant action reveals them.
    observations = [environment.reset(seed=0)[0]]
    observations += [environment.step(0)[0] for _ in range(task.count_cards(length) - 1)]
    episode = task.encode_episode(np.array([np.ravel(seen)[-1] for seen in observations]))

    observation, _ = environment.reset(seed=0)
    episode_return, terminated = 0, False
    for inputs, action in zip(episode.inputs, decode_actions(episode), strict=True):
        assert not terminated
        flattened = gymnasium.spaces.flatten(environment.observation_space, observation)
        assert np.array_equal(inputs, flattened)
        observation, reward, terminated, _, _ = environment.step(action or 0)
        assert (reward != 0) == (action is not None)
        episode_return += reward
    assert terminated
    assert episode_return == pytest.approx(1)
