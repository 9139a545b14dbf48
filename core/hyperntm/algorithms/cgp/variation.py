"""Initialization, mutation and selection: pure functions of their arguments and an int64 `key`."""

from math import ceil

import numpy as np

from hyperntm.algorithms.cgp.mutation import GeneDistribution, MutationRates, mutate_in_place
from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.algorithms.selection import select_lexicase, select_novelty
from hyperntm.compiled.arrays import DOUBLE
from hyperntm.encodings.cgp.analysis import ActiveGraph
from hyperntm.encodings.cgp.circuit import PopulationGenes
from hyperntm.encodings.cgp.layout import Layout


def initialize_population(distribution: GeneDistribution, size: int, key: int) -> PopulationGenes:
    """Draw each gene of `size` genomes from its neuron's templates."""
    template_count, neuron_count, _ = distribution.templates.shape
    choices = np.random.default_rng(key % 2**64).integers(template_count, size=(size, neuron_count))
    return np.ascontiguousarray(distribution.templates[choices, np.arange(neuron_count)])


def create_offspring(
    layout: Layout,
    distribution: GeneDistribution,
    copy_fraction: float,
    parents: PopulationGenes,
    key: int,
) -> PopulationGenes:
    """Return one offspring for each parent. The first, the elite, is an exact copy, as are the
    next `copy_fraction`. The last is always a mutant."""
    offspring = parents.copy()
    copy_count = min(1 + int(copy_fraction * len(parents)), len(parents) - 1)
    graph, rng = ActiveGraph.allocate(layout), np.array([key], np.int64)
    mutate_in_place[DOUBLE](
        layout.topology, distribution, MutationRates(), graph, rng, offspring[copy_count:]
    )
    return offspring


def select_parents(settings: CgpSettings, errors: np.ndarray, key: int) -> np.ndarray:
    """Return an index for each row of `errors`, which has shape (genomes, episodes). The first
    has the least total error; `settings.parent_selection` draws the others."""
    count = len(errors)
    # The last of equals is a mutant rather than the previous elite, so the elite drifts too.
    ranking = count - 1 - errors.sum(axis=1)[::-1].argsort(kind="stable")
    match settings.parent_selection:
        case "lexicase":
            indices = select_lexicase(errors, count, key, settings.lexicase_episodes)
        case "novelty":
            indices = select_novelty(errors, count, key)
        case "truncation":
            best = ranking[: ceil(settings.selection * count)]
            indices = np.random.default_rng(key).choice(best, count)
    indices[0] = ranking[0]
    return indices
