"""Interactive episodes: the controller steps in all lanes at once, the task lane by lane.

A task's step is called by its address, so that this is compiled once for all tasks.
"""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from hyperntm.compiled.arrays import DOUBLE, SINGLE, Floats, Integers2, Ints2, Precision, Reals2
from hyperntm.compiled.elementary import sigmoid
from hyperntm.compiled.jit import inline, kernel, unsigned
from hyperntm.compiled.vector import count_trailing_zeros, lane_count, load, movemask, store
from hyperntm.memory.spec import ChannelLayout
from hyperntm.network.phenotype import Network, NetworkBatch, get_network
from hyperntm.rollout.controller import (
    RolloutState,
    access_memory,
    compute_hidden_activations,
    compute_net_input,
    index_internal_links,
    reset_state,
)
from hyperntm.tasks.environment import (
    CHANNELS_TYPE,
    INVALID_INPUT,
    OK,
    STEP_LIMIT_EXCEEDED,
    STEP_RESULT_TYPE,
    CompiledEnvironment,
)

Floats2 = Annotated[np.ndarray, np.float64, 2]


class InitialStates(NamedTuple):
    """Episodes as the task's `reset` leaves them, one in each row."""

    worlds: Ints2  # the words of a record that only the task's code can read
    inputs: Floats2


class RolloutBuffers(NamedTuple):
    """Scratch space for one batch of episodes."""

    worlds: Ints2  # (lanes, words)
    inputs: Floats2  # (lanes, channels)
    outputs: Floats  # (lanes, channels), flat
    output_vectors: Floats2  # the same memory
    sums: Reals2  # (1, lanes)
    is_active: Integers2  # (1, lanes)

    @classmethod
    def allocate(cls, precision: Precision, layout: ChannelLayout, word_count: int) -> Self:
        vectors = DOUBLE.allocate_reals(layout.task_outputs * precision.lanes // DOUBLE.lanes)
        return cls(
            np.zeros((precision.lanes, word_count), np.int64),
            np.zeros((precision.lanes, layout.task_inputs)),
            vectors.reshape(-1),
            vectors,
            precision.allocate_reals(1),
            precision.allocate_integers(1),
        )


@kernel(SINGLE, DOUBLE)
def run_interactive_episodes(
    networks: NetworkBatch,
    state: RolloutState,
    environment: CompiledEnvironment,
    initial_states: InitialStates,
    buffers: RolloutBuffers,
    scores: Floats2,
) -> int:
    """Add each network's rewards to `scores`, (networks, episodes). Returns OK or an error code."""
    total_episodes, width = len(initial_states.worlds), lane_count(buffers.sums)
    for n in range(len(scores)):
        network = get_network(networks, n)
        index_internal_links(network, state)
        for first in range(0, total_episodes, width):
            episode_count = min(width, total_episodes - first)
            _load_batch(initial_states, first, episode_count, buffers, state)
            batch_scores = scores[n][first : first + episode_count]
            status = _run_batch(network, state, environment, buffers, batch_scores)
            if status:
                return status
    return OK


@inline
def _load_batch(
    initial_states: InitialStates,
    first: int,
    episode_count: int,
    buffers: RolloutBuffers,
    state: RolloutState,
) -> None:
    reset_state(state)
    store(buffers.is_active, 0, 0)
    for lane in range(episode_count):
        buffers.is_active[0, lane] = 1
        for i in range(buffers.worlds.shape[1]):
            buffers.worlds[lane, i] = initial_states.worlds[first + lane, i]
        for i in range(state.layout.task_inputs):
            state.values[i, lane] = buffers.inputs[lane, i] = initial_states.inputs[first + lane, i]


@inline
def _run_batch(
    network: Network,
    state: RolloutState,
    environment: CompiledEnvironment,
    buffers: RolloutBuffers,
    scores: Floats,
) -> int:
    task_outputs = state.layout.task_outputs
    for _ in range(environment.max_steps):
        active = load(buffers.is_active, 0) > 0
        compute_hidden_activations(network, state, False)
        _compute_actions(network, state, buffers, len(scores))
        access_memory(network, state, active, False)
        pending, inputs_are_valid, any_active = movemask(active), True, False
        while pending:
            lane, pending = count_trailing_zeros(pending), pending & (pending - 1)
            row = unsigned(lane)
            outputs = buffers.outputs[lane * task_outputs : (lane + 1) * task_outputs]
            inputs = buffers.inputs[row]
            reward, terminated = _call_step(environment.step, buffers.worlds[row], outputs, inputs)
            scores[row] += reward
            if terminated:
                buffers.is_active[0, row] = 0
                continue
            any_active = True
            for i in range(len(inputs)):
                inputs_are_valid &= abs(inputs[i]) <= environment.max_input
                state.values[i, row] = inputs[i]
        if not inputs_are_valid:
            return INVALID_INPUT
        if not any_active:
            return OK
    return STEP_LIMIT_EXCEEDED


@inline
def _compute_actions(
    network: Network, state: RolloutState, buffers: RolloutBuffers, episode_count: int
) -> None:
    """Outputs are always float64: in float32, many would tie at 1 that the exact score ranks."""
    task_outputs = state.layout.task_outputs
    for i in range(task_outputs):
        store(buffers.sums, 0, compute_net_input(network, state, i, False))
        for lane in range(episode_count):
            buffers.outputs[unsigned(lane * task_outputs + i)] = buffers.sums[0, lane]
    vectors = buffers.output_vectors
    for i in range(-(-episode_count * task_outputs // lane_count(vectors))):
        store(vectors, i, sigmoid(load(vectors, i)))


@intrinsic
def _call_step(_: Any, address: Any, world: Any, outputs: Any, inputs: Any) -> Any:
    """Call by numba's own convention, in which a record is a pointer and exceptions propagate."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention = context.call_conv
        argument_types = types.voidptr, CHANNELS_TYPE, CHANNELS_TYPE
        function_type = convention.get_function_type(STEP_RESULT_TYPE, argument_types)
        step = builder.inttoptr(values[0], function_type.as_pointer())
        record = context.make_array(world)(context, builder, values[1]).data
        arguments = (builder.bitcast(record, cgutils.voidptr_t), *values[2:])
        status, outcome = convention.call_function(
            builder, step, STEP_RESULT_TYPE, argument_types, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return outcome

    return STEP_RESULT_TYPE(address, world, CHANNELS_TYPE, CHANNELS_TYPE), generate
