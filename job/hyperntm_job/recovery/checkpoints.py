"""The format of a checkpoint, and the search for those that a run can resume from."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.environment import compare_environments, select_environment
from hyperntm_job.run_types import Search
from hyperntm_job.runs.archive import pack, unpack
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import Attempt, RunRecord
from hyperntm_job.runs.samples import get_search_id
from hyperntm_job.runs.spec import RUN_ID_REGEX

log = logging.getLogger(__name__)

_KEY_REGEX = re.compile(r"runs/[^/]+/checkpoints/(?P<steps>[0-9]{10})-(?P<epoch>[0-9]{6})\.npz")


class Snapshot(NamedTuple):
    """A run between two steps."""

    state: Any
    steps: int
    cpu_seconds: float
    curve: Curve
    curve_length: int  # `curve` is shared, and keeps growing


class Provenance(NamedTuple):
    environment: dict[str, str]  # that computed the snapshot's last step
    differences: list[str]  # between the environments of all its steps


class Checkpoint(NamedTuple):
    key: str
    snapshot: Snapshot  # without a `Search` to parse it, its state is the stored arrays
    provenance: Provenance


def list_trusted_checkpoints(record: RunRecord) -> list[str]:
    """The checkpoints that the run's last owner wrote or inherited."""
    attempts = [(n, e) for n, e in enumerate(record.journal, 1) if isinstance(e, Attempt)]
    if not attempts:
        return []
    epoch, attempt = attempts[-1]
    return [key for key, e in list_checkpoints(record) if e == epoch or key in attempt.inherits]


def list_checkpoints(record: RunRecord) -> list[tuple[str, int]]:
    """The key and the epoch of each checkpoint in the run's directory."""
    matches = map(_KEY_REGEX.fullmatch, record.store.list_keys(record.get_key("checkpoints/")))
    return [(match[0], int(match["epoch"])) for match in matches if match]


def serialize_checkpoint(
    record: RunRecord, search: Search, snapshot: Snapshot, provenance: Provenance
) -> bytes:
    arrays = {
        "search": np.array(get_search_id(record.run_id)),
        "steps": np.array(snapshot.steps),
        "cpu_seconds": np.array(snapshot.cpu_seconds),
        "provenance": np.array(json.dumps(provenance._asdict())),
        **_add_prefix("state/", search.to_arrays(snapshot.state)),
        **_add_prefix("curve/", snapshot.curve.get_columns(snapshot.curve_length)),
    }
    return pack(arrays)


def load_checkpoints(record: RunRecord, search: Search) -> Iterator[Checkpoint]:
    """The intact checkpoints, of any run, whose states this run passes through; furthest first."""
    limit = record.result.steps if record.result else record.spec.budget
    candidates = [
        (steps, owner is record, key, owner)
        for owner in (record, *_read_siblings(record))
        for key in list_trusted_checkpoints(owner)
        if (steps := _parse_key(key, "steps")) <= limit
    ]
    is_damaged = False
    for *_, key, owner in sorted(candidates, key=lambda candidate: candidate[:3], reverse=True):
        try:
            checkpoint = read_checkpoint(owner, key)
            state = search.from_arrays(checkpoint.snapshot.state)
        except (ValueError, KeyError, TypeError) as error:
            log.warning("skipping the damaged checkpoint %s: %s", key, error)
            is_damaged = True
            continue
        may_overshoot = record.spec.settings["stop"] and not owner.spec.settings["stop"]
        if not (may_overshoot and search.is_past_solution(state)):
            is_damaged = False
            yield checkpoint._replace(snapshot=checkpoint.snapshot._replace(state=state))
    if is_damaged:
        log.warning("no checkpoint is intact, so the search starts again from the beginning")


def read_checkpoint(owner: RunRecord, key: str) -> Checkpoint:
    """Raises ValueError, KeyError or TypeError unless `key` is an intact checkpoint of `owner`."""
    arrays = unpack(owner.store.get(key) or b"")
    steps = int(arrays["steps"])
    if str(arrays["search"]) != get_search_id(owner.run_id) or steps != _parse_key(key, "steps"):
        raise ValueError("it belongs to another run")
    curve = Curve.from_columns(_strip_prefix("curve/", arrays))
    state, cpu_seconds = _strip_prefix("state/", arrays), float(arrays["cpu_seconds"])
    if "provenance" in arrays:
        provenance = Provenance(**json.loads(str(arrays["provenance"])))
    else:
        provenance = _infer_provenance(owner, key)
    return Checkpoint(key, Snapshot(state, steps, cpu_seconds, curve, len(curve)), provenance)


def _infer_provenance(owner: RunRecord, key: str) -> Provenance:
    """For a checkpoint of release 0.1.0, from the attempts that wrote it and its predecessors."""
    journal = owner.journal[: _parse_key(key, "epoch")]
    attempts = {n: event for n, event in enumerate(journal, 1) if isinstance(event, Attempt)}
    keys = [key, *(inherited for event in attempts.values() for inherited in event.inherits)]
    writers = {_parse_key(each, "epoch") for each in keys if _KEY_REGEX.fullmatch(each)}
    environments = [
        select_environment(owner.spec.kind, attempt.cpu, attempt.versions)
        for epoch, attempt in attempts.items()
        if epoch in writers
    ]
    differences = [text for pair in pairwise(environments) for text in compare_environments(*pair)]
    return Provenance(environments[-1] if environments else {}, differences)


def _read_siblings(record: RunRecord) -> Iterator[RunRecord]:
    """The runs that differ from this one only in their budget or in `stop`."""
    keys = record.store.list_keys(f"runs/{get_search_id(record.run_id)}-")
    for run_id in {key.split("/")[1] for key in keys} - {record.run_id}:
        try:
            if RUN_ID_REGEX.fullmatch(run_id) and (sibling := RunRecord.read(record.store, run_id)):
                yield sibling
        except InputError as error:
            log.warning("cannot resume from run %s: %s", run_id, error)


def _parse_key(key: str, part: str) -> int:
    match = _KEY_REGEX.fullmatch(key)
    assert match
    return int(match[part])


def _add_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def _strip_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
