"""Selecting the registry's rows for statistics."""

from collections.abc import Sequence
from itertools import batched

from hyperntm.validation.errors import InputError
from hyperntm_job.registry import Condition, RegistryReader
from hyperntm_job.registry.database import RUN_IDS_PER_QUERY
from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.registry.view import STAGE_KEYS
from hyperntm_job.reporting.statistics.groups import Run

# Columns that a comparison reads only on request.
_OPTIONAL_COLUMNS = {
    "champion",
    "experiment",
    "fitness",
    "generalisation",
    "generations",
    "note",
    "updated_at",
}


def select_runs(registry: RegistryReader, study: str | None, where: Sequence[str]) -> list[Run]:
    """The runs in the order of their stages. One that is in several stages comes once for each."""
    if study is not None:
        _check_study(registry, study)
    runs = registry.list_stage_runs(study, [Condition.parse(text) for text in where])
    settings = registry.read_settings()
    for run in runs:
        run["settings"] = settings[run["settings_hash"]]
    return sorted(runs, key=_get_sort_key)


def select_table(
    registry: RegistryReader, study: str | None, where: Sequence[str], names: Sequence[str]
) -> RunTable | None:
    """The runs of `select_runs` as columns, in any order; None if there are none.

    `names` are the keys and measures to compare. Unless one is `study` or `stage`, a run comes
    once, which is faster.
    """
    conditions = [Condition.parse(text) for text in where]
    if study is not None:
        _check_study(registry, study)
        conditions.append(Condition.one_of("study", study))
    if not set(names).isdisjoint(STAGE_KEYS):
        if not (rows := registry.list_stage_runs(None, conditions)):
            return None
        columns = zip(*map(dict.values, rows), strict=True)
        return RunTable(dict(zip(rows[0], columns, strict=True)), registry.read_settings())
    return registry.read_run_table(conditions, omitted=_OPTIONAL_COLUMNS - set(names)) or None


def read_with_ancestors(
    registry: RegistryReader, runs: Sequence[Run], study: str | None
) -> dict[str, Run]:
    """The runs by id, and their known ancestors, with the ancestry that `study` gives them."""
    known, settings = {run["run_id"]: run for run in runs}, registry.read_settings()
    while missing := sorted({run["parent"] for run in runs if run["parent"]} - known.keys()):
        rows: dict[str, dict] = {}
        for ids in batched(missing, RUN_IDS_PER_QUERY, strict=False):
            conditions = [Condition.one_of("run_id", *ids)]
            members = [] if study is None else registry.list_stage_runs(study, conditions)
            rows |= {row["run_id"]: row for row in registry.list_runs(conditions) + members}
        runs = [row | {"settings": settings[row["settings_hash"]]} for row in rows.values()]
        known |= {run["run_id"]: run for run in runs}
    return known


def _check_study(registry: RegistryReader, study: str) -> None:
    if study not in (known := sorted({name for name, _ in registry.read_stages()})):
        hint = f"the known ones are {', '.join(known)}" if known else "none has been run here"
        raise InputError(f"unknown study {study!r}; {hint}")


def _get_sort_key(run: Run) -> tuple:
    stage = run["study"] or "", run["position"] or 0, run["stage"] or ""
    kind = run["task"], run["recipe"], run["model"] or "", run["bits"] or 0
    return *stage, *kind, len(run["lineage"]), run["lineage"], run["seed"], run["run_id"]
