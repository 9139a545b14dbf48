"""The choice of each training step's episodes."""

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.evaluation import compute_error_rates
from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.problems.babi.problem import BabiProblem
from hyperntm.differentiable.problems.base import Problem, TrainingEpisode
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.differentiable.state import BestWeights, TrainingState

ERROR_FLOOR = 0.02  # so that a solved task is still sampled, and is not forgotten


class EpisodeSampler:
    """Samples from the lesson, or by bAbI task under `first_tasks` and `focus_start`."""

    def __init__(self, settings: TrainingSettings, problem: Problem) -> None:
        self._settings, self._problem = settings, problem
        self._cache: tuple[BestWeights | None, np.ndarray] | None = None

    def sample_episodes(
        self, rng: Generator, state: TrainingState, lesson: int, network: RecurrentNetwork
    ) -> list[TrainingEpisode]:
        settings, problem = self._settings, self._problem
        is_focused = 0 < settings.focus_start <= state.step
        if isinstance(problem, BabiProblem) and (is_focused or problem.first_tasks):
            best = state.best if is_focused else None
            if self._cache is None or self._cache[0] is not best:
                task_weights = _compute_task_weights(problem, network, best)
                self._cache = best, problem.compute_story_probabilities(task_weights)
            return problem.sample_weighted_batch(rng, self._cache[1], settings.batch)
        return problem.sample_batch(rng, lesson, settings.batch)


def _compute_task_weights(
    problem: BabiProblem, network: RecurrentNetwork, best: BestWeights | None
) -> dict[int, float]:
    """They follow from the best weights alone, so a checkpoint need not store them."""
    if best is None:
        return dict.fromkeys(problem.first_tasks, 1)
    return {
        task: compute_error_rates(network, best.weights, episodes).error + ERROR_FLOOR
        for task, episodes in problem.encode_by_task("validation").items()
    }
