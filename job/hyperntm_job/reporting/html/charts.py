"""The charts of a section's groups, with their captions."""

from collections.abc import Callable, Iterator, Sequence

from matplotlib.figure import Figure

from hyperntm_job.reporting.figures import curves, outcomes, scores
from hyperntm_job.reporting.figures.treatments import COST_LABELS
from hyperntm_job.reporting.html.data import ReportData, is_evolved
from hyperntm_job.reporting.html.parts import FigurePart, FigureTabs, Part
from hyperntm_job.reporting.statistics.groups import Group

MAX_GROUPS = 24
MAX_CURVES = 30  # of a group
# By cost, the end of a figure's name.
EVOLUTION_COSTS = {"evaluations": "-evaluations", "generations": "", "cpu_seconds": "-cpu"}
TRAINING_COSTS = {"steps": "", "cpu_seconds": "-cpu"}


def draw_outcome_charts(name: str, groups: Sequence[Group], results: ReportData) -> Iterator[Part]:
    """Each run's score, and the solutions. `groups` are all evolved or all trained."""
    shown, note = _select_groups([group for group in groups if group.finished])
    if not shown or all(len(group.runs) == 1 and not is_evolved(group) for group in shown):
        return
    key, label = ("testing", "testing score") if is_evolved(shown[0]) else ("error", "test error")
    if scored := [group for group in shown if group.list_values(key)]:
        caption = f"The {label} of each finished run, on unseen episodes.{note}"
        if any(len(group.finished) > scores.MAX_MARKS for group in scored):
            caption += f" A group shows its first {scores.MAX_MARKS} runs."
        figure = scores.draw_scores(scored, results.styles, key, label)
        yield FigurePart(f"{name}-{key}", caption, figure)
    if not (shown := [group for group in shown if group.has_target]):
        return
    caption = f"Solve rates, with Wilson's 95% intervals.{note}"
    yield FigurePart(f"{name}-solutions", caption, outcomes.draw_solve_rates(shown, results.styles))
    if any(group.solved for group in shown):
        caption = "The share of runs solved within a cost (Kaplan-Meier)."
        if any(len(group.solved) < len(group.runs) for group in shown):
            caption += " A tick marks where a run stopped without a solution."
        yield from _draw_tabs(
            f"{name}-cost",
            caption + note,
            _summarize_trivial("The share solved", shown),
            EVOLUTION_COSTS if is_evolved(shown[0]) else TRAINING_COSTS,
            lambda measure: outcomes.draw_solved_share(shown, results.styles, measure),
        )


def draw_curve_charts(name: str, groups: Sequence[Group], results: ReportData) -> Iterator[Part]:
    begun = [group for group in groups if any(run["status"] != "pending" for run in group.runs)]
    shown, note = _select_groups(begun)
    runs = [[run for run in group.runs if run["status"] != "pending"] for group in shown]
    columns = results.load_curves(run for each in runs for run in each[:MAX_CURVES])
    caption = "Learning curves: each run's best training fitness so far."
    if any(curves.is_resampled(run) for each in runs for run in each):
        caption += " Under resampled episodes it is each generation's best, as a moving average."
    caption += f" In the median, a run that has stopped keeps its last value.{note}"
    caption += f" A panel shows its first {MAX_CURVES} runs." * any(
        len(r) > MAX_CURVES for r in runs
    )
    yield from _draw_tabs(
        f"{name}-curves",
        caption,
        _summarize_trivial("Learning curves", shown),
        EVOLUTION_COSTS,
        lambda measure: curves.draw_curves(shown, results.styles, columns, measure),
    )


def _select_groups(groups: Sequence[Group]) -> tuple[Sequence[Group], str]:
    """The groups to draw, and a sentence on the others."""
    omitted_count = len(groups) - MAX_GROUPS
    note = f" {omitted_count:,} more rows of the table are omitted." * (omitted_count > 0)
    return groups[:MAX_GROUPS], note


def _summarize_trivial(subject: str, groups: Sequence[Group]) -> str:
    """A sentence to show in place of a figure that would have one point; otherwise ""."""
    if all(run["generations"] == 1 for group in groups for run in group.runs):
        return f"{subject}: every run ended in its first generation."
    return ""


def _draw_tabs(
    name: str,
    caption: str,
    summary: str,
    suffixes: dict[str, str],
    draw: Callable[[str], Figure | None],
) -> Iterator[FigureTabs]:
    tabs = {
        f"By {COST_LABELS[measure]}": FigurePart(name + suffix, caption, figure)
        for measure, suffix in suffixes.items()
        if (figure := draw(measure))
    }
    if tabs:
        yield FigureTabs(tabs, summary)
