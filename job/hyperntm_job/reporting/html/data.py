"""The data that the sections of a report use."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from hyperntm.validation.errors import InputError
from hyperntm_job.recovery.progress import load_curve
from hyperntm_job.registry import Registry
from hyperntm_job.reporting.figures.curves import Curve
from hyperntm_job.reporting.figures.treatments import assign_styles
from hyperntm_job.reporting.statistics import selection
from hyperntm_job.reporting.statistics.groups import (
    Group,
    Run,
    format_assignments,
    get_value,
    group_equivalent_runs,
    partition,
    partition_by_keys,
)
from hyperntm_job.reporting.tabular import format_bits
from hyperntm_job.run_types import get_run_type
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.samples import select_samples
from hyperntm_job.runtime.threads import map_concurrently
from hyperntm_job.studies.manifest import StudyRepository, list_study_names

log = logging.getLogger(__name__)

MAX_UNFINISHED = 1000  # runs whose checkpoints are read


class ReportData:
    """`evolved` and `trained` hold the groups of the tables and charts.

    Args:
        runs: With a row for each stage of a run.
        keys: Pool the runs of a task and size that agree in these. By default, equivalent runs.
        measures: What the comparisons test; by default as in `hyperntm compare`.
        lengths: Where accuracy is measured, in ascending order; by default the task's.
    """

    def __init__(
        self,
        registry: Registry,
        study: str | None,
        runs: Sequence[Run],
        keys: Sequence[str] = (),
        measures: Sequence[str] = (),
        lengths: Sequence[int] = (),
    ) -> None:
        self.store, self.registry, self.study = registry.store, registry, study
        self.keys, self.measures, self.lengths = keys, measures, lengths
        self._curves: dict[str, Curve | None] = {}
        runs = self._add_progress(runs)
        self.stage_runs, self.runs = runs, list({run["run_id"]: run for run in runs}.values())
        self.samples = select_samples(self.runs)
        self.equivalent_groups = group_equivalent_runs(runs)
        _label_treatments(self.equivalent_groups)
        groups = _pool_runs(runs, keys) if keys else self.equivalent_groups
        self.evolved = [group for group in groups if is_evolved(group)]
        self.trained = [group for group in groups if not is_evolved(group)]
        # The hues repeat, so those of one section are consecutive.
        by_section = sorted(self.evolved, key=lambda group: bool(format_origin(group)))
        self.styles = assign_styles(by_section + self.trained)

    @cached_property
    def runs_by_id(self) -> dict[str, Run]:
        """The runs and their ancestors, by id."""
        return selection.read_with_ancestors(self.registry, self.runs, self.study)

    @cached_property
    def scaling(self) -> dict[str, dict[int, float | None]]:
        return self.registry.read_scaling_scores()

    def load_curves(self, runs: Iterable[Run]) -> dict[str, Curve]:
        """By run id. An unfinished run's ends at its latest checkpoint."""

        def load_columns(run_id: str) -> Curve | None:
            try:
                record = RunRecord.read(self.store, run_id)
                return load_curve(record).columns if record else None
            except InputError as error:
                log.warning("omitting the curve of run %s: %s", run_id, error)
                return None

        run_ids = [run["run_id"] for run in runs]
        missing = sorted(set(run_ids) - self._curves.keys())
        self._curves |= zip(missing, map_concurrently(load_columns, missing), strict=True)
        curves = ((run_id, self._curves[run_id]) for run_id in run_ids)
        return {run_id: curve for run_id, curve in curves if curve and len(curve["step"])}

    def _add_progress(self, runs: Sequence[Run]) -> list[Run]:
        """`runs`, with the cost and best fitness of each unfinished one taken from its curve."""
        unfinished = (run for run in runs if run["status"] not in ("pending", "finished"))
        curves = self.load_curves(islice(unfinished, MAX_UNFINISHED))
        return [
            {**run, **_get_progress(run, curves[run["run_id"]])} if run["run_id"] in curves else run
            for run in runs
        ]

    def list_stages_without_runs(self) -> list[str]:
        """The stages that have not started, or that had no champion to start from."""
        if self.study is None or self.study not in list_study_names(self.store):
            return []
        outline = StudyRepository(self.store, self.study).read_outline()
        indexed = self.registry.read_stages()
        return [stage for stage in outline if (self.study, stage) not in indexed]

    def list_ancestry(self, run: Run) -> list[Run]:
        """A run and its known ancestors, from the run back to the root."""
        ancestry = [run]
        while (parent := self.runs_by_id.get(ancestry[-1]["parent"])) and parent not in ancestry:
            ancestry.append(parent)
        return ancestry


