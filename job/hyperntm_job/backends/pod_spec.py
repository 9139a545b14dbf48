"""Merging `--pod-spec` into the default pod spec."""

from typing import Any

# The key that identifies an item of each list, as in Kubernetes' strategic merge patch.
_MERGE_KEYS = {"containers": "name", "volumes": "name", "volumeMounts": "mountPath"}
_REPLACED_LISTS = {"command"}


def merge_pod_spec(defaults: Any, overrides: Any, field_name: str = "") -> Any:
    """Merge recursively, so that only an explicit value removes a default.

    Tables merge by key and list items by `_MERGE_KEYS`. Other list items are appended.
    """
    if isinstance(defaults, dict) and isinstance(overrides, dict):
        return defaults | {
            key: merge_pod_spec(defaults.get(key), value, key) for key, value in overrides.items()
        }
    if isinstance(defaults, list) and isinstance(overrides, list):
        if field_name in _REPLACED_LISTS:
            return overrides
        return _merge_lists(defaults, overrides, _MERGE_KEYS.get(field_name))
    return overrides


def _merge_lists(defaults: list[Any], overrides: list[Any], merge_key: str | None) -> list[Any]:
    def get_identity(item: Any) -> Any:
        return item.get(merge_key) if merge_key and isinstance(item, dict) else item

    merged, identities = list(defaults), [get_identity(item) for item in defaults]
    for item in overrides:
        if (identity := get_identity(item)) in identities:
            index = identities.index(identity)
            merged[index] = merge_pod_spec(merged[index], item)
        else:
            merged.append(item)
    return merged
