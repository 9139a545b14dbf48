"""The bit-sliced kernel against a plain-Python machine."""

import numpy as np
import pytest

from hyperntm.encodings.cgp.circuit import GENE_SIZE, build_circuit
from hyperntm.encodings.cgp.interface import ChannelGroup, TaskInterface
from hyperntm.encodings.cgp.layout import Role, build_layout
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.rollout.bitsliced import streaming
from hyperntm.rollout.bitsliced.evaluator import BitslicedEvaluator
from hyperntm.rollout.bitsliced.packing import pack_episodes, replace_last_episodes
from hyperntm.rollout.bitsliced.stepping import MachineStepper
from hyperntm.tasks.base import Episode
from hyperntm.tasks.copy import Copy
from hyperntm.validation.errors import InputError
from support.reference_cgp import (
    ReferenceMachine,
    count_reference_errors,
    draw_episode,
    draw_genome,
    draw_layout,
)


def draw_episodes(rng, interface, count, max_steps=20):
    return [draw_episode(rng, interface, rng.integers(1, max_steps)) for _ in range(count)]


def build_copy_genome(bits):
    """Head 0 records every step. Head 1 starts at the switch, one cell ahead."""
    data = ChannelGroup("bits", bits, is_scalable=True)
    interface = TaskInterface(
        (ChannelGroup("start", 1), ChannelGroup("switch", 1), data), (data,), False
    )
    shape = MachineShape(2, 1, 1, 0, 0, is_scalable=1, cell_vectors=1)
    layout = build_layout(interface, shape)
    names = [signal.name for signal in layout.signals]
    rows = {name: [0] * GENE_SIZE for name in names[layout.topology.first_neuron :]}
    for name, sources in {
        "output bits": ["head 1 vector 0"],
        "head 0 key vector 0": ["bits"],
        "head 1 right": ["switch", "register 0"],
        "register 0 gate": ["switch"],
    }.items():
        for position, source in enumerate(sources):
            rows[name][1 + position], rows[name][4 + position] = names.index(source), 1
    for name in "head 0 write", "head 0 right", "register 0 value":
        rows[name][-1] = 1
    return build_circuit(interface, shape, list(rows.values()))


@pytest.mark.parametrize("seed", range(60))
def test_error_counts_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    layout = draw_layout(rng)
    genomes = [draw_genome(rng, layout) for _ in range(4)]
    episodes = draw_episodes(rng, layout.interface, rng.choice([3, 70, 256]))
    batch = pack_episodes(layout.interface, episodes)
    errors = BitslicedEvaluator(layout).count_errors(np.stack([g.genes for g in genomes]), batch)
    for genome, row in zip(genomes, errors, strict=True):
        for lane in rng.choice(len(episodes), 3, replace=False):
            assert row[lane] == count_reference_errors(genome, episodes[lane])


@pytest.mark.parametrize("seed", range(25))
def test_stepper_state_matches_the_reference(seed):
    rng = np.random.default_rng(seed)
    layout = draw_layout(rng)
    genome = draw_genome(rng, layout)
    stepper, reference = MachineStepper(genome, runs_inactive=True), ReferenceMachine(genome)
    for inputs in draw_episode(rng, layout.interface, 80).inputs:
        assert stepper.step(inputs).tolist() == reference.step(inputs)
        assert stepper.get_head_positions().tolist() == reference.positions
    for index, signal in enumerate(layout.signals):
        if signal.role is Role.REGISTER:
            assert stepper.get_signal(index).tolist() == reference.values[signal.name]
    for index, tape in enumerate(reference.tapes):
        first, cells = stepper.get_tape(index)
        assert (first, first + len(cells) - 1) == (min(tape), max(tape))
        for position, cell in enumerate(cells, first):
            assert cell.tolist() == np.concatenate(tape.get(position, reference.blank)).tolist()


def test_results_do_not_depend_on_the_cache_or_the_split():
    rng = np.random.default_rng(0)
    layout = draw_layout(rng)
    population = np.stack([draw_genome(rng, layout).genes for _ in range(20)] * 2)
    evaluator = BitslicedEvaluator(layout)
    for max_steps in 10, 30, 5:
        batch = pack_episodes(layout.interface, draw_episodes(rng, layout.interface, 40, max_steps))
        expected = [
            BitslicedEvaluator(layout, 1).count_errors(g[None], batch)[0] for g in population
        ]
        assert np.array_equal(evaluator.count_errors(population, batch), expected)
    assert evaluator.rollout_count < 2 * len(population)


def test_replaced_lanes_equal_a_fresh_packing():
    rng = np.random.default_rng(1)
    interface = draw_layout(rng).interface
    first, second = draw_episodes(rng, interface, 256, 10), draw_episodes(rng, interface, 256, 30)
    lanes, source = [0, 63, 64, 255], pack_episodes(interface, second)
    merged = replace_last_episodes(pack_episodes(interface, first), [(source, i) for i in lanes])
    expected = pack_episodes(interface, first[:-4] + [second[lane] for lane in lanes])
    assert np.array_equal(merged.planes, expected.planes)


@pytest.mark.parametrize(("bits", "length"), [(1, 10_000), (9, 500), (1000, 100)])
def test_a_scalable_genome_is_exact_at_any_size(bits, length):
    rng, task = np.random.default_rng(0), Copy(bits=bits)
    episodes = [task.episode(rng, length - index) for index in range(9)]
    episodes[-1] = episodes[-1]._replace(targets=~episodes[-1].targets)
    errors, _ = streaming.stream_episodes(build_copy_genome(bits), episodes)
    assert errors.tolist() == [0] * 8 + [bits * (length - 8)]


@pytest.mark.parametrize("seed", range(10))
def test_windows_and_chunks_do_not_change_the_counts(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    layout = draw_layout(rng)
    circuit, episodes = draw_genome(rng, layout), draw_episodes(rng, layout.interface, 30, 40)
    batch = pack_episodes(layout.interface, episodes)
    monkeypatch.setattr(streaming, "MAX_WINDOW_PLANES", 100)
    monkeypatch.setattr(streaming, "MAX_CHUNK_BYTES", 20_000)
    errors, answers = streaming.stream_episodes(circuit, episodes)
    expected = BitslicedEvaluator(layout).count_errors(circuit.genes[None], batch)[0]
    assert (errors.tolist(), answers.sum()) == (expected.tolist(), batch.answer_count)


def test_stepper_grows_its_tapes_and_resets():
    episode = Copy(bits=3).episode(np.random.default_rng(0), 200)
    stepper = MachineStepper(build_copy_genome(3))
    for _ in range(2):
        outputs = np.array([stepper.step(inputs) for inputs in episode.inputs])
        assert np.array_equal(outputs[episode.mask], episode.targets[episode.mask])
        stepper.reset()


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        ([0, 0.5], [1, 0], "input channel 'x 1': expected 0 or 1, got 0.5"),
        ([0, 1], [0.25, 0], "output channel 'y 0': expected a target of 0 or 1, got 0.25"),
        ([0, 1], [1, 1], "expected one-hot targets, got a step with 2 channels set"),
    ],
)
def test_unrepresentable_values_are_refused(inputs, targets, message):
    interface = TaskInterface((ChannelGroup("x", 2),), (ChannelGroup("y", 2),), True)
    episode = Episode(np.array([inputs]), np.array([targets]), np.array([True]))
    with pytest.raises(InputError, match=message):
        pack_episodes(interface, [episode])
