"""Making the rows of a store's runs match that store."""

import logging
from collections.abc import Collection
from dataclasses import replace
from itertools import batched, groupby
from typing import NamedTuple

from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.repair import read_curve
from hyperntm_job.registry import Registry
from hyperntm_job.registry.reader import IndexedRun
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.origin import ORIGIN_FILE, apply_origin
from hyperntm_job.runs.record import RunRecord, compute_revision
from hyperntm_job.runs.spec import RUN_ID_REGEX
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.runtime.threads import map_concurrently
from hyperntm_job.store import Store

log = logging.getLogger(__name__)

BATCH_SIZE = 50  # runs in one transaction


class SyncResult(NamedTuple):
    updated: int
    finished: set[str]  # the ids of the finished runs among those compared


def sync_runs(
    store: Store, registry: Registry, run_ids: Collection[str] | None = None
) -> SyncResult:
    """Make the rows of all runs, or of `run_ids`, match the store. Unchanged runs are not read."""
    # The index is read before the store, so a run that starts in between is not taken for deleted.
    indexed = registry.read_indexed_runs()
    stored = _list_run_keys(store, run_ids)
    if indexed and not stored and registry.store_key == store.url and not store.has_content():
        raise TransientError(f"the store {store.url} is missing or empty; its index is unchanged")
    compared = indexed.keys() if run_ids is None else indexed.keys() & run_ids
    deleted = {run_id for run_id in compared - stored.keys() if indexed[run_id].revision}
    reverted, outdated, finished = set(), [], set()
    for run_id, keys in stored.items():
        row = indexed.get(run_id, IndexedRun(0, None, None))
        if compute_revision(keys) < row.revision:  # files were deleted, or the run restarted
            reverted.add(run_id)
        if _is_outdated(store, run_id, row, keys):
            outdated.append((run_id, keys))
        elif row.champion:
            finished.add(run_id)
    registry.remove_runs(deleted | reverted)

    def read_run(run: tuple[str, list[str]]) -> tuple[RunRecord, Curve | None] | None:
        try:
            record = RunRecord.read(store, *run)
            return load_index_entry(record) if record and record.journal else None
        except ValueError as error:
            log.warning("skipping run %s: %s", run[0], error)
            return None

    updated = len(deleted)
    for chunk in batched(outdated, BATCH_SIZE, strict=False):
        if batch := list(filter(None, map_concurrently(read_run, chunk))):
            registry.index_runs(batch)
        updated += len(batch)
        finished.update(record.run_id for record, _ in batch if record.result)
    return SyncResult(updated, finished)


def _list_run_keys(store: Store, run_ids: Collection[str] | None) -> dict[str, list[str]]:
    prefixes = ["runs/"] if run_ids is None else [f"runs/{run_id}/" for run_id in sorted(run_ids)]
    listings = map_concurrently(store.list_keys, prefixes)
    keys = [key for listing in listings for key in listing if key.count("/") > 1]
    by_run = groupby(keys, lambda key: key.split("/")[1])
    return {run_id: list(group) for run_id, group in by_run if RUN_ID_REGEX.fullmatch(run_id)}


def _is_outdated(store: Store, run_id: str, row: IndexedRun, keys: list[str]) -> bool:
    if compute_revision(keys) != row.revision:
        return True
    if row.parent is None and f"runs/{run_id}/{ORIGIN_FILE}" in keys:
        return True
    # The champion is elsewhere if the store has moved, or was replaced by another at its address.
    return row.champion is not None and row.champion not in map(store.get_address, keys)


def load_index_entry(record: RunRecord) -> tuple[RunRecord, Curve | None]:
    """An entry for `Registry.index_runs`. Its curve is None if that file is damaged."""
    try:
        record = replace(record, spec=apply_origin(record.store, record.spec))
    except InputError as error:
        log.warning("run %s is indexed without its parent: %s", record.run_id, error)
    try:
        return record, read_curve(record) if record.result else Curve()
    except ValueError as error:
        log.warning("run %s is indexed without its learning curve: %s", record.run_id, error)
        return record, None
