"""Unfinished runs as genomes and curves, `resume` and `--max-seconds`."""

import csv
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm_job.execution import lease, worker
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.registry import Registry
from hyperntm_job.run_types import EVOLUTION
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.store import open_store

RUN = "run --bits 2 --no-stop --set population=20 --threads 1 --json".split()
CGP = "run --recipe cgp --task parity-check --no-stop --threads 1 --json".split()
TRAIN = "train --model lstm --bits 2 --set hidden=4 --set max_length=1 --json".split()
EXAMPLES = Path(__file__).parents[3] / "examples"


def read_champion(result):
    return Path(result["champion"]).read_bytes()


def call_process(*arguments):
    command = [sys.executable, "-m", "hyperntm_job", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def list_statuses(cli):
    return {row["run_id"]: row["status"] for row in cli("runs", "--json").json}


@pytest.mark.parametrize("command", [RUN, [*RUN, "--recipe=paper-neat"], CGP])
def test_the_best_genome_so_far_is_the_champion_of_that_budget(cli, interrupt_run, command):
    run_id = interrupt_run(4, *command, "--generations=50")
    response = cli("export", run_id[:6])
    assert f"run {run_id} is unfinished; this is its best genome after 4 of 50" in response.err
    expected = cli(*command, "--generations=4", "--store=other").json
    assert response.out.encode() == read_champion(expected)
    assert list_statuses(cli) == {run_id: "interrupted"}


def test_commands_use_an_unfinished_run_and_record_nothing_for_it(cli, interrupt_run):
    run_id = interrupt_run(2, *RUN, "--generations=50")
    keys = open_store().list_keys("runs/")
    for command in ("evaluate", "explain", "trace --out=trace.json", "scale --bits=3"):
        response = cli(*command.split(), run_id, "--json")
        assert (response.code, response.err.count("is unfinished")) == (0, 1), command
        assert '"unfinished": true' in response.out
    assert open_store().list_keys("runs/") == keys
    assert "no champion matches" in cli("scale", "--where=bits=2").refusal


def test_evaluate_gives_a_networks_accuracy_beside_its_fitness(cli):
    run_id = cli(*RUN, "--recipe=paper-neat", "--generations=2").json["run_id"]
    result = cli("evaluate", run_id, "--json").json
    expected = cli("evaluate", run_id, "--set=scoring=accuracy", "--json").json["fitness"]
    assert result["accuracy"] == expected != result["fitness"]
    assert result["unfinished"] is False


def test_a_run_without_a_checkpoint_has_no_genome(cli, interrupt_run):
    run_id = interrupt_run(0, *RUN)
    assert "has no checkpoint yet" in cli("evaluate", run_id).refusal
    assert cli("curves", run_id, "--json").json == []


def test_a_child_of_an_unfinished_run_outlives_its_parent(cli, interrupt_run):
    parent_id = interrupt_run(1, *RUN, "--generations=30")
    command = ("run", "--from", parent_id, "--bits=3", "--generations=4", "--no-stop", "--json")
    expected = cli(*command, "--store", shutil.copytree("hyperntm-data", "copy")).json
    assert (expected["parent"], expected["parent_unfinished"]) == (parent_id, True)
    child_id = interrupt_run(2, *command)
    assert cli("resume", parent_id).code == 0
    sibling_id = cli(*command).json["run_id"]
    experiments = {row["run_id"]: row["experiment"] for row in cli("runs", "--json").json}
    assert experiments[child_id] != experiments[sibling_id]
    assert cli("rm", parent_id, "--yes").code == 0

    assert read_champion(cli("resume", child_id, "--json").json) == read_champion(expected)
    document = cli("show", child_id, "--json").json
    assert (document["parent_steps"], document["settings"]["population"]) == (1, 20)
    repeated = cli(*shlex.split(document["command"])[1:], "--store=new", "--json").json
    assert (repeated["run_id"], repeated["parent"]) == (child_id, parent_id)


def test_curves_have_one_row_for_each_step_of_any_run(cli, interrupt_run):
    options = ("--set=restart_after=2", "--generations=12", "--set=episodes=50")
    result = cli(*RUN, *options).json
    unfinished_id = interrupt_run(3, *RUN, *options[:2], "--set=episodes=5")
    rows = cli("curves", "--json").json
    assert [(r["run_id"], r["finished"], r["episodes"], r["step"]) for r in rows] == [
        *((result["run_id"], True, 50, step) for step in range(1, 13)),
        *((unfinished_id, False, 5, step) for step in range(1, 4)),
    ]
    assert rows[11]["cpu_seconds"] == result["search_cpu_seconds"]
    assert rows[0]["restarts"] == 0 < rows[11]["restarts"]
    assert min(row["species"] for row in rows) >= 1
    as_text = [{key: str(value).lower() for key, value in row.items()} for row in rows]
    assert list(csv.DictReader(cli("curves", "--csv").out.splitlines())) == as_text
    assert cli("curves", unfinished_id[:8], "--json", "--columns=seed,episodes").json == rows[12:]
    assert cli("curves", "--where=episodes=50", "--json").json[0].keys() == rows[0].keys() - {
        "episodes"
    }
    assert len(cli("curves").out.splitlines()) == 1 + len(rows)


def test_the_first_release_s_curves_have_nulls_and_its_runs_resume(cli, golden_store):
    rows = cli("curves", "--json").json
    assert {(row["cpu_seconds"], row["restarts"]) for row in rows} == {(None, None)}
    assert {(row["finished"], row["loss"] is None) for row in rows} >= {
        (True, False),
        (False, True),
    }
    run_id = cli("resume", "c3eb66", "--generations=27", "--json").json["run_id"]
    rows = cli("curves", run_id, "--json").json
    assert [row["cpu_seconds"] is None for row in rows] == [True] * 25 + [False] * 2


def test_resume_finishes_a_run_or_gives_it_another_budget(cli, interrupt_run):
    run_id = interrupt_run(3, *RUN, "--generations=6")
    for options, budget in ((), 6), (("--generations=8",), 8):
        response = cli("resume", run_id, *options, "--json")
        assert "Resuming after" in response.err
        expected = cli(*RUN, f"--generations={budget}", f"--store=fresh{budget}").json
        assert response.json.keys() == expected.keys()
        assert response.json["run_id"] == expected["run_id"]
        assert read_champion(response.json) == read_champion(expected)
    assert "generations" in cli("resume", run_id, "--generations=0").refusal
    assert "--task is 'season'" in cli("resume", run_id, "--task=season").refusal
    assert "there is no run ffff" in cli("resume", "ffff").refusal


def test_resume_imports_only_the_task_that_the_command_names(interrupt_run):
    source = (EXAMPLES / "reverse.py").read_text()
    Path("task.py").write_text(source + "\nimport os\nos.makedirs('imported', exist_ok=True)\n")
    run_id = interrupt_run(2, *RUN, "--task=task.py:Reverse", "--recipe=neat", "--generations=3")
    Path("imported").rmdir()
    refused = call_process("resume", run_id)
    assert (refused.returncode, "give --task" in refused.stderr) == (2, True)
    assert "--task task.py:Reverse" in call_process("show", run_id).stdout
    assert not Path("imported").exists()
    assert call_process("resume", run_id, "--task=task.py:Reverse").returncode == 0


def test_resume_imports_only_the_environment_that_the_command_names(cli):
    Path("my_poles.py").write_text(
        "import gymnasium, os\nos.makedirs('imported', exist_ok=True)\n"
        "gymnasium.register('MyPole-v0', 'gymnasium.envs.classic_control:CartPoleEnv',"
        " max_episode_steps=5, reward_threshold=5)"
    )
    started = call_process("run", "--env=my_poles:MyPole-v0", "--generations=1", "--threads=1")
    assert "--env my_poles:MyPole-v0" in started.stderr.partition("Try next")[2]
    Path("imported").rmdir()
    (run_id,) = list_statuses(cli)
    command = ("resume", run_id, "--generations=2", "--no-stop")
    assert "--env 'my_poles:MyPole-v0'" in cli(*command).refusal
    assert "--env my_poles:MyPole-v0" in cli("show", run_id).out
    assert "--env is 'CartPole-v1'" in cli(*command, "--env=CartPole-v1").refusal
    assert not Path("imported").exists()
    assert call_process(*command, "--env=my_poles:MyPole-v0").returncode == 0


def test_max_seconds_ends_as_the_run_with_the_budget_reached(cli):
    result = cli(*RUN, "--generations=1000000", "--max-seconds=0.05").json
    assert 0 < result["generations"] == result["budget"] < 1_000_000
    assert list_statuses(cli) == {result["run_id"]: "finished"}
    expected = cli(*RUN, f"--generations={result['budget']}", "--store=fresh").json
    assert result["run_id"] == expected["run_id"]
    assert read_champion(result) == read_champion(expected)
    continued = cli(*RUN, "--generations=1000000", "--max-seconds=1e-9").json
    assert continued["budget"] == result["budget"] + 1
    assert cli(*RUN, "--generations=2", "--max-seconds=600").json["budget"] == 2


def test_max_seconds_keeps_a_run_that_existed_before(cli, interrupt_run):
    run_id = interrupt_run(2, *RUN, "--generations=50")
    result = cli("resume", run_id, "--max-seconds=1e-9", "--json").json
    assert result["budget"] == 3
    assert list_statuses(cli) == {run_id: "interrupted", result["run_id"]: "finished"}


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "1h"])
def test_max_seconds_must_be_a_positive_number(cli, seconds):
    assert "--max-seconds" in cli(*RUN, f"--max-seconds={seconds}").refusal
    assert not Path("hyperntm-data").exists()


