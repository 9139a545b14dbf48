"""Novelty against its definition."""

import numpy as np
import pytest

from hyperntm.algorithms.selection import NEIGHBOR_COUNT, compute_novelty, select_novelty


@pytest.mark.parametrize("genome_count", [2, 15, 16, 17, 70])
def test_novelty_is_the_mean_distance_to_the_nearest_neighbors(genome_count):
    scores = np.random.default_rng(genome_count).integers(0, 3, (genome_count, 5)) / 2
    distances = np.sort(np.linalg.norm(scores[:, None] - scores, axis=2))
    expected = distances[:, 1 : 1 + NEIGHBOR_COUNT].mean(axis=1)
    assert compute_novelty(scores) == pytest.approx(expected)


def test_an_outlier_is_selected_most_often_even_with_the_largest_errors():
    errors = np.zeros((20, 4), np.int32)
    errors[7] = 9
    parents = select_novelty(errors, 500, -1)
    assert np.bincount(parents).argmax() == 7
    assert np.array_equal(parents, select_novelty(errors, 500, -1))
    assert select_novelty(errors[:1], 3, 0).tolist() == [0, 0, 0]
