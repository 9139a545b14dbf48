"""The channels, coordinates and limits that follow from `heads`, `tapes` and `registers`."""

import numpy as np
import pytest

from hyperntm import InputError, evaluate, evolve, resolve
from hyperntm.compiled.arrays import SINGLE
from hyperntm.config.limits import MAX_TAPE_VALUES
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.nodes import build_locality_seed
from hyperntm.encodings.registry import create_encoding
from hyperntm.evaluation import decode, trace
from hyperntm.formats import parse_genome, to_json, to_sharpneat
from hyperntm.genome.genome import Genome
from hyperntm.memory.spec import MemorySpec
from hyperntm.memory.tape import Tapes


def build_direct_genome(biases, **settings):
    """A controller whose only genes are `biases`, by output name."""
    machine = MachineSettings(encoding="direct", **settings)
    inputs, outputs = create_encoding(machine).genome_shape
    names = decode(Genome.build(machine, inputs, outputs, {}, [(0, 1 + inputs, 0.0)])).names
    links = [(0, 1 + names.index(name), weight) for name, weight in biases.items()]
    return Genome.build(machine, inputs, outputs, {}, links)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"heads": "auto"}, "heads = 'auto' is only for the recipe 'cgp'"),
        ({"tapes": "auto"}, "tapes = 'auto'"),
        ({"registers": "auto"}, "registers = 'auto'"),
        ({"tapes": 0}, "tapes must be 1 with heads = 1, not 0"),
        ({"heads": 0, "tapes": 2}, "tapes must be 1 with heads = 0, not 2"),
        ({"heads": 2, "tapes": 3}, "tapes must be from 1 to 2 with heads = 2, not 3"),
        ({"parent_selection": "lexicase"}, "needs sampling = 'fixed' or 'fresh'"),
        ({"parent_selection": "novelty", "sampling": "fixed", "population": 10**5}, "novelty"),
    ],
)
def test_unusable_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        evolve(resolve("paper-seeded", generations=1, **settings))


def test_the_locality_seed_links_the_task_to_every_head_and_register():
    machine = MachineSettings(bits=2, heads=2, registers=2)
    network = decode(build_locality_seed(machine))
    assert len(set(network.names)) == len(np.unique(network.positions, axis=0)) == 30
    links = [(network.names[s], network.names[t]) for s, t in zip(*network[:2], strict=True)]
    assert {target for source, target in links if source == "bits 1"} == {
        "head 0 key 1",
        "head 1 key 1",
        "register 1 value",
        "register 1 gate",
    }
    sources = {source for source, target in links if target == "out bits 1"}
    assert sources == {"head 0 read 1", "head 1 read 1", "register 1"}


@pytest.mark.parametrize("serialize", [to_json, to_sharpneat])
def test_genome_files_keep_the_counts(serialize):
    counts = {"heads": 3, "tapes": 2, "registers": 1, "bits": 2}
    direct = build_direct_genome({"register 0 gate": 1.0}, **counts)
    assert (direct.inputs, direct.outputs) == (4 + 3 * 2 + 1, 2 + 3 * 7 + 2)
    for genome in direct, build_locality_seed(MachineSettings(**counts)):
        assert parse_genome(serialize(genome)) == genome


def test_a_tape_has_capacity_for_every_head_to_extend_it_in_each_step():
    """No cell matches a key, so each head jumps to the right end and then shifts past it."""
    biases = {f"head {head} right": 1.0 for head in range(3)}
    biases |= {f"head {head} write": -1.0 for head in range(3)}
    genome = build_direct_genome(biases, heads=3, bits=1, jump_threshold=1.0)
    traced = trace(genome, length=5)
    assert traced.tapes[0].cells.shape == (12, 1 + 3 * 12, 1)
    assert evaluate(genome, length=5, episodes=2).fitness == 0


def test_capacity_limits_count_every_head():
    memory = MemorySpec.from_settings(MachineSettings(heads=16), 1)
    with pytest.raises(InputError, match="width 1 and 16 heads could fill"):
        memory.check_capacity(MAX_TAPE_VALUES // 16 + 1)
    with pytest.raises(InputError, match="tape cells; the limit is 16,777,216"):
        Tapes.allocate(memory, SINGLE, 2**19)


@pytest.mark.parametrize(
    "biases", [{"out action 0": 0.0}, {"out action 0": 9.0, "out action 2": 20.0}]
)
def test_accuracy_takes_the_first_of_equal_outputs(biases):
    """Both sums of the second case saturate the sigmoid."""
    genome = build_direct_genome(biases, task="repeat-first", scoring="accuracy", heads=0)
    for seed in range(8):
        expected = trace(genome, seed=seed).targets[0, 0]
        assert evaluate(genome, episodes=1, seed=seed).fitness == expected
