"""Training batches: episodes as padded arrays, in shards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import TrainingEpisode
from hyperntm.differentiable.problems.block_puzzle import PuzzleEpisode
from hyperntm.differentiable.settings import TrainingSettings


class Experience(NamedTuple):
    actions: np.ndarray  # one-hot, shaped like the targets
    rewards: np.ndarray  # (time, batch)


class TrainingBatch(NamedTuple):
    inputs: np.ndarray  # (time, batch, input_size)
    targets: np.ndarray  # (time, batch, groups, classes)
    lengths: np.ndarray  # (batch,), before the padding
    dropout_mask: np.ndarray | None  # (time, batch, layers * hidden)
    experience: Experience | None  # if present, the loss is actor-critic and ignores `targets`


def compute_padded_length(steps: int) -> int:
    """Round up to 24, 48, 96 and so on, because each new shape takes seconds to compile."""
    return 24 << ((steps - 1) // 24).bit_length()


def stack_padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack (steps, ...) arrays into one zero-padded float32 (time, batch, ...) array."""
    length = compute_padded_length(max(map(len, arrays)))
    stacked = np.zeros((length, len(arrays), *arrays[0].shape[1:]), np.float32)
    for index, array in enumerate(arrays):
        stacked[: len(array), index] = array
    return stacked


def build_shards(
    settings: TrainingSettings,
    rng: Generator,
    episodes: Sequence[TrainingEpisode],
    actions: Sequence[np.ndarray] | None = None,
) -> list[TrainingBatch]:
    """`settings.shards` batches of equal size. Each has episodes of similar length.

    `actions` holds each episode's (steps, groups) sampled answers, for reinforcement learning.
    """
    order = np.arange(len(episodes))
    if settings.shards > 1:
        order = np.argsort([len(episode.inputs) for episode in episodes], kind="stable")
    shards = []
    for indices in order.reshape(settings.shards, -1).tolist():
        selected = [episodes[index] for index in indices]
        inputs = stack_padded([episode.inputs for episode in selected])
        targets = stack_padded([episode.targets for episode in selected])
        lengths = np.array([len(episode.inputs) for episode in selected], np.int32)
        experience = dropout_mask = None
        if actions is not None:
            experience = _build_experience(selected, [actions[index] for index in indices])
        if settings.dropout:
            uniform = rng.random((*inputs.shape[:2], settings.layers * settings.hidden), np.float32)
            dropout_mask = (uniform >= settings.dropout) / np.float32(1 - settings.dropout)
        shards.append(TrainingBatch(inputs, targets, lengths, dropout_mask, experience))
    return shards


def _build_experience(episodes: list[TrainingEpisode], actions: list[np.ndarray]) -> Experience:
    mask = stack_padded([episode.target_mask for episode in episodes])[..., None, None]
    one_hot = stack_padded(actions)[..., None] == np.arange(episodes[0].targets.shape[2])
    rewards = [episode.rewards for episode in episodes if isinstance(episode, PuzzleEpisode)]
    return Experience(mask * one_hot, stack_padded(rewards))
