"""The tests and intervals, against scipy, enumeration and simulation."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from hyperntm_job.reporting.statistics.costs import censor_at_horizon, estimate_solved_share
from hyperntm_job.reporting.statistics.effects import Design
from hyperntm_job.reporting.statistics.permutation import adjust_by_holm


def build_design(*strata):
    """A design and its values, from each stratum's (first values, second values)."""
    runs = [
        (not side, stratum, value)
        for stratum, samples in enumerate(strata)
        for side, sample in enumerate(samples)
        for value in sample
    ]
    is_first, labels, values = map(np.array, zip(*runs, strict=True))
    return Design(is_first, labels, np.arange(len(runs))), values.astype(float)


def compare_ranks(*strata):
    design, values = build_design(*strata)
    return design.compare_ranks(values)


def compare_counts(*strata):
    """Each stratum is (successes, trials, successes, trials)."""
    samples = [(np.arange(m) < a, np.arange(n) < b) for a, m, b, n in strata]
    design, values = build_design(*samples)
    return design.compare_rates(values)


@pytest.mark.parametrize(
    "counts",
    [
        (8, 8, 0, 8),
        (3, 10, 9, 12),
        (0, 5, 0, 7),
        (5, 10, 5, 10),
        (2, 3, 4, 900),
        (4100, 9000, 4000, 9000),
    ],
)
def test_solve_rates_get_fishers_p(counts):
    a, m, b, n = counts
    effect = compare_counts(counts)
    assert effect.p == pytest.approx(stats.fisher_exact([[a, m - a], [b, n - b]]).pvalue)
    assert effect.size == pytest.approx(a / m - b / n)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((56, 70, 48, 80), (0.0524, 0.3339)),
        ((9, 10, 3, 10), (0.1705, 0.8090)),
        ((0, 10, 0, 20), (-0.1611, 0.2775)),
    ],
)
def test_a_difference_of_rates_has_newcombes_interval(counts, expected):
    assert compare_counts(counts)[1:3] == pytest.approx(expected, abs=5e-5)


def test_stratified_solve_rates_get_the_exact_conditional_p():
    strata = (5, 6, 1, 7), (2, 9, 0, 3), (4, 4, 3, 5), (3, 3, 3, 3)
    pmf = [1]
    for a, m, b, n in strata:
        pmf = np.convolve(pmf, stats.hypergeom(m + n, a + b, m).pmf(range(m + 1)))
    observed = pmf[sum(a for a, *_ in strata)]
    assert compare_counts(*strata).p == pytest.approx(pmf[pmf <= observed * 1.000001].sum())


def test_many_strata_get_the_cochran_mantel_haenszel_approximation():
    rng = np.random.default_rng(0)
    a, b = rng.binomial(6, 0.5, 200), rng.binomial(4, 0.45, 200)
    deviation = (a - 0.6 * (a + b)).sum()
    variance = (6 * 4 * (a + b) * (10 - a - b) / (100 * 9)).sum()
    effect = compare_counts(*((x, 6, y, 4) for x, y in zip(a, b, strict=True)))
    assert effect.p == pytest.approx(stats.chi2.sf((abs(deviation) - 0.5) ** 2 / variance, 1))


@pytest.mark.parametrize(
    ("m", "n", "method"), [(3, 4, "exact"), (20, 24, "exact"), (300, 200, "asymptotic")]
)
def test_scores_get_mann_and_whitneys_p(m, n, method):
    rng = np.random.default_rng(m)
    a, b = rng.normal(-500, 90, m), rng.normal(-530, 90, n)
    expected, effect = stats.mannwhitneyu(a, b, method=method), compare_ranks((a, b))
    assert effect.p == pytest.approx(expected.pvalue)
    assert effect.size == pytest.approx(expected.statistic / (m * n))


@pytest.mark.parametrize("seed", range(10))
def test_tied_scores_in_strata_get_the_p_of_all_permutations(seed):
    rng = np.random.default_rng(seed)
    strata = [(rng.integers(1, 5, m), rng.integers(0, 4, 7 - m)) for m in (2, 5)]
    ranks = [stats.rankdata(np.concatenate(samples)) - 4 for samples in strata]
    subsets = (combinations(each, len(a)) for each, (a, _) in zip(ranks, strata, strict=True))
    totals = np.array([sum(map(sum, choice)) for choice in product(*subsets)])
    assert compare_ranks(*strata).p == pytest.approx(np.mean(abs(totals) >= abs(totals[0])))


