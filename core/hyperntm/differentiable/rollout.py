"""Running a network on episodes in chunks of time steps, so one compilation serves every length."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched, pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from hyperntm.differentiable.batches import stack_padded
from hyperntm.differentiable.models.network import RecurrentNetwork, RecurrentState, StepResult
from hyperntm.differentiable.problems.base import Episodes, TrainingEpisode

BATCH_SIZE = 32  # episodes per evaluation batch
CHUNK_STEPS = 12  # time steps per call; it divides every padded length

_create_state = jax.jit(RecurrentNetwork.create_state, static_argnums=(0, 1))
_compute_context = jax.jit(RecurrentNetwork.compute_context, static_argnums=0)


class Chunk(NamedTuple):
    inputs: np.ndarray  # (CHUNK_STEPS, batch, input_size)
    context: np.ndarray | None  # (CHUNK_STEPS, batch, backward_hidden)


@jax.jit(static_argnums=0)
def _run_chunk(
    network: RecurrentNetwork, weights: dict, state: RecurrentState, chunk: Chunk, bounds: Array
) -> StepResult:
    """The state and the logits after the steps of `chunk` from `bounds[0]` up to `bounds[1]`."""

    def run_step(index: Array, carry: StepResult) -> StepResult:
        state, logits = network.step(weights, carry[0], *jax.tree.map(lambda x: x[index], chunk))
        return state, carry[1].at[index].set(logits)

    logits = jnp.zeros((*chunk.inputs.shape[:2], network.output_size))
    return jax.lax.fori_loop(bounds[0], bounds[1], run_step, (state, logits))


def run_episodes(
    network: RecurrentNetwork,
    weights: dict,
    episodes: Sequence[TrainingEpisode],
    batch_size: int = BATCH_SIZE,
    rng: Generator | None = None,
    callback: Callable[[RecurrentState], None] | None = None,
) -> list[np.ndarray]:
    """Each episode's (steps, groups) class indices, which are 0 at steps without a target.

    Interactive episodes are updated in place.

    Args:
        batch_size: The compiled batch size; at least `len(episodes)`.
        rng: Samples the answers from the softmax. Without it they are the argmax.
        callback: Receives the recurrent state after each step.
    """
    unused = [episodes[0].inputs[:0]] * (batch_size - len(episodes))
    sequences = [*(episode.inputs for episode in episodes), *unused]
    inputs, lengths = stack_padded(sequences), np.array(list(map(len, sequences)), np.int32)
    target_mask = stack_padded([episode.target_mask for episode in episodes]) > 0
    step_count, (group_count, class_count) = int(lengths.max()), episodes[0].targets.shape[1:]
    noise = rng.gumbel(size=(step_count, batch_size, group_count, class_count)) if rng else None
    answers = np.zeros((step_count, len(episodes), group_count), int)
    weights, state, context = jax.device_put(weights), _create_state(network, batch_size), None
    if network.architecture.is_bidirectional:
        context = np.asarray(_compute_context(network, weights, inputs, lengths))

    # A call ends with its chunk, or with a step whose result is needed before the next one.
    is_interactive = episodes[0].is_interactive
    is_last = target_mask.any(1) & is_interactive | (callback is not None)
    is_last[CHUNK_STEPS - 1 :: CHUNK_STEPS] = is_last[step_count - 1] = True
    for start, stop in pairwise([0, *(np.flatnonzero(is_last[:step_count]) + 1).tolist()]):
        offset = start - start % CHUNK_STEPS
        window = slice(offset, offset + CHUNK_STEPS)
        chunk = Chunk(inputs[window], None if context is None else context[window])
        bounds = np.array([start - offset, stop - offset], np.int32)
        state, outputs = _run_chunk(network, weights, state, chunk, bounds)
        if callback:
            callback(state)
        steps, indices = target_mask[start:stop].nonzero()
        if not len(steps):
            continue
        steps += start
        logits = np.asarray(outputs)[steps - offset, indices].reshape(-1, group_count, class_count)
        scores = logits if noise is None else logits + noise[steps, indices]
        answers[steps, indices] = scores.argmax(2)
        for index in indices.tolist() if is_interactive else ():
            episodes[index].apply_answer(stop - 1, answers[stop - 1, index])
            if stop < lengths[index]:
                inputs[stop, index] = episodes[index].inputs[stop]
    return [answers[: len(episode.inputs), index] for index, episode in enumerate(episodes)]


def iterate_answers(
    network: RecurrentNetwork, weights: dict, episodes: Episodes, batch_size: int = BATCH_SIZE
) -> Iterator[tuple[TrainingEpisode, np.ndarray]]:
    """Yield each episode with its (steps, groups) argmax answers, in batches of `batch_size`."""
    weights = jax.device_put(weights)
    for batch in batched(episodes, batch_size, strict=False):
        yield from zip(batch, run_episodes(network, weights, batch, batch_size), strict=True)