def format_origin(group: Group) -> str:
    """The lineage of a group's starting genomes, or "" if it has none."""
    return _get_origin(group.runs[0]).replace("->", "→")


def is_evolved(group: Group) -> bool:
    return get_run_type(group.runs[0]["kind"]).has_genomes


def _get_progress(run: Run, curve: Curve) -> dict[str, float]:
    values = {
        "steps": curve["step"][-1],
        "generations": curve["step"][-1] if get_run_type(run["kind"]).has_genomes else np.nan,
        "evaluations": curve["evaluations"][-1],
    }
    progress: dict[str, float] = {k: int(v) for k, v in values.items() if np.isfinite(v)}
    values = {"search_cpu_seconds": curve["cpu_seconds"][-1], "fitness": curve["fitness"].max()}
    return progress | {key: float(value) for key, value in values.items() if np.isfinite(value)}


def _get_origin(run: Run) -> str:
    return run["lineage"].rpartition(" -> ")[0]


def _format_panel(run: Run, has_size: bool = True) -> str:
    return run["task"] + (f", {format_bits(run['bits'])}" if has_size and run["bits"] else "")


def _pool_runs(runs: Sequence[Run], keys: Sequence[str]) -> list[Group]:
    """A group for each value of `keys`, and in it each kind of run, task, size and origin."""
    groups, has_both_kinds = [], len({run["kind"] for run in runs}) > 1
    for part in partition_by_keys(runs, keys, is_sorted=True):
        values = {key: get_value(part[0], key) for key in keys}
        for members in partition(part, lambda r: (r["kind"], r["task"], r["lineage"])).values():
            group = Group(
                select_samples(members), panel=_format_panel(members[0], "bits" not in keys)
            )
            group.labels = [format_assignments(values, [key]) for key in keys]
            if has_both_kinds and {"kind", "model"}.isdisjoint(keys):
                group.labels.append("evolved" if is_evolved(group) else "trained")
            if format_origin(group) and "lineage" not in keys:
                group.labels.append(f"from {format_origin(group)}")
            groups.append(group)
    return groups


def _label_treatments(groups: Sequence[Group]) -> None:
    """Give the shortest labels that differ within each task and size."""
    studies = {group["study"] for group in groups}
    stages = partition(groups, lambda group: (group["study"], group["stage"]))
    for (study, stage), members in stages.items():
        recipes = {group.runs[0]["recipe"] for group in members}
        for group in members:
            first, is_sweep = group.runs[0], len(stages) == 1 and group.variant
            assignments = re.split(r", (?=[\w.]+=)", group.variant)
            if any(
                key.startswith("options.") for key in group.variant_keys
            ):  # they change the hash
                assignments = [text for text in assignments if not text.startswith("task_hash=")]
            labels = [
                study if len(studies) > 1 else None,
                None if is_sweep else stage,
                first["recipe"] if len(recipes) > 1 or not (stage or is_sweep) else None,
                None if is_evolved(group) else first["model"].upper(),
                format_origin(group) and f"from {format_origin(group)}",
                *assignments,
            ]
            group.labels, group.panel = list(filter(None, labels)), _format_panel(first)
    transfers = [group for group in groups if format_origin(group)]
    kinds = Counter((group.panel, format_origin(group)) for group in transfers)
    if set(kinds.values()) == {1}:
        for group in transfers:
            group.labels = [f"from {format_origin(group)}"]
