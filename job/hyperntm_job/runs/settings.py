"""Settings under the flat keys of `--where`, `--by` and study files."""

from collections.abc import Mapping
from typing import Any


def flatten_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with its table `options` replaced by one key `options.NAME` for each entry."""
    flat = dict(settings)
    if isinstance(flat.get("options"), dict):
        flat |= {f"options.{name}": value for name, value in flat.pop("options").items()}
    return flat
