"""The interface between a task and the trainer.

At each step a network makes `group_count` categorical choices, each among `class_count` classes.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

Split = Literal["validation", "test"]


class TrainingStream(IntEnum):
    WEIGHTS, TRAINING, VALIDATION, CHECK, TEST = range(5)


def create_rng(seed: int, purpose: TrainingStream, step: int = 0) -> Generator:
    """A generator that is independent of those for any other `seed`, `purpose` or `step`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, step)))


@dataclass
class TrainingEpisode:
    inputs: np.ndarray  # (steps, input_size)
    targets: np.ndarray  # (steps, groups, classes): probabilities; zero without a target

    is_interactive: ClassVar[bool] = False  # `apply_answer` changes its inputs and targets

    @property
    def target_mask(self) -> np.ndarray:
        """(steps,) bool: the steps that have a target."""
        return self.targets[:, 0].sum(1) > 0

    def apply_answer(self, step: int, answer: np.ndarray) -> None:
        """Receive the (groups,) answer at a step that has a target.

        An interactive episode sets that step's target and the next step's input.
        """

    def follow_solver(self, rng: Generator) -> None:
        """Complete an interactive episode's inputs and targets without a network."""
        raise NotImplementedError

    def add_hints(self) -> None:
        """Give the planning steps targets, for the loss alone. Call it after the last answer."""
        raise NotImplementedError

    def count_errors(self, answers: np.ndarray) -> tuple[int, int]:
        """The number of incorrect items in the (steps, groups) `answers`, and the item count."""
        is_wrong = (answers != self.targets.argmax(2))[self.target_mask]
        return int(is_wrong.sum()), is_wrong.size

    def sample_baseline_answers(self, rng: Generator) -> np.ndarray:
        """The (steps, groups) answers of the chance baseline."""
        steps, group_count, class_count = self.targets.shape
        return rng.integers(class_count, size=(steps, group_count))


Episodes = Iterable[TrainingEpisode]


class Problem:
    """A source of episodes, optionally with a curriculum. Lessons are numbered from 1."""

    input_size: int
    group_count: int
    class_count: int
    solved_threshold = 0.0  # the highest test error that counts as solved
    lesson_count = 1
    is_interactive = False  # the inputs and targets depend on the network's answers
    min_test_rows = 128  # the minimum memory size in the generalisation tests

    def sample_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        """A random episode of `lesson`."""
        raise NotImplementedError

    def sample_training_episode(self, rng: Generator, lesson: int) -> TrainingEpisode:
        """As `sample_episode`, with whatever applies to training alone."""
        return self.sample_episode(rng, lesson)

    def sample_batch(self, rng: Generator, lesson: int, size: int) -> list[TrainingEpisode]:
        """`size` training episodes. Each is from an earlier lesson with probability 0.1."""
        is_review = (lesson > 1) & (rng.random(size) < 0.1)
        numbers = (int(rng.integers(1, lesson)) if review else lesson for review in is_review)
        # `numbers` is lazy, so each lesson is drawn directly before its episode.
        return [self.sample_training_episode(rng, number) for number in numbers]

    def sample_held_out(self, split: Split, rng: Generator, lesson: int, count: int) -> Episodes:
        """`count` evaluation episodes of `lesson`."""
        return (self.sample_episode(rng, lesson) for _ in range(count))

    def create_generalisation_tests(self, rng: Generator) -> dict[str, Episodes]:
        """Episodes outside the training distribution, by test name."""
        return {}

    def sample_length_sweep(self, rng: Generator) -> dict[int, list[TrainingEpisode]]:
        """Episodes by length, for lengths spread evenly over the task's `test_lengths`, if any."""
        return {}

    def estimate_max_steps(self, lesson: int) -> int:
        """The step count of the longest of 32 episodes of `lesson`, the same in every run."""
        rng = np.random.default_rng(0)
        return max(len(self.sample_episode(rng, lesson).inputs) for _ in range(32))


IntRange = tuple[int, int]  # both bounds are inclusive


def parse_curriculum(table: str) -> list[tuple[IntRange, ...]]:
    """Parse lessons such as `3-10/2-4/1`: a range or number per parameter."""
    rows = ([bounds.split("-") for bounds in lesson.split("/")] for lesson in table.split())
    return [tuple((int(bounds[0]), int(bounds[-1])) for bounds in row) for row in rows]


def sample_integer(rng: Generator, bounds: IntRange) -> int:
    return int(rng.integers(bounds[0], bounds[1] + 1))
