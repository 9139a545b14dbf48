"""Generating a supervised task's episodes."""

import numpy as np

from hyperntm.tasks.base import Episode, SupervisedTask, Task, count_channels
from hyperntm.tasks.checks import generate_checked_episode
from hyperntm.tasks.registry import activate_task

# A random bit vector is one-hot with a probability of at most 1/2, which it has at two bits.
# Every episode has a scored step, so a false positive has a probability of at most 2 ** -64.
ONE_HOT_SAMPLE_EPISODES = 64


def generate_episode(
    task: SupervisedTask, rng: np.random.Generator, length: int, edge_vectors: bool = False
) -> Episode:
    """One episode. That of a user's task is validated, because compiled code trusts its arrays.

    Raises:
        InputError: The task's code fails, or returns arrays of the wrong shape or range.
    """
    generate = task.edge_episode if edge_vectors else task.episode
    if task.is_built_in():
        return Episode(*generate(rng, length))  # type: ignore[arg-type]
    with activate_task(task):
        return generate_checked_episode(task, generate, rng, length)


def has_one_hot_targets(task: Task) -> bool:
    """Whether `task` is supervised, has at least two outputs, and every scored target is one-hot.

    The episodes come from a fixed seed and span `task.lengths`, so the result depends on the
    task and its options alone.

    Raises:
        InputError: The task's code fails.
    """
    if not isinstance(task, SupervisedTask) or count_channels(task.outputs()) < 2:
        return False
    rng, (min_length, max_length) = np.random.default_rng(0), task.lengths
    for index in range(ONE_HOT_SAMPLE_EPISODES):
        length = min_length + index * (max_length - min_length + 1) // ONE_HOT_SAMPLE_EPISODES
        _, targets, mask = generate_episode(task, rng, length)
        scored = targets[mask]
        if not ((np.count_nonzero(scored, axis=1) == 1) & (scored.max(axis=1) == 1)).all():
            return False
    return True
