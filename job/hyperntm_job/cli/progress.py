"""A run's progress: a bar on a terminal, and periodic log lines otherwise."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress as bars
lazy from rich.console import Console

from hyperntm_job.cli.output import print_stderr
from hyperntm_job.execution.attempt import ProgressCallback, RunProgress
from hyperntm_job.runs.spec import RunSpec

LINE_SECONDS = 5.0
_DISPLAYED_METRICS = ("fitness", "mean_genes", "lesson", "loss", "error")


@contextmanager
def display_progress(spec: RunSpec) -> Iterator[ProgressCallback]:
    """Yields the `callback` of `Worker.run`."""
    if not sys.stderr.isatty():
        yield _create_line_printer(spec)
        return

    with bars.Progress(
        bars.SpinnerColumn(),
        bars.BarColumn(24),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    ) as display:
        bar = display.add_task("starting", total=spec.budget)

        def callback(progress: RunProgress) -> None:
            description = _format_progress(spec, progress) if progress.is_prepared else "preparing"
            display.update(bar, completed=progress.steps, description=description, refresh=True)

        yield callback


def _create_line_printer(spec: RunSpec) -> ProgressCallback:
    next_print_at = 0.0

    def callback(progress: RunProgress) -> None:
        nonlocal next_print_at
        if progress.metrics and time.monotonic() >= next_print_at:
            next_print_at = time.monotonic() + LINE_SECONDS
            print_stderr(f"Run {spec.run_id}: {_format_progress(spec, progress)}")

    return callback


def _format_progress(spec: RunSpec, progress: RunProgress) -> str:
    metrics = {key: progress.metrics[key] for key in _DISPLAYED_METRICS if key in progress.metrics}
    parts = [f"{name.replace('_', ' ')} {value:.4g}" for name, value in metrics.items()]
    return ", ".join([f"{spec.budget_key[:-1]} {progress.steps:,} of {spec.budget:,}", *parts])
