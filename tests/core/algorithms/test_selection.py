"""Lexicase selection against the exact probabilities of a plain version."""

from itertools import permutations

import numpy as np
import pytest

from hyperntm.algorithms.selection import select_lexicase


def compute_probabilities(errors, max_episodes):
    probabilities = np.zeros(len(errors))
    orders = list(permutations(range(errors.shape[1]), max_episodes))
    for order in orders:
        candidates = np.arange(len(errors))
        for episode in order:
            column = errors[candidates, episode]
            candidates = candidates[column == column.min()]
        probabilities[candidates] += 1 / len(candidates) / len(orders)
    return probabilities


@pytest.mark.parametrize("genome_count", [1, 7, 64, 256, 257, 600])
@pytest.mark.parametrize(("level_count", "max_episodes"), [(1, 4), (6, 2), (6, 4), (2**31, 4)])
def test_frequencies_match_the_plain_version(genome_count, level_count, max_episodes):
    rng, draw_count = np.random.default_rng(genome_count), 20_000
    errors = rng.integers(level_count, size=(genome_count, 4), dtype=np.int32)
    expected = draw_count * compute_probabilities(errors, max_episodes)
    parents = select_lexicase(errors, draw_count, 5, max_episodes)
    counts = np.bincount(parents, minlength=genome_count)
    assert (abs(counts - expected) <= 5 * np.sqrt(expected)).all()


def test_only_the_order_of_errors_and_the_key_matter():
    errors = np.random.default_rng(0).integers(5, size=(300, 30), dtype=np.int32)
    expected = select_lexicase(errors, 100, 1)
    assert np.array_equal(select_lexicase(errors / 7 - 3, 100, 1), expected)
    assert np.array_equal(select_lexicase(np.where(errors == 4, np.nan, errors), 100, 1), expected)
    assert not np.array_equal(select_lexicase(errors, 100, 2), expected)
