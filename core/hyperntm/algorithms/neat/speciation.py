"""Species by k-means. The centroids lie in the lanes of one vector for each distinct gene."""

from typing import Annotated, NamedTuple

import numpy as np

from hyperntm.algorithms.neat.population import Population
from hyperntm.compiled.arrays import SINGLE, Floats, Ints, Reals2
from hyperntm.compiled.jit import kernel, routine, unsigned
from hyperntm.compiled.vector import load, splat, store, where
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.operations import get_link_key

MAX_ITERATIONS = 5
MISMATCH_DISTANCE = 10.0  # the distance for a gene that only one side has
ABSENT = np.inf
HASH_MULTIPLIER = 0x2545F4914F6CDD1D

# The rows of `Clusters.statistics`.
MEMBERS, GENES, DISTANCE = range(3)


# A gene's row of `centroids`, and its weight: a third of the memory that each iteration would read.
_COMPACT_GENE = np.dtype([("column", np.uint32), ("weight", np.float32)], align=True)
CompactGenes = Annotated[np.ndarray, _COMPACT_GENE, 1]


class Clusters(NamedTuple):
    genes: CompactGenes
    starts: Ints  # as in a `GenomeBatch`
    species: Ints
    species_count: int
    centroids: Reals2  # (distinct genes, species): mean weights, or ABSENT
    statistics: Reals2  # (3, species)
    distances: Floats  # of each genome from its centroid


def assign_species(population: Population, survivor_count: int, count: int) -> None:
    """Fill in `population.species`, starting from those of its first `survivor_count` genomes."""
    genomes, species = population.genomes, population.species
    if len(set(species[:survivor_count].tolist())) < count:
        survivor_count, species[:count] = count, range(count)
    genes = np.empty(len(genomes.genes), _COMPACT_GENE)
    slots = 1024
    while (distinct := _index_genes[SINGLE](genomes, genes, *np.zeros((2, slots), int))) < 0:
        slots *= 8
    vectors = SINGLE.allocate_reals(3 + distinct)
    distances = np.zeros(len(species))
    clusters = Clusters(genes, genomes.starts, species, count, vectors[3:], vectors[:3], distances)
    _run_k_means[SINGLE](clusters, survivor_count)


@kernel(SINGLE)
def _index_genes(genomes: GenomeBatch, genes: CompactGenes, keys: Ints, indices: Ints) -> int:
    """Number the distinct genes through a hash table. Returns their count, or -1 if it fills."""
    distinct, last_slot = 0, len(keys) - 1
    for i in range(len(genes)):
        key = get_link_key(genomes.genes, i)
        slot = unsigned(key * HASH_MULTIPLIER >> 38 & last_slot)
        while keys[slot] != key:
            if keys[slot]:
                slot = unsigned((np.int64(slot) + 1) & last_slot)
            elif 4 * distinct > last_slot:
                return -1
            else:
                keys[slot], indices[slot], distinct = key, distinct, distinct + 1
        genes[i].column, genes[i].weight = indices[slot], genomes.genes[i].weight
    return distinct


@kernel(SINGLE)
def _run_k_means(clusters: Clusters, assigned_count: int) -> None:
    genome_count = len(clusters.species)
    for iteration in range(1 + MAX_ITERATIONS):
        # The first iteration assigns only the genomes without a species.
        _update_centroids(clusters, genome_count if iteration else assigned_count)
        moved = _assign_to_centroids(clusters, 0 if iteration else assigned_count)
        _refill_empty_species(clusters)
        if iteration and not moved:
            break


@routine
def _update_centroids(clusters: Clusters, assigned_count: int) -> None:
    """Set each centroid to the mean of its members among the first `assigned_count` genomes."""
    genes, starts = clusters.genes, clusters.starts
    centroids, statistics = clusters.centroids, clusters.statistics
    for column in range(len(centroids)):
        store(centroids, column, ABSENT)
    store(statistics, MEMBERS, 0.0)
    for genome in range(assigned_count):
        species = unsigned(clusters.species[genome])
        statistics[MEMBERS, species] += 1
        for i in range(unsigned(starts[genome]), unsigned(starts[genome + 1])):
            column = genes[i].column
            total = centroids[column, species]
            total = total if total < ABSENT else np.float32(0)
            centroids[column, species] = total + genes[i].weight
    gene_counts = splat(statistics, 0.0)
    for column in range(len(centroids)):
        total = load(centroids, column)
        store(centroids, column, total / load(statistics, MEMBERS))
        gene_counts += where(total < ABSENT, 1.0, 0.0)
    store(statistics, GENES, gene_counts)


@routine
def _assign_to_centroids(clusters: Clusters, first: int) -> bool:
    """Move each genome from `first` on to the nearest centroid. Returns whether any moved."""
    genes, starts, statistics, moved = clusters.genes, clusters.starts, clusters.statistics, False
    for genome in range(first, len(clusters.species)):
        # Count all the centroid's genes as mismatches, then correct for each shared gene.
        distance = load(statistics, GENES) * MISMATCH_DISTANCE
        for i in range(unsigned(starts[genome]), unsigned(starts[genome + 1])):
            centroid = load(clusters.centroids, genes[i].column)
            correction = abs(centroid - genes[i].weight) - MISMATCH_DISTANCE
            distance += where(centroid < ABSENT, correction, MISMATCH_DISTANCE)
        store(statistics, DISTANCE, distance)
        nearest, min_distance = 0, statistics[DISTANCE, 0]
        for species in range(1, clusters.species_count):
            if statistics[DISTANCE, species] < min_distance:
                nearest, min_distance = species, statistics[DISTANCE, species]
        moved |= nearest != clusters.species[genome]
        clusters.species[genome], clusters.distances[genome] = nearest, min_distance
    return moved


@routine
def _refill_empty_species(clusters: Clusters) -> None:
    """Give each empty species the genome farthest from its centroid, except from a singleton."""
    store(clusters.statistics, MEMBERS, 0.0)
    members, species = clusters.statistics[MEMBERS], clusters.species
    for genome in range(len(species)):
        members[species[genome]] += 1
    for empty in range(clusters.species_count):
        if members[empty] == 0:
            farthest, max_distance = 0, -np.inf
            for genome in range(len(species)):
                if members[species[genome]] > 1 and clusters.distances[genome] > max_distance:
                    farthest, max_distance = genome, clusters.distances[genome]
            members[species[farthest]] -= 1
            species[farthest], members[empty] = empty, 1
