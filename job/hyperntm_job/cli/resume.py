"""`hyperntm resume`."""

import shlex
from typing import Annotated

from typer import Option

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.run import finish_evolution
from hyperntm_job.cli.train import finish_training
lazy from hyperntm.environments.registry import import_environment
lazy from hyperntm.tasks.registry import list_task_names, load_task
lazy from hyperntm_job.execution.worker import Worker
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.run_types import get_run_type
lazy from hyperntm_job.runs.origin import apply_origin
lazy from hyperntm_job.runs.record import RunRecord
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.run_finder import RunFinder


def resume_run(
    run: options.RunArgument,
    budget: Annotated[
        int | None,
        Option("--generations", "--steps", metavar="N", help="Another budget, as a new run."),
    ] = None,
    no_stop: options.NoStopFlag = False,
    max_seconds: options.MaxSecondsOption = None,
    task: Annotated[
        str | None, Option("--task", metavar="FILE.py:NAME", help="The run's task, if it is yours.")
    ] = None,
    env: options.EnvOption = None,
    data: options.DataOption = None,
    threads: options.ThreadsOption = None,
    checkpoint_seconds: options.CheckpointOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Continue an evolutionary or training run from its last checkpoint."""
    store = open_store(store_address)
    record = RunFinder(store).read_record(run)
    spec, run_type = apply_origin(store, record.spec), get_run_type(record.spec.kind)
    changes = {spec.budget_key: budget, "stop": False if no_stop else None}
    spec = spec.replace(settings=spec.settings | options.parse_overrides(None, **changes))
    run_type.get_settings_class(spec.settings, None).parse(spec.settings)  # checks the budget
    _load_task(record, task)
    if env is not None:
        _check_name(record, "--env", import_environment(env))
    worker = Worker(store, Registry(store, db), threads, checkpoint_seconds, data)
    if run_type.has_genomes:
        finish_evolution(worker, spec, max_seconds, as_json, store_address, db)
    else:
        finish_training(worker, spec, max_seconds, as_json)


def _load_task(record: RunRecord, reference: str | None) -> None:
    """Import only what the command line names."""
    name = record.spec.settings["task"]
    if reference not in (None, name):
        _check_name(record, "--task", load_task(str(reference)).name)
    elif record.task_reference and name not in list_task_names():
        raise InputError(
            f"run {record.run_id} needs its task {name!r}; give --task, which its record names"
            f" as {shlex.quote(record.task_reference)}"
        )


def _check_name(record: RunRecord, option: str, actual: str) -> None:
    if actual != (expected := record.spec.settings["task"]):
        raise InputError(f"run {record.run_id} has task {expected!r}, and {option} is {actual!r}")
