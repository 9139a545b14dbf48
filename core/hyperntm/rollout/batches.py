"""Supervised episodes, laid out for the lanes.

Every step is one row of a table. A schedule says which row each lane reads at each step of a
batch. Episodes of similar length share a batch, and begin so that their first scored steps
coincide: most steps then either present inputs or score outputs in all lanes, and skip the other.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hyperntm.compiled.arrays import Integers3, Ints, Precision
from hyperntm.tasks.base import Episode

IDLE_ROW = 0  # the row of a lane that has not begun, or has ended
PACKING_VALUES = 2**18  # packed at a time, so that a wide episode's stay in the CPU's cache
IS_SCORED, HAS_INPUT, FLAG_COUNT = range(3)  # a row's first flags; HAS_INPUT: some input is not 0


class StepTable(NamedTuple):
    """Rows of flags, inputs and targets: a bit each if all are 0 or 1, or else a float each."""

    words: Annotated[np.ndarray, np.uint32, 1]  # one of these two is empty
    floats: Annotated[np.ndarray, np.float32, 1]
    stride: int


class Schedule(NamedTuple):
    rows: Integers3  # (batches, steps, lanes): row indices times the table's stride
    steps: Ints  # (batches,)
    first_scored: Ints  # (batches,): the first step at which any lane is scored


class PackedEpisode(NamedTuple):
    """One episode's rows, bit-packed if all its values are 0 or 1."""

    rows: np.ndarray  # uint32 words or float32 values
    channel_count: int
    first_scored_step: int  # steps before the first scored one

    def to_floats(self) -> np.ndarray:
        if self.rows.dtype == np.float32:
            return self.rows
        unpacked = np.unpackbits(self.rows.view(np.uint8), 1, self.channel_count, "little")
        return unpacked.astype(np.float32)


def pack_episode(episode: Episode) -> PackedEpisode:
    inputs, targets, mask = episode
    channel_count, first_scored_step = (
        FLAG_COUNT + inputs.shape[1] + targets.shape[1],
        int(mask.argmax()),
    )
    columns = mask, inputs.any(axis=1), inputs, targets
    if any(part.dtype != bool and ((part != 0) & (part != 1)).any() for part in columns):
        return PackedEpisode(
            np.column_stack(columns).astype(np.float32), channel_count, first_scored_step
        )
    words = np.zeros((len(mask), -(-channel_count // 32)), np.uint32)
    step_count = 1 + PACKING_VALUES // channel_count
    for start in range(0, len(mask), step_count):
        steps = slice(start, start + step_count)
        rows = np.column_stack([part[steps] for part in columns]).astype(bool, copy=False)
        packed_bytes = np.packbits(rows, axis=1, bitorder="little")
        words.view(np.uint8)[steps, : packed_bytes.shape[1]] = packed_bytes
    return PackedEpisode(words, channel_count, first_scored_step)


def build_step_table(episodes: Sequence[PackedEpisode]) -> StepTable:
    """The episodes' steps in order, from row 1 on."""
    is_binary = all(episode.rows.dtype == np.uint32 for episode in episodes)
    parts = [episode.rows if is_binary else episode.to_floats() for episode in episodes]
    rows = np.concatenate([np.zeros_like(parts[0][:1]), *parts])
    if is_binary:
        return StepTable(rows.ravel(), np.empty(0, np.float32), rows.shape[1])
    return StepTable(np.empty(0, np.uint32), rows.ravel(), rows.shape[1])


def build_schedule(
    episodes: Sequence[PackedEpisode], stride: int, precision: Precision
) -> tuple[Schedule, np.ndarray]:
    """A schedule for `build_step_table(episodes)`, and each episode's `batch * lanes + lane`."""
    lengths = np.array([len(episode.rows) for episode in episodes])
    first_scored_steps = np.array([episode.first_scored_step for episode in episodes])
    lane_indices = np.argsort(np.lexsort((-lengths, -first_scored_steps)))
    batches, lanes = np.divmod(lane_indices, precision.lanes)
    first_scored = np.sort(first_scored_steps)[:: -precision.lanes]
    starts = first_scored[batches] - first_scored_steps
    steps = np.zeros(batches.max() + 1, np.int64)
    np.maximum.at(steps, batches, starts + lengths)
    rows = precision.allocate_integers(len(steps), steps.max())
    first_rows = 1 + np.cumsum(lengths) - lengths
    for batch, lane, start, first_row, length in zip(
        batches, lanes, starts, first_rows, lengths, strict=True
    ):
        rows[batch, start : start + length, lane] = np.arange(first_row, first_row + length)
    rows *= stride
    return Schedule(rows, steps, first_scored.copy()), lane_indices
