"""Episode evaluators for supervised tasks."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Self, cast

import numpy as np

from hyperntm.algorithms.base import Scores
from hyperntm.compiled.arrays import DOUBLE, Precision, allocate_counters
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.network.groups import GROUP_SIZE
from hyperntm.network.phenotype import NetworkBatch
from hyperntm.rollout.batches import (
    PackedEpisode,
    Schedule,
    StepTable,
    build_schedule,
    build_step_table,
    pack_episode,
)
from hyperntm.rollout.controller import RolloutState
from hyperntm.rollout.score_cache import ScoreCache
from hyperntm.rollout.stream import StreamSampler
from hyperntm.rollout.supervised import (
    BY_ARGMAX,
    BY_THRESHOLD,
    SCORINGS,
    ScheduledEpisodes,
    Scoring,
    run_supervised_episodes,
)
from hyperntm.tasks.base import SupervisedTask

TABLE_BYTES = 2**25  # a long test runs in chunks of about this size
MAX_CACHED_VALUES = 2**19  # in a sample


class SupervisedEvaluator:
    def __init__(
        self,
        spec: ControllerSpec,
        table: StepTable,
        schedule: Schedule,
        sampler: StreamSampler,
        lane_indices: np.ndarray,
        precision: Precision,
        scoring: str,
    ) -> None:
        self._precision, self._scoring = precision, _get_scoring(spec, scoring)
        self._batch_count, self.max_steps, _ = schedule.rows.shape
        cache = ScoreCache.allocate(precision, self._batch_count)
        self._episodes = ScheduledEpisodes(table, schedule, sampler, cache)
        self._lane_indices = lane_indices
        self._scratch = precision.allocate_reals(2 * spec.layout.task_outputs + GROUP_SIZE - 1)

    @classmethod
    def build(
        cls, spec: ControllerSpec, episodes: list[PackedEpisode], precision: Precision, scoring: str
    ) -> Self:
        """The same `episodes` for every network."""
        table, sampler = build_step_table(episodes), StreamSampler.allocate(precision, 0, 0, 0)
        schedule, lane_indices = build_schedule(episodes, table.stride, precision)
        return cls(spec, table, schedule, sampler, lane_indices, precision, scoring)

    @classmethod
    def build_stream(
        cls, spec: ControllerSpec, sample: EpisodeSample, precision: Precision, scoring: str
    ) -> Self:
        """Copy, with episode lengths sampled for each network."""
        count, min_length, max_length, *_ = sample
        sampler = StreamSampler.allocate(precision, count, min_length, max_length)
        length, batch_count = count * max_length, -(-count // precision.lanes)
        stream = sample._replace(episode_count=1, min_length=length, max_length=length)
        episodes = stream.generate_episodes(cast(SupervisedTask, spec.task))
        table = build_step_table([*map(pack_episode, episodes)])
        rows = precision.allocate_integers(batch_count, 2 * max_length + 2)
        schedule = Schedule(rows, allocate_counters(batch_count), allocate_counters(batch_count))
        return cls(spec, table, schedule, sampler, np.arange(count), precision, scoring)

    def evaluate(
        self, networks: NetworkBatch, state: RolloutState, episode_seeds: np.ndarray
    ) -> Scores:
        count, precision = len(episode_seeds), self._precision
        totals = np.empty(count)
        shape = count, self._batch_count, precision.lanes
        lane_scores: np.ndarray = np.empty(shape, precision.real)
        inputs = self._episodes, episode_seeds, self._scoring, self._scratch
        run_supervised_episodes[precision](networks, state, *inputs, lane_scores, totals)
        per_episode = lane_scores.reshape(count, -1).take(self._lane_indices, axis=1)
        return Scores(totals / len(self._lane_indices), per_episode)


def _get_scoring(spec: ControllerSpec, name: str) -> Scoring:
    if name == "accuracy":
        return Scoring(BY_ARGMAX if spec.has_one_hot_targets else BY_THRESHOLD)
    return SCORINGS[name]


def pack_sample(spec: ControllerSpec, sample: EpisodeSample) -> Iterable[PackedEpisode]:
    task = cast(SupervisedTask, spec.task)
    if sample.episode_count * sample.max_length * spec.layout.task_inputs <= MAX_CACHED_VALUES:
        return _pack_cached(task, spec.machine.task_hash, sample)
    return map(pack_episode, sample.generate_episodes(task))


@lru_cache(8)
def _pack_cached(task: SupervisedTask, _hash: str, sample: EpisodeSample) -> list[PackedEpisode]:
    """Every run of a study is checked and tested on the same episodes."""
    return [*map(pack_episode, sample.generate_episodes(task))]


def split_episodes(
    spec: ControllerSpec, episodes: Iterable[PackedEpisode]
) -> Iterator[SupervisedEvaluator]:
    """Float64 evaluators that hold the episodes in order, and each fit in memory."""
    chunk: list[PackedEpisode] = []

    def consume_chunk() -> SupervisedEvaluator:
        evaluator = SupervisedEvaluator.build(spec, chunk, DOUBLE, spec.machine.scoring)
        chunk.clear()  # the evaluator has a copy
        return evaluator

    byte_count = 0
    for episode in episodes:
        chunk.append(episode)
        byte_count += episode.rows.nbytes + 8 * len(episode.rows)
        if byte_count > TABLE_BYTES and len(chunk) % DOUBLE.lanes == 0:
            byte_count = 0
            yield consume_chunk()
    if chunk:
        yield consume_chunk()
