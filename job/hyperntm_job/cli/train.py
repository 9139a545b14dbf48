"""`hyperntm train`, and `hyperntm evaluate` of a trained model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_output, print_stderr
lazy from hyperntm.differentiable.accuracy import evaluate_model_accuracy
lazy from hyperntm.differentiable.evaluation import Examiner
lazy from hyperntm.differentiable.models.trained import TrainedModel
lazy from hyperntm.differentiable.problems import PROBLEM_NAMES
lazy from hyperntm.differentiable.settings import list_aids
lazy from hyperntm.tasks.registry import replace_task
lazy from hyperntm_job.cli.launch import execute_run
lazy from hyperntm_job.cli.run_output import print_result
lazy from hyperntm_job.execution.worker import Worker
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.run_types.training import TRAINING, format_error, start_jax
lazy from hyperntm_job.runs.spec import RunSpec
lazy from hyperntm_job.store import open_store

_TASKS = (
    "copy (the default), repeat-copy, associative-recall, babi-1 to babi-20, babi (all at once), "
    "traversal, shortest-path, inference, block-puzzle, "
    f"{options.STRING_TASKS}, or file.py:name."
)


def run_training(
    model: Annotated[str | None, Option(metavar="lstm|ntm|dnc", help="dnc if unset.")] = None,
    task: Annotated[str | None, Option("--task", metavar="TASK", help=_TASKS)] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE.toml", help="Replaces the task's default recipe.")
    ] = None,
    bits: Annotated[int | None, Option(metavar="N", help="The task's size; 8 for copy.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The run's random seed.")] = 0,
    steps: Annotated[int | None, Option(metavar="N", help="Maximum training batches.")] = None,
    max_seconds: options.MaxSecondsOption = None,
    no_stop: options.NoStopFlag = False,
    data: options.DataOption = None,
    assignments: options.SetOption = None,
    threads: options.ThreadsOption = None,
    checkpoint_seconds: options.CheckpointOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Train an LSTM, NTM or DNC, or resume its run from the last checkpoint."""
    named = {"model": model, "task": task, "bits": bits, "steps": steps}
    overrides = options.parse_overrides(assignments, **named, stop=False if no_stop else None)
    spec = TRAINING.plan_run(recipe, overrides, seed, data)
    store = open_store(store_address)
    worker = Worker(store, Registry(store, db), threads, checkpoint_seconds, data)
    finish_training(worker, spec, max_seconds, as_json)


def finish_training(
    worker: Worker, spec: RunSpec, max_seconds: float | None, as_json: bool
) -> None:
    record = execute_run(worker, spec, max_seconds)
    print_result(record, as_json)
    if (result := record.get_result()).note:
        print_stderr(f"warning: the run {result.note}. Try a lower learning_rate.")
    elif not (as_json or result.solved or result.steps < spec.budget):
        print_stderr(f"\nThe same command with --steps {2 * spec.budget} resumes this run.")


def evaluate_model(
    model: TrainedModel,
    data: Path | None,
    task: str | None,
    overrides: dict,
    sample: dict,
    as_json: bool,
    is_unfinished: bool,
) -> None:
    """Test `model` under the settings `overrides`, on the episodes that `sample` specifies."""
    start_jax()
    settings = model.settings
    if task is not None and task not in PROBLEM_NAMES:
        settings = replace_task(settings, task)
    if model.settings.task != (task if task in PROBLEM_NAMES else settings.task):
        raise InputError(
            f"the model was trained on {model.settings.task!r}, and can run no other task"
        )
    examiner = Examiner(replace(model, settings=settings), data, **overrides)
    error, chance = examiner.test(**sample)
    lesson = examiner.lesson if examiner.problem.lesson_count > 1 else None
    document: dict[str, object] = {"model": settings.model, "task": settings.task, "lesson": lesson}
    aids = list_aids(settings.to_stored())
    document |= {"bidirectional": settings.is_bidirectional, "aids": aids}
    task_differs = not settings.has_same_task(model.settings)
    result = {"task_differs": task_differs, "error": error, "chance": chance}
    result["unfinished"] = is_unfinished
    description = settings.task + (f", lesson {lesson}" if lesson else "")
    description += ", with a bidirectional controller" * settings.is_bidirectional
    text = f"Error {format_error(error, chance)} on {description}."
    text += f"\nIts training had the aids {', '.join(aids)}." * bool(aids)
    if accuracy := evaluate_model_accuracy(examiner, length=overrides.get("length"), **sample):
        result["accuracy"] = accuracy.fitness
        text += f"\nAccuracy {accuracy.fitness:.6f}, on the episodes that test a genome."
    print_output(document | result, text, as_json)
