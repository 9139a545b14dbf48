"""The `cgp` search behind the ask-and-tell interface."""

from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import numpy as np

from hyperntm.algorithms.base import Algorithm, Candidates, Scores, Summary, Verdict
from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.algorithms.cgp.shapes import draw_shape
from hyperntm.algorithms.cgp.state import CgpState
from hyperntm.config.limits import MAX_CIRCUIT_CHANNELS, MAX_POPULATION_GENES, MAX_TRAINING_VALUES
from hyperntm.encodings.cgp.circuit import Circuit, CircuitBatch, PopulationGenes
from hyperntm.encodings.cgp.encoding import CgpEncoding
from hyperntm.encodings.cgp.serialization import encode_circuit
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.tasks.base import count_channels
from hyperntm.validation.errors import InputError, check_search_size
lazy from hyperntm.algorithms.cgp import variation
lazy from hyperntm.algorithms.cgp.schedule import (
    MAX_COUNTEREXAMPLES,
    EpisodeSchedule,
    Stream,
    create_rng,
    derive_key,
)
lazy from hyperntm.algorithms.cgp.validation import CircuitValidator
lazy from hyperntm.encodings.cgp.analysis import compute_active_tables

# Below this error rate a run usually has the algorithm, and its stagnation limit is multiplied.
_LOW_ERROR_RATE, _LOW_ERROR_FACTOR = 0.05, 2
_SIZE_SAMPLE_STRIDE = 16  # `mean_genes` is estimated from one offspring in so many
_TYPICAL_NEURON_COUNT = 64  # apart from the outputs


