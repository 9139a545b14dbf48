"""Judging genomes on episodes that selection does not see: progress, champions, counterexamples."""

from collections.abc import Iterator

import numpy as np

from hyperntm.algorithms.cgp.distribution import build_distribution
from hyperntm.algorithms.cgp.schedule import (
    MAX_COUNTEREXAMPLES,
    MAX_VALIDATION_BATCHES,
    EpisodeSchedule,
    Stream,
    create_rng,
)
from hyperntm.algorithms.cgp.simplification import measure_sizes, simplify_genes
from hyperntm.algorithms.cgp.state import CgpState
from hyperntm.encodings.cgp.circuit import Circuit, CircuitGenes, PopulationGenes
from hyperntm.encodings.cgp.layout import build_layout
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import EpisodeBatch

_MAX_CANDIDATES = 16  # validated in one generation
_NEW_COUNTEREXAMPLES = 8  # from one failed validation
# Validation grows with the generations spent, so it stays a small part of the run's time.
_MIN_VALIDATION_BATCHES, _GENERATIONS_PER_BATCH = 10, 20
# Progress is a fall of the reference error rate by this fraction. Smaller gains are usually
# special cases, which can accumulate for thousands of generations without leading to an algorithm.
_RELATIVE_GAIN = 0.1


class CircuitValidator:
    """For genomes of one shape. It has caches but no state."""

    def __init__(self, schedule: EpisodeSchedule, shape: MachineShape) -> None:
        self.layout = build_layout(schedule.interface, shape)
        self.distribution = build_distribution(self.layout, schedule.thresholds)
        self._schedule, self._evaluator = schedule, BitslicedEvaluator(self.layout)

    def measure_error_rate(self, genes: CircuitGenes, *batches: EpisodeBatch) -> float:
        """The proportion of wrong answers in `batches`, or else in the reference batch."""
        batches = batches or (self._schedule.reference_batch,)
        errors = sum(int(self._evaluator.count_errors(genes[None], b).sum()) for b in batches)
        return errors / max(sum(batch.answer_count for batch in batches), 1)

    def update_progress(self, state: CgpState, target: float) -> CgpState:
        """Measure the elite, and update `stagnation_count` and the champion."""
        elite = state.genomes[0]
        error_rate = self.measure_error_rate(elite)
        if error_rate < (1 - _RELATIVE_GAIN) * state.progress_error_rate:
            state = state._replace(progress_error_rate=error_rate, stagnation_count=0)
        # `validate_candidates` decides a target of 1, which only exact genomes reach.
        is_better = error_rate < state.champion_error_rate
        if target < 1 and 1 - error_rate >= target and (is_better or not state.is_solved):
            batches = self._iterate_validation_batches(state)
            if 1 - self.measure_error_rate(elite, *batches) >= target:
                return self._replace_champion(state, elite, error_rate)._replace(is_solved=True)
        if error_rate <= state.champion_error_rate and not state.is_solved:
            return self._replace_champion(state, elite, error_rate)
        return state

    def validate_candidates(self, state: CgpState, candidates: PopulationGenes) -> CgpState:
        """Accept the smallest of `candidates`, which fit the training batch, that makes no error
        in validation. If none does, add counterexamples."""
        schedule, evaluator = self._schedule, self._evaluator
        sizes = measure_sizes(self.layout, candidates)
        candidates = candidates[np.argsort(sizes, kind="stable")[:_MAX_CANDIDATES]]
        batches = []
        for index, batch in enumerate(self._iterate_validation_batches(state)):
            batches.append(batch)
            errors = evaluator.count_errors(candidates, batch)
            if errors.any(axis=1).all():
                return _add_counterexamples(state, index, np.flatnonzero(errors[0]))
            candidates = candidates[~errors.any(axis=1)]
        batches.append(schedule.get_training_batch(state.generation, state.counterexamples))
        batches.append(schedule.reference_batch)
        candidates = candidates[~evaluator.count_errors(candidates, batches[-1]).any(axis=1)]
        if not len(candidates):  # a rare failure, which later validation batches will expose
            return state
        rng = create_rng(schedule.seed, Stream.SIMPLIFICATION, state.generation)
        genes = simplify_genes(evaluator, self.distribution, candidates[0], batches, rng)
        return self._replace_champion(state, genes, 0.0)._replace(is_solved=True, is_exact=True)

    def _iterate_validation_batches(self, state: CgpState) -> Iterator[EpisodeBatch]:
        count = _MIN_VALIDATION_BATCHES + state.generation // _GENERATIONS_PER_BATCH
        return map(self._schedule.get_validation_batch, range(min(count, MAX_VALIDATION_BATCHES)))

    def _replace_champion(
        self, state: CgpState, genes: CircuitGenes, error_rate: float
    ) -> CgpState:
        champion = Circuit(self.layout.interface, self.layout.shape, genes.copy())
        return state._replace(champion=champion, champion_error_rate=error_rate)


def _add_counterexamples(state: CgpState, batch_index: int, lanes: np.ndarray) -> CgpState:
    rows = [(batch_index, lane) for lane in lanes[:_NEW_COUNTEREXAMPLES]]
    counterexamples = np.concatenate([state.counterexamples, rows])
    # Fitting the training batch counts as progress, until counterexamples start to be evicted.
    is_progress = len(counterexamples) <= MAX_COUNTEREXAMPLES
    return state._replace(
        counterexamples=counterexamples[-MAX_COUNTEREXAMPLES:],
        stagnation_count=0 if is_progress else state.stagnation_count,
    )
