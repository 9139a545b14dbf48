"""`hyperntm curves`."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

lazy import numpy as np

from hyperntm.validation.errors import InputError
from hyperntm_job.cli import options
from hyperntm_job.cli.columns import Columns, choose_format, print_columns
from hyperntm_job.cli.runs import format_settings
from hyperntm_job.runtime.threads import THREAD_COUNT, map_concurrently
lazy from hyperntm_job.recovery.progress import RunCurve, load_curve
lazy from hyperntm_job.registry import Condition, RunTable
lazy from hyperntm_job.registry.view import STAGE_KEYS
lazy from hyperntm_job.run_types import get_run_type
lazy from hyperntm_job.runs.curve import COUNT_COLUMNS, EVOLUTION_COLUMNS, TRAINING_COLUMNS
lazy from hyperntm_job.runs.record import RunRecord
lazy from hyperntm_job.store import Store
lazy from hyperntm_job.studies.refresh import open_existing_registry, refresh_index
lazy from hyperntm_job.studies.run_finder import RunFinder

log = logging.getLogger(__name__)

_IDENTITY_COLUMNS = ("recipe", "task", "model", "bits", "budget", "lineage")


def print_curves(
    runs: options.RunsArgument = None,
    where: options.WhereOption = None,
    columns: options.ColumnsOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
    as_csv: options.CsvFlag = False,
) -> None:
    """Print learning curves, one row for each step, including those of unfinished runs."""
    output_format, keys = choose_format(as_json, as_csv), options.split_keys(columns)
    conditions = [*map(Condition.parse, where or ())]
    registry = open_existing_registry(store, db)
    if runs:
        run_ids = map(RunFinder(registry.store).resolve_id, runs)
        conditions.append(Condition.one_of("run_id", *run_ids))
    refresh_index(registry)
    table = registry.read_run_table(conditions, with_stages=not set(keys).isdisjoint(STAGE_KEYS))
    measures = _list_measures(table)
    if not keys:
        differing = (name for name in _IDENTITY_COLUMNS if len(set(table.columns[name])) > 1)
        keys = ["seed", *differing, *table.list_differing_settings()]
    # A curve's own column wins over the run's of the same name, such as its final `fitness`.
    keys = [key for key in keys if key not in ("run_id", "finished", *measures)]
    labels = {key: table.get_column(key) for key in ("run_id", *keys)}
    if output_format == "table":
        labels |= format_settings(table, keys)
    chunks = _iterate_curves(registry.store, labels, measures)
    print_columns(["run_id", "finished", *keys, *measures], chunks, output_format)


def _list_measures(table: RunTable) -> list[str]:
    has_genomes = {get_run_type(kind).has_genomes for kind in set(table.columns["kind"])}
    names = EVOLUTION_COLUMNS * (has_genomes != {False}) + TRAINING_COLUMNS * (False in has_genomes)
    return list(dict.fromkeys(names))


def _iterate_curves(store: Store, labels: Columns, measures: Sequence[str]) -> Iterator[Columns]:
    """Each run's `measures`, beside its values of `labels`. Few curves are in memory at once."""

    def load(index: int) -> RunCurve | None:
        run_id = labels["run_id"][index]
        try:
            record = RunRecord.read(store, run_id)
            return load_curve(record) if record else None
        except InputError as error:
            log.warning("skipping run %s: %s", run_id, error)
            return None

    for indices in batched(range(len(labels["run_id"])), THREAD_COUNT, strict=False):
        for index, curve in zip(indices, map_concurrently(load, indices), strict=True):
            if curve:
                row = {key: values[index] for key, values in labels.items()}
                row["finished"], row_count = curve.is_finished, len(curve.columns["step"])
                chunk = {name: _to_list(name, curve.columns[name]) for name in measures}
                yield chunk | {key: [value] * row_count for key, value in row.items()}


def _to_list(name: str, values: np.ndarray) -> list[Any]:
    is_finite = np.isfinite(values)
    numbers = np.where(is_finite, values, 0).astype(int if name in COUNT_COLUMNS else float)
    return list(np.where(is_finite, numbers, np.array(None)).tolist())
