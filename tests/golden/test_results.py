"""The release's commands give the release's ids, champions and learning curves."""

import json
from pathlib import Path

import pytest

from golden.comparison import assert_same_evolution, assert_same_training, select_keys
from golden.record import EVOLUTION_COMMANDS, TRAINING_COMMANDS, USER_TASK_COMMANDS, summarize_run
from hyperntm import resolve
from hyperntm.differentiable.recipes import resolve as resolve_training
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.run_types.training import build_training_spec
from hyperntm_job.studies.plan import load_study

IDS = json.loads(Path(__file__).with_name("ids.json").read_text())


def test_recipes_keep_their_ids():
    assert {
        name: build_evolution_spec(name, resolve(name), 0).run_id for name in IDS["run"]
    } == IDS["run"]
    actual = {
        name: build_training_spec(name, resolve_training(name), 0).run_id for name in IDS["train"]
    }
    assert actual == IDS["train"]


def test_official_babi_tasks_keep_their_ids(shared_data):
    archive = shared_data / "data/babi_tasks_1-20_v1-2.tar.gz"
    for task, run_id in IDS["babi"].items():
        assert (
            build_training_spec(task, resolve_training("babi-single", archive, task=task), 0).run_id
            == run_id
        )


@pytest.mark.parametrize("study", IDS["studies"])
def test_built_in_studies_keep_their_stages(study):
    assert {plan.name: plan.digest for plan in load_study(study).stages} == IDS["studies"][study]


@pytest.mark.parametrize("command", EVOLUTION_COMMANDS)
def test_evolution_is_bit_identical(command, run_command, expected):
    assert_same_evolution(run_command(command).json, expected["evolution"][command])


@pytest.mark.parametrize("command", USER_TASK_COMMANDS)
def test_evolution_on_a_user_task_is_bit_identical(command, run_command, expected):
    """The id and the champion's header contain the task's hash, which now covers more."""
    actual, recorded = summarize_run(run_command(command).json), expected["user_tasks"][command]
    assert actual["links_sha256"] == recorded["links_sha256"]
    assert select_keys(actual["curve_sha256"], recorded["curve_sha256"]) == recorded["curve_sha256"]


@pytest.mark.parametrize(
    "command",
    [
        TRAINING_COMMANDS[0],
        *(pytest.param(c, marks=pytest.mark.slow) for c in TRAINING_COMMANDS[1:]),
    ],
)
def test_training_agrees_within_tolerance(command, run_command, expected):
    recipe = ["--recipe=babi-single"] * ("babi" in command)  # the changelog's upgrade step
    assert_same_training(run_command(command, *recipe).json, expected["training"][command])


def test_an_added_setting_changes_the_id_only_when_it_is_set():
    class ExtendedSettings(type(resolve())):
        heads: int = 1

    def compute_id(**changes):
        settings = ExtendedSettings.parse(resolve("robust").to_stored() | changes)
        return build_evolution_spec("robust", settings, 0).run_id

    assert compute_id() == compute_id(heads=1) == IDS["run"]["robust"] != compute_id(heads=2)
