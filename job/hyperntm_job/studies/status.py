"""A study's progress, and its cancellation."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from hyperntm.config.settings import PASS_THRESHOLD
from hyperntm_job.backends import locate_backend
from hyperntm_job.execution.sync import sync_runs
from hyperntm_job.registry import Condition, Registry
from hyperntm_job.studies.launcher import SubmissionMonitor
from hyperntm_job.studies.manifest import Manifest, StudyRepository
from hyperntm_job.studies.refresh import refresh_index

COUNTS = ("runs", "finished", "solved", "running", "failed")


class StudyProgress:
    """Counts from the database, which is cheaper to poll than the store."""

    def __init__(self, repository: StudyRepository, registry: Registry) -> None:
        self._repository = repository
        rows = registry.list_runs([Condition.one_of("study", repository.study)])
        self._runs = {row["run_id"]: row for row in rows}
        self._scores = registry.read_scaling_scores()

    def find_unscored_runs(self, manifests: Iterable[Manifest]) -> set[str]:
        """The runs with a planned scaling test that has no score in the index."""
        return {
            item.run_id
            for manifest in manifests
            for item in manifest.items
            if item.scale and self._scores.get(item.run_id, {}).get(item.scale) is None
        }

    def count_items(self, manifest: Manifest) -> dict[str, int]:
        counts = Counter(runs=len(manifest.items))
        errors = self._repository.list_error_keys(manifest.stage)
        for item in manifest.items:
            row = self._runs.get(item.run_id, {})
            status, solved = row.get("status"), row.get("solved", False)
            if item.scale:
                score = self._scores.get(item.run_id, {}).get(item.scale)
                status = None if score is None else "finished"
                solved = (score or 0) >= PASS_THRESHOLD
            if status in ("finished", "running"):
                counts.update({status: 1, "solved": solved})
            elif errors and self._repository.get_error_key(manifest.stage, item) in errors:
                counts["failed"] += 1
        return {name: counts[name] for name in COUNTS} | {"scaling": not manifest.cells}


def build_stage_row(stage: str, counts: Mapping[str, int], is_active: bool) -> dict[str, Any]:
    """A stage's line in a table. It has no `counts` until it is frozen."""
    if not counts:
        state = "waiting"
    elif counts["finished"] == counts["runs"]:
        state = "finished"
    else:
        state = "active" if is_active else "incomplete"
    return {"stage": stage, "state": state, **dict.fromkeys(COUNTS, 0), "scaling": False, **counts}


def read_stage_rows(repository: StudyRepository, registry: Registry) -> list[dict[str, Any]]:
    refresh_index(registry)
    manifests, progress = repository.read_manifests(), StudyProgress(repository, registry)
    if unscored_ids := progress.find_unscored_runs(manifests.values()):
        # `refresh_index` does not look for new scores of finished runs.
        sync_runs(repository.store, registry, unscored_ids)
        progress = StudyProgress(repository, registry)
    rows = []
    for stage in repository.read_outline():
        counts = progress.count_items(manifests[stage]) if stage in manifests else {}
        is_open = bool(counts) and counts["finished"] < counts["runs"]
        is_active = is_open and (counts["running"] > 0 or _is_submitted(repository, stage))
        rows.append(build_stage_row(stage, counts, is_active))
    return rows


def _is_submitted(repository: StudyRepository, stage: str) -> bool:
    return any(
        SubmissionMonitor(repository, stage, s).is_active()
        for s in repository.read_submissions(stage)[-1:]
    )


def cancel_submissions(repository: StudyRepository) -> list[str]:
    """Stop the study's jobs, and any `study run` that would submit more. Returns the stages."""
    last = {
        stage: SubmissionMonitor(repository, stage, s, locate_backend(s.backend, s.location))
        for stage in repository.read_outline()
        for s in repository.read_submissions(stage)[-1:]
    }
    active = [stage for stage, monitor in last.items() if monitor.is_active()]
    repository.add_cancellation()
    for stage in active:
        last[stage].cancel()
    return active
