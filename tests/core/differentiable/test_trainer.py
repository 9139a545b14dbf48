"""The trainer, on LSTMs: they compile in a fraction of the time."""

from dataclasses import replace

import numpy as np
import pytest

from hyperntm.differentiable import problems
from hyperntm.differentiable.evaluation import Examiner
from hyperntm.differentiable.problems.base import Problem, TrainingEpisode
from hyperntm.differentiable.recipes import LOADER, resolve
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.differentiable.trainer import Trainer


def run_steps(trainer, state, steps):
    for _ in range(steps):
        state, _ = trainer.step(state)
    return state


@pytest.mark.parametrize("optimiser", ["rmsprop", "muon"])
def test_imitation_and_reinforcement_learning_resume_exactly(optimiser):
    overrides = {"model": "lstm", "hidden": 8, "batch": 32, "validation_episodes": 8}
    settings = resolve(
        task="block-puzzle", optimiser=optimiser, imitation_steps=2, validate_every=2, **overrides
    )
    trainer = Trainer(settings, seed=1)
    start = trainer.begin()
    imitated = run_steps(trainer, start, 2)
    saved = run_steps(trainer, imitated, 1)
    resumed = run_steps(trainer, trainer.restore(saved.to_arrays()), 3)
    np.testing.assert_equal(resumed.to_arrays(), run_steps(trainer, start, 6).to_arrays())

    biases = [state.weights["value"]["output.bias"][0] for state in (start, imitated, saved)]
    assert biases[0] == biases[1] != biases[2]
    with pytest.raises(ValueError, match="does not fit"):
        Trainer(settings.replace(hidden=9), seed=1).restore(saved.to_arrays())


@pytest.mark.parametrize(("averaging", "window"), [(0, 1), (1, 4)])
def test_the_champion_has_the_mean_of_the_latest_weights(averaging, window):
    overrides = {"model": "lstm", "hidden": 8, "bits": 2, "max_length": 2, "validation_episodes": 8}
    trainer = Trainer(resolve(optimiser="rmsprop", averaging=averaging, **overrides), seed=0)
    states = [trainer.begin()]
    for _ in range(4):
        states.append(run_steps(trainer, states[-1], 1))
    for name, weight in trainer.champion(states[-1]).weights.items():
        latest = [state.weights["policy"][name] for state in states[-window:]]
        np.testing.assert_allclose(weight, np.mean(latest, 0), atol=1e-6)


class RecallProblem(Problem):
    """Lesson n has one of n symbols as both input and target."""

    input_size, group_count, class_count, lesson_count = 3, 1, 3, 3

    def sample_episode(self, rng, lesson):
        inputs = np.eye(3)[[rng.integers(lesson)]]
        return TrainingEpisode(inputs, inputs[:, None])


def test_a_curriculum_advances_only_at_its_target(monkeypatch):
    monkeypatch.setitem(problems.CURRICULUM_PROBLEMS, "recall", RecallProblem)
    overrides = {"model": "lstm", "hidden": 8, "validation_episodes": 32, "check_episodes": 32}
    settings = TrainingSettings(
        task="recall", patience=2, validate_every=2, learning_rate=0.03, steps=200, **overrides
    )
    trainer, rows = Trainer(settings, seed=0), []
    state = trainer.begin()
    while not trainer.finished(state):
        state, metrics = trainer.step(state)
        rows += [metrics] if metrics else []
    assert [row.lesson for row in rows if row.error == 0] == [1, 1, 2, 2, 3, 3]
    assert len(rows) > 6
    assert (state.lessons_passed, trainer.champion(state).step) == (3, state.step)


class CountingProblem(Problem):
    """Lesson n has episodes of up to `LENGTHS[n - 1]` steps, with a random target at each."""

    LENGTHS = 3, 20, 5
    input_size, group_count, class_count, lesson_count = 2, 1, 2, 3

    def sample_episode(self, rng, lesson):
        length = rng.integers(1, self.LENGTHS[lesson - 1] + 1)
        inputs = np.eye(2)[rng.integers(2, size=length)]
        return TrainingEpisode(inputs, inputs[:, None])


@pytest.fixture
def counting_settings(monkeypatch):
    monkeypatch.setitem(problems.CURRICULUM_PROBLEMS, "counting", CountingProblem)
    monkeypatch.setattr(problems, "PROBLEM_NAMES", ["counting"])
    return TrainingSettings(task="counting", model="lstm", hidden=4, rows=4, width=2, batch=4)


def test_memory_grows_with_the_lesson_and_never_shrinks(counting_settings):
    settings = counting_settings.replace(model="ntm", grow_memory=True)
    trainer = Trainer(settings, seed=0)
    state, used_rows = trainer.begin(), []

    def record_rows(network, weights, batch, exponent):
        used_rows.append(network.architecture.rows)
        return 0.0, weights

    trainer._compute_gradients = record_rows
    for lessons_passed in range(3):
        trainer.step(state._replace(lessons_passed=lessons_passed))
    assert used_rows == [4, 32, 32]

    def get_test_rows(model, **changes):
        return Examiner(model, **changes).network.architecture.rows

    model = trainer.champion(state)
    assert [get_test_rows(model, lesson=lesson) for lesson in (1, 2, 3)] == used_rows
    assert get_test_rows(model, lesson=2, rows=6) == 6
    enlarged = replace(model, settings=settings.replace(test_rows=50))
    assert (get_test_rows(enlarged), get_test_rows(enlarged, rows=6)) == (50, 6)
    assert (
        get_test_rows(replace(model, settings=settings.replace(grow_memory=False), lesson=2)) == 4
    )


def test_the_loss_exponent_applies_from_decay_start(counting_settings):
    def compute_losses(loss_exponent):
        settings = counting_settings.replace(
            decay_start=2, decay_steps=9, loss_exponent=loss_exponent
        )
        trainer = Trainer(settings, seed=0)
        return [trainer.step(trainer.begin()._replace(step=step))[0].loss for step in (1, 2)]

    plain, generalised = compute_losses(0), compute_losses(1)
    assert generalised[0] == plain[0]
    assert generalised[1] == pytest.approx(1 - np.exp(-plain[1]), abs=0.02)


def test_shards_give_the_whole_batch_gradient_on_any_thread_count(counting_settings):
    def train(threads, shards):
        trainer = Trainer(counting_settings.replace(shards=shards), seed=0, threads=threads)
        return run_steps(trainer, trainer.begin(), 3).to_arrays()

    whole, sharded = train(1, 1), train(1, 2)
    np.testing.assert_equal(train(2, 2), sharded)
    for key, expected in whole.items():  # Adam's moments reveal the gradient's scale
        np.testing.assert_allclose(sharded[key], expected, rtol=1e-3, atol=1e-7, err_msg=key)


@pytest.mark.parametrize("task", problems.CURRICULUM_PROBLEMS)
def test_the_paper_recipes_disable_the_extensions(task):
    settings = resolve(f"paper-{task}")
    assert not any([settings.layer_norm, settings.shortcut, settings.averaging, settings.dropout])


@pytest.mark.parametrize("recipe", [name for name in LOADER.paths if "babi" not in name])
def test_every_recipe_is_within_the_limits(recipe):
    settings = Trainer(resolve(recipe), seed=0).settings
    names_no_task = recipe in ("supervised", "one-hot", "paper-base", "extended-base")
    task = recipe.removeprefix("paper-").removeprefix("extended-").removesuffix("-reward")
    assert settings.task == ("copy" if names_no_task else task)
