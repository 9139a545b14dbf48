"""The supervised tasks shared with evolution."""

from itertools import repeat

import numpy as np
from numpy.random import Generator

from hyperntm.config.limits import MAX_LENGTH
from hyperntm.differentiable.problems.base import (
    Episodes,
    IntRange,
    Problem,
    TrainingEpisode,
    sample_integer,
)
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.episodes import generate_episode
from hyperntm.validation.errors import InputError

TEST_LENGTHS = (10, 20, 50, 100)

SWEEP_LENGTH_COUNT = 16
SWEEP_STEP_BUDGET = 40_000  # summed over all episodes; a DNC's step is quadratic in its rows
SWEEP_MAX_EPISODES = 32  # at each length


class SupervisedProblem(Problem):
    """Each output is a two-class choice, or with `is_one_hot` all are the classes of one choice."""

    def __init__(self, task: SupervisedTask, lengths: IntRange, is_one_hot: bool = False) -> None:
        self.task, self.lengths, self.is_one_hot = task, lengths, is_one_hot
        sample = self._sample_with_length(np.random.default_rng(0), lengths[0])
        self.input_size = sample.inputs.shape[1]
        self.group_count, self.class_count = sample.targets.shape[1:]

    def sample_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        return self._sample_with_length(rng, sample_integer(rng, self.lengths))

    def create_generalisation_tests(self, rng: Generator) -> dict[str, Episodes]:
        sample = self._sample_with_length
        return {f"length-{n}": map(sample, repeat(rng, 32), repeat(n)) for n in TEST_LENGTHS}

    def sample_length_sweep(self, rng: Generator) -> dict[int, list[TrainingEpisode]]:
        if not (bounds := _get_test_lengths(self.task)):
            return {}
        lengths = np.linspace(bounds[0], bounds[1], SWEEP_LENGTH_COUNT).round().astype(int)
        sweep = {n: [self._sample_with_length(rng, n)] for n in sorted(set(lengths.tolist()))}
        step_count = sum(len(episodes[0].inputs) for episodes in sweep.values())
        episode_count = min(SWEEP_STEP_BUDGET // step_count, SWEEP_MAX_EPISODES)
        for length, episodes in sweep.items():
            episodes += (self._sample_with_length(rng, length) for _ in range(episode_count - 1))
        return sweep

    def _sample_with_length(self, rng: Generator, length: int) -> TrainingEpisode:
        episode = generate_episode(self.task, rng, length)
        inputs, bits, mask = (np.asarray(part, np.float32) for part in episode)
        if not self.is_one_hot:
            targets = np.stack([1 - bits, bits], axis=2)
        elif _are_one_hot(bits[mask > 0]):
            targets = bits[:, None]
        else:  # `has_one_hot_targets` inspects a sample, which can miss a rare target
            raise InputError(
                f"task {self.task.name!r}: an episode of length {length} has a target that is not "
                'one-hot, unlike those sampled before training; set scoring = "bit"'
            )
        return TrainingEpisode(inputs, targets * mask[:, None, None])


def _get_test_lengths(task: SupervisedTask) -> IntRange | None:
    """None unless `test_lengths` is a valid range: a user's class may use the name otherwise."""
    match getattr(task, "test_lengths", None):
        case (int(min_length), int(max_length)) if 1 <= min_length <= max_length <= MAX_LENGTH:
            return min_length, max_length
    return None


def _are_one_hot(vectors: np.ndarray) -> bool:
    return np.count_nonzero(vectors) == len(vectors) and bool((vectors.max(1) == 1).all())
