"""What the store holds about one run.

Its journal is a numbered series of create-once keys. A worker owns the run from the entry that
it creates until the next one exists. It ends or finishes by creating that next entry itself,
and a takeover does the same, so exactly one of the two can succeed.
"""

import hashlib
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import Field

from hyperntm.validation.errors import InputError
from hyperntm.validation.schema import Schema
from hyperntm_job.runs.documents import StoredDocument
from hyperntm_job.runs.spec import RunSpec, compute_digest
from hyperntm_job.runtime.errors import DamagedFileError
from hyperntm_job.store import Store

log = logging.getLogger(__name__)

CURVE_FILE = "curve.npz"
_ENTRY_KEY = re.compile(r"runs/[^/]+/journal/([0-9]{6})\.json")
_MAX_MISSING_ENTRIES = 100  # a key further beyond the others is ignored

Timestamp = Annotated[float, Field(ge=0, le=1e11)]  # seconds since 1970
EndReason = Literal["finished", "interrupted", "failed"]


class Attempt(Schema):
    token: str  # distinguishes attempts whose other fields are equal
    started_at: Timestamp
    host: str
    cpu: str
    pid: int
    pid_space: str
    threads: int
    versions: dict[str, str]
    inherits: list[str]  # the checkpoints that existed when it started
    # The user's task, as the command named it. It is only ever printed, and never imported.
    task_reference: str | None = Field(None, exclude_if=lambda value: value is None)


class Outcome(Schema):
    """A finished search's results. A run type omits those that it does not measure."""

    solved: bool
    solved_at: int | None = None  # the step
    evaluations: int | None = None
    fitness: float | None = None
    error: float | None = None
    lesson: int | None = None
    note: str | None = None  # why it ended early, if it did so unsolved
    champion: str  # the name of one of its files
    size: int  # the champion's genes or weights
    tests: dict[str, float]  # the champion's scores at its own size


class Result(Outcome):
    steps: int
    search_cpu_seconds: float
    files: dict[str, str]  # the SHA-256 of each
    # The changes of environment between attempts, which may have changed the result.
    replay_differences: list[str] = Field(default_factory=list, exclude_if=lambda value: not value)


class AttemptEnd(Schema):
    reason: EndReason
    ended_at: Timestamp
    first_step: int  # above 0 if it resumed from a checkpoint
    last_step: int
    message: str | None = None
    result: Result | None = None


class JournalEntry(StoredDocument):
    event: Attempt | AttemptEnd


class StoredScore(StoredDocument):
    test: str
    bits: int | None
    value: float
    checksum: str | None = None  # release 0.1.0 wrote none

    def compute_checksum(self, key: str) -> str:
        return compute_digest(key, self.test, self.bits, self.value)


class Replacement(StoredDocument):
    """The SHA-256 of a rebuilt result file whose bytes differ from the original's."""

    original: str
    sha256: str


