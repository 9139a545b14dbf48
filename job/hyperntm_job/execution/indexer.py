"""A worker's updates of the registry. A database outage never stops a run."""

import logging
import threading
import time

from hyperntm.validation.errors import InputError
from hyperntm_job.execution.attempt import RunProgress
from hyperntm_job.execution.sync import load_index_entry
from hyperntm_job.registry import Registry
from hyperntm_job.registry.view import HEARTBEAT_SECONDS
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.errors import TransientError

log = logging.getLogger(__name__)

# How long `finish` waits: normally, during an outage, and after an interruption.
FLUSH_TIMEOUT_SECONDS, OUTAGE_TIMEOUT_SECONDS, INTERRUPT_TIMEOUT_SECONDS = 20.0, 3.0, 1.0


class Indexer:
    """Writes a run's rows on background threads, so an unresponsive database blocks nothing."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._thread = threading.Thread()
        self._next_write_at: float | None = None
        self._is_checked = self._is_unreachable = False

    def check(self) -> None:
        """Prepare the schema once. Log `TransientError`; propagate `InputError`."""
        if not self._is_checked:
            try:
                self._registry.prepare()
            except TransientError as error:
                self._log_outage(error)
            self._is_checked = True

    def update(self, record: RunRecord, progress: RunProgress) -> None:
        """Write the run's progress, at most once in `HEARTBEAT_SECONDS`."""
        now = time.monotonic()
        self._next_write_at = self._next_write_at or now + 0.5  # a shorter run is written only once
        if now >= self._next_write_at and not self._thread.is_alive():
            self._next_write_at = now + HEARTBEAT_SECONDS
            self._start_write(record, {**progress.metrics, "steps": progress.steps})

    def finish(self, record: RunRecord, is_interrupted: bool = False) -> None:
        """Write the run's final rows, and wait for that up to a timeout."""
        self._next_write_at = None
        earlier = self._thread
        self._start_write(record, {})
        timeout = OUTAGE_TIMEOUT_SECONDS if self._is_unreachable else FLUSH_TIMEOUT_SECONDS
        deadline = time.monotonic() + (INTERRUPT_TIMEOUT_SECONDS if is_interrupted else timeout)
        for thread in (self._thread, earlier):
            if thread.is_alive():
                thread.join(deadline - time.monotonic())
        if self._thread.is_alive():
            self._log_outage("the database does not respond")

    def _start_write(self, record: RunRecord, progress: dict[str, float]) -> None:
        def write() -> None:
            try:
                self._registry.index_runs([load_index_entry(record)], progress)
                self._is_unreachable = False
            except (TransientError, InputError) as error:
                self._log_outage(error)

        self._thread = threading.Thread(target=write, daemon=True)
        self._thread.start()

    def _log_outage(self, error: object) -> None:
        if not self._is_unreachable:
            log.warning("%s; the store keeps the run, and `hyperntm db sync` adds its rows", error)
        self._is_unreachable = True
