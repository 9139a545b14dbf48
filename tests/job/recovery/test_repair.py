"""A damaged file of a finished run is detected wherever it is used, and rebuilt."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUN = "run --recipe paper-seeded --bits 2 --generations 6 --set population=20 --json".split()
TRAIN = "train --model ntm --steps 3 --set hidden=4 --set max_length=1 --json".split()
STORE = Path("hyperntm-data")
DAMAGE = {
    "missing": Path.unlink,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"0", b"1")),
}


def read_files(pattern):
    return {path: path.read_bytes() for path in STORE.glob(f"runs/*/{pattern}")}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "command",
    [
        " ".join(RUN),
        "evaluate {}",
        "export {}",
        "scale {} --bits 3",
        "db sync",
        "run --from {} --generations 1",
    ],
)
def test_a_damaged_champion_is_rebuilt(cli, command, damage):
    result = cli(*RUN).json
    champion = Path(result["champion"])
    original = champion.read_bytes()
    DAMAGE[damage](champion)
    response = cli(*command.format(result["run_id"]).split())
    assert response.code == 0, response.err
    assert "champion.json is missing or damaged; rebuilt" in response.err
    assert champion.read_bytes() == original


@pytest.mark.parametrize("recipe", ["paper-seeded", "paper-neat"])
@pytest.mark.parametrize("has_earlier_checkpoint", [True, False])
def test_without_the_final_checkpoint_the_search_is_repeated(cli, recipe, has_earlier_checkpoint):
    if has_earlier_checkpoint:
        cli(*RUN, f"--recipe={recipe}", "--generations=4")
    result = cli(*RUN, f"--recipe={recipe}").json
    original, directory = read_files("result-1/*"), STORE / "runs" / result["run_id"]
    shutil.rmtree(directory / "checkpoints")
    shutil.rmtree(directory / "result-1")
    response = cli(*RUN, f"--recipe={recipe}")
    assert (response.json, read_files("result-1/*")) == (result, original)
    assert f"Repeating generations {5 if has_earlier_checkpoint else 1} to 6" in response.err


def test_db_sync_reports_a_champion_that_it_cannot_rebuild(cli):
    shutil.copytree(Path(__file__).parents[2] / "golden/store", STORE)
    champion = STORE / "runs/781f8367b1a6f356-25n/result-1/champion.json"
    spec = json.loads((champion.parents[1] / "spec.json").read_text())
    assert spec["settings"]["encoding"] == "direct"
    champion.unlink()
    shutil.rmtree(champion.parents[1] / "checkpoints")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hyperntm_job.run_types.evolution.ALGORITHM_VERSION", 0)
        response = cli("db", "sync", "--json")
    assert (response.json["finished"], "cannot be rebuilt" in response.err) == (7, True)


def test_db_sync_rebuilds_a_curve(cli):
    cli(*RUN)
    original = read_files("result-1/curve.npz")
    for path in (*original, *STORE.glob("*.db")):
        path.unlink()
    assert cli("db", "sync").code == 0
    assert read_files("result-1/curve.npz") == original
    assert len(cli("runs", "--json").json) == 1


@pytest.mark.parametrize("damage", ["truncated", "altered"])
def test_a_damaged_score_is_recomputed(cli, damage):
    cli(*RUN)
    command = "scale --where bits=2 --bits 3 --json".split()
    expected, original = cli(*command).json, read_files("scores/*")
    (path,) = original
    for repeat in (command, RUN, ["db", "sync"]):
        if damage == "altered":
            path.write_text(json.dumps(json.loads(original[path]) | {"value": 1.0}))
        else:
            DAMAGE[damage](path)
        assert cli(*repeat).code == 0
        assert read_files("scores/*") == original
    assert cli(*command).json == expected


@pytest.mark.parametrize("damage", ["missing", "truncated"])
@pytest.mark.parametrize("name", ["spec.json", "journal/000001.json", "journal/000002.json"])
def test_a_repeat_survives_damaged_metadata(cli, name, damage):
    output = subprocess.check_output([sys.executable, "-m", "hyperntm_job", *RUN])
    result = json.loads(output)  # from a process that has ended, so that its lease has too
    DAMAGE[damage](STORE / "runs" / result["run_id"] / name)
    repeated = cli(*RUN).json
    assert Path(repeated.pop("champion")).read_bytes() == Path(result.pop("champion")).read_bytes()
    assert repeated == result
    assert "warning" not in cli(*RUN).err


def test_a_repair_imports_only_the_task_that_the_user_names(cli):
    source = (Path(__file__).parents[3] / "examples/reverse.py").read_text()
    Path("task.py").write_text(source)
    result = cli(*RUN, "--task=task.py:Reverse", "--recipe=neat").json
    champion = Path(result["champion"])
    original = champion.read_bytes()
    champion.unlink()
    command = [sys.executable, "-m", "hyperntm_job", "export", result["run_id"]]
    refused = subprocess.run(command, capture_output=True, text=True)
    assert (refused.returncode, "--task" in refused.stderr) == (2, True)
    subprocess.run([*command, "--task=task.py:Reverse"], check=True)
    assert champion.read_bytes() == original


@pytest.mark.slow
@pytest.mark.parametrize("validate_every", [2, 3])
def test_the_files_of_a_training_run_are_rebuilt(cli, validate_every):
    command = [*TRAIN, f"--set=validate_every={validate_every}"]
    result, original = cli(*command).json, read_files("result-1/*")
    assert {path.name for path in original} == {"model.npz", "curve.npz", "weightings.npz"}
    Path(result["champion"]).unlink()
    assert cli("evaluate", result["run_id"], "--episodes=2").code == 0
    for path in (*original, *read_files("checkpoints/*")):
        DAMAGE["truncated"](path)
    assert (cli(*command).json, read_files("result-1/*")) == (result, original)
