"""Packing episodes into bit planes: episode `i` of a batch is lane `i`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyperntm.compiled.arrays import Ints2
from hyperntm.compiled.bitplane import LANE_COUNT, PLANE_WORDS, allocate_planes
from hyperntm.encodings.cgp.circuit import encode_reals
from hyperntm.encodings.cgp.counts import COUNT_PLANE_COUNT
from hyperntm.encodings.cgp.interface import (
    REAL_PLANE_COUNT,
    REAL_VALUE_HINT,
    TaskInterface,
    get_channel_names,
    validate_binary_targets,
)
from hyperntm.tasks.base import Episode
from hyperntm.validation.errors import InputError

LIVE, SCORED, FIRST_INPUT = range(3)  # offsets in a step's planes; the targets follow the inputs


class EpisodeBatch(NamedTuple):
    """Up to LANE_COUNT episodes. A lane is live up to its last scored step."""

    planes: Ints2  # (step_count * (FIRST_INPUT + input_plane_count + output_count), words)
    step_count: int
    input_plane_count: int
    output_count: int
    is_one_hot: bool
    episode_count: int

    @property
    def steps(self) -> np.ndarray:
        """A view of `planes` with shape (steps, planes in a step, words)."""
        stride = FIRST_INPUT + self.input_plane_count + self.output_count
        return self.planes.reshape(self.step_count, stride, PLANE_WORDS)

    @property
    def answer_count(self) -> int:
        """The most errors possible: scored steps if `is_one_hot`, else scored bits."""
        scored_count = int(np.bitwise_count(self.steps[:, SCORED].view(np.uint64)).sum())
        return scored_count * (1 if self.is_one_hot else self.output_count)


def pack_episodes(
    interface: TaskInterface,
    episodes: Sequence[Episode],
    first_step: int = 0,
    max_steps: int | None = None,
) -> EpisodeBatch:
    """Pack 1 to LANE_COUNT episodes, or up to `max_steps` of their steps from `first_step` on.
    A batch takes 32 bytes for each step and channel.

    Raises:
        InputError: a value does not fit `interface`; the message names the channel and value.
    """
    if not 1 <= len(episodes) <= LANE_COUNT:
        raise ValueError(f"expected 1 to {LANE_COUNT} episodes, got {len(episodes)}")
    step_counts = [len(range(first_step, count_live_steps(e))[:max_steps]) for e in episodes]
    step_count = max(step_counts)
    first_target = FIRST_INPUT + interface.input_plane_count
    stride = first_target + interface.output_count
    planes = allocate_planes(step_count * stride)
    octets = planes.view(np.uint8).reshape(step_count, stride, LANE_COUNT // 8)
    # Long or wide episodes go 8 at a time, which bounds the unpacked copy by the batch's size.
    chunk_size = LANE_COUNT if step_count * stride < 2**14 else 8
    for start in range(0, len(episodes), chunk_size):
        chunk, counts = (
            episodes[start : start + chunk_size],
            step_counts[start : start + chunk_size],
        )
        inputs, targets, mask = (
            np.concatenate([part[first_step:][:n] for part, n in zip(parts, counts, strict=True)])
            for parts in zip(*chunk, strict=True)
        )
        mask = mask.astype(bool)
        _validate_targets(interface, targets[mask])
        is_live = np.arange(step_count) < np.array(counts)[:, None]
        lanes = np.zeros((len(chunk), step_count, stride), bool)
        lanes[is_live] = np.column_stack(
            [np.ones_like(mask), mask, encode_inputs(interface, inputs), targets != 0]
        )
        packed = np.packbits(lanes.transpose(1, 2, 0).copy(), axis=-1, bitorder="little")
        octets[..., start // 8 : start // 8 + packed.shape[-1]] = packed
    return EpisodeBatch(
        planes,
        step_count,
        interface.input_plane_count,
        interface.output_count,
        interface.is_one_hot,
        len(episodes),
    )


def count_live_steps(episode: Episode) -> int:
    """The steps up to the last scored one."""
    return len(np.asarray(episode.mask, bool).tobytes().rstrip(b"\0"))


def replace_last_episodes(
    batch: EpisodeBatch, replacements: Sequence[tuple[EpisodeBatch, int]]
) -> EpisodeBatch:
    """Return a copy of `batch` whose last lanes hold `replacements`, each a batch and a lane."""
    step_count = max(source.step_count for source, _ in [(batch, 0), *replacements])
    stride = batch.steps.shape[1]
    merged = batch._replace(planes=allocate_planes(step_count * stride), step_count=step_count)
    steps = merged.steps
    steps[: batch.step_count] = batch.steps
    for lane, (source, source_lane) in enumerate(
        replacements, batch.episode_count - len(replacements)
    ):
        bits = source.steps[..., source_lane // 64] >> source_lane % 64 & 1
        steps[..., lane // 64] &= ~(np.int64(1) << lane % 64)
        steps[: len(bits), :, lane // 64] |= bits << lane % 64
    step_count = int(steps[:, LIVE].any(axis=1).sum())
    return merged._replace(planes=merged.planes[: step_count * stride], step_count=step_count)


def encode_inputs(interface: TaskInterface, inputs: np.ndarray) -> np.ndarray:
    """Map `inputs` of shape (steps, channels) to Booleans of shape (steps, input planes).

    Raises:
        InputError: a binary channel has another value than 0 or 1.
    """
    real_channels = interface.real_channels
    is_set = inputs != 0
    is_invalid = is_set & (inputs != 1)
    is_invalid[:, real_channels] = False
    if is_invalid.any():
        step, channel = np.argwhere(is_invalid)[0]
        name = get_channel_names(interface.inputs)[channel]
        raise InputError(
            f"input channel {name!r}: expected 0 or 1, got {inputs[step, channel]:g}; "
            f"{REAL_VALUE_HINT}"
        )
    if not real_channels:
        return is_set
    # The offset makes the codes unsigned, so that they compare bit by bit.
    reals = inputs[:, real_channels].T
    codes = encode_reals(reals).astype(np.int64) + 2**31
    counts = [count.decode_counts(reals[count.real_index]) for count in interface.count_inputs]
    code_bits = [_split_bits(column, REAL_PLANE_COUNT) for column in codes]
    return np.hstack([is_set, *code_bits, *(_split_bits(c, COUNT_PLANE_COUNT) for c in counts)])


def _split_bits(integers: np.ndarray, bit_count: int) -> np.ndarray:
    return (integers[:, None] >> np.arange(bit_count) & 1).astype(bool)


def _validate_targets(interface: TaskInterface, targets: np.ndarray) -> None:
    if ((targets != 0) & (targets != 1)).any():  # listing the names is slow
        validate_binary_targets(get_channel_names(interface.outputs), targets)
    if interface.is_one_hot and (is_invalid := targets.sum(axis=1) != 1).any():
        set_count = int(targets[is_invalid][0].sum())
        raise InputError(
            f"expected one-hot targets, got a step with {set_count} channels set; {REAL_VALUE_HINT}"
        )