def test_constant_scores_show_no_effect_and_no_certainty():
    size, low, high, p = compare_ranks(([1] * 5, [1] * 5))
    assert (size, p) == (0.5, 1)
    assert low < 0.4 < 0.6 < high


def test_unbalanced_strata_do_not_reverse_an_effect():
    """Pooled, the first group has 12 of 25 and the second 17 of 25."""
    assert compare_counts((5, 5, 17, 20), (7, 20, 0, 5)).size == pytest.approx(0.25)


def test_copies_of_a_run_add_no_evidence():
    a, b = [3, 5, 6, 8, 9], [1, 2, 4, 7]
    design, values = build_design(*[(a, b)] * 3)
    clustered = Design(design.is_first, design.strata, np.tile([0, 1, 2, 3, 4, 0, 1, 2, 3], 3))
    expected, effect = compare_ranks((a, b)), clustered.compare_ranks(values)
    assert (effect.size, effect.p) == pytest.approx((expected.size, expected.p))
    assert effect.low <= expected.low + 0.01
    assert design.compare_ranks(values).p < expected.p / 5


@pytest.mark.parametrize("shares_seeds", [False, True])
def test_errors_of_the_first_kind_stay_below_the_level(shares_seeds):
    """Unbalanced strata of unequal difficulty; bimodal scores; the first group stops earlier."""
    rng, rejections, trial_count = np.random.default_rng(0), np.zeros(3), 500
    sizes = [10, 4, 4, 12]
    strata, is_first = np.repeat([0, 0, 1, 1], sizes), np.repeat([True, False] * 2, sizes)
    seeds = np.concatenate([*map(np.arange, sizes)]) if shares_seeds else np.arange(sum(sizes))
    design = Design(is_first, strata, seeds)
    strata, is_first, seeds = (array[design.indices] for array in (strata, is_first, seeds))
    for _ in range(trial_count):
        costs = rng.exponential(size=(2, 30))[is_first.astype(int), seeds] * (1 + strata)
        budgets = np.where(is_first, 1, 3)
        censored = censor_at_horizon(np.minimum(costs, budgets), costs <= budgets, strata)
        effects = (
            design.compare_rates((costs < 1).astype(float)),
            design.compare_ranks(np.where(costs < 1, 1, -costs)),
            design.compare_ranks(-censored),
        )
        rejections += [effect.p <= 0.05 for effect in effects]
    assert 0 < rejections.min() <= rejections.max() <= stats.binom(trial_count, 0.05).ppf(0.99)


@pytest.mark.parametrize("shift", [0, 1, 2.5])
def test_intervals_of_wins_cover_the_true_probability(shift):
    rng, expected = np.random.default_rng(1), stats.norm.cdf(shift / 2**0.5)
    effects = [compare_ranks((rng.normal(shift, 1, 8), rng.normal(0, 1, 12))) for _ in range(300)]
    assert 0.92 <= np.mean([effect.low <= expected <= effect.high for effect in effects]) < 1


def test_intervals_of_wins_cover_under_ties_that_are_rarer_in_the_smaller_group():
    rng = np.random.default_rng(2)

    def sample_scores(count, solve_rate):
        return np.where(rng.random(count) < solve_rate, 1, rng.random(count))

    effects = [compare_ranks((sample_scores(30, 0.95), sample_scores(5, 0.6))) for _ in range(300)]
    assert np.mean([effect.low <= 0.675 <= effect.high for effect in effects]) >= 0.9


def test_the_solved_share_is_kaplan_and_meiers():
    rng = np.random.default_rng(0)
    costs, is_solved = rng.integers(1, 15, 40), rng.random(40) < 0.6
    expected = stats.ecdf(stats.CensoredData.right_censored(costs, ~is_solved)).cdf
    distinct_costs, shares = estimate_solved_share(costs, is_solved)
    assert shares == pytest.approx(expected.evaluate(distinct_costs))


def test_holms_correction_is_monotonic_and_skips_missing_tests():
    adjusted = adjust_by_holm([0.04, None, 0.01, 0.03, 0.005, 0.9])
    assert adjusted == pytest.approx([0.09, None, 0.04, 0.09, 0.025, 0.9])