@dataclass(frozen=True)
class RunRecord:
    store: Store
    spec: RunSpec
    journal: tuple[Attempt | AttemptEnd, ...] = ()
    scores: tuple[StoredScore, ...] = ()  # from tests after the run
    damaged_scores: tuple[str, ...] = ()  # their keys

    @classmethod
    def read(cls, store: Store, run_id: str, keys: Sequence[str] | None = None) -> Self | None:
        """The record, or None if the run never started. `keys` saves a listing.

        Raises:
            DamagedFileError: `spec.json` is missing, invalid or of another run.
        """
        directory = f"runs/{run_id}/"
        keys = store.list_keys(directory) if keys is None else keys
        if not keys:
            return None
        spec = RunSpec.read(store, f"{directory}spec.json")
        try:
            is_valid = spec.run_id == run_id and spec.lineage
        except KeyError:
            is_valid = False
        if not is_valid:
            address = store.get_address(f"{directory}spec.json")
            raise DamagedFileError(f"{address} is not the spec of {run_id}")
        scores = {k: _read_score(store, k) for k in keys if k.startswith(f"{directory}scores/")}
        intact = tuple(score for score in scores.values() if score)
        damaged = tuple(key for key, score in scores.items() if not score)
        return cls(store, spec, scores=intact, damaged_scores=damaged).read_new_entries(keys)

    def reload(self) -> Self:
        return self.read(self.store, self.run_id) or self

    def read_new_entries(self, keys: Sequence[str] | None = None) -> Self:
        """This record with the journal's newer entries."""
        keys = self.store.list_keys(self.get_key("journal/")) if keys is None else keys
        epochs = [int(match[1]) for match in map(_ENTRY_KEY.fullmatch, keys) if match]
        last = max((n for n in epochs if n <= len(epochs) + _MAX_MISSING_ENTRIES), default=0)
        record = self
        while record.epoch < last:
            try:
                event = JournalEntry.read(self.store, self.get_entry_key(record.epoch + 1)).event
            except DamagedFileError as error:
                if record.epoch + 1 == last:
                    log.warning("%s, so run %s counts as unfinished", error, self.run_id)
                event = record._infer_next_event()
            record = replace(record, journal=(*record.journal, event))
        return record

    def _infer_next_event(self) -> Attempt | AttemptEnd:
        """A placeholder for a damaged entry. It keeps the run's checkpoints trusted."""
        keys = self.store.list_keys(self.get_key("checkpoints/"))
        suffix = f"-{self.epoch + 1:06}.npz"
        if isinstance(self.last_event, Attempt) and not any(key.endswith(suffix) for key in keys):
            return build_failure("its journal entry is damaged", self.last_event.started_at)
        return Attempt(
            token="",
            started_at=0,
            host="unknown",
            cpu="",
            pid=0,
            pid_space="",
            threads=0,
            versions={},
            inherits=keys,
        )

    def append(self, event: Attempt | AttemptEnd) -> Self | None:
        """The record with one more entry, or None if another worker made that entry first."""
        if JournalEntry(event=event).create(self.store, self.get_entry_key(self.epoch + 1)):
            return replace(self, journal=(*self.journal, event))
        return None

    @property
    def run_id(self) -> str:
        return self.spec.run_id

    @property
    def epoch(self) -> int:
        return len(self.journal)

    @property
    def last_event(self) -> Attempt | AttemptEnd | None:
        return self.journal[-1] if self.journal else None

    @property
    def status(self) -> str:
        if isinstance(self.last_event, AttemptEnd):
            return self.last_event.reason
        return "running" if self.journal else "pending"

    @property
    def task_reference(self) -> str | None:
        """How the latest command that had one named the user's task. Never import it."""
        attempts = (event for event in reversed(self.journal) if isinstance(event, Attempt))
        return next((each.task_reference for each in attempts if each.task_reference), None)

    @property
    def result(self) -> Result | None:
        return self.last_event.result if isinstance(self.last_event, AttemptEnd) else None

    def get_result(self) -> Result:
        """The result. Raises `InputError` if the run has not finished."""
        if self.result is None:
            raise InputError(f"run {self.run_id} has not finished; `hyperntm resume` continues it")
        return self.result

    @property
    def champion_address(self) -> str:
        return self.store.get_address(self.get_file_key(self.get_result().champion, self.epoch - 1))

    def find_damaged_files(self) -> list[str]:
        return [name for name in self.get_result().files if self.read_verified_file(name) is None]

    def read_verified_file(self, name: str) -> bytes | None:
        """A file of the result, or None if it is missing or its SHA-256 is wrong."""
        if (content := self.store.get(self.get_result_key(name))) is None:
            return None
        expected, actual = self.get_result().files[name], hashlib.sha256(content).hexdigest()
        if actual == expected:
            return content
        with suppress(DamagedFileError):
            replacement = Replacement.read(self.store, self.get_replacement_key(name))
            if (replacement.original, replacement.sha256) == (expected, actual):
                return content
        return None

    def get_key(self, name: str) -> str:
        return f"runs/{self.run_id}/{name}"

    def get_entry_key(self, epoch: int) -> str:
        return self.get_key(f"journal/{epoch:06}.json")

    def get_file_key(self, name: str, epoch: int) -> str:
        return self.get_key(f"result-{epoch}/{name}")

    def get_result_key(self, name: str) -> str:
        return self.get_file_key(name, self.epoch - 1)

    def get_timings_key(self, epoch: int) -> str:
        return self.get_key(f"timings/{epoch:06}.npz")

    def get_replacement_key(self, name: str) -> str:
        return self.get_result_key(f"{name}.rebuilt.json")


def build_failure(message: str, ended_at: float) -> AttemptEnd:
    return AttemptEnd(
        reason="failed", ended_at=ended_at, first_step=0, last_step=0, message=message
    )


def _read_score(store: Store, key: str) -> StoredScore | None:
    try:
        score = StoredScore.read(store, key)
        if score.checksum in (None, score.compute_checksum(key)):
            return score
        log.warning("%s is damaged: its checksum is wrong", store.get_address(key))
    except DamagedFileError as error:
        log.warning("%s", error)
    return None


def compute_revision(keys: Sequence[str]) -> int:
    """The number of journal entries and scores among a run's `keys`. It only increases."""
    return sum(key.split("/")[2] in ("journal", "scores") for key in keys)
