"""`hyperntm tag` and `hyperntm rm`."""

import csv
import io
import json
import shutil
import time
from pathlib import Path

import pytest

from hyperntm.validation.errors import InputError
from hyperntm_job.execution import lease, removal
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import open_store
from hyperntm_job.store.file_system import FileSystemStore
from support.toy_search import assert_as_if_uninterrupted, build_toy_spec

TAGS = [
    *("007", "7", "null", "true", "1e3", "a,b", "a=b", "Best", "best", "50%", "../up", "=1+1"),
    *("it's; DROP TABLE runs; --", '<b>"x"</b>', "naïve 実験", "x" * 100),
]


@pytest.fixture(
    params=[
        ("directory", "sqlite"),
        ("moto", "sqlite"),
        pytest.param(("minio", "postgres"), marks=pytest.mark.services),
    ]
)
def other_db(request, monkeypatch):
    """Selects a store, and returns the option for a second database on it."""
    store, database = request.param
    address = "store" if store == "directory" else request.getfixturevalue(f"{store}_url")
    monkeypatch.setenv("HYPERNTM_STORE", address)
    url = "sqlite:///other.db" if database == "sqlite" else request.getfixturevalue("postgres_url")
    return f"--db={url}"


def list_ids(cli, *arguments):
    return [row["run_id"] for row in cli("runs", "--json", *arguments).json]


def test_tags_live_in_the_store_and_every_database_follows(cli, start_run, other_db):
    first, second = start_run(), start_run("--seed=1")
    assert list_ids(cli, other_db, "--where=tag=good") == []
    assert cli("tag", first[:6], "good", "null", "--json").json["tags"] == ["good", "null"]
    assert cli("db", "sync", other_db).code == 0
    assert list_ids(cli, other_db, "--where=tag=null", "--where=tag=good,bad") == [first]
    assert list_ids(cli, "--db=sqlite:///new.db", "--where=tag!=good") == [second]
    assert cli("tag", first, "good", "--remove").code == 0
    assert [row["tags"] for row in cli("runs", "--json", other_db).json] == [["null"], []]
    assert "has no tag 'good'" in cli("tag", first, "null", "good", "--remove").refusal
    assert cli("show", first, "--json").json["tags"] == ["null"]


def test_tags_stay_text(cli, run_toy):
    run_ids = [run_toy(build_toy_spec(seed)).run_id for seed in range(len(TAGS))]
    for run_id, tag in zip(run_ids, TAGS, strict=True):
        assert cli("tag", run_id, tag).code == 0
    for run_id, tag in zip(run_ids, TAGS, strict=True):
        assert list_ids(cli, f"--where=tag={tag}") == [run_id], tag
    rows = csv.DictReader(cli("runs", "--csv").out.splitlines())
    assert [json.loads(row["tags"]) for row in rows] == [[tag] for tag in TAGS]
    assert len(list_ids(cli, "--where=tag=nai\N{COMBINING DIAERESIS}ve 実験")) == 1
    for tag in ("", " ", "a\nb", "\x1b[2J", "\udcff", "x" * 101):
        assert "tag" in cli("tag", run_ids[0], "valid", tag).refusal
    assert list_ids(cli, "--where=tag=valid") == []
    assert "= or !=" in cli("runs", "--where=tag>1").refusal


def test_a_removal_reaches_every_database(cli, start_run, other_db):
    first, second = start_run(), start_run("--seed=1")
    cli("tag", first, "old")
    assert list_ids(cli, other_db) == [first, second]
    declined = cli("rm", first)
    assert (declined.code, list_ids(cli)) == (2, [first, second])
    assert f"{first}  finished; copy, recipe robust, seed 0; " in declined.err
    assert cli("rm", "--where=tag=old", "--yes", "--json").json == {"removed": [first]}
    assert list_ids(cli) == [second]

    start_run()  # the same id, before the other database has seen the removal
    assert cli("runs", "--json", other_db).json == cli("runs", "--json").json
    assert list_ids(cli, other_db, "--where=tag=old") == []
    assert cli("rm", first, second, "--yes").code == 0
    assert cli("db", "sync", other_db).code == 0
    assert list_ids(cli, other_db) == list_ids(cli) == []


