"""The section on accuracy against input length. It runs the champions on test episodes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from hyperntm.config.settings import TaskSettings
from hyperntm.differentiable.problems import PROBLEM_NAMES
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.registry import create_task
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import find_genome, find_model, find_run
from hyperntm_job.reporting.figures.accuracy import AccuracyPanel, AccuracySeries, draw_accuracy
from hyperntm_job.reporting.figures.treatments import group_panels, split_second_factor
from hyperntm_job.reporting.html.data import ReportData, is_evolved
from hyperntm_job.reporting.html.parts import FigurePart, Part, Section, Table
from hyperntm_job.reporting.statistics.groups import Group, Run
from hyperntm_job.run_types import get_run_type
from hyperntm_job.run_types.training import start_jax
from hyperntm_job.runs.record import RunRecord
lazy from hyperntm.differentiable.accuracy import evaluate_model_accuracy
lazy from hyperntm.differentiable.evaluation import SWEEP_ROW_MULTIPLE, Examiner
lazy from hyperntm.differentiable.settings import MAX_ROWS
lazy from hyperntm.evaluation.accuracy import compute_baseline_accuracy, evaluate_accuracy

EPISODES = 100  # as in `hyperntm evaluate`
LENGTHS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
MAX_TRAINED_LENGTH = 100  # by default, since a DNC's step is quadratic in its rows
MAX_ERRORS = 3  # that the page prints
MAX_PANELS = 12
MAX_TREATMENTS = 8  # in a panel
MAX_GENOMES, MAX_MODELS = 10, 3  # of a treatment


def build_accuracy_section(results: ReportData) -> Section:
    groups: Sequence[Group] = [
        group for group in (*results.evolved, *results.trained) if group.finished
    ]
    styles = results.styles
    if not results.trained:  # both kinds of model belong in one panel
        groups, styles = split_second_factor(groups, styles)
    panels, errors, is_truncated = list[AccuracyPanel](), list[InputError](), False
    for title, members in group_panels(groups).items():
        try:
            task = _create_task(results, members[0].finished[0])
            if isinstance(task, SupervisedTask):
                is_truncated |= len(panels) == MAX_PANELS or len(members) > MAX_TREATMENTS
                if len(panels) < MAX_PANELS:
                    panels += _measure_panel(results, title, task, members, errors)
        except InputError as error:  # such as a task that is not loaded
            errors.append(error)
    messages = [*dict.fromkeys(map(str, errors))][:MAX_ERRORS]
    parts: list[Part] = [f"Some runs cannot be measured: {message}." for message in messages]
    if panels:
        caption = _describe_figure(panels) + " Some treatments are omitted." * is_truncated
        parts += [FigurePart("accuracy", caption, draw_accuracy(panels, styles))]
        parts += [_build_table(panels)]
    return Section("Accuracy by length", parts)


def _describe_figure(panels: Sequence[AccuracyPanel]) -> str:
    series = [each for panel in panels for each in panel.series]
    caption = (
        f"Accuracy on {EPISODES} test episodes of each length, the same for every model. Lines are "
        "means over finished runs, solved or not, and small dots are single runs. "
        "Open marks are longer than any training episode. The baseline is the best constant answer."
    )
    if any(len(panel.series) > 1 for panel in panels):
        caption += " Treatments are offset sideways."
    if any(len(each.runs) < len(each.group.finished) for each in series):
        caption += f" Each has its first {MAX_GENOMES} runs, or {MAX_MODELS} if trained."
    if not all(is_evolved(each.group) for each in series):
        caption += " An NTM or a DNC is given more memory rows than the longest length."
    return caption


def _create_task(results: ReportData, run: Run) -> object:
    """None for a task that only gradient training has."""
    run_type = get_run_type(run["kind"])
    if run["task"] in PROBLEM_NAMES and not run_type.has_genomes:
        return None
    settings = cast(RunRecord, find_run(run["run_id"], results.store)).spec.settings
    return create_task(
        cast(TaskSettings, run_type.get_settings_class(settings, None).parse(settings))
    )


def _select_treatments(groups: Sequence[Group]) -> list[Group]:
    """At most `MAX_TREATMENTS`, with up to half of those for trained models."""
    evolved, trained = ([g for g in groups if is_evolved(g) == flag] for flag in (True, False))
    trained = trained[: max(MAX_TREATMENTS // 2, MAX_TREATMENTS - len(evolved))]
    return evolved[: MAX_TREATMENTS - len(trained)] + trained


def _measure_panel(
    results: ReportData,
    title: str,
    task: SupervisedTask,
    groups: Sequence[Group],
    errors: list[InputError],
) -> Iterator[AccuracyPanel]:
    """Yield the panel of the groups whose champions load, if any. The others add to `errors`."""
    groups = _select_treatments(groups)
    lengths, series, evaluators = results.lengths or _list_default_lengths(task, groups), [], []
    for group in groups:
        runs = group.finished[: MAX_GENOMES if is_evolved(group) else MAX_MODELS]
        try:
            evaluators.append([_load_evaluator(results, run, max(lengths)) for run in runs])
        except InputError as error:
            errors.append(error)
        else:
            series.append(AccuracySeries(group, runs, np.empty((len(runs), len(lengths)))))
    if not series:
        return
    baseline = []
    for index, length in enumerate(lengths):  # outermost, so its episodes are generated once
        baseline.append(compute_baseline_accuracy(task, EPISODES, length))
        for each, functions in zip(series, evaluators, strict=True):
            each.accuracies[:, index] = [f(EPISODES, length).fitness for f in functions]
    has_one_task = all(_create_task(results, run) == task for each in series for run in each.runs)
    yield AccuracyPanel(title, lengths, series, baseline if has_one_task else None)


def _list_default_lengths(task: SupervisedTask, groups: Sequence[Group]) -> list[int]:
    """From the task's shortest length to its longest test, or twice the longest in training."""
    trained_length = max(g.finished[0]["settings"].stored["max_length"] for g in groups)
    longest = task.lengths[1]
    if task.test_lengths:
        longest = task.test_lengths[1]
    elif task.long_length:
        longest = max(task.long_length, 2 * trained_length)
    if not all(map(is_evolved, groups)):
        longest = min(longest, max(MAX_TRAINED_LENGTH, task.lengths[1]))
    shortest = task.lengths[0]
    return sorted({shortest, *(n for n in LENGTHS if shortest < n < longest), longest})


