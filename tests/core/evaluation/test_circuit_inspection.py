"""`trace` and `decode` for `cgp` genomes."""

import numpy as np
import pytest

from hyperntm import InputError, evolve, resolve
from hyperntm.evaluation import decode, trace
from hyperntm.evaluation.circuit_tracing import trace_circuit
from hyperntm.evaluation.graphs import build_circuit_graph
from hyperntm.formats.networks import network_to_dot
from support.reference_cgp import ReferenceMachine, draw_episode, draw_genome, draw_layout


@pytest.fixture(scope="module")
def champion():
    return evolve(resolve("cgp"), 100).champion


def test_a_trace_shows_the_sequence_on_the_tape(champion):
    episode = trace(champion, 17, length=6)
    assert np.array_equal(episode.outputs[episode.mask], episode.targets[episode.mask])
    shape = champion.circuit.shape
    assert (len(episode.heads), len(episode.tapes)) == (shape.heads, shape.tapes)
    assert len(episode.registers) == shape.registers + shape.vector_registers
    stored = [cell[-17:].tolist() for tape in episode.tapes for cell in tape.cells[7]]
    assert all(vector in stored for vector in episode.targets[episode.mask].tolist())
    with pytest.raises(InputError, match="a trace holds at most"):
        trace(champion, 100_000, length=1000)


@pytest.mark.parametrize("seed", range(100, 120))
def test_a_trace_is_consistent_with_the_reference(seed):
    rng = np.random.default_rng(seed)
    circuit = draw_genome(rng, draw_layout(rng))
    episode, reference = draw_episode(rng, circuit.interface, 20), ReferenceMachine(circuit)
    result = trace_circuit(circuit, episode)
    assert result.outputs.tolist() == [reference.step(inputs) for inputs in episode.inputs]
    for head, position in zip(result.heads, reference.positions, strict=True):
        moves = np.diff(head.position, prepend=0)
        assert np.array_equal(moves[head.jump == 0], head.shift.argmax(axis=1)[head.jump == 0] - 1)
        assert head.position[-1] == position or not head.position.any()
    graph = build_circuit_graph(circuit)
    assert (graph.sources < graph.targets).all()


def test_decode_gives_the_active_neurons(champion):
    graph = decode(champion)
    assert len(graph.names) - graph.kinds.count("input") == champion.size
    assert "output bits" in network_to_dot(graph)
