"""Runs as columns, which is several times faster than a dict for each run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Self

from hyperntm_job.registry.settings import FlatSettings, check_key


@dataclass(frozen=True)
class RunTable:
    columns: Mapping[str, Sequence[Any]]  # of equal lengths
    settings: Mapping[str, FlatSettings]  # by `settings_hash`

    def __len__(self) -> int:
        return len(self.columns["run_id"])

    def get_column(self, key: str) -> Sequence[Any]:
        """A column, or else a setting. Raises `InputError` if no run of the store has `key`."""
        return self.columns[key] if key in self.columns else self.get_setting(key)

    def get_setting(self, key: str, convert: Callable[[Any], Any] = lambda value: value) -> list:
        if self.settings:
            check_key(key, self.columns, self.settings.values())
        values = {name: convert(each.get(key)) for name, each in self._get_own_settings().items()}
        return [*map(values.__getitem__, self.columns["settings_hash"])]

    def list_differing_settings(self, *, within_recipes: bool = False) -> list[str]:
        """The settings with several values among the runs that have them, besides the columns.

        With `within_recipes`, among runs of one recipe, task and size.
        """
        names = ("recipe", "task", "bits") if within_recipes else ()
        groups: dict[tuple, list[FlatSettings]] = {}
        rows = zip(*(self.columns[name] for name in ("settings_hash", *names)), strict=True)
        for settings_hash, *identity in dict.fromkeys(rows):
            groups.setdefault(tuple(identity), []).append(self.settings[settings_hash])
        keys = dict.fromkeys(key for group in groups.values() for key in _find_differences(group))
        return [key for key in keys if key not in self.columns]

    def sort_indices(self, keys: Sequence[str]) -> list[int]:
        """Row indices sorted by each `KEY`, or by `-KEY` to descend. Nulls come last."""
        indices = list(range(len(self)))
        for key in reversed(keys):
            values = self.get_column(key.removeprefix("-"))
            has_text = str in set(map(type, values))
            ranks = [(isinstance(value, str), value) for value in values] if has_text else values
            present = [index for index in indices if values[index] is not None]
            present.sort(key=ranks.__getitem__, reverse=key.startswith("-"))
            indices = present + [index for index in indices if values[index] is None]
        return indices

    def select_rows(self, indices: Sequence[int]) -> Self:
        columns = {name: [*map(v.__getitem__, indices)] for name, v in self.columns.items()}
        return replace(self, columns=columns)

    def to_rows(self) -> list[dict[str, Any]]:
        rows = zip(*self.columns.values(), strict=True)
        return [*map(dict, map(zip, repeat(tuple(self.columns)), rows))]

    def _get_own_settings(self) -> dict[str, FlatSettings]:
        return {name: self.settings[name] for name in set(self.columns["settings_hash"])}


def _find_differences(settings: Sequence[FlatSettings]) -> Iterable[str]:
    keys = dict.fromkeys(key for each in settings for key in each.stored)
    for key in keys:
        sources = (each.stored if key in each.stored else each.complete for each in settings)
        first, *others = (source[key] for source in sources if key in source)
        if others.count(first) < len(others):
            yield key
