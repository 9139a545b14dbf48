"""What `run`, `train` and `resume` share: executing a spec under a progress display."""

from contextlib import suppress
from math import inf

from hyperntm.validation.errors import InputError
from hyperntm_job.cli.manage import update_markers
from hyperntm_job.cli.output import print_stderr
from hyperntm_job.cli.progress import display_progress
from hyperntm_job.execution.removal import remove_run
from hyperntm_job.execution.worker import Worker
from hyperntm_job.runs.markers import TAGS
from hyperntm_job.runs.origin import record_origin
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.spec import RunSpec
from hyperntm_job.runtime.errors import TimeLimitReached, TransientError
from hyperntm_job.studies.run_finder import RunFinder


def execute_run(worker: Worker, spec: RunSpec, max_seconds: float | None) -> RunRecord:
    """Finish `spec`; after `max_seconds`, the run whose budget is the step reached instead."""
    if max_seconds is not None and not 0 < max_seconds < inf:
        raise InputError(f"--max-seconds must be a finite number above 0, not {max_seconds:g}")
    record_origin(worker.store, spec)
    try:
        with display_progress(spec) as callback:
            return worker.run(spec, callback, max_seconds or inf)
    except TimeLimitReached as limit:
        shorter_spec = spec.with_budget(limit.steps)
    option = f"--{spec.budget_key} {shorter_spec.budget}"
    print_stderr(f"--max-seconds has elapsed; finishing as the run with {option}.")
    record = execute_run(worker, shorter_spec, None)
    with suppress(InputError, TransientError):  # it then stays, as an interrupted run
        _remove_superseded_run(worker, spec.run_id)
    return record


def _remove_superseded_run(worker: Worker, run_id: str) -> None:
    """Remove the run with the full budget, if only this command's one attempt has used it."""
    store = worker.store
    record = RunRecord.read(store, run_id)
    is_referenced = TAGS.list_texts(store, run_id) or RunFinder(store).list_studies(run_id)
    if record and record.epoch == 2 and not is_referenced:
        remove_run(store, run_id)
        update_markers(worker.registry)
