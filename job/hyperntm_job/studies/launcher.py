"""Submitting a stage's missing items to a back end, and monitoring those submissions."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from pathlib import Path

from hyperntm.validation.errors import InputError
from hyperntm_job.backends import ArrayJob, ArrayState, Backend, locate_backend
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.studies.manifest import StudyRepository, Submission
from hyperntm_job.studies.plan import StagePlan, list_environment_references, list_task_references
from hyperntm_job.studies.results import StageResults

log = logging.getLogger(__name__)

START_WARNING_SECONDS = 30.0


@dataclass(frozen=True)
class Launcher:
    repository: StudyRepository
    backend: Backend
    threads: int = 1
    pack: int | None = None  # None: each stage's own
    checkpoint_seconds: float | None = None
    data: Path | None = None
    _submitted_keys: set[str] = field(default_factory=set, init=False)  # by this process

    def build_arrays(self, plan: StagePlan, number: int, item_count: int) -> list[ArrayJob]:
        """The arrays of a stage's submission of this number."""
        key = self.repository.get_submission_key(plan.name, number)
        address, tasks = self.repository.store.get_address(key), list_task_references(plan)
        options: dict = {"threads": self.threads, "checkpoint_seconds": self.checkpoint_seconds}
        options["data"] = self.data and str(self.data)
        environments = list_environment_references(plan)
        command = (
            *("hyperntm", "worker", address),
            *(f"--{k.replace('_', '-')}={v}" for k, v in options.items() if v is not None),
            *(f"--task={task}" for task in tasks),
            *(f"--env={reference}" for reference in environments),
        )
        if environments:
            options["environments"] = environments
        jobs = ceil(item_count / (self.pack or plan.stage.pack))
        max_size = self.backend.max_array_size
        return [
            ArrayJob(
                name=self.repository.get_array_name(plan.name, number, part),
                size=min(max_size, jobs - offset),
                command=(*command, f"--offset={offset}") if offset else command,
                cpus=self.threads,
                arguments=options | {"manifest": address, "tasks": tasks, "offset": offset},
            )
            for part, offset in enumerate(range(0, jobs, max_size))
        ]

    def monitor_submission(self, stage: str, submission: Submission) -> SubmissionMonitor:
        # Submissions of release 0.1.0 record only part of the location.
        is_same_backend = (
            submission.backend == self.backend.name
            and submission.location.items() <= self.backend.get_location().items()
        )
        key = self.repository.get_submission_key(stage, submission.number)
        backend, is_new = self.backend if is_same_backend else None, key in self._submitted_keys
        return StartTimeoutMonitor(self.repository, stage, submission, backend, is_new)

    def submit(
        self, plan: StagePlan, results: StageResults, earlier: list[Submission]
    ) -> Submission | None:
        """Submit what is missing, unless another process has just done so."""
        repository, backend, number = self.repository, self.backend, get_next_number(earlier)
        get_name = partial(repository.get_array_name, plan.name, part=0)
        # The back end may still list an array of a store that has since been emptied.
        while backend.get_state(get_name(number)) is not ArrayState.UNKNOWN:
            if repository.read_submissions(plan.name) != earlier:
                return None
            number += 1
        items = results.missing
        arrays = self.build_arrays(plan, number, len(items))
        submission = Submission(
            number=number,
            backend=backend.name,
            location=backend.get_location(),
            arrays=len(arrays),
            made_at=time.time(),
        )
        changes = {"items": items, "pack": self.pack or plan.stage.pack, "submission": submission}
        # The store is written first, so that no array exists without a stored submission.
        key = repository.get_submission_key(plan.name, number)
        if not results.manifest.model_copy(update=changes).create(repository.store, key):
            return None
        for error in repository.list_error_keys(plan.name):
            repository.store.delete(error)
        for array in arrays:
            try:
                backend.submit(array)
            except InputError:
                if array is arrays[0]:
                    repository.store.delete(key)  # it was rejected, so there is nothing to await
                raise
        self._submitted_keys.add(key)
        return submission


def get_next_number(earlier: Sequence[Submission]) -> int:
    return max((submission.number for submission in earlier), default=0) + 1


@dataclass(eq=False)
class SubmissionMonitor:
    """Polls a submission's arrays. Errors are only logged unless `backend` is given."""

    repository: StudyRepository
    stage: str
    submission: Submission
    backend: Backend | None = None

    def __post_init__(self) -> None:
        submission, self._is_required = self.submission, self.backend is not None
        self._backend = self.backend or locate_backend(submission.backend, submission.location)
        get_name = partial(self.repository.get_array_name, self.stage, submission.number)
        self._names = list(map(get_name, range(submission.arrays)))
        age = max(0.0, time.time() - submission.made_at)
        self._listed_by = time.monotonic() + self._backend.listing_seconds - age

    def is_active(self) -> bool:
        try:
            states = self._poll_states()
        except (InputError, TransientError) as error:
            if self._is_required:
                raise
            # An unreachable back end must not block the study. At worst a run gets two workers.
            log.warning("cannot tell whether earlier jobs are still active: %s", error)
            return False
        # Once jobs were seen active, an outage must delay the study and not duplicate them.
        self._is_required |= ArrayState.ACTIVE in states
        may_appear = ArrayState.UNKNOWN in states and time.monotonic() < self._listed_by
        return ArrayState.ACTIVE in states or may_appear

    def cancel(self) -> None:
        for name in self._names:
            self._backend.cancel(name)

    def _poll_states(self) -> set[ArrayState]:
        return {self._backend.get_state(name) for name in self._names}


@dataclass(eq=False)
class StartTimeoutMonitor(SubmissionMonitor):
    """A submission that `study run` waits for. It is cancelled if its jobs cannot start.

    That is an `InputError` if this process made it (`is_new`). An earlier one merely ends, so
    that the command can submit again with corrected options.
    """

    is_new: bool = False
    _blocked_since: float | None = field(default=None, init=False)
    _timeout_seconds: float = field(default=0.0, init=False)
    _has_warned: bool = field(default=False, init=False)

    def _poll_states(self) -> set[ArrayState]:
        states = super()._poll_states()
        cause = self._find_start_failure()
        if cause is None:
            return states
        self.cancel()
        if self.is_new:
            raise InputError(
                f"the jobs of stage {self.stage!r} cannot start, and were cancelled: {cause}"
            )
        log.warning("the earlier jobs of stage %s could not start: %s", self.stage, cause)
        return {ArrayState.ENDED}

    def _find_start_failure(self) -> str | None:
        """Return the cause once every unfinished array has been blocked for its timeout."""
        blockers = {name: self._backend.find_start_blocker(name) for name in self._names}
        found = filter(None, blockers.values())
        blocker = min(found, key=lambda each: each.timeout_seconds, default=None)
        unblocked = (name for name in self._names if blockers[name] is None)
        if blocker is None or ArrayState.ACTIVE in map(self._backend.get_state, unblocked):
            self._blocked_since = None
            return None
        now = time.monotonic()
        if self._blocked_since is None or blocker.timeout_seconds != self._timeout_seconds:
            self._blocked_since, self._timeout_seconds = now, blocker.timeout_seconds
        elapsed_seconds = now - self._blocked_since
        if elapsed_seconds >= blocker.timeout_seconds:
            return blocker.cause
        if elapsed_seconds >= START_WARNING_SECONDS and not self._has_warned:
            log.warning("no job of stage %s is running: %s", self.stage, blocker.cause)
            self._has_warned = True
        return None
