"""NEAT behind the ask-and-tell interface."""

from concurrent.futures import Executor, Future
from functools import cached_property

import numpy as np

from hyperntm.algorithms.base import Algorithm, Candidates, Scores, Summary
from hyperntm.algorithms.neat.initialization import sample_genomes
from hyperntm.algorithms.neat.population import NeatState, Population
from hyperntm.algorithms.neat.regulation import initialize_regulation, update_regulation
from hyperntm.algorithms.neat.settings import NeatSettings
from hyperntm.config.limits import MAX_POPULATION_GENES, MAX_POPULATION_SCORES, MAX_SEED
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.hyperneat.nodes import GATE_NODES, build_locality_seed, check_locality_gate
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError, check_search_size
lazy from hyperntm.algorithms.neat.mutation import MutationConfig
lazy from hyperntm.algorithms.neat.parents import create_parent_selector
lazy from hyperntm.algorithms.neat.reproduction import ReproductionConfig, reproduce_population
lazy from hyperntm.algorithms.neat.speciation import assign_species

SIMPLIFYING_PROBABILITIES = (0.6, 0.0, 0.0, 0.4)  # in the order of `MutationConfig.probabilities`
MAX_NOVELTY_TERMS = 2**38  # genomes squared times episodes: about a minute a generation


class Neat(Algorithm[NeatSettings, NeatState]):
    settings_class = NeatSettings
    state_class = NeatState
    start: Genome | None

    def __init__(
        self,
        settings: NeatSettings,
        encoding: Encoding,
        start: Genome | None,
        executor: Executor | None,
        seed: int = 0,
    ) -> None:
        super().__init__(settings, encoding, start, executor, seed)
        self._speciation: Future[None] | None = None
        if start is not None and settings.frozen_gate:
            check_locality_gate(start)
        size, (inputs, outputs) = settings.population, encoding.genome_shape
        gene_count = inputs * outputs if start is None else len(start.genes)
        check_search_size(size * gene_count, MAX_POPULATION_GENES, "genes in the population")
        check_search_size(size * settings.episodes, MAX_POPULATION_SCORES, "scores a generation")
        if settings.parent_selection == "novelty":
            term_count = size * size * settings.episodes
            check_search_size(term_count, MAX_NOVELTY_TERMS, "novelty terms a generation")

    def ask(self, state: NeatState | None, key: int) -> tuple[Candidates, NeatState]:
        settings, episode_scores = self.settings, None
        if state is None:
            members, survivors = self._initialize_population(key), np.empty(0, np.int64)
            if settings.parent_selection != "truncation":
                episode_scores = np.empty((0, settings.episodes), np.float32)
            regulation = initialize_regulation(settings, len(members.genomes.genes))
        else:
            configs = self._configs[state.regulation.simplifying_generations > 0]
            episode_scores, selector = state.episode_scores, None
            if (episode_scores is None) != (settings.parent_selection == "truncation"):
                raise InputError(
                    f"the state is not from parent_selection = {settings.parent_selection!r}"
                )
            if episode_scores is not None:
                selector = create_parent_selector(settings.parent_selection, episode_scores)
            members, survivors = reproduce_population(
                state.members, settings.population, *configs, key, selector
            )
            regulation = update_regulation(settings, state.regulation, len(members.genomes.genes))
        # Speciation needs no scores, so it can overlap the evaluation.
        arguments = members, len(survivors), settings.species
        if self.executor:
            self._speciation = self.executor.submit(assign_species, *arguments)
        else:
            assign_species(*arguments)
        # Survivors come first, and keep their scores unless the episodes change.
        start = 0 if settings.sampling == "fresh" else len(survivors)
        genomes = members.genomes.get_range(start, settings.population)
        if episode_scores is not None:
            episode_scores = episode_scores[survivors[:start]]
        candidates = Candidates(genomes, members.episode_seeds[start:])
        return candidates, NeatState(members, regulation, episode_scores)

    def tell(self, state: NeatState, scores: Scores) -> tuple[NeatState, Summary]:
        if self._speciation:
            self._speciation.result()
        if self.settings.spaces is not None:  # offspring quotas need scores from 0 to 1
            ranks = np.apply_along_axis(_compute_ranks, 0, scores.per_episode)
            scores = Scores(_compute_ranks(scores.mean), ranks)
        size = self.settings.population
        means = np.concatenate([state.scores[: size - len(scores.mean)], scores.mean])
        members, best = state.members._replace(scores=means), int(means.argmax())
        if (episode_scores := state.episode_scores) is not None:
            episode_scores = np.concatenate([episode_scores, scores.per_episode], dtype=np.float32)
        return NeatState(members, state.regulation, episode_scores), Summary(
            best_genes=members.genomes.get_genes(best),
            best_score=float(means[best]),
            best_episode_seed=int(members.episode_seeds[best]),
            mean_score=float(means.sum()) / size,
            mean_genes=len(members.genomes.genes) / size,
            is_simplifying=state.regulation.simplifying_generations > 0,
            species_count=int(members.species.max()) + 1,
        )

    @cached_property
    def _configs(self) -> list[tuple[ReproductionConfig, MutationConfig]]:
        """For the complexifying phase, then for the simplifying one."""
        s, frozen = self.settings, GATE_NODES if self.settings.frozen_gate else range(0)
        reproduction = ReproductionConfig(s.elitism, s.selection, s.crossover, s.interspecies)
        mutation = MutationConfig(
            *self.encoding.genome_shape,
            len(self.encoding.functions),
            s.weight_range,
            frozen.start,
            frozen.stop,
            np.array([s.mutate_weights, s.add_node, s.add_link, s.delete_link], float),
        )
        pruning = mutation._replace(probabilities=np.array(SIMPLIFYING_PROBABILITIES))
        simplifying = reproduction._replace(crossover=0.0), pruning if s.prune else mutation
        return [(reproduction, mutation), simplifying]

    def _initialize_population(self, key: int) -> Population:
        """Random genomes, or one copy of the starting genome and mutants of it."""
        size, start, rng = self.settings.population, self.start, np.random.default_rng(key)
        if start is None and self.settings.start == "locality":
            start = build_locality_seed(self.encoding.spec.machine)
        if start is None:
            genomes = sample_genomes(self.settings, *self.encoding.genome_shape, rng)
            episode_seeds = rng.integers(MAX_SEED, size=size)
            return Population.from_genomes(genomes)._replace(episode_seeds=episode_seeds)
        parent = Population.from_genomes(GenomeBatch.concatenate(start.genes))
        parent.episode_seeds[0] = rng.integers(MAX_SEED)
        asexual = ReproductionConfig(elitism=0.0, selection=1.0, crossover=0.0, interspecies=0.0)
        return reproduce_population(parent, size, asexual, self._configs[0][1], key)[0]


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal values share their mean rank."""
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks / (2 * len(values))
