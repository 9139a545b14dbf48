"""A search, as a pure step from one state to the next."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from typing import Any, NamedTuple, Self, cast

from hyperntm.algorithms.base import Algorithm, Candidates, Summary, Verdict
from hyperntm.config.limits import MAX_SEED, MAX_THREADS
from hyperntm.config.settings import Settings
from hyperntm.encodings.base import Encoding
from hyperntm.evaluation.population import PopulationEvaluator, create_population_evaluator
from hyperntm.evaluation.sampling import RandomStream
from hyperntm.evolution.setup import create_algorithm
from hyperntm.evolution.state import Metrics, State
from hyperntm.genome.base import BaseGenome
from hyperntm.validation.errors import check_range
lazy from hyperntm.environments.episodes import MAX_RETURN
lazy from hyperntm.environments.spaces import adopt_scaling
lazy from hyperntm.evolution.circuit_returns import ReturnValidator
lazy from hyperntm.evolution.returns import ReturnSearch

MIN_IMPROVEMENT = 0.1  # the proportion of the gap to the goal that resets `stagnation_count`


class Evolution:
    """One search. Its states depend only on the settings, the seed and the starting genome."""

    def __init__(
        self, settings: Settings, seed: int = 0, start: BaseGenome | None = None, threads: int = 1
    ) -> None:
        """Raises `InputError` for bad input, before any kernel is compiled."""
        check_range("the seed", seed, 0, MAX_SEED)
        check_range("threads", threads, 1, MAX_THREADS)
        if start is not None and settings.spaces is not None:
            settings = settings.replace(spaces=adopt_scaling(settings.spaces, start.machine))
        self.settings, self.seed, self.start = settings, seed, start
        self._executor = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self._algorithm = create_algorithm(settings, start, self._executor, seed)
        self._encoding = self._algorithm.encoding
        self._return_search = self._return_validator = None
        if settings.spaces is not None and isinstance(self._encoding, Encoding):
            self._return_search = ReturnSearch(self._algorithm, settings, seed, threads)
        else:
            self._evaluator = create_population_evaluator(
                self._encoding, settings, seed, self._executor, threads
            )
            if settings.env:
                self._return_validator = ReturnValidator(self._encoding, settings, seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the worker threads and processes."""
        if self._executor:
            self._executor.shutdown()
        if self._return_search:
            self._return_search.pool.close()

    def get_cpu_seconds(self) -> float:
        """`time.process_time()`, plus the CPU time of an environment's worker processes."""
        workers = self._return_search.pool.worker_cpu_seconds if self._return_search else 0.0
        return time.process_time() + workers

    def prepare(self) -> None:
        """Compile or load the kernels now, by running two generations of a minimal search."""
        with Evolution(self.settings.minimize_workload(), 0, self.start) as search:
            search.step(search.step(search.begin())[0])

    def begin(self) -> State:
        return State(self.settings.algorithm)

    def finished(self, state: State) -> bool:
        is_stopped = state.solved and self.settings.stop
        return is_stopped or state.generation >= self.settings.generations

    def champion(self, state: State) -> BaseGenome:
        return self._encoding.build_champion(state.champion)

    def step(self, state: State) -> tuple[State, Metrics]:
        """One generation: ask, evaluate and tell. It does no I/O, and leaves `state` unchanged."""
        state, candidates = ask_algorithm(self._algorithm, state, self.seed)
        if self._return_search:
            state, summary = self._return_search.score_generation(state, candidates)
            state = update_stagnation(state, summary.best_score, self.settings.target)
        else:
            state, summary = self._score_generation(state, candidates)
        return state, Metrics(
            state.generation,
            state.evaluations,
            fitness=state.best_fitness,
            mean_score=summary.mean_score,
            mean_genes=summary.mean_genes,
            simplifying=int(summary.is_simplifying),
            species=summary.species_count,
            restart=int(summary.is_restarting or _is_stagnant(self._algorithm, state)),
        )

    def _score_generation(self, state: State, candidates: Candidates[Any]) -> tuple[State, Summary]:
        scores = self._evaluator.evaluate_population(candidates, state.generation)
        population, summary = self._algorithm.tell(state.population, scores)
        state = state._replace(population=population)
        if summary.verdict and self._return_validator:
            champion = summary.best_genes, summary.verdict.is_solved
            return self._return_validator.update_champion(state, *champion), summary
        if summary.verdict:
            return _accept_verdict(state, summary, summary.verdict), summary
        state = update_stagnation(state, summary.best_score)
        return self._update_champion(state, summary), summary

    def _update_champion(self, state: State, summary: Summary) -> State:
        """Re-evaluate the generation's best genome in float64 if it is new, and compare that."""
        is_resampled = self.settings.sampling == "fresh"
        if summary.best_episode_seed == state.best_episode_seed and not is_resampled:
            return state
        genes, evaluator = summary.best_genes.copy(), cast(PopulationEvaluator, self._evaluator)
        fitness = evaluator.compute_fitness(genes, summary.best_episode_seed)
        state = state._replace(best_episode_seed=summary.best_episode_seed, best_fitness=fitness)
        if state.solved and fitness <= state.fitness:
            return state
        if fitness >= self.settings.target_score and evaluator.passes_check(genes):
            solved_at = state.solved_at or state.generation
            return state._replace(champion=genes, fitness=fitness, solved_at=solved_at)
        if state.solved:
            return state
        # The maximum over resampled episodes would select for noise, so the champion is scored on
        # the new ones. Under truncation the latest best counts instead, as in release 0.1.0.
        if is_resampled:
            is_compared = state.generation > 1 and self.settings.parent_selection != "truncation"
            score = evaluator.compute_fitness(state.champion, 0) if is_compared else -1.0
            state = state._replace(fitness=score)
        if fitness > state.fitness:
            return state._replace(champion=genes, fitness=fitness)
        return state


