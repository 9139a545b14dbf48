"""A genome as a graph, and the controllers that a CPPN generates on the substrate."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hyperntm.encodings.registry import NETWORK_ENCODINGS
from hyperntm.genome.genome import Genome
from hyperntm_job.reporting.figures.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    add_legend,
    create_figure,
    wrap_label,
)
lazy from hyperntm.evaluation import DecodedNetwork

MARKERS = "osD^"  # of the activation functions, in their order
MAX_ADJUSTED_NODES = 100  # with more hidden nodes, adjusting their positions does not help
SIGNS: dict[str, tuple[str, Any]] = {
    "positive weight": (BLUE, "-"),
    "negative weight": (RED, "--"),
    "zero weight": (GREY, ":"),
}
BIASES: dict[str, dict[str, Any]] = {
    "positive bias": {"s": 20, "marker": "^", "color": BLUE},
    "negative bias": {"s": 20, "marker": "v", "color": RED},
    "no bias": {"s": 12, "color": "white", "edgecolors": BLACK, "linewidths": 0.8},
}


def draw_genome(genome: Genome, names: Sequence[str]) -> Figure:
    """Inputs on the left and outputs on the right. `names` holds theirs, in the genome's order."""
    xy = _compute_layered_layout(genome)
    max_column_size = max(np.unique(xy[:, 0], return_counts=True)[1])
    figure = create_figure(float(np.clip(0.15 * max_column_size, 2.6, 9)))
    axes = figure.subplots()
    axes.set_axis_off()
    axes.margins(0.02, 0.04)
    genes = genome.genes
    legend = _draw_links(axes, xy[genes["source"]], xy[genes["target"]], genes["weight"])
    fixed = 1 + genome.inputs + genome.outputs
    axes.scatter(xy[:fixed, 0], xy[:fixed, 1], s=22, color=BLACK, zorder=3)
    for node, name in enumerate(["bias node", *names]):
        side = 1 if node > genome.inputs else -1
        _annotate(axes, name, xy[node], (7 * side, 0), "left" if side > 0 else "right")
    functions = NETWORK_ENCODINGS[genome.machine.encoding].functions
    hidden = genome.hidden
    for function in sorted(set(hidden.values())):
        xs, ys = xy[[node for node in hidden if hidden[node] == function]].T
        legend[functions[function] if len(functions) > 1 else "hidden node"] = axes.scatter(
            xs, ys, s=50, marker=MARKERS[function], c="white", edgecolors=BLACK, zorder=3
        )
    add_legend(figure, list(legend.values()), list(legend))
    return figure


def draw_substrates(networks: Mapping[str, DecodedNetwork]) -> Figure:
    """One panel for each titled controller. Nodes that share x and y stand in one column."""
    figure = create_figure(2.0 * len(networks))
    panels = figure.subplots(len(networks), squeeze=False)[:, 0]
    legend: dict[str, Any] = {}
    for axes, (title, network) in zip(panels, networks.items(), strict=True):
        xy = _project_substrate(np.asarray(network.positions))
        legend |= _draw_links(axes, xy[network.sources], xy[network.targets], network.weights)
        for (name, style), sign in zip(BIASES.items(), (1, -1, 0), strict=True):
            if len(nodes := xy[np.sign(network.bias) == sign]):
                legend[name] = axes.scatter(*nodes.T, zorder=3, **style)
        _label_groups(axes, network.names, xy)
        axes.set_title(f"{title}: {len(network.weights):,} links", loc="left")
        axes.set(ylim=(-1.7, 1.7), yticks=[-1, 1], yticklabels=["outputs", "inputs"], xticks=[])
        axes.set_xlabel("position on the substrate, ordered by y and then x")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    add_legend(figure, list(legend.values()), list(legend))
    return figure


