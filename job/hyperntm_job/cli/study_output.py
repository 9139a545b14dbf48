"""A study's stages as a table: while it runs, and at its end."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from hyperntm_job.cli.output import print_output, print_stderr
from hyperntm_job.reporting.tabular import Row, to_table
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.studies.scheduler import StudyScheduler
from hyperntm_job.studies.status import COUNTS, StudyProgress, build_stage_row

REFRESH_SECONDS = 2.0
LINE_SECONDS = 10.0
MAX_PRINTED_FAILURES = 20

_COLUMNS = ("stage", "state", *COUNTS)


@contextmanager
def display_live_table() -> Iterator[Callable[[Sequence[Row]], None]]:
    """Yields a function that shows rows: in place on a terminal, and else as periodic lines."""
    if sys.stderr.isatty():
        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
            yield lambda rows: live.update(Text(to_table(rows, _COLUMNS)), refresh=True)
        return
    next_update_at, last = 0.0, ""

    def show(rows: Sequence[Row]) -> None:
        nonlocal next_update_at, last
        active = (row for row in rows if row["state"] == "active")
        line = ", ".join("{stage}: {finished} of {runs} finished".format(**row) for row in active)
        if line and line != last and time.monotonic() >= next_update_at:
            next_update_at, last = time.monotonic() + LINE_SECONDS, line
            print_stderr(line)

    yield show


@contextmanager
def display_progress(scheduler: StudyScheduler) -> Iterator[Callable[[], None]]:
    """Yields the `callback` of `StudyScheduler.run`."""
    next_update_at = 0.0

    def callback() -> None:
        nonlocal next_update_at
        if (started_at := time.monotonic()) < next_update_at:
            return
        with suppress(TransientError):
            progress, rows = StudyProgress(scheduler.repository, scheduler.registry), []
            for plan in scheduler.study.stages:
                results = scheduler.results.get(plan.name)
                counts = progress.count_items(results.manifest) if results else {}
                is_active = plan.name not in scheduler.completed_stages
                rows.append(build_stage_row(plan.name, counts, is_active))
            show(rows)
        # Polling takes at most 2% of the time, however large the study.
        next_update_at = started_at + max(REFRESH_SECONDS, 50 * (time.monotonic() - started_at))

    with display_live_table() as show:
        yield callback


def build_result_rows(scheduler: StudyScheduler) -> list[dict[str, Any]]:
    """The stages' rows, from the store. The missing items of a completed stage count as failed."""
    rows = []
    for plan in scheduler.study.stages:
        results = scheduler.results.get(plan.name)
        is_completed = plan.name in scheduler.completed_stages
        counts = results and {
            "runs": len(results.manifest.items),
            "finished": len(results.solved),
            "solved": sum(results.solved.values()),
            "failed": len(results.missing) if is_completed else 0,
            "scaling": bool(plan.stage.scale),
        }
        row = build_stage_row(plan.name, counts or {}, is_active=False)
        rows.append(row | ({"state": "no champions"} if is_completed and not results else {}))
    return rows


def summarize_stages(study: str, rows: Sequence[Row]) -> dict[str, Any]:
    """The totals count runs. A scaling stage only tests runs that another stage has counted."""
    searches = [row for row in rows if not row["scaling"]]
    totals = {name: sum(row[name] for row in searches) for name in COUNTS}
    return {"study": study, **totals, "stages": rows}


def print_stages(study: str, rows: Sequence[Row], as_json: bool, **extra_fields: Any) -> None:
    print_output(summarize_stages(study, rows) | extra_fields, to_table(rows, _COLUMNS), as_json)


def print_outcome(scheduler: StudyScheduler, as_json: bool) -> bool:
    """Print how the study ended. True if nothing failed."""
    name, failures = scheduler.study.name, scheduler.list_failures()
    print_stages(name, build_result_rows(scheduler), as_json, failures=failures)
    for failure in failures[:MAX_PRINTED_FAILURES]:
        print_stderr("failed in {stage}: {run_id} ({what}): {cause}".format(**failure))
    if failures:
        print_stderr(f"{len(failures):,} failed in all. The same command retries only those.")
    elif not as_json:
        print_stderr(
            f"\nTry next:\n  hyperntm stats --study {name}\n  hyperntm report --study {name}"
        )
    return not failures
