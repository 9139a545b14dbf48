"""Matching the runs of two groups into strata that agree in everything but the compared keys."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hyperntm_job.reporting.statistics.groups import Run, partition

# Each of these keys names a whole configuration, so other settings may change with it.
CONFIGURATION_KEYS = frozenset(
    """algorithm encoding env experiment kind lineage model parent recipe stage study tag
    tags task""".split()
)
ORIGIN = "lineage"  # here, that of a run's starting genome

_TASK_KEYS = ("task", "task_hash", "env", "bits")


class Cell(NamedTuple):
    """The runs of a group that differ only in their seeds."""

    position: int  # among all cells
    settings: Mapping[str, Hashable]  # those that differ between any two cells
    budget: int
    parent: str | None


@dataclass
class Matching:
    strata: dict[int, int] = field(default_factory=dict)  # by cell position; none if unmatched
    clustered_by_parent: list[int] = field(default_factory=list)  # cell positions
    stratum_count: int = 0
    matched_keys: set[str] = field(default_factory=set)  # that differ between strata
    differing_keys: set[str] = field(default_factory=set)  # that differ within strata
    has_unequal_budgets: bool = False  # that are not part of the comparison


def build_cells(first_runs: Sequence[Run], keys: Collection[str]) -> list[Cell]:
    """The cell of each run in `first_runs`, for a comparison by `keys`."""
    by_hash = {run["settings_hash"]: run["settings"].stored for run in first_runs}
    reference = next(iter(by_hash.values()))
    varying = {"task_hash"}
    for stored in by_hash.values():
        varying.update(key for key, value in stored.items() if value != reference.get(key))
        varying.update(reference.keys() - stored.keys())
    varying -= {*keys, "budget"}
    # The part of a user's task's hash after the hyphen depends on its size and options.
    is_resized = any(key == "bits" or key.startswith("options.") for key in keys)
    cells = []
    for position, run in enumerate(first_runs):
        stored = run["settings"].stored
        settings = {key: repr(stored.get(key)) for key in varying}
        if is_resized and "task_hash" in varying:
            settings["task_hash"] = stored["task_hash"].partition("-")[0]
        if ORIGIN not in keys:
            settings[ORIGIN] = run["lineage"].rpartition(" -> ")[0]
        cells.append(Cell(position, settings, run["budget"], run["parent"]))
    return cells


def match_cells(first: Sequence[Cell], second: Sequence[Cell], keys: Collection[str]) -> Matching:
    """The strata of two groups that differ in `keys`.

    A stratum has one task, and one value of every other setting. If `keys` name configurations,
    a setting that has one value in each group is part of the configuration, and may differ.
    """
    matching, names = Matching(), list(first[0].settings)
    is_configuration = not CONFIGURATION_KEYS.isdisjoint(keys)
    task_keys = [] if {"task", "env"} & set(keys) else list(filter(_defines_task, names))
    matched_values = set()
    for task_cells in _pair_cells(first, second, task_keys):
        exempt = _list_group_constants(*task_cells, names) if is_configuration else set()
        matching.differing_keys |= exempt
        for cells in _pair_cells(*task_cells, [name for name in names if name not in exempt]):
            matched_values |= {
                item for item in cells[0][0].settings.items() if item[0] not in exempt
            }
            _add_strata(matching, *cells, "budget" in keys, is_configuration)
    counts = partition(matched_values, lambda item: item[0])
    matching.matched_keys |= {name for name, values in counts.items() if len(values) > 1}
    if not matching.strata:
        matching.differing_keys = _list_obstacles(first, second, task_keys, names)
    return matching


def _add_strata(
    matching: Matching,
    first: Sequence[Cell],
    second: Sequence[Cell],
    compares_budgets: bool,
    is_configuration: bool,
) -> None:
    """Split cells with equal settings by budget and by parent, if both groups have the same ones.

    Otherwise a budget may depend on the outcome, as under `--max-seconds`, and must define no
    stratum; and the runs of one parent are not independent samples of their group.
    """
    budgets = [{cell.budget for cell in cells} for cells in (first, second)]
    parents = [{cell.parent for cell in cells} for cells in (first, second)]
    splits_budgets, splits_parents = budgets[0] == budgets[1], parents[0] == parents[1]
    if splits_budgets and len(budgets[0]) > 1:
        matching.matched_keys.add("budget")
    elif not splits_budgets and not compares_budgets:
        matching.differing_keys.add("budget")
        matching.has_unequal_budgets |= not is_configuration or max(map(len, budgets)) > 1
    if splits_parents and len(parents[0]) > 1:
        matching.matched_keys.add("parent")
    for cells, cell_parents in zip((first, second), parents, strict=True):
        if not splits_parents and len(cell_parents) > 1:
            matching.clustered_by_parent += [cell.position for cell in cells if cell.parent]
    strata: dict[tuple, int] = {}
    for cell in (*first, *second):
        key = splits_budgets and cell.budget, splits_parents and cell.parent
        matching.strata[cell.position] = matching.stratum_count + strata.setdefault(
            key, len(strata)
        )
    matching.stratum_count += len(strata)


def _pair_cells(
    first: Sequence[Cell], second: Sequence[Cell], names: Sequence[str]
) -> list[tuple[list[Cell], list[Cell]]]:
    """For each combination of the settings `names` that both groups have, their cells."""
    first_parts, second_parts = (
        partition(cells, lambda cell: tuple(map(cell.settings.get, names)))
        for cells in (first, second)
    )
    return [(cells, second_parts[key]) for key, cells in first_parts.items() if key in second_parts]


def _list_group_constants(
    first: Sequence[Cell], second: Sequence[Cell], names: Sequence[str]
) -> set[str]:
    """The settings that have one value in `first` and another in `second`."""
    values = ((name, _list_values(first, name), _list_values(second, name)) for name in names)
    return {name for name, a, b in values if len(a) == len(b) == 1 and a != b}


def _list_obstacles(
    first: Sequence[Cell], second: Sequence[Cell], task_keys: Sequence[str], names: Sequence[str]
) -> set[str]:
    """The settings that keep two groups from sharing a stratum."""
    candidates = names if _pair_cells(first, second, task_keys) else task_keys
    values = {n: (_list_values(first, n), _list_values(second, n)) for n in candidates}
    disjoint = {name for name, (a, b) in values.items() if a.isdisjoint(b)}
    obstacles = disjoint or {name for name, (a, b) in values.items() if len(a | b) > 1}
    return {"task"} if "task" in obstacles else obstacles


def _list_values(cells: Sequence[Cell], name: str) -> set[Hashable]:
    return {cell.settings[name] for cell in cells}


def _defines_task(name: str) -> bool:
    return name in _TASK_KEYS or name.startswith("options.")
