"""The locality gate: which links a CPPN expresses."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, SINGLE, Doubles3, Precision, Reals3
from hyperntm.compiled.elementary import BELOW_HALF
from hyperntm.compiled.jit import inline, unsigned
from hyperntm.compiled.vector import lane_count, load, movemask, store
from hyperntm.encodings.hyperneat.cppn import (
    BLOCK_VECTORS,
    INPUT_COUNT,
    LEO,
    OUTPUT_COUNT,
    QueryBuffers,
    bound_float32_error,
    load_queries,
    query_cppn,
)
from hyperntm.encodings.hyperneat.geometry import Geometry
from hyperntm.network.phenotype import Network, hash_neuron

TILE_WIDTH = DOUBLE.lanes  # sources

Tiles = Annotated[np.ndarray, np.uint32, 2]
TileIndices = Annotated[np.ndarray, np.uint32, 1]
ExpressionMask = Annotated[np.ndarray, np.uint8, 1]  # for each tile, a bit for each expressed link


class Tiling(NamedTuple):
    """The candidate links, in tiles of one target and TILE_WIDTH consecutive sources."""

    tiles: Tiles  # (target, first source // TILE_WIDTH), sorted
    candidates: ExpressionMask  # the links that each tile has; padded to an even count
    sources: Doubles3  # (first source // TILE_WIDTH, xyz, lanes)
    targets: Annotated[np.ndarray, np.float64, 2]
    # (CPPN inputs, pairs of tiles, lanes). It is empty unless `precision` is float32.
    queries: Reals3

    @classmethod
    def build(cls, geometry: Geometry, tiles: np.ndarray, precision: Precision) -> Self:
        sources, targets, fan_in = geometry
        padded = np.pad(sources, ((0, -len(sources) % TILE_WIDTH), (0, 0)))
        tile_sources = DOUBLE.allocate_reals(len(padded) // TILE_WIDTH, 3)
        tile_sources[:] = padded.reshape(-1, TILE_WIDTH, 3).transpose(0, 2, 1)
        rows, columns = tiles.T
        link_counts = np.minimum(fan_in[rows] - TILE_WIDTH * columns, TILE_WIDTH)
        candidates = np.pad((1 << link_counts) - 1, (0, len(tiles) % 2)).astype(np.uint8)
        queries = precision.allocate_reals(
            INPUT_COUNT, len(candidates) // 2 * (precision == SINGLE)
        )
        if queries.size:
            by_tile = queries.reshape(INPUT_COUNT, -1, TILE_WIDTH)[:, : len(tiles)]
            for axis in range(3):
                by_tile[axis], by_tile[3 + axis] = (
                    tile_sources[columns, axis],
                    targets[rows, axis, None],
                )
        return cls(tiles.astype(np.uint32, order="C"), candidates, tile_sources, targets, queries)


@inline
def hash_expression_subnetwork(cppn: Network) -> int:
    """A hash of all that LEO depends on."""
    key = 0
    for i, neuron in enumerate(cppn.neurons):
        if neuron.output_mask >> LEO & 1:
            key += hash_neuron(cppn, neuron, 4 * i + (neuron.function if i >= OUTPUT_COUNT else 0))
    return key & (2**63 - 1)


@inline
def compute_expression_mask(
    cppn: Network,
    tiling: Tiling,
    buffers: QueryBuffers,
    tile_indices: TileIndices,
    expression_mask: ExpressionMask,
) -> None:
    """Mark the links whose LEO >= 0 in float64. `tile_indices` is scratch space.

    Float32 is four times as fast, and decides all tiles but those with a LEO within its error
    bound of 0. The locality seed's links have a LEO of exactly 0.
    """
    count = len(tiling.tiles)
    if lane_count(buffers.block) > TILE_WIDTH:
        count = _screen_tiles(cppn, tiling, buffers, tile_indices, expression_mask)
    else:
        for tile in range(count):
            tile_indices[tile] = tile
    block = buffers.exact_block
    for first in range(0, count, BLOCK_VECTORS):
        chunk = tile_indices[first : min(first + BLOCK_VECTORS, count)]
        for v, tile in enumerate(chunk):
            target, column = tiling.tiles[tile, 0], tiling.tiles[tile, 1]
            for axis in range(3):
                store(block, (axis, v), load(tiling.sources, (column, axis)))
                store(block, (3 + axis, v), tiling.targets[target, axis])
        query_cppn(cppn, LEO, block, len(chunk))
        for v, tile in enumerate(chunk):
            is_expressed = load(block, (len(block) - 1, v)) > BELOW_HALF
            expression_mask[tile] = movemask(is_expressed) & tiling.candidates[tile]


@inline
def _screen_tiles(
    cppn: Network,
    tiling: Tiling,
    buffers: QueryBuffers,
    tile_indices: TileIndices,
    expression_mask: ExpressionMask,
) -> int:
    """Fill the masks in float32. List the uncertain tiles in `tile_indices`; return their count."""
    block, uncertain_count = buffers.block, 0
    error_bound = bound_float32_error(cppn, LEO, buffers.errors)
    for first in range(0, tiling.queries.shape[1], BLOCK_VECTORS):
        vector_count = min(BLOCK_VECTORS, tiling.queries.shape[1] - first)
        load_queries(tiling.queries, first, vector_count, block)
        query_cppn(cppn, LEO, block, vector_count)
        for v in range(vector_count):
            leo = load(block, (len(block) - 1, v))
            expressed, uncertain = movemask(leo > BELOW_HALF), movemask(abs(leo) < error_bound)
            for half in range(2):
                tile, shift = unsigned(2 * (first + v) + half), half * TILE_WIDTH
                expression_mask[tile] = expressed >> shift & tiling.candidates[tile]
                tile_indices[unsigned(uncertain_count)] = tile
                uncertain_count += uncertain >> shift & tiling.candidates[tile] != 0
    return uncertain_count
