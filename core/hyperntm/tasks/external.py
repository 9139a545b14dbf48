"""The task of a genome that is scored elsewhere: by an environment, or through ask and tell."""

from collections.abc import Iterator
from typing import Any, ClassVar

from hyperntm.tasks.base import Channels, Task, make_names_unique


class ExternalTask(Task):
    """It has channels and no episodes, so it needs neither Gymnasium nor the environment."""

    name: ClassVar[str] = "environment"

    spaces: dict[str, Any]  # the setting

    def inputs(self) -> Channels:
        return _build_groups(self.spaces["observation"], "observation")

    def outputs(self) -> Channels:
        return _build_groups(self.spaces["action"], "action")


def _build_groups(space: dict[str, Any], name: str) -> Channels:
    names, sizes = zip(*_list_groups(space, name, is_root=True), strict=True)
    return dict(zip(make_names_unique(names), sizes, strict=True))


def _list_groups(
    space: dict[str, Any], name: str, is_root: bool = False
) -> Iterator[tuple[str, int]]:
    """One group for each array. The keys of an outermost Dict are names by themselves."""
    if "spaces" not in space:
        yield name, space["channels"]
    for index, part in enumerate(space.get("spaces", ())):
        key = space["keys"][index] if space["type"] == "Dict" else index
        yield from _list_groups(part, key if is_root and isinstance(key, str) else f"{name}.{key}")
