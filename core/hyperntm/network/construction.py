"""From genes to a network."""

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, SINGLE, Ints2, Precision
from hyperntm.compiled.jit import inline, kernel, routine, unsigned
from hyperntm.genome.batch import Genes, GenomeBatch
from hyperntm.genome.operations import find_first_incoming, get_gene_slice, has_target
from hyperntm.network.phenotype import Network, NetworkBatch

# A node is identified by the index of the first gene that ends at it.
# These are the rows of the scratch array.
SOURCES, ROWS, STACK, CURSORS, NODE_CACHE = range(5)
# In SOURCES and ROWS, sentinels in place of a node or a value row:
INPUT, UNREACHED, UNVISITED = -1, -2, -3


class NetworkBuilder:
    """Builds the networks that genomes describe, in buffers that it reuses."""

    def __init__(
        self, precision: Precision, shape: tuple[int, int], batch_size: int, max_genes: int
    ) -> None:
        """`shape` is the input count and output count of every genome."""
        self._precision, self._shape, self._scratch = precision, shape, allocate_scratch(max_genes)
        neuron_count, link_count = shape[1] + max_genes + 1, 2 * max_genes
        self.networks = NetworkBatch.allocate(precision, batch_size, neuron_count, link_count)

    def decode(self, genomes: GenomeBatch) -> NetworkBatch:
        build_networks[self._precision](genomes, *self._shape, self.networks, self._scratch)
        return self.networks


def allocate_scratch(genes: int) -> np.ndarray:
    return np.zeros((5, 4 << genes.bit_length()), np.int64)  # a power of two, for NODE_CACHE


@kernel(SINGLE, DOUBLE)
def build_networks(
    genomes: GenomeBatch, inputs: int, outputs: int, networks: NetworkBatch, scratch: Ints2
) -> None:
    """A row of `networks` needs a neuron for each output and gene, and two links for each gene."""
    for i in range(len(genomes.starts) - 1):
        network = Network(networks.neurons[i], networks.links[i])
        genes = genomes.genes[get_gene_slice(genomes, i)]
        networks.sizes[i] = build_network(genes, inputs, outputs, network, scratch)


@routine
def build_network(genes: Genes, inputs: int, outputs: int, network: Network, scratch: Ints2) -> int:
    """Build a genome's network, depth first from the outputs, and return its neuron count.

    Left out are links of weight 0, nodes that reach no output, and nodes that no input reaches.
    An output that feeds another node is built a second time, as a hidden neuron.
    """
    _find_sources(genes, inputs, scratch)
    neuron_count, link_count, root = outputs, 0, 0
    for output in range(outputs):
        depth = 0
        scratch[STACK, 0] = scratch[CURSORS, 0] = root
        while depth >= 0:
            node, i = scratch[STACK, depth], scratch[CURSORS, depth]
            target = genes[node].target if depth else 1 + inputs + output
            while has_target(genes, i, target) and _get_source_row(scratch, i) != UNVISITED:
                i += 1
            if has_target(genes, i, target):
                scratch[CURSORS, depth], depth = i, depth + 1
                scratch[STACK, depth] = scratch[CURSORS, depth] = scratch[SOURCES, i]
                scratch[ROWS, scratch[SOURCES, i]] = UNREACHED  # so that even a cycle terminates
                continue

            neuron, is_reachable = network.neurons[neuron_count if depth else output], False
            neuron.first, neuron.bias = link_count, 0
            for j in range(node, i):
                row = _get_source_row(scratch, j)
                is_reachable |= row != UNREACHED
                if genes[j].source == 0:
                    neuron.bias = genes[j].weight
                elif row != UNREACHED and genes[j].weight != 0:
                    link, link_count = network.links[link_count], link_count + 1
                    link.source = genes[j].source - 1 if row == INPUT else row
                    link.weight = genes[j].weight
            neuron.end = link_count
            if depth:
                neuron.function = genes[node].target_function
                scratch[ROWS, node] = inputs + neuron_count - outputs if is_reachable else UNREACHED
                neuron_count += is_reachable
            else:
                root = i
            depth -= 1
    return neuron_count


@inline
def _find_sources(genes: Genes, inputs: int, scratch: Ints2) -> None:
    # NODE_CACHE is a hash table in which the last writer wins. A hit saves a slow binary search.
    node_cache, mask = scratch[NODE_CACHE], scratch.shape[1] - 1
    for i in range(len(genes) - 1, -1, -1):
        node_cache[unsigned(genes[i].target & mask)] = i
    for i in range(len(genes)):
        scratch[ROWS, i], scratch[SOURCES, i], source = UNVISITED, INPUT, genes[i].source
        if source > inputs:
            node = node_cache[unsigned(source & mask)]
            node = node if has_target(genes, node, source) else find_first_incoming(genes, source)
            scratch[SOURCES, i] = node if has_target(genes, node, source) else UNREACHED


@inline
def _get_source_row(scratch: Ints2, gene: int) -> int:
    """The row of the values in which a gene's source is found."""
    node = scratch[SOURCES, gene]
    return node if node < 0 else scratch[ROWS, node]
