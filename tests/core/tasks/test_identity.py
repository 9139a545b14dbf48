"""A run's id covers everything about a user's task that shapes the result."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import hyperntm

TEMPLATE = """\
import functools, os, sqlite3, sys
from pathlib import Path
import numpy as np
from hyperntm import SupervisedTask

HERE = Path(__file__).parent
{setup}

class Lookup(SupervisedTask):
    source: str = "first"
    def inputs(self): return {{"x": 1}}
    def outputs(self): return {{"y": 1}}
    def episode(self, rng, length):
        return np.ones((length, 1)), np.full((length, 1), float({target})), np.ones(length, bool)
"""
READ_TARGET = '(HERE / "target.txt").read_text()'
FACTORY = """\
import numpy as np
from hyperntm import SupervisedTask

def make(y):
    class Constant(SupervisedTask):
        def inputs(self): return {"x": 1}
        def outputs(self): return {"y": 1}
        def episode(self, rng, length):
            return np.ones((length, 1)), np.full((length, 1), y), np.ones(length, bool)
    return Constant

Ones, Zeros = make(1.0), make(0.0)
"""
COUNTER = """\
import numba, numpy as np, os
from hyperntm import InteractiveTask

REWARD = float(os.environ.get("REWARD", 0.1))
counter = [0]

def advance(restart):
    counter[0] = 0 if restart else counter[0] + 1
    return counter[0]

class Count(InteractiveTask):
    def inputs(self): return {"time": 1}
    def outputs(self): return {"y": 1}

    @staticmethod
    def reset(world, inputs):
        with numba.objmode():
            advance(True)

    @staticmethod
    def step(world, outputs, inputs):
        with numba.objmode(time="int64"):
            time = advance(False)
        inputs[0] = time
        return REWARD, time >= 5
"""


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_task(target=READ_TARGET, setup="", directory="."):
    write_file(f"{directory}/lookup.py", TEMPLATE.format(setup=setup, target=target))
    return f"{directory}/lookup.py:Lookup"


def write_study(tasks, path="study.toml", extra=""):
    stage = f'name = "a"\ntask = {tasks}\ngenerations = 30\nruns = 2\n{extra}'
    write_file(path, f'name = "study"\n[[stages]]\n{stage}')
    return path


def compute_hash(task, **settings):
    return hyperntm.resolve(task=task, **settings).task_hash


def compute_hash_in_new_process(task, **settings):
    code = f"import hyperntm; print(hyperntm.resolve(task={task!r}, **{settings}).task_hash)"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def evaluate_champions(cli, task):
    runs = cli("runs", "--json").json
    return sorted(
        round(cli("evaluate", r["run_id"], "--task", task, "--json").json["fitness"]) for r in runs
    )


def test_an_edit_to_a_data_file_makes_a_new_run(cli):
    task, run_ids = write_task(), []
    for target in "1", "0", "1":
        write_file("target.txt", target)
        run = cli("run", "--task", task, "--generations", 30, "--json").json
        assert cli("evaluate", run["run_id"], "--task", task, "--json").json["fitness"] > 0.99
        run_ids.append(run["run_id"])
    assert run_ids[0] == run_ids[2] != run_ids[1]


@pytest.mark.parametrize(
    ("setup", "target"),
    [
        ("ROWS = np.load(HERE / ('ro' + 'ws.npy'.lower()))", "rng.choice(ROWS)"),
        ("", "rng.choice(np.load(HERE / 'ROWS.NPY'.lower(), mmap_mode='r'))"),
        ("load = functools.cache(lambda: np.load('ROWS.NPY'.lower()))", "rng.choice(load())"),
        ("from rows_module import ROWS", "rng.choice(ROWS)"),
        ("", "1 if rng.random() > 1e-9 else np.load(HERE / 'rows.npy')[0]"),
    ],
    ids=["at import", "mapped", "cached", "in a helper", "rarely"],
)
def test_one_row_of_a_large_file_counts(setup, target):
    write_file("rows_module.py", "import numpy\nROWS = numpy.load('ROWS.NPY'.lower())")
    task, rows = write_task(target, setup), np.ones(1_000_000)
    np.save("rows.npy", rows)
    before = compute_hash(task)
    rows[123_456] = 0
    np.save("rows.npy", rows)
    assert compute_hash(task) != before


@pytest.mark.parametrize(
    "target",
    [
        "(HERE / f'shard-{rng.integers(2000)}.txt').read_text()",
        "rng.choice(sorted(HERE.glob('*.txt'))).read_text()",
    ],
    ids=["numbered", "listed"],
)
def test_each_file_of_a_sharded_data_set_counts(target):
    for index in range(2000):
        write_file(f"shard-{index}.txt", "1")
    task = write_task(target)
    before = compute_hash(task)
    write_file("shard-1234.txt", "0.5")
    assert compute_hash(task) != before


def test_one_row_of_a_database_counts():
    query = "sqlite3.connect('ROWS.DB'.lower()).execute('select y from t limit 1').fetchone()[0]"
    task, hashes = write_task(query), set()
    for statement in "create table t as select 1 as y", "insert into t values (0)":
        with closing(sqlite3.connect("rows.db", autocommit=True)) as connection:
            connection.execute(statement)
        hashes.add(compute_hash(task))
    assert len(hashes) == 2


def test_a_module_outside_the_tasks_directory_counts():
    setup = "sys.path.append(str(HERE.parent / 'library'))\nimport outside"
    task, hashes = write_task("outside.TARGET", setup, "project"), set()
    for rare_target in 0, 0.5:
        write_file("library/outside.py", f"TARGET, RARE_TARGET = 1, {rare_target}")
        hashes.add(compute_hash(task))
    assert len(hashes) == 2


@pytest.mark.parametrize("task", ["lookup.py:Lookup", "count.py:Count"])
def test_an_environment_variable_counts(task, monkeypatch):
    write_task("os.environ['REWARD']")
    write_file("count.py", COUNTER)
    hashes = set()
    for value in "0.1", "0.2":
        monkeypatch.setenv("REWARD", value)
        hashes.add(compute_hash_in_new_process(task))
    assert len(hashes) == 2


def test_the_hash_does_not_depend_on_what_the_process_loaded_before():
    setup = "load = functools.cache(lambda name: (HERE / f'{name}.txt').read_text())"
    task = write_task("load(self.source) and load('common')", setup)
    for name in "first", "second", "common":
        write_file(f"{name}.txt", "1")
    compute_hash(task)
    options = {"source": "second"}
    assert compute_hash(task, options=options) == compute_hash_in_new_process(task, options=options)


def test_location_logs_caches_and_unrelated_files_do_not_count():
    setup = """
