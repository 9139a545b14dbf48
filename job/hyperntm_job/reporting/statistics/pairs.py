"""Comparing two groups of runs by each measure, or finding why they cannot be compared."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.reporting.statistics import costs
from hyperntm_job.reporting.statistics.columns import (
    find_finished,
    list_runs,
    number_combinations,
    number_values,
)
from hyperntm_job.reporting.statistics.effects import Design
from hyperntm_job.reporting.statistics.groups import (
    Run,
    has_target,
    partition,
)
from hyperntm_job.reporting.statistics.matching import Matching, build_cells, match_cells
from hyperntm_job.runs.samples import get_search_id

type Row = dict[str, Any]

COLUMNS = (
    *("a", "b", "measure", "test", "runs_a", "runs_b", "value_a", "value_b", "effect"),
    *("effect_size", "effect_low", "effect_high", "p_value", "p_unadjusted", "strata"),
    *("matched_on", "also_differ_in", "unmatched", "unfinished", "note"),
)


class Treatment(NamedTuple):
    label: Any
    values: dict[str, Any]  # of the keys that define it
    indices: np.ndarray  # of its runs in a table


def _select_planned_runs(table: RunTable, groups: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each group's indices, with one for each search: that of the most common budget.

    Users extend the runs that are unsolved, so a search's largest budget depends on its outcome.
    """
    run_ids, budgets = table.columns["run_id"], table.columns["budget"]
    is_finished = find_finished(table).tolist()
    suffixes = [run_id.partition("-")[2] for run_id in run_ids]  # the budget, and `--no-stop`
    counts = Counter(dict(compress(zip(run_ids, suffixes, strict=True), is_finished)).values())

    def get_rank(index: int) -> tuple:
        return is_finished[index], counts[suffixes[index]], budgets[index], suffixes[index]

    parts = (partition(group.tolist(), lambda i: get_search_id(run_ids[i])) for group in groups)
    return [np.array([max(repeats, key=get_rank) for repeats in part.values()]) for part in parts]


