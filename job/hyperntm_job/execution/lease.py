"""The lease on a run. It is held in the store, since a run must survive a database outage."""

import logging
import os
import platform
import time

from hyperntm.tasks.registry import get_task_reference
from hyperntm_job.execution.retries import retry_transient
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.recovery.checkpoints import list_trusted_checkpoints
from hyperntm_job.runs.record import Attempt, AttemptEnd, RunRecord
from hyperntm_job.runtime import host
from hyperntm_job.runtime.errors import TransientError

log = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """Another worker has taken the run over."""


def acquire_lease(
    record: RunRecord, threads: int, lease_seconds: float, timeouts: Timeouts | None = None
) -> RunRecord:
    """Block until this process owns the run or it has finished, and return its record.

    The owner's lease expires after `lease_seconds` without a heartbeat.
    """
    timeouts = timeouts or Timeouts.for_store(record.store.url)
    retry = retry_transient(timeouts)
    last_seen, last_seen_at = None, 0.0
    while record.result is None:
        if isinstance(owner := record.last_event, Attempt):
            heartbeat = record.epoch, retry(_read_heartbeat, record, owner)
            has_changed = heartbeat != last_seen
            # The local clock counts too, since the owner's may be ahead.
            last_seen_at = time.monotonic() if has_changed else last_seen_at
            idle_seconds = max(time.time() - heartbeat[1], time.monotonic() - last_seen_at)
            if idle_seconds < lease_seconds and not _has_owner_exited(owner):
                if last_seen is None:
                    log.info("Waiting for the worker on %s that owns this run", owner.host)
                last_seen = heartbeat
                time.sleep(timeouts.poll_seconds)
                record = retry(record.read_new_entries)
                continue
            log.info("Taking over from a worker on %s whose lease has expired", owner.host)
        # A retry sends the same entry, so a claim whose response was lost still succeeds.
        if claimed := retry(record.append, retry(build_attempt, record, threads)):
            return claimed
        record = retry(record.read_new_entries)
    return record


def find_live_owner(record: RunRecord) -> Attempt | None:
    """The run's owner, unless it has exited, or is on another machine and its lease has expired."""
    if not isinstance(owner := record.last_event, Attempt):
        return None
    if owner.pid_space == host.get_pid_space():
        return None if _has_owner_exited(owner) else owner
    idle_seconds = time.time() - _read_heartbeat(record, owner)
    return owner if idle_seconds < Timeouts.for_store(record.store.url).lease_seconds else None


def check_lease(record: RunRecord) -> None:
    """Raise `LeaseLostError` unless the attempt that `record` ends with still owns the run."""
    keys = record.store.list_keys(record.get_key("journal/"))
    if record.get_entry_key(record.epoch) not in keys:
        # Writes to the mount point of an unmounted store would be lost.
        raise TransientError(f"the run's files are missing from the store {record.store.url}")
    if record.get_entry_key(record.epoch + 1) in keys:
        raise LeaseLostError


def record_heartbeat(record: RunRecord) -> None:
    check_lease(record)
    record.store.put(_get_heartbeat_key(record), str(time.time()).encode())


def end_attempt(record: RunRecord, ending: AttemptEnd) -> RunRecord:
    if ended := record.append(ending):
        return ended
    raise LeaseLostError


def build_attempt(record: RunRecord, threads: int) -> Attempt:
    return Attempt(
        token=os.urandom(8).hex(),
        started_at=time.time(),
        host=platform.node(),
        cpu=host.get_cpu_name(),
        pid=os.getpid(),
        pid_space=host.get_pid_space(),
        threads=threads,
        versions=host.get_library_versions(),
        inherits=list_trusted_checkpoints(record),
        task_reference=get_task_reference(record.spec.settings.get("task_hash", "")),
    )


def _has_owner_exited(owner: Attempt) -> bool:
    return owner.pid_space == host.get_pid_space() and owner.pid > 0 and host.has_exited(owner.pid)


def _read_heartbeat(record: RunRecord, owner: Attempt) -> float:
    data = record.store.get(_get_heartbeat_key(record)) or b""
    return float(data) if data.replace(b".", b"", 1).isdigit() else owner.started_at


def _get_heartbeat_key(record: RunRecord) -> str:
    return record.get_key(f"heartbeats/{record.epoch:06}")
