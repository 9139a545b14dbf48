"""`hyperntm show`, and id prefixes."""

import shlex
import shutil
from pathlib import Path

import pytest

from hyperntm_job.cli import launch
from hyperntm_job.cli.command_line import build_command
from hyperntm_job.run_types import EVOLUTION, TRAINING
from hyperntm_job.runs.prefixes import resolve_prefix
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.store import open_store

EXAMPLES = Path(__file__).parents[3] / "examples"
TRAINING_RECIPES = [name for name in TRAINING.get_recipe_loader().paths if "babi" not in name]


class Planned(BaseException):
    """Ends a command once it has its spec."""


@pytest.fixture
def plan_command(cli, monkeypatch):
    """The spec that a command line would run."""

    def raise_spec(_, spec):
        raise Planned(spec)

    def plan(*arguments):
        monkeypatch.setattr(launch, "record_origin", raise_spec)
        with pytest.raises(Planned) as caught:
            pytest.fail(cli(*arguments).err)
        return caught.value.args[0]

    return plan


@pytest.mark.parametrize(
    "command",
    [
        *(f"run --recipe {name}" for name in EVOLUTION.get_recipe_loader().paths),
        *(f"train --recipe {name}" for name in TRAINING_RECIPES),
        "run --recipe paper-seeded --bits 1 --seed 7 --no-stop",
        "run --recipe paper-neat --bits 5 --set max_length=3",
        "run --set hidden_layers=[4,2] --set target=1e-05 --set cell_width=12",
        "run --recipe neat --task parity-check --set heads=0",
        "run --task reverse-string --set heads=2 --set tapes=auto",
        "run --task repeat-copy --bits 3",
        "run --env Acrobot-v1 --set target=-90 --set options.max_episode_steps=50",
        "run --env Pendulum-v1 --recipe hyperneat",
        "train --task even-pairs --model lstm --steps 5 --set learning_rate=3e-05",
        "train --task associative-recall --recipe copy --bits 3",
    ],
)
def test_the_command_of_any_recipe_has_the_run_s_id(plan_command, command):
    spec = plan_command(*command.split())
    for recipe in (spec.recipe, "mine.toml"):
        arguments = build_command(RunRecord(open_store(), spec.replace(recipe=recipe)))
        assert plan_command(*arguments[1:]).run_id == spec.run_id, arguments


def test_the_printed_command_repeats_a_run_of_a_user_s_task_and_recipe(cli):
    shutil.copy(EXAMPLES / "reverse.py", "my task.py")
    Path("mine.toml").write_text('base = "neat"\ntask = "my task.py:Reverse"\npopulation = 20\n')
    result = cli("run", "--recipe=mine.toml", "--generations=2", "--seed=5", "--json").json
    Path("mine.toml").unlink()
    document = cli("show", result["run_id"][:5].upper(), "--json").json
    assert (document["run_id"], document["status"]) == (result["run_id"], "finished")
    assert (document["seed"], document["settings"]["population"], document["tags"]) == (5, 20, [])
    assert (document["fitness"], document["champion"]) == (result["fitness"], result["champion"])
    assert document["command"] in cli("show", result["run_id"]).out
    repeated = cli(*shlex.split(document["command"])[1:], "--store=new", "--json").json
    assert (repeated["run_id"], repeated["fitness"]) == (result["run_id"], result["fitness"])


def test_every_run_of_the_first_release_is_shown(cli, golden_store, plan_command):
    rows = cli("runs", "--json").json
    assert {"pending", "interrupted", "finished"} == {row["status"] for row in rows}
    for row in rows:
        document = cli("show", row["run_id"], "--json").json
        for key in ("status", "seed", "steps", "parent", "champion"):
            assert document[key] == row[key]
        if row["task"] == "reverse":
            assert "--task FILE.py:CLASS" in document["command"]
        else:
            assert plan_command(*shlex.split(document["command"])[1:]).run_id == row["run_id"]


def test_an_exact_id_wins_and_an_ambiguous_prefix_lists_its_matches(cli, start_run):
    short_id, long_id = start_run("--generations=1"), start_run("--generations=12")
    assert long_id.startswith(short_id)
    assert cli("show", short_id, "--json").json["run_id"] == short_id
    assert cli("export", short_id).code == 0
    for command in (
        *("show", "resume", "rm --yes", "curves", "evaluate", "export", "explain", "trace"),
        *("scale", "run --from"),
    ):
        assert f"{short_id}, {long_id}" in cli(*command.split(), short_id[:4]).refusal
    assert f"{short_id}, {long_id}" in cli("tag", short_id[:4], "name").refusal
    assert cli("rm", short_id, "--yes").code == 0
    assert "there is no run" in cli("rm", short_id, "--yes").refusal
    assert cli("show", long_id[:1], "--json").json["run_id"] == long_id


def test_a_file_wins_over_a_prefix(cli, start_run):
    run_id, other_id = start_run(), start_run("--seed=1")
    Path(run_id[:3]).write_text(other_genome := cli("export", other_id).out)
    assert cli("export", run_id[:3]).out == other_genome != cli("export", run_id[:4]).out


@pytest.mark.parametrize("name", ["", " ", "../runs", "%", "xyz", "\udcff"])
def test_a_name_that_is_no_prefix_is_rejected(cli, start_run, name):
    start_run()
    for command in ("show", "rm --yes"):
        assert "is not a run id" in cli(*command.split(), name).refusal


def test_the_list_of_matches_is_bounded():
    with pytest.raises(ValueError, match=r"1,000 runs match: (\S+ ){20}\.\.\.$"):
        resolve_prefix(open_store(), "a", [f"a{number}" for number in range(1000)])
