"""The commands on `cgp` runs and genomes, with small real searches."""

import json
from pathlib import Path

import numpy as np
import pytest

import hyperntm
from hyperntm.evaluation import explain, trace
from hyperntm.formats import parse_genome, to_json
from hyperntm.recipes import resolve
from hyperntm.tasks.built_in import BUILT_IN_TASKS
from hyperntm_job.reporting.figures.trace import draw_trace
from support.samples import SOLVED

COPY = ("run", "--recipe", "cgp", "--bits", 3, "--threads", 1)
REVERSE = ("run", "--task", "reverse-string", "--seed", 100, "--threads", 1)
UNSOLVED = ("run", "--task", "binary-multiplication", "--set", "population=32")
TASKS = """
import numpy as np
from hyperntm import SupervisedTask

class Scaled(SupervisedTask):
    gain: float = 1.0
    def inputs(self):
        return {"<script>": 1}
    def outputs(self):
        return {"y": 1}
    def episode(self, rng, length):
        inputs = rng.integers(0, 2, (length, 1))
        return inputs, inputs * self.gain, np.ones(length, bool)

class Swap(SupervisedTask):
    bits: int = 3
    def inputs(self):
        return {"x": self.bits}
    def outputs(self):
        return {"y": self.bits}
    def episode(self, rng, length):
        inputs = rng.integers(0, 2, (length, self.bits))
        return inputs, inputs[:, ::-1], np.ones(length, bool)
"""


@pytest.fixture(autouse=True)
def _write_tasks():
    Path("cgp_tasks.py").write_text(TASKS)


def read_champion(result):
    return parse_genome(Path(result["champion"]).read_bytes())


def test_a_string_task_reports_its_test_lengths_and_suggests_explain(cli):
    response = cli(*REVERSE)
    assert "(cgp, seed 100)" in response.out
    assert "1.000000 accuracy on lengths 41 to 500" in response.out
    assert "hyperntm explain" in response.err


def test_the_default_recipe_follows_the_targets_under_the_options(cli):
    command = "run", "--task", "cgp_tasks.py:Scaled", "--generations", 1
    real_valued = "--set", "options.gain=0.5"
    assert cli(*command, "--json").json["recipe"] == "cgp"
    assert cli(*command, *real_valued, "--json").json["recipe"] == "neat"
    message = cli(*command, *real_valued, "--recipe", "cgp").refusal
    assert all(part in message for part in ("'y'", "0.5", "'neat'"))


def test_budget_increases_and_threads_do_not_change_a_result(cli):
    cli(*UNSOLVED, "--generations", 25, "--threads", 2)
    resumed = cli(*UNSOLVED, "--generations", 45, "--threads", 2, "--json")
    direct = cli(*UNSOLVED, "--generations", 45, "--threads", 1, "--store", "other", "--json").json
    assert "25" in resumed.err
    assert read_champion(resumed.json) == read_champion(direct)
    assert resumed.json["diagnosis"] == direct["diagnosis"]


def test_a_damaged_champion_is_rebuilt(cli):
    result = cli(*COPY, "--json").json
    expected = read_champion(result)
    Path(result["champion"]).write_text("{")
    assert cli("evaluate", result["run_id"], "--json").json["fitness"] == 1
    assert read_champion(result) == expected


def test_explain_prints_the_equations(cli):
    result = cli(*REVERSE, "--json").json
    expected = explain(read_champion(result))
    assert cli("explain", result["run_id"]).out == expected.to_text() + "\n"
    equations = cli("explain", result["champion"], "--json").json["equations"]
    assert [each["text"] for each in equations] == [each.to_text() for each in expected.equations]
    assert "sigmoid(" in cli("explain", SOLVED).out


def test_a_trace_of_an_exact_circuit_has_no_error_and_names_every_head(cli):
    result = cli(*REVERSE, "--json").json
    genome = read_champion(result)
    episode = trace(genome)
    figure = draw_trace(episode, genome, "title")
    text = " ".join(
        [*(t.get_text() for t in figure.texts), *(a.get_title("left") for a in figure.axes)]
    ).lower()
    assert "(largest: 0.0000)" in text
    assert ": contents" in text
    names = [f"head {index}" for index in range(len(episode.heads))] if episode.heads[1:] else []
    assert all(name in text for name in ["head", *names, "register" * bool(episode.registers)])

    assert cli("trace", result["run_id"], "--out", "trace.json").code == 0
    data = json.loads(Path("trace.json").read_text())
    assert [h["position"] for h in data["heads"]] == [h.position.tolist() for h in episode.heads]
    assert data["registers"].keys() == episode.registers.keys()
    for actual, expected in zip(data["tapes"], episode.tapes, strict=True):
        np.testing.assert_array_equal(np.array(actual["cells"], float), expected.cells)


@pytest.mark.parametrize("path", ["champion.xml", "champion.npz"])
def test_network_formats_refuse_a_circuit(cli, path):
    run_id = cli(*COPY, "--json").json["run_id"]
    assert "cannot hold a cgp genome" in cli("export", run_id, "--out", path).refusal
    assert not Path(path).exists()


def test_a_transfer_keeps_the_genomes_kind(cli):
    parent = cli(*COPY, "--json").json
    assert cli("export", parent["run_id"], "--out", "circuit.json").code == 0
    for start, bits in (parent["run_id"], 5), ("circuit.json", 7):
        child = cli("run", "--from", start, "--bits", bits, "--json").json
        assert (child["recipe"], child["solved_at"]) == ("cgp", 1)
    assert "'cgp'" in cli("run", "--from", "circuit.json", "--recipe", "robust").refusal
    assert "'hyperneat'" in cli("run", "--from", SOLVED, "--recipe", "cgp").refusal
    assert len(cli("runs", "--json").json) == 3


@pytest.mark.parametrize("recipe", ["repeat-copy-neat", "repeat-copy-hyperneat"])
def test_a_network_file_starts_a_network_recipe_where_the_default_is_cgp(cli, recipe):
    champion = hyperntm.evolve(resolve(recipe, generations=1, population=20)).champion
    Path("network.json").write_text(to_json(champion))
    options = "--generations", 1, "--set", "population=20", "--json"
    assert cli("run", "--from", "network.json", *options).json["recipe"] == recipe


@pytest.mark.usefixtures("fake_backend")
def test_a_study_and_its_report_accept_a_champion_of_fixed_size(cli):
    Path("study.toml").write_text("""
        name = "circuits"
        [[stages]]
        name = "small"
        task = ["cgp_tasks.py:Swap", "copy"]
        recipe = "cgp"
        bits = 3
        restart_after = 20
        generations = 1000
        [[stages]]
        name = "wide"
        scale = 20
        from = { stage = "small" }
    """)
    assert cli("study", "run", "study.toml").code == 0
    rows = cli("scale", "--where", "solved=true", "--bits", 20, "--json").json
    assert sorted((row["scalable"], row["fitness"]) for row in rows) == [(False, 0), (True, 1)]

    assert cli("run", "--task", "cgp_tasks.py:Scaled").code == 0
    assert cli("report", "--out", "report.html").code == 0
    page = Path("report.html").read_text()
    assert page.count("<pre>") == 3
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "cannot be drawn" not in page


def test_help_names_the_built_in_tasks(cli):
    text = "".join(cli("run", "--help").out.split())
    assert [name for name in BUILT_IN_TASKS if name not in text] == []
