"""Studies, transfer and reports of runs whose algorithm has settings of its own."""

from pathlib import Path

import pytest

from hyperntm import algorithms
from hyperntm_job.studies.plan import load_study
from support.algorithms.hill_climbing import __file__ as algorithm_file
from support.study_files import write_study


@pytest.fixture(autouse=True)
def _add_algorithm(monkeypatch):
    directory = str(Path(algorithm_file).parent)
    monkeypatch.setattr(algorithms, "__path__", [*algorithms.__path__, directory])
    Path("climb.toml").write_text('algorithm = "hill_climbing"\noffspring = 4')


def test_a_study_takes_its_settings_from_the_algorithm_of_its_recipe(cli):
    first = {"name": "a", "recipe": "climb.toml", "step_size": [0.3, 0.5]}
    source = {"stage": "a", "step_size": 0.3, "cppn_output": "bipolar-sigmoid"}
    stages = load_study(write_study(first, {"name": "b", "bits": 5, "from": source})).stages
    assert [cell.declared["step_size"] for cell in stages[1].cells] == [0.3]
    assert (
        "unknown key 'species'" in cli("study", "run", write_study(first | {"species": 2})).refusal
    )


def test_transfer_and_the_report_cover_another_algorithm(cli):
    def run(*arguments):
        return cli("run", "--generations=2", "--json", *arguments).json["run_id"]

    parent = run("--recipe=climb.toml", "--bits=2")
    run("--from", parent, "--bits=3")
    child = run("--from", parent, "--set=algorithm=neat", "--set=frozen_gate=false")
    run("--from", child, "--set=algorithm=hill_climbing")
    rows = cli("stats", "--by=algorithm,offspring", "--json").json
    assert {row["offspring"]: row["runs"] for row in rows} == {4: 2, None: 1, 20: 1}
    assert cli("report").code == 0
