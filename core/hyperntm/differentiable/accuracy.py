"""A trained model's accuracy, as `hyperntm.evaluation.accuracy` defines it for a genome."""

from dataclasses import replace

import numpy as np

from hyperntm.differentiable.evaluation import Examiner
from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.problems.base import TrainingEpisode
from hyperntm.differentiable.problems.bits import SupervisedProblem
from hyperntm.differentiable.rollout import iterate_answers
from hyperntm.evaluation.accuracy import generate_episodes
from hyperntm.evaluation.exact import Evaluation, summarize_scores
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.tasks.base import Episode
from hyperntm.tasks.episodes import has_one_hot_targets


def evaluate_model_accuracy(
    examiner: Examiner, episodes: int = 100, length: int | None = None, seed: int = 0
) -> Evaluation | None:
    """The accuracy on the episodes that `evaluate` gives a genome for the same arguments.

    Without `length`, they have the task's usual lengths, whichever the model was trained on.
    Returns None unless the task is one that evolution shares.

    Raises:
        InputError: An argument is out of range, or the task's code fails.
    """
    if not isinstance(problem := examiner.problem, SupervisedProblem):
        return None
    sample = EpisodeSample.plan_task_test(problem.task, episodes, length, seed)
    network, weights = examiner.network, examiner.weights
    is_one_hot = has_one_hot_targets(problem.task)
    if is_one_hot and not problem.is_one_hot:
        network, weights = _merge_binary_outputs(network, weights)
    converted = (
        _convert_episode(each, is_one_hot) for each in generate_episodes(problem.task, sample)
    )
    counts = [
        episode.count_errors(answers)
        for episode, answers in iterate_answers(network, weights, converted)
    ]
    return summarize_scores(np.array([1 - errors / total for errors, total in counts]))


def _merge_binary_outputs(
    network: RecurrentNetwork, weights: dict[str, np.ndarray]
) -> tuple[RecurrentNetwork, dict[str, np.ndarray]]:
    """The network with each output's two logits replaced by their difference, its log-odds."""
    names = "output.input", "output.bias"
    merged = {name: weights[name][..., 1::2] - weights[name][..., ::2] for name in names}
    return replace(network, output_size=network.output_size // 2), weights | merged


def _convert_episode(episode: Episode, is_one_hot: bool) -> TrainingEpisode:
    bits = np.asarray(episode.targets) >= 0.5
    classes = bits[:, None] if is_one_hot else np.stack([~bits, bits], axis=2)
    targets = classes & np.asarray(episode.mask, bool)[:, None, None]
    return TrainingEpisode(np.asarray(episode.inputs, np.float32), targets.astype(np.float32))
