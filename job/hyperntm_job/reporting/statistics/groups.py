"""Groups of runs, and their summary statistics."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hyperntm_job.registry.conditions import TAG_KEY
from hyperntm_job.registry.settings import FlatSettings, check_key
from hyperntm_job.runs.samples import select_samples
lazy from hyperntm.config.settings import PASS_THRESHOLD

# A row of the registry, with its `study`, `stage` and `settings`, which is a `FlatSettings`.
Run = Mapping[str, Any]

IDENTITY = ("study", "stage", "recipe", "task", "model", "bits", "lineage")
Z_95 = 1.959963984540054


@dataclass
class Group:
    runs: Sequence[Run]
    variant: str = ""  # the settings that distinguish it from groups with equal `IDENTITY`
    variant_keys: Sequence[str] = ()
    labels: Sequence[str] = ()  # of its treatment, which groups of other sizes share
    panel: str = ""  # its task and size

    @property
    def name(self) -> str:
        return ", ".join(self.labels)

    @property
    def has_returns(self) -> bool:
        """Whether its scores are an environment's returns, of any sign and size."""
        return "spaces" in self.runs[0]["settings"].stored

    @cached_property
    def has_target(self) -> bool:
        return any(map(has_target, self.runs))

    def __getitem__(self, key: str) -> Any:
        """The value that all its runs share, or None if they differ."""
        first = get_value(self.runs[0], key)
        return first if all(get_value(run, key) == first for run in self.runs[1:]) else None

    @cached_property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run["status"] == "finished"]

    @cached_property
    def solved(self) -> list[Run]:
        return [run for run in self.finished if run["solved"]]

    def list_values(self, key: str) -> list[float]:
        return [run[key] for run in self.finished if run[key] is not None]

    @cached_property
    def summary(self) -> dict[str, Any]:
        runs, solved = len(self.runs), len(self.solved)
        incomplete_count = runs - len(self.finished)
        failed = sum(run["status"] == "failed" for run in self.runs)
        has_long_test = self.list_values("generalisation") or not self.finished
        row = {key: self[key] for key in IDENTITY} | {
            "variant": self.variant,
            "runs": runs,
            "solved": solved,
            "unsolved": len(self.finished) - solved,
            "unfinished": incomplete_count - failed,
            "failed": failed,
            "generalise": sum(map(is_generalising, self.solved)) if has_long_test else None,
            "solve_rate": solved / runs,
            # The outcome of an unfinished run is unknown, so it widens the interval.
            "solve_rate_low": compute_wilson_interval(solved, runs)[0],
            "solve_rate_high": compute_wilson_interval(solved + incomplete_count, runs)[1],
        }
        for name, values in {
            "generations": [r["solved_at"] for r in self.solved if r["generations"] is not None],
            "steps": [run["solved_at"] for run in self.solved if run["generations"] is None],
            "fitness": self.list_values("fitness"),
            "testing": self.list_values("testing"),
            "error": self.list_values("error"),
        }.items():
            row[f"mean_{name}"], row[f"sd_{name}"] = compute_mean_and_sd(values)
        return row | {"search_cpu_seconds": math.fsum(self.list_values("search_cpu_seconds"))}


def group_equivalent_runs(runs: Iterable[Run]) -> list[Group]:
    """One group for each stage, settings and ancestry."""
    parts = partition(runs, lambda run: (run["study"], run["stage"], run["experiment"]))
    groups = [Group(part) for part in parts.values()]
    for peers in partition(groups, lambda group: _get_visible_identity(group.runs[0])).values():
        if len(peers) > 1:
            _assign_variants(peers)
    return groups


def group_by_keys(runs: Sequence[Run], keys: Sequence[str]) -> list[Group]:
    """One group for each combination of `keys`, with one run for each search in it."""
    return [Group(select_samples(part)) for part in partition_by_keys(runs, keys)]


def partition_by_keys(
    runs: Sequence[Run], keys: Sequence[str], is_sorted: bool = False
) -> list[list[Run]]:
    """The runs of each combination of `keys`, in their first runs' order or sorted by value.

    By `tag`, a run comes once for each of its tags.

    Raises:
        InputError: A key is neither a column nor a setting of any run.
    """
    if TAG_KEY in keys:
        runs = [{**run, TAG_KEY: tag} for run in runs for tag in run["tags"] or [None]]
    settings = {run["settings_hash"]: run["settings"] for run in runs}
    columns: list[Iterable] = []
    for key in keys if runs else ():
        check_key(key, runs[0].keys() - {"settings", "position"}, settings.values())
        if key in runs[0]:
            columns.append([run[key] for run in runs])
        else:
            by_hash = {h: _get_sort_key(each.get(key)) for h, each in settings.items()}
            columns.append([by_hash[run["settings_hash"]] for run in runs])
    parts = defaultdict(list)
    for values, run in zip(zip(*columns, strict=True), runs, strict=True):
        parts[values].append(run)
    order = sorted(parts, key=lambda values: [*map(_get_sort_key, values)]) if is_sorted else parts
    return [parts[values] for values in order]


def get_value(run: Run, key: str) -> Any:
    """A column, or else a setting, as in `--where`."""
    return run[key] if key in run else run["settings"].get(key)


def has_target(run: Run) -> bool:
    """False for an environment with no reward threshold, where no run counts as solved."""
    return run["settings"].stored["target"] is not None


def is_generalising(run: Run) -> bool:
    return bool(run["solved"]) and (run["generalisation"] or 0) >= PASS_THRESHOLD


def compute_wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% score interval of a proportion."""
    centre, scale = successes + Z_95**2 / 2, trials + Z_95**2
    margin = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4) / scale
    low, high = centre / scale - margin, centre / scale + margin
    return low if successes else 0.0, high if successes < trials else 1.0


def compute_mean_and_sd(values: Sequence[float]) -> tuple[float | None, float | None]:
    """With the sample deviation. `statistics.stdev` is too slow for thousands of groups."""
    if len(values) < 2:
        return float(values[0]) if values else None, None
    mean = math.fsum(values) / len(values)
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def partition[T, K](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items by their key, with keys and items in their original order."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return dict(parts)


def format_assignments(settings: FlatSettings | Mapping[str, Any], keys: Iterable[str]) -> str:
    """As KEY=VALUE pairs."""
    values = ((key, settings.get(key)) for key in keys)
    return ", ".join(f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in values)


def _get_sort_key(value: Any) -> tuple:
    """Hashable, and ordered across types: None, then numbers, then text, then lists."""
    match value:
        case tuple():  # a sort key already
            return value
        case None:
            return (0,)
        case int() | float():
            return 1, value
        case list():
            return 3, tuple(value)
    return 2, str(value)


def _get_visible_identity(run: Run) -> tuple:
    # An evolved run's `model` is its encoding, which tables leave to the variant.
    return *(run[key] for key in IDENTITY if key != "model"), run["settings"].stored.get("model")


def _assign_variants(peers: Sequence[Group]) -> None:
    settings = [group.runs[0]["settings"] for group in peers]
    all_keys = dict.fromkeys(key for each in settings for key in each.stored)
    keys = [k for k in all_keys if any(each.get(k) != settings[0].get(k) for each in settings)]
    variants = [format_assignments(each, keys) for each in settings]
    counts = Counter(variants)
    for group, variant in zip(peers, variants, strict=True):
        # Equal variants differ in their ancestors, or in the algorithm's version.
        suffix = f"experiment={group.runs[0]['experiment']}" if counts[variant] > 1 else ""
        group.variant, group.variant_keys = ", ".join(filter(None, [variant, suffix])), keys
