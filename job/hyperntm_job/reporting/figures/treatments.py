"""What the charts of groups share: a style for each treatment, labels, and axes of cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import log10
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from hyperntm_job.reporting.figures.style import BLACK, COLOURS, DASHES, add_legend, wrap_label
from hyperntm_job.reporting.statistics.groups import Group, partition

type Styles = Mapping[str, dict[str, Any]]  # by treatment name: the properties of its line

HUES = (*COLOURS[:6], BLACK)  # yellow is too faint for a line
MIN_SCORE_SPAN = 0.001  # so that rounding errors are not magnified
MAX_LINES = 4  # of a two-factor sweep in one panel
COST_LABELS = {
    "evaluations": "evaluations",
    "generations": "generations",
    "steps": "training steps",
    "cpu_seconds": "CPU seconds",
}


def assign_styles(groups: Sequence[Group]) -> Styles:
    """Dashes too, so that lines differ in grey. Of two factors, one has each property."""
    labels = {group.name: group.labels for group in groups}
    indices = [(index, index) for index in range(len(labels))]
    factors = list_factors(list(labels.values()))
    if len(factors) == 2 and len({*factors[0]}) <= len(HUES) and len({*factors[1]}) <= len(DASHES):
        levels = [list(dict.fromkeys(factor)) for factor in factors]
        indices = [(levels[0].index(a), levels[1].index(b)) for a, b in zip(*factors, strict=True)]
    return {
        name: {"color": HUES[hue % len(HUES)], "linestyle": DASHES[dash % len(DASHES)]}
        for name, (hue, dash) in zip(labels, indices, strict=True)
    }


def list_factors(labels: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """The columns of `labels` that vary; none if the rows differ in length."""
    if len(set(map(len, labels))) > 1:
        return []
    return [column for column in zip(*labels, strict=True) if len(set(column)) > 1]


def list_distinct_labels(groups: Sequence[Group]) -> list[list[str]]:
    """Each group's labels and panel, without those that all of several groups have."""
    rows = [[group.panel, *group.labels] for group in groups]
    shared = set(rows[0]).intersection(*rows) if len(rows) > 1 else set()
    return [[label for label in row if label not in shared] or row[:1] for row in rows]


def group_panels(groups: Sequence[Group]) -> dict[str, list[Group]]:
    ordered = sorted(groups, key=lambda group: (group["task"], group["bits"] or 0))
    return partition(ordered, lambda group: group.panel)


def count_columns(panel_count: int) -> int:
    return panel_count if panel_count < 4 else 2 if panel_count == 4 else 3


def extract_keys(rows: Sequence[Sequence[str]]) -> tuple[str, list[str]]:
    """A heading and each row's text. If all rows assign the same keys, those are the heading."""
    keys = {tuple(label.partition("=")[:2] for label in row) for row in rows}
    if len(keys) != 1 or not all(equals for row in keys for _, equals in row):
        return "", [", ".join(row) for row in rows]
    texts = [", ".join(label.partition("=")[2] for label in row) for row in rows]
    return ", ".join(key for key, _ in keys.pop()), texts


def split_second_factor(groups: Sequence[Group], styles: Styles) -> tuple[Sequence[Group], Styles]:
    """The groups of one panel and two factors, with a panel for each level of the second."""
    factors = list_factors([group.labels for group in groups])
    if len(group_panels(groups)) > 1 or len(factors) != 2 or len(groups) <= MAX_LINES:
        return groups, styles
    groups = [
        replace(group, labels=[first], panel=f"{group.panel}, {second}")
        for group, first, second in zip(groups, *factors, strict=True)
    ]
    return groups, assign_styles(groups)


def add_treatment_legend(
    figure: Figure, groups: Sequence[Group], styles: Styles, others: Mapping[str, Any] = {}
) -> None:
    """A key for each treatment's line if there are several, then the handles `others`."""
    labels = {group.name: group.labels for group in groups}
    labels = labels if len(labels) > 1 else {}
    heading, names = extract_keys(list(labels.values()))
    handles = [*(Line2D([], [], **styles[name]) for name in labels), *others.values()]
    add_legend(figure, handles, [*names, *others], heading)


def label_rows(axes: Axes, labels: Sequence[Sequence[str]]) -> None:
    heading, names = extract_keys(labels)
    axes.set_yticks(range(len(labels)), [wrap_label(name, 48, 2) for name in names])
    if heading:
        style: dict = {"ha": "right", "va": "bottom", "color": "#555555", "style": "italic"}
        position: dict = {"xycoords": "axes fraction", "textcoords": "offset points"}
        axes.annotate(wrap_label(heading, 18), (0, 1), (-3.5, 1), **position, **style)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def get_score_limits(values: np.ndarray, are_returns: bool) -> tuple[float, float]:
    """An axis for `values`. For scores from 0 to 1 it spans at least `MIN_SCORE_SPAN` of those."""
    low, high = float(values.min()), float(values.max())
    if not are_returns and high - low < MIN_SCORE_SPAN:
        low = min(max((low + high - MIN_SCORE_SPAN) / 2, 0), 1 - MIN_SCORE_SPAN)
        high = low + MIN_SCORE_SPAN
    margin = 0.05 * (high - low) or 0.05 * abs(high) or 1
    return low - margin, high + margin


def set_log_axis(axes: Axes, low: float, high: float, max_tick_count: int = 6) -> None:
    """A logarithmic x axis from `low` to `high`, with ticks such as 0.1, 20 and 5k."""
    high = max(high, 2 * low)
    axes.set(xscale="log", xlim=(low, high))
    decades = log10(high / low)
    choices = (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)
    multiples = next((each for each in choices if len(each) * decades <= max_tick_count), (1,))
    axes.xaxis.set_major_locator(LogLocator(subs=multiples, numticks=max_tick_count + 3))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _format_magnitude(value)))


def _format_magnitude(value: float) -> str:
    for unit, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"