def ask_algorithm(algorithm: Algorithm, state: State, seed: int) -> tuple[State, Candidates[Any]]:
    """Begin the next generation, from a new population if the search is stagnant."""
    if _is_stagnant(algorithm, state) or state.population is None:
        lowest_score = -1.0 if algorithm.settings.spaces is None else -MAX_RETURN
        state = state._replace(population=None, reference_score=lowest_score)
    generation = state.generation + 1
    candidates, population = algorithm.ask(state.population, _derive_key(seed, generation))
    evaluations = state.evaluations + len(candidates.episode_seeds)
    state = state._replace(generation=generation, evaluations=evaluations, population=population)
    return state, candidates


def _is_stagnant(algorithm: Algorithm, state: State) -> bool:
    is_due = 0 < algorithm.settings.restart_after <= state.stagnation_count
    return is_due and not (state.solved or algorithm.has_own_restarts)


def _accept_verdict(state: State, summary: Summary, verdict: Verdict) -> State:
    """`stagnation_count` stays 0, so restarts are left to the algorithm."""
    return state._replace(
        best_fitness=summary.best_score,
        champion=summary.best_genes,
        fitness=verdict.fitness,
        solved_at=state.solved_at or (state.generation if verdict.is_solved else None),
    )


def is_improvement(score: float, reference: float, goal: float | None = 1.0) -> bool:
    """Whether `score` closes more than MIN_IMPROVEMENT of the gap from `reference` up to `goal`.

    Without a goal, any gain counts.
    """
    gap = 0.0 if goal is None else max(goal - reference, 0.0)
    return score > reference + MIN_IMPROVEMENT * gap


def update_stagnation(state: State, score: float, goal: float | None = 1.0) -> State:
    if is_improvement(score, state.reference_score, goal):
        return state._replace(reference_score=score, stagnation_count=0)
    return state._replace(stagnation_count=state.stagnation_count + 1)


def _derive_key(seed: int, generation: int) -> int:
    text = f"{RandomStream.REPRODUCTION} {seed} {generation}"
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


class EvolutionResult(NamedTuple):
    champion: BaseGenome
    fitness: float
    solved: bool
    curve: list[Metrics]  # one row for each generation


def evolve(
    settings: Settings,
    seed: int = 0,
    start: BaseGenome | None = None,
    threads: int = 1,
    watch: Callable[[Metrics], object] | None = None,
) -> EvolutionResult:
    """Run a whole search in memory. `watch` is a callback that receives each generation's row."""
    with Evolution(settings, seed, start, threads) as search:
        state, curve = search.begin(), []
        while not search.finished(state):
            state, metrics = search.step(state)
            curve.append(metrics)
            if watch:
                watch(metrics)
        return EvolutionResult(search.champion(state), state.fitness, state.solved, curve)
