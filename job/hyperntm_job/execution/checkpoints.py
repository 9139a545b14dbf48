"""Checkpoints: written once, fenced by the epoch in their names, and pruned only when safe."""

import logging

from hyperntm_job.recovery.checkpoints import (
    Provenance,
    Snapshot,
    list_checkpoints,
    load_checkpoints,
    serialize_checkpoint,
)
from hyperntm_job.recovery.environment import compare_environments, describe_environment
from hyperntm_job.run_types import Search
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import RunRecord

log = logging.getLogger(__name__)


class CheckpointWriter:
    """Loads, writes and prunes the checkpoints of the attempt that `record` ends with."""

    def __init__(self, record: RunRecord, search: Search) -> None:
        self._record, self._search = record, search
        self._newest_key: str | None = None  # in this run's directory, and known to be intact
        self._keys: set[str] = set()  # that this attempt may prune
        self._first_step = self.steps = 0  # `steps` is that of the last durable checkpoint
        self._inherited = self._extended = Provenance(describe_environment(record.spec.kind), [])

    def load(self) -> Snapshot:
        """The furthest intact checkpoint whose state this run passes through."""
        record = self._record
        self._keys = {key for key, epoch in list_checkpoints(record) if epoch <= record.epoch}
        if (checkpoint := next(load_checkpoints(record, self._search), None)) is None:
            return Snapshot(self._search.begin(), 0, 0.0, Curve(), 0)
        key, snapshot, self._inherited = checkpoint
        self._newest_key = key if key in self._keys else None
        self._first_step = self.steps = snapshot.steps
        position = f"{snapshot.steps:,} {record.spec.budget_key}"
        environment = self._extended.environment
        changes = compare_environments(self._inherited.environment, environment)
        differences = [f"after {position}, {change}" for change in changes]
        self._extended = Provenance(environment, [*self._inherited.differences, *differences])
        log.info("Resuming after %s, from %s", position, key)
        return snapshot

    def get_provenance(self, snapshot: Snapshot) -> Provenance:
        """The provenance of `snapshot`, which includes this process once it has computed a step."""
        return self._extended if snapshot.steps > self._first_step else self._inherited

    def is_saved(self, snapshot: Snapshot) -> bool:
        """Another run's checkpoint does not count, as that run may prune it."""
        has_own_checkpoint = self._newest_key is not None
        return snapshot.steps == 0 or (has_own_checkpoint and snapshot.steps <= self.steps)

    def save(self, snapshot: Snapshot) -> None:
        if self.is_saved(snapshot):
            return
        record = self._record
        key = record.get_key(f"checkpoints/{snapshot.steps:010}-{record.epoch:06}.npz")
        data = serialize_checkpoint(record, self._search, snapshot, self.get_provenance(snapshot))
        self._keys.add(key)  # a request that fails may still have created it
        record.store.create(key, data)
        retained, self._newest_key, self.steps = {key, self._newest_key}, key, snapshot.steps
        for old_key in sorted(self._keys - retained):
            record.store.delete(old_key)
            self._keys.remove(old_key)
