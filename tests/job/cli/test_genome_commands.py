import json
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from hyperntm.formats import parse_genome, parse_sequences
from hyperntm.recipes import LOADER, resolve
from support import reference_impl
from support.samples import CONTROLLER, DATA, SOLVED

SEQUENCES = DATA / "sequences" / "3-bits-short.json"


def read_genome(path):
    return parse_genome(Path(path).read_bytes())


@pytest.mark.parametrize("path", [SOLVED, CONTROLLER])
def test_evaluate_scores_a_file_of_sequences(cli, path):
    response = cli("evaluate", path, "--sequences", SEQUENCES, "--json").json
    expected = reference_impl.copy_scores(
        read_genome(path), parse_sequences(SEQUENCES.read_bytes())
    )
    assert response["per_sequence"] == pytest.approx(expected, abs=1e-9)
    assert (response["bits"], response["fitness"]) == (3, pytest.approx(np.mean(expected)))


def test_evaluate_draws_episodes_from_its_seed(cli):
    def evaluate_seed(seed):
        options = "--episodes", 7, "--length", 4, "--seed", seed, "--json"
        return cli("evaluate", CONTROLLER, *options).json["per_sequence"]

    assert len(evaluate_seed(1)) == 7
    assert evaluate_seed(1) == evaluate_seed(1) != evaluate_seed(2)


def test_a_local_genome_needs_no_database_and_no_store(tmp_path):
    program = f"""
import sys
from hyperntm_job.cli.app import invoke
assert not invoke(["export", {str(SOLVED)!r}])
assert "numba" not in sys.modules
assert not invoke(["evaluate", {str(SOLVED)!r}])
assert not {{"sqlalchemy", "boto3"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.json", "out.XML"])
def test_an_export_keeps_the_size_and_the_machine(cli, name):
    options = "--bits", 5, "--set", "write_mode=interpolate", "--out", name
    assert cli("export", SOLVED, *options).code == 0
    original = read_genome(SOLVED)
    machine = original.machine.replace(bits=5, write_mode="interpolate")
    assert read_genome(name) == replace(original, machine=machine)
    assert Path(name).read_text()[0] == "<{"[name.endswith("json")]


def test_npz_holds_the_decoded_controller(cli):
    assert cli("export", SOLVED, "--bits", 4, "--out", "net.npz").code == 0
    with np.load("net.npz") as net:
        weights = np.zeros((len(net["names"]),) * 2)
        weights[net["sources"], net["targets"]] = net["weights"]
        inputs = np.random.default_rng(0).random(10)
        outputs = 1 / (1 + np.exp(-4.9 * (inputs @ weights[:10] + net["bias"])))[10:]
        assert json.loads(str(net["machine"]))["bits"] == 4
    assert outputs == pytest.approx(reference_impl.build_controller(read_genome(SOLVED), 4)(inputs))


def test_dot_draws_the_cppn_or_with_a_size_its_controller(cli):
    cppn = cli("export", SOLVED, "--format", "dot").out
    assert cppn.count("->") == len(read_genome(SOLVED).genes)
    controller = cli("export", SOLVED, "--format", "dot", "--bits", 3).out
    assert controller.count("->") == len(reference_impl.decode(read_genome(SOLVED), 3)[0])


@pytest.mark.parametrize("options", [("--bits", 17, "--length", 3), ("--task", "t-maze")])
def test_trace_writes_a_figure(cli, options):
    assert cli("trace", SOLVED, *options, "--out", "work.png").code == 0
    assert imread("work.png").std() > 0.1


def test_a_huge_trace_is_rejected_before_its_episode_is_drawn(cli, monkeypatch):
    monkeypatch.delattr("hyperntm.tasks.copy.Copy.encode_episode")
    assert "shorten it" in cli("trace", SOLVED, "--bits", 100_000, "--length", 10_000).refusal


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("evaluate", "nowhere.xml"), "neither a file nor a run id"),
        (("evaluate", SEQUENCES), "not a genome"),
        (("evaluate", SOLVED, "--sequences", SOLVED), "not a JSON list of sequences"),
        (("evaluate", SOLVED, "--sequences", SEQUENCES, "--bits", 4), "3 bits, but --bits is 4"),
        (("evaluate", SOLVED, "--sequences", SEQUENCES, "--length", 4), "omit --length"),
        (("evaluate", SOLVED, "--bits", 0), "bits"),
        (("evaluate", SOLVED, "--episodes", 0), "episodes"),
        (("evaluate", SOLVED, "--set", "blanc=0"), "did you mean 'blank'"),
        (("evaluate", SOLVED, "--set", "encoding=direct"), "cannot change"),
        (("evaluate", CONTROLLER, "--bits", 5), "only CPPNs change size"),
        (("evaluate", CONTROLLER, "--sequences", DATA / "sequences/2-bits-short.json"), "not fit"),
        (("export", CONTROLLER, "--task", "season", "--out", "out.json"), "does not fit"),
        (("export", SOLVED, "--format", "sharpnet"), "did you mean 'sharpneat'"),
        (("export", SOLVED, "--format", "npz"), "--out"),
        (("export", SOLVED, "--out", "no/out.json"), "there is no directory"),
        (("trace", SOLVED, "--out", "out.jpg"), "must end in .png"),
        (("trace", SOLVED, "--length", 10**6), "length"),
        (("recipes", "robst"), "did you mean 'robust'"),
    ],
)
def test_bad_input_writes_nothing(cli, tmp_path, arguments, cause):
    assert cause in cli(*arguments).refusal
    assert not list(tmp_path.iterdir())


def test_every_printed_recipe_runs_as_the_built_in_one(cli):
    names = [row["recipe"] for row in cli("recipes", "--json").json if row["command"] == "run"]
    assert sorted(names) == sorted(LOADER.paths)
    for name in names:
        Path("mine.toml").write_text(cli("recipes", name).out)
        assert resolve("mine.toml") == resolve(name)


def test_an_inherited_setting_can_be_changed_in_a_printed_recipe(cli):
    edited = cli("recipes", "paper-neat").out.replace("# species = 10", "species = 4")
    assert tomllib.loads(edited)["species"] == 4
