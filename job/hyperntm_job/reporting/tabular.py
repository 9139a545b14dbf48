"""Rows as CSV and as aligned text, safe for a spreadsheet and for a terminal."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]

_NUMERIC_TYPES = {int, float, type(None)}


def to_csv(rows: Sequence[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(format_csv_cell, columns))
    for row in rows:
        values = map(row.get, columns)
        writer.writerow([v if type(v) in _NUMERIC_TYPES else format_csv_cell(v) for v in values])
    return text.getvalue()


def format_csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        value = escape_unprintable(value)
        # A leading apostrophe keeps a spreadsheet from running the cell as a formula.
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    if isinstance(value, bool):
        return "true" if value else "false"
    return json.dumps(value) if isinstance(value, (dict, list, tuple)) else value


def to_table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """An aligned text table. It does not use rich, which takes seconds for 10,000 rows."""
    aligned_columns = []
    for column in columns:
        values = [row.get(column) for row in rows]
        cells = [escape_unprintable(column), *map(format_table_cell, values)]
        width = max(map(len, cells))
        align = str.rjust if any(type(value) in (int, float) for value in values) else str.ljust
        aligned_columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*aligned_columns, strict=True))


def format_table_cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) <= 1 else f"{value:.1f}"
    return escape_unprintable(str(value))


def format_number(value: float) -> str:
    """Four decimals up to 1, and at least three significant figures above."""
    decimals = 4 if abs(value) <= 1 else 2 if abs(value) < 10 else 1 if abs(value) < 1e4 else 0
    return f"{value:,.{decimals}f}"


def format_p(p: float) -> str:
    return f"{p:.1e}" if p < 0.001 else f"{p:.3f}"


def format_bits(bits: int) -> str:
    return f"{bits:,} bit{'s' * (bits > 1)}"


def escape_unprintable(text: str) -> str:
    """The text with line breaks and a terminal's control codes written out as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
