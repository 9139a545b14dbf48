"""Parent selection over a (genome, episode) error matrix: lexicase selection (Spector 2012;
Helmuth et al. 2015) and novelty search (Lehman and Stanley 2011).

In lexicase the candidates are a bitset, and an episode's errors are bit planes over the genomes.
Keeping the least error takes one AND for each plane, from the most significant down.
"""

from typing import Annotated

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, SINGLE, Floats, Ints, Ints2, Reals2, Reals3
from hyperntm.compiled.bitplane import (
    LANE_COUNT,
    PLANE_WORDS,
    allocate_planes,
    broadcast_word,
    count_bits,
    has_any_lane,
    load_plane,
    store_plane,
)
from hyperntm.compiled.jit import inline, kernel, unsigned
from hyperntm.compiled.random import below
from hyperntm.compiled.vector import count_trailing_zeros, fma, lane_count, load, splat, store

NEIGHBOR_COUNT = 15
TOURNAMENT_SIZE = 8

_Levels = Annotated[np.ndarray, np.int32, 2]


def select_lexicase(
    errors: np.ndarray, parent_count: int, key: int, max_episodes: int | None = None
) -> np.ndarray:
    """Return the indices of `parent_count` parents, drawn independently.

    Each draw filters the genomes on up to `max_episodes` episodes in random order, keeping those
    with the least error on each, and takes a random survivor. `errors` has shape (genomes,
    episodes) and any real dtype; only the order within a column matters, and NaN is worst.
    The result depends only on that order and on `key`, an int64.
    """
    if errors.ndim != 2 or not errors.size:
        raise ValueError(f"errors: expected a non-empty matrix, got shape {errors.shape}")
    genome_count, episode_count = errors.shape
    is_counts = errors.dtype == np.int32 and errors.min() >= 0
    levels = np.ascontiguousarray(errors) if is_counts else rank_columns(errors)
    block_count = -(-genome_count // LANE_COUNT)
    depths = np.frexp(levels.max(axis=0))[1].astype(np.int64)  # bit lengths
    planes = allocate_planes(episode_count * int(depths.max()) * block_count)
    _transpose_levels[DOUBLE](levels, block_count, np.empty(episode_count, np.int64), planes)
    everyone = np.packbits(np.arange(block_count * LANE_COUNT) < genome_count, bitorder="little")
    parents = np.empty(parent_count, np.int64)
    _draw_parents[DOUBLE](
        planes,
        depths,
        everyone.view(np.int64).reshape(block_count, PLANE_WORDS),
        min(max_episodes or episode_count, episode_count),
        np.array([key], np.int64),
        np.arange(episode_count),
        allocate_planes(block_count),
        parents,
    )
    return parents


def select_novelty(errors: np.ndarray, parent_count: int, key: int) -> np.ndarray:
    """Return the indices of `parent_count` parents, by tournaments on `compute_novelty(errors)`."""
    return select_tournament(compute_novelty(errors), parent_count, key)


def select_tournament(values: np.ndarray, parent_count: int, key: int) -> np.ndarray:
    """Return `parent_count` indices, each of the largest of TOURNAMENT_SIZE random `values`."""
    rng = np.random.default_rng(key % 2**64)
    entrants = rng.integers(len(values), size=(parent_count, TOURNAMENT_SIZE))
    return entrants[np.arange(parent_count), values[entrants].argmax(axis=1)]


def compute_novelty(behaviors: np.ndarray, neighbor_count: int = NEIGHBOR_COUNT) -> np.ndarray:
    """Return each genome's mean Euclidean distance to its `neighbor_count` nearest other genomes.

    `behaviors` holds finite scores or errors, with shape (genomes, episodes). The sums have a
    fixed order, so the result is the same on every CPU. Time is quadratic in the genome count.
    """
    if behaviors.ndim != 2 or not behaviors.size:
        raise ValueError(f"behaviors: expected a non-empty matrix, got shape {behaviors.shape}")
    genome_count, episode_count = behaviors.shape
    novelty = np.zeros(genome_count)
    if genome_count > 1:
        block_count = -(-genome_count // SINGLE.lanes)
        blocks = SINGLE.allocate_reals(block_count, episode_count)
        block_indices, lanes = np.divmod(np.arange(genome_count), SINGLE.lanes)
        blocks[block_indices, :, lanes] = behaviors
        nearest = np.empty(min(neighbor_count, genome_count - 1))
        _compute_novelty[SINGLE](blocks, SINGLE.allocate_reals(block_count), nearest, novelty)
    return novelty


@kernel(SINGLE)
def _compute_novelty(blocks: Reals3, squares: Reals2, nearest: Floats, novelty: Floats) -> None:
    """`blocks` is (blocks, episodes, lanes). `squares` and `nearest` hold squared distances."""
    width, last = lane_count(blocks), len(nearest) - 1
    for genome in range(len(novelty)):
        own_block, own_lane = unsigned(genome // width), unsigned(genome % width)
        for block in range(len(blocks)):
            total = splat(blocks, 0.0)
            for episode in range(blocks.shape[1]):
                difference = load(blocks, (block, episode)) - blocks[own_block, episode, own_lane]
                total = fma(difference, difference, total)
            store(squares, block, total)
        for index in range(len(nearest)):
            nearest[index] = np.inf
        for other in range(len(novelty)):
            square, index = squares[unsigned(other // width), unsigned(other % width)], last
            if square < nearest[last] and other != genome:  # an insertion sort step
                while index and nearest[index - 1] > square:
                    nearest[index], index = nearest[index - 1], index - 1
                nearest[index] = square
        for nearest_square in nearest:
            novelty[genome] += np.sqrt(nearest_square) / len(nearest)


def rank_columns(errors: np.ndarray) -> np.ndarray:
    """Return each column's dense ranks as int32, which `select_lexicase` need not rank again."""
    ranks = [np.unique(column, return_inverse=True)[1] for column in errors.T]
    return np.column_stack(ranks).astype(np.int32)


@kernel(DOUBLE)
def _transpose_levels(levels: _Levels, block_count: int, words: Ints, planes: Ints2) -> None:
    """Fill `planes`, ordered by episode, bit and block of LANE_COUNT genomes."""
    genome_count, episode_count = levels.shape
    depth = len(planes) // (episode_count * block_count)
    for word in range((genome_count + 63) // 64):
        for bit in range(depth):
            for episode in range(episode_count):
                words[episode] = 0
            for lane in range(min(64, genome_count - 64 * word)):
                row = levels[64 * word + lane]
                for episode in range(episode_count):
                    words[episode] |= (row[episode] >> bit & 1) << lane
            for episode in range(episode_count):
                index = (episode * depth + bit) * block_count + word // PLANE_WORDS
                planes[index, word % PLANE_WORDS] = words[episode]


@kernel(DOUBLE)
def _draw_parents(
    planes: Ints2,
    depths: Ints,
    everyone: Ints2,
    filter_count: int,
    rng: Ints,
    order: Ints,
    candidates: Ints2,
    parents: Ints,
) -> None:
    block_count, episode_stride = len(everyone), len(planes) // len(order)
    for parent in range(len(parents)):
        for block in range(block_count):
            store_plane(candidates, block, load_plane(everyone, block))
        for index in range(filter_count):
            other = unsigned(index + below(rng, len(order) - index))  # a Fisher-Yates step
            episode = order[other]
            order[other], order[index] = order[index], episode
            for bit in range(depths[episode] - 1, -1, -1):
                _keep_clear_lanes(candidates, planes, episode * episode_stride + bit * block_count)
        parents[parent] = _draw_lane(candidates, rng)


@inline
def _keep_clear_lanes(candidates: Ints2, planes: Ints2, start: int) -> None:
    """Keep the candidates whose bit is clear, unless there are none. The outcome is too random
    for a branch predictor, so it is applied as a mask."""
    remaining = broadcast_word(0)
    for block in range(len(candidates)):
        remaining |= load_plane(candidates, block) & ~load_plane(planes, start + block)
    applies = broadcast_word(-np.int64(has_any_lane(remaining)))
    for block in range(len(candidates)):
        removed = load_plane(planes, start + block) & applies
        store_plane(candidates, block, load_plane(candidates, block) & ~removed)


@inline
def _draw_lane(candidates: Ints2, rng: Ints) -> int:
    total = 0
    for index in range(candidates.size):
        total += count_bits(candidates[index // PLANE_WORDS, index % PLANE_WORDS])
    rank, index, word = below(rng, total), 0, candidates[0, 0]
    while rank >= count_bits(word):
        rank -= count_bits(word)
        index += 1
        word = candidates[index // PLANE_WORDS, index % PLANE_WORDS]
    for _ in range(rank):
        word &= word - 1
    return 64 * index + count_trailing_zeros(word)
