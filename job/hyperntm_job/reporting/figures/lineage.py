"""Which champion seeded which run: one tree for each first ancestor."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hyperntm_job.reporting.figures.style import BLUE, GREY, ORANGE, RED, add_legend, create_figure
from hyperntm_job.reporting.statistics.groups import Run, is_generalising, partition

OUTCOMES: dict[str, dict[str, Any]] = {
    "solved and generalises": {"marker": "o", "color": BLUE},
    "solved": {"marker": "s", "color": ORANGE},
    "unsolved": {"marker": "x", "color": RED},
    "unfinished": {"marker": "o", "color": "white", "edgecolors": GREY},
}
MAX_PANELS = 4


def draw_lineage(runs: Sequence[Run]) -> Figure:
    """`runs` holds every transfer and its ancestors. Trees of one first size share a panel."""
    by_id = {run["run_id"]: run for run in runs}
    children = partition(by_id.values(), lambda run: run["parent"])
    roots = [r for r in by_id.values() if r["parent"] not in by_id and r["run_id"] in children]
    forests = partition(sorted(roots, key=_get_bits), _get_bits)
    panels = list(forests.values()) if len(forests) <= MAX_PANELS else [roots]
    layouts = [_compute_layout(panel, children) for panel in panels]
    leaves = 1 + max(y for layout in layouts for _, y in layout.values())
    height = float(np.clip(0.07 * leaves, 1.8, 8))
    figure = create_figure(0.6 + height)
    size = float(np.clip(0.6 * 72 * height / leaves, 1.5, 5)) ** 2
    legend: dict[str, Any] = {}
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, layout in zip(all_axes, layouts, strict=True):
        legend |= _draw_forest(axes, [by_id[run_id] for run_id in layout], layout, size)
    names = [name for name in OUTCOMES if name in legend]
    add_legend(figure, [legend[name] for name in names], names)
    return figure


def _compute_layout(
    roots: Sequence[Run], children: Mapping[str, list[Run]]
) -> dict[str, tuple[tuple[int, int], float]]:
    """Each run's column, as (bits, earlier runs of that size in its line), and its height."""
    layout, rows = {}, count()

    def position_run(run: Run, column: tuple[int, int]) -> float:
        heights = []
        for child in sorted(children.get(run["run_id"], []), key=_get_bits, reverse=True):
            bits = _get_bits(child)
            heights.append(position_run(child, (bits, (column[1] + 1) * (bits == column[0]))))
        layout[run["run_id"]] = column, (heights[0] + heights[-1]) / 2 if heights else next(rows)
        return layout[run["run_id"]][1]

    for root in roots:
        position_run(root, (_get_bits(root), 0))
        next(rows)
    return layout


def _draw_forest(axes: Axes, runs: Sequence[Run], layout: Mapping, size: float) -> dict[str, Any]:
    columns = sorted({column for column, _ in layout.values()})
    xy = {run_id: (columns.index(column), y) for run_id, (column, y) in layout.items()}
    ends = [(xy[run["parent"]], xy[run["run_id"]]) for run in runs if run["parent"] in xy]
    elbows = [[(x, y), (x + 0.3, y), (x + 0.3, to[1]), to] for (x, y), to in ends]
    axes.add_collection(LineCollection(elbows, colors="#aaaaaa", linewidths=0.5))
    legend = {}
    for outcome, members in partition(runs, _classify_outcome).items():
        xs, ys = zip(*(xy[run["run_id"]] for run in members), strict=True)
        legend[outcome] = axes.scatter(xs, ys, size, lw=0.8, zorder=3, **OUTCOMES[outcome])
    axes.set_xticks(range(len(columns)), [str(bits or "") for bits, _ in columns])
    axes.set(xlim=(-0.3, len(columns) - 0.7), yticks=[], xlabel="size of the run (bits)")
    axes.margins(y=0.02 if len(runs) > 20 else 0.1)
    axes.invert_yaxis()
    axes.spines["left"].set_visible(False)
    return legend


def _classify_outcome(run: Run) -> str:
    if run["status"] != "finished":
        return "unfinished"
    if not run["solved"]:
        return "unsolved"
    return "solved and generalises" if is_generalising(run) else "solved"


def _get_bits(run: Run) -> int:
    return run["bits"] or 0
