"""Resuming from another run's checkpoint, and in another environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from golden.record import INTERRUPTED_COMMANDS
from hyperntm.evolution import Evolution
from hyperntm_job.recovery.environment import compare_environments
from hyperntm_job.runtime.errors import Interrupted

RUN = "run --recipe paper-seeded --bits 2 --set population=20 --json".split()
TRAIN = "train --model lstm --set hidden=4 --set max_length=1 --json".split()


def read_result_files(response):
    return {
        path.name: path.read_bytes() for path in Path(response.json["champion"]).parent.iterdir()
    }


@pytest.mark.parametrize(
    ("earlier", "later", "is_resumed"),
    [
        ("--generations=1000", "--generations=9", True),
        ("--generations=1000", "--generations=7", True),
        ("--generations=1000", "--generations=6", False),
        ("--generations=1000 --no-stop", "--generations=9", True),
        ("--generations=9 --no-stop --set=target=0", "--generations=9 --set=target=0", False),
    ],
)
def test_a_run_resumes_from_any_checkpoint_on_its_path(cli, earlier, later, is_resumed):
    step = Evolution.step

    def interrupt_after_seven(self, state):
        if state.generation == 7:
            raise Interrupted
        return step(self, state)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evolution, "step", interrupt_after_seven)
        assert cli(*RUN, *earlier.split()).code == 75
    response = cli(*RUN, *later.split())
    assert ("Resuming after 7 generations" in response.err) == is_resumed
    assert "warning" not in response.err
    assert list(Path(response.json["champion"]).parents[1].glob("checkpoints/*"))
    fresh = cli(*RUN, *later.split(), "--store=fresh", "--db=sqlite:///fresh.db")
    assert read_result_files(response) == read_result_files(fresh)


@pytest.mark.slow
def test_training_resumes_from_a_run_that_does_not_stop(cli):
    cli(*TRAIN, "--steps=3", "--no-stop")
    response = cli(*TRAIN, "--steps=5")
    assert "Resuming after 3 steps" in response.err
    assert response.json["bit_exact"]
    fresh = cli(*TRAIN, "--steps=5", "--store=fresh", "--db=sqlite:///fresh.db")
    assert read_result_files(response) == read_result_files(fresh)


@pytest.mark.slow
def test_training_records_a_change_of_instruction_set(cli):
    environment = os.environ | {"XLA_FLAGS": "--xla_cpu_max_isa=AVX"}
    command = [sys.executable, "-m", "hyperntm_job", *TRAIN, "--steps=2"]
    subprocess.run(command, env=environment, check=True)
    for steps in (4, 6):  # the second inherits the record through a checkpoint
        response = cli(*TRAIN, f"--steps={steps}")
        assert "not a bit-exact replay" in response.err
        (difference,) = response.json["replay_differences"]
        assert "after 2 steps, XLA_FLAGS changed from '--xla_cpu_max_isa=AVX'" in difference
        assert not response.json["bit_exact"]
    assert difference in cli(*TRAIN[:-1], "--steps=6").out


@pytest.mark.slow
def test_a_checkpoint_of_the_first_release_is_described_by_its_journal(cli):
    shutil.copytree(Path(__file__).parents[2] / "golden/store", "hyperntm-data")
    for path in Path("hyperntm-data").glob("runs/*/journal/000001.json"):
        entry = json.loads(path.read_text())
        entry["event"]["versions"]["jax"], entry["event"]["cpu"] = "0.0.1", "Z80"
        path.write_text(json.dumps(entry))
    (command,) = (command for command in INTERRUPTED_COMMANDS if command.startswith("train"))
    differences = " ".join(cli(*command.split(), "--json").json["replay_differences"])
    assert "jax changed from '0.0.1'" in differences
    assert "CPU changed from 'Z80'" in differences
    assert "rounding version is '2'" in differences


def test_a_resume_on_the_same_gpu_is_not_recorded_as_exact():
    cpu, gpu = {"device": "cpu"}, {"device": "NVIDIA H100"}
    assert compare_environments(cpu, cpu) == []
    assert "need not be deterministic" in compare_environments(gpu, gpu)[0]


def test_evolution_records_a_change_of_numpy(cli, monkeypatch):
    cli(*RUN, "--generations=2")
    monkeypatch.setattr(np, "__version__", "99.0.0")
    for _ in range(2):
        assert "replay: after 2 generations, numpy changed" in cli(*RUN, "--generations=4").err
