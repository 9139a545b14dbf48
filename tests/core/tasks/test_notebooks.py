"""Task classes that have no source file."""

import sys
from types import ModuleType

import pytest

import hyperntm

SUPERVISED_CELL = """
import hyperntm

class Latch(hyperntm.SupervisedTask):
    def inputs(self): return {"bit": 1}
    def outputs(self): return {"first": 1}
    def episode(self, rng, length):
        bits = rng.integers(2, size=(length, 1))
        return bits, bits[[0] * length] ^ (length == 77), [True] * length
"""
INTERACTIVE_CELL = """
import hyperntm
GOAL = 0.25

class Aim(hyperntm.InteractiveTask):
    def inputs(self): return {"unused": 1}
    def outputs(self): return {"aim": 1}
    @staticmethod
    def reset(world, inputs): pass
    @staticmethod
    def step(world, outputs, inputs): return 1 - abs(outputs[0] - GOAL), True
"""


@pytest.fixture
def run_cell(monkeypatch):
    module = ModuleType("notebook")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def run(source):
        exec(compile(source, f"<cell {id(source)}>", "exec"), vars(module))
        return module

    return run


def test_a_champion_keeps_the_definition_on_which_it_evolved(run_cell):
    settings = hyperntm.resolve(task=run_cell(SUPERVISED_CELL).Latch(), generations=1)
    champion = hyperntm.evolve(settings).champion
    assert hyperntm.resolve(task=run_cell("\n" + SUPERVISED_CELL).Latch, generations=1) == settings
    score = hyperntm.evaluate(champion, length=77).fitness

    edited = run_cell(SUPERVISED_CELL.replace("77", "78")).Latch  # no sampled episode differs
    assert hyperntm.resolve(task=edited).task_hash != settings.task_hash
    assert hyperntm.evaluate(champion, length=77).fitness == score
    assert hyperntm.evaluate(champion, length=77, task=edited).fitness == pytest.approx(1 - score)


def test_an_interactive_task_is_compiled_and_solved(run_cell):
    task = run_cell(INTERACTIVE_CELL).Aim
    result = hyperntm.evolve(hyperntm.resolve("neat", task=task, target=0.99, generations=50))
    assert result.solved
    assert hyperntm.Policy(result.champion).step([0])[0] == pytest.approx(0.25, abs=0.01)
