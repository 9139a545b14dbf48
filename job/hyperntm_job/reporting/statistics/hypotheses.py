"""The two-tailed tests that set runs beside the paper's numbers. None is adjusted."""

lazy from scipy import stats

from hyperntm_job.reporting.statistics.groups import Group


def compute_fisher_p(
    successes: int, trials: int, other_successes: int, other_trials: int
) -> float | None:
    if not trials or not other_trials:
        return None
    table = [[successes, trials - successes], [other_successes, other_trials - other_successes]]
    return float(stats.fisher_exact(table).pvalue)


def compute_welch_p(*samples: tuple[float | None, float | None, int]) -> float | None:
    """Welch's t test of two samples known only by their mean, deviation and size."""
    if not all(deviation for _, deviation, _ in samples):
        return None
    return float(stats.ttest_ind_from_stats(*samples[0], *samples[1], equal_var=False).pvalue)


def compute_mann_whitney(first: Group, second: Group, measure: str) -> dict[str, float | None]:
    """U, its p-value, and the chance that a run of `first` beats one of `second` (ties half)."""
    sample_a, sample_b = first.list_values(measure), second.list_values(measure)
    if not sample_a or not sample_b:
        return dict.fromkeys(("u", "wins", "p"))
    if len({*sample_a, *sample_b}) == 1:
        u, p = len(sample_a) * len(sample_b) / 2, 1.0
    else:
        u, p = map(float, stats.mannwhitneyu(sample_a, sample_b, alternative="two-sided"))
    return {"u": u, "wins": u / (len(sample_a) * len(sample_b)), "p": p}
