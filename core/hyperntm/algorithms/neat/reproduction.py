"""Reproduction: elitism, offspring allocation to species, and parent selection."""

from typing import NamedTuple

import numpy as np

from hyperntm.algorithms.neat.crossover import cross_over
from hyperntm.algorithms.neat.mutation import MutationConfig, mutate_genes
from hyperntm.algorithms.neat.parents import ParentSelector
from hyperntm.algorithms.neat.population import Population
from hyperntm.compiled.arrays import SINGLE, Floats, Ints, Ints2
from hyperntm.compiled.jit import inline, kernel, routine
from hyperntm.compiled.random import below, next_key, uniform
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE
from hyperntm.genome.operations import copy_genes, get_gene_slice

# Added to every score, so that roulette selection is defined when all scores are 0.
SCORE_EPSILON = 1e-9
# A species' offspring count is unknown until the kernel runs. So a `ParentSelector` fills a pool
# with this many draws for each member, which the kernel samples uniformly.
POOL_FACTOR = 4


class ReproductionConfig(NamedTuple):
    elitism: float
    selection: float
    crossover: float
    interspecies: float


# The rows of a table with one column for each species.
FIRST, MEMBERS, TARGET_SIZE, SURVIVORS, PARENTS = range(5)


def reproduce_population(
    parents: Population,
    size: int,
    config: ReproductionConfig,
    mutation: MutationConfig,
    key: int,
    selector: ParentSelector | None = None,
) -> tuple[Population, np.ndarray]:
    """The next population, and the indices in `parents` of the survivors, with which it begins.

    The other genomes are unscored. `selector` replaces truncation and roulette selection; the
    survivors and each species' offspring count follow the scores in any case.
    """
    ranking, pool = np.lexsort((-parents.scores, parents.species)), np.empty(0, np.int64)
    if selector:
        pool = _draw_parent_pool(selector, parents.species, ranking, key)
        config = config._replace(selection=1.0)
    survivors = np.empty(len(ranking), np.int64)
    gene_capacity = 2 * parents.genomes.get_max_gene_count() + 1
    genomes = GenomeBatch(np.empty(size * gene_capacity, GENE), np.zeros(size + 1, np.int64))
    children = Population.from_genomes(genomes)
    survivor_count = _reproduce_population[SINGLE](
        parents,
        ranking,
        pool,
        config,
        mutation,
        children,
        survivors,
        np.array([key]),
        np.zeros((5, parents.species.max() + 1), np.int64),
        np.empty(len(parents.scores) + 1),
        np.empty((3, 2 * gene_capacity), np.int64),
    )
    genomes = GenomeBatch(genomes.genes[: genomes.starts[-1]], genomes.starts)
    return children._replace(genomes=genomes), survivors[:survivor_count]


def _draw_parent_pool(
    selector: ParentSelector, species: np.ndarray, ranking: np.ndarray, key: int
) -> np.ndarray:
    """POOL_FACTOR ranks for each genome, grouped by species as `ranking` is."""
    sizes = np.bincount(species)
    firsts, keys = (
        sizes.cumsum() - sizes,
        np.random.default_rng(key).integers(2**63, size=len(sizes)),
    )
    return np.concatenate(
        [
            first + selector(ranking[first : first + size], POOL_FACTOR * size, species_key)
            for first, size, species_key in zip(firsts, sizes.tolist(), keys.tolist(), strict=True)
        ]
    )


@kernel(SINGLE)
def _reproduce_population(
    parents: Population,
    ranking: Ints,  # by species, and in each from the fittest down
    pool: Ints,  # empty for roulette selection
    config: ReproductionConfig,
    mutation: MutationConfig,
    children: Population,
    survivors: Ints,
    rng: Ints,
    table: Ints2,
    prefix_sums: Floats,  # of the scores, in ranking order
    scratch: Ints2,
) -> int:
    prefix_sums[0] = 0
    for rank in range(len(ranking)):
        prefix_sums[rank + 1] = prefix_sums[rank] + parents.scores[ranking[rank]] + SCORE_EPSILON
        table[MEMBERS, parents.species[ranking[rank]]] += 1
    _allocate_offspring(
        parents.scores, ranking, prefix_sums, len(children.scores), config, table, rng
    )

    parent_pool, (genes, starts) = parents.genomes.genes, children.genomes
    child_count = 0
    for species in range(table.shape[1]):
        for rank in range(table[FIRST, species], table[FIRST, species] + table[SURVIVORS, species]):
            parent = survivors[child_count] = ranking[rank]
            parent_genes = parent_pool[get_gene_slice(parents.genomes, parent)]
            count = copy_genes(parent_genes, genes[starts[child_count] :])
            children.scores[child_count] = parents.scores[parent]
            children.episode_seeds[child_count] = parents.episode_seeds[parent]
            children.species[child_count] = species
            starts[child_count + 1], child_count = starts[child_count] + count, child_count + 1
    survivor_count = child_count

    for species in range(table.shape[1]):
        offspring = table[TARGET_SIZE, species] - table[SURVIVORS, species]
        crossover_count = _round_stochastically(offspring * config.crossover, rng)
        interspecies_count = 0
        if table.shape[1] > 1:
            interspecies_count = _round_stochastically(crossover_count * config.interspecies, rng)
        for n in range(offspring):
            child = genes[starts[child_count] :]
            first = second = _select_parent(pool, prefix_sums, table, species, -1, rng)
            if n < interspecies_count:
                other = _select_other_species(table, species, rng)
                second = _select_parent(pool, prefix_sums, table, other, -1, rng)
            elif n < crossover_count and table[PARENTS, species] > 1:
                second = _select_parent(pool, prefix_sums, table, species, first, rng)
            fitter, weaker = ranking[first], ranking[second]
            if parents.scores[fitter] < parents.scores[weaker]:
                fitter, weaker = weaker, fitter
            parent_genes = parent_pool[get_gene_slice(parents.genomes, fitter)]
            if fitter == weaker:
                count = mutate_genes(child, copy_genes(parent_genes, child), mutation, rng, scratch)
            else:
                weaker_genes = parent_pool[get_gene_slice(parents.genomes, weaker)]
                count = cross_over(parent_genes, weaker_genes, child, rng, scratch)
            children.episode_seeds[child_count] = next_key(rng)
            starts[child_count + 1], child_count = starts[child_count] + count, child_count + 1
    return survivor_count