print("imported", file=open(HERE / "log.txt", "a"), flush=True)
if not (HERE / "cache.txt").exists():
    (HERE / "cache.txt").write_text((HERE / "target.txt").read_text())
"""
    hashes = set()
    for directory in "here", "there":
        write_file(f"{directory}/target.txt", "1")
        write_file(f"{directory}/notes.txt", directory)
        task = write_task('(HERE / "cache.txt").read_text()', setup, directory)
        hashes |= {compute_hash(task), compute_hash_in_new_process(task)}
    assert len(hashes) == 1


def test_data_that_the_hash_does_not_describe_stops_the_search():
    write_file("target.txt", "1")
    write_file("long.txt", "0")
    task = write_task("(HERE / f'{'long' if length == 50 else 'target'}.txt').read_text()")
    with pytest.raises(hyperntm.InputError, match=r"long\.txt too rarely"):
        hyperntm.evolve(hyperntm.resolve(task=task, max_length=50))
    settings = hyperntm.resolve("neat", task=task, sampling="fresh", stop=False, generations=3)
    with pytest.raises(hyperntm.InputError, match=r"target\.txt changed"):
        hyperntm.evolve(settings, watch=lambda _: write_file("target.txt", "0.5"))


def test_classes_with_one_name_are_distinct_tasks(cli):
    write_file("factory.py", FACTORY)
    study = write_study(["factory.py:Ones", "factory.py:Zeros"])
    assert cli("study", "run", study, "--jobs=1", "--json").json["solved"] == 4
    assert evaluate_champions(cli, "factory.py:Ones") == [0, 0, 1, 1]
    assert [row["runs"] for row in cli("stats", "--json").json] == [2, 2]
    assert "Ones and Zeros" in cli("run", "--task=factory.py:Constant").refusal


def test_the_file_that_names_a_class_counts():
    write_file("factory.py", FACTORY)
    hashes = set()
    for target in "0.0", "0.25":
        write_file("mine.py", f"from factory import make\nMine = make({target})")
        hashes.add(compute_hash("mine.py:Mine"))
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("target", "setup"),
    [(READ_TARGET, ""), ("load()", "def load():\n    import target\n    return target.VALUE")],
    ids=["data file", "import in a function"],
)
def test_tasks_in_two_directories_keep_their_own_code_and_data(cli, target, setup):
    for directory, value in ("v1", 1), ("v2", 0):
        write_file(f"{directory}/target.txt", f"{value}")
        write_file(f"{directory}/target.py", f"VALUE = {value}")
    tasks = [write_task(target, setup, directory) for directory in ("v1", "v2")]
    assert cli("study", "run", write_study(tasks), "--jobs=1", "--json").json["solved"] == 4
    assert evaluate_champions(cli, tasks[0]) == [0, 0, 1, 1]


def test_paths_in_a_file_are_relative_to_that_file(cli):
    write_task("0")
    task = write_task("1", directory="project")
    write_file("project/recipe.toml", 'base = "neat"\ntask = "lookup.py:Lookup"\ngenerations = 20')
    write_file("project/study.toml", 'name = "s"\n[[stages]]\nname = "a"\nrecipe = "recipe.toml"')
    assert cli("study", "run", "project/study.toml", "--json").json["solved"] == 1
    assert evaluate_champions(cli, task) == [1]

    source = Path("project/lookup.py").read_text()
    write_file("project/own.py", f'{source}    recipe = "small.toml"\n')
    write_file("project/small.toml", 'base = "neat"\npopulation = 33')
    assert hyperntm.resolve(task="project/own.py:Lookup").population == 33


def test_state_outside_the_world_is_refused(cli):
    write_file("count.py", COUNTER)
    assert "outside `world`" in cli("run", "--task=count.py:Count", "--generations=2").refusal


def test_state_between_supervised_episodes_is_refused(cli):
    task = write_task("next(COUNTER) // 2 % 2", "COUNTER = iter(range(10**9))")
    assert "state between episodes" in cli("run", "--task", task, "--generations=2").refusal


@pytest.mark.parametrize(
    "command",
    [["run", "--generations=5"], ["train", "--model=lstm", "--steps=2", "--set=hidden=4"]],
)
def test_evaluate_reports_that_the_task_differs(cli, command):
    task = write_task()
    write_file("target.txt", "1")
    evaluate = "evaluate", cli(*command, "--task", task, "--json").json["run_id"], "--task", task
    assert cli(*evaluate, "--json").json["task_differs"] is False
    write_file("target.txt", "0.0")
    assert "differs in its class, data or options" in cli(*evaluate).err
    write_task(setup="# a comment")
    reply = cli(*evaluate, "--json")
    assert reply.json["task_differs"] is True
    assert "differs in its code" in reply.err


def test_python_callers_give_a_task_as_an_instance_or_to_evaluate():
    class Echo(hyperntm.SupervisedTask):
        bits: int = 1
        invert: bool = False

        def inputs(self):
            return {"bits": self.bits}

        def outputs(self):
            return {"bits": self.bits}

        def episode(self, rng, length):
            bits = rng.integers(0, 2, (length, self.bits))
            return bits, bits ^ self.invert, np.ones(length, bool)

    settings = hyperntm.resolve(task=Echo(bits=2, invert=True), generations=200)
    assert (settings.bits, settings.options) == (2, {"invert": True})
    champion = hyperntm.evolve(settings).champion
    assert hyperntm.evaluate(champion, task=Echo).fitness > 0.99
    assert hyperntm.evaluate(champion, task=Echo(bits=2)).fitness < 0.01


def test_a_user_task_may_have_the_name_of_a_later_built_in_task(cli):
    source = TEMPLATE.format(setup="", target=1)
    write_file("lookup.py", f'{source}    name = "parity-check"\n')
    study = write_study(["lookup.py:Lookup", "parity-check"], extra='recipe = "neat"')
    assert cli("study", "run", study, "--jobs=1", "--json").json["finished"] == 4
    champions = [Path(run["champion"]).read_text() for run in cli("runs", "--json").json]
    assert sorted(hyperntm.parse_genome(text).inputs for text in champions) == [2, 2, 5, 5]
