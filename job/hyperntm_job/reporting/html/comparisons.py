"""The section of tests: the effect of each swept setting, or else each pair of treatments."""

from collections.abc import Sequence

import numpy as np

from hyperntm_job.reporting.comparison_text import format_comparisons, format_legend
from hyperntm_job.reporting.figures.treatments import group_panels
from hyperntm_job.reporting.html.data import ReportData
from hyperntm_job.reporting.html.parts import Section, Table
from hyperntm_job.reporting.statistics import comparison
from hyperntm_job.reporting.statistics.columns import build_table
from hyperntm_job.reporting.statistics.pairs import Row, Treatment

COLUMNS = {
    "measure": "Measure",
    "runs": "Runs",
    "value_a": "A",
    "value_b": "B",
    "effect": "Effect (95% interval)",
    "p": "p",
    "notes": "Notes",
}


def build_comparison_section(results: ReportData) -> Section:
    rows = _compare_by(results, results.keys) if results.keys else _compare_main_effects(results)
    if not results.keys and not any(row["p_unadjusted"] for row in rows):
        rows = _compare_treatments(results)
    rows = comparison.add_adjusted_p(rows)
    cells, notes = format_comparisons(rows)
    for row, cell in zip(rows, cells, strict=True):
        cell["heading"] = f"{row['by']}: {cell['a']} (A) against {cell['b']} (B)"
        cell["measure"] = cell["measure"].replace("cpu_seconds", "CPU seconds")
    caption = format_legend(rows, "A", "B") + " The CSV file names each test."
    table = Table("comparisons", caption, rows, COLUMNS, cells=cells, notes=notes)
    return Section("Comparisons", [table])


def _compare_by(results: ReportData, keys: Sequence[str]) -> list[Row]:
    rows = comparison.compare_by_keys(build_table(results.stage_runs), keys, results.measures)
    return [{"by": ", ".join(keys)} | row for row in rows]


def _compare_main_effects(results: ReportData) -> list[Row]:
    """For a sweep of one stage and recipe, the effect of each setting that it varies."""
    groups = results.equivalent_groups
    if (
        len({(group["study"], group["stage"], group["recipe"], group["model"]) for group in groups})
        > 1
    ):
        return []
    keys = dict.fromkeys(key for group in groups for key in group.variant_keys)
    return [row for key in keys if key != "task_hash" for row in _compare_by(results, [key])]


def _compare_treatments(results: ReportData) -> list[Row]:
    rows = []
    for panel, groups in group_panels([g for g in results.equivalent_groups if g.finished]).items():
        runs = [run for group in groups for run in group.runs]
        names = {key for run in runs for key in run["settings"].stored}
        keys = {key for key in names if key.startswith("options.")}
        keys |= {key for group in groups for key in group.variant_keys} - {"task_hash"}
        indices = np.split(np.arange(len(runs)), np.cumsum([len(g.runs) for g in groups])[:-1])
        treatments = [
            Treatment(group.name, {"experiment": n} | {k: group[k] for k in keys}, indices[n])
            for n, group in enumerate(groups)
        ]
        pair_rows = comparison.compare_treatments(build_table(runs), treatments, results.measures)
        rows += [{"by": panel} | row for row in pair_rows]
    return rows
