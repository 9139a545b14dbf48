"""One attempt at a run: the heartbeats, checkpoints and commit around the search thread."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tenacity import retry_if_exception_type

from hyperntm.validation.errors import InputError
from hyperntm_job.execution import lease
from hyperntm_job.execution.checkpoints import CheckpointWriter
from hyperntm_job.execution.retries import retry_transient
from hyperntm_job.execution.search_thread import SearchThread
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.run_types import Search
from hyperntm_job.runs.record import CURVE_FILE, AttemptEnd, EndReason, Result, RunRecord
from hyperntm_job.runtime.errors import Interrupted, TimeLimitReached, TransientError

log = logging.getLogger(__name__)

# During a run even an `InputError` may be transient: credentials are renewed, and disks remounted.
_STORE_ERRORS = (TransientError, InputError)
_INTERRUPTIONS = (Interrupted, KeyboardInterrupt, TimeLimitReached, TransientError)


class RunProgress(NamedTuple):
    is_prepared: bool  # false while it compiles
    steps: int
    metrics: Mapping[str, float]  # the learning curve's last row


type ProgressCallback = Callable[[RunProgress], None]


class AttemptRunner:
    def __init__(self, record: RunRecord, search: Search, timeouts: Timeouts) -> None:
        """`record` ends with this worker's `Attempt`, and later with its `AttemptEnd`."""
        self.record, self._search, self._timeouts = record, search, timeouts
        self._retry = retry_transient(timeouts)
        self._checkpoints = CheckpointWriter(record, search)
        self._thread: SearchThread | None = None
        self._next_warning_at = 0.0
        self._first_step = 0

    def run_attempt(
        self, checkpoint_intervals: Iterator[float], callback: ProgressCallback, max_seconds: float
    ) -> None:
        """Finish the run. On an error, write a checkpoint and an `AttemptEnd`, and re-raise.

        Raises:
            LeaseLostError: Another worker has taken over the run.
            TimeLimitReached: The search has run for `max_seconds`.
            TransientError: The store was unreachable for `timeouts.outage_seconds`.
        """
        try:
            start = self._retry(self._checkpoints.load)
            self._thread = thread = SearchThread(self._search, start, max_seconds)
            self._first_step = thread.latest.steps
            thread.start()
            self._monitor_search(thread, checkpoint_intervals, callback)
            self._commit_result(thread)
        except lease.LeaseLostError:
            self._stop_search().done.wait()  # the search may be needed again
            raise
        except BaseException as error:
            self._abort_attempt(error)
            raise

    def _monitor_search(
        self, thread: SearchThread, intervals: Iterator[float], callback: ProgressCallback
    ) -> None:
        heartbeat_at = saved_at = time.monotonic()
        checkpoint_seconds = next(intervals)
        tick_seconds = min(self._timeouts.tick_seconds, checkpoint_seconds + 0.005)
        while not thread.done.wait(tick_seconds):
            callback(RunProgress(thread.is_prepared, thread.latest.steps, thread.metrics))
            if time.monotonic() - heartbeat_at >= self._timeouts.heartbeat_seconds:
                self._attempt_write(lambda: lease.record_heartbeat(self.record))
                heartbeat_at = time.monotonic()
            if time.monotonic() - saved_at >= checkpoint_seconds:
                if not self._checkpoints.is_saved(thread.latest):
                    self._attempt_write(lambda: self._save_checkpoint(thread))
                    checkpoint_seconds = next(intervals)
                saved_at = time.monotonic()

    def _commit_result(self, thread: SearchThread) -> None:
        outcome, files = thread.get_conclusion()
        latest = thread.latest
        files = {**files, CURVE_FILE: latest.curve.to_bytes()}
        result = Result(
            **dict(outcome),
            steps=latest.steps,
            search_cpu_seconds=latest.cpu_seconds,
            files={name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
            replay_differences=self._checkpoints.get_provenance(latest).differences,
        )
        ending = self._build_ending("finished", latest.steps, result=result)

        def commit() -> None:
            self._save_checkpoint(thread)  # a run with a larger budget resumes from it
            record = self.record
            for name, data in files.items():
                record.store.create(record.get_file_key(name, record.epoch), data)
            timings = latest.curve.serialize_timings()
            record.store.create(record.get_timings_key(record.epoch), timings)
            self.record = lease.end_attempt(record, ending)

        retry = self._retry.copy(
            retry=retry_if_exception_type(_STORE_ERRORS),
            before_sleep=lambda call: self._log_outage(call.outcome and call.outcome.exception()),
        )
        try:
            retry(commit)
        except InputError as error:
            raise TransientError(str(error)) from None

    def _abort_attempt(self, error: BaseException) -> None:
        reason: EndReason = "interrupted" if isinstance(error, _INTERRUPTIONS) else "failed"
        message = f"{type(error).__name__}: {error}".removesuffix(": ").partition("\n")[0]
        with suppress(lease.LeaseLostError):
            if self._thread:
                self._attempt_write(lambda: self._save_checkpoint(self._stop_search()))
            with suppress(*_STORE_ERRORS):
                lease.check_lease(self.record)
                ending = self._build_ending(reason, self._checkpoints.steps, message=message[:500])
                self.record = lease.end_attempt(self.record, ending)

    def _stop_search(self) -> SearchThread:
        assert self._thread
        self._thread.should_stop = True
        return self._thread

    def _save_checkpoint(self, thread: SearchThread) -> None:
        lease.check_lease(self.record)
        self._checkpoints.save(thread.latest)

    def _build_ending(self, reason: EndReason, last_step: int, **details: Any) -> AttemptEnd:
        steps = {"first_step": self._first_step, "last_step": last_step}
        return AttemptEnd(reason=reason, ended_at=time.time(), **steps, **details)

    def _attempt_write(self, write: Callable[[], None]) -> None:
        """Call `write`, and only log a store's error, so that the search continues."""
        try:
            write()
        except _STORE_ERRORS as error:
            self._log_outage(error)

    def _log_outage(self, error: BaseException | None) -> None:
        if time.monotonic() >= self._next_warning_at:
            self._next_warning_at = time.monotonic() + 60
            log.warning("%s; the run is kept in memory, and saved when the store recovers", error)
