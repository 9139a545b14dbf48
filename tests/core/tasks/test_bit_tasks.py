"""Scripted policies see only the inputs, so a task that passes here can be solved."""

import numpy as np
import pytest

from hyperntm import Genome, evaluate, resolve
from hyperntm.encodings.registry import create_encoding
from hyperntm.tasks.associative_recall import AssociativeRecall
from hyperntm.tasks.repeat_copy import RepeatCopy
from hyperntm.validation.errors import InputError


@pytest.mark.parametrize("length", range(1, 11))
def test_repeat_copy_repeats_as_often_as_the_count_says(length):
    inputs, targets, mask = RepeatCopy().episode(np.random.default_rng(length), length)
    switch = inputs[:, 1].argmax()
    repeats = round(inputs[switch, 2] * np.std(range(1, 11)) + np.mean(range(1, 11)))
    expected = [[0, *vector] for vector in inputs[1:switch, 3:]] * repeats
    assert targets[mask].tolist() == [*expected, [1] + [0] * 8]
    assert not inputs[mask].any()


def test_repeat_copy_refuses_an_empty_range():
    with pytest.raises(InputError, match="min_repeats is above"):
        RepeatCopy.parse({"min_repeats": 4, "max_repeats": 3})


@pytest.mark.parametrize(("bits", "size"), [(6, 3), (1, 1), (2, 2)])
@pytest.mark.parametrize("length", range(1, 7))
def test_associative_recall_has_one_right_answer(bits, size, length):
    task = AssociativeRecall(bits=bits, item_length=size)
    inputs, targets, mask = task.episode(np.random.default_rng(length), length)
    markers = np.flatnonzero(inputs[:, [0, 2, 3]].any(axis=1))
    *items, query = (inputs[step + 1 : step + 1 + size, 4:].tolist() for step in markers)
    assert len(items) == max(length, 2)
    assert items.count(query) == 1
    assert targets[mask].tolist() == items[items.index(query) + 1]
    assert not inputs[mask].any()


@pytest.mark.parametrize("task", ["repeat-copy", "associative-recall"])
def test_outputs_that_are_always_off_score_about_a_half(task):
    machine = resolve("neat", task=task).machine
    inputs, outputs = create_encoding(machine).genome_shape
    off = Genome.build(
        machine, inputs, outputs, {}, [(0, inputs + 1 + i, -9) for i in range(outputs)]
    )
    # Repeat copy's end marker, and its last step, are mostly zeros too.
    expected = {"repeat-copy": 0.59, "associative-recall": 0.5}[task]
    assert evaluate(off, episodes=500).fitness == pytest.approx(expected, abs=0.015)
