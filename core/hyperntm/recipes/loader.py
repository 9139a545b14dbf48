"""Reading recipes: TOML tables of settings, each of which may extend a built-in one."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from hyperntm.tasks.base import Task
from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm.validation.toml import read_toml

type Layer = dict[str, Any]

_read_built_in = cache(read_toml)


class RecipeLoader:
    """Loads the built-in recipes of one directory, and users' files."""

    def __init__(self, directory: Path, label: str) -> None:
        """`label` names this kind of recipe in error messages."""
        self.paths = {path.stem: path for path in sorted(directory.glob("*.toml"))}
        self._label = label

    def load_layers(self, recipe: str | Path) -> list[Layer]:
        """The recipe's table, preceded by those of the built-in recipes that it extends.

        Raises:
            InputError: The recipe or its base is unknown, unreadable or empty.
        """
        if isinstance(recipe, str) and not recipe.lower().endswith(".toml"):
            return self._load_built_in(recipe, self._label)
        path = Path(recipe).expanduser()
        if not (table := read_toml(path)):
            raise InputError(f"the recipe {recipe} is empty")
        return self._add_bases(resolve_paths(table, path.parent))

    def _load_built_in(self, name: str, label: str) -> list[Layer]:
        if name not in self.paths:
            raise build_unknown_name_error(label, name, self.paths)
        return self._add_bases(dict(_read_built_in(self.paths[name])))

    def _add_bases(self, table: Layer) -> list[Layer]:
        base = table.pop("base", None)
        return [*([] if base is None else self._load_built_in(str(base), "base recipe")), table]


def resolve_paths(table: Mapping[str, Any], directory: Path) -> Layer:
    """`table` with its recipe and task files taken relative to `directory`."""
    resolved = dict(table)
    for key, marker in ("recipe", ".toml"), ("task", ".py:"):
        value = table.get(key, "")
        if not isinstance(value, str):
            raise InputError(f"{key} is a name or a path, not {value!r:.60}")
        if marker in value.lower() and not value.startswith("~"):
            resolved[key] = str(directory / value)
    return resolved


def merge_layers(layers: Iterable[Mapping[str, Any]]) -> Layer:
    """Later layers win. `options.NAME`, and a task instance's fields, go into `options`."""
    values: Layer = {}
    for layer in layers:
        if isinstance(task := layer.get("task"), Task):
            fields = task.model_dump()
            size = {"bits": fields.pop("bits")} if "bits" in fields else {}
            values = merge_layers([values, size, {"options": fields}])
        for key, value in layer.items():
            if key.startswith("options."):
                key, value = "options", {key.removeprefix("options."): value}
            if key == "options":
                if not isinstance(value, dict):
                    raise InputError("options is a table; set one as options.NAME = VALUE")
                if "bits" in value:
                    raise InputError("bits is a setting of its own, and not among the options")
                value = values.get(key, {}) | value
            values[key] = value
    return values
