"""The scripts of docs/slurm.md, against stubs of Slurm's commands and of the worker."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.study_files import TINY_SETTINGS, write_study

PAGE = Path(__file__).parents[3] / "docs/slurm.md"
SCONTROL = (
    'if [ "$1" = show ]; then echo "MaxArraySize = $MAX_ARRAY_SIZE"; else echo "$*" >>requeued; fi'
)


def write_command(name, body):
    path = Path("bin", name)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def _slurm(monkeypatch, tmp_path):
    for script, name in re.findall(
        r"```bash\n(#!/bin/bash\n# (\S+).*?)```", PAGE.read_text(), re.S
    ):
        Path(name).write_text(script)
    Path("bin").mkdir()
    Path("requeued").touch()
    write_command("scontrol", SCONTROL)
    write_command("sbatch", 'echo "$*" >>submitted')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "42")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")


@pytest.mark.parametrize(
    ("job_count", "max_array_size"), [(1, 1001), (1001, 1001), (1002, 1001), (2500, 1001), (9, 4)]
)
def test_every_job_is_submitted_once_within_max_array_size(job_count, max_array_size, monkeypatch):
    monkeypatch.setenv("MAX_ARRAY_SIZE", str(max_array_size))
    subprocess.run(["bash", "submit.sh", "manifest.json", str(job_count)], check=True)
    indices = []
    for line in Path("submitted").read_text().splitlines():
        pattern = r"--array=0-(\d+) worker.sbatch manifest.json --offset=(\d+)"
        last_index, offset = map(int, re.fullmatch(pattern, line).groups())
        assert last_index < max_array_size
        indices += range(offset, offset + last_index + 1)
    assert indices == list(range(job_count))


@pytest.mark.parametrize(
    ("exit_code", "restart_count", "expected"),
    [(75, 0, "requeue 42_1\n"), (75, 9, ""), (0, 0, ""), (1, 0, ""), (2, 0, "")],
)
def test_only_exit_code_75_requeues_the_task(exit_code, restart_count, expected, monkeypatch):
    write_command("hyperntm", f"exit {exit_code}")
    monkeypatch.setenv("SLURM_RESTART_COUNT", str(restart_count))
    assert subprocess.run(["bash", "worker.sbatch", "manifest.json"]).returncode == exit_code
    assert Path("requeued").read_text() == expected


@pytest.mark.parametrize(
    ("signal_number", "expected"), [(signal.SIGUSR1, "requeue 42_1\n"), (signal.SIGTERM, "")]
)
def test_a_time_limit_requeues_and_scancel_does_not(signal_number, expected, monkeypatch):
    monkeypatch.setenv("SLURM_RESTART_COUNT", "20" if expected else "0")
    write_command(
        "hyperntm",
        "trap 'sleep 0.2; touch checkpoint; exit 75' TERM\n"
        "touch started; for _ in {1..600}; do sleep 0.05; done",
    )
    with subprocess.Popen(["bash", "worker.sbatch", "manifest.json"]) as script:
        while not Path("started").exists() and script.poll() is None:
            time.sleep(0.01)
        script.send_signal(signal_number)
    assert (script.returncode, Path("checkpoint").exists()) == (75, True)
    assert Path("requeued").read_text() == expected


def test_the_script_s_arguments_reach_the_real_worker(cli):
    study = write_study({"name": "small", **TINY_SETTINGS, "runs": 4})
    (stage,) = cli("study", "freeze", study, "--json").json
    write_command("hyperntm", 'printf "%s\\n" "$@" >arguments')
    subprocess.run(["bash", "worker.sbatch", stage["manifest"], "--offset=2"], check=True)
    (run,) = cli(*Path("arguments").read_text().splitlines(), "--json").json["runs"]
    assert run["run_id"] == json.loads(Path(stage["manifest"]).read_text())["items"][3][0]
