"""Finding the few links that a large substrate may have, without querying every pair.

Interval arithmetic bounds LEO over a block of sources by a block of targets. Blocks that are
provably unexpressed are dropped, and the rest are split in four until they are one tile wide.
"""

import numpy as np

from hyperntm.compiled.elementary import BELOW_HALF, STEEPNESS
from hyperntm.encodings.hyperneat.cppn import (
    BIPOLAR_SIGMOID,
    GAUSSIAN,
    INPUT_COUNT,
    LEO,
    LINEAR,
    OUTPUT_COUNT,
)
from hyperntm.encodings.hyperneat.expression import TILE_WIDTH
from hyperntm.encodings.hyperneat.geometry import Geometry
from hyperntm.network.phenotype import Network
from hyperntm.validation.errors import InputError

MAX_LINKS = 50_000_000
MAX_QUERIES = 4 * MAX_LINKS
# Rounding is monotonic, so sums taken in the decoder's order need no margin. Functions do:
# NumPy's and ours each err by a few units in the last place of a value that is at most 1.
MARGIN = 2e-15
MAX_INTERVALS_PER_CHUNK = 2**21

Interval = tuple[np.ndarray, np.ndarray]


def list_all_tiles(geometry: Geometry) -> np.ndarray:
    columns = np.arange(0, len(geometry.sources), TILE_WIDTH)
    return np.argwhere(columns < geometry.fan_in[:, None])


def find_expressed_tiles(cppn: Network, geometry: Geometry) -> np.ndarray:
    """Those of `list_all_tiles` in which this CPPN may express a link."""
    sources, targets, fan_in = geometry
    blocks: np.ndarray = np.zeros((1, 2), np.int64)  # (target block, source block)
    size = max(TILE_WIDTH, 1 << (max(len(sources), len(targets)) - 1).bit_length())
    while True:
        low, high = _bound_blocks(cppn, geometry, blocks, size)
        rows, columns = (blocks * size).T
        min_fan_in = np.minimum.reduceat(fan_in, np.arange(0, len(targets), size))[blocks[:, 0]]
        area = np.minimum(size, len(targets) - rows) * np.clip(min_fan_in - columns, 0, size)
        if (certain_count := area[low > BELOW_HALF].sum()) > MAX_LINKS:
            raise build_density_error(f"at least {certain_count:,}")
        blocks = blocks[high > BELOW_HALF]
        if len(blocks) * TILE_WIDTH**2 > MAX_QUERIES:
            raise build_density_error(f"up to {area[high > BELOW_HALF].sum():,}")
        if size == TILE_WIDTH:
            break
        size //= 2
        blocks = (2 * blocks[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2)
        blocks = blocks[(blocks * size < (len(targets), len(sources))).all(axis=1)]

    rows = (TILE_WIDTH * blocks[:, :1] + np.arange(TILE_WIDTH)).ravel()
    columns = blocks[:, 1].repeat(TILE_WIDTH)
    exists = TILE_WIDTH * columns < np.pad(fan_in, (0, TILE_WIDTH))[rows]
    return np.column_stack(np.divmod(np.sort((rows << 32 | columns)[exists]), 2**32))


def build_density_error(links: str) -> InputError:
    return InputError(f"this network has {links} links at this size; the limit is {MAX_LINKS:,}")


def _bound_blocks(cppn: Network, geometry: Geometry, blocks: np.ndarray, size: int) -> Interval:
    sources, targets = (_compute_bounding_boxes(points, size) for points in geometry[:2])
    parts = np.array_split(blocks, 1 + len(blocks) * len(cppn.neurons) // MAX_INTERVALS_PER_CHUNK)
    bounds = [_bound_leo(cppn, [*sources[..., p[:, 1]], *targets[..., p[:, 0]]]) for p in parts]
    low, high = np.hstack(bounds)
    return low, high


def _compute_bounding_boxes(points: np.ndarray, size: int) -> np.ndarray:
    """(xyz, low and high, blocks) of each `size` consecutive points."""
    starts = np.arange(0, len(points), size)
    bounds = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    return np.array(bounds).transpose(2, 0, 1)


def _bound_leo(cppn: Network, inputs: list[np.ndarray]) -> np.ndarray:
    """LEO's sum, before its sigmoid. Every value is an array of (low and high, blocks)."""
    values = dict(enumerate(inputs))

    def bound_sum(neuron: np.void) -> np.ndarray:
        bounds = np.full(inputs[0].shape, neuron["bias"])
        for source, weight in cppn.links[neuron["first"] : neuron["end"]].tolist():
            bounds += weight * values[source][:: 1 if weight > 0 else -1]
        return bounds

    for row, neuron in enumerate(cppn.neurons[OUTPUT_COUNT:], INPUT_COUNT):
        if neuron["output_mask"] >> LEO & 1:
            low, high = _bound_function(neuron["function"], bound_sum(neuron))
            values[row] = np.array([low, high])
    return bound_sum(cppn.neurons[LEO])


def _bound_function(function: int, x: np.ndarray) -> Interval:
    if function == LINEAR:
        low, high = x.clip(-1, 1)
        return low, high
    if function == BIPOLAR_SIGMOID:
        low, high = np.tanh(STEEPNESS / 2 * x)
    elif function == GAUSSIAN:
        farthest, nearest = abs(x).max(axis=0), np.clip(0, *x)
        low, high = np.exp(-((2.5 * np.array([farthest, nearest])) ** 2))
    else:
        ends = np.sin(2 * x)
        low = np.where(_contains_angle(2 * x, -np.pi / 2), -1, ends.min(axis=0))
        high = np.where(_contains_angle(2 * x, np.pi / 2), 1, ends.max(axis=0))
    return low - MARGIN, high + MARGIN


def _contains_angle(angles: np.ndarray, angle: float) -> np.ndarray:
    """Whether an interval may contain `angle`, modulo 2 pi."""
    low, high = (angles - angle) / (2 * np.pi)
    tolerance = 1e-12 * (1 + abs(low) + abs(high))
    return np.ceil(low - tolerance) <= high + tolerance
