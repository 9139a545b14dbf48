"""Studies from start to end, with their jobs done in this process."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from hyperntm_job.runtime.errors import Interrupted, TransientError
from support.study_files import TINY_SETTINGS, build_three_stages, read_champions, write_study

pytestmark = pytest.mark.usefixtures("fake_backend")


def get_totals(document):
    return [document[key] for key in ("study", "runs", "finished", "failed")]


def list_array_sizes(fake_backend):
    return [array.size for array in fake_backend.submitted]


def execute_sql(sql):
    with closing(sqlite3.connect("hyperntm-data/hyperntm.db")) as db:
        return sorted(db.execute(sql))


def test_later_stages_build_on_champions_and_a_repeat_submits_nothing(cli, fake_backend):
    study = write_study(*build_three_stages())
    first = cli("study", "run", study, "--json").json
    assert get_totals(first) == ["trial", 12, 12, 0]
    small = cli("runs", "--where", "stage=small", "--where", "bits=3", "--json").json
    transfers = cli("runs", "--where", "stage=transfer", "--json").json
    assert Counter(row["parent"] for row in transfers) == {row["run_id"]: 2 for row in small}
    scaled = execute_sql("SELECT run_id, bits FROM scores WHERE test = 'scaling'")
    assert scaled == sorted((row["run_id"], 12) for row in transfers)

    assert cli("study", "run", study, "--json").json == first
    assert list_array_sizes(fake_backend) == [6, 6, 6]
    assert cli("study", "status", "trial", "--json").json["stages"] == first["stages"]


def test_a_run_of_a_study_is_the_one_that_the_run_command_makes(cli):
    cli("study", "run", write_study({"name": "one", **TINY_SETTINGS, "bits": 2, "seed": 41}))
    changes = [f"--set={key}={value}" for key, value in TINY_SETTINGS.items() if key != "recipe"]
    standalone = cli(
        "run", "--recipe=paper-seeded", "--bits=2", "--seed=41", *changes, "--json"
    ).json
    assert list(read_champions(cli)) == [standalone["run_id"]]


@pytest.mark.slow
def test_a_training_stage_runs_beside_evolution(cli):
    trained = {"name": "trained", "model": "lstm", "hidden": 4, "steps": 2, "max_length": 1}
    study = write_study({"name": "evolved", **TINY_SETTINGS}, trained | {"runs": 2})
    assert get_totals(cli("study", "run", study, "--json").json) == ["trial", 3, 3, 0]
    assert execute_sql("SELECT model, steps FROM runs WHERE kind = 'train'") == [("lstm", 2)] * 2


def test_no_stage_is_frozen_on_an_incomplete_source(cli, fake_backend):
    study = write_study(*build_three_stages())
    fake_backend.drops_job = staticmethod(lambda array, index: "small" in array.name and index == 1)
    for _ in range(2):
        response = cli("study", "run", study, "--json")
        states = [row["state"] for row in json.loads(response.out)["stages"]]
        assert (response.code, states) == (1, ["incomplete", "waiting", "waiting"])
        assert "--allow-partial" in response.err
        fake_backend.drops_job = staticmethod(lambda array, index: True)

    fake_backend.drops_job = staticmethod(lambda array, index: False)
    assert get_totals(cli("study", "run", study, "--json").json) == ["trial", 12, 12, 0]
    assert len(execute_sql("SELECT DISTINCT parent FROM runs WHERE parent IS NOT NULL")) == 3


def test_freeze_needs_allow_partial_for_an_incomplete_source(cli):
    source = {"name": "one", **TINY_SETTINGS, "runs": 2}
    study = write_study(source, {"name": "two", "scale": 12, "from": {"stage": "one"}})
    (row,) = cli("study", "freeze", study, "--json").json
    cli("worker", row["manifest"], "--index=0")
    response = cli("study", "freeze", study, "--json")
    assert (response.code, [row["missing"] for row in json.loads(response.out)]) == (75, [1])
    rows = cli("study", "freeze", study, "--allow-partial", "--json").json
    assert [row["jobs"] for row in rows] == [2, 1]


@pytest.mark.parametrize(
    "pattern",
    [
        "runs/*/result-1/*",
        "runs/*/scores/*",
        "runs/*/spec.json",
        "runs/*/journal/*",
        "studies/*/outline.json",
        "studies/*/stages/*/manifest.json",
        "studies/*/stages/*/submissions/*",
    ],
)
def test_a_repeat_repairs_a_damaged_study(cli, pattern):
    study = write_study(*build_three_stages())
    expected = cli("study", "run", study, "--json").json, read_champions(cli)
    for path in Path("hyperntm-data").glob(pattern):
        path.write_bytes(path.read_bytes()[:20])
    assert (cli("study", "run", study, "--json").json, read_champions(cli)) == expected
    assert "warning" not in cli("study", "run", study).err


def test_a_partial_study_continues_past_failures_and_a_repeat_does_only_those(cli, fake_backend):
    study = write_study(*build_three_stages())
    fake_backend.drops_job = staticmethod(lambda array, index: "small" in array.name and index == 1)
    response = cli("study", "run", study, "--allow-partial", "--json")
    document = json.loads(response.out)
    assert (response.code, get_totals(document)) == (1, ["trial", 10, 9, 1])
    (failure,) = document["failures"]
    assert f"{failure['run_id']} (paper-seeded, size 3, seed 1)" in response.err
    assert execute_sql("SELECT run_id FROM runs WHERE status = 'pending'") == [(failure["run_id"],)]

    fake_backend.drops_job = staticmethod(lambda array, index: False)
    response = cli("study", "run", study, "--json")
    assert get_totals(response.json) == ["trial", 10, 10, 0]
    assert list_array_sizes(fake_backend) == [6, 4, 4, 1]
    assert "stage transfer was frozen before 1 of its champions" in response.err


def test_a_workers_input_error_is_reported_and_does_not_stop_the_runs_packed_with_it(cli):
    first = {"name": "first", **TINY_SETTINGS, "recipe": "paper-unseeded"}
    second = {
        "name": "second",
        **TINY_SETTINGS,
        "frozen_gate": [True, False],
        "from": {"stage": "first"},
    }
    response = cli("study", "run", write_study(first, second), "--pack=2", "--json")
    document = json.loads(response.out)
    assert get_totals(document) == ["trial", 3, 2, 1]
    assert "locality gate has changed" in document["failures"][0]["cause"]
    assert get_totals(cli("study", "status", "trial", "--json").json) == ["trial", 3, 2, 1]


def test_a_stage_without_champions_is_no_failure(cli, fake_backend):
    small, *later = build_three_stages()
    document = cli("study", "run", write_study(small | {"target": 1}, *later), "--json").json
    assert [row["state"] for row in document["stages"]] == ["finished", *["no champions"] * 2]
    assert list_array_sizes(fake_backend) == [6]


def test_a_repeat_waits_for_the_jobs_that_an_interrupted_command_left(cli, fake_backend):
    def interrupt(array, index):
        raise Interrupted

    study = write_study({"name": "one", **TINY_SETTINGS, "runs": 4})
    fake_backend.drops_job = staticmethod(
        lambda array, index: index == 1 and interrupt(array, index)
    )
    assert cli("study", "run", study).code == 75
    assert get_totals(cli("study", "run", study, "--json").json) == ["trial", 4, 4, 0]
    assert list_array_sizes(fake_backend) == [4, 1]  # only the job that was lost


def test_a_submission_whose_response_was_lost_is_not_made_again(cli, fake_backend, monkeypatch):
    submit = fake_backend.submit

    def drop_response(self, array):
        submit(self, array)
        raise TransientError("timed out")

    monkeypatch.setattr(fake_backend, "submit", drop_response)
    study = write_study({"name": "one", **TINY_SETTINGS, "runs": 2})
    assert cli("study", "run", study).code == 75
    assert get_totals(cli("study", "run", study, "--json").json) == ["trial", 2, 2, 0]
    assert list_array_sizes(fake_backend) == [2]


def test_a_study_can_move_on_from_a_backend_that_is_unreachable(cli, fake_backend):
    study = write_study({"name": "one", **TINY_SETTINGS})
    fake_backend.drops_job = staticmethod(lambda array, index: True)
    assert cli("study", "run", study).code == 1
    (submission,) = Path("hyperntm-data/studies/trial/stages/one/submissions").iterdir()
    submission.write_text(submission.read_text().replace('"local"', '"kubernetes"'))
    assert "Kubernetes" in cli("study", "cancel", "trial").refusal

    fake_backend.drops_job = staticmethod(lambda array, index: False)
    response = cli("study", "run", study, "--json")
    assert get_totals(response.json) == ["trial", 1, 1, 0]
    assert "cannot tell whether earlier jobs" in response.err


def test_a_backend_that_lists_an_array_of_an_emptied_store_gets_a_new_name(cli, fake_backend):
    study = write_study({"name": "one", **TINY_SETTINGS})
    cli("study", "run", study)
    shutil.rmtree("hyperntm-data")
    assert get_totals(cli("study", "run", study, "--json").json) == ["trial", 1, 1, 0]
    assert len({array.name for array in fake_backend.submitted}) == 2


def test_packed_jobs_in_several_arrays_cover_each_run_once(cli, fake_backend):
    fake_backend.max_array_size = 2
    cli("study", "run", write_study({"name": "one", **TINY_SETTINGS, "runs": 9, "pack": 2}))
    assert list_array_sizes(fake_backend) == [2, 2, 1]
    assert execute_sql("SELECT seed FROM runs JOIN attempts USING (run_id)") == [
        (n,) for n in range(9)
    ]


def test_a_dry_run_shows_what_is_then_submitted_and_writes_nothing(cli, fake_backend):
    study = write_study(*build_three_stages())
    requests = cli("study", "run", study, "--dry-run", "--json").json["requests"]
    assert not Path("hyperntm-data").exists()
    cli("study", "run", study)
    assert requests == json.loads(
        json.dumps([fake_backend().build_request(fake_backend.submitted[0])])
    )
    assert cli("study", "run", study, "--dry-run", "--json").json["requests"] == []


@pytest.mark.parametrize("change", [{"runs": 3}, {"elitism": 0.1}, {"seed": 5}, {"name": "two"}])
def test_a_changed_study_is_rejected_under_its_old_name(cli, change):
    stage = {"name": "one", **TINY_SETTINGS, "runs": 2}
    cli("study", "run", write_study(stage))
    assert "give the study a new name" in cli("study", "run", write_study(stage | change)).refusal
    assert len(cli("runs", "--json").json) == 2


def test_an_edited_recipe_changes_the_study_too(cli):
    study = write_study({"name": "one", **TINY_SETTINGS, "recipe": "mine.toml"})
    Path("mine.toml").write_text("elitism = 0.1")
    assert cli("study", "run", study).code == 0
    Path("mine.toml").write_text("elitism = 0.2")
    assert "is now different" in cli("study", "run", study).refusal


def test_stages_can_be_added_and_a_new_name_reuses_equal_runs(cli, fake_backend):
    stage = {"name": "one", **TINY_SETTINGS, "runs": 2}
    cli("study", "run", write_study(stage))
    cli("study", "run", write_study(stage, {"name": "two", **TINY_SETTINGS}))
    document = cli("study", "run", write_study(stage | {"runs": 5}, name="more"), "--json").json
    assert get_totals(document) == ["more", 5, 5, 0]
    assert list_array_sizes(fake_backend) == [2, 1, 3]


def test_db_sync_rebuilds_a_studys_membership(cli):
    cli("study", "run", write_study(*build_three_stages()))
    members = execute_sql("SELECT * FROM members")
    Path("hyperntm-data/hyperntm.db").unlink()
    assert cli("db", "sync").code == 0
    assert (len(members), execute_sql("SELECT * FROM members")) == (18, members)


def test_a_study_survives_the_loss_of_its_database(cli, unreachable_database):
    response = cli("study", "run", write_study(*build_three_stages()), "--json")
    assert get_totals(response.json) == ["trial", 12, 12, 0]
    assert "db sync" in response.err
    assert "hunter2" not in response.err


def test_frozen_stages_can_be_worked_by_slurm(cli, monkeypatch):
    study = write_study(*build_three_stages())
    for stage in ("small", "transfer", "wide"):
        *done, ready = cli("study", "freeze", study, "--json").json
        assert (ready["stage"], [row["missing"] for row in done]) == (stage, [0] * len(done))
        for index in range(ready["jobs"]):
            monkeypatch.setenv("SLURM_ARRAY_TASK_ID", str(index))
            assert cli("worker", ready["manifest"]).code == 0
    rows = cli("study", "status", "trial", "--json").json["stages"]
    assert [row["finished"] for row in rows] == [6, 6, 6]


def test_a_worker_rejects_an_invalid_manifest_or_index(cli):
    (row,) = cli("study", "freeze", write_study({"name": "one", **TINY_SETTINGS}), "--json").json
    manifest = Path(row["manifest"])
    assert "give --index" in cli("worker", manifest).refusal
    assert "no job 1" in cli("worker", manifest, "--index=1").refusal
    assert "no job -1" in cli("worker", manifest, "--index=-1").refusal
    assert "address is" in cli("worker", "study.toml", "--index=0").refusal
    text = manifest.read_text()
    for damaged, message in (
        (text.replace('"population": 20', '"population": 21'), "damaged at run"),
        (text[:-20], "is damaged"),
        (text.replace('"format": 1', '"format": 2'), "upgrade hyperntm"),
    ):
        manifest.write_text(damaged)
        assert message in cli("worker", manifest, "--index=0").refusal
    assert not Path("hyperntm-data/runs").exists()
