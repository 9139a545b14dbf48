"""From a table's rows to the text of its cells."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from hyperntm_job.reporting.html.parts import Table
from hyperntm_job.reporting.tabular import escape_unprintable, format_number, format_p

MAX_ROWS = 1000
HIDDEN_IF_ZERO = ("unfinished", "failed", "no_result", "waiting")
# These are stated once if all rows agree.
HIDDEN_IF_CONSTANT = ("task", "bits", "stage")
_FIELD = re.compile(r"\{(\w+)\}")
_FORMATTED_NUMBERS = ("runs", "value_a", "value_b", "effect", "p", "notes")


class Column(NamedTuple):
    heading: str
    css_class: str
    cells: list[str]


class TableLayout(NamedTuple):
    columns: list[Column]
    headings: list[str | None]  # for each row, the heading that precedes it
    constants: str  # a sentence with the values of the omitted columns


def lay_out_table(table: Table) -> TableLayout:
    """The columns that have values, for the first `MAX_ROWS` rows."""
    all_rows = table.cells or table.rows
    rows, columns, constants = all_rows[:MAX_ROWS], [], []
    for template, heading in table.columns.items():
        key = next(iter(_FIELD.findall(template)), template)
        values = [row[key] for row in all_rows if row.get(key) not in (None, "")]
        if not values or (key in HIDDEN_IF_ZERO and not any(values)):
            continue
        if key in HIDDEN_IF_CONSTANT and len({row[key] for row in all_rows}) == 1:
            constants.append(f"{heading}: {_format_value(key, values[0])}.")
            continue
        is_number = type(values[0]) in (int, float) or key in _FORMATTED_NUMBERS
        css_class = "number" if is_number else "id" if key == "run_id" else "text"
        columns.append(Column(heading, css_class, [_format_cell(template, row) for row in rows]))
    titles = [row.get("heading") for row in rows]
    headings = [
        escape_unprintable(title) if title and title != previous else None
        for previous, title in zip([None, *titles], titles, strict=False)
    ]
    return TableLayout(columns, headings, " ".join(constants))


def _format_cell(template: str, row: Mapping[str, Any]) -> str:
    """A template with a missing value is reduced to its first field."""
    keys = _FIELD.findall(template) or [template]
    if len(keys) == 1 or any(row.get(key) is None for key in keys):
        return _format_value(keys[0], row.get(keys[0]))
    return _FIELD.sub(lambda field: _format_value(field[1], row[field[1]]), template)


def _format_value(key: str, value: Any) -> str:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return escape_unprintable(value.replace("->", "→") if key == "lineage" else value)
    if key == "p" or key.endswith("_p"):
        return format_p(value)
    if key.endswith(("generations", "steps")):
        return f"{value:,.0f}"
    if key == "solve_rate_low":  # the upper end has the unit
        return f"{100 * value:.0f}"
    if key.startswith("solve_rate") or key.endswith("wins"):
        return f"{value:.0%}"
    return format_number(value) if isinstance(value, float) else str(value)
