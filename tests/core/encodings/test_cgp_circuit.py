"""Layouts, validation of untrusted genomes, and the active graph."""

import subprocess
import sys

import numpy as np
import pytest

from hyperntm.encodings.cgp.analysis import compute_active_tables
from hyperntm.encodings.cgp.circuit import build_circuit, decode_reals, encode_reals
from hyperntm.encodings.cgp.interface import (
    ChannelGroup,
    TaskInterface,
    infer_interface,
    resize_interface,
)
from hyperntm.encodings.cgp.layout import build_layout
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.tasks.repeat_copy import RepeatCopy
from hyperntm.validation.errors import InputError
from support.reference_cgp import ReferenceMachine, draw_episode, draw_genome, draw_layout

INTERFACE = TaskInterface((ChannelGroup("x", 2),), (ChannelGroup("y", 1),), False)
MINIMAL_SHAPE = MachineShape(heads=0, tapes=0, registers=0, hidden_neurons=0)


def test_the_genome_module_does_not_import_numba():
    code = "import sys, hyperntm.encodings.cgp.circuit; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_real_codes_preserve_order_and_value():
    values = np.array([-np.inf, -1e6, -1, -1e-30, 0, 1e-30, 0.5, 1e6, np.inf], np.float32)
    assert (np.diff(encode_reals(values).astype(np.int64)) > 0).all()
    assert np.array_equal(decode_reals(encode_reals(values)), values)
    assert encode_reals(-0.0) == encode_reals(0.0)


def test_the_interface_records_scalable_and_real_channels():
    task, rng = RepeatCopy(), np.random.default_rng(0)
    interface = infer_interface(task, [task.episode(rng, 3) for _ in range(5)])
    assert (interface.real_channels, interface.scalable_width) == ([2], 8)
    assert not interface.is_one_hot
    assert resize_interface(interface, RepeatCopy(bits=20), True).scalable_width == 20
    with pytest.raises(InputError, match="input group 'bits': expected 8 channels, got 20"):
        resize_interface(interface, RepeatCopy(bits=20), False)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0] * 7], r"expected shape \(1, 8\), got \(1, 7\)"),
        ([[0] * 8, [0]], "got ragged rows"),
        ([[0.5] * 8], "expected integers, got float64"),
        ([[2**70] * 8], "expected integers, got object"),
        ([[3, 0, 0, 0, 0, 0, 0, 0]], "neuron 'output y': expected kind 0 to 2, got 3"),
        ([[0, 0, 2, 0, 0, 0, 0, 0]], "expected source 0 to 1, got 2"),
        ([[0, -1, 0, 0, 0, 0, 0, 0]], "expected source 0 to 1, got -1"),
        ([[0, 0, 0, 0, 17, 0, 0, 0]], "expected weight -16 to 16, got 17"),
        ([[0, 0, 0, 0, 0, 0, 0, 2**32]], "expected bias -16 to 16"),
    ],
)
def test_invalid_genes_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        build_circuit(INTERFACE, MINIMAL_SHAPE, rows)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heads": -1}, "heads must be from 0 to 64, not -1"),
        ({"heads": 1, "tapes": 2}, "tapes must be from 1 to 1, not 2"),
        ({"cell_bits": 0}, "a tape needs cell_bits or cell_vectors"),
        ({"comparators": 1}, "no input is real-valued"),
        ({"is_scalable": 1}, "no channel group has the size"),
        ({"counters": 1}, "counters is 1, but vector_width is 0"),
    ],
)
def test_invalid_shapes_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_layout(INTERFACE, MachineShape(**changes))


def test_truth_tables_hold_at_the_extreme_weights():
    interface = INTERFACE._replace(inputs=(ChannelGroup("x", 3),))
    rng = np.random.default_rng(0)
    for _ in range(200):
        row = [rng.integers(3), 0, 1, 2, *rng.choice([-16, -15, -1, 0, 1, 15, 16], 4)]
        genome = build_circuit(interface, MINIMAL_SHAPE, [row])
        machine = ReferenceMachine(genome)
        expected = sum(machine.step([i & 1, i >> 1 & 1, i >> 2])[0] << i for i in range(8))
        assert compute_active_tables(genome.layout, genome.genes[None])[0, 0] == expected


@pytest.mark.parametrize("seed", range(20))
def test_inactive_neurons_do_not_affect_the_outputs(seed):
    rng = np.random.default_rng(seed)
    layout = draw_layout(rng)
    genome = draw_genome(rng, layout)
    is_active = compute_active_tables(layout, genome.genes[None])[0] >= 0
    genes = np.where(is_active[:, None], genome.genes, draw_genome(rng, layout).genes)
    first, second = ReferenceMachine(genome), ReferenceMachine(genome._replace(genes=genes))
    for inputs in draw_episode(rng, layout.interface, 25).inputs:
        assert first.step(inputs) == second.step(inputs)
