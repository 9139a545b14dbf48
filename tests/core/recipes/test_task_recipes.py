import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm import InputError, evaluate, evolve, resolve
from hyperntm.tasks.built_in import RESERVED_NAMES

CUE = Path(__file__).parents[3] / "examples/cue.py"
OTHER_TASKS = [name for name in RESERVED_NAMES if name != "copy"]
INTERACTIVE_MODULES = {
    "hyperntm.evaluation.interactive",
    "hyperntm.rollout.interactive",
    "hyperntm.tasks.environment",
}


def list_imported_modules(statement):
    """The modules of a new process after `statement`, in which `h` is the package."""
    code = f"import sys, hyperntm as h; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


@pytest.mark.parametrize(("suffix", "encoding"), [("neat", "direct"), ("hyperneat", "hyperneat")])
@pytest.mark.parametrize("task", OTHER_TASKS)
def test_each_task_has_a_recipe_for_each_encoding(task, suffix, encoding):
    settings = resolve(f"{task}-{suffix}", generations=3, population=20)
    assert (settings.task, settings.encoding) == (task, encoding)
    assert resolve(task=task).task == task
    assert evolve(settings, threads=2) == evolve(settings)


@pytest.mark.parametrize("task", ["season", pytest.param("t-maze", marks=pytest.mark.slow)])
def test_the_default_recipe_solves(task):
    result = evolve(resolve(task=task))
    assert result.solved
    assert evaluate(result.champion).fitness > 0.99


def test_the_interactive_recipe_solves_a_users_task():
    result = evolve(resolve("interactive", task=f"{CUE}:Cue"))
    assert result.solved
    assert evaluate(result.champion).fitness == 1


def test_the_curriculum_is_stored_only_where_it_is_used():
    settings = resolve(task="double-t-maze", generations=3, population=20)
    assert settings.options == {"curriculum": True}
    assert evolve(settings, threads=2) == evolve(settings)
    assert resolve("double-t-maze-neat", **{"options.curriculum": False}).options == {}


@pytest.mark.slow
def test_the_curriculum_solves_the_double_maze():
    """The seed is one that needs few generations."""
    result = evolve(resolve(task="double-t-maze", generations=450), 102)
    assert result.solved
    assert evaluate(result.champion).fitness > 0.99


def test_what_a_kind_of_task_lacks_is_refused():
    with pytest.raises(InputError, match="only for interactive tasks"):
        resolve(guide="task")
    with pytest.raises(InputError, match="options: foods"):
        resolve(task="season", **{"options.foods": 3})
    champion = evolve(resolve(task="season", generations=1)).champion
    with pytest.raises(InputError, match="have no length"):
        evaluate(champion, length=5)


@pytest.mark.parametrize(("task", "expected"), [("copy", set()), ("season", INTERACTIVE_MODULES)])
def test_only_an_interactive_run_imports_the_interactive_modules(task, expected):
    champion = f"h.evolve(h.resolve(task={task!r}, generations=1)).champion"
    assert list_imported_modules(f"h.evaluate({champion})") & INTERACTIVE_MODULES == expected


def test_resolve_does_not_import_numba():
    modules = list_imported_modules("h.resolve(); h.resolve('paper-neat')")
    assert "hyperntm.algorithms.neat.algorithm" in modules
    assert not modules & {"numba", "llvmlite"}


def test_a_run_of_a_users_task_resumes_and_an_edit_starts_another(cli):
    Path("cue.py").write_text(CUE.read_text())
    run = ("run", "--task", "cue.py:Cue", "--no-stop", "--json", "--generations")
    cli(*run, 5)
    resumed, uninterrupted = cli(*run, 10).json, cli(*run, 10, "--store", "other").json
    assert Path(resumed["champion"]).read_bytes() == Path(uninterrupted["champion"]).read_bytes()
    assert "staticmethod" not in str([p.read_bytes() for p in Path("other").rglob("*.json")])

    Path("cue.py").write_text(CUE.read_text().replace("> 0.5", "> 0.6"))
    assert cli(*run, 10).json["run_id"] != resumed["run_id"]