@routine
def _allocate_offspring(
    scores: Floats,
    ranking: Ints,
    prefix_sums: Floats,
    size: int,
    config: ReproductionConfig,
    table: Ints2,
    rng: Ints,
) -> None:
    """Fill `table`, with target sizes that sum to `size` and follow each species' mean score."""
    count, first, total, best = table.shape[1], 0, 0.0, 0
    for species in range(count):
        table[FIRST, species], first = first, first + table[MEMBERS, species]
        total += _compute_mean_score(prefix_sums, table, species)
        if scores[ranking[table[FIRST, species]]] > scores[ranking[table[FIRST, best]]]:
            best = species
    # With one offset for all, each quota rounds up with the probability of its fraction, and
    # the target sizes still sum to `size`.
    threshold, allocated, largest = uniform(rng), 0, 0
    for species in range(count):
        threshold += size * _compute_mean_score(prefix_sums, table, species) / total
        end = size if species == count - 1 else min(int(threshold), size)
        table[TARGET_SIZE, species], allocated = end - allocated, end
        if table[TARGET_SIZE, species] > table[TARGET_SIZE, largest]:
            largest = species
    if table[TARGET_SIZE, best] == 0:
        table[TARGET_SIZE, largest] -= 1
        table[TARGET_SIZE, best] += 1
    for species in range(count):
        members = table[MEMBERS, species]
        elite = max(_round_stochastically(members * config.elitism, rng), int(species == best))
        table[SURVIVORS, species] = min(elite, table[TARGET_SIZE, species])
        table[PARENTS, species] = max(1, _round_stochastically(members * config.selection, rng))


@inline
def _compute_mean_score(prefix_sums: Floats, table: Ints2, species: int) -> float:
    first, members = table[FIRST, species], table[MEMBERS, species]
    return (prefix_sums[first + members] - prefix_sums[first]) / members


@inline
def _round_stochastically(count: float, rng: Ints) -> int:
    """Round up with a probability equal to the fractional part of `count`."""
    return int(count) + (uniform(rng) < count - int(count))


@inline
def _select_parent(
    pool: Ints, prefix_sums: Floats, table: Ints2, species: int, excluded: int, rng: Ints
) -> int:
    """A parent's rank. The pool can give `excluded`, and the child is then a mutant of that one."""
    if len(pool):
        offset = below(rng, POOL_FACTOR * table[MEMBERS, species])
        return pool[POOL_FACTOR * table[FIRST, species] + offset]
    return _select_parent_roulette(prefix_sums, table, species, excluded, rng)


@routine
def _select_parent_roulette(
    prefix_sums: Floats, table: Ints2, species: int, excluded: int, rng: Ints
) -> int:
    """The rank of one of a species' parents other than `excluded`, in proportion to score."""
    low = table[FIRST, species]
    high = low + table[PARENTS, species]
    excluded_score = prefix_sums[excluded + 1] - prefix_sums[excluded] if excluded >= 0 else 0.0
    total = prefix_sums[high] - prefix_sums[low] - excluded_score
    threshold = prefix_sums[low] + uniform(rng) * total
    if excluded >= 0 and threshold >= prefix_sums[excluded]:
        threshold += excluded_score
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if prefix_sums[middle] <= threshold else (low, middle)
    return low


@routine
def _select_other_species(table: Ints2, species: int, rng: Ints) -> int:
    """Another species, in proportion to its number of parents."""
    total = 0
    for other in range(table.shape[1]):
        total += table[PARENTS, other] * (other != species)
    other, threshold = -1, below(rng, total)
    while threshold >= 0:
        other += 1
        threshold -= table[PARENTS, other] * (other != species)
    return other
