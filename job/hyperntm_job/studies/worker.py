"""One job of a manifest."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from hyperntm.tasks.registry import load_task
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import find_genome
from hyperntm_job.champions.scaling import compute_scaling_score
from hyperntm_job.execution.retries import RetryingStore, retry_transient
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.execution.worker import Worker
from hyperntm_job.registry import Registry
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import expand_path, is_url, open_store
from hyperntm_job.studies.manifest import Manifest, StudyRepository, WorkItem, create_start_loader
lazy from hyperntm.environments.registry import import_environment

log = logging.getLogger(__name__)


class ManifestWorker:
    """Runs the jobs of one manifest, and writes results to the store that holds it."""

    def __init__(
        self,
        address: str,
        database_url: str | None,
        task_references: Sequence[str] = (),
        environments: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """`options` are `threads`, `checkpoint_seconds` and `data`, as for `Worker`."""
        address = address if is_url(address) else str(expand_path(address).absolute())
        parts = re.fullmatch(r"(.+)/(studies/[^/]+/stages/.+\.json)", address)
        if not parts:
            raise InputError("a manifest's address is STORE/studies/NAME/stages/...json")
        timeouts = Timeouts.for_store(address)
        self._retry = retry_transient(timeouts)
        store = self._retry(open_store, parts[1])
        self.store = RetryingStore(store, timeouts)
        self.manifest = Manifest.read(self.store, parts[2])
        self._task_references = list(task_references)
        self._environments = environments
        self._load_start = create_start_loader(self.store)
        registry = self._retry(Registry, store, database_url)
        # A search continues during an outage, so its own requests must not block.
        self._worker = Worker(store, registry, timeouts=timeouts, **options)

    def run_job(self, index: int) -> list[RunRecord]:
        """Run a job's items, and then raise the first error, if any item failed."""
        records: list[RunRecord] = []
        errors: list[Exception] = []
        for item in self.manifest.get_job_items(index):
            try:
                records.append(self._run_item(item))
            except TransientError:
                raise
            except Exception as error:
                self._record_error(item, error)
                errors.append(error)
        if errors:
            raise errors[0]
        return records

    def _run_item(self, item: WorkItem) -> RunRecord:
        while self._task_references:
            load_task(self._task_references[-1])
            self._task_references.pop()
        for reference in self._environments:
            import_environment(reference)
        if not item.scale:
            record = self._retry(self._worker.run, self.manifest.build_spec(item, self._load_start))
            outcome = "solved" if record.get_result().solved else "not solved"
            log.info("Run %s: %s after %d", item.run_id, outcome, record.get_result().steps)
            return record
        loaded = find_genome(item.run_id, self.store)
        if loaded.record is None:
            raise InputError(f"{item.run_id!r:.60} is not a run id")
        log.info(
            "Run %s scores %.4f at %d bits",
            item.run_id,
            compute_scaling_score(loaded, item.scale),
            item.scale,
        )
        record = loaded.record.reload()
        self._worker.indexer.finish(record)
        return record

    def _record_error(self, item: WorkItem, error: Exception) -> None:
        """Store the error's message, since `study run` cannot read a cluster's logs."""
        prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        key = StudyRepository(self.store, self.manifest.study).get_error_key(
            self.manifest.stage, item
        )
        with suppress(TransientError, InputError):
            self.store.put(
                key, f"{prefix}{error}".partition("\n")[0][:500].encode(errors="replace")
            )
