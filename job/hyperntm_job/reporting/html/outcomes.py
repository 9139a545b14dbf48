"""The sections that any study of evolution gets: its counts, charts and transfers."""

from collections.abc import Sequence
from typing import Any

from hyperntm.config.settings import PASS_THRESHOLD
from hyperntm_job.reporting.figures.lineage import draw_lineage
from hyperntm_job.reporting.figures.treatments import extract_keys
from hyperntm_job.reporting.html.charts import draw_curve_charts, draw_outcome_charts
from hyperntm_job.reporting.html.data import ReportData, format_origin
from hyperntm_job.reporting.html.parts import FigurePart, Part, Section, Table
from hyperntm_job.reporting.statistics.groups import Group, Run

LABELS = {"treatment": "Treatment", "task": "Task", "bits": "Bits"}
COUNTS = {"{solved} of {runs}": "Solved", "unfinished": "Unfinished", "failed": "Failed"}
NO_TARGET = {"solved": None, "solve_rate": None}
MAX_LINEAGE = 2000


def build_evolution_section(results: ReportData) -> Section:
    groups = [group for group in results.evolved if not format_origin(group)]
    parts: list[Part] = [_build_count_table("training", groups)]
    parts += _draw_charts("training", groups, results)
    if any(group["frozen_gate"] for group in groups):
        note = "Runs with a frozen gate, as in the robust recipe, have a stronger prior than the "
        parts.insert(1, f"{note}paper's: their links stay local, whatever evolution does.")
    return Section("Evolution", parts)


def build_transfer_section(results: ReportData) -> Section:
    groups = [group for group in results.evolved if format_origin(group)]
    if not groups:
        return Section("Transfer", [])
    hashes = {group["settings_hash"] for group in groups}
    same_settings = (group for group in results.evolved if group["settings_hash"] in hashes)
    baselines = [group for group in same_settings if not format_origin(group)]
    parts: list[Part] = [
        "These runs began from an earlier champion: “from 5” is one evolved at 5 bits, and “from "
        "3 → 5” one that itself began from 3 bits. The charts add any runs that started from "
        "scratch with the same settings.",
        _build_count_table("transfer", groups),
        *_draw_charts("transfer", baselines + groups, results),
    ]
    children = [run for g in groups for run in g.runs if run["parent"] in results.runs_by_id]
    if runs := [run for child in children[:MAX_LINEAGE] for run in results.list_ancestry(child)]:
        caption = "Lineage. Each mark is a run, joined to the one on its left that seeded it."
        caption += f" Only the first {MAX_LINEAGE:,} are drawn." * (len(children) > MAX_LINEAGE)
        parts.append(FigurePart("lineage", caption, draw_lineage(runs)))
    return Section("Transfer", parts)


def build_scaling_section(results: ReportData) -> Section:
    rows = [
        get_labels(group) | count_scaling(results, group.runs, bits)
        for group in results.evolved
        for bits in sorted({b for r in group.runs for b in results.scaling.get(r["run_id"], ())})
    ]
    caption = (
        "Champions at other sizes, with no further training. One scales if it scores at least "
        f"{PASS_THRESHOLD} on 50 long episodes."
    )
    columns = LABELS | {"test_bits": "Tested at"}
    columns |= {"tested": "Champions", "waiting": "Not yet tested", "scale": "Scale"}
    return Section("Scaling", [Table("scaling", caption, rows, columns | {"best": "Best score"})])


def get_labels(group: Group) -> dict[str, Any]:
    return {"treatment": group.name, "task": group["task"], "bits": group["bits"]}


def count_scaling(results: ReportData, runs: Sequence[Run], bits: int) -> dict[str, Any]:
    planned = [results.scaling.get(run["run_id"], {}) for run in runs]
    planned = [scores for scores in planned if bits in scores]
    scores = [score for each in planned if (score := each[bits]) is not None]
    return {
        "test_bits": bits,
        "tested": len(scores),
        "waiting": len(planned) - len(scores),
        "scale": sum(score >= PASS_THRESHOLD for score in scores),
        "best": max(scores, default=None),
    }


def build_run_section(results: ReportData) -> Section:
    rows = [{key: run[key] for key in run if key != "settings"} for run in results.runs]
    keys = "stage status task lineage seed solved steps fitness testing generalisation error"
    columns = {"run_id": "Run"} | {key: key.capitalize() for key in keys.split()}
    columns["generalisation"] = "Long episodes"
    caption = f"All {len(rows):,} runs. The CSV file also names their parents and champions."
    return Section("Runs", [Table("runs", caption, rows, columns, collapsed=True)])


def _build_count_table(name: str, groups: Sequence[Group]) -> Table:
    caption = "Testing is a champion's score on 100 unseen episodes. Generations are those of "
    caption += "solved runs."
    if any(group.list_values("generalisation") for group in groups):
        caption += (
            f" A solution generalises if it scores at least {PASS_THRESHOLD} on long episodes."
        )
    if any(len(group.finished) < len(group.runs) for group in groups):
        caption += " Runs without a result widen the interval."
    columns = LABELS | ({} if all(group.has_target for group in groups) else {"runs": "Runs"})
    columns |= COUNTS | {
        "{solve_rate} ({solve_rate_low}\N{EN DASH}{solve_rate_high})": "Solve rate\n(95% interval)",
        "generalise": "Generalise",
        "{mean_generations} ± {sd_generations}": "Generations\nmean ± SD",
        "{mean_testing} ± {sd_testing}": "Testing\nmean ± SD",
    }
    rows = [{"treatment": group.name} | group.summary for group in groups]
    heading, names = extract_keys([group.labels for group in groups])
    cells = [
        row | {"treatment": label} | ({} if group.has_target else NO_TARGET)
        for row, label, group in zip(rows, names, groups, strict=True)
    ]
    return Table(name, caption, rows, columns | {"treatment": heading or "Treatment"}, cells=cells)


def _draw_charts(name: str, groups: Sequence[Group], results: ReportData) -> list[Part]:
    return [*draw_outcome_charts(name, groups, results), *draw_curve_charts(name, groups, results)]
