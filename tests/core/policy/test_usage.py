"""`Policy` and exported modules as users meet them: files, bad inputs and unusual names."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hyperntm import InputError, SupervisedTask, evolve, resolve, to_json
from hyperntm.evaluation import trace
from hyperntm.formats import to_python
from hyperntm.policy import Policy
from support.exports import create_policies, load_exported_module, run_episode

NAMES = ["np", "class", "inputs", "a b", "a-b", "größe", "1", '"""\nraise SystemExit\n#{x}\\']


class UnusualNames(SupervisedTask):
    def inputs(self):
        return dict.fromkeys(NAMES, 1)

    outputs = inputs

    def episode(self, rng, length):
        bits = rng.integers(2, size=(length, len(NAMES)))
        return bits, bits, np.ones(length, bool)


@pytest.fixture(scope="module")
def reverser():
    return evolve(resolve(task="reverse-string"), 100).champion


@pytest.mark.parametrize("recipe", ["cgp", "neat"])
def test_names_stay_text_in_an_exported_module(recipe):
    genome = evolve(resolve(recipe, task=UnusualNames, generations=30), 100).champion
    module, episode = load_exported_module(genome), trace(genome)
    assert list(module["INPUTS"]) == NAMES
    assert to_python(genome).isascii()
    outputs = run_episode(module["Policy"](), episode.inputs)
    np.testing.assert_allclose(outputs, episode.outputs, atol=1e-12)


def test_an_exported_module_imports_only_numpy_and_parses_as_python_3_10(reverser):
    Path("machine.py").write_text(source := to_python(reverser))
    ast.parse(source, feature_version=(3, 10))
    program = """if True:
        import sys, machine
        policy = machine.Policy()
        steps = [0, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1], [0, 0, 1]
        print([int(policy.step(step).argmax()) for step in steps][3:])
        print({"hyperntm", "numba"} & set(sys.modules))"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "[0, 0, 1]\nset()\n"
    assert source.count("\n") < 100


def test_a_policy_loads_a_file_and_names_its_channels(reverser):
    Path("champion.json").write_text(to_json(reverser))
    policy = Policy("champion.json")
    assert (policy.inputs, policy.outputs) == ({"symbol": 2, "answer": 1}, {"output": 2})


def test_a_circuit_needs_no_task_file_at_its_own_size():
    genome = evolve(resolve("cgp", task=UnusualNames, generations=1), 100).champion
    genome = genome.replace_machine(genome.machine.replace(task=NAMES[-1], task_hash="0"))
    assert load_exported_module(genome)["TASK"] == NAMES[-1]
    assert Policy(genome).step(np.zeros(len(NAMES))).shape == (len(NAMES),)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([0, 1], r"expected shape \(3,\), got \(2,\)"),
        ([[0, 1, 0]], r"got \(1, 3\)"),
        ([0, np.nan, 0], r"inputs\[1\]: expected a finite number, got nan"),
        ([0, 0, 0.5], "expected 0 or 1, got 0.5"),
        ("abc", "could not convert"),
    ],
)
def test_bad_inputs_are_refused(reverser, inputs, message):
    for policy, error in zip(create_policies(reverser), (InputError, ValueError), strict=True):
        with pytest.raises(error, match=message):
            policy.step(inputs)


def test_a_genome_that_does_not_fit_is_refused(reverser):
    with pytest.raises(InputError, match="does not fit"):
        Policy(reverser, task="bucket-sort")
    with pytest.raises(InputError, match="got dict"):
        Policy({})
