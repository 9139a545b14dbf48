"""Equations, evaluated here without the library's code, must behave as the machine does."""

import json
import math
import re

import numpy as np
import pytest

from hyperntm import Genome, evolve, resolve
from hyperntm.encodings.cgp.interface import get_channel_names
from hyperntm.encodings.registry import create_encoding
from hyperntm.evaluation import explain, trace
from hyperntm.evaluation.explanation.circuits import explain_circuit
from hyperntm.evaluation.explanation.equations import format_expression
from hyperntm.evaluation.explanation.formulas import find_formula
from hyperntm.rollout.bitsliced.stepping import MachineStepper
from support.reference_cgp import ReferenceMachine, draw_episode, draw_genome, draw_layout
from support.string_tasks import Noise


def compute_expression(expression, values):
    if not isinstance(expression, list):
        return np.asarray(values[expression] if isinstance(expression, str) else expression)
    operator, x = expression[0], [compute_expression(e, values) for e in expression[1:]]
    return {
        "!": lambda: 1 - x[0],
        "&": lambda: math.prod(x),
        "|": lambda: 1 * (sum(x) > 0),
        "^": lambda: sum(x) % 2,
        "?": lambda: np.where(*x),
        "any": lambda: x[0].max(),
        ">": lambda: 1 * (np.float32(x[0]) > x[1]),
        "+": lambda: sum(x),
        "*": lambda: math.prod(x),
        "sigmoid": lambda: 1 / (1 + np.exp(-4.9 * x[0])),
    }[operator]()


def load_equations(explanation):
    document = json.loads(json.dumps(explanation.to_document()))
    return {equation["name"]: equation["expression"] for equation in document["equations"]}


class EquationMachine(ReferenceMachine):
    """Its neurons follow the equations alone. One that has no equation is 0."""

    def __init__(self, circuit):
        super().__init__(circuit)
        self.equations = load_equations(explain_circuit(circuit))

    def _compute_neuron(self, signal, gene, inputs):
        channels = dict(zip(get_channel_names(self.genome.interface.inputs), inputs, strict=True))
        value = compute_expression(self.equations.get(signal.name, 0), channels | self.values)
        return np.broadcast_to(value, self.width if signal.is_vector else 1).tolist()


@pytest.mark.parametrize("seed", range(100, 160))
def test_a_circuits_equations_give_its_outputs(seed):
    rng = np.random.default_rng(seed)
    circuit = draw_genome(rng, draw_layout(rng))
    stepper, machine = MachineStepper(circuit), EquationMachine(circuit)
    for inputs in draw_episode(rng, circuit.interface, 25).inputs:
        assert machine.step(inputs) == stepper.step(inputs).tolist()


def test_the_text_of_every_formula_has_its_truth_table():
    for table in range(256):
        text = format_expression(find_formula(table, "abc"))
        assert len(re.findall("[abc]", text)) <= 6
        operand = r"(~?\w|~?\([^()]*\))"
        code = re.sub(
            rf"{operand} \? {operand} : {operand}", r"\1 & \2 | ~\1 & \3", text.replace("!", "~")
        )
        actual = (
            {"0": 0, "1": 255}[code] if code in "01" else eval(code, {"a": 170, "b": 204, "c": 240})
        )
        assert actual & 255 == table, text


def test_a_copy_champion_has_a_few_equations_at_any_size():
    champion = evolve(resolve("cgp"), 100).champion
    explanation = explain(champion)
    assert explanation == explain(champion, 1000)
    assert len(explanation.equations) <= 8 < explanation.removed_count
    assert re.search(r"^output bits = head \d vector 0$", explanation.to_text(), re.MULTILINE)
    assert "Vectors of any width" in explanation.to_text()


def test_channel_names_stay_text():
    champion = evolve(resolve(task=Noise, generations=20, max_length=5), 100).champion
    explanation = explain(champion)
    assert "hidden 0" not in load_equations(explanation)  # that is an input's name
    assert len(explanation.to_text().split("\n\n")[0].splitlines()) == len(explanation.equations)
    assert format_expression(("!", 'a & "b"\n')) == r'!"a & \"b\"\n"'


@pytest.mark.parametrize("recipe", ["neat", "hyperneat"])
def test_a_networks_equations_give_its_outputs(recipe):
    changes = {"initial_links": 0.3} if recipe == "neat" else {"hidden_layers": [2]}
    settings = resolve(recipe, bits=2, heads=2, registers=1, generations=2, **changes)
    champion = evolve(settings, 100).champion
    equations, episode = load_equations(explain(champion)), trace(champion)
    memory = np.hstack([*(head.read for head in episode.heads), *episode.registers.values()])
    names = ["start", "switch", "bits 0", "bits 1"]
    names += create_encoding(champion.machine).spec.memory.list_input_names()
    inputs = np.hstack([episode.inputs, np.pad(memory, ((1, 0), (0, 0)))[:-1]])
    values = dict(zip(names, inputs.T, strict=True))
    for name, expression in equations.items():
        values[name] = compute_expression(expression, values)
    for index in range(2):
        assert np.allclose(values[f"out bits {index}"], episode.outputs[:, index])


@pytest.mark.parametrize(("source", "expected_count"), [(3, 1), (4, 7)])
def test_a_networks_memory_has_equations_only_if_it_is_read(source, expected_count):
    machine = resolve("neat", bits=1).machine  # inputs: start, switch, bits, read 0
    genome = Genome.build(machine, 4, 7, {}, [(source, 5, -2.0), (0, 5, 0.5), (1, 6, 1.0)])
    equations = explain(genome).equations
    assert len(equations) == expected_count
    assert re.fullmatch(r"out bits = sigmoid\(0.5 - 2 \* (bits|read 0)\)", equations[0].to_text())
