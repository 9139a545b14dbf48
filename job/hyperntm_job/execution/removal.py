"""Removing a run from its store."""

import os

from hyperntm.validation.errors import InputError
from hyperntm_job.execution import lease
from hyperntm_job.runs.markers import DELETIONS, TAGS
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.store import Store


def read_idle_record(store: Store, run_id: str) -> RunRecord | None:
    """The run's record, or None if its spec is damaged. Raises `InputError` if it is running."""
    try:
        record = RunRecord.read(store, run_id)
    except DamagedFileError:
        return None
    if record and (owner := lease.find_live_owner(record)):
        raise InputError(
            f"run {run_id} is running as process {owner.pid} on {owner.host}; stop it first"
        )
    return record


def remove_run(store: Store, run_id: str) -> None:
    """Delete the run's files and tags, and record the deletion.

    This holds the run's lease, so no worker writes meanwhile, and an interrupted removal leaves an
    unfinished run, never a finished one with missing files.

    Raises:
        InputError: A worker owns the run.
    """
    record, directory = read_idle_record(store, run_id), f"runs/{run_id}/"
    store.delete(f"{directory}probe")  # credentials that may delete only checkpoints fail here
    if record and not record.append(lease.build_attempt(record, threads=0)):
        raise InputError(f"a worker has just started run {run_id}; stop it first")
    for tag in TAGS.list_texts(store, run_id):
        TAGS.remove(store, run_id, tag)
    keys = [key for key in store.list_keys(directory) if key != f"{directory}spec.json"]
    for key in sorted(keys, key=lambda key: "/journal/" in key):  # the lease is deleted last
        store.delete(key)
    DELETIONS.add(store, run_id, os.urandom(8).hex())
    store.delete_directory(directory)
