"""The interface through which controllers run on a fixed set of episodes."""

from collections.abc import Iterator
from itertools import batched
from typing import Protocol

import numpy as np

from hyperntm.algorithms.base import Scores
from hyperntm.compiled.arrays import DOUBLE, Precision
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.evaluation.supervised import SupervisedEvaluator, pack_sample, split_episodes
from hyperntm.network.phenotype import NetworkBatch
from hyperntm.rollout.controller import RolloutState
from hyperntm.tasks.base import SupervisedTask
lazy from hyperntm.evaluation.interactive import InteractiveEvaluator

MAX_INTERACTIVE_EPISODES = 512  # in one evaluator of a long test


class EpisodeEvaluator(Protocol):
    """A set of episodes, with scratch space for one thread."""

    max_steps: int  # in one episode

    def evaluate(
        self, networks: NetworkBatch, state: RolloutState, episode_seeds: np.ndarray
    ) -> Scores:
        """Score the first `len(episode_seeds)` networks on each episode.

        `episode_seeds[i]` seeds the episode lengths of network `i`, if they vary by network.

        Raises:
            InputError: An interactive task's code fails.
        """


def create_evaluator(
    spec: ControllerSpec, sample: EpisodeSample, precision: Precision, scoring: str
) -> EpisodeEvaluator:
    """`scoring` is a value of the setting `scoring` or `guide`."""
    if isinstance(spec.task, SupervisedTask):
        return SupervisedEvaluator.build(spec, [*pack_sample(spec, sample)], precision, scoring)
    return InteractiveEvaluator(spec, sample.list_seeds(), precision, is_guided=scoring == "task")


def create_test_evaluators(
    spec: ControllerSpec, sample: EpisodeSample
) -> Iterator[EpisodeEvaluator]:
    """Float64 evaluators that each fit in memory, and together hold a sample of any size."""
    if isinstance(spec.task, SupervisedTask):
        return split_episodes(spec, pack_sample(spec, sample))
    chunks = batched(sample.list_seeds(), MAX_INTERACTIVE_EPISODES, strict=False)
    return (InteractiveEvaluator(spec, seeds, DOUBLE) for seeds in chunks)
