"""Accuracy against input length, for evolved and trained models alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hyperntm_job.reporting.figures import treatments
from hyperntm_job.reporting.figures.style import GREY, add_panels, create_figure, wrap_label
from hyperntm_job.reporting.statistics.groups import Group, Run

BASELINE_STYLE: dict = {"color": "#aaaaaa", "linewidth": 0.9, "linestyle": (0, (1, 1.5))}
MAX_SHIFT = 0.02  # of a treatment's marks, as a proportion of the axis


class AccuracySeries(NamedTuple):
    group: Group
    runs: Sequence[Run]
    accuracies: np.ndarray  # (runs, lengths)


class AccuracyPanel(NamedTuple):
    title: str
    lengths: Sequence[int]
    series: Sequence[AccuracySeries]
    baseline: Sequence[float] | None  # None if the treatments have different episodes


def draw_accuracy(panels: Sequence[AccuracyPanel], styles: treatments.Styles) -> Figure:
    """Each treatment is shifted sideways a little, so that equal accuracies stay visible."""
    columns = treatments.count_columns(len(panels))
    rows = -(-len(panels) // columns)
    figure = create_figure(0.5 + (2.1 if columns < 3 else 1.7) * rows)
    grid, is_beyond_training = add_panels(figure, len(panels), rows, columns), False
    for axes, panel in zip(grid.flat, panels, strict=False):
        lengths = np.array(panel.lengths)
        span, count = max(lengths[-1] / lengths[0], 2), len(panel.series)
        shifts = (np.arange(count) - (count - 1) / 2) * min(0.012 * columns, 4 * MAX_SHIFT / count)
        if panel.baseline:
            axes.plot(lengths, 100 * np.array(panel.baseline), **BASELINE_STYLE)
        for (group, runs, accuracies), shift in zip(panel.series, shifts, strict=True):
            xs, means, style = lengths * span**shift, 100 * accuracies.mean(0), styles[group.name]
            colour = style["color"]
            if len(runs) > 1:
                ys = 100 * accuracies.ravel()
                axes.scatter(np.tile(xs, len(runs)), ys, 5, colour, alpha=0.5, linewidths=0)
            axes.plot(xs, means, **style)
            max_length = max(run["settings"].stored["max_length"] for run in runs)
            is_beyond_training |= lengths[-1] > max_length
            faces = [colour if length <= max_length else "white" for length in lengths]
            axes.scatter(xs, means, 16, faces, edgecolors=colour, linewidths=0.9, zorder=3)
        margin = span ** (shifts[-1] + 0.03)
        treatments.set_log_axis(axes, lengths[0] / margin, lengths[-1] * margin)
        ticks = lengths[:: -(-len(lengths) * columns // 16)]
        axes.set_xticks(ticks, [f"{length:,}" for length in ticks])
        axes.set_xlabel("input length")
        axes.set_title(wrap_label(panel.title, 90 // columns), loc="left")
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    bottom = min(grid[0, 0].get_ylim()[0], 90)
    grid[0, 0].set_ylim(bottom, 100 + 0.04 * (100 - bottom))
    for axes in grid[:, 0]:
        axes.set_ylabel("accuracy (%)")
    others = {}
    if any(panel.baseline for panel in panels):
        others["constant answer"] = Line2D([], [], **BASELINE_STYLE)
    if is_beyond_training:
        others["beyond training"] = Line2D([], [], ls="", marker="o", ms=4, color=GREY, mfc="white")
    groups = [series.group for panel in panels for series in panel.series]
    treatments.add_treatment_legend(figure, groups, styles, others)
    return figure
