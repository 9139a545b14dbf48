"""Error rates of a trained model, on held-out episodes and in generalisation tests."""

from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hyperntm.config.limits import MAX_EPISODES, MAX_SEED
from hyperntm.differentiable import problems
from hyperntm.differentiable.models.network import RecurrentNetwork, RecurrentState
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.problems.base import (
    Episodes,
    TrainingEpisode,
    TrainingStream,
    create_rng,
)
from hyperntm.differentiable.problems.bits import SupervisedProblem
from hyperntm.differentiable.rollout import BATCH_SIZE, iterate_answers, run_episodes
from hyperntm.differentiable.settings import MAX_ROWS
from hyperntm.recipes.loader import merge_layers
from hyperntm.tasks.registry import create_task
from hyperntm.validation.errors import InputError, check_range

SWEEP_ROW_MULTIPLE = 128  # each memory size compiles separately


class ErrorRates(NamedTuple):
    error: float  # the proportion of incorrect bits, symbols, questions, episodes or constraints
    chance: float  # the error of the task's baseline policy on the same episodes


def compute_error_rates(
    network: RecurrentNetwork,
    weights: dict,
    episodes: Episodes,
    batch_size: int = BATCH_SIZE,
    baseline_seed: int = 0,
) -> ErrorRates:
    """The error rates of the network and of the baseline policy, pooled over `episodes`."""
    rng, counts = np.random.default_rng(baseline_seed), np.zeros((2, 2), int)
    for episode, answers in iterate_answers(network, weights, episodes, batch_size):
        baseline = episode.sample_baseline_answers(rng)
        counts += [episode.count_errors(answers), episode.count_errors(baseline)]
    (error_count, total), (baseline_error_count, _) = counts.tolist()
    return ErrorRates(error_count / total, baseline_error_count / total)


class Examiner:
    """Evaluates a trained model on held-out episodes."""

    def __init__(
        self,
        model: TrainedModel,
        data: Path | None = None,
        /,
        length: int | None = None,
        lesson: int | None = None,
        **changes: Any,
    ) -> None:
        """Create the model's problem and network.

        Args:
            data: bAbI's archive or directory.
            length: Replaces the range of episode lengths used in training.
            lesson: Replaces the lesson that training had reached.
            changes: New values for `rows` or `options.NAME`.

        Raises:
            InputError: An argument is invalid, or the weight shapes do not match the settings.
        """
        for key in changes:
            if key != "rows" and not key.startswith("options."):
                raise InputError(f"a trained model takes new rows, lesson or options, not {key!r}")
        if length is not None:
            changes |= {"min_length": length, "max_length": length}
        if model.settings.task not in problems.PROBLEM_NAMES:
            create_task(model.settings)  # finds a user's task by its hash, under its own options
        settings = model.settings.parse(merge_layers([model.settings.model_dump(), changes]))
        # An edition that the caller names is never replaced by the one that the model trained on.
        has_same_options = settings.options == model.settings.options
        self.problem, _ = problems.create_problem(settings, data, allow_legacy=has_same_options)
        self.network = RecurrentNetwork.from_settings(settings, self.problem)
        self.weights = model.weights
        self.lesson = model.lesson if lesson is None else lesson
        if length is not None and not isinstance(self.problem, SupervisedProblem):
            raise InputError(f"task {settings.task!r} does not accept a length")
        if type(self.lesson) is not int or not 1 <= self.lesson <= self.problem.lesson_count:
            raise InputError(f"task {settings.task!r} has lessons 1 to {self.problem.lesson_count}")
        self.network.check_weights(self.weights)
        if "rows" not in changes:
            rows = problems.list_memory_sizes(settings, self.problem, self.lesson)[-1]
            self.network = self.network.resize_memory(settings.test_rows or rows)

    def test(self, episodes: int = 1000, seed: int = 0) -> ErrorRates:
        """The error rates on new episodes, or for bAbI on the whole test set.

        Raises:
            InputError: `episodes` or `seed` is out of range.
        """
        check_range("episodes", episodes, 1, MAX_EPISODES)
        check_range("seed", seed, 0, MAX_SEED)
        return compute_error_rates(self.network, self.weights, self._sample_tests(seed, episodes))

    def run_generalisation_tests(self, seed: int = 0) -> dict[str, ErrorRates]:
        """Error rates by test: longer sequences, the fixed graphs, or each task of joint bAbI."""
        network = self._enlarge_memory(self.problem.min_test_rows)
        tests = self.problem.create_generalisation_tests(create_rng(seed, TrainingStream.TEST))
        rates = {name: compute_error_rates(network, self.weights, tests[name]) for name in tests}
        if sweep := self.problem.sample_length_sweep(create_rng(seed, TrainingStream.TEST, 1)):
            rates[f"lengths-{min(sweep)}-{max(sweep)}"] = self._average_over_lengths(sweep)
        return rates

    def record_weightings(self, seed: int = 0) -> dict[str, np.ndarray]:
        """The head weightings in the longest of 32 test episodes; empty for an LSTM.

        The keys are stored: `write` is (steps, rows), `read` is (steps, heads, rows), and `due` is
        the (steps,) target mask.
        """
        if self.network.architecture.model == "lstm":
            return {}
        episodes = islice(self._sample_tests(seed, BATCH_SIZE), BATCH_SIZE)
        episode = max(episodes, key=lambda episode: len(episode.inputs))
        writes, reads = [], []

        def record_step(state: RecurrentState) -> None:
            writes.append(np.array(state.memory["write_weighting"])[0])
            reads.append(np.array(state.memory["read_weightings"])[0])

        run_episodes(self.network, self.weights, [episode], callback=record_step)
        return {"write": np.array(writes), "read": np.array(reads), "due": episode.target_mask}

    def _enlarge_memory(self, min_rows: int) -> RecurrentNetwork:
        rows = max(self.network.architecture.rows, min_rows)
        return self.network.resize_memory(min(rows, MAX_ROWS))

    def _average_over_lengths(self, sweep: dict[int, list[TrainingEpisode]]) -> ErrorRates:
        """The unweighted mean of each length's error rates, as in Delétang et al. (2023)."""
        rates = []
        for length, episodes in sweep.items():
            network = self._enlarge_memory((length // SWEEP_ROW_MULTIPLE + 1) * SWEEP_ROW_MULTIPLE)
            rates.append(
                compute_error_rates(
                    network, self.weights, episodes, batch_size=len(episodes), baseline_seed=length
                )
            )
        return ErrorRates(*np.mean(rates, axis=0).tolist())

    def _sample_tests(self, seed: int, count: int) -> Episodes:
        rng = create_rng(seed, TrainingStream.TEST)
        return self.problem.sample_held_out("test", rng, self.lesson, count)
