"""Scheduling a study's stages from any stored state. Independent stages run concurrently."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, NoReturn

from hyperntm.validation.errors import InputError
from hyperntm_job.execution.retries import retry_transient
from hyperntm_job.execution.sync import sync_runs
from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.registry import Registry
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.studies.launcher import Launcher, SubmissionMonitor, get_next_number
from hyperntm_job.studies.manifest import Manifest, Submission, WorkItem, create_start_loader
from hyperntm_job.studies.membership import index_stages
from hyperntm_job.studies.plan import StagePlan, Study
from hyperntm_job.studies.repair import read_intact_manifests, repair_runs
from hyperntm_job.studies.results import StageResults

log = logging.getLogger(__name__)


class StudyCancelledError(TransientError):
    """`study cancel` stopped the study. As after an interruption, the same command resumes it."""


class StudyScheduler:
    def __init__(
        self, study: Study, launcher: Launcher, registry: Registry, allow_partial: bool = False
    ) -> None:
        """With `allow_partial`, a stage is frozen even if runs of its source are missing."""
        self.study, self.launcher, self.registry = study, launcher, registry
        self.repository, self.store = launcher.repository, launcher.repository.store
        self.results: dict[str, StageResults] = {}  # of the stages that are frozen
        self.completed_stages: set[str] = set()
        self.blocked_stages: set[str] = set()  # not frozen, since their sources are incomplete
        self._allow_partial = allow_partial
        self._timeouts = Timeouts.for_store(self.store.url)
        self._retry = retry_transient(self._timeouts)
        self._poll_at = 0.0  # when the store is next read for progress and cancellations
        self._monitors: list[SubmissionMonitor] = []
        self._is_index_stale = False  # the database has missed a write

    def load(self, read_only: bool = False) -> None:
        """Read the frozen stages. Raises `InputError` if the study file has changed them."""
        for key, manifest in read_intact_manifests(self.repository, delete_damaged=not read_only):
            self._check_digest(manifest)  # a submission also covers a damaged manifest
            if key.endswith("/manifest.json"):
                self._register_manifest(manifest)

    def run(self, callback: Callable[[], None] = lambda: None) -> None:
        """Submit each stage's missing items once, and wait for them."""
        self.load()
        cancellations = self.repository.count_cancellations()
        for plan in self.study.stages:
            self.launcher.backend.check(self.launcher.build_arrays(plan, 1, 2)[0])
        self._write_index(self.registry.prepare)
        self.repository.write_outline([plan.name for plan in self.study.stages])
        stages = [self._run_stage(plan) for plan in self.study.stages]
        with closing(self.launcher.backend):
            while stages := [stage for stage in stages if next(stage, False)]:
                time.sleep(self.launcher.backend.poll_seconds)
                if time.monotonic() >= self._poll_at:
                    self._poll_at = time.monotonic() + self._timeouts.poll_seconds
                    if self.repository.count_cancellations() > cancellations:
                        self._cancel()
                    callback()
        self._write_index(self._sync_index)

    def freeze(self) -> None:
        """Freeze the stages whose sources have finished, for workers that others will start."""
        self.load()
        frozen = set(self.results)
        self.repository.write_outline([plan.name for plan in self.study.stages])
        for plan in self.study.stages:
            if self._is_ready(plan):
                if results := self._freeze_stage(plan):
                    self._refresh_and_repair(results)
            elif plan.source and plan.source.name in frozen and self._has_started(plan.source.name):
                self._block_stage(plan)
        self._write_index(self._sync_index)

    def preview(self) -> list[dict[str, Any]]:
        """The first requests that `run` would send. This writes nothing and submits nothing."""
        try:
            self.store.get(self.repository.get_key("outline.json"))
            is_reachable = True
        except (InputError, TransientError) as error:
            log.warning("%s; showing the study as if nothing had run", error)
            is_reachable = False
        if is_reachable:
            self.load(read_only=True)
        requests: list[dict[str, Any]] = []
        for plan in filter(self._is_ready, self.study.stages):
            if plan.name not in self.results and (manifest := self._build_manifest(plan)):
                self._register_manifest(manifest)
            if results := self.results.get(plan.name):
                if is_reachable:
                    results.refresh(self.store)
                earlier = self.repository.read_submissions(plan.name) if is_reachable else []
                number = get_next_number(earlier)
                arrays = self.launcher.build_arrays(plan, number, len(results.missing))
                requests += map(self.launcher.backend.build_request, arrays)
        return requests

    def list_failures(self) -> list[dict[str, str]]:
        """What is missing after `run`, and why."""
        failures = []
        for stage, results in self.results.items():
            errors = self.repository.list_error_keys(stage)
            for item in results.missing:
                key = self.repository.get_error_key(stage, item)
                message = self.store.get(key) if key in errors else None
                cause = (message or b"its job ended early; see its log").decode(errors="replace")
                row = {"stage": stage, "run_id": item.run_id}
                failures.append(
                    row | {"what": results.manifest.describe_item(item), "cause": cause}
                )
        return failures

    def _cancel(self) -> NoReturn:
        for monitor in self._monitors:  # `study cancel` may have missed the newest
            monitor.cancel()
        raise StudyCancelledError(f"study {self.study.name!r} was cancelled")

    def _run_stage(self, plan: StagePlan) -> Iterator[bool]:
        """A coroutine that runs one stage. It yields whenever it has to wait."""
        while plan.source and plan.source.name not in self.completed_stages | self.blocked_stages:
            yield True
        if plan.source and plan.name not in self.results:
            is_source_incomplete = plan.source.name in self.results and not self._is_ready(plan)
            if is_source_incomplete or plan.source.name in self.blocked_stages:
                self._block_stage(plan)
                return
        if results := self._freeze_stage(plan):
            self._refresh_and_repair(results)
            has_submitted = False
            while results.missing and not has_submitted:
                earlier = self.repository.read_submissions(plan.name)
                # Each submission waited for the one before, so only the last can be active.
                for previous in earlier[-1:]:
                    yield from self._await_submission(previous, results)
                if results.missing and (submission := self.launcher.submit(plan, results, earlier)):
                    has_submitted = True
                    yield from self._await_submission(submission, results)
        self.completed_stages.add(plan.name)

    def _await_submission(self, submission: Submission, results: StageResults) -> Iterator[bool]:
        monitor = self.launcher.monitor_submission(results.manifest.stage, submission)
        self._monitors.append(monitor)
        while self._retry(monitor.is_active):
            yield True
        self._poll_at = 0.0
        yield True  # if a cancellation ended it, that must be seen before anything follows
        self._monitors.remove(monitor)
        results.refresh(self.store)

    def _is_ready(self, plan: StagePlan) -> bool:
        if plan.source is None or plan.name in self.results:
            return True
        source = self.results.get(plan.source.name)
        return source is not None and (self._allow_partial or not self._count_missing(plan))

    def _count_missing(self, plan: StagePlan) -> int:
        """The unfinished runs among those that the stage's `from` selects."""
        source = self.results.get(plan.source.name) if plan.source else None
        return sum(item.cell in plan.source_cells for item in source.missing) if source else 0

    def _has_started(self, stage: str) -> bool:
        return bool(self.results[stage].solved or self.repository.list_error_keys(stage))

    def _block_stage(self, plan: StagePlan) -> None:
        self.blocked_stages.add(plan.name)
        if plan.source and (missing_count := self._count_missing(plan)):
            log.warning(
                "stage %s is not frozen, as stage %s lacks %d of its runs; repeat the command to"
                " include them, or give --allow-partial to go without them",
                *(plan.name, plan.source.name, missing_count),
            )

    def _refresh_and_repair(self, results: StageResults) -> None:
        """Find the items that earlier commands finished, and verify their runs' files."""
        results.refresh(self.store)
        run_ids = {item.run_id for item in results.solved if not item.scale}
        reopened = repair_runs(self.store, run_ids, self.launcher.data)
        results.solved = {i: v for i, v in results.solved.items() if i.run_id not in reopened}

    def _freeze_stage(self, plan: StagePlan) -> StageResults | None:
        """The stage's results so far, or None while it has no champion to start from."""
        if plan.name not in self.results:
            if (manifest := self._build_manifest(plan)) is None:
                return None
            self._register_manifest(self.repository.freeze(manifest))
        results = self.results[plan.name]
        used = {item.parent or item.run_id for item in results.manifest.items}
        if late_count := sum(item.run_id not in used for item in self._list_solved_sources(plan)):
            log.warning(
                "stage %s was frozen before %d of its champions had finished, and goes without"
                " them; a study under a new name would have them all",
                *(plan.name, late_count),
            )
        self._write_index(lambda: self._index_stages([plan.name]))
        return results

    def _register_manifest(self, manifest: Manifest) -> None:
        self._check_digest(manifest)
        self.results[manifest.stage] = StageResults(manifest)

    def _check_digest(self, manifest: Manifest) -> None:
        digests = {plan.name: plan.digest for plan in self.study.stages}
        if digests.get(manifest.stage) != manifest.digest:
            change = "different" if manifest.stage in digests else "missing"
            raise InputError(
                f"study {self.study.name!r} has been run before, and its stage {manifest.stage!r}"
                f" is now {change}; give the study a new name (equal runs are not repeated)"
            )

    def _list_solved_sources(self, plan: StagePlan) -> list[WorkItem]:
        """The solved runs that the stage's `from` asks for."""
        source = self.results.get(plan.source.name) if plan.source else None
        solved = [i for i in source.manifest.items if source.solved.get(i)] if source else []
        return [item for item in solved if item.cell in plan.source_cells]

    def _build_manifest(self, plan: StagePlan) -> Manifest | None:
        load_start = create_start_loader(self.store)
        champions = [load_start(item.run_id) for item in self._list_solved_sources(plan)]
        return plan.build_manifest(champions) if champions or not plan.source else None

    def _index_stages(self, stages: Iterable[str]) -> None:
        index_stages(self.store, self.registry, self.study.name, stages)

    def _sync_index(self) -> None:
        """Add the rows that an outage, or workers with another database, have left out."""
        if self._is_index_stale:
            self._index_stages(self.results)
        sync_runs(self.registry.store, self.registry)

    def _write_index(self, write: Callable[[], None]) -> None:
        try:
            write()
        except TransientError as error:
            if not self._is_index_stale:
                log.warning("%s; the study continues, and `hyperntm db sync` adds its rows", error)
            self._is_index_stale = True
