"""The returns of a `cgp` search's champions in an environment. The search itself sees accuracy."""

import numpy as np

from hyperntm.config.settings import Settings
from hyperntm.encodings.base import BaseEncoding
from hyperntm.environments.episodes import derive_episode_seeds
from hyperntm.environments.registry import open_environment
from hyperntm.evaluation.returns.champions import play_genome
from hyperntm.evaluation.sampling import RandomStream
from hyperntm.evolution.returns import (
    MIN_VALIDATION_EPISODES,
    RARE_FAILURE_EPISODES,
    ReturnSample,
    relax_target,
)
from hyperntm.evolution.state import State

SCREENING_EPISODES = 8


class ReturnValidator:
    def __init__(self, encoding: BaseEncoding, settings: Settings, seed: int) -> None:
        """Raises `InputError` if the environment is not available."""
        self._encoding, self._seed = encoding, seed
        self._source, self._target = open_environment(settings), relax_target(settings.target)

    def update_champion(self, state: State, genes: np.ndarray, is_exact: bool) -> State:
        """Measure the algorithm's champion `genes` if it is new. It replaces no solution unless it
        is one too."""
        if np.array_equal(genes, state.champion):
            return state
        genome, key = self._encoding.build_champion(genes), (RandomStream.CHECK, self._seed)
        seeds = derive_episode_seeds((*key, state.generation), RARE_FAILURE_EPISODES)
        # An exact circuit has made no error in thousands of episodes, so it has no rare failures.
        sizes = [MIN_VALIDATION_EPISODES] if is_exact else [SCREENING_EPISODES, len(seeds)]
        sample = ReturnSample()
        for size in sizes:
            outcomes = play_genome(genome, self._source, seeds[sample.size : size])
            if (sample := sample.extend(outcomes["return"])).mean < self._target:
                break
        if not (is_solution := sample.reaches_target(self._target, sample.mean)) and state.solved:
            return state
        return state._replace(
            champion=genes,
            fitness=sample.mean,
            best_fitness=sample.mean,
            solved_at=state.solved_at or (state.generation if is_solution else None),
        )
