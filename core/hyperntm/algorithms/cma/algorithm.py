"""CMA-ES behind the ask-and-tell interface."""

from concurrent.futures import Executor
from functools import cache
from math import fsum

import numpy as np

from hyperntm.algorithms.base import Algorithm, Candidates, Scores, Summary
from hyperntm.algorithms.cma.distribution import Distribution
from hyperntm.algorithms.cma.settings import CmaSettings
from hyperntm.algorithms.cma.state import CmaState
from hyperntm.algorithms.cma.topology import PRIORS, QUICK_PRIOR, Prior, Topology
from hyperntm.config.limits import MAX_GENES, MAX_POPULATION_GENES, MAX_SEED
from hyperntm.encodings.base import Encoding
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError, check_search_size

INITIAL_SAMPLE_FACTOR = 2  # on the population, while it samples the prior
RESTART_FACTOR = 1.5  # on the population and on `restart_after`, after each cycle of the priors
MAX_GROWTH_CYCLES = 3
# The multiples of `episode_growth`. One short episode would reward a constant action.
INITIAL_AGE, MAX_AGE = 4, 300
QUICK_FRACTION = 0.5  # of `restart_after`: the generations of QUICK_PRIOR
MIN_PROGRESS = 0.05  # see `_is_stagnant`


class Cma(Algorithm[CmaSettings, CmaState]):
    settings_class = CmaSettings
    state_class = CmaState
    has_own_restarts = True
    start: Genome | None

    def __init__(
        self,
        settings: CmaSettings,
        encoding: Encoding,
        start: Genome | None,
        executor: Executor | None,
        seed: int = 0,
    ) -> None:
        super().__init__(settings, encoding, start, executor, seed)
        self._get_topology = cache(self._build_topology)
        (inputs, outputs), hidden = encoding.genome_shape, settings.hidden_nodes
        gene_count = (1 + inputs) * (outputs + hidden) + hidden * outputs
        if start is not None and not (gene_count := start.size):
            raise InputError("algorithm = 'cma' changes weights, and the starting genome has none")
        check_search_size(gene_count, MAX_GENES, "genes in a genome")
        gene_count *= INITIAL_SAMPLE_FACTOR * settings.population
        check_search_size(gene_count, MAX_POPULATION_GENES, "genes in the population")

    def ask(self, state: CmaState | None, key: int) -> tuple[Candidates, CmaState]:
        state = state or self._restart_search(0)
        topology = self._get_topology(self._get_prior(state.restart_count))
        distribution = state.distribution
        if len(distribution.mean) != len(topology.searched):
            raise InputError("the state is from a search with other settings")
        size = int(self.settings.population * _get_growth(state.restart_count))
        size *= INITIAL_SAMPLE_FACTOR if state.is_initializing else 1
        rng = np.random.default_rng(key)
        samples = rng.standard_normal((size, len(distribution.mean)))
        samples[1::2] = -samples[:-1:2]  # mirrored pairs estimate a slope with less noise
        genomes = topology.build_genomes(distribution.transform(samples))
        age = min(INITIAL_AGE + len(state.mean_scores), MAX_AGE)
        min_steps = self.settings.episode_growth * age
        candidates = Candidates(genomes, rng.integers(MAX_SEED, size=size), min_steps)
        return candidates, state._replace(samples=samples, key=key)

    def tell(self, state: CmaState, scores: Scores) -> tuple[CmaState, Summary]:
        """The summary's genome is the distribution's new mean, which averages out the noise."""
        assert state.samples is not None, "`tell` follows `ask`"
        distribution, prior = state.distribution, self._get_prior(state.restart_count)
        is_initializing = state.is_initializing and scores.mean.min() == scores.mean.max()
        point = distribution.transform(state.samples[None, scores.mean.argmax()])[0]
        if not state.is_initializing:
            distribution = distribution.update(state.samples, scores.mean, prior.min_step_size)
            point = distribution.mean
        elif not is_initializing:
            distribution = Distribution.create(point, prior.step_size)
        genes = self._get_topology(prior).build_genomes(point[None]).genes
        mean_scores = np.append(state.mean_scores, fsum(scores.mean) / len(scores.mean))
        summary = Summary(
            genes, float(scores.mean.max()), state.key, mean_scores[-1].item(), len(genes)
        )
        state = CmaState(state.restart_count, mean_scores, bool(is_initializing), distribution)
        if self._is_stagnant(state):
            return self._restart_search(state.restart_count + 1), summary._replace(
                is_restarting=True
            )
        return state, summary

    def _get_prior(self, restart_count: int) -> Prior:
        """A search begins with a short trial of QUICK_PRIOR if it has a target to reach."""
        s = self.settings
        has_trial = s.restart_after > 0 and s.target is not None and self.start is None
        if has_trial and not restart_count:
            return QUICK_PRIOR
        return PRIORS[(restart_count - has_trial) % len(PRIORS)]

    def _restart_search(self, restart_count: int) -> CmaState:
        origin = np.zeros(len(self._get_topology(self._get_prior(restart_count)).searched))
        return CmaState(
            restart_count, np.empty(0), self.start is None, Distribution.create(origin, 1.0)
        )

    def _is_stagnant(self, state: CmaState) -> bool:
        """Whether, from the second quarter of this start to the last, the mean score rose by at
        most MIN_PROGRESS of its gap to the target, or without a target of its earlier gain."""
        scores, target = state.mean_scores, self.settings.target
        min_age = self.settings.restart_after * _get_growth(state.restart_count)
        if self._get_prior(state.restart_count) is QUICK_PRIOR:
            return len(scores) >= QUICK_FRACTION * min_age
        if not min_age or len(scores) < max(min_age, 4):
            return False
        size = len(scores) // 4
        first, second, last = (fsum(scores[i:][:size]) / size for i in (0, size, -size))
        scale = second - first if target is None else target - second
        return last - second <= MIN_PROGRESS * max(scale, 0)

    def _build_topology(self, prior: Prior) -> Topology:
        if self.start is not None:
            return Topology.from_genome(self.start)
        hidden_count = self.settings.hidden_nodes
        return Topology.from_prior(self.encoding.spec, hidden_count, prior)


def _get_growth(restart_count: int) -> float:
    return RESTART_FACTOR ** min(restart_count // len(PRIORS), MAX_GROWTH_CYCLES)
