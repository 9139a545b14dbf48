"""Running one circuit on any number of episodes of any size, in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from hyperntm.compiled.arrays import DOUBLE
from hyperntm.compiled.bitplane import LANE_COUNT
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.cgp.encoding import check_tape_capacity
from hyperntm.rollout.bitsliced.evaluator import allocate_buffers
from hyperntm.rollout.bitsliced.packing import count_live_steps, pack_episodes
from hyperntm.rollout.bitsliced.scoring import continue_rollout, load_genome
from hyperntm.tasks.base import Episode

MAX_CHUNK_BYTES = 2**26  # of the episodes that run together
MAX_WINDOW_PLANES = 2**18  # packed at a time: 8 MB


def stream_episodes(circuit: Circuit, episodes: Iterable[Episode]) -> tuple[np.ndarray, np.ndarray]:
    """Return the error count and the answer count of each of one or more episodes. An answer is a
    scored step if the targets are one-hot, and else a scored bit.

    Raises:
        InputError: As `pack_episodes`, or an episode could overflow the tapes.
    """
    interface, error_counts, step_counts = circuit.interface, [], []
    for chunk in _split_episodes(episodes):
        error_counts.append(_count_chunk_errors(circuit, chunk))
        step_counts += [np.count_nonzero(episode.mask) for episode in chunk]
        chunk.clear()  # before the next one is generated
    answers_per_step = 1 if interface.is_one_hot else interface.output_count
    return np.concatenate(error_counts), np.array(step_counts) * answers_per_step


def _split_episodes(episodes: Iterable[Episode]) -> Iterator[list[Episode]]:
    chunk, byte_count = [], 0
    for episode in episodes:
        chunk.append(episode)
        byte_count += episode.inputs.nbytes + episode.targets.nbytes
        if len(chunk) == LANE_COUNT or byte_count > MAX_CHUNK_BYTES:
            yield chunk
            chunk, byte_count = [], 0
    if chunk:
        yield chunk


def _count_chunk_errors(circuit: Circuit, episodes: list[Episode]) -> np.ndarray:
    interface, layout = circuit.interface, circuit.layout
    step_count = max(map(count_live_steps, episodes))
    check_tape_capacity(circuit, step_count)
    buffers, errors = allocate_buffers(layout, step_count), np.zeros(LANE_COUNT, np.int64)
    load_genome[DOUBLE](layout.topology, circuit.genes, buffers, False)
    window = max(MAX_WINDOW_PLANES // (interface.input_plane_count + interface.output_count), 1)
    for start in range(0, step_count, window):
        continue_rollout[DOUBLE](pack_episodes(interface, episodes, start, window), buffers)
        bits = np.unpackbits(buffers.error_planes.view(np.uint8), axis=1, bitorder="little")
        errors += (1 << np.arange(len(bits))) @ bits
    return errors[: len(episodes)]
