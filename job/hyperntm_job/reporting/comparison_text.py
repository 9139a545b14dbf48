"""The rows of a comparison in words, for the terminal and for the report."""

import json
from collections.abc import Sequence
from typing import Any

from hyperntm_job.reporting.tabular import Row, escape_unprintable, format_number, format_p

MAX_NAMES = 6  # of settings in one note


def format_legend(rows: Sequence[Row], a: str = "a", b: str = "b") -> str:
    count = sum(row["p_value"] is not None for row in rows)
    return (
        f"The effect on solved is the rate of {a} minus that of {b}. Any other is the probability"
        f" that a run of {a} beats one of {b}, so 0.5 is no effect. Scores are means. Costs are"
        " medians to a solution, with unsolved runs censored. p is two-sided"
    ) + (f", and Holm-corrected over all {count:,} tests; intervals are not." if count > 1 else ".")


def format_comparisons(rows: Sequence[Row]) -> tuple[list[dict[str, Any]], list[str]]:
    """Each row's cells as text, with the numbers of its notes; and the numbered notes."""
    numbers: dict[str, int] = {}
    cells = []
    for row in rows:
        marks = sorted(numbers.setdefault(note, len(numbers) + 1) for note in _list_notes(row))
        cells.append(_format_cells(row) | {"notes": ",".join(map(str, marks))})
    return cells, [f"{number}. {escape_unprintable(note)}" for note, number in numbers.items()]


def _format_cells(row: Row) -> dict[str, Any]:
    has_effect = row["effect_size"] is not None
    effect_format = "+.2f" if row["effect"] == "difference" else ".2f"
    size, low, high = (
        format(row[f"effect_{name}"] or 0, effect_format) for name in ("size", "low", "high")
    )
    return {
        **{side: row[side] if type(row[side]) is str else json.dumps(row[side]) for side in "ab"},
        "measure": row["measure"],
        "runs": f"{row['runs_a']:,}, {row['runs_b']:,}",
        **{key: _format_value(row, row[key]) for key in ("value_a", "value_b")},
        "effect": f"{size} ({low} to {high})" if has_effect else None,
        "p": format_p(row["p_value"]) if has_effect else None,
        "test": row["test"] if has_effect else None,
    }


def _format_value(row: Row, value: float | None) -> str | None:
    if value is None:
        is_cost = row["measure"] in ("generations", "steps", "evaluations", "cpu_seconds")
        return "not reached" if is_cost and row["p_value"] is not None else None
    if row["measure"] == "solved":
        return f"{value:.0%}"
    if row["measure"] in ("generations", "steps", "evaluations"):
        return f"{value:,.0f}"
    return f"{value:,.2f}" if row["measure"] == "cpu_seconds" else format_number(value)


def _list_notes(row: Row) -> list[str]:
    if row["p_value"] is None:
        return [f"Not tested: {row['note']}."]
    templates = {
        "unfinished": "Provisional: it omits runs that are unfinished or failed ({:,}), and solved"
        " runs finish first.",
        "matched_on": "Runs are compared only where they agree in {}.",
        "also_differ_in": "The groups also differ in {}.",
        "unmatched": "It omits runs whose settings the other group lacks ({:,}).",
        "note": "The {}.",
    }
    return [
        template.format(_shorten_list(row[key])) for key, template in templates.items() if row[key]
    ]


def _shorten_list(value: Any) -> Any:
    """A text of many comma-separated names as its first `MAX_NAMES` and a count."""
    if not isinstance(value, str) or len(names := value.split(", ")) <= MAX_NAMES + 1:
        return value
    return f"{', '.join(names[:MAX_NAMES])} and {len(names) - MAX_NAMES} other settings"
