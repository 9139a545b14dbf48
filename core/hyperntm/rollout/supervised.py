"""Running supervised episodes, and scoring them."""

from typing import NamedTuple

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, SINGLE, Floats, Integers, Ints, Reals2, Reals3
from hyperntm.compiled.elementary import BELOW_HALF, compute_rank_key, mean, sigmoid
from hyperntm.compiled.jit import inline, kernel, unsigned
from hyperntm.compiled.vector import (
    Vector,
    fma,
    gather,
    lane_count,
    load,
    maximum,
    movemask,
    splat,
    store,
    where,
)
from hyperntm.network.groups import store_group_sums
from hyperntm.network.lookup import look_up_activation
from hyperntm.network.phenotype import Network, NetworkBatch, get_network
from hyperntm.rollout.batches import (
    FLAG_COUNT,
    HAS_INPUT,
    IDLE_ROW,
    IS_SCORED,
    Schedule,
    StepTable,
)
from hyperntm.rollout.controller import (
    RolloutState,
    access_memory,
    compute_hidden_activations,
    find_readers,
    index_internal_links,
    reset_state,
)
from hyperntm.rollout.heads import fill_output_table
from hyperntm.rollout.score_cache import ScoreCache, hash_network
from hyperntm.rollout.stream import StreamSampler, sample_schedule

BY_ERROR, BY_THRESHOLD, BY_ARGMAX = range(3)


class Scoring(NamedTuple):
    """How a step is scored.

    BY_ERROR: a bit scores `1 - slope * |error|`, a vector by its bits' mean above `floor`.
    BY_THRESHOLD: the proportion of outputs on the same side of 0.5 as their targets.
    BY_ARGMAX: the target of the first largest output.
    """

    rule: int
    slope: float = 0.0
    floor: float = 0.0


SCORINGS = {
    "bit": Scoring(BY_ERROR, 4.0),
    "vector": Scoring(BY_ERROR, 1.0, 0.25),
    "linear": Scoring(BY_ERROR, 1.0),
}


class ScheduledEpisodes(NamedTuple):
    table: StepTable
    schedule: Schedule
    sampler: StreamSampler  # unless it has no episodes, it fills `schedule` for each network
    cache: ScoreCache  # one slot is only scratch space


@kernel(SINGLE, DOUBLE)
def run_supervised_episodes(
    networks: NetworkBatch,
    state: RolloutState,
    episodes: ScheduledEpisodes,
    episode_seeds: Ints,
    scoring: Scoring,
    scratch: Reals2,  # (2 * task outputs + GROUP_SIZE - 1, lanes): a step's targets and outputs
    lane_scores: Reals3,  # (networks, batches, lanes): receives the score of each episode
    totals: Floats,  # receives each network's sum over the episodes
) -> None:
    table, schedule, sampler, cache = episodes
    for n in range(len(totals)):
        network, slot, is_cached = get_network(networks, n), 0, False
        if len(sampler.episode_lengths):
            sample_schedule(sampler, episode_seeds[n], table.stride, schedule)
        elif len(cache.hashes) > 1:
            network_hash = hash_network(network)
            slot = network_hash % len(cache.hashes)
            is_cached, cache.hashes[slot] = cache.hashes[slot] == network_hash, network_hash
        scores, total = cache.lane_scores[slot], 0.0
        if not is_cached:
            _run_network(network, state, table, schedule, scoring, scratch, scores)
        for batch in range(len(scores)):
            store(lane_scores, (n, batch), load(scores, batch))
            for lane in range(lane_count(scores)):
                total += scores[unsigned(batch), unsigned(lane)]
        totals[n] = total