def test_a_running_run_has_a_curve_and_a_genome(cli):
    """The commands run in the worker's progress callback, while its search thread continues."""
    timeouts = Timeouts(first_checkpoint_intervals=(0.0,))
    settings = {"bits": 2, "population": 20, "stop": False, "generations": 10**6}
    spec, store, documents = EVOLUTION.plan_run(None, settings, 0, None), open_store(), []

    def inspect_run(_):
        if cli("curves", "--json").json:
            documents.append(cli("show", spec.run_id, "--json").json)
            assert "is unfinished" in cli("export", spec.run_id).err
            assert "is running" in cli("rm", spec.run_id, "--yes").refusal
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        worker.Worker(store, Registry(store), 1, timeouts=timeouts).run(spec, inspect_run)
    assert (documents[0]["status"], documents[0]["steps"] > 0) == ("running", True)
    assert lease.find_live_owner(RunRecord.read(store, spec.run_id)) is None


@pytest.mark.slow
@pytest.mark.parametrize("validate_every", [2, 3])
def test_a_training_run_has_a_model_so_far_and_resumes(cli, interrupt_run, validate_every):
    command = [*TRAIN, f"--set=validate_every={validate_every}", "--no-stop"]
    run_id = interrupt_run(4, *command, "--steps=6")
    response = cli("evaluate", run_id, "--episodes=20", "--json")
    assert "this is its best model after 4 of 6 steps" in response.err
    shorter = cli(*command, "--steps=4", "--store=fresh").json
    expected = cli("evaluate", shorter["champion"], "--episodes=20", "--json").json
    assert response.json == expected | {"unfinished": True} != expected
    assert 0 < expected["accuracy"] < 1
    assert cli("resume", run_id, "--max-seconds=1e-9", "--json").json["steps"] == 5
    result = cli("resume", run_id, "--json").json
    assert read_champion(result) == read_champion(cli(*command, "--steps=6", "--store=new").json)
    assert cli("curves", run_id, "--json").json[-1]["cpu_seconds"] == result["search_cpu_seconds"]
