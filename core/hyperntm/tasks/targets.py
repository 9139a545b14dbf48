"""Classifying a supervised task's targets as binary or real-valued."""

from functools import lru_cache

import numpy as np

from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.episodes import generate_episode

SAMPLE_EPISODES = 64
MAX_SAMPLE_VALUES = 2**24  # the sample ends early for very wide or long episodes


@lru_cache(32)
def sample_non_binary_targets(task: SupervisedTask, _task_hash: str) -> np.ndarray | None:
    """The scored targets, of shape (steps, channels), of the first sample episode that has one
    other than 0 or 1; None if no episode has. The sample has a fixed seed and spans `lengths`.

    Raises:
        InputError: The task's code fails.
    """
    rng, (min_length, max_length), value_count = np.random.default_rng(0), task.lengths, 0
    for index in range(SAMPLE_EPISODES):
        length = max_length - index * (max_length - min_length + 1) // SAMPLE_EPISODES
        inputs, targets, mask = generate_episode(task, rng, length, edge_vectors=index % 4 == 3)
        scored = targets[mask]
        if ((scored != 0) & (scored != 1)).any():
            return scored
        if (value_count := value_count + inputs.size + targets.size) > MAX_SAMPLE_VALUES:
            break
    return None
