"""Learning curves: a panel for each group, and in it a line for each run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hyperntm_job.reporting.figures import treatments
from hyperntm_job.reporting.figures.style import BLACK, GREY, add_legend, create_figure, wrap_label
from hyperntm_job.reporting.figures.treatments import Styles
from hyperntm_job.reporting.statistics.groups import Group, Run, partition

type Curve = Mapping[str, np.ndarray]  # its columns

MAX_COLUMNS = 4
POINT_COUNT = 120  # of one line
END_MARKERS = {"solved": "o", "unsolved": "x", "finished": "|", "unfinished": ">"}


class RunLine(NamedTuple):
    costs: np.ndarray  # positive and ascending
    fitness: np.ndarray
    outcome: str  # a key of `END_MARKERS`

    def sample(self, costs: np.ndarray) -> np.ndarray:
        """The fitness at each of `costs`. A run that has stopped keeps its last value."""
        return self.fitness[np.maximum(self.costs.searchsorted(costs, "right") - 1, 0)]


def draw_curves(
    groups: Sequence[Group], styles: Styles, curves: Mapping[str, Curve], measure: str
) -> Figure | None:
    """`curves` is by run id. None if no curve records `measure`."""
    lines = {id(group): _list_lines(group, curves, measure) for group in groups}
    if not (groups := [group for group in groups if lines[id(group)]]):
        return None
    labels = treatments.list_distinct_labels(groups)
    columns, order = _arrange_panels(labels)
    rows = -(-len(groups) // columns)
    title_height = 0.14 * min(max(map(len, labels)), 3)
    figure = create_figure(0.5 + rows * (title_height + (1.9 if rows == 1 else 1.3)))
    has_returns = all(group.has_returns for group in groups)
    has_one_task = len({group["task"] for group in groups}) == 1
    grid = figure.subplots(rows, columns, sharex=True, sharey=has_one_task, squeeze=False).ravel()
    all_lines = [line for group_lines in lines.values() for line in group_lines]
    for index, axes in zip(order, grid, strict=False):
        _draw_panel(axes, lines[id(groups[index])], styles[groups[index].name]["color"])
        title = "\n".join(wrap_label(label, 100 // columns, 1) for label in labels[index][:3])
        axes.set_title(title, loc="left", fontsize=8.5)
    low, high = min(line.costs[0] for line in all_lines), max(line.costs[-1] for line in all_lines)
    treatments.set_log_axis(grid[0], low / 1.2, 1.4 * high, (9, 6, 4, 4)[columns - 1])
    panels = partition(zip(order, grid, strict=False), lambda pair: groups[pair[0]]["task"])
    for members in panels.values():
        values = np.concatenate([line.fitness for n, _ in members for line in lines[id(groups[n])]])
        limits = treatments.get_score_limits(values, groups[members[0][0]].has_returns)
        for _, axes in members:
            axes.set_ylim(limits)
    for axes in grid[len(groups) :]:
        axes.remove()
    for axes in grid[max(len(groups) - columns, 0) : len(groups)]:
        axes.set_xlabel(treatments.COST_LABELS[measure])
        axes.tick_params(labelbottom=True)
    for axes in grid[::columns]:
        axes.set_ylabel("best return" if has_returns else "best fitness")
    outcomes = {line.outcome for line in all_lines}
    keys = {
        name: Line2D([], [], color=GREY, **get_end_style(name), **_get_line_style(name))
        for name in END_MARKERS
        if name in outcomes
    }
    if any(len(_list_finished(group_lines)) > 2 for group_lines in lines.values()):
        keys["median of finished runs"] = Line2D([], [], color=BLACK)
    add_legend(figure, list(keys.values()), list(keys))
    return figure


def _list_lines(group: Group, curves: Mapping[str, Curve], measure: str) -> list[RunLine]:
    lines = []
    for run in group.runs:
        if curve := curves.get(run["run_id"]):
            costs = curve["step" if measure == "generations" else measure]
            fitness = _smooth_fitness(curve["fitness"], is_resampled(run))
            if run["solved"]:  # an average lags behind the solution
                fitness[-1] = max(fitness[-1], curve["fitness"][-1])
            outcome = "solved" if run["solved"] else "unsolved" if group.has_target else "finished"
            outcome = outcome if run["status"] == "finished" else "unfinished"
            if (is_known := (costs > 0) & np.isfinite(fitness)).any():
                lines.append(RunLine(costs[is_known], fitness[is_known], outcome))
    return lines


def is_resampled(run: Run) -> bool:
    """Whether each generation has a few new episodes, so that a running maximum selects noise.

    A circuit's batches of supervised episodes are large enough for that to be negligible.
    """
    stored = run["settings"].stored
    return "spaces" in stored or (stored["sampling"] == "fresh" and run["model"] != "cgp")


def _smooth_fitness(fitness: np.ndarray, is_noisy: bool) -> np.ndarray:
    """The maximum so far, or for noisy values the mean of the latest tenth."""
    if not is_noisy:
        return np.fmax.accumulate(fitness)
    sums, ends = np.r_[0, fitness.cumsum()], np.arange(1, len(fitness) + 1)
    sizes = 1 + ends // 10
    return (sums[ends] - sums[ends - sizes]) / sizes


def _arrange_panels(labels: Sequence[Sequence[str]]) -> tuple[int, Sequence[int]]:
    """The column count and the panels' order. A full grid of two factors keeps its shape."""
    factors = treatments.list_factors(labels)
    levels = [list(dict.fromkeys(factor)) for factor in factors]
    if len(factors) == 2 and len(levels[0]) * len(levels[1]) == len(labels):
        cells = [
            [levels[axis].index(factors[axis][n]) for axis in (0, 1)] for n in range(len(labels))
        ]
        for across in sorted((0, 1), key=lambda axis: -len(levels[axis])):
            if len(levels[across]) <= MAX_COLUMNS:
                order = sorted(
                    range(len(labels)), key=lambda n: (cells[n][1 - across], cells[n][across])
                )
                return len(levels[across]), order
    count = len(labels)
    return treatments.count_columns(count) if count < 10 else MAX_COLUMNS, range(count)