class SampleTable:
    """The runs of all treatments as arrays, so that a pair costs no loop over its runs."""

    def __init__(
        self, table: RunTable, treatments: Sequence[Treatment], measures: Sequence[str]
    ) -> None:
        self._treatments, self._measures, columns = treatments, measures, table.columns
        searches = number_values([*map(get_search_id, columns["run_id"])])
        groups = [treatment.indices for treatment in treatments]
        if searches.max() + 1 < len(table):
            groups = _select_planned_runs(table, groups)
        rows, sizes = np.concatenate(groups), [*map(len, groups)]
        self._searches, self._starts = searches[rows], np.cumsum([0, *sizes]).tolist()
        hashes, lineages, parents, tasks, seeds = (
            number_values(columns[name])[rows]
            for name in ("settings_hash", "lineage", "parent", "task", "seed")
        )
        group_numbers = np.repeat(np.arange(len(groups)), sizes)
        self._cell_positions, first_indices = number_combinations(
            group_numbers, hashes, lineages, parents
        )
        self._first_runs = list_runs(table, rows[first_indices])
        cells = build_cells(self._first_runs, treatments[0].values)
        bounds = group_numbers[first_indices].searchsorted(range(len(groups) + 1)).tolist()
        self._cells = [cells[start:stop] for start, stop in pairwise(bounds)]
        self._is_finished = find_finished(table)[rows]
        self._is_solved = np.array(columns["solved"], bool)[rows]
        self._lessons = number_values(columns["lesson"])[rows]
        self._seeds = number_combinations(seeds, tasks)[0] if tasks.any() else seeds
        self._parents = self._seeds.max() + 1 + parents
        self._values = {
            measure: costs.list_costs(table, measure)[rows]
            if measure in costs.COST_COLUMNS
            else np.array(columns[measure], float)[rows]
            for measure in measures
        }

    def compare_pair(self, first: int, second: int) -> Iterator[Row]:
        a, b = self._treatments[first], self._treatments[second]
        keys = [key for key, value in a.values.items() if value != b.values[key]]
        matching = match_cells(self._cells[first], self._cells[second], keys)
        ranges = [np.arange(*self._starts[index : index + 2]) for index in (first, second)]
        indices = np.concatenate(ranges)
        is_first = np.arange(len(indices)) < len(ranges[0])
        cell_strata = np.full(len(self._first_runs), -1)
        cell_strata[list(matching.strata)] = list(matching.strata.values())
        positions = self._cell_positions[indices]
        strata = cell_strata[positions]
        is_clustered_by_parent = np.isin(positions, matching.clustered_by_parent)
        clusters = np.where(is_clustered_by_parent, self._parents[indices], self._seeds[indices])
        is_finished = self._is_finished[indices]
        obstacle = self._find_obstacle(indices, matching, keys)
        designs: dict[bytes, Design] = {}
        for measure in self._measures:
            is_known = is_finished & ~np.isnan(self._values[measure][indices])
            usable = np.flatnonzero(is_known & (strata >= 0))
            if (key := usable.tobytes()) not in designs:
                designs[key] = Design(is_first[usable], strata[usable], clusters[usable])
            design = designs[key]
            counted = design.is_first if len(design.indices) else is_first[is_known]
            row = dict.fromkeys(COLUMNS) | {
                "a": a.label,
                "b": b.label,
                "measure": measure,
                "test": _get_test_name(measure, design),
                "runs_a": int(counted.sum()),
                "runs_b": int((~counted).sum()),
                "effect": "difference" if measure == "solved" else "wins",
                "strata": design.stratum_count,
                "matched_on": ", ".join(sorted(matching.matched_keys)),
                "also_differ_in": ", ".join(sorted(matching.differing_keys)),
                "unmatched": int(is_known.sum()) - len(counted),
                "unfinished": int((~is_finished).sum()),
            }
            kept = indices[usable[design.indices]]
            note = obstacle or _find_sample_obstacle(measure, design, row)
            note = note or self._find_measure_obstacle(measure, matching, kept, design.is_first)
            yield row | ({"note": note} if note else self._measure_effect(measure, design, kept))

    def _find_obstacle(self, indices: np.ndarray, matching: Matching, keys: list[str]) -> str:
        """Why no measure of two treatments can be tested, or ""."""
        if np.bincount(self._searches[indices]).max() > 1:
            return "the groups share a search, so they are not independent"
        if matching.strata:
            return ""
        names = sorted(matching.differing_keys)
        if "task" in names or "task_hash" in names:
            return "the groups have no task in common"
        return (
            f"the groups also differ in {', '.join(names)}; narrow them with --where, or compare"
            f" whole configurations with --by {','.join([*keys, *names])}"
        )

    def _find_measure_obstacle(
        self, measure: str, matching: Matching, kept: np.ndarray, is_first: np.ndarray
    ) -> str:
        """Why `measure` does not have one meaning for the runs at the indices `kept`, or ""."""
        groups = [self._list_first_runs(kept[mask]) for mask in (is_first, ~is_first)]
        if _differ_between_groups(groups, lambda run: run["settings"].stored.get("lessons", "")):
            return "the groups have different lessons, so their errors and targets differ"
        if measure in costs.COST_COLUMNS:
            return "" if self._is_solved[kept].any() else "no run is solved"
        if matching.has_unequal_budgets:
            return "the budgets differ; choose one with --where budget=N, or add budget to --by"
        if measure == "solved":
            return "" if any(map(has_target, chain(*groups))) else "there is no target"
        if _differ_between_groups(groups, _get_scale):
            return "the scores are on different scales, since the task or scoring differs"
        if measure == "error" and np.ptp(self._lessons[kept]):
            return "the errors are those of different lessons"
        return ""

    def _list_first_runs(self, indices: np.ndarray) -> list[Run]:
        """One run from each cell of the runs at `indices`."""
        positions = np.flatnonzero(np.bincount(self._cell_positions[indices]))
        return [self._first_runs[position] for position in positions.tolist()]

    def _measure_effect(self, measure: str, design: Design, kept: np.ndarray) -> Row:
        values, is_solved = self._values[measure][kept], self._is_solved[kept]
        summaries: Sequence[float | None]
        if measure in costs.COST_COLUMNS:
            summaries = [
                costs.estimate_median_cost(values[mask], is_solved[mask], design.weights[mask])
                for mask in (design.is_first, ~design.is_first)
            ]
            values = -costs.censor_at_horizon(values, is_solved, design.strata)
        elif measure != "solved" and len(set(map(_get_scale, self._list_first_runs(kept)))) > 1:
            summaries = None, None  # a mean over several scales has no meaning
        else:
            summaries = design.compute_means(values)
        row: Row = dict(zip(("value_a", "value_b"), summaries, strict=True))
        if min(design.unit_counts) < 2:
            return row | {"note": "a test needs at least 2 independent runs in each group"}
        if measure == "solved":
            effect = design.compare_rates(values)
        else:
            effect = design.compare_ranks(-values if measure == "error" else values)
        keys = "effect_size", "effect_low", "effect_high", "p_unadjusted"
        note = "runs of a group that share a seed or a parent count as one" * design.is_clustered
        return row | dict(zip(keys, effect, strict=True)) | {"note": note or None}


def _find_sample_obstacle(measure: str, design: Design, row: Row) -> str:
    if len(design.indices):
        return ""
    if not row["runs_a"] or not row["runs_b"]:
        return "a group has no finished run" + f" with {measure}" * (measure != "solved")
    return "the groups have no finished runs with matching settings and seeds"


def _differ_between_groups(groups: Sequence[list[Run]], key: Callable[[Run], Hashable]) -> bool:
    return len({frozenset(map(key, runs)) for runs in groups}) > 1


def _get_scale(run: Run) -> tuple:
    return run["task"], run["settings"].stored.get("scoring", "bit")


def _get_test_name(measure: str, design: Design) -> str:
    if measure == "solved" and not design.is_clustered:
        return "cochran-mantel-haenszel" if design.stratum_count > 1 else "fisher"
    if design.is_clustered:
        return "cluster-permutation"
    return "van-elteren" if design.stratum_count > 1 else "mann-whitney"