def _load_evaluator(results: ReportData, run: Run, max_length: int) -> Callable:
    if (model := find_model(run["run_id"], results.store)) is None:
        genome = find_genome(run["run_id"], results.store).genome
        create_task(genome.machine)  # another version of the task may be loaded
        return partial(evaluate_accuracy, genome)
    start_jax()
    rows = min((max_length // SWEEP_ROW_MULTIPLE + 1) * SWEEP_ROW_MULTIPLE, MAX_ROWS)
    return partial(evaluate_model_accuracy, Examiner(model, rows=max(rows, model.settings.rows)))


def _build_table(panels: Sequence[AccuracyPanel]) -> Table:
    rows = [
        {"treatment": group.name, "task": run["task"], "bits": run["bits"], "run_id": run["run_id"]}
        | {"length": length, "accuracy": accuracy}
        for panel in panels
        for group, runs, accuracies in panel.series
        for run, values in zip(runs, accuracies.tolist(), strict=True)
        for length, accuracy in zip(panel.lengths, values, strict=True)
    ]
    columns = {"treatment": "Treatment", "task": "Task", "bits": "Bits", "run_id": "Run"}
    columns |= {"length": "Length", "accuracy": "Accuracy"}
    return Table("accuracy-runs", "The accuracy of each run.", rows, columns, collapsed=True)
