"""Exact scores of one genome at any size, and the paper's tests."""

from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.config.limits import MAX_EPISODES, MAX_LENGTH
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.evaluation.sampling import EpisodeSample, RandomStream
from hyperntm.evaluation.scorers import CircuitScorer, NetworkScorer
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.copy import Copy
from hyperntm.tasks.registry import TaskReference, create_task, replace_task
from hyperntm.validation.errors import InputError
lazy from hyperntm.environments.registry import EnvironmentReference
lazy from hyperntm.evaluation.returns.champions import (
    check_no_sizes,
    list_test_seeds,
    load_source,
    play_genome,
)

SCALING_EPISODES = 50
MIN_RANGE_EPISODES, MAX_RANGE_EPISODES = 100, 512  # over `test_lengths`; else one for each length


class Evaluation(NamedTuple):
    fitness: float
    per_sequence: np.ndarray  # (episodes,)


class ReturnEvaluation(Evaluation):
    """In an environment, where the scores are returns."""

    truncated: np.ndarray  # (episodes,): true if an episode was truncated, and not terminated


def evaluate(
    genome: BaseGenome,
    bits: int | None = None,
    *,
    sequences: Sequence[ArrayLike] | None = None,
    episodes: int = 100,
    length: int | None = None,
    seed: int = 0,
    task: TaskReference | None = None,
    env: EnvironmentReference | None = None,
    options: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a genome in float64, from 0 to 1, on random episodes that no search sees.
    A `cgp` genome's score is its accuracy. In an environment a score is a return.

    Args:
        bits: The size; by default that of `sequences`, or else the genome's own.
        sequences: For copy, (length, bits) arrays of 0 and 1 in place of random episodes.
        length: Of every episode; by default they have the task's usual lengths.
        task: The definition of a user's task, or another task on which to run the genome.
        env: The same for an environment: an id, `module:ID` or a factory.
        options: Keyword arguments of the environment, beside the genome's own.

    Raises:
        InputError: The genome does not fit the task, or an argument is invalid or past a limit.
    """
    if task is not None:
        genome = genome.replace_machine(replace_task(genome.machine, task))
    if env is not None or genome.machine.spaces is not None:
        check_no_sizes(bits=bits, sequences=sequences, length=length)
        seeds = list_test_seeds(episodes, seed)
        outcomes = play_genome(genome, load_source(genome, env, options), seeds)
        evaluation = ReturnEvaluation(*summarize_scores(outcomes["return"].copy()))
        evaluation.truncated = outcomes["truncated"].copy()
        return evaluation
    if options:
        raise InputError("options are for an environment; give a task's in an instance of it")
    if sequences is None:
        scorer = _create_scorer(genome, bits)
        sample = EpisodeSample.plan_task_test(scorer.task, episodes, length, seed)
        return summarize_scores(scorer.score_sample(sample))
    vectors = _validate_sequences(sequences, bits)
    scorer = _create_scorer(genome, vectors[0].shape[1])
    if not isinstance(scorer.task, Copy):
        raise InputError(f"sequences are for the copy task, not for {scorer.task.name!r}")
    return summarize_scores(scorer.score_episodes(map(scorer.task.encode_episode, vectors)))


def run_paper_tests(genome: BaseGenome) -> dict[str, float]:
    """At the genome's own size: `testing` on 100 episodes of the usual lengths, and
    `generalisation` on 100 long ones. If the task has `test_lengths`, `generalisation` is instead
    the accuracy for each symbol, averaged over episodes whose lengths cover that range evenly."""
    scores, task = {"testing": evaluate(genome).fitness}, create_task(genome.machine)
    if task.test_lengths and isinstance(task, SupervisedTask):
        first, last = task.test_lengths
        count = min(max(last - first + 1, MIN_RANGE_EPISODES), MAX_RANGE_EPISODES)
        sample = EpisodeSample(count, first, last, False, (RandomStream.TEST, 0))
        scorer = _create_scorer(genome.replace_machine(genome.machine.replace(scoring="accuracy")))
        scores["generalisation"] = summarize_scores(scorer.score_sample(sample)).fitness
    elif task.long_length:
        scores["generalisation"] = evaluate(genome, length=task.long_length).fitness
    return scores


def run_scaling_test(genome: BaseGenome, bits: int = 1000) -> float:
    """The score on long episodes at another size, without further training."""
    task = create_task(genome.machine)
    length = task.test_lengths[1] if task.test_lengths else task.long_length
    return evaluate(genome, bits, episodes=SCALING_EPISODES, length=length).fitness


def _create_scorer(genome: BaseGenome, bits: int | None = None) -> NetworkScorer | CircuitScorer:
    encoding = create_genome_encoding(genome, bits)
    if isinstance(encoding, Encoding):
        return NetworkScorer(encoding, cast(Genome, genome))
    return CircuitScorer(encoding.task, encoding.resize_circuit(genome))


def summarize_scores(per_sequence: np.ndarray) -> Evaluation:
    return Evaluation(fsum(per_sequence) / len(per_sequence), per_sequence)


def _validate_sequences(sequences: Sequence[ArrayLike], bits: int | None) -> list[np.ndarray]:
    if not 1 <= len(sequences) <= MAX_EPISODES:
        raise InputError(f"give from 1 to {MAX_EPISODES:,} sequences, not {len(sequences):,}")
    arrays = []
    for number, sequence in enumerate(sequences, 1):
        try:
            vectors = np.asarray(sequence)
        except ValueError:
            raise InputError(f"sequence {number} has vectors of different sizes") from None
        if vectors.ndim != 2 or not vectors.size or ((vectors != 0) & (vectors != 1)).any():
            raise InputError(f"sequence {number} is not a list of vectors of 0s and 1s")
        bits = vectors.shape[1] if bits is None else bits
        if vectors.shape[1] != bits:
            raise InputError(
                f"sequence {number} has vectors of {vectors.shape[1]} bits, not {bits}"
            )
        if len(vectors) > MAX_LENGTH:
            raise InputError(
                f"sequence {number} has {len(vectors):,} vectors; the limit is {MAX_LENGTH:,}"
            )
        arrays.append(vectors.astype(bool))
    return arrays
