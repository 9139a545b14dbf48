"""Users' tasks: how they are found, hashed, and refused."""

import sys
from pathlib import Path

import pytest

from hyperntm import InputError, evaluate, evolve, resolve
from hyperntm.config.settings import MachineSettings
from hyperntm.evaluation import trace
from hyperntm.evaluation.exact import run_paper_tests
from hyperntm.evolution import Evolution
from hyperntm.tasks import registry

EXAMPLES = Path(__file__).parents[3] / "examples"

ECHO = """\
import numpy as np
from hyperntm import SupervisedTask

class Echo(SupervisedTask):
    bits: int = 2

    def inputs(self):
        return {"bits": self.bits}

    def outputs(self):
        return {"answer": self.bits}

    def episode(self, rng, length):
        x = rng.random((length, self.bits))
        return x, x, np.ones(length)
"""

WAIT = """\
import numpy as np
from hyperntm import InteractiveTask
from hyperntm.compiled.random import uniform

class Wait(InteractiveTask):
    def inputs(self):
        return {"noise": 1}

    def outputs(self):
        return {"go": 1}

    def max_steps(self):
        return 5

    def world(self):
        return {"time": 0, "flags": np.zeros(2, bool)}

    @staticmethod
    def reset(world, inputs):
        inputs[0] = uniform(world.rng)

    @staticmethod
    def step(world, outputs, inputs):
        world.time += 1
        return outputs[0] / 5, world.time == 5

@__import__("numba").njit
def second(values):
    return values[1]
"""


@pytest.fixture(autouse=True)
def _reset_registry(monkeypatch):
    for name in "_by_class", "_by_origin", "_by_hash":
        monkeypatch.setattr(registry, name, {})
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_source(source, path="task.py"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(source, newline="")
    return f"{path}:{'Echo' if 'Echo' in source else 'Wait'}"


def test_the_example_of_a_supervised_task_is_solved():
    assert len((EXAMPLES / "reverse.py").read_text().splitlines()) < 40
    result = evolve(resolve(task=f"{EXAMPLES}/reverse.py:Reverse", generations=300))
    assert result.solved
    assert min(run_paper_tests(result.champion).values()) > 0.99


def test_the_example_of_an_interactive_task_is_solved_identically_on_any_number_of_threads():
    settings = resolve(task=f"{EXAMPLES}/cue.py:Cue")
    result = evolve(settings)
    assert result.solved
    assert evaluate(result.champion).fitness == 1
    assert evolve(settings, threads=2) == result
    assert trace(result.champion).inputs[-1].tolist() == [0, 0, 1]


def test_a_task_is_known_by_its_name_once_it_is_loaded():
    reference = write_source(ECHO)
    with pytest.raises(InputError, match="neither built in nor installed"):
        registry.create_task(MachineSettings(task="Echo"))
    settings = resolve(task=reference)
    assert (settings.task, settings.bits) == ("Echo", 2)
    assert registry.get_task_reference(settings.task_hash) == reference
    assert resolve(task="Echo") == resolve(task=registry.load_task(reference)) == settings
    assert registry.get_task_reference(resolve().task_hash) is None


@pytest.mark.parametrize("name", ["task.py:Echo", "task:Echo", "task"])
def test_a_stored_name_imports_nothing(name, monkeypatch):
    write_source(ECHO + "open('imported', 'w').close()")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(InputError, match="neither built in nor installed"):
        registry.create_task(MachineSettings(task=name))
    assert not Path("imported").exists()


def test_an_edit_makes_another_task_but_line_ends_do_not():
    before = resolve(task=write_source(ECHO))
    assert (
        resolve(task=write_source("\ufeff" + ECHO.replace("\n", "\r\n"), "moved/windows.py"))
        == before
    )
    after = resolve(task=write_source(ECHO.replace("x, x,", "x, 1 - x,")))
    assert after.task_hash != before.task_hash
    registry._by_hash.clear()  # as in a worker, which knows only the file as it is now
    registry._by_origin.clear()
    registry.load_task("task.py:Echo")
    with pytest.raises(InputError, match="its code or its data has been edited"):
        Evolution(before)


@pytest.mark.parametrize("second_directory", ["same", "other"])
def test_an_edit_to_a_helper_module_counts_and_takes_effect(second_directory):
    source, resolved = "from echo_sizes import SIZE\n" + ECHO.replace("int = 2", "int = SIZE"), []
    for size, directory in (3, "same"), (4, second_directory):
        write_source(f"SIZE = {size}", f"{directory}/echo_sizes.py")
        resolved.append(resolve(task=write_source(source, f"{directory}/task.py")))
    assert [settings.bits for settings in resolved] == [3, 4]
    assert resolved[0].task_hash != resolved[1].task_hash


def test_an_installed_task_is_found_by_name(monkeypatch):
    write_source("", "echo_package/__init__.py")
    write_source(ECHO, "echo_package/tasks.py")
    write_source("Name: echo\nVersion: 1", "echo-1.dist-info/METADATA")
    entry_points = (
        "[hyperntm.tasks]\nEcho = echo_package.tasks:Echo\nalias = echo_package.tasks:Echo"
    )
    write_source(entry_points, "echo-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(Path.cwd())
    assert registry.create_task(MachineSettings(task="Echo")).bits == 2
    assert resolve(task="Echo") == resolve(task="echo_package.tasks:Echo")
    with pytest.raises(InputError, match="must have the task's own name"):
        registry.load_task("alias")


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("task.py", "as in task.py:MyTask"),
        ("task.py:Ecko", "unknown class 'Ecko'.*Echo"),
        ("task.py:np", "not a subclass"),
        ("absent.py:Echo", "there is no file"),
        ("absent:Echo", "No module named 'absent'"),
        ("seasons", "did you mean 'season'"),
    ],
)
def test_an_invalid_reference_is_rejected(reference, cause):
    write_source(ECHO)
    with pytest.raises(InputError, match=cause):
        registry.load_task(reference)


