"""The JSON format of `cgp` genomes."""

import json
from pathlib import Path

import numpy as np
import pytest

from hyperntm import InputError, evaluate, evolve, parse_genome, resolve, to_json
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.evaluation import decode
from hyperntm.formats import to_sharpneat
from hyperntm.formats.networks import network_to_npz
from support.reference_cgp import draw_genome, draw_layout
from support.string_tasks import Noise


@pytest.fixture(scope="module")
def genome():
    return evolve(resolve(task="repeat-copy", generations=1, population=2), 100).champion


@pytest.mark.parametrize("seed", range(20))
def test_a_genome_reads_back_exactly(seed, genome):
    rng = np.random.default_rng(seed)
    expected = CgpGenome(genome.machine, draw_genome(rng, draw_layout(rng)))
    assert parse_genome(to_json(expected)) == expected != genome


def test_the_manuals_example_solves_its_task():
    manual = (Path(__file__).parents[3] / "docs/genomes.md").read_text()
    example = manual.partition("## JSON, version 2")[2].split("```")[1].removeprefix("json")
    assert evaluate(parse_genome(example), length=100).fitness == 1


def test_a_channel_may_have_the_name_of_a_neuron():
    champion = evolve(resolve(task=Noise, generations=1), 100).champion
    assert parse_genome(to_json(champion)) == champion


def test_the_fingerprint_depends_on_the_machine_and_is_json(genome):
    other = genome.replace_machine(genome.machine.replace(bits=3))
    assert json.dumps(genome.list_fingerprint_values()) != json.dumps(
        other.list_fingerprint_values()
    )


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "version is 3, but this release reads 1 and 2"),
        (["machine", "encoding"], "direct", "needs JSON of format version 1"),
        (["inputs"], [], "at least one input group"),
        (["inputs", 0, "size"], 10**7, "inputs.0.size"),
        (["inputs", 0, "size"], 10**6, "addressed channels"),
        (["inputs", 2, "real_indices"], [0, 0], "rising real_indices"),
        (["shape", "heads"], 65, "heads must be from 0 to 64"),
        (["shape", "head"], 1, "did you mean 'heads'"),
        (["shape", "heads"], 60, "is missing"),
        (["neurons", "output end", "sources", 0], "nothing", "'nothing' does not exist"),
        (["neurons", "output end", "sources", 0], "output end", "not computed earlier"),
        (["neurons", "output end", "weights", 0], 17, "weights.0"),
        (["neurons", "output end", "kind"], "comparator", "'output end': kind"),
        (["neurons", "comparator 0", "channel"], 0, "channel 0 is not real-valued"),
        (["neurons", "comparator 0", "threshold"], float("nan"), "threshold"),
    ],
)
def test_an_invalid_file_is_refused_in_one_line(path, value, message, genome):
    parent = document = json.loads(to_json(genome))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    with pytest.raises(InputError, match=message) as caught:
        parse_genome(json.dumps(document))
    assert "\n" not in str(caught.value)


def test_formats_for_networks_refuse_it(genome):
    with pytest.raises(InputError, match="cannot hold a cgp genome"):
        network_to_npz(decode(genome), genome.machine)
    with pytest.raises(InputError, match="cannot hold a cgp genome"):
        to_sharpneat(genome)
