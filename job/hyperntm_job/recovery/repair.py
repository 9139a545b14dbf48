"""Rebuilding the missing or damaged files of a finished run."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.checkpoints import (
    Snapshot,
    list_trusted_checkpoints,
    load_checkpoints,
    read_checkpoint,
)
from hyperntm_job.run_types import Search, get_run_type, open_search
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import CURVE_FILE, Replacement, RunRecord, build_failure
from hyperntm_job.runtime.errors import NotReproducibleError, TransientError
from hyperntm_job.runtime.threads import map_concurrently
from hyperntm_job.store import Store

log = logging.getLogger(__name__)

_SEARCH_LOCK = threading.Lock()  # readers use thread pools, and a search takes much memory


def read_result_file(record: RunRecord, name: str | None = None, data: Path | None = None) -> bytes:
    """A file of the result, by default the champion. A damaged one is rebuilt.

    Rebuilding may need the run's `data`, and its task, which the caller must have loaded.

    Raises:
        InputError: The run has no such file, or it is damaged and cannot be rebuilt.
    """
    name = name or record.get_result().champion
    if name not in record.get_result().files:
        raise InputError(f"the result of run {record.run_id} has no file {name!r}")
    if (content := record.read_verified_file(name)) is not None:
        return content
    return rebuild_files(record, [name], partial(open_search, record.spec, 1, data))[name]


def read_curve(record: RunRecord) -> Curve:
    """A finished run's curve. Timings cannot be rebuilt, so damaged ones are omitted."""
    data, key = read_result_file(record, CURVE_FILE), record.get_timings_key(record.epoch - 1)
    timings = record.store.get(key)
    try:
        return Curve.from_bytes(data, timings)
    except ValueError as error:
        log.warning("skipping the damaged timings %s: %s", key, error)
        return Curve.from_bytes(data)


def find_damaged_runs(store: Store, run_ids: Iterable[str]) -> list[RunRecord]:
    """The finished runs among `run_ids` that have a damaged result file or score."""

    def read_if_damaged(run_id: str) -> RunRecord | None:
        try:
            record = RunRecord.read(store, run_id)
        except InputError as error:
            log.warning("skipping run %s: %s", run_id, error)
            return None
        if record and record.result and (record.damaged_scores or record.find_damaged_files()):
            return record
        return None

    return list(filter(None, map_concurrently(read_if_damaged, run_ids)))


def repair_run(record: RunRecord, search_factory: Callable[[], Search]) -> RunRecord:
    """Rebuild every damaged file. If the champion is not reproducible, reopen the run."""
    if not (names := record.find_damaged_files()):
        return record
    try:
        rebuild_files(record, names, search_factory)
    except NotReproducibleError:
        if record.get_result().champion in names:
            return _reopen_run(record)
        log.warning("run %s: cannot reproduce %s here", record.run_id, ", ".join(names))
    return record


def _reopen_run(record: RunRecord) -> RunRecord:
    message = f"{record.get_result().champion} is damaged, and cannot be reproduced bit for bit"
    log.warning("run %s: %s; computing a new result", record.run_id, message)
    for key in record.store.list_keys(record.get_key("scores/")):
        record.store.delete(key)
    record.append(build_failure(message, time.time()))
    return record.reload()


def rebuild_files(
    record: RunRecord, names: Sequence[str], search_factory: Callable[[], Search]
) -> dict[str, bytes]:
    """Rebuild these files of the result, write them back, and return their contents.

    `search_factory` is called only if the final checkpoint alone does not yield them.
    """
    addresses = ", ".join(record.store.get_address(record.get_result_key(name)) for name in names)
    problem = f"{addresses} {'is' if len(names) == 1 else 'are'} missing or damaged"
    files = _extract_from_final_checkpoint(record)
    if not files.keys() >= set(names):
        try:
            with _SEARCH_LOCK, closing(search_factory()) as search:
                files = _replay_run(record, search, names)
        except InputError as error:
            is_mismatch = isinstance(error, NotReproducibleError)
            error_class = NotReproducibleError if is_mismatch else InputError
            raise error_class(f"{problem}, and cannot be rebuilt: {error}") from None
    try:
        for name in names:
            _write_file(record, name, files[name])
    except (InputError, TransientError) as error:  # a read-only store is still usable
        log.warning("%s; rebuilt in memory only: %s", problem, error)
    else:
        log.warning("%s; rebuilt", problem)
    return {name: files[name] for name in names}


def _extract_from_final_checkpoint(record: RunRecord) -> Mapping[str, bytes]:
    """The files that need neither the task nor its data."""
    prefix = record.get_key(f"checkpoints/{record.get_result().steps:010}-")
    for key in (key for key in list_trusted_checkpoints(record) if key.startswith(prefix)):
        with suppress(ValueError, KeyError, TypeError):  # `load_checkpoints` reports the damage
            snapshot = read_checkpoint(record, key).snapshot
            files = get_run_type(record.spec.kind).extract_files(record.spec, snapshot.state)
            verified = {k: data for k, data in files.items() if _has_recorded_hash(record, k, data)}
            return verified | {CURVE_FILE: snapshot.curve.to_bytes()}
    return {}


def _replay_run(record: RunRecord, search: Search, names: Sequence[str]) -> Mapping[str, bytes]:
    """Finish the search from its furthest checkpoint, or failing that from its beginning."""
    result = record.get_result()
    snapshots = (checkpoint.snapshot for checkpoint in load_checkpoints(record, search))
    initial = Snapshot(search.begin(), 0, 0.0, Curve(), 0)
    for state, first_step, _, curve, _ in chain(snapshots, [initial]):
        steps = first_step
        if steps < result.steps:
            log.info(
                "Repeating %s %d to %d of run %s, to rebuild its files",
                *(record.spec.budget_key, steps + 1, result.steps, record.run_id),
            )
        while steps < result.steps and not search.finished(state):
            state, metrics = search.step(state)
            steps += 1
            if metrics is not None:
                curve.append(steps, metrics)
        outcome, files = search.conclude(state)
        files = {**files, CURVE_FILE: curve.to_bytes()}
        # Compression and a forward pass may give other bytes on another machine. Such files are
        # accepted only if they derive from the state that the result describes.
        is_final_state = first_step == result.steps and all(
            getattr(outcome, field) == getattr(result, field)
            for field in ("solved", "solved_at", "fitness", "lesson", "size")
        )
        is_verified = _has_recorded_hash(record, result.champion, files.get(result.champion, b""))
        if (is_final_state or is_verified) and files.keys() >= set(names):
            return files
    raise NotReproducibleError(
        f"repeating the search here gives another {result.champion} than the recorded one;"
        " repeat the run's command to compute a new result"
    )


def _has_recorded_hash(record: RunRecord, name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == record.get_result().files.get(name)


def _write_file(record: RunRecord, name: str, data: bytes) -> None:
    original, sha256 = record.get_result().files[name], hashlib.sha256(data).hexdigest()
    if sha256 != original:
        replacement = Replacement(original=original, sha256=sha256)
        replacement.put(record.store, record.get_replacement_key(name))
    record.store.put(record.get_result_key(name), data)
