"""The paper's way to sample copy: each genome samples its own lengths, and takes that many
vectors in order from one fixed stream. The table is the whole stream as one long episode."""

from typing import NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Integers, Ints, Precision, allocate_counters
from hyperntm.compiled.jit import inline, routine, unsigned
from hyperntm.compiled.random import below
from hyperntm.compiled.vector import lane_count, load, store, where
from hyperntm.rollout.batches import IDLE_ROW, Schedule

START_ROW = 1


class StreamSampler(NamedTuple):
    min_length: int
    max_length: int
    # Scratch space:
    rng: Ints
    episode_lengths: Ints  # each episode's length; empty if all networks share one schedule
    next_slot: Ints  # for each length
    lengths: Integers  # by batch and lane; 0 in an unused lane
    offsets: Integers  # of each lane's first vector in the stream

    @classmethod
    def allocate(
        cls, precision: Precision, episodes: int, min_length: int, max_length: int
    ) -> Self:
        rng, episode_lengths, next_slot = map(allocate_counters, (1, episodes, max_length + 1))
        lengths, offsets = map(
            np.ravel, precision.allocate_integers(2, -(-episodes // precision.lanes))
        )
        return cls(min_length, max_length, rng, episode_lengths, next_slot, lengths, offsets)


@routine
def sample_schedule(stream: StreamSampler, seed: int, stride: int, schedule: Schedule) -> None:
    """`stride` is that of the table."""
    stream.rng[0] = seed
    _assign_lanes(stream)
    switch_row = START_ROW + len(stream.episode_lengths) * stream.max_length + 1
    for batch in range(len(schedule.steps)):
        first = batch * lane_count(stream.lengths)
        length, offset = load(stream.lengths, first), load(stream.offsets, first)
        switch = stream.lengths[first] + 1
        schedule.steps[batch], schedule.first_scored[batch] = 2 * switch, switch + 1
        store(schedule.rows, (batch, switch), where(length > 0, switch_row * stride, IDLE_ROW))
        # Both move away from the switch, one step in each iteration.
        remaining = where(length > 0, length, -1)
        input_rows, target_rows = (
            (offset + length + START_ROW) * stride,
            (offset + switch_row) * stride,
        )
        for distance in range(1, switch + 1):
            start_rows, target_rows = (
                where(remaining == 0, START_ROW * stride, IDLE_ROW),
                target_rows + stride,
            )
            store(
                schedule.rows,
                (batch, switch - distance),
                where(remaining > 0, input_rows, start_rows),
            )
            if distance < switch:
                store(
                    schedule.rows,
                    (batch, switch + distance),
                    where(remaining > 0, target_rows, IDLE_ROW),
                )
            remaining, input_rows = remaining - 1, input_rows - stride


@inline
def _assign_lanes(stream: StreamSampler) -> None:
    """Sample the episode lengths, and assign them to lanes longest first by a counting sort."""
    for length in range(len(stream.next_slot)):
        stream.next_slot[length] = 0
    for episode in range(len(stream.episode_lengths)):
        length = stream.min_length + below(stream.rng, stream.max_length - stream.min_length + 1)
        stream.episode_lengths[episode] = length
        stream.next_slot[unsigned(length)] += 1
    slot_count = offset = 0
    for length in range(stream.max_length, 0, -1):
        stream.next_slot[length], slot_count = slot_count, slot_count + stream.next_slot[length]
    for length in stream.episode_lengths:
        slot = stream.next_slot[unsigned(length)]
        stream.next_slot[unsigned(length)] = slot + 1
        stream.lengths[unsigned(slot)], stream.offsets[unsigned(slot)] = length, offset
        offset += length
