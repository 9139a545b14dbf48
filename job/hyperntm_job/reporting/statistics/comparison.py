"""Comparing groups of runs in pairs: one row for each pair and measure."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm_job.registry.conditions import TAG_KEY
from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.reporting.statistics import costs
from hyperntm_job.reporting.statistics.columns import list_runs, number_combinations, number_values
from hyperntm_job.reporting.statistics.groups import (
    format_assignments,
    get_value,
    partition_by_keys,
)
from hyperntm_job.reporting.statistics.pairs import Row, SampleTable, Treatment
from hyperntm_job.reporting.statistics.permutation import adjust_by_holm
from hyperntm_job.run_types.training import TRAINING

SCORES = ("testing", "fitness", "generalisation", "error")
MEASURES = ("solved", *SCORES, *costs.COST_COLUMNS)
OUTCOME_KEYS = frozenset(
    (*MEASURES, "status", "solved_at", "search_cpu_seconds", "lesson", "note", "champion")
)
MAX_GROUPS = 1000
MAX_ALL_PAIRS = 10  # more groups than this are each compared with the first


def compare_by_keys(
    table: RunTable, keys: Sequence[str], measures: Sequence[str] = ()
) -> list[Row]:
    """Compare the groups that `keys` define, with Holm's correction over all rows.

    Raises:
        InputError: A key or measure is unknown, a key is an outcome, or there are too many groups.
    """
    check_names(keys, measures)
    names = {"settings_hash", *("tags" if key == TAG_KEY else key for key in keys)}
    columns = [number_values(values) for name, values in table.columns.items() if name in names]
    numbers, first_indices = number_combinations(*columns)
    distinct_runs = [
        {**run, "position": n} for n, run in enumerate(list_runs(table, first_indices))
    ]
    if len(parts := partition_by_keys(distinct_runs, keys, is_sorted=True)) > MAX_GROUPS:
        raise InputError(
            f"--by {','.join(keys)} gives {len(parts):,} groups, and the limit is"
            f" {MAX_GROUPS:,}; narrow the runs with --where"
        )
    indices = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
    treatments = []
    for part in parts:
        values = {key: get_value(part[0], key) for key in keys}
        label = values[keys[0]] if len(keys) == 1 else format_assignments(values, keys)
        members = np.concatenate([indices[run["position"]] for run in part])
        treatments.append(Treatment(label, values, members))
    return add_adjusted_p(compare_treatments(table, treatments, measures))


def check_names(keys: Sequence[str], measures: Sequence[str]) -> None:
    """Raises `InputError` if one of `keys` is an outcome, or one of `measures` is unknown."""
    for measure in set(measures) - set(MEASURES):
        raise build_unknown_name_error("measure", measure, MEASURES)
    for key in OUTCOME_KEYS.intersection(keys):
        hint = "; the setting is named budget" * (key in ("generations", "steps"))
        raise InputError(f"--by takes a setting or a label, but {key} is an outcome{hint}")


def _list_default_measures(table: RunTable) -> list[str]:
    """The solve rate, the held-out score, and a cost that all of the runs count."""
    kinds = set(table.columns["kind"])
    if kinds == {TRAINING.kind}:
        return ["solved", "error", "steps"]
    if TRAINING.kind in kinds:
        return ["solved", "testing", "error", "cpu_seconds"]
    return ["solved", "testing", "evaluations"]


def compare_treatments(
    table: RunTable, treatments: Sequence[Treatment], measures: Sequence[str] = ()
) -> list[Row]:
    """The rows of `pairs.COLUMNS`, with `p_value` still None."""
    if len(treatments) < 2:
        return []
    samples = SampleTable(table, treatments, measures or _list_default_measures(table))
    indices = range(len(treatments))
    is_small = len(treatments) <= MAX_ALL_PAIRS
    pairs = combinations(indices, 2) if is_small else ((0, index) for index in indices[1:])
    rows = [row for pair in pairs for row in samples.compare_pair(*pair)]
    if measures or len(set(table.columns["kind"])) == 1:
        return rows
    # An evolved run has no `error`, and a trained one no `testing`.
    return [r for r in rows if r["measure"] not in SCORES or (r["runs_a"] and r["runs_b"])]


def add_adjusted_p(rows: Sequence[Row]) -> list[Row]:
    adjusted = adjust_by_holm([row["p_unadjusted"] for row in rows])
    return [row | {"p_value": p} for row, p in zip(rows, adjusted, strict=True)]
