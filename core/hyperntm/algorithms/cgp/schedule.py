"""Which episodes the search sees. Every batch is a function of the task, the seed and an index.

Generating a batch in Python costs as much as a thousand rollouts of it, so the schedule cycles
through a fixed set of batches, and generates each when it is first needed.
"""

from enum import IntEnum
from itertools import count

import numpy as np

from hyperntm.algorithms.cgp.distribution import list_thresholds
from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.compiled.bitplane import LANE_COUNT
from hyperntm.encodings.cgp.interface import infer_interface
from hyperntm.rollout.bitsliced.packing import EpisodeBatch, pack_episodes, replace_last_episodes
from hyperntm.tasks.base import Episode, SupervisedTask
from hyperntm.tasks.episodes import generate_episode

TRAINING_BATCH_COUNT = 16
MAX_VALIDATION_BATCHES = 64
MAX_COUNTEREXAMPLES = 64

_SHORT_EPISODE_COUNT = 80  # in a training batch
_SHORT_SPAN, _TRAINING_SPAN = 4, 10  # the number of distinct lengths, from the task's least on
_MAX_TRAINING_STEPS = 40  # the longest episode of a batch sets the cost of a rollout
_EDGE_PERIOD = 4  # one episode in so many comes from `task.edge_episode`
_MAX_CACHE_BYTES = 128 * 2**20


class Stream(IntEnum):
    """Independent random streams of one seed. The values are part of a run's result."""

    PROBE, TRAINING, VALIDATION, REFERENCE, SHAPE, GENERATION, SIMPLIFICATION = range(7)


def create_rng(seed: int, stream: Stream, index: int) -> np.random.Generator:
    return np.random.default_rng([seed % 2**64, stream, index])


def derive_key(seed: int, index: int) -> int:
    """A 63-bit seed for mutation or selection in one generation."""
    sequence = np.random.SeedSequence([seed % 2**64, Stream.GENERATION, index])
    return int(sequence.generate_state(1, np.uint64)[0] >> 1)


class EpisodeSchedule:
    """It has caches but no state. All lengths are from `min_length` to `max_length`.

    Raises:
        InputError: From any method, if the task's code fails, or an episode has a value that the
            machine cannot represent.
    """

    def __init__(self, task: SupervisedTask, settings: CgpSettings, seed: int) -> None:
        self._task, self.seed = task, seed
        self._batch_generations = settings.batch_generations
        self._batches: dict[tuple[Stream, int], EpisodeBatch] = {}
        self._training_batch: tuple[tuple[int, bytes], EpisodeBatch] | None = None
        self.min_length, self.max_length = settings.min_length, settings.max_length
        self.max_short_length = min(self.min_length + _SHORT_SPAN - 1, self.max_length)
        self.max_training_length = self._find_max_training_length()
        max_usual_length = min(task.lengths[1], self.max_length)
        self._max_reference_length = max(self.max_training_length, max_usual_length)
        episodes = self._generate_episodes(Stream.REFERENCE, 0)
        self.interface = infer_interface(task, episodes)
        self.thresholds = list_thresholds(self.interface, episodes)
        # Progress and champions are measured on this batch, which selection never sees.
        self.reference_batch = pack_episodes(self.interface, episodes)

    def get_training_batch(self, generation: int, counterexamples: np.ndarray) -> EpisodeBatch:
        """Return the same object while the episodes stay the same, as evaluators' caches need."""
        index = generation // self._batch_generations
        key = (index, counterexamples.tobytes())
        if self._training_batch is None or self._training_batch[0] != key:
            self._training_batch = key, self._build_training_batch(index, counterexamples)
        return self._training_batch[1]

    def _build_training_batch(self, index: int, counterexamples: np.ndarray) -> EpisodeBatch:
        """`counterexamples` has rows of (validation batch index, lane)."""
        batch = self._get_batch(Stream.TRAINING, index % TRAINING_BATCH_COUNT)
        rows = counterexamples.tolist()
        sources = {source: self.get_validation_batch(source) for source in dict(rows)}
        return replace_last_episodes(batch, [(sources[source], lane) for source, lane in rows])

    def get_validation_batch(self, index: int) -> EpisodeBatch:
        """Lengths rise from lane to lane, and over the first batches up to `max_length`, so the
        first failures are short, and cheap to train on."""
        return self._get_batch(Stream.VALIDATION, index)

    def _get_batch(self, stream: Stream, index: int) -> EpisodeBatch:
        if (batch := self._batches.get((stream, index))) is None:
            batch = pack_episodes(self.interface, self._generate_episodes(stream, index))
            if sum(cached.planes.nbytes for cached in self._batches.values()) < _MAX_CACHE_BYTES:
                self._batches[stream, index] = batch
        return batch

    def _find_max_training_length(self) -> int:
        rng = create_rng(self.seed, Stream.PROBE, 0)
        last = min(self.min_length + _TRAINING_SPAN - 1, self.max_length)
        for length in count(self.max_short_length + 1):
            if length > last or any(
                len(generate_episode(self._task, rng, length).mask) > _MAX_TRAINING_STEPS
                for _ in range(4)
            ):
                break
        return length - 1

    def _generate_episodes(self, stream: Stream, index: int) -> list[Episode]:
        task, rng = self._task, create_rng(self.seed, stream, index)
        return [
            generate_episode(task, rng, length, edge_vectors=lane % _EDGE_PERIOD == 0)
            for lane, length in enumerate(self._list_lengths(stream, index))
        ]

    def _list_lengths(self, stream: Stream, index: int) -> list[int]:
        short, training = self.max_short_length, self.max_training_length
        if stream is Stream.REFERENCE:
            return _spread_lengths(self.min_length, self._max_reference_length, LANE_COUNT)
        if stream is Stream.TRAINING:
            # Counterexamples replace the last lanes, so those repeat the medium lengths.
            medium = (min(short + 1, training), training)
            medium_count = LANE_COUNT - _SHORT_EPISODE_COUNT - MAX_COUNTEREXAMPLES
            return [
                *_spread_lengths(self.min_length, short, _SHORT_EPISODE_COUNT),
                *_spread_lengths(*medium, medium_count),
                *_spread_lengths(*medium, MAX_COUNTEREXAMPLES),
            ]
        middle, longest = min(2 * training, self.max_length), self.max_length
        ranges = (
            (self.min_length, training),
            (self.min_length, training),
            (training, middle),
            (training, middle),
            (middle, longest),
            (max(longest - 1, middle), longest),  # both parities
        )
        first, last = ranges[index if index < len(ranges) else 1 + index % (len(ranges) - 1)]
        return _spread_lengths(first, last, LANE_COUNT)


def _spread_lengths(first: int, last: int, episode_count: int) -> list[int]:
    """Return rising lengths that cover `first` to `last` evenly, and end with `last`."""
    span = last - first + 1
    return [last - index * span // episode_count for index in reversed(range(episode_count))]
