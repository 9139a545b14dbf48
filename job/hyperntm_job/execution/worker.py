"""Running a spec to completion, from whatever state the store holds."""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from math import inf
from pathlib import Path

from hyperntm_job.champions.scaling import repair_scores
from hyperntm_job.execution.attempt import AttemptRunner, ProgressCallback, RunProgress
from hyperntm_job.execution.indexer import Indexer
from hyperntm_job.execution.lease import LeaseLostError, acquire_lease
from hyperntm_job.execution.retries import retry_transient
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.recovery.repair import repair_run
from hyperntm_job.registry import Registry
from hyperntm_job.run_types import Search, open_search
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.spec import RunSpec
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.runtime.host import get_default_thread_count
from hyperntm_job.store import Store

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30.0


class Worker:
    """Executes runs sequentially. Call it from the main thread, where signals arrive."""

    def __init__(
        self,
        store: Store,
        registry: Registry,
        threads: int | None = None,
        checkpoint_seconds: float | None = None,
        data: Path | None = None,
        timeouts: Timeouts | None = None,
    ) -> None:
        self.timeouts = timeouts or Timeouts.for_store(store.url)
        self._retry = retry_transient(self.timeouts)
        self.store, self.registry, self.data = store, registry, data
        self.indexer = Indexer(registry)
        self.threads = threads or get_default_thread_count()
        self._checkpoint_seconds = checkpoint_seconds

    def run(
        self, spec: RunSpec, callback: ProgressCallback = lambda _: None, max_seconds: float = inf
    ) -> RunRecord:
        """Start, resume or await the run, and return its record once it has a result.

        Raises:
            InputError: The spec, the store or the database is invalid.
            TimeLimitReached: The search has run for `max_seconds`, and is saved as interrupted.
            TransientError: The first request failed, so the store's address may be wrong, or an
                outage outlasted `timeouts.outage_seconds`.
        """
        record = self._read_record(spec)
        if record and record.result:
            search_factory = partial(open_search, spec, self.threads, self.data)
            record = self._retry(repair_run, record, search_factory)
        if record and record.result:
            log.info("Run %s has already finished", spec.run_id)
            record = self._retry(repair_scores, record)
            self.indexer.check()
        else:
            search = open_search(spec, self.threads, self.data)
            try:
                self.indexer.check()
                record = record or self._retry(self._create_record, spec)
                record = self._run_until_finished(record, search, callback, max_seconds)
            except Exception:  # after an interruption there is no time to wait for a step
                search.close()
                raise
            search.close()
        if differences := record.get_result().replay_differences:
            log.warning("run %s is not a bit-exact replay: %s", spec.run_id, "; ".join(differences))
        self.indexer.finish(record)
        return record

    def _iterate_intervals(self) -> Iterator[float]:
        """The seconds before each of an attempt's checkpoints."""
        if self._checkpoint_seconds is None:
            return chain(self.timeouts.first_checkpoint_intervals, repeat(CHECKPOINT_SECONDS))
        return repeat(self._checkpoint_seconds)

    def _read_record(self, spec: RunSpec) -> RunRecord | None:
        try:
            return RunRecord.read(self.store, spec.run_id)
        except DamagedFileError as error:
            log.warning("%s; writing it again", error)
            spec.put(self.store, RunRecord(self.store, spec).get_key("spec.json"))
            return RunRecord.read(self.store, spec.run_id)

    def _create_record(self, spec: RunSpec) -> RunRecord:
        record = RunRecord(self.store, spec)
        if spec.create(self.store, record.get_key("spec.json")):
            return record
        return record.reload()  # the stored `recipe` takes precedence

    def _run_until_finished(
        self, record: RunRecord, search: Search, callback: ProgressCallback, max_seconds: float
    ) -> RunRecord:
        def report_progress(progress: RunProgress) -> None:
            self.indexer.update(record, progress)
            callback(progress)

        timeout = self.timeouts.lease_seconds
        while not (record := acquire_lease(record, self.threads, timeout, self.timeouts)).result:
            if record.epoch > 1:  # the run may have been removed while this worker waited
                self._retry(record.spec.create, self.store, record.get_key("spec.json"))
            runner = AttemptRunner(record, search, self.timeouts)
            try:
                runner.run_attempt(self._iterate_intervals(), report_progress, max_seconds)
            except LeaseLostError:
                log.warning("another worker has taken over run %s", record.run_id)
                record = self._retry(record.read_new_entries)
                timeout *= 2  # or two slow workers could take over from each other indefinitely
            except BaseException:
                self.indexer.finish(runner.record, is_interrupted=True)
                raise
            else:
                return runner.record
        return record
