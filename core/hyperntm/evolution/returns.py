"""A search's generations in an environment, whose returns are noisy and in any units."""

from math import fsum, inf, sqrt
from typing import NamedTuple

import numpy as np

from hyperntm.algorithms.base import Algorithm, Candidates, Scores, Summary
from hyperntm.config.settings import Settings
from hyperntm.environments.episodes import derive_episode_seeds
from hyperntm.environments.registry import open_environment
from hyperntm.evaluation.returns.processes import PlayerPool
from hyperntm.evaluation.sampling import RandomStream
from hyperntm.evolution.state import State
from hyperntm.genome.batch import GenomeBatch

RESET_STEPS = 4  # a reset takes about as long as this many steps
BATCH_FACTOR = 8  # from one batch of a sequential test to the next; wide batches cost less a step
MIN_VALIDATION_EPISODES = 100  # Gymnasium's reward thresholds are means over this many
RARE_FAILURE_EPISODES = 400  # a smaller sample may have missed failures that decide its mean
STANDARD_ERRORS = 2  # by which a solution's mean return exceeds the target
RELATIVE_TOLERANCE = 1e-9  # 200 rewards of 1 / 200 must reach a target of 1


class ReturnSample(NamedTuple):
    """The returns of one genome on episodes that the algorithm has not seen."""

    size: int = 0
    mean: float = 0.0
    squared_deviations: float = 0.0

    def extend(self, returns: np.ndarray) -> ReturnSample:
        """Chan's update, which has no cancellation."""
        mean, size = fsum(returns) / len(returns), self.size + len(returns)
        shift, weight = mean - self.mean, len(returns) / size
        deviations = fsum((returns - mean) ** 2) + shift * shift * self.size * weight
        return ReturnSample(size, self.mean + shift * weight, self.squared_deviations + deviations)

    def reaches_target(self, target: float, failure: float) -> bool:
        """A small sample must reach `target` even with one more episode, of return `failure`."""
        if self.size < MIN_VALIDATION_EPISODES:
            return False
        is_small = self.size < RARE_FAILURE_EPISODES
        size, mean, deviations = (
            self.extend(np.array([min(failure, self.mean)])) if is_small else self
        )
        return mean - STANDARD_ERRORS * sqrt(deviations / (size - 1) / size) >= target


def relax_target(target: float | None) -> float:
    """The least mean return that counts as reaching `target`."""
    return inf if target is None else target - RELATIVE_TOLERANCE * abs(target)


class ReturnSearch:
    def __init__(self, algorithm: Algorithm, settings: Settings, seed: int, threads: int) -> None:
        """Raises `InputError` if the environment is not available."""
        self._algorithm, self._settings, self._seed = algorithm, settings, seed
        self._target = relax_target(settings.target)
        source = open_environment(settings)
        algorithm.encoding.spec.memory.check_capacity(source.max_steps)
        self.pool = PlayerPool(algorithm.encoding, source, threads)

    def score_generation(self, state: State, candidates: Candidates) -> tuple[State, Summary]:
        """Play the candidates, tell the algorithm, and test its best genome on other episodes."""
        returns = self._play_candidates(candidates, state.generation)
        means = np.array([fsum(row) / len(row) for row in returns.tolist()])
        population, summary = self._algorithm.tell(state.population, Scores(means, returns))
        state = self._update_champion(state, summary.best_genes.copy(), returns)
        summary = summary._replace(
            best_score=state.best_fitness, mean_score=fsum(means) / len(means)
        )
        return state._replace(population=population), summary

    def _play_candidates(self, candidates: Candidates, generation: int) -> np.ndarray:
        """All play the same `episodes`, then as many more as the algorithm's step count allows."""
        key, count = (RandomStream.TRAINING, self._seed, generation), self._settings.episodes
        outcomes = self.pool.play_all_pairs(candidates.genomes, derive_episode_seeds(key, count))
        total_count = int((candidates.episodes or 0) / (outcomes["steps"].mean() + RESET_STEPS))
        if total_count <= count:
            return outcomes["return"]
        seeds = derive_episode_seeds(key, total_count)[count:]
        return np.hstack([outcomes["return"], self._play_episodes(candidates.genomes, seeds)])

    def _update_champion(self, state: State, genes: np.ndarray, training: np.ndarray) -> State:
        """`genes` replaces the champion if it is a first solution, or does better on the same
        episodes. `training` has the generation's returns, whose count bounds the work done here."""
        stored = [0] * 4 if state.champion_returns is None else state.champion_returns.tolist()
        champion_sample = ReturnSample(int(stored[0]), *stored[1:3])
        first_count = 2 * training.shape[1]
        # After a restart, a comparison is as long as the one that the champion had to win.
        count = max(first_count, int(stored[3]))
        budget, failure = max(2 * training.size, RARE_FAILURE_EPISODES), training.min()
        key = RandomStream.CHECK, self._seed, state.generation
        seeds = derive_episode_seeds(key, count + budget)
        contestants = [genes, state.champion] if champion_sample.size else [genes]
        returns = self._compare_genomes(
            GenomeBatch.concatenate(*contestants), seeds[:count], first_count
        )
        sample, is_better = ReturnSample().extend(returns[0]), True
        if champion_sample.size:
            champion_sample = champion_sample.extend(returns[1])
            is_better = fsum(returns[0]) > fsum(returns[1])
        if is_better or (not state.solved and champion_sample.mean < self._target):
            sample = self._extend_sample(genes, sample, seeds[count:], failure)
        state = state._replace(best_fitness=sample.mean)
        if not (sample.reaches_target(self._target, failure) or (is_better and not state.solved)):
            genes, sample = state.champion, champion_sample
            if not state.solved:
                sample = self._extend_sample(genes, sample, seeds[count:], failure)
        is_solution = sample.reaches_target(self._target, failure)
        return state._replace(
            champion=genes,
            champion_returns=np.array([*sample, count], float),
            fitness=sample.mean,
            solved_at=state.solved_at or (state.generation if is_solution else None),
        )

    def _compare_genomes(
        self, genomes: GenomeBatch, seeds: list[int], first_count: int
    ) -> np.ndarray:
        """Returns of shape (genomes, episodes), for as long as the first genome leads the last."""
        returns = self._play_episodes(genomes, seeds[:first_count])
        while (size := returns.shape[1]) < len(seeds) and fsum(returns[0]) > fsum(returns[-1]):
            returns = np.hstack(
                [returns, self._play_episodes(genomes, seeds[size : BATCH_FACTOR * size])]
            )
        return returns

    def _extend_sample(
        self, genes: np.ndarray, sample: ReturnSample, seeds: list[int], failure: float
    ) -> ReturnSample:
        """Extend `sample` while its mean is at the target, but too uncertain for a solution."""
        genomes = GenomeBatch.concatenate(genes)
        while (
            seeds
            and sample.mean >= self._target
            and not sample.reaches_target(self._target, failure)
        ):
            missing = MIN_VALIDATION_EPISODES - sample.size
            count = min(missing, BATCH_FACTOR * sample.size) if missing > 0 else sample.size // 2
            sample, seeds = (
                sample.extend(self._play_episodes(genomes, seeds[:count])[0]),
                seeds[count:],
            )
        return sample

    def _play_episodes(self, genomes: GenomeBatch, seeds: list[int]) -> np.ndarray:
        return self.pool.play_all_pairs(genomes, seeds)["return"]
