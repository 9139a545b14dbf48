"""Accuracy: one measure of any model on a supervised task.

Where the task's targets are one-hot, a scored step has one answer: the first largest output.
Otherwise each output is an answer, and is right on its target's side of 0.5. An episode's accuracy
is its proportion of right answers, and a model's is the mean over episodes.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.evaluation.exact import Evaluation, evaluate, summarize_scores
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.evaluation.scorers import CircuitScorer
from hyperntm.genome.base import BaseGenome
from hyperntm.tasks.base import Episode, SupervisedTask, count_channels
from hyperntm.tasks.episodes import has_one_hot_targets
from hyperntm.tasks.registry import create_task

MAX_CACHED_VALUES = 2**20  # episodes times length times channels


def evaluate_accuracy(
    genome: BaseGenome, episodes: int = 100, length: int | None = None, seed: int = 0
) -> Evaluation | None:
    """As `evaluate`, but by accuracy, whatever the genome's `scoring`.

    Returns None unless the genome's task is supervised.
    """
    if not isinstance(task := create_task(genome.machine), SupervisedTask):
        return None
    sample = EpisodeSample.plan_task_test(task, episodes, length, seed)
    genome = genome.replace_machine(genome.machine.replace(scoring="accuracy"))
    encoding = create_genome_encoding(genome)
    if isinstance(encoding, Encoding) or not _is_cacheable(task, sample):
        return evaluate(genome, episodes=episodes, length=length, seed=seed)
    scorer = CircuitScorer(task, encoding.resize_circuit(genome))
    return summarize_scores(scorer.score_episodes(generate_episodes(task, sample)))


def compute_baseline_accuracy(
    task: SupervisedTask, episodes: int = 100, length: int | None = None, seed: int = 0
) -> float:
    """The accuracy of the best constant answer on the episodes of `evaluate`."""
    sample = EpisodeSample.plan_task_test(task, episodes, length, seed)
    scored_targets = (targets[mask] for _, targets, mask in generate_episodes(task, sample))
    rates = np.mean([(targets >= 0.5).mean(0) for targets in scored_targets], 0)
    return float(rates.max() if has_one_hot_targets(task) else np.maximum(rates, 1 - rates).mean())


def generate_episodes(task: SupervisedTask, sample: EpisodeSample) -> Iterable[Episode]:
    """Cached, since many models run on one sample, which costs more to generate than to run."""
    if _is_cacheable(task, sample):
        return _generate_cached(task, sample)
    return sample.generate_episodes(task)


def _is_cacheable(task: SupervisedTask, sample: EpisodeSample) -> bool:
    channel_count = count_channels(task.inputs()) + count_channels(task.outputs())
    return sample.episode_count * sample.max_length * channel_count <= MAX_CACHED_VALUES


@lru_cache(1)
def _generate_cached(task: SupervisedTask, sample: EpisodeSample) -> list[Episode]:
    """A task whose code or data has changed is imported as a new class, which is another key."""
    return [*sample.generate_episodes(task)]