def _draw_links(
    axes: Axes, starts: np.ndarray, ends: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Draw lines whose width follows the weight, and return their legend handles by label."""
    density = max(1, len(weights) / 60) ** 0.6  # thinner lines keep a dense network legible
    widths = 0.1 + (0.25 + 1.8 * abs(weights) / (abs(weights).max(initial=0) or 1)) / density
    segments = np.stack([starts, ends], axis=1)
    legend = {}
    for (name, (colour, dashes)), sign in zip(SIGNS.items(), (1, -1, 0), strict=True):
        if (mask := np.sign(weights) == sign).any():
            lines = LineCollection(list(segments[mask]), linewidths=widths[mask], alpha=0.75)
            lines.set(color=colour, linestyle=dashes)
            axes.add_collection(lines)
            legend[name] = Line2D([], [], color=colour, linestyle=dashes)
    return legend


def _compute_layered_layout(genome: Genome) -> np.ndarray:
    """The (nodes, 2) coordinates of the nodes, where x is a node's depth."""
    fixed = 1 + genome.inputs + genome.outputs
    hidden = genome.hidden
    sources: dict[int, list[int]] = {node: [] for node in hidden}
    for source, target, _ in genome.links:
        sources.get(target, []).append(source)
    depth: dict[int, int] = defaultdict(int)
    for node in TopologicalSorter(sources).static_order():
        if node in hidden:
            depth[node] = 1 + max((depth[source] for source in sources[node]), default=0)
    max_depth = max(depth.values(), default=0)
    columns = [[node for node in hidden if depth[node] == d] for d in range(1, max_depth + 1)]
    columns = [[*range(1 + genome.inputs)], *columns, [*range(1 + genome.inputs, fixed)]]
    xy = np.zeros((fixed + len(hidden), 2))
    for x, column in enumerate(columns):
        xy[column, 0] = x
        xy[column, 1] = -(np.arange(len(column)) + 0.5) / len(column)
    if len(hidden) <= MAX_ADJUSTED_NODES:
        for node in 3 * list(hidden):
            xy[node, 1] = _find_clearest_y(node, xy, genome.genes)
    return xy


def _find_clearest_y(node: int, xy: np.ndarray, genes: np.ndarray) -> float:
    """Where in its column a node is farthest from its neighbours and from links that pass by."""
    x = xy[node, 0]
    (x1, y1), (x2, y2) = xy[genes["source"]].T, xy[genes["target"]].T
    crosses = (x1 < x) & (x < x2)
    links = y1[crosses] + (y2 - y1)[crosses] * (x - x1[crosses]) / (x2 - x1)[crosses]
    nodes = xy[(xy[:, 0] == x) & (np.arange(len(xy)) != node), 1]
    heights = np.linspace(-0.95, -0.05, 91)[:, None]
    # Nodes need more clearance than links. Among clear positions, the most central wins.
    distances = np.hstack([abs(heights - links) + 0.02, abs(heights - nodes) / 2])
    clearance = distances.min(1, initial=0.09)
    return heights[np.argmax(clearance - 0.01 * abs(heights[:, 0] + 0.5)), 0]


def _project_substrate(positions: np.ndarray) -> np.ndarray:
    """The substrate's planes of equal y side by side, with z upwards."""
    columns, column = np.unique(positions[:, [1, 0]].round(9), axis=0, return_inverse=True)
    # Planes with many columns are compressed, which leaves space for the others' labels.
    _, plane, sizes = np.unique(columns[:, 0], return_inverse=True, return_counts=True)
    steps = np.minimum(1, 9 / sizes)[plane] + (np.diff(plane, prepend=0) > 0)
    return np.column_stack([np.cumsum(steps)[column], positions[:, 2]])


def _label_groups(axes: Axes, names: Sequence[str], xy: np.ndarray) -> None:
    """One label for each group of inputs or outputs, whose members are named like "bits 3"."""
    groups = defaultdict(list)
    for name, (x, z) in zip(names, xy, strict=True):
        if abs(z) == 1:
            groups[name.rstrip("0123456789 ").removeprefix("out "), z].append(x)
    for (name, z), xs in groups.items():
        if len(xs) > 1:
            axes.plot([min(xs), max(xs)], [1.17 * z] * 2, color=GREY, linewidth=0.7)
        _annotate(axes, name, (np.mean(xs), 1.36 * z), (0, 0), "center")


def _annotate(axes: Axes, name: str, position: Any, offset: tuple[int, int], align: str) -> None:
    style: dict[str, Any] = {"ha": align, "va": "center", "fontsize": 7.5}
    axes.annotate(wrap_label(name), position, offset, textcoords="offset points", **style)
