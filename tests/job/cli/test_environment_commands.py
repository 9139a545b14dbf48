import json
import sys
from pathlib import Path

import gymnasium
import pytest

import support.environments

SMALL = "--set", "population=8", "--set", "episodes=2"
OWN = "own_environments:Own-v0"


@pytest.fixture
def unload_module(monkeypatch):
    """Writes a user's module. The function makes this process as if it had never imported it."""
    source = Path(support.environments.__file__).read_text().replace("Cue-v0", "Own-v0")
    Path("own_environments.py").write_text(source)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def unload():
        sys.modules.pop("own_environments", None)
        gymnasium.registry.pop("Own-v0", None)

    yield unload
    unload()


def test_a_run_resumes_and_its_champion_is_used_without_naming_the_environment(cli):
    command = "run", "--env", "Pendulum-v1", *SMALL, "--set", "options.max_episode_steps=20"
    cli(*command, "--generations", 2)
    run = cli(*command, "--generations", 4, "--json").json
    direct = cli(*command, "--generations", 4, "--json", "--store", "other").json
    assert Path(run["champion"]).read_text() == Path(direct["champion"]).read_text()
    assert (run["task"], run["diagnosis"]["cause"]) == ("Pendulum-v1", "no-target")
    assert run["fitness"] < -1

    evaluation = cli("evaluate", run["run_id"], "--json").json
    assert evaluation["fitness"] == run["testing"]
    assert (evaluation["terminated"], evaluation["truncated"]) == (0, 100)
    shorter = cli("evaluate", run["run_id"], "--set", "options.max_episode_steps=2", "--json").json
    assert shorter["fitness"] > evaluation["fitness"] / 2
    assert cli("trace", run["run_id"], "--out", "trace.json").code == 0
    assert len(json.loads(Path("trace.json").read_text())["inputs"]) == 20
    assert "length has no meaning" in cli("evaluate", run["run_id"], "--length", 3).refusal
    child = cli("run", "--from", run["run_id"], "--generations", 1, "--json").json
    assert (child["task"], child["evaluations"]) == ("Pendulum-v1", 8)
    assert cli("stats").code == cli("runs").code == 0


def test_a_stored_module_is_never_imported(cli, unload_module):
    command = "run", "--env", OWN, *SMALL, "--generations", 1, "--json"
    run_id = cli(*command).json["run_id"]
    unload_module()
    for arguments in ("evaluate", run_id), ("trace", run_id), ("run", "--from", run_id):
        assert f"--env '{OWN}'" in cli(*arguments).refusal
    assert "action" in cli("explain", run_id).out
    assert "own_environments" not in sys.modules
    assert not cli("evaluate", run_id, "--env", OWN, "--json").json["task_differs"]

    unload_module()
    with Path("own_environments.py").open("a") as file:
        file.write("# an edit\n")
    assert cli("evaluate", run_id, "--env", OWN, "--json").json["task_differs"]
    assert cli(*command).json["run_id"] != run_id


def test_a_study_names_its_environments_to_its_workers(cli, unload_module, fake_backend):
    Path("study.toml").write_text(
        f'name = "environments"\n[[stages]]\nname = "first"\nenv = ["{OWN}", "FrozenLake-v1"]\n'
        "generations = 2\npopulation = 8\nepisodes = 2\n"
    )
    fake_backend.drops_job = staticmethod(lambda *_: unload_module())
    assert cli("study", "run", "study.toml").code == 0
    runs = cli("runs", "--json").json
    assert {(run["task"], run["status"]) for run in runs} == {
        ("Own-v0", "finished"),
        ("FrozenLake-v1", "finished"),
    }
