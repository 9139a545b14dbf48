"""What a section of the report is made of. A part's name is that of its saved file."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure


class Table(NamedTuple):
    """The page shows `columns`, given as {key: heading}. The CSV file has every key of the rows.

    In place of a key, a template such as "{mean} ± {sd}" puts several values in one cell.
    """

    name: str
    caption: str
    rows: Sequence[Mapping[str, Any]]
    columns: Mapping[str, str]
    collapsed: bool = False
    cells: Sequence[Mapping[str, Any]] | None = (
        None  # shown instead of `rows`, under each `heading`
    )
    notes: Sequence[str] = ()


class FigurePart(NamedTuple):
    name: str
    caption: str
    figure: Figure


class FigureTabs(NamedTuple):
    """Versions of a figure, by label. The page shows one at a time."""

    tabs: Mapping[str, FigurePart]
    summary: str = ""  # if given, the page shows this instead, until it is expanded


class Listing(NamedTuple):
    """Preformatted text."""

    name: str
    caption: str
    text: str
    notes: Sequence[str] = ()


Part = Table | FigurePart | FigureTabs | Listing | str  # a string is a paragraph


class Section(NamedTuple):
    """Tables without rows are left out of the page, and so is a section with nothing else."""

    title: str
    parts: Sequence[Part]
