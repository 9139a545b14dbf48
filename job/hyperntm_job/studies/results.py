"""The outcomes of a manifest's items, read from the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from hyperntm.config.settings import PASS_THRESHOLD
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.scaling import get_stored_score
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runtime.threads import map_concurrently
from hyperntm_job.store import Store
from hyperntm_job.studies.manifest import Manifest, WorkItem


@dataclass
class StageResults:
    manifest: Manifest
    solved: dict[WorkItem, bool] = field(default_factory=dict)  # for each finished item

    @property
    def missing(self) -> list[WorkItem]:
        return [item for item in self.manifest.items if item not in self.solved]

    def refresh(self, store: Store) -> None:
        # One listing, since most runs of a new study have nothing to read.
        by_run = groupby(store.list_keys("runs/"), lambda key: key.split("/")[1])
        keys = {run_id: list(group) for run_id, group in by_run}
        started = [item for item in self.missing if item.run_id in keys]
        outcomes = map_concurrently(lambda i: _read_outcome(store, i, keys[i.run_id]), started)
        self.solved |= {i: v for i, v in zip(started, outcomes, strict=True) if v is not None}


def _read_outcome(store: Store, item: WorkItem, keys: Sequence[str]) -> bool | None:
    """Whether a run solved its task, or a champion scales; None if the item is unfinished."""
    try:
        record = RunRecord.read(store, item.run_id, keys)
    except InputError:
        return None  # damaged: its worker reports that, and the other runs continue
    if record is None or record.result is None:
        return None
    if not item.scale:
        return record.result.solved
    score = get_stored_score(record, item.scale)
    return None if score is None else score.value >= PASS_THRESHOLD
