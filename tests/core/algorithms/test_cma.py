import numpy as np
import pytest

import hyperntm
from hyperntm.algorithms.cma.distribution import MAX_FULL_DIMENSION, Distribution
from hyperntm.evolution import State


def update_by_the_paper(distribution, z, scores):
    """Figure 3 of Beyer and Sendhoff (2017), with matrix products."""
    mean, sigma, matrix, s = distribution
    n, mu, identity = len(mean), len(z) // 2, np.eye(len(mean))
    w = np.log(mu + 0.5) - np.log(np.arange(1, mu + 1))
    w /= w.sum()
    mu_eff, z = 1 / (w @ w), z[np.argsort(-scores)[:mu]]
    c_s, c_1 = (mu_eff + 2) / (mu_eff + n + 5), 2 / ((n + 1.3) ** 2 + mu_eff)
    c_w = min(1 - c_1, 2 * (mu_eff + 1 / mu_eff - 2) / ((n + 2) ** 2 + mu_eff))
    s = (1 - c_s) * s + np.sqrt(mu_eff * c_s * (2 - c_s)) * (w @ z)
    change = c_1 / 2 * (np.outer(s, s) - identity) + c_w / 2 * ((z.T * w) @ z - identity)
    step_size = sigma * np.exp(c_s / 2 * (s @ s / n - 1))
    return mean + sigma * matrix @ (w @ z), step_size, matrix @ (identity + change), s


def test_an_update_equals_the_published_one():
    rng, distribution = np.random.default_rng(0), Distribution.create(np.ones(7), 0.5)
    for _ in range(20):
        samples, scores = rng.standard_normal((12, 7)), rng.standard_normal(12)
        expected = update_by_the_paper(distribution, samples, scores)
        distribution = distribution.update(samples, scores, 0)
        for actual, value in zip(distribution, expected, strict=True):
            np.testing.assert_allclose(actual, value, atol=1e-12)


@pytest.mark.parametrize(
    ("n", "decades", "generations"), [(6, 2, 250), (MAX_FULL_DIMENSION + 1, 1, 1200)]
)
def test_an_ill_conditioned_quadratic_is_minimized(n, decades, generations):
    rng, distribution = np.random.default_rng(0), Distribution.create(np.ones(n), 1.0)
    axes = np.linalg.qr(rng.standard_normal((n, n)))[0] if n <= MAX_FULL_DIMENSION else np.eye(n)
    for _ in range(generations):
        samples = rng.standard_normal((16, n))
        residuals = distribution.transform(samples) @ axes * np.logspace(0, decades, n)
        distribution = distribution.update(samples, -(residuals**2).sum(axis=1), 0)
    assert abs(distribution.mean).max() < 1e-3


def test_restarts_cycle_through_the_priors_and_then_grow():
    optimizer = hyperntm.Optimizer(3, 2, heads=2, tapes=2, restart_after=4, population=4)
    generations = []
    for _ in range(13):
        genomes = optimizer.ask()
        generations.append((len(genomes), genomes[0].size))
        optimizer.tell(np.arange(len(genomes)) - np.arange(len(genomes)).mean())
        optimizer.state = State.from_arrays(optimizer.state.to_arrays())
    sizes, gene_counts = zip(*generations, strict=True)
    assert sizes == (8, 4, 4, 4) * 3 + (12,)
    assert gene_counts[4] < gene_counts[0] == gene_counts[12] < gene_counts[8]


@pytest.mark.parametrize(
    "damage", [{"path": np.zeros(2)}, {"step_size": np.array(np.nan)}, {"factor": np.ones((2, 2))}]
)
def test_a_damaged_checkpoint_is_refused(damage):
    optimizer = hyperntm.Optimizer(1, 1)
    optimizer.tell(range(len(optimizer.ask())))
    with pytest.raises(ValueError, match="inconsistent"):
        State.from_arrays(optimizer.state.to_arrays() | damage)


def test_it_also_evolves_on_a_task():
    settings = hyperntm.resolve("neat", task="t-maze", algorithm="cma", generations=3)
    assert 0 < hyperntm.evolve(settings).fitness <= 1


def test_a_search_with_a_target_begins_with_a_short_trial():
    optimizer, gene_counts = hyperntm.Optimizer(3, 2, restart_after=6, target=1e9), []
    for generation in range(4):
        genomes = optimizer.ask()
        gene_counts.append(genomes[0].size)
        optimizer.tell(np.arange(len(genomes)) + 1e8 * generation)
    assert gene_counts[0] == gene_counts[2] < gene_counts[3]
