"""The release's store and database open whole, and its unfinished work resumes."""

import shutil
from pathlib import Path

import pytest

from golden.comparison import assert_same_evolution, assert_same_long_training, select_keys
from golden.record import INTERRUPTED_COMMANDS

STORE = Path("hyperntm-data")
# The store has moved, and the time of a run that a worker is about to resume is not a result.
VOLATILE_KEYS = {"champion", "updated_at"}


@pytest.fixture(autouse=True)
def _copy_store():
    shutil.copytree(Path(__file__).with_name("store"), STORE)


def assert_same_rows(actual, expected):
    actual = {row["run_id"]: row for row in actual}
    assert actual.keys() == {row["run_id"] for row in expected}
    for row in expected:
        stable = {key: value for key, value in row.items() if key not in VOLATILE_KEYS}
        assert select_keys(actual[row["run_id"]], stable) == stable


@pytest.mark.parametrize("database", ["stored", "rebuilt"])
def test_the_index_has_every_run(database, cli, expected):
    if database == "rebuilt":
        (STORE / "hyperntm.db").unlink()
        assert cli("db", "sync").code == 0
    assert_same_rows(cli("runs", "--json").json, expected["store"]["runs"])
    actual, recorded = (
        cli("stats", "--study", "finished", "--json").json,
        expected["store"]["stats"],
    )
    assert [select_keys(*pair) for pair in zip(actual, recorded, strict=True)] == recorded


def test_every_champion_and_model_scores_as_recorded(run_command, expected):
    finished = [row for row in expected["store"]["runs"] if row["status"] == "finished"]
    assert {row["kind"] for row in finished} == {"evolve", "train"}
    for row in finished:
        task = ["--task=inputs/reverse.py:Reverse"] * (row["task"] == "reverse")
        reply = run_command("evaluate", row["run_id"], *task)
        assert not reply.err
        if row["kind"] == "evolve":
            assert reply.json["fitness"] == row["testing"]
        else:
            assert reply.json["error"] == pytest.approx(row["error"], abs=0.01)


@pytest.mark.parametrize("command", INTERRUPTED_COMMANDS)
def test_an_interrupted_run_resumes(command, run_command, expected):
    reply = run_command(command)
    assert "Resuming after" in reply.err
    assert_same = (
        assert_same_long_training if command.startswith("train") else assert_same_evolution
    )
    assert_same(reply.json, expected["interrupted"][command])


def test_a_finished_study_repeats_no_work(run_command):
    journal = sorted(STORE.glob("runs/*/journal/*"))
    document = run_command("study run inputs/finished.toml").json
    assert document["finished"] == document["runs"] == 3
    assert sorted(STORE.glob("runs/*/journal/*")) == journal


def test_an_unfinished_study_resumes(run_command):
    document = run_command("study run inputs/unfinished.toml --jobs 1").json
    assert [stage["state"] for stage in document["stages"]] == ["finished", "finished"]
    assert document["stages"][0]["runs"] == 3