@inline
def _run_network(
    network: Network,
    state: RolloutState,
    table: StepTable,
    schedule: Schedule,
    scoring: Scoring,
    scratch: Reals2,
    scores: Reals2,  # (batches, lanes)
) -> None:
    layout, heads = state.layout, state.heads
    task_inputs, task_outputs = layout.task_inputs, layout.task_outputs
    index_internal_links(network, state, task_inputs if len(table.words) else 0)
    outputs_read, others_read = find_readers(network, state)
    has_table = scoring.rule == BY_ERROR and fill_output_table(
        heads, state.tapes, network, layout, state.output_table
    )
    for batch in range(len(scores)):
        reset_state(state)
        total = count = splat(scratch, 0.0)
        step_count, first_scored = schedule.steps[batch], schedule.first_scored[batch]
        for step in range(0 if outputs_read else first_scored, step_count):
            rows = schedule.rows[unsigned(batch), unsigned(step)]
            word = _load_first_word(table, rows)
            is_scored = word & (1 << IS_SCORED) > 0
            inputs_are_zero = not movemask(word & (1 << HAS_INPUT) > 0)
            if not inputs_are_zero:
                _unpack_channels(table, rows, word, FLAG_COUNT, task_inputs, state.values)
            compute_hidden_activations(network, state, inputs_are_zero)
            if step >= first_scored and movemask(is_scored):
                _unpack_channels(table, rows, word, FLAG_COUNT + task_inputs, task_outputs, scratch)
                score = _score_step(state, inputs_are_zero, has_table, scratch, scoring)
                total += where(is_scored, score, 0.0)
                count += where(is_scored, 1.0, 0.0)
            if outputs_read and step + 1 < step_count:
                reads = others_read or step + 1 >= first_scored
                access_memory(network, state, load(rows, 0) > IDLE_ROW, inputs_are_zero, reads)
        store(scores, batch, total / maximum(count, 1.0))


@inline
def _score_step(
    state: RolloutState, inputs_are_zero: bool, has_table: bool, scratch: Reals2, scoring: Scoring
) -> Vector:
    task_outputs, sums = state.layout.task_outputs, scratch[state.layout.task_outputs :]
    if not has_table:  # in a loop separate from the sums, the sigmoids' latencies overlap
        store_group_sums(state.groups, 0, task_outputs, state.values, inputs_are_zero, sums)
    if scoring.rule == BY_ARGMAX:
        return _score_by_argmax(scratch, task_outputs)
    if scoring.rule == BY_THRESHOLD:
        return _score_by_threshold(scratch, task_outputs)
    total = splat(scratch, 0.0)
    if has_table:
        for i in range(task_outputs):
            output = look_up_activation(state.output_table, i, state.values, False)
            total += _score_output(output, load(scratch, i), scoring)
    else:
        for i in range(task_outputs):
            total += _score_output(sigmoid(load(sums, i)), load(scratch, i), scoring)
    return maximum(mean(total, task_outputs) - scoring.floor, 0.0) * (1 / (1 - scoring.floor))


@inline
def _score_output(output: Vector, target: Vector, scoring: Scoring) -> Vector:
    return maximum(fma(abs(output - target), -scoring.slope, 1.0), 0.0)


@inline
def _score_by_argmax(scratch: Reals2, task_outputs: int) -> Vector:
    score, best = splat(scratch, 0.0), splat(scratch, -np.inf)
    for i in range(task_outputs):
        rank_key = compute_rank_key(load(scratch, task_outputs + i))
        score, best = where(rank_key > best, load(scratch, i), score), maximum(best, rank_key)
    return score


@inline
def _score_by_threshold(scratch: Reals2, task_outputs: int) -> Vector:
    total = splat(scratch, 0.0)
    for i in range(task_outputs):
        target = where(load(scratch, i) >= 0.5, 1.0, 0.0)
        total += where(load(scratch, task_outputs + i) > BELOW_HALF, target, 1.0 - target)
    return total / task_outputs


@inline
def _load_first_word(table: StepTable, rows: Integers) -> Vector:
    """The bits with which each lane's row begins; of a row of floats, only its flags."""
    if len(table.words):
        return gather(table.words, 0, rows)
    is_scored = gather(table.floats, IS_SCORED, rows)
    has_input = gather(table.floats, HAS_INPUT, rows)
    return where(is_scored > 0.0, 1 << IS_SCORED, 0) | where(has_input > 0.0, 1 << HAS_INPUT, 0)


@inline
def _unpack_channels(
    table: StepTable, rows: Integers, word: Vector, first: int, count: int, destination: Reals2
) -> None:
    """Put `count` channels from `first` on in `destination`. `word` is each row's first."""
    if not len(table.words):
        for i in range(count):
            store(destination, i, gather(table.floats, first + i, rows))
        return
    start = 0
    while start < count:  # one iteration for each word
        index, offset = (first + start) >> 5, (first + start) & 31
        bits, bit = gather(table.words, index, rows) if index else word, splat(rows, 1 << offset)
        for i in range(start, min(start + 32 - offset, count)):
            store(destination, i, where(bits & bit == bit, 1.0, 0.0))
            bit += bit
        start += 32 - offset