class Cgp(Algorithm[CgpSettings, CgpState, CgpEncoding]):
    """It chooses its own episodes, validates its champions and restarts by itself. Its random
    streams derive from `seed`, because episodes and shapes outlast a generation."""

    settings_class = CgpSettings
    state_class = CgpState
    encoding_class = CgpEncoding

    def __init__(
        self,
        settings: CgpSettings,
        encoding: CgpEncoding,
        start: Any,
        executor: Executor | None,
        seed: int = 0,
    ) -> None:
        super().__init__(settings, encoding, start, executor, seed)
        self._validator: CircuitValidator | None = None
        self._encoded_champion: tuple[Circuit, np.ndarray] | None = None
        self._task = encoding.task
        self._start = None if start is None else encoding.resize_circuit(start)
        output_count = count_channels(self._task.outputs())
        channel_count = count_channels(self._task.inputs()) + output_count
        check_search_size(channel_count, MAX_CIRCUIT_CHANNELS, "channels")
        value_count = settings.episodes * settings.max_length * channel_count
        check_search_size(value_count, MAX_TRAINING_VALUES, "training values")
        gene_count = settings.population * (_TYPICAL_NEURON_COUNT + output_count)
        check_search_size(gene_count, MAX_POPULATION_GENES, "genes in the population")

    def ask(self, state: CgpState | None, key: int) -> tuple[Candidates[Any], CgpState]:
        state = self._create_state() if state is None else state
        if state.champion.interface != self._schedule.interface:
            raise InputError("the state's channels differ from those of this search's task")
        validator = self._get_validator(state.shape)
        offspring = variation.create_offspring(
            validator.layout,
            validator.distribution,
            self.settings.copy_fraction,
            state.genomes,
            derive_key(self.seed, 2 * state.generation),
        )
        episodes = self._schedule.get_training_batch(state.generation, state.counterexamples)
        genomes = CircuitBatch(validator.layout, offspring)
        candidates = Candidates(genomes, np.arange(len(offspring)), episodes)
        return candidates, state._replace(genomes=offspring)

    def tell(self, state: CgpState, scores: Scores) -> tuple[CgpState, Summary]:
        """Select parents; then validate, measure progress or restart, as is due."""
        settings, validator = self.settings, self._get_validator(state.shape)
        offspring, errors, restart = state.genomes, -scores.per_episode, state.restart
        key = derive_key(self.seed, 2 * state.generation + 1)
        state = state._replace(
            generation=state.generation + 1,
            genomes=offspring[variation.select_parents(settings, errors, key)],
            stagnation_count=state.stagnation_count + 1,
        )
        if not state.is_exact and not (has_errors := errors.any(axis=1)).all():
            state = validator.validate_candidates(state, offspring[~has_errors])
        if not state.is_exact and state.generation % settings.batch_generations == 0:
            # An environment's `target` is a return, which the caller measures.
            state = validator.update_progress(state, 1 if settings.env else settings.target_score)
            if not state.is_solved and self._is_stagnant(state):
                state = self._restart_search(state)
        tables = compute_active_tables(validator.layout, offspring[::_SIZE_SAMPLE_STRIDE].copy())
        return state, Summary(
            best_genes=self._encode_champion(state.champion),
            best_score=float(scores.mean.max()),
            best_episode_seed=-1,
            mean_score=float(scores.mean.mean()),
            mean_genes=np.count_nonzero(tables >= 0) / len(tables),
            verdict=Verdict(1 - state.champion_error_rate, state.is_solved),
            is_restarting=state.restart > restart,
        )

    @cached_property
    def _schedule(self) -> EpisodeSchedule:
        return EpisodeSchedule(self._task, self.settings, self.seed)

    def _create_state(self) -> CgpState:
        shape, parents = self._initialize_population(0)
        error_rate = self._get_validator(shape).measure_error_rate(parents[0])
        champion = Circuit(self._schedule.interface, shape, parents[0].copy())
        return CgpState(champion, error_rate, shape, parents)

    def _is_stagnant(self, state: CgpState) -> bool:
        limit = self.settings.restart_after
        # A population that has needed so many counterexamples is fitting special cases.
        if len(state.counterexamples) < MAX_COUNTEREXAMPLES:
            limit *= get_luby_term(state.restart + 1)
            if state.progress_error_rate < _LOW_ERROR_RATE:
                limit *= _LOW_ERROR_FACTOR
        return 0 < limit <= state.stagnation_count

    def _restart_search(self, state: CgpState) -> CgpState:
        restart, champion = state.restart + 1, (state.champion, state.champion_error_rate)
        population = self._initialize_population(restart, len(state.counterexamples) > 0)
        return CgpState(*champion, *population, state.generation, restart)

    def _initialize_population(
        self, restart: int, needs_wide_cells: bool = False
    ) -> tuple[MachineShape, PopulationGenes]:
        """Copies of the starting genome, or else random genomes of a newly drawn shape."""
        interface, size = self._schedule.interface, self.settings.population
        if (start := self._start) is not None:
            start.check_interface(interface)
            return start.shape, np.repeat(start.genes[None], size, axis=0)
        rng = create_rng(self.seed, Stream.SHAPE, restart)
        shape = draw_shape(interface, self.settings, restart, rng, needs_wide_cells)
        distribution, key = self._get_validator(shape).distribution, int(rng.integers(2**63))
        return shape, variation.initialize_population(distribution, size, key)

    def _get_validator(self, shape: MachineShape) -> CircuitValidator:
        if self._validator is None or self._validator.layout.shape != shape:
            self._validator = CircuitValidator(self._schedule, shape)
        return self._validator

    def _encode_champion(self, champion: Circuit) -> np.ndarray:
        if self._encoded_champion is None or self._encoded_champion[0] is not champion:
            self._encoded_champion = champion, encode_circuit(champion)
        return self._encoded_champion[1]


def get_luby_term(index: int) -> int:
    """Term `index`, from 1, of 1, 1, 2, 1, 1, 2, 4, ...: the restart schedule that is within a
    logarithmic factor of the best for any distribution of run times (Luby et al. 1993)."""
    while index != (1 << index.bit_length()) - 1:
        index -= (1 << index.bit_length() - 1) - 1
    return (index + 1) // 2
