"""Seeded samples of a task's episodes."""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from hyperntm.config.limits import MAX_EPISODES, MAX_LENGTH, MAX_SEED
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.tasks.base import Episode, SupervisedTask, Task
from hyperntm.tasks.episodes import generate_episode
from hyperntm.validation.errors import InputError, check_range


class RandomStream(IntEnum):
    """Separates random numbers by use, so that no search sees the episodes that test it."""

    TEST, TRAINING, CHECK, REPRODUCTION = 1, 2, 3, 4


class EpisodeSample(NamedTuple):
    """Random episodes. Their lengths are spread evenly from `max_length` down to `min_length`."""

    episode_count: int
    min_length: int
    max_length: int
    edge_vectors: bool
    key: tuple[int, ...]  # a `RandomStream`, then any seeds

    def list_lengths(self) -> list[int]:
        span, count = self.max_length - self.min_length + 1, self.episode_count
        return [self.max_length - index * span // count for index in range(count)]

    def list_seeds(self) -> list[tuple[int, int]]:
        """For an interactive task: each episode's index, and the seed of its random numbers."""
        seeds = np.random.default_rng(self.key).integers(MAX_SEED, size=self.episode_count)
        return list(enumerate(seeds.tolist()))

    def generate_episodes(self, task: SupervisedTask) -> Iterator[Episode]:
        rng = np.random.default_rng(self.key)
        return (generate_episode(task, rng, n, self.edge_vectors) for n in self.list_lengths())

    @classmethod
    def plan_test(cls, spec: ControllerSpec, episodes: int, length: int | None, seed: int) -> Self:
        """As `plan_task_test`. It also raises `InputError` if a network's tape could overflow."""
        sample = cls.plan_task_test(spec.task, episodes, length, seed)
        spec.memory.check_capacity(estimate_steps(spec.task, sample.max_length))
        return sample

    @classmethod
    def plan_task_test(cls, task: Task, episodes: int, length: int | None, seed: int) -> Self:
        """Test episodes of one `length`, or else of the task's usual lengths.

        Raises:
            InputError: An argument is out of range.
        """
        if length is not None and not isinstance(task, SupervisedTask):
            raise InputError(f"task {task.name!r} is interactive, so its episodes have no length")
        min_length, max_length = task.lengths if length is None else (length, length)
        check_range("episodes", episodes, 1, MAX_EPISODES)
        check_range("the length", max_length, 1, MAX_LENGTH)
        check_range("the seed", seed, 0, MAX_SEED)
        return cls(episodes, min_length, max_length, False, (RandomStream.TEST, seed))


def estimate_steps(task: Task, length: int) -> int:
    """From an episode at the default size, since a wide one can take seconds and gigabytes.
    It is 0 if `task` is no wider than that."""
    default_bits = task.get_default_bits()
    is_wider = default_bits and getattr(task, "bits", 0) > default_bits
    if isinstance(task, SupervisedTask) and is_wider:
        narrow = task.model_copy(update={"bits": default_bits})
        with suppress(InputError):  # the options may not suit that size
            return len(generate_episode(narrow, np.random.default_rng(0), length).mask)
    return 0
