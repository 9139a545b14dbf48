"""`hyperntm study`."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.options import DataOption, env_option
from hyperntm_job.cli.output import print_output, print_rows, print_stderr
from hyperntm_job.runtime.errors import RETRY_EXIT_CODE, Interrupted
lazy from hyperntm.validation.toml import read_toml
lazy from hyperntm_job import backends
lazy from hyperntm_job.cli import study_output
lazy from hyperntm_job.execution.retries import RetryingStore
lazy from hyperntm_job.execution.timeouts import Timeouts
lazy from hyperntm_job.registry import Registry
lazy from hyperntm_job.runtime import host
lazy from hyperntm_job.store import is_url, open_store
lazy from hyperntm_job.studies.launcher import Launcher
lazy from hyperntm_job.studies.manifest import StudyRepository
lazy from hyperntm_job.studies.plan import load_study
lazy from hyperntm_job.studies.scheduler import StudyScheduler
lazy from hyperntm_job.studies.status import cancel_submissions, read_stage_rows

app = Typer(help="Run many searches as array jobs.", rich_markup_mode=None)

StudyArgument = Annotated[
    str,
    Argument(
        metavar="NAME|FILE.toml",
        help="chomsky, paper, quick, robust, training, training-extended, or a file.",
    ),
]
NameArgument = Annotated[str, Argument(metavar="NAME", help="The name of a study that was run.")]
AllowPartialFlag = Annotated[
    bool,
    Option("--allow-partial", help="Freeze a stage even if runs of its source are missing."),
]


def _count_option(text: str, maximum: int = 100_000) -> Any:
    return Option(min=1, max=maximum, metavar="N", help=text)


@app.command("run")
def run_study(
    study: StudyArgument,
    backend: Annotated[str, Option(metavar="local|aws-batch|kubernetes")] = "local",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what would be submitted, and change nothing.")
    ] = False,
    jobs: Annotated[
        int | None, _count_option("Parallel jobs; one per core, or 100 per stage on Kubernetes.")
    ] = None,
    threads: Annotated[int, _count_option("CPUs for each job; 1 if unset.", 256)] = 1,
    pack: Annotated[int | None, _count_option("Runs per job; overrides each stage's.")] = None,
    memory: Annotated[int | None, _count_option("MiB per job on a cluster.", 2**24)] = None,
    queue: Annotated[str | None, env_option("queue", "NAME", "AWS Batch's job queue.")] = None,
    job_definition: Annotated[
        str | None, env_option("job-definition", "NAME", "AWS Batch's job definition.")
    ] = None,
    image: Annotated[str | None, env_option("image", "NAME", "The pods' image.")] = None,
    namespace: Annotated[
        str | None, env_option("namespace", "NAME", "The pods' namespace.")
    ] = None,
    secret: Annotated[
        str | None, env_option("secret", "NAME", "Secret with the pods' variables.")
    ] = None,
    pod_spec: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Overrides of each pod's spec.")
    ] = None,
    allow_partial: AllowPartialFlag = False,
    data: DataOption = None,
    checkpoint_seconds: options.CheckpointOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Run a study, or resume its unfinished runs."""
    job_backend = backends.create_backend(
        backend,
        jobs=jobs or (max(1, host.count_usable_cpus() // threads) if backend == "local" else None),
        environment={"HYPERNTM_DB": db} if db else None,
        memory=memory,
        queue=queue,
        job_definition=job_definition,
        image=image,
        namespace=namespace,
        secret=secret,
        pod=read_toml(pod_spec) if pod_spec else None,
    )
    job = {"threads": threads, "pack": pack, "checkpoint_seconds": checkpoint_seconds}
    scheduler = _create_scheduler(
        study, store_address, db, data, allow_partial, dry_run, backend=job_backend, **job
    )
    if dry_run:
        return _print_preview(scheduler, as_json)
    try:
        with study_output.display_progress(scheduler) as callback:
            scheduler.run(callback)
    except Interrupted:
        if job_backend.is_remote:
            name = scheduler.study.name
            print_stderr(f"The jobs keep running; `hyperntm study cancel {name}` stops them.")
        raise
    if not study_output.print_outcome(scheduler, as_json):
        raise Exit(1)
    return None


@app.command("freeze")
def freeze_study(
    study: StudyArgument,
    allow_partial: AllowPartialFlag = False,
    data: DataOption = None,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Write the manifests of the stages that can start, for another scheduler such as Slurm."""
    backend = backends.create_backend("local")
    scheduler = _create_scheduler(study, store_address, db, data, allow_partial, backend=backend)
    scheduler.freeze()
    repository, outline = scheduler.repository, scheduler.repository.read_outline()
    rows = [
        {
            "stage": name,
            "jobs": results.manifest.jobs,
            "missing": len(results.missing),
            "manifest": repository.store.get_address(repository.get_key("manifest.json", name)),
        }
        for name in outline
        if (results := scheduler.results.get(name))
    ]
    print_rows(rows, list(rows[0]), as_json=as_json)
    if waiting := [name for name in outline if name not in scheduler.results]:
        print_stderr(f"Waiting for champions: {', '.join(waiting)}.")
    if scheduler.blocked_stages:
        raise Exit(RETRY_EXIT_CODE)


@app.command("status")
def show_status(
    name: NameArgument,
    watch: Annotated[bool, Option("--watch", help="Refresh while jobs are active.")] = False,
    store_address: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the progress of each stage."""
    store = open_store(store_address)
    repository, registry = StudyRepository.find(store, name), Registry(store, db)
    rows = read_stage_rows(repository, registry)
    with study_output.display_live_table() as show:
        while watch and any(row["state"] == "active" for row in rows):
            show(rows)
            time.sleep(study_output.REFRESH_SECONDS)
            rows = read_stage_rows(repository, registry)
    study_output.print_stages(name, rows, as_json)


@app.command("cancel")
def cancel_study(
    name: NameArgument,
    store_address: options.StoreOption = None,
    _db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Stop a study's jobs. They write checkpoints, from which `study run` resumes."""
    stopped = cancel_submissions(StudyRepository.find(open_store(store_address), name))
    text = f"Stopping {', '.join(stopped)}." if stopped else f"No job of {name} is running."
    print_output({"study": name, "cancelled": stopped}, text, as_json)


def _create_scheduler(
    name: str,
    store_address: str | None,
    db: str | None,
    data: Path | None,
    allow_partial: bool,
    dry_run: bool = False,
    **job: Any,
) -> StudyScheduler:
    study, store = load_study(name, data), open_store(store_address)
    registry = Registry(store, db)
    timeouts = Timeouts.for_store(store.url)
    repository = StudyRepository(store if dry_run else RetryingStore(store, timeouts), study.name)
    launcher = Launcher(repository, data=data, **job)
    if launcher.backend.is_remote and not is_url(launcher.repository.store.url):
        raise InputError(
            "a cluster cannot reach a local directory; give --store s3://bucket/prefix"
        )
    if launcher.backend.is_remote and registry.is_sqlite:
        raise InputError("a cluster cannot share SQLite; give --db postgresql://...")
    if not dry_run:  # without retries, since the address may be wrong
        store.get(repository.get_key("outline.json"))
    return StudyScheduler(study, launcher, registry, allow_partial)


def _print_preview(scheduler: StudyScheduler, as_json: bool) -> None:
    requests = scheduler.preview()
    rows = study_output.build_result_rows(scheduler)
    document = study_output.summarize_stages(scheduler.study.name, rows) | {"requests": requests}
    print_output(document, json.dumps(requests, indent=2), as_json)
    if waiting := ", ".join(row["stage"] for row in rows if row["state"] == "waiting"):
        print_stderr(f"These depend on champions, and would be submitted later: {waiting}.")