def _draw_panel(axes: Axes, lines: Sequence[RunLine], colour: str) -> None:
    for outcome in END_MARKERS:
        if members := [line for line in lines if line.outcome == outcome]:
            grids = (np.geomspace(line.costs[0], line.costs[-1], POINT_COUNT) for line in members)
            paths = [
                np.column_stack([x, line.sample(x)]) for x, line in zip(grids, members, strict=True)
            ]
            alpha = float(np.clip(2 / len(lines) ** 0.5, 0.3, 1))
            style = _get_line_style(outcome)
            axes.add_collection(LineCollection(paths, color=colour, alpha=alpha, **style))
            ends = np.transpose([path[-1] for path in paths])
            axes.plot(*ends, ls="", color=colour, zorder=4, **get_end_style(outcome))
    if len(finished := _list_finished(lines)) > 2:
        start = np.median([line.costs[0] for line in finished])
        xs = np.geomspace(start, max(line.costs[-1] for line in finished), POINT_COUNT)
        axes.plot(xs, np.median([line.sample(xs) for line in finished], 0), color=BLACK, zorder=3)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")


def _list_finished(lines: Sequence[RunLine]) -> list[RunLine]:
    return [line for line in lines if line.outcome != "unfinished"]


def _get_line_style(outcome: str) -> dict:
    is_unfinished = outcome == "unfinished"
    return {"linestyle": ":" if is_unfinished else "-", "linewidth": 1.1 if is_unfinished else 0.7}


def get_end_style(outcome: str) -> dict:
    style = {"marker": END_MARKERS[outcome], "markersize": 3 if outcome == "solved" else 4.5}
    return style | ({"markerfacecolor": "white"} if outcome == "unfinished" else {})