@pytest.mark.parametrize(
    ("source", "old", "new", "cause"),
    [
        (ECHO, "import numpy", "import (", r"SyntaxError.*task.py, line 1\)$"),
        (ECHO, "import numpy as np", "raise SystemExit(0)", "SystemExit"),
        (ECHO, "bits: int = 2", "name = 'Copy'", "built-in task's name"),
        (ECHO, "bits: int = 2", "name = '../x'", "letters, digits"),
        (ECHO, "bits: int = 2", "bits: int", "default"),
        (ECHO, "bits: int = 2", "bits: int = 2\n    sizes: list = []", "sizes must be a number"),
        (ECHO, "def outputs", "def output", "needs a method called outputs"),
        (ECHO, '{"bits": self.bits}', "2", r"inputs\(\): it must return a dict"),
        (ECHO, '"bits": self.bits', '"bits": 0', "the size of 'bits'"),
        (ECHO, '"bits": self.bits', '"bits": [(0, 0), (2, 0)]', r"list of \(x, y\)"),
        (ECHO, "x, x,", "x,", "three arrays"),
        (ECHO, "x, x,", "x.T, x,", r"shape of inputs is \(2, 10\), not \(2, 2\)"),
        (ECHO, "x, x,", "x, x[1:],", "shape of targets"),
        (ECHO, "x, x,", "x * np.nan, x,", "input is NaN"),
        (ECHO, "x, x,", "x, x * np.nan,", "target is NaN"),
        (ECHO, "x, x,", "x, x + 1,", r"outside \[0, 1\]"),
        (ECHO, "np.ones", "np.zeros", "true at some"),
        (ECHO, "rng.random", "np.random.random", "two different episodes"),
        (ECHO, "x, x,", "x, y,", r"NameError.*task.py, line 15"),
        (WAIT, "world.time == 5", "False", "did not terminate"),
        (WAIT, "outputs[0] / 5", "np.nan", "sum to nan"),
        (WAIT, "outputs[0] / 5", "1", "sum to 5"),
        (WAIT, "outputs[0] / 5", "outputs[1]", "step: IndexError"),
        (WAIT, "outputs[0] / 5", "world.flags[2]", "step: IndexError"),
        (WAIT, "outputs[0] / 5, ", "", "step: numba cannot compile"),
        (WAIT, "time += 1", "tiem += 1", "step: world.. has no variable 'tiem'"),
        (WAIT, "time += 1", "time += len(open('x'))", r"cannot compile.*open.*line 24"),
        (WAIT, "uniform(world.rng)", "np.inf", "input is NaN or beyond"),
        (WAIT, "uniform(world.rng)", "np.random.random()", "two different episodes"),
        (WAIT, "def step", "def move", "step: the task needs"),
        (WAIT, "step(world", "step(self, world", r"static method step\(world, outputs"),
        (WAIT, "uniform(world.rng)", "second(inputs)", "reset: IndexError"),
        (WAIT, '"time": 0', '"time": "noon"', "'time' must be a bool, a number"),
    ],
    ids=lambda value: "" if value in (ECHO, WAIT) else value,
)
def test_a_faulty_task_is_refused_before_the_search(source, old, new, cause, monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", None)  # as it is outside the tests
    assert old in source
    with pytest.raises(InputError, match=cause) as refusal:
        Evolution(resolve(task=write_source(source.replace(old, new))))
    (line,) = str(refusal.value).splitlines()
    assert ("Echo" if source == ECHO else "Wait") in line


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("return 0.0, False", "did not terminate"),
        ("return np.nan, True", "sum to nan"),
        ("inputs[0] = np.nan", "input is NaN"),
        ("inputs[1] = 0", "step: IndexError"),
        ("raise ValueError('stuck')", "step: ValueError: stuck"),
    ],
)
def test_a_fault_that_a_random_policy_misses_stops_the_search(fault, cause):
    faulty_step = f"world.time += 1\n        if outputs[0] == 0.5:\n            {fault}"
    settings = resolve(task=write_source(WAIT.replace("world.time += 1", faulty_step)))
    with Evolution(settings) as search, pytest.raises(InputError, match=f"'Wait': .*{cause}"):
        search.step(search.begin())
