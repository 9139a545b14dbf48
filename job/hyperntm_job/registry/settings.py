"""A run's settings under the keys that queries use."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from hyperntm.validation.errors import build_unknown_name_error
from hyperntm_job.run_types import add_omitted_settings
from hyperntm_job.runs.settings import flatten_options


class FlatSettings:
    """Defaults are looked up only for a key that is not stored, since that imports pydantic."""

    def __init__(self, kind: str, settings: dict[str, Any]) -> None:
        self._kind, self._settings = kind, settings
        self.stored = flatten_settings(settings)

    @cached_property
    def complete(self) -> dict[str, Any]:
        """`stored`, and the settings that it omits at their defaults."""
        return flatten_settings(add_omitted_settings(self._kind, self._settings))

    def get(self, key: str) -> Any:
        """The setting's value, or None if the run has no such setting."""
        return self.stored[key] if key in self.stored else self.complete.get(key)


def flatten_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """`generations` and `steps` are columns that count work done, so the setting is `budget`."""
    budget_key = "generations" if "generations" in settings else "steps"
    return {"budget" if k == budget_key else k: v for k, v in flatten_options(settings).items()}


def check_key(key: str, columns: Collection[str], settings: Collection[FlatSettings]) -> None:
    """Raises `InputError` unless `key` is one of `columns`, or a setting of some run."""
    if key not in columns and not any(key in each.stored for each in settings):
        known = set(columns).union(*(each.complete for each in settings))
        if key not in known:
            raise build_unknown_name_error("key", key, known)
