"""Charts of how runs ended: solve rates, and the share solved against cost."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from hyperntm_job.reporting.figures import treatments
from hyperntm_job.reporting.figures.style import (
    add_panels,
    create_figure,
    wrap_label,
)
from hyperntm_job.reporting.figures.treatments import Styles
from hyperntm_job.reporting.statistics.columns import build_table
from hyperntm_job.reporting.statistics.costs import estimate_solved_share, list_costs
from hyperntm_job.reporting.statistics.groups import Group


def draw_solve_rates(groups: Sequence[Group], styles: Styles) -> Figure:
    figure = create_figure(0.8 + 0.2 * len(groups))
    axes = figure.subplots()
    for y, group in enumerate(groups):
        row, colour = group.summary, styles[group.name]["color"]
        rate, low, high = (100 * row[f"solve_rate{end}"] for end in ("", "_low", "_high"))
        axes.plot([low, high], [y, y], color=colour, solid_capstyle="butt")
        axes.plot(rate, y, "o", color=colour, markersize=5, clip_on=False)
        note = f"{row['solved']:,} of {row['runs']:,}"
        note += "".join(f", {row[key]:,} {key}" for key in ("unfinished", "failed") if row[key])
        axes.text(1.02, y, note, transform=axes.get_yaxis_transform(), va="center_baseline")
    axes.set(xlim=(-1.5, 101.5), xlabel="runs solved (%)")
    treatments.label_rows(axes, treatments.list_distinct_labels(groups))
    return figure


def draw_solved_share(groups: Sequence[Group], styles: Styles, measure: str) -> Figure | None:
    """Kaplan-Meier curves, with a tick where a run ends unsolved. None if no run has `measure`."""
    groups, styles = treatments.split_second_factor(groups, styles)
    samples = {id(group): _list_known_costs(group, measure) for group in groups}
    if not (groups := [group for group in groups if len(samples[id(group)][0])]):
        return None
    panels = treatments.group_panels(groups)
    columns = treatments.count_columns(len(panels))
    rows = -(-len(panels) // columns)
    figure = create_figure(0.5 + (2.1 if columns < 3 else 1.6) * rows)
    all_costs = np.concatenate([costs for costs, _ in samples.values()])
    low, high = all_costs.min() / 1.5, all_costs.max() * 1.5
    grid = add_panels(figure, len(panels), rows, columns)
    for axes, (title, members) in zip(grid.flat, panels.items(), strict=False):
        for group in members:
            costs, is_solved = samples[id(group)]
            xs, shares = estimate_solved_share(costs, is_solved)
            style = styles[group.name] | ({"linestyle": "-"} if len(groups) == 1 else {})
            end = high if shares[-1] == 1 else xs[-1]
            axes.step([low, *xs, end], 100 * np.r_[0, shares, shares[-1]], where="post", **style)
            ends = np.unique(xs.searchsorted(costs[~is_solved]))
            axes.plot(xs[ends], 100 * shares[ends], "|", color=style["color"], markersize=6)
        treatments.set_log_axis(axes, low, high, min(12 // columns, 9))
        axes.set(ylim=(-3, 103), yticks=range(0, 101, 25), xlabel=treatments.COST_LABELS[measure])
        axes.set_title(wrap_label(title, 90 // columns), loc="left")
        axes.grid(axis="y")
    for axes in grid[:, 0]:
        axes.set_ylabel("runs solved (%)")
    treatments.add_treatment_legend(figure, groups, styles)
    return figure


def _list_known_costs(group: Group, measure: str) -> tuple[np.ndarray, np.ndarray]:
    """The costs of the runs that have begun, and whether each run has finished solved."""
    costs = list_costs(build_table(group.runs), measure)
    is_solved = np.array([run["solved"] and run["status"] == "finished" for run in group.runs])
    return costs[costs > 0], is_solved[costs > 0]
