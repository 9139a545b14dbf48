"""The rollout kernels: run a batch of episodes, and count each episode's errors."""

from typing import Annotated, NamedTuple

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Ints, Ints2
from hyperntm.compiled.bitplane import (
    PLANE_WORDS,
    Plane,
    broadcast_word,
    has_any_lane,
    load_plane,
    store_plane,
)
from hyperntm.compiled.jit import inline, kernel, routine, unsigned
from hyperntm.encodings.cgp.analysis import ActiveGraph, mark_active_nodes
from hyperntm.encodings.cgp.circuit import CircuitGenes, PopulationGenes
from hyperntm.encodings.cgp.layout import Topology
from hyperntm.encodings.cgp.program import Program, decode_program, hash_active_graph
from hyperntm.rollout.bitsliced.arithmetic import (
    LOW_PLANE_COUNT,
    add_differences,
    clear_planes,
    increment_high,
    increment_low,
)
from hyperntm.rollout.bitsliced.machine import reset_machine, step_machine
from hyperntm.rollout.bitsliced.packing import FIRST_INPUT, LIVE, SCORED, EpisodeBatch
from hyperntm.rollout.bitsliced.tape import BitslicedTapes

ERROR_PLANE_COUNT = 40  # a batch that could overflow this does not fit in memory
MAX_ERROR_COUNT = 2**31 - 1

ErrorMatrix = Annotated[np.ndarray, np.int32, 2]  # (genomes, LANE_COUNT)


class CircuitBuffers(NamedTuple):
    graph: ActiveGraph
    program: Program
    signals: Ints2  # (slots, words)
    tapes: BitslicedTapes
    error_planes: Ints2  # (ERROR_PLANE_COUNT, words): the bit-sliced error counts
    output_slot: int


class ErrorCache(NamedTuple):
    """A direct-mapped cache of one batch's error counts, keyed by the active graph's hash."""

    keys: Ints  # (entries,), a power of two; -1 where empty
    errors: ErrorMatrix  # (entries, LANE_COUNT)


@routine
def _run_batch(
    program: Program,
    signals: Ints2,
    tapes: BitslicedTapes,
    batch: EpisodeBatch,
    output_slot: int,
    error_planes: Ints2,
) -> None:
    planes, zeros = batch.planes, broadcast_word(0)
    clear_planes(error_planes, 0, len(error_planes))
    low, high = (zeros, zeros, zeros), error_planes[LOW_PLANE_COUNT:]
    first_target = FIRST_INPUT + batch.input_plane_count
    for step in range(batch.step_count):
        start = step * (first_target + batch.output_count)
        for slot in range(batch.input_plane_count):
            store_plane(signals, slot, load_plane(planes, start + FIRST_INPUT + slot))
        step_machine(program, signals, tapes, load_plane(planes, start + LIVE))
        scored, targets = load_plane(planes, start + SCORED), start + first_target
        if not has_any_lane(scored):
            continue
        if batch.is_one_hot:
            correct = _match_one_hot(signals, output_slot, planes, targets, batch.output_count)
            low, carry = increment_low(low, scored & ~correct)
            increment_high(high, carry)
        else:
            low = add_differences(
                low, high, scored, signals, output_slot, planes, targets, batch.output_count
            )
    store_plane(error_planes, 0, low[0])
    store_plane(error_planes, 1, low[1])
    store_plane(error_planes, 2, low[2])


@inline
def _match_one_hot(
    signals: Ints2, output_slot: int, planes: Ints2, first_target: int, output_count: int
) -> Plane:
    """The lanes whose first set output, or output 0 if none is set, is the target."""
    answered = correct = broadcast_word(0)
    for channel in range(output_count):
        output = load_plane(signals, output_slot + channel)
        correct |= output & ~answered & load_plane(planes, first_target + channel)
        answered |= output
    return correct | ~answered & load_plane(planes, first_target)


@routine
def _unpack_errors(error_planes: Ints2, errors: ErrorMatrix, row: int) -> None:
    """Transpose the counts to `errors[row]`, saturating at MAX_ERROR_COUNT."""
    counts = errors[row]
    for lane in range(len(counts)):
        counts[lane] = 0
    for bit in range(len(error_planes)):
        value = 1 << bit if bit < 31 else MAX_ERROR_COUNT
        for index in range(PLANE_WORDS):
            word = error_planes[bit, index]
            if word:
                for lane in range(64):
                    counts[unsigned(64 * index + lane)] |= -(word >> lane & 1) & value


@kernel(DOUBLE)
def score_population(
    topology: Topology,
    population: PopulationGenes,
    batch: EpisodeBatch,
    buffers: CircuitBuffers,
    cache: ErrorCache,
    errors: ErrorMatrix,
) -> int:
    """Fill `errors`, and return the number of rollouts: the genomes that `cache` did not hold."""
    graph, program, signals, tapes, error_planes, output_slot = buffers
    rollout_count = 0
    for index in range(len(population)):
        genes = population[index]
        mark_active_nodes(topology, genes, graph, False)
        key = hash_active_graph(topology, genes, graph)
        entry = key & (len(cache.keys) - 1)
        if cache.keys[entry] != key:
            decode_program(topology, genes, graph, program)
            reset_machine(program, signals, tapes)
            _run_batch(program, signals, tapes, batch, output_slot, error_planes)
            _unpack_errors(error_planes, cache.errors, entry)
            cache.keys[entry] = key
            rollout_count += 1
        source, target = cache.errors[entry], errors[index]
        for lane in range(len(target)):
            target[lane] = source[lane]
    return rollout_count


@kernel(DOUBLE)
def load_genome(
    topology: Topology, genes: CircuitGenes, buffers: CircuitBuffers, runs_all: bool
) -> None:
    """Decode `genes`, with its inactive parts if `runs_all`, and reset the machine."""
    mark_active_nodes(topology, genes, buffers.graph, runs_all)
    decode_program(topology, genes, buffers.graph, buffers.program)
    reset_machine(buffers.program, buffers.signals, buffers.tapes)


@kernel(DOUBLE)
def continue_rollout(batch: EpisodeBatch, buffers: CircuitBuffers) -> None:
    """Run the steps of `batch` from the machine's current state."""
    _, program, signals, tapes, error_planes, output_slot = buffers
    _run_batch(program, signals, tapes, batch, output_slot, error_planes)
