"""The ask-and-tell interface of a search algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from hyperntm.config.settings import Settings
from hyperntm.encodings.base import BaseEncoding, Encoding
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.batch import GenomeBatch


class Candidates[Batch = GenomeBatch](NamedTuple):
    """The genomes that an algorithm asks to have evaluated."""

    genomes: Batch
    # (genomes,) int64, distinct for distinct genomes. Under `sampling = "stream"` each seeds the
    # episode lengths of its genome.
    episode_seeds: np.ndarray
    # If the algorithm chooses them, packed as its encoding's evaluator needs. In an environment,
    # the number of steps up to which each genome plays further episodes.
    episodes: Any = None


class Scores(NamedTuple):
    """Selection scores; higher is better. They are from 0 to 1, except that `per_episode` holds
    negated int32 error counts for circuits, and that under `spaces` they are in any units."""

    mean: np.ndarray  # (genomes,) float64
    per_episode: np.ndarray  # (genomes, episodes); under `sampling = "stream"`, longest first


class Verdict(NamedTuple):
    """The champion's standing, from an algorithm that validates and restarts by itself."""

    fitness: float
    is_solved: bool


class Summary(NamedTuple):
    """A population after `tell`."""

    best_genes: np.ndarray  # of the genome that selection ranks first
    best_score: float
    best_episode_seed: int
    mean_score: float
    mean_genes: float
    is_simplifying: bool = False
    verdict: Verdict | None = None  # with one, `best_genes` is the champion of the whole search
    species_count: int = 1
    is_restarting: bool = False  # whether the algorithm has discarded this population


class AlgorithmState(Protocol):
    """All that an algorithm carries from one generation to the next. It is never mutated."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The checkpoint's arrays. Their keys are stored, so they must never change."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises `ValueError` unless `arrays` holds a valid state. It may hold other keys too."""


class Algorithm[S: Settings, State: AlgorithmState, E: BaseEncoding = Encoding](ABC):
    """Proposes genomes and learns from their scores. Its results depend on its arguments alone."""

    settings_class: ClassVar[type[Settings]]
    state_class: ClassVar[type[AlgorithmState]]
    encoding_class: ClassVar[type[Any]] = Encoding  # `E`: the kind that it can evolve
    has_own_restarts: ClassVar[bool] = False  # if so, `restart_after` is its own to interpret

    def __init__(
        self,
        settings: S,
        encoding: E,
        start: BaseGenome | None,
        executor: Executor | None,
        seed: int = 0,
    ) -> None:
        """Planning a study calls this for each cell, so it should be fast and not import numba.

        Args:
            start: The genome from which the first population descends, if any.
            executor: Spare threads for work that can overlap the evaluation, if any.
            seed: The search's, for random numbers that must outlast a generation.

        Raises:
            InputError: The settings or `start` do not suit the algorithm.
        """
        self.settings, self.encoding = settings, encoding
        self.start, self.executor, self.seed = start, executor, seed

    @abstractmethod
    def ask(self, state: State | None, key: int) -> tuple[Candidates[Any], State]:
        """The next genomes to evaluate, and the state to pass to `tell` with their scores.

        `state` is None in the first generation and after a restart. `key` is a 63-bit seed for
        all of this generation's random numbers. Under `sampling = "fresh"` the episodes change in
        each generation, so earlier scores are not comparable with new ones.
        """

    @abstractmethod
    def tell(self, state: State, scores: Scores) -> tuple[State, Summary]:
        """The state once the candidates of `ask` have their scores."""
