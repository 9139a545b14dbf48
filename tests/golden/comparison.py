"""Comparison of a run with its recorded summary. Later releases may add keys and columns."""

import pytest

from golden.record import summarize_run

# Training differs between CPUs in the last bits of each update, and an error is a count of answers.
TOLERANCES = {"loss": {"rel": 1e-3}, "error": {"abs": 0.03}}
# A DNC amplifies those differences about tenfold in 50 steps, until they reach a few percent.
DIVERGED_TOLERANCES = {"loss": {"rel": 0.05}, "error": {"abs": 0.08}}


def select_keys(actual, expected):
    return {key: actual[key] for key in expected}


def assert_same_evolution(document, expected):
    actual = summarize_run(document)
    assert select_keys(actual["result"], expected["result"]) == expected["result"]
    assert actual["champion_sha256"] == expected["champion_sha256"]
    assert select_keys(actual["curve_sha256"], expected["curve_sha256"]) == expected["curve_sha256"]


def assert_same_long_training(document, expected):
    """The first 100 steps show whether the optimiser's state was restored."""
    losses = summarize_run(document)["curve"]["loss"]
    assert losses[:2] == pytest.approx(expected["curve"]["loss"][:2], rel=2e-4)
    assert_same_training(document, expected, DIVERGED_TOLERANCES)


def assert_same_training(document, expected, tolerances=TOLERANCES):
    actual = summarize_run(document)
    for part in "result", "curve":
        for key, value in expected[part].items():
            tolerance = tolerances.get(key.rpartition(".")[2])
            assert actual[part][key] == (pytest.approx(value, **tolerance) if tolerance else value)
