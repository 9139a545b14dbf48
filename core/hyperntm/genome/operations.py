"""One genome's genes: an array of GENE, sorted by target and then by source.

A gene's identity is its (source, target), and the order keeps a node's incoming links together.
"""

from typing import Any

import numpy as np

from hyperntm.compiled.arrays import Ints2
from hyperntm.compiled.jit import inline, routine
from hyperntm.genome.batch import Genes, GenomeBatch

Pair = tuple[Any, Any]  # of a link's source and its target


@inline
def encode_link_key(source: int, target: int) -> int:
    """A number that sorts as genes do."""
    return (target << 32) | source


@inline
def get_link_key(genes: Genes, index: int) -> int:
    return encode_link_key(*get_endpoints(genes, index))


@routine
def find_link_index(genes: Genes, source: int, target: int) -> int:
    """The index of this link, or its insertion point."""
    key, low, high = encode_link_key(source, target), 0, len(genes)
    while low < high:
        middle = (low + high) >> 1
        is_before = get_link_key(genes, middle) < key
        low, high = (middle + 1, high) if is_before else (low, middle)
    return low


@inline
def find_first_incoming(genes: Genes, node: int) -> int:
    """The index of the first link into `node`, or its insertion point."""
    return find_link_index(genes, 0, node)


@inline
def has_target(genes: Genes, index: int, node: int) -> bool:
    return index < len(genes) and genes[index].target == node


@routine
def find_function(genes: Genes, node: int) -> int:
    """A node's function, or -1 if no gene touches it."""
    for i in range(len(genes)):
        if genes[i].source == node:
            return genes[i].source_function
        if genes[i].target == node:
            return genes[i].target_function
    return -1


@routine
def can_add_link(genes: Genes, source: int, target: int, scratch: Ints2) -> bool:
    """Whether the link is new and closes no cycle. `scratch` is (2, more than len(genes))."""
    index = find_link_index(genes, source, target)
    if has_target(genes, index, target) and genes[index].source == source:
        return False
    stack, visited = scratch[0], scratch[1]
    for i in range(len(genes)):
        visited[i] = False
    stack[0], depth = source, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if node == target:
            return False
        i = find_first_incoming(genes, node)
        while has_target(genes, i, node) and not visited[i]:
            visited[i], stack[depth] = True, genes[i].source
            i, depth = i + 1, depth + 1
    return True


@routine
def insert_gene(genes: Genes, endpoints: Pair, functions: Pair, weight: float) -> None:
    """Add a link to `genes[:-1]`. An existing endpoint keeps its function."""
    existing, (source, target) = genes[:-1], endpoints
    source_function = find_function(existing, source)
    target_function = find_function(existing, target)
    index = find_link_index(existing, source, target)
    for i in range(len(existing), index, -1):
        genes[i] = genes[i - 1]
    gene = genes[index]
    gene.source, gene.target, gene.weight = source, target, weight
    gene.source_function = functions[0] if source_function < 0 else source_function
    gene.target_function = functions[1] if target_function < 0 else target_function


@inline
def get_endpoints(genes: Genes, index: int) -> Pair:
    return np.int64(genes[index].source), np.int64(genes[index].target)


@inline
def get_functions(genes: Genes, index: int) -> Pair:
    return np.int64(genes[index].source_function), np.int64(genes[index].target_function)


@inline
def remove_gene(genes: Genes, index: int) -> None:
    for i in range(index, len(genes) - 1):
        genes[i] = genes[i + 1]


@inline
def copy_genes(genes: Genes, destination: Genes) -> int:
    for i in range(len(genes)):
        destination[i] = genes[i]
    return len(genes)


@inline
def get_gene_slice(genomes: GenomeBatch, index: int) -> slice:
    return slice(genomes.starts[index], genomes.starts[index + 1])
