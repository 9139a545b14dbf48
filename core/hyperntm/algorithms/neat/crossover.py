"""Crossover of two genomes."""

from hyperntm.compiled.arrays import Ints, Ints2
from hyperntm.compiled.jit import routine
from hyperntm.compiled.random import next_key, uniform
from hyperntm.genome.batch import Genes
from hyperntm.genome.operations import (
    can_add_link,
    copy_genes,
    get_endpoints,
    get_functions,
    get_link_key,
    insert_gene,
)

DISJOINT_GENE_PROBABILITY = 0.1  # that a child also inherits the genes only `weaker` has


@routine
def cross_over(fitter: Genes, weaker: Genes, child: Genes, rng: Ints, scratch: Ints2) -> int:
    """Fill `child`, which has capacity for both parents, and return its gene count."""
    count = copy_genes(fitter, child)
    disjoint, disjoint_count, i, random_bits = scratch[2], 0, 0, 0
    for j in range(len(weaker)):
        if j % 32 == 0:
            random_bits = next_key(rng)
        while i < count and get_link_key(fitter, i) < get_link_key(weaker, j):
            i += 1
        if i < count and get_link_key(fitter, i) == get_link_key(weaker, j):
            child[i].weight = weaker[j].weight if random_bits >> (j % 32) & 1 else fitter[i].weight
        else:
            disjoint[disjoint_count], disjoint_count = j, disjoint_count + 1
    if uniform(rng) >= DISJOINT_GENE_PROBABILITY:
        return count
    for j in range(disjoint_count):
        endpoints = get_endpoints(weaker, disjoint[j])
        if can_add_link(child[:count], endpoints[0], endpoints[1], scratch):
            count, functions = count + 1, get_functions(weaker, disjoint[j])
            insert_gene(child[:count], endpoints, functions, weaker[disjoint[j]].weight)
    return count
