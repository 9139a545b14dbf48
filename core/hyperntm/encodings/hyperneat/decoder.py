"""From a CPPN to a controller: first which links exist, then the weights of only those."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import (
    DOUBLE,
    SINGLE,
    Integers,
    Ints,
    Ints2,
    Precision,
    Reals,
    Reals2,
    Reals3,
    allocate_counters,
)
from hyperntm.compiled.elementary import ABOVE_HALF, BELOW_HALF, clip
from hyperntm.compiled.jit import inline, kernel, routine, unsigned
from hyperntm.compiled.vector import (
    Vector,
    count_trailing_zeros,
    gather,
    lane_count,
    load,
    maximum,
    store,
    where,
)
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.cppn import (
    BIAS,
    BLOCK_VECTORS,
    INPUT_COUNT,
    OUTPUT_COUNT,
    WEIGHT,
    QueryBuffers,
    bipolar_sigmoid,
    load_queries,
    mark_output_dependencies,
    query_cppn,
)
from hyperntm.encodings.hyperneat.expression import (
    TILE_WIDTH,
    ExpressionMask,
    TileIndices,
    Tiles,
    Tiling,
    compute_expression_mask,
    hash_expression_subnetwork,
)
from hyperntm.encodings.hyperneat.geometry import Geometry
from hyperntm.encodings.hyperneat.pruning import MAX_LINKS, build_density_error
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.operations import get_gene_slice
from hyperntm.network.construction import allocate_scratch, build_network
from hyperntm.network.phenotype import Network, NetworkBatch, get_link_dtype, get_neuron_dtype

MASK_CACHE_BYTES = 2**21
WEIGHT_THRESHOLD, WEIGHT_SCALE = 0.2, 12.5


class Pairs(NamedTuple):
    """Queries, by node number. Both arrays are padded to whole vectors."""

    sources: Integers
    targets: Integers
    # The coordinates of one block of them. Most controllers have no more, and share their pairs.
    queries: Reals3  # (CPPN inputs, BLOCK_VECTORS, lanes)
    loaded: Ints  # (1,): the index of that block's first pair, or -1

    @classmethod
    def allocate(cls, precision: Precision, count: int) -> Self:
        sources, targets = precision.allocate_integers(2, -(-count // precision.lanes))
        queries, loaded = precision.allocate_reals(INPUT_COUNT, BLOCK_VECTORS), allocate_counters(1)
        loaded[0] = -1
        return cls(sources.ravel(), targets.ravel(), queries, loaded)


class Substrate(NamedTuple):
    tiling: Tiling
    sources: Reals2  # (xyz, the sources and then those of the bias queries)
    targets: Reals2
    biases: Pairs
    has_linear_outputs: bool

    @classmethod
    def build(
        cls, geometry: Geometry, tiles: np.ndarray, machine: MachineSettings, precision: Precision
    ) -> Self:
        sources, targets, _ = geometry
        bias_sources = targets if machine.bias_query == "self" else np.zeros_like(targets)
        biases = Pairs.allocate(precision, len(targets))
        biases.targets[: len(targets)] = range(len(targets))
        biases.sources[:] = len(sources) + biases.targets
        return cls(
            Tiling.build(geometry, tiles, precision),
            np.vstack([sources, bias_sources]).T.astype(precision.real, order="C"),
            targets.T.astype(precision.real, order="C"),
            biases,
            machine.cppn_output == "linear",
        )


class Workspace(NamedTuple):
    neurons: Annotated[np.ndarray, get_neuron_dtype(DOUBLE), 1]  # of the CPPN
    links: Annotated[np.ndarray, get_link_dtype(DOUBLE), 1]
    scratch: Ints2
    buffers: QueryBuffers
    tile_indices: TileIndices
    weights: Reals
    # Related genomes often share LEO's subnetwork, so expression masks are cached by its hash.
    cached_hashes: Ints  # (slots,)
    cached_masks: Annotated[np.ndarray, np.uint8, 2]  # (slots, tiles)
    current_mask: ExpressionMask  # the mask from which `pairs` and `ends` were built
    pairs: Pairs
    ends: Ints  # for each target, the end index of its pairs

    @classmethod
    def allocate(cls, precision: Precision, substrate: Substrate, genes: int, links: int) -> Self:
        tiles = len(substrate.tiling.candidates)
        slots = 1 + MASK_CACHE_BYTES // (tiles + 64)
        return cls(
            np.empty(OUTPUT_COUNT + genes + 1, get_neuron_dtype(DOUBLE)),
            np.empty(2 * genes, get_link_dtype(DOUBLE)),
            allocate_scratch(genes),
            QueryBuffers.allocate(precision, genes),
            np.empty(tiles, np.uint32),
            precision.allocate_reals(BLOCK_VECTORS).ravel(),
            np.full(slots, -1),
            np.empty((slots, tiles), np.uint8),
            np.zeros(tiles, np.uint8),
            Pairs.allocate(precision, links),
            allocate_counters(len(substrate.tiling.targets)),
        )


class SubstrateDecoder:
    """Decodes CPPNs onto the given `tiles` of a substrate."""

    def __init__(
        self,
        machine: MachineSettings,
        geometry: Geometry,
        tiles: np.ndarray,
        precision: Precision,
        batch_size: int,
        max_genes: int,
    ) -> None:
        link_count = min(TILE_WIDTH * len(tiles), MAX_LINKS)
        self.networks = NetworkBatch.allocate(
            precision, batch_size, len(geometry.targets), link_count
        )
        self._precision = precision
        self._substrate = Substrate.build(geometry, tiles, machine, precision)
        self._workspace = Workspace.allocate(precision, self._substrate, max_genes, link_count)

    def decode(self, genomes: GenomeBatch) -> NetworkBatch:
        decode = decode_networks[self._precision]
        if not decode(genomes, self._substrate, self.networks, self._workspace):
            raise build_density_error(f"more than {MAX_LINKS:,}")
        return self.networks


@kernel(SINGLE, DOUBLE)
def decode_networks(
    genomes: GenomeBatch, substrate: Substrate, networks: NetworkBatch, workspace: Workspace
) -> bool:
    """Decode each genome into a row of `networks`. False if one has too many links for it."""
    tiling, current_mask = substrate.tiling, workspace.current_mask
    cppn_buffers = Network(workspace.neurons, workspace.links)
    for n in range(len(genomes.starts) - 1):
        genes = genomes.genes[get_gene_slice(genomes, n)]
        size = build_network(genes, INPUT_COUNT, OUTPUT_COUNT, cppn_buffers, workspace.scratch)
        cppn = Network(workspace.neurons[:size], workspace.links)
        mark_output_dependencies(cppn)
        subnetwork_hash = hash_expression_subnetwork(cppn)
        slot = subnetwork_hash % len(workspace.cached_hashes)
        mask = workspace.cached_masks[slot]
        if workspace.cached_hashes[slot] != subnetwork_hash:
            workspace.cached_hashes[slot] = subnetwork_hash
            compute_expression_mask(cppn, tiling, workspace.buffers, workspace.tile_indices, mask)
        has_changed = _update_mask(current_mask, mask)
        if has_changed and not _list_pairs(tiling.tiles, mask, workspace.pairs, workspace.ends):
            return False
        networks.sizes[n] = len(workspace.ends)
        _query_weights(cppn, substrate, workspace, Network(networks.neurons[n], networks.links[n]))
    return True


@routine
def _update_mask(current: np.ndarray, expression_mask: np.ndarray) -> bool:
    """Copy `expression_mask` into `current`, and return whether they differed."""
    changes = 0
    for i in range(len(expression_mask)):
        changes |= current[i] ^ expression_mask[i]
        current[i] = expression_mask[i]
    return changes != 0


@routine
def _list_pairs(tiles: Tiles, expression_mask: np.ndarray, pairs: Pairs, ends: Ints) -> bool:
    tile = count = 0
    pairs.loaded[0] = -1
    for target in range(len(ends)):
        while tile < len(tiles) and tiles[unsigned(tile), 0] == target:
            expressed = np.int64(expression_mask[unsigned(tile)])
            while expressed:
                if count == len(pairs.sources):
                    return False
                source = TILE_WIDTH * tiles[unsigned(tile), 1] + count_trailing_zeros(expressed)
                pairs.sources[unsigned(count)] = source
                pairs.targets[unsigned(count)] = target
                expressed, count = expressed & (expressed - 1), count + 1
            tile += 1
        ends[target] = count
    return True


@routine
def _query_weights(
    cppn: Network, substrate: Substrate, workspace: Workspace, controller: Network
) -> None:
    """Query the weight of every listed pair, and for the bias of every target."""
    block, ends = workspace.buffers.block, workspace.ends
    last = len(block) - 1
    for output in range(BIAS + 1):
        pairs = workspace.pairs if output == WEIGHT else substrate.biases
        count = ends[-1] if output == WEIGHT else len(ends)
        for first in range(0, count, BLOCK_VECTORS * lane_count(block)):
            end = min(first + BLOCK_VECTORS * lane_count(block), count)
            vectors = -((first - end) // lane_count(block))
            if pairs.loaded[0] != first:
                _gather_queries(substrate, pairs, first, vectors)
            load_queries(pairs.queries, 0, vectors, block)
            query_cppn(cppn, output, block, vectors)
            for v in range(vectors):
                total = load(block, (last, v))
                weights = _rescale_weight(total, output == WEIGHT, substrate.has_linear_outputs)
                store(workspace.weights, v * lane_count(block), weights)
            if output == WEIGHT:
                for i in range(first, end):
                    link = controller.links[unsigned(i)]
                    link.source = pairs.sources[unsigned(i)]
                    link.weight = workspace.weights[unsigned(i - first)]
            else:
                for i in range(first, end):
                    neuron = controller.neurons[unsigned(i)]
                    neuron.first, neuron.end = ends[unsigned(i - 1)] if i else 0, ends[unsigned(i)]
                    neuron.bias = workspace.weights[unsigned(i - first)]


@inline
def _gather_queries(substrate: Substrate, pairs: Pairs, first: int, vector_count: int) -> None:
    pairs.loaded[0] = first
    for v in range(vector_count):
        start = first + v * lane_count(pairs.queries)
        for axis in range(3):
            store(
                pairs.queries, (axis, v), gather(substrate.sources[axis], 0, pairs.sources[start:])
            )
            target = gather(substrate.targets[axis], 0, pairs.targets[start:])
            store(pairs.queries, (3 + axis, v), target)


@inline
def _rescale_weight(total: Vector, flips_sign: bool, is_linear: bool) -> Vector:
    """The weight for an output's sum. Below the threshold it is 0, unless `flips_sign`."""
    activation = clip(total, -1.0, 1.0) if is_linear else bipolar_sigmoid(total)
    magnitude = (abs(activation) - WEIGHT_THRESHOLD) * WEIGHT_SCALE
    if not flips_sign:
        magnitude = maximum(magnitude, 0.0)
    # The sign comes from the sum, because float32's sigmoid is flat over a wider range around 0.
    return where(total > ABOVE_HALF, magnitude, where(total > BELOW_HALF, 0.0, -magnitude))
