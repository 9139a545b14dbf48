"""Supervised tasks under gradient training: `scoring`, default recipes and the length sweep."""

from pathlib import Path

import numpy as np
import pytest

from hyperntm.differentiable import evaluation
from hyperntm.differentiable.evaluation import ErrorRates, Examiner
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.problems import create_problem
from hyperntm.differentiable.problems.bits import SWEEP_STEP_BUDGET, SupervisedProblem
from hyperntm.differentiable.recipes import ONE_HOT_TASKS, resolve
from hyperntm.differentiable.trainer import Trainer
from hyperntm.tasks import registry
from hyperntm.tasks.base import count_channels
from hyperntm.validation.errors import InputError

USER_TASK_SOURCE = """
import numpy as np
from hyperntm import SupervisedTask

class Echo(SupervisedTask):
    name = "parity-check"
    lengths = (3, 30)

    def inputs(self):
        return {"symbol": 3}

    def outputs(self):
        return {"output": 3}

    def episode(self, rng, length):
        symbols = np.eye(3)[rng.integers(3, size=length)]
        return symbols, symbols, np.ones(length)
"""


@pytest.fixture
def user_task(monkeypatch):
    """A reference to a user's one-hot task that has a built-in task's name."""
    for table in "_by_class", "_by_origin", "_by_hash":
        monkeypatch.setattr(registry, table, {})
    Path("echo.py").write_text(USER_TASK_SOURCE)
    return "echo.py:Echo"


def get_output_shape(settings):
    problem, _ = create_problem(settings)
    return problem.group_count, problem.class_count


def test_the_chomsky_and_popgym_tasks_default_to_the_one_hot_recipe():
    assert len(ONE_HOT_TASKS) == 18


@pytest.mark.parametrize("name", ONE_HOT_TASKS)
def test_a_one_hot_task_yields_valid_batches_at_its_own_lengths(name):
    settings = resolve(task=name)
    problem = Trainer(settings, seed=0).problem
    assert (settings.min_length, settings.max_length) == problem.task.lengths
    assert settings.rows > settings.max_length
    assert settings.to_stored()["scoring"] == "accuracy"
    for episode in problem.sample_batch(np.random.default_rng(0), 1, 64):
        step_count = len(episode.inputs)
        assert episode.inputs.shape == (step_count, count_channels(problem.task.inputs()))
        assert episode.targets.shape == (step_count, 1, count_channels(problem.task.outputs()))
        assert episode.target_mask.any()
        np.testing.assert_array_equal(episode.targets.sum((1, 2)), episode.target_mask)


def test_overrides_replace_the_lengths_of_the_task():
    settings = resolve(task="autoencode", max_length=5)
    assert (settings.min_length, settings.max_length) == (2, 5)


def test_a_user_task_with_a_built_in_name_keeps_the_supervised_defaults(user_task):
    settings = resolve(task=user_task)
    assert (settings.min_length, settings.max_length, settings.rows) == (1, 10, 32)
    assert "scoring" not in settings.to_stored()
    assert get_output_shape(settings) == (3, 2)
    assert get_output_shape(resolve(task=user_task, scoring="accuracy")) == (1, 3)


def test_accuracy_keeps_the_threshold_for_targets_that_are_not_one_hot():
    assert get_output_shape(resolve(task="copy", scoring="accuracy")) == (8, 2)


def test_a_target_that_is_unexpectedly_not_one_hot_is_rejected():
    task = registry.create_task(resolve(task="copy"))
    with pytest.raises(InputError, match="not one-hot"):
        SupervisedProblem(task, (5, 5), is_one_hot=True)


def test_scoring_is_rejected_for_a_training_only_task():
    with pytest.raises(InputError, match="scoring does not apply"):
        resolve(task="traversal", scoring="accuracy")


def test_the_sweep_is_an_unweighted_mean_with_a_row_for_each_symbol(monkeypatch):
    trainer = Trainer(resolve(task="reverse-string", hidden=2), seed=0)
    weights = trainer.network.create_weights(np.random.default_rng(0), 1.0)
    examiner = Examiner(TrainedModel(trainer.settings, weights, 0, 1))
    step_counts = []

    def report_length(network, weights, episodes, **_):
        episodes = list(episodes)
        length = int(episodes[0].target_mask.sum())
        assert network.architecture.rows > length
        step_counts.append(sum(len(episode.inputs) for episode in episodes))
        return ErrorRates(length, 0.5)

    monkeypatch.setattr(evaluation, "compute_error_rates", report_length)
    assert examiner.run_generalisation_tests()["lengths-41-500"] == ((41 + 500) / 2, 0.5)
    assert len(step_counts[4:]) == 16
    assert SWEEP_STEP_BUDGET / 2 < sum(step_counts[4:]) <= SWEEP_STEP_BUDGET


def test_chance_is_that_of_a_uniform_choice_among_the_outputs(cli):
    command = ["train", "--model=lstm", "--task=repeat-first", "--steps=1", "--set=hidden=2"]
    result = cli(*command, "--json").json
    assert result["chance"] == pytest.approx(3 / 4, abs=0.02)
    assert "lengths-41-500.error" not in result


def test_an_lstm_learns_even_pairs_and_generalises(cli):
    overrides = ["hidden=16", "learning_rate=0.02", "validate_every=50", "check_episodes=500"]
    command = ["train", "--model=lstm", "--task=even-pairs", "--steps=2000", "--json"]
    result = cli(*command, *(f"--set={override}" for override in overrides)).json
    assert (result["solved"], result["error"]) == (True, 0)
    assert result["lengths-41-500.error"] <= 0.1
    assert result["lengths-41-500.chance"] == pytest.approx(0.5, abs=0.15)
    assert cli("evaluate", result["champion"], "--episodes=50", "--json").json["error"] == 0
