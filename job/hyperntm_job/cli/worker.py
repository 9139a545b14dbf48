"""`hyperntm worker`."""

from typing import Annotated

from typer import Argument, Option

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.options import DataOption
from hyperntm_job.cli.output import print_json
lazy from hyperntm_job.studies.worker import ManifestWorker

INDEX_VARIABLES = ["AWS_BATCH_JOB_ARRAY_INDEX", "JOB_COMPLETION_INDEX", "SLURM_ARRAY_TASK_ID"]


def run_job(
    manifest: Annotated[str, Argument(metavar="MANIFEST", help="A manifest's address.")],
    index: Annotated[
        int | None, Option(envvar=INDEX_VARIABLES, metavar="N", help="The job's index, from 0.")
    ] = None,
    offset: Annotated[int, Option(min=0, metavar="N", help="Added to the index.")] = 0,
    tasks: Annotated[
        list[str] | None,
        Option("--task", metavar="FILE.py:NAME", help="A user's task to load; repeatable."),
    ] = None,
    environments: Annotated[
        list[str] | None,
        Option("--env", metavar="MODULE:ID", help="An environment to load; repeatable."),
    ] = None,
    data: DataOption = None,
    threads: Annotated[int | None, options.threads_option("SLURM_CPUS_PER_TASK")] = None,
    checkpoint_seconds: options.CheckpointOption = None,
    _store: Annotated[str | None, Option("--store", help="Unused: the manifest's own.")] = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Run one job of a study's manifest. Results go to the store that holds the manifest."""
    if index is None:
        raise InputError(f"give --index, or set one of {', '.join(INDEX_VARIABLES)}")
    settings = {"threads": threads, "checkpoint_seconds": checkpoint_seconds, "data": data}
    job = ManifestWorker(manifest, db, tasks or (), environments or (), **settings)
    records = job.run_job(offset + index)
    if as_json:
        runs = [{"run_id": each.run_id, "solved": each.get_result().solved} for each in records]
        print_json({"study": job.manifest.study, "stage": job.manifest.stage, "runs": runs})
