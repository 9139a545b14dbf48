"""The style of all figures, and their rendering to files."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from hyperntm_job.reporting.tabular import escape_unprintable

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK, YELLOW = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#222222",
    "#F0E442",
)
GREY = "#777777"
DASHES = ("-", "--", "-.", ":")
WIDTH = 7.2  # inches: the text width of a two-column paper

matplotlib.rcParams.update(
    {
        "font.size": 8.5,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-7, 9),
        "axes.linewidth": 0.7,
        "axes.axisbelow": True,
        "grid.color": "#e6e6e6",
        "legend.frameon": False,
        "lines.linewidth": 1.3,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "svg.fonttype": "none",
        "svg.hashsalt": "hyperntm",  # equal figures give equal files
        "text.parse_math": False,  # a dollar sign in a user's name must not start math text
    }
)


def create_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def add_panels(figure: Figure, count: int, rows: int, columns: int) -> Any:
    """A grid of axes that share their y axis, with those past `count` left out of the figure."""
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes in grid.flat[count:]:
        axes.remove()
    return grid


def wrap_label(text: str, width: int = 40, max_lines: int = 3) -> str:
    """`text`, escaped and wrapped to at most `max_lines` lines of `width` characters."""
    text = escape_unprintable(text)
    if max_lines == 1:  # `textwrap` would drop a long word whole
        return text if len(text) <= width else f"{text[: width - 1]}…"
    return textwrap.fill(text, width, max_lines=max_lines, placeholder=" …")


def add_legend(
    figure: Figure, handles: Sequence[Any], names: Sequence[str], title: str = ""
) -> None:
    """A legend above the panels, in as many columns as fit. The figure grows to hold it."""
    if not names:
        return
    names = [wrap_label(name, 50) for name in names]
    widths = [max(map(len, name.split("\n"))) + 8 for name in names]  # in characters, with a handle
    for rows in range(1, len(names) + 1):
        columns = np.array_split(widths, -(-len(names) // rows))
        if sum(column.max() for column in columns) <= 14.5 * figure.get_figwidth():
            break
    lines = max(name.count("\n") for name in names) + 1
    figure.set_figheight(figure.get_figheight() + 0.18 * (rows * lines + bool(title)))
    heading = wrap_label(title, 100, 1) or None
    figure.legend(handles, names, loc="outside upper center", ncols=len(columns), title=heading)


def render_figure(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    """The figure as a png, svg or pdf file."""
    file = io.BytesIO()
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer has more fonts
        figure.savefig(file, format=kind, dpi=dpi, metadata=metadata)
    figure.set_layout_engine("none")  # laying out is the slow part, and once is enough
    return file.getvalue()
