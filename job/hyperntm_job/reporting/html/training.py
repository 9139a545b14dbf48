"""The section on gradient-trained models. It reads what their runs stored, and needs no JAX."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from string import digits

from hyperntm.differentiable.settings import list_aids
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import find_run
from hyperntm_job.recovery.repair import read_result_file
from hyperntm_job.reporting.figures import training as figures
from hyperntm_job.reporting.html.charts import draw_outcome_charts
from hyperntm_job.reporting.html.data import ReportData
from hyperntm_job.reporting.html.outcomes import COUNTS, LABELS, get_labels
from hyperntm_job.reporting.html.parts import FigurePart, Part, Section, Table
from hyperntm_job.reporting.statistics.groups import Group, partition
from hyperntm_job.run_types.training import WEIGHTINGS_FILE
from hyperntm_job.runs.archive import unpack
from hyperntm_job.runs.record import RunRecord

MAX_PANELS = 28
MAX_CURVES = 5  # of a group
MAX_WEIGHTINGS = 4

TrainedGroups = list[tuple[Group, list[RunRecord]]]  # with the records of the finished runs


def build_model_section(results: ReportData) -> Section:
    try:
        groups = [
            (group, [r for run in group.finished if (r := find_run(run["run_id"], results.store))])
            for group in sorted(results.trained, key=_get_task_order)
        ]
        finished = [(group, records) for group, records in groups if records]
        parts: list[Part] = [_build_outcome_table(groups), _build_test_table(finished)]
        ordered = [group for group, _ in groups]
        parts += [
            *draw_outcome_charts("trained", ordered, results),
            *_draw_curves(results, ordered),
        ]
        parts += _draw_weightings(finished)
    except InputError as error:
        parts = [f"They cannot be shown: {error}."]
    return Section("Trained models", parts)


def _get_task_order(group: Group) -> tuple[str, int]:
    """Puts babi-2 before babi-10."""
    name = group["task"].rstrip(digits)
    return name, int(group["task"].removeprefix(name) or 0)


def _compute_mean(records: Sequence[RunRecord], test: str) -> float | None:
    scores = [tests[test] for record in records if test in (tests := record.get_result().tests)]
    return fmean(scores) if scores else None


def _build_outcome_table(groups: TrainedGroups) -> Table:
    caption = (
        "Error is the error rate on held-out data, and chance that of a trivial baseline. Under a "
        "curriculum, both are for the lesson that a run had reached. Aids are inputs or "
        "supervision that the DNC paper lacked; with backward_hidden a model is bidirectional."
    )
    rows = [
        get_labels(group)
        | group.summary
        | {"budget_steps": group["budget"]}
        | {"aids": ", ".join(list_aids(records[0].spec.settings) if records else [])}
        | {test: _compute_mean(records, test) for test in ("chance", "lessons_passed")}
        for group, records in groups
    ]
    columns = LABELS | COUNTS
    columns |= {"budget_steps": "Budget", "{mean_error} ± {sd_error}": "Error\nmean ± SD"}
    columns |= {"chance": "Chance", "lessons_passed": "Lessons passed, mean", "aids": "Aids"}
    return Table("trained", caption, rows, columns)


def _build_test_table(groups: TrainedGroups) -> Table:
    rows = [
        get_labels(group)
        | {"test": test}
        | {k: _compute_mean(records, f"{test}.{k}") for k in ("error", "chance")}
        for group, records in groups
        for key in records[0].get_result().tests
        if (test := key.removesuffix(".error")) != key
    ]
    columns = {key: key.capitalize() for key in ("treatment", "task", "test", "error", "chance")}
    caption = "Further tests, with no retraining: means over the finished runs."
    return Table("trained-tests", caption, rows, columns, collapsed=True)


def _draw_curves(results: ReportData, groups: Sequence[Group]) -> Iterator[FigurePart]:
    panels = dict([*partition(groups, lambda group: group.panel).items()][:MAX_PANELS])
    shown = [group for members in panels.values() for group in members]
    curves = results.load_curves(run for group in shown for run in group.runs[:MAX_CURVES])
    if curves:
        caption = (
            f"Learning curves of up to {MAX_CURVES} runs of each treatment, for up to {MAX_PANELS} "
            "tasks. A ring marks a lesson passed."
        )
        figure = figures.draw_curves(panels, results.styles, curves)
        yield FigurePart("trained-curves", caption, figure)


def _draw_weightings(groups: TrainedGroups) -> Iterator[FigurePart]:
    records = [r for _, each in groups for r in each if WEIGHTINGS_FILE in r.get_result().files]
    records.sort(key=lambda record: (-(record.get_result().lesson or 0), record.get_result().error))
    kinds = partition(records, lambda r: (r.spec.settings["model"], r.spec.settings["task"]))
    for number, ((model, task), (best, *_)) in enumerate([*kinds.items()][:MAX_WEIGHTINGS], 1):
        caption = (
            f"Where the best {model.upper()} on {task} (run {best.run_id}) writes and reads in one "
            "test episode. The orange bar marks the steps at which it answers."
        )
        figure = figures.draw_weightings(unpack(read_result_file(best, WEIGHTINGS_FILE)))
        yield FigurePart(f"weightings-{number}", caption, figure)
