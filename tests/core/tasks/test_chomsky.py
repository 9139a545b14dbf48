"""The Chomsky hierarchy tasks, against the authors' examples and reference implementations."""

import json
import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from hyperntm.tasks.base import count_channels, list_channel_names
from hyperntm.tasks.checks import check_class, check_task
from hyperntm.tasks.chomsky import context_free, context_sensitive, regular
from hyperntm.validation.errors import InputError

TASKS = {
    task_class.name: task_class
    for task_class in (
        regular.EvenPairs,
        regular.ParityCheck,
        regular.CycleNavigation,
        regular.ModularArithmetic,
        context_free.StackManipulation,
        context_free.ReverseString,
        context_free.ModularArithmeticBrackets,
        context_free.SolveEquation,
        context_sensitive.DuplicateString,
        context_sensitive.MissingDuplicate,
        context_sensitive.OddsFirst,
        context_sensitive.BinaryAddition,
        context_sensitive.BinaryMultiplication,
        context_sensitive.ComputeSqrt,
        context_sensitive.BucketSort,
    )
}
MIN_LENGTHS = {
    "solve-equation": 3,
    "missing-duplicate": 2,
    "binary-addition": 3,
    "binary-multiplication": 3,
}
EXPRESSION_ALPHABET, EQUATION_ALPHABET = "01234+-*()", "01234+-()x="


def format_symbols(symbols, alphabet="0123456789a"):
    return "".join(alphabet[symbol] for symbol in symbols)


def parse_symbols(text):
    return bytes(int(digit, 16) for digit in text)


def evaluate_with_python(symbols):
    return [eval(format_symbols(symbols, EXPRESSION_ALPHABET)) % 5]


def solve_by_enumeration(symbols):
    left_side, right_side = format_symbols(symbols, EQUATION_ALPHABET).split("=")
    code = compile(left_side, "<equation>", "eval")
    return [x for x in range(5) if eval(code, {"x": x}) % 5 == int(right_side)]


def simulate_stack(symbols):
    stack = []
    for symbol in symbols:
        stack = stack[1:] if symbol == 2 else [symbol % 3, *stack]
    return [*stack, 2]


def find_masked_bit(symbols):
    text = format_symbols(symbols).removesuffix("3")
    return [bit for bit in (0, 1) if re.fullmatch(r"(.+)\1", text.replace("2", str(bit)))]


def apply_binary_operation(operation, symbols):
    result = operation(int(text[::-1], 2) for text in format_symbols(symbols).split("2"))
    return [*((result >> i) & 1 for i in range(result.bit_length())), 2]


def compute_square_root(symbols):
    root = math.isqrt(int(format_symbols(symbols), 2))
    return [(root >> i) & 1 for i in reversed(range(math.ceil(len(symbols) / 2)))]


REFERENCES = {
    "even-pairs": lambda s: [sum(a != b for a, b in pairwise(s)) % 2],
    "parity-check": lambda s: [sum(s) % 2],
    "cycle-navigation": lambda s: [sum(symbol - 1 for symbol in s) % 5],
    "modular-arithmetic": evaluate_with_python,
    "stack-manipulation": simulate_stack,
    "reverse-string": lambda s: list(reversed(s)),
    "modular-arithmetic-brackets": evaluate_with_python,
    "solve-equation": solve_by_enumeration,
    "duplicate-string": lambda s: [*s, *s],
    "missing-duplicate": find_masked_bit,
    "odds-first": lambda s: [s[i] for i in sorted(range(len(s)), key=lambda i: i % 2 == 0)],
    "binary-addition": lambda s: apply_binary_operation(sum, s),
    "binary-multiplication": lambda s: apply_binary_operation(math.prod, s),
    "compute-sqrt": compute_square_root,
    "bucket-sort": sorted,
}


def sample_inputs(name, length, count):
    task, rng = TASKS[name](), np.random.default_rng(0)
    return [task.sample_input(rng, length) for _ in range(count)]


@pytest.fixture(scope="module")
def published_examples(shared_data):
    return json.loads((shared_data / "reference/chomsky-examples.json").read_text())


def test_task_names_equal_the_published_names(published_examples):
    assert set(TASKS) == set(published_examples)


@pytest.mark.parametrize("name", TASKS)
def test_answers_and_alphabets_equal_the_published_examples(name, published_examples):
    task, published = TASKS[name](), published_examples[name]
    assert task.inputs() == {"symbol": published["input_size"], "answer": 1}
    assert task.outputs() == {"output": published["output_size"]}
    for text, expected in published["examples"]:
        assert format_symbols(task.compute_answer(parse_symbols(text))) == expected, text


@pytest.mark.parametrize("name", TASKS)
def test_the_sampler_generates_the_published_inputs_of_length_3_and_4(name, published_examples):
    sampled = {*sample_inputs(name, 3, 1000), *sample_inputs(name, 4, 4000)}
    inputs = [text for text, _ in published_examples[name]["examples"] if len(text) in (3, 4)]
    assert {parse_symbols(text) for text in inputs} <= sampled


@pytest.mark.parametrize("name", TASKS)
def test_the_class_is_valid_and_follows_the_protocol(name):
    task = TASKS[name]()
    check_class(type(task))
    check_task(task)
    assert (task.lengths, task.long_length, task.test_lengths) == ((1, 40), None, (41, 500))
    assert task.model_dump() == {"computation_steps": 0}


