"""Figures of gradient-trained models."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hyperntm_job.reporting.figures.curves import Curve, get_end_style
from hyperntm_job.reporting.figures.style import (
    GREY,
    ORANGE,
    add_panels,
    create_figure,
    wrap_label,
)
from hyperntm_job.reporting.figures.treatments import Styles, add_treatment_legend, count_columns
from hyperntm_job.reporting.statistics.groups import Group


def draw_curves(
    panels: Mapping[str, Sequence[Group]], styles: Styles, curves: Mapping[str, Curve]
) -> Figure:
    """One panel for each title, with one line for each run that has a curve in `curves`."""
    columns = count_columns(len(panels)) if len(panels) < 10 else 4
    rows = -(-len(panels) // columns)
    figure = create_figure(0.3 + 1.7 * rows)
    grid, others = add_panels(figure, len(panels), rows, columns), {}
    for axes, (title, groups) in zip(grid.flat, panels.items(), strict=False):
        for group, run in ((g, run) for g in groups for run in g.runs if run["run_id"] in curves):
            curve, style = curves[run["run_id"]], styles[group.name]
            steps, errors, colour = curve["step"], 100 * curve["error"], style["color"]
            axes.plot(steps, errors, marker=".", alpha=0.8, markersize=2, clip_on=False, **style)
            passed = np.flatnonzero(np.diff(curve["lesson"]))
            axes.plot(steps[passed], errors[passed], "o", color=colour, markerfacecolor="white")
            if run["status"] != "finished":
                end_style = get_end_style("unfinished")
                axes.plot(steps[-1], errors[-1], color=colour, **end_style)
                others["unfinished"] = Line2D([], [], ls="", color=GREY, **end_style)
        axes.set(xlim=(0, None), xlabel="training steps")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.set_title(wrap_label(title, 90 // columns), loc="left")
        axes.grid(axis="y")
    for axes in grid[:, 0]:
        axes.set(ylim=(0, None), ylabel="validation error (%)")
    add_treatment_legend(figure, [g for each in panels.values() for g in each], styles, others)
    return figure


def draw_weightings(weightings: Mapping[str, np.ndarray]) -> Figure:
    """`write` is (steps, rows), `read` is (steps, heads, rows), and `due` is a (steps,) mask."""
    heads = {"write head": weightings["write"]}
    heads |= {f"read head {n}": w for n, w in enumerate(weightings["read"].swapaxes(0, 1)[:5], 1)}
    figure = create_figure(2.4)
    panels = figure.subplots(1, len(heads), sharey=True)
    for axes, (title, weighting) in zip(panels, heads.items(), strict=True):
        image = axes.imshow(weighting.T, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower")
        image.set_interpolation("none")
        steps, top = np.flatnonzero(weightings["due"]), axes.get_xaxis_transform()
        ys = [1.02] * len(steps)
        axes.hlines(ys, steps - 0.5, steps + 0.5, ORANGE, lw=3, transform=top, clip_on=False)
        axes.set_title(title, loc="left", pad=9)
        axes.set_xlabel("step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    panels[0].set_ylabel("memory row")
    panels[0].yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    figure.colorbar(image, ax=panels, label="weighting")
    return figure
