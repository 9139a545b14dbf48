"""Simplifying a genome that has passed validation."""

from collections.abc import Sequence

import numpy as np

from hyperntm.algorithms.cgp.mutation import GeneDistribution
from hyperntm.algorithms.cgp.variation import create_offspring
from hyperntm.encodings.cgp.analysis import compute_active_tables, depends_on_source
from hyperntm.encodings.cgp.circuit import (
    ARITY,
    BIAS,
    KIND,
    THRESHOLD,
    WEIGHT,
    CircuitGenes,
    PopulationGenes,
)
from hyperntm.encodings.cgp.layout import Layout
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import EpisodeBatch

_MUTANT_COUNT = 512  # in a round of simplification
_STAGNATION_LIMIT = 8  # rounds without a smaller genome

# The size of a neuron with each truth table: 1, plus its sources. The last entry, for -1, is 0.
_NEURON_SIZES = np.array(
    [1 + sum(depends_on_source(table, i) for i in range(ARITY)) for table in range(256)] + [0]
)


def measure_sizes(layout: Layout, population: PopulationGenes) -> np.ndarray:
    """Return each genome's number of active neurons plus their connections."""
    return _NEURON_SIZES[compute_active_tables(layout, population)].sum(axis=1)


def simplify_genes(
    evaluator: BitslicedEvaluator,
    distribution: GeneDistribution,
    genes: CircuitGenes,
    batches: Sequence[EpisodeBatch],
    rng: np.random.Generator,
) -> CircuitGenes:
    """Return the smallest genome found that, like `genes`, makes no error on `batches`.

    Parts that only rare or long inputs trigger can pass validation and still fail later; this
    removes them. Each round tries every deletion and random mutants, and also accepts an equal
    size, which lets it cross plateaus. Put the cheapest batch first.
    """
    layout, stagnation_count = evaluator.layout, 0
    size = measure_sizes(layout, genes[None])[0]
    while stagnation_count < _STAGNATION_LIMIT:
        parents = np.repeat(genes[None], _MUTANT_COUNT, axis=0)
        key = int(rng.integers(2**63))
        mutants = create_offspring(layout, distribution, 0.0, parents, key)[1:]
        candidates = np.concatenate([mutants, _list_deletions(layout, genes)])
        sizes = measure_sizes(layout, candidates)
        indices = np.argsort(sizes, kind="stable")[: np.count_nonzero(sizes <= size)]
        index = _find_first_exact(evaluator, candidates, indices, batches)
        stagnation_count += 1
        if index is not None:
            if sizes[index] < size:
                stagnation_count = 0
            genes, size = candidates[index], sizes[index]
    return genes.copy()


def _find_first_exact(
    evaluator: BitslicedEvaluator,
    candidates: PopulationGenes,
    indices: np.ndarray,
    batches: Sequence[EpisodeBatch],
) -> int | None:
    first, *others = batches
    for index in indices[~evaluator.count_errors(candidates[indices], first).any(axis=1)]:
        if not any(
            evaluator.count_errors(candidates[index, None], batch).any() for batch in others
        ):
            return int(index)
    return None


def _list_deletions(layout: Layout, genes: CircuitGenes) -> PopulationGenes:
    """For each active neuron: constant 0, constant 1, and each source alone or removed."""
    first_hidden = layout.topology.first_hidden - layout.topology.first_neuron
    neurons = np.flatnonzero(compute_active_tables(layout, genes[None])[0] >= 0)
    neurons = neurons[neurons >= first_hidden]
    variants = np.repeat(genes[neurons, None], 2 + 2 * ARITY, axis=1)
    variants[:, : 2 + ARITY, KIND] = THRESHOLD
    variants[:, : 2 + ARITY, WEIGHT:] = 0
    variants[:, 1, BIAS] = 1
    for position in range(ARITY):
        variants[:, 2 + position, WEIGHT + position] = 1
        variants[:, 2 + ARITY + position, WEIGHT + position] = 0
    deletions = np.tile(genes, (*variants.shape[:2], 1, 1))
    deletions[np.arange(len(neurons)), :, neurons] = variants
    return deletions.reshape(-1, *genes.shape)
