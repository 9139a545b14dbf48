"""Making the index match its store before a query reads it.

The check imports neither NumPy nor pydantic, and writes nothing if the index is up to date.
"""

import logging
from itertools import compress
from pathlib import Path

from hyperntm.validation.errors import InputError
from hyperntm_job.registry import Registry, RegistryReader
from hyperntm_job.registry.location import ENCLOSING_STORE, UNASSIGNED_STORE
from hyperntm_job.runtime.threads import map_concurrently
from hyperntm_job.store import open_store
from hyperntm_job.store.base import KEY_REGEX
lazy from hyperntm_job.execution.sync import SyncResult, sync_runs
lazy from hyperntm_job.studies.membership import index_stages

log = logging.getLogger(__name__)

# Above this fraction of a store's runs, one recursive listing is faster than one for each run.
FULL_LISTING_FRACTION = 0.25


def open_existing_registry(store_address: str | None, url: str | None) -> Registry:
    """The index of a store that must exist. The default store is empty until its first run."""
    store = open_store(store_address)
    registry = Registry(store, url)
    if not store.has_content():
        is_directory = store.root is not None and store.root.is_dir()
        if store_address and not is_directory:
            raise InputError(f"the store {store.url} does not exist")
        if registry.store_key != ENCLOSING_STORE and (run_count := registry.count_runs()):
            raise InputError(
                f"the store {store.url} is missing or empty, but {registry.name} has"
                f" {run_count:,} of its runs; check that it is mounted"
            )
    return registry


def open_reader(store_address: str | None, url: str | None) -> RegistryReader:
    """The refreshed index of a store. If only a database is named, the rows that it holds.

    Raises:
        InputError: The store is missing, or none is named and the database indexes several.
    """
    if url and not store_address:
        default = Registry(open_store(), url)
        keys = default.list_store_keys()
        if keys and default.store_key not in {*keys, ENCLOSING_STORE}:
            key, *other_keys = sorted(keys - {UNASSIGNED_STORE} or keys)
            if other_keys:
                directory = str(Path(str(default.url.database)).parent)
                names = (directory if k == ENCLOSING_STORE else k for k in (key, *other_keys))
                raise InputError(
                    f"{default.name} indexes several stores; give --store with one of"
                    f" {', '.join(names)}"
                )
            if len(keys) > 1:
                log.warning("the rows of release 0.1.0 are omitted; give --store to index them")
            return RegistryReader(url, key)
    registry = open_existing_registry(store_address, url)
    refresh_index(registry)
    return registry


def refresh_index(registry: Registry) -> None:
    """Index new, advanced and deleted runs, tags and stages. Finished runs are not read again."""
    store = registry.store
    registry.sync_markers()
    # The index is read before the store, so a run that starts in between is not taken for deleted.
    revisions = registry.read_unfinished_revisions()
    final_ids = registry.read_final_run_ids()
    indexed_count = registry.count_runs()
    stored_ids = store.list_directories("runs/")
    started_ids = {run_id for run_id, revision in revisions.items() if revision}
    changed_ids = (final_ids | started_ids) - stored_ids

    def has_changed(run_id: str) -> bool:
        return len(store.list_keys(f"runs/{run_id}/journal/")) != revisions.get(run_id, 0)

    open_ids = list(filter(KEY_REGEX.fullmatch, stored_ids - final_ids))
    changed_ids.update(compress(open_ids, map_concurrently(has_changed, open_ids)))
    has_moved = indexed_count > len(final_ids) + len(revisions)
    if changed_ids or has_moved:
        is_partial = not has_moved and len(changed_ids) < FULL_LISTING_FRACTION * len(stored_ids)
        sync_runs(store, registry, changed_ids if is_partial else None)
    _refresh_stages(registry, rewrite=False)


def sync_index(registry: Registry, rewrite_stages: bool = False) -> SyncResult:
    """As `refresh_index`, but list every run's files, which also finds new scaling scores."""
    registry.sync_markers()
    synced = sync_runs(registry.store, registry)
    _refresh_stages(registry, rewrite_stages)
    return synced


def _refresh_stages(registry: Registry, rewrite: bool) -> None:
    indexed = registry.read_stages()
    paths = (key.split("/") for key in registry.store.list_keys("studies/"))
    stored = {(path[1], path[3]) for path in paths if path[2::2] == ["stages", "manifest.json"]}
    registry.remove_stages(indexed - stored)
    if outdated := stored if rewrite else stored - indexed:
        for study in sorted({study for study, _ in outdated}):
            stages = [stage for name, stage in outdated if name == study]
            index_stages(registry.store, registry, study, stages)
    registry.remove_unassigned_rows()
