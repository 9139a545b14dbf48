"""The local back end, with real processes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm_job.runs.record import Attempt, RunRecord
from hyperntm_job.store import open_store
from support.study_files import TINY_SETTINGS, write_study
from support.waiting import wait_until

ENDLESS = {"name": "one", **TINY_SETTINGS, "stop": False, "generations": 10**7}


def read_records():
    store = open_store()
    ids = {key.split("/")[1] for key in store.list_keys("runs/") if "/journal/" in key}
    return [RunRecord.read(store, run_id) for run_id in ids]


def read_attempts():
    return [
        event for record in read_records() for event in record.journal if isinstance(event, Attempt)
    ]


@pytest.fixture
def launch():
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "hyperntm_job", "study", "run", *arguments]
        processes.append(subprocess.Popen(command, process_group=0))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_one_worker_serves_many_runs_of_a_users_task_that_only_its_command_names(cli):
    shutil.copy(Path(__file__).parents[3] / "examples/reverse.py", "private_task.py")
    stage = {
        "name": "one",
        **TINY_SETTINGS,
        "recipe": "robust",
        "task": "private_task.py:Reverse",
        "runs": 3,
    }
    response = cli(
        "study", "run", write_study(stage), "--jobs=1", "--db=sqlite:///own.db", "--json"
    )
    assert response.json["finished"] == 3
    assert len({attempt.pid for attempt in read_attempts()}) == 1
    assert not Path("hyperntm-data/hyperntm.db").exists()
    store = open_store()
    # Only the journal notes the path, for `show` to print.
    keys = [key for key in store.list_keys("") if "/journal/" not in key]
    assert not any(b"private_task" in store.get(key) for key in keys)


def test_a_killed_worker_is_replaced_and_cancel_stops_everything(cli, launch):
    study = write_study(ENDLESS)
    first = launch(study)
    second = launch(study)
    os.kill(wait_until(read_attempts)[0].pid, signal.SIGKILL)
    wait_until(lambda: len(read_attempts()) == 2)
    assert cli("study", "status", "trial", "--json").json["stages"][0]["state"] == "active"
    assert len(open_store().list_keys("studies/trial/stages/one/submissions/")) == 1

    assert cli("study", "cancel", "trial", "--json").json["cancelled"] == ["one"]
    assert (first.wait(30), second.wait(30)) == (75, 75)
    assert [record.status for record in read_records()] == ["interrupted"]
    assert cli("study", "status", "trial", "--json").json["stages"][0]["state"] == "incomplete"


def test_a_hangup_of_the_process_group_saves_every_run(launch):
    command = launch(write_study(ENDLESS), "--checkpoint-seconds=0")
    wait_until(lambda: any("/checkpoints/" in key for key in open_store().list_keys("runs/")))
    os.killpg(command.pid, signal.SIGHUP)
    assert command.wait(30) == 75
    assert [record.status for record in read_records()] == ["interrupted"]


def test_workers_save_and_end_when_the_command_is_killed(launch):
    command = launch(write_study(ENDLESS), "--checkpoint-seconds=0")
    wait_until(lambda: any("/checkpoints/" in key for key in open_store().list_keys("runs/")))
    command.kill()
    wait_until(lambda: read_records()[0].status == "interrupted")
    assert read_records()[0].last_event.last_step > 0