@pytest.mark.parametrize(("answer", "remaining_count"), [("y", 0), ("", 1)])
def test_rm_asks_on_a_terminal(cli, start_run, monkeypatch, answer, remaining_count):
    run_id, terminal = start_run(), io.StringIO(f"{answer}\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    cli("rm", run_id)
    assert len(list(Path("hyperntm-data/runs").iterdir())) == remaining_count


def test_rm_leaves_descendants_and_extensions_whole(cli, start_run):
    parent = start_run()
    others = [start_run("--generations=5"), start_run("--from", parent, "--bits=3")]
    genomes, curves = [cli("export", each).out for each in others], cli("curves", *others).out
    assert cli("rm", parent, "--yes").code == 0
    assert ([cli("export", each).out for each in others], cli("curves", *others).out) == (
        genomes,
        curves,
    )
    assert "warning" not in cli("db", "sync").err
    assert "Resuming after 3" in cli("resume", others[1], "--generations=4", "--no-stop").err


def test_rm_deletes_nothing_if_one_run_belongs_to_a_study(cli, golden_store):
    free_id, member_id = "781f8367b1a6f356-25n", "f728bbdbd9a9ee4f-150"
    assert "belongs to study finished" in cli("rm", free_id, member_id, "--yes").refusal
    assert len(list_ids(cli)) == 12
    shutil.rmtree(golden_store / "studies/finished")
    assert cli("rm", free_id, member_id, "--yes").code == 0
    assert len(list_ids(cli)) == 10


def test_rm_refuses_a_run_on_another_machine_until_its_lease_expires(cli):
    store, spec = open_store(), build_toy_spec()
    record = RunRecord(store, spec)
    spec.create(store, record.get_key("spec.json"))
    record.append(lease.build_attempt(record, 1).replace(pid_space="other", host="node7"))
    assert "on node7; stop it first" in cli("rm", spec.run_id, "--yes").refusal
    store.put(record.get_key("heartbeats/000001"), str(time.time() - 60).encode())
    assert "stale" in cli("rm", spec.run_id, "--yes").err
    assert store.list_keys("runs/") == []


def test_rm_loses_to_a_worker_that_claims_the_run_first(run_toy, monkeypatch):
    record, build_attempt = run_toy(build_toy_spec()), lease.build_attempt

    def claim_and_build(record, threads):
        record.append(build_attempt(record, 1))
        return build_attempt(record, threads)

    monkeypatch.setattr(lease, "build_attempt", claim_and_build)
    with pytest.raises(ValueError, match="has just started"):
        removal.remove_run(record.store, record.run_id)
    assert record.find_damaged_files() == []


@pytest.mark.parametrize("deletion_count", range(1, 8))
def test_an_interrupted_removal_leaves_a_run_that_can_be_repeated(
    run_toy, monkeypatch, deletion_count
):
    spec, delete, remaining = build_toy_spec(), FileSystemStore.delete, iter(range(deletion_count))

    def delete_or_fail(store, key):
        if next(remaining, None) is None:
            raise TransientError
        delete(store, key)

    run_toy(spec)
    with monkeypatch.context() as patch:
        patch.setattr(FileSystemStore, "delete", delete_or_fail)
        patch.setattr(FileSystemStore, "delete_directory", delete_or_fail)
        with pytest.raises(TransientError):
            removal.remove_run(open_store(), spec.run_id)
    assert RunRecord.read(open_store(), spec.run_id).result is None
    assert_as_if_uninterrupted(run_toy(spec, lease_seconds=0))


def test_rm_without_permission_to_delete_results_changes_nothing(cli, start_run, monkeypatch):
    run_id, delete = start_run(), FileSystemStore.delete
    keys = open_store().list_keys("runs/")

    def delete_only_checkpoints(store, key):
        if "/checkpoints/" not in key:
            raise InputError("access denied")
        delete(store, key)

    monkeypatch.setattr(FileSystemStore, "delete", delete_only_checkpoints)
    assert cli("rm", run_id, "--yes").code == 2
    assert open_store().list_keys("runs/") == keys


def test_a_damaged_run_can_be_removed(cli, start_run):
    run_id = start_run()
    Path(f"hyperntm-data/runs/{run_id}/spec.json").write_text("[")
    assert "damaged" in cli("rm", run_id, "--yes").err
    assert list_ids(cli) == []


def test_tag_and_rm_work_while_the_database_is_unreachable(cli, start_run, request):
    run_id = start_run()
    request.getfixturevalue("unreachable_database")
    for command in ("tag", run_id, "kept"), ("rm", run_id, "--yes"):
        response = cli(*command)
        assert (response.code, "the store keeps the change" in response.err) == (0, True)
        assert "hunter2" not in response.err
