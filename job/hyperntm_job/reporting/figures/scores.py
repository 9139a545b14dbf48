"""The score of each run, as a swarm of marks for each group."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hyperntm_job.reporting.figures import treatments
from hyperntm_job.reporting.figures.style import GREY, WIDTH, add_legend, create_figure, wrap_label
from hyperntm_job.reporting.figures.treatments import Styles
from hyperntm_job.reporting.statistics.groups import Group, partition

MAX_MARKS = 200  # of a group
MAX_COLUMNS = 8  # more groups than this are drawn as rows
MARK_SIZE = 4.6  # points
MEDIAN_STYLE: dict = {"color": "#999999", "linewidth": 1.2}
# Approximate lengths in inches.
COLUMN_HEIGHT, COLUMN_WIDTH, ROW_HEIGHT, ROW_WIDTH, AXIS_WIDTH = 1.9, 1.3, 0.32, 5.0, 0.8


def draw_scores(groups: Sequence[Group], styles: Styles, key: str, label: str) -> Figure:
    """A mark for the `key` of each finished run. Each environment has an axis of its own."""
    panels = list(partition(groups, lambda group: group.has_returns and group["task"]).values())
    has_columns = len(groups) <= MAX_COLUMNS
    ratios = [*map(len, panels)]
    if has_columns:
        width = min(max(AXIS_WIDTH * len(panels) + COLUMN_WIDTH * len(groups), WIDTH / 2), WIDTH)
        figure = create_figure(COLUMN_HEIGHT + 0.6, width)
        slot_size = (width - AXIS_WIDTH * len(panels)) / len(groups)
        grid = figure.subplots(1, len(panels), squeeze=False, width_ratios=ratios)
    else:
        figure, slot_size = create_figure(0.65 * len(panels) + ROW_HEIGHT * len(groups)), ROW_HEIGHT
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=ratios)
    for axes, members in zip(grid.flat, panels, strict=True):
        labels = treatments.list_distinct_labels(members)
        if len({group.panel for group in members}) == 1 < len(members):
            axes.set_title(wrap_label(members[0].panel), loc="left")
        _draw_swarms(axes, members, styles, key, slot_size, has_columns)
        axis = axes.yaxis if has_columns else axes.xaxis
        axis.set_label_text("mean return" if members[0].has_returns else label)
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        if has_columns:
            _label_columns(axes, labels, max(int(14 * slot_size), 6))
        else:
            treatments.label_rows(axes, labels)
    outcomes = {run["solved"] for group in groups if group.has_target for run in group.finished}
    keys = {
        name: Line2D([], [], ls="", marker="o", ms=MARK_SIZE, color=GREY, markerfacecolor=face)
        for name, face, is_solved in (("solved", GREY, True), ("unsolved", "white", False))
        if is_solved in outcomes
    }
    keys["median"] = Line2D([], [], **MEDIAN_STYLE)
    add_legend(figure, list(keys.values()), list(keys))
    return figure


def _draw_swarms(
    axes: Axes,
    groups: Sequence[Group],
    styles: Styles,
    key: str,
    slot_size: float,
    has_columns: bool,
) -> None:
    """`slot_size` is a group's extent in inches, across the score's axis."""
    values = np.concatenate([group.list_values(key) for group in groups])
    low, high = treatments.get_score_limits(values, groups[0].has_returns)
    diameter = 1.3 * MARK_SIZE / 72  # in inches, with a gap
    resolution = (high - low) * diameter / (COLUMN_HEIGHT if has_columns else ROW_WIDTH)
    order = 1 if has_columns else -1
    for index, group in enumerate(groups):
        runs = [run for run in group.finished if run[key] is not None][:MAX_MARKS]
        scores, colour = np.array([run[key] for run in runs]), styles[group.name]["color"]
        positions = index + _spread_marks(scores, resolution, diameter / slot_size)
        faces = [colour if run["solved"] or not group.has_target else "white" for run in runs]
        x, y = (positions, scores)[::order]
        marker = "o" if group.has_target else "s"
        axes.scatter(
            x, y, MARK_SIZE**2, faces, marker=marker, edgecolors=colour, linewidths=0.8, zorder=3
        )
        extent, median = min(0.45, 0.6 / slot_size), np.median(group.list_values(key))
        axes.plot(*([index - extent, index + extent], [median] * 2)[::order], **MEDIAN_STYLE)
    (axes.set_ylim if has_columns else axes.set_xlim)(low, high)


def _spread_marks(scores: np.ndarray, resolution: float, pitch: float) -> np.ndarray:
    """Offsets within ±0.4, up to `pitch` apart, for scores within `resolution` of each other."""
    anchors, offsets = np.zeros(len(scores), int), np.zeros(len(scores))
    order = np.argsort(scores, kind="stable")
    anchor = order[0]
    for index in order:
        anchor = anchor if scores[index] - scores[anchor] < resolution else index
        anchors[index] = anchor
    for anchor, count in Counter(anchors.tolist()).items():
        step = min(pitch, 0.8 / count)
        offsets[anchors == anchor] = (np.arange(count) - (count - 1) / 2) * step
    return offsets


def _label_columns(axes: Axes, labels: Sequence[Sequence[str]], width: int) -> None:
    """`width` is a column's, in characters."""
    heading, names = treatments.extract_keys(labels)
    if max(map(len, names)) <= width - 2:
        names = [wrap_label(name, width) for name in names]
    else:
        names = ["\n".join(wrap_label(text, width, 2) for text in n.split(", ")) for n in names]
    axes.set_xticks(range(len(names)), names)
    axes.set(xlim=(-0.5, len(names) - 0.5), xlabel=wrap_label(heading, 100))
    axes.tick_params(axis="x", length=0, pad=5)
    axes.grid(axis="y")
