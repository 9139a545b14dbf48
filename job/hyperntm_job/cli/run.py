"""`hyperntm run`."""

import os
import shlex
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.output import print_stderr
lazy from hyperntm.environments.registry import import_environment
lazy from hyperntm.tasks.registry import get_task_reference, load_task
lazy from hyperntm_job.champions import transfer
lazy from hyperntm_job.champions.lookup import find_genome
lazy from hyperntm_job.cli.launch import execute_run
lazy from hyperntm_job.cli.run_output import print_result
lazy from hyperntm_job.execution.worker import Worker
lazy from hyperntm_job.recovery.repair import read_curve
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.reporting.diagnosis import Diagnosis, diagnose_curve
lazy from hyperntm_job.runs.record import RunRecord
lazy from hyperntm_job.runs.spec import RunSpec
lazy from hyperntm_job.store import open_store
lazy from hyperntm_job.studies.refresh import open_existing_registry, sync_index

_TASKS = (
    "copy (the default), repeat-copy, associative-recall, season, t-maze, double-t-maze, "
    f"{options.STRING_TASKS}, or file.py:name."
)


def run_evolution(
    recipe: Annotated[
        str | None,
        Option(metavar="NAME|FILE.toml", help="The settings; the task's own recipe if unset."),
    ] = None,
    task: Annotated[str | None, Option("--task", metavar="TASK", help=_TASKS)] = None,
    env: options.EnvOption = None,
    bits: Annotated[int | None, Option(metavar="N", help="The task's size; 9 for copy.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The search's random seed.")] = 0,
    generations: Annotated[int | None, Option(metavar="N", help="Maximum generations.")] = None,
    max_seconds: options.MaxSecondsOption = None,
    no_stop: options.NoStopFlag = False,
    start: Annotated[
        str | None,
        Option("--from", metavar="GENOME", help="Start from a run's champion, or from a file."),
    ] = None,
    where: Annotated[
        list[str] | None, options.where_option("Start from a matching champion, chosen by --seed.")
    ] = None,
    assignments: options.SetOption = None,
    threads: options.ThreadsOption = None,
    checkpoint_seconds: options.CheckpointOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Start an evolutionary run, or resume it from its last checkpoint."""
    if start is not None and where:
        raise InputError("choose one of --from and --where")
    named = {"task": task, "env": env, "bits": bits, "generations": generations}
    overrides = options.parse_overrides(assignments, **named, stop=False if no_stop else None)
    if where:
        registry = open_existing_registry(store_address, db)
    else:
        registry = Registry(open_store(store_address), db)
    store = registry.store

    if task is not None:
        load_task(task)  # rebuilding a damaged champion may need it
    if env is not None:
        import_environment(env)

    def plan_from(genome: str | None) -> RunSpec:
        loaded = None if genome is None else find_genome(genome, store, bits=bits)
        if loaded and loaded.unfinished:  # its settings are inherited, as a finished run's are
            loaded = loaded._replace(record=loaded.unfinished.record)
        return transfer.plan_evolution(recipe, overrides, seed, loaded)

    if where:
        champions = transfer.find_champions(registry, where, sync_index(registry).finished)
        spec = transfer.choose_parent(champions, seed, registry, plan_from)
    else:
        spec = plan_from(start)
    if spec.start and spec.start.parent_steps:
        print_stderr(f"That genome may change; resume with `hyperntm resume {spec.run_id}`.")
    worker = Worker(store, registry, threads, checkpoint_seconds)
    finish_evolution(worker, spec, max_seconds, as_json, store_address, db)


def finish_evolution(
    worker: Worker,
    spec: RunSpec,
    max_seconds: float | None,
    as_json: bool,
    store_address: str | None,
    db: str | None,
) -> None:
    """Execute the run, and print its result. `store_address` and `db` are as the user gave them."""
    record = execute_run(worker, spec, max_seconds)
    if spec.start:  # `spec.json` names the parent of the first command that started this run
        record = replace(record, spec=spec.with_budget(record.spec.budget))
    diagnosis = None if record.get_result().solved else _diagnose_run(record)
    print_result(record, as_json, diagnosis)
    if not as_json:
        flags = {
            "--task": get_task_reference(spec.settings["task_hash"]),
            "--env": _get_imported_environment(spec),
            "--store": store_address != os.environ.get("HYPERNTM_STORE") and store_address,
            "--db": db != os.environ.get("HYPERNTM_DB") and worker.registry.name,
        }
        suggestions = diagnosis.suggestions if diagnosis else _suggest_commands(record, flags)
        print_stderr("\n  ".join(["\nTry next:", *suggestions]))


def _get_imported_environment(spec: RunSpec) -> str | None:
    reference = spec.settings.get("env", "")
    return reference if ":" in reference else None


def _diagnose_run(record: RunRecord) -> Diagnosis:
    fitness = read_curve(record).get_columns()["fitness"]
    return diagnose_curve(fitness, record.spec.settings, record.spec.seed)


def _suggest_commands(record: RunRecord, flags: dict[str, Any]) -> list[str]:
    run_id, bits = record.run_id, record.spec.settings["bits"]
    suffix = "".join(f" {flag} {shlex.quote(value)}" for flag, value in flags.items() if value)
    steps = {
        f"explain {run_id}": "print its equations",
        f"trace {run_id} --out trace.png": "plot its memory accesses",
    }
    if "spaces" in record.spec.settings:
        steps[f"export {run_id} --out policy.py"] = "write it as a NumPy module"
    if bits and find_genome(run_id, record.store).genome.is_scalable:
        steps = {f"scale {run_id} --bits 1000": "test it on wider vectors", **steps}
        steps[f"run --from {run_id} --bits {2 * bits - 1 + (bits == 1)}"] = "evolve it further"
    width = max(map(len, steps))
    return [
        f"hyperntm {step + suffix:<{width + len(suffix)}}  # {purpose}"
        for step, purpose in steps.items()
    ]
