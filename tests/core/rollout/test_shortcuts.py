"""Work that the rollout skips changes no score. The reference implementation skips nothing."""

import numpy as np
import pytest

from hyperntm.config.settings import MachineSettings
from hyperntm.evaluation import evaluate
from hyperntm.genome.genome import Genome
from hyperntm.memory.similarity import DISTANCE_BLOCK
from hyperntm.memory.spec import CONTROLS
from hyperntm.memory.tape import WINDOW_CELLS
from support import reference_impl

BIAS, START, SWITCH, FIRST_BIT = range(4)
CONTROL_LINKS = {
    "writes and jumps": {"write": {BIAS: 1}, "jump": {BIAS: 1}, "right": {BIAS: 1}},
    "moves left": {"write": {BIAS: 1}, "jump": {BIAS: 1}, "left": {BIAS: 1}},
    "jumps without writing": {
        "write": {BIAS: -1, FIRST_BIT: 2},
        "jump": {BIAS: -1, SWITCH: 2, FIRST_BIT + 1: 2},
        "right": {BIAS: 1},
    },
    "never jumps": {
        "write": {BIAS: 1},
        "jump": {BIAS: -1},
        "left": {FIRST_BIT: 2},
        "right": {BIAS: 1},
    },
}


def build_local_genome(bits, controls, key_gain=4.0, **settings):
    """Each key element has one link from an input, and each output one from the cell."""
    machine = MachineSettings(encoding="direct", bits=bits, scoring="vector", **settings)
    first_read, first_output = FIRST_BIT + bits, FIRST_BIT + 2 * bits
    first_key, first_control = first_output + bits, first_output + 2 * bits
    links = []
    for i in range(bits):
        links += [(BIAS, first_output + i, -0.4), (first_read + i, first_output + i, 0.9)]
        links += [(BIAS, first_key + i, -key_gain / 2), (FIRST_BIT + i, first_key + i, key_gain)]
    for index, name in enumerate(CONTROLS):
        links += [(s, first_control + index, w) for s, w in controls.get(name, {}).items()]
    return Genome.build(machine, 2 + 2 * bits, 2 * bits + len(CONTROLS), {}, links)


def assert_same_scores(genome, sequences):
    expected = reference_impl.copy_scores(genome, sequences)
    assert max(expected) > 0
    assert evaluate(genome, sequences=sequences).per_sequence == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("controls", CONTROL_LINKS)
@pytest.mark.parametrize("settings", [{}, {"blank": 0.5}, {"spare_cell": True}])
# With the small gains, one differing bit is just within and just beyond the match threshold.
@pytest.mark.parametrize("key_gain", [4.0, 2.4e-4, 2.5e-4])
def test_tables_and_signatures_give_the_scores_of_the_reference(controls, settings, key_gain):
    rng = np.random.default_rng(0)
    genome = build_local_genome(3, CONTROL_LINKS[controls], key_gain, **settings)
    assert_same_scores(genome, [rng.random((n, 3)) < 0.5 for n in rng.integers(1, 11, 12)])


@pytest.mark.parametrize("controls", ["writes and jumps", "jumps without writing"])
def test_wide_vectors_that_differ_only_in_their_last_block_are_distinguished(controls):
    rng, bits = np.random.default_rng(0), DISTANCE_BLOCK + 3
    sequences = [np.zeros((length, bits), bool) for length in (6, 6, 5, 2)]
    for sequence in sequences:
        sequence[:, [0, 1, -2, -1]] = rng.random((len(sequence), 4)) < 0.5
    sequences.append(rng.random((6, bits)) < 0.5)
    genome = build_local_genome(bits, CONTROL_LINKS[controls])
    for subset in sequences, sequences[:2], sequences[-2:]:
        assert_same_scores(genome, subset)


def test_heads_more_than_a_window_apart_are_all_written_and_read():
    rng = np.random.default_rng(0)
    sequences = [rng.random((2 * WINDOW_CELLS, 3)) < density for density in (0, 0.3, 0.7, 0.9, 1)]
    assert_same_scores(build_local_genome(3, CONTROL_LINKS["never jumps"]), sequences)


@pytest.mark.parametrize("episode_count", [16, 19])
def test_a_test_in_several_tables_shares_one_tape_and_gives_the_same_scores(
    episode_count, monkeypatch
):
    monkeypatch.setattr("hyperntm.evaluation.supervised.TABLE_BYTES", 0)
    rng, lengths = np.random.default_rng(0), [5] * 8 + [2] * 8 + [9] * 3
    sequences = [rng.random((length, 3)) < 0.5 for length in lengths[:episode_count]]
    assert_same_scores(build_local_genome(3, CONTROL_LINKS["writes and jumps"]), sequences)