@pytest.mark.parametrize("name", TASKS)
def test_episodes_match_the_reference_at_every_length(name):
    task, rng = TASKS[name](), np.random.default_rng(1)
    for length in [*range(1, 46), 500] * 4:
        inputs, targets, mask = task.episode(rng, length)
        assert inputs.dtype == targets.dtype == mask.dtype == bool
        assert inputs.shape == (len(mask), count_channels(task.inputs()))
        assert targets.shape == (len(mask), count_channels(task.outputs()))
        assert (inputs.sum(axis=1) == 1).all()
        assert (targets.sum(axis=1) == mask).all()

        input_length = max(length, MIN_LENGTHS.get(name, 1))
        if name == "modular-arithmetic" and length % 2 == 0:
            input_length -= 1
        assert np.flatnonzero(inputs[:, -1]).tolist() == list(range(input_length, len(mask)))
        expected = REFERENCES[name](inputs[:input_length].argmax(axis=1).tolist())
        assert targets[mask].argmax(axis=1).tolist() == expected
        assert mask[input_length : input_length + len(expected)].all()


@pytest.mark.parametrize("name", TASKS)
def test_an_episode_of_length_10000_is_reproducible_from_its_seed(name):
    first, second = (TASKS[name]().episode(np.random.default_rng(2), 10_000) for _ in range(2))
    assert len(first.mask) >= 10_000
    assert all(map(np.array_equal, first, second, strict=True))


def test_the_compute_channel_precedes_answer_and_exists_only_with_computation_steps():
    assert list_channel_names(regular.ParityCheck().inputs()) == ["symbol 0", "symbol 1", "answer"]
    task = regular.ParityCheck(computation_steps=1)
    assert list_channel_names(task.inputs()) == ["symbol 0", "symbol 1", "compute", "answer"]
    assert list_channel_names(task.outputs()) == ["output 0", "output 1"]


def test_computation_steps_are_inserted_between_the_input_and_the_answer():
    task = context_free.ReverseString(computation_steps=2)
    inputs, targets, mask = task.encode_episode(parse_symbols("110"))
    assert inputs.shape == (12, 4)
    assert format_symbols(np.nonzero(inputs)[1]) == "110" + "222222" + "333"
    assert np.flatnonzero(mask).tolist() == [9, 10, 11]
    assert format_symbols(targets[mask].argmax(axis=1)) == "011"


def test_negative_computation_steps_are_rejected():
    with pytest.raises(InputError, match="computation_steps"):
        regular.ParityCheck.parse({"computation_steps": -1})


@pytest.mark.parametrize(
    ("name", "text", "expected_answer", "expected_mask"),
    [
        ("stack-manipulation", "10222", "2", "00000" + "100000"),
        ("stack-manipulation", "104", "1012", "000" + "1111"),
        ("binary-addition", "10021", "012", "00000" + "111000"),
        ("binary-multiplication", "10021", "12", "00000" + "11000"),
        ("binary-multiplication", "11211", "10012", "00000" + "11111"),
    ],
)
def test_steps_after_the_end_symbol_are_not_scored(name, text, expected_answer, expected_mask):
    inputs, targets, mask = TASKS[name]().encode_episode(parse_symbols(text))
    assert format_symbols(mask.astype(int)) == expected_mask
    assert format_symbols(targets[mask].argmax(axis=1)) == expected_answer
    assert inputs[len(text) :, -1].all()


@pytest.mark.parametrize(
    ("name", "length", "expected"),
    [
        ("compute-sqrt", 2, {"01": 1 / 3, "10": 1 / 3, "11": 1 / 3}),
        ("missing-duplicate", 3, dict.fromkeys(["203", "213", "023", "123"], 1 / 4)),
        ("stack-manipulation", 2, dict.fromkeys(["02", "03", "04", "12", "13", "14"], 1 / 6)),
        (
            "binary-addition",
            4,
            dict.fromkeys(["1201", "1210", "1211", "0121", "1021", "1121"], 1 / 6),
        ),
    ],
)
def test_short_inputs_have_the_expected_distribution(name, length, expected):
    counts = Counter(map(format_symbols, sample_inputs(name, length, 2000)))
    assert {text: n / 2000 for text, n in counts.items()} == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("name", "length", "alphabet", "expected"),
    [
        (
            "modular-arithmetic",
            3,
            "ddddd+-*",
            dict.fromkeys(["d+d", "d-d", "d*d"], 1 / 3),
        ),
        (
            "modular-arithmetic-brackets",
            6,
            "ddddd+-*()",
            dict.fromkeys(["(d+-d)", "(d--d)", "(d*-d)", "(-d+d)", "(-d-d)", "(-d*d)"], 1 / 6),
        ),
        # Three of the five start indices lead to the first digit.
        (
            "solve-equation",
            7,
            "ddddd+-()x=",
            {"(x+d)=d": 0.3, "(x-d)=d": 0.3, "(d+x)=d": 0.2, "(d-x)=d": 0.2},
        ),
    ],
)
def test_expression_structures_have_the_expected_distribution(name, length, alphabet, expected):
    counts = Counter(format_symbols(s, alphabet) for s in sample_inputs(name, length, 2000))
    assert {text: n / 2000 for text, n in counts.items()} == pytest.approx(expected, abs=0.04)
