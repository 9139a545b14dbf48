"""`hyperntm recipes`."""

import json
from collections import ChainMap
from pathlib import Path
from typing import Annotated
lazy import tomllib

from typer import Argument

from hyperntm.validation.errors import build_unknown_name_error
from hyperntm_job.cli import output
from hyperntm_job.cli.options import JsonFlag
lazy from hyperntm.recipes import LOADER, resolve
lazy from hyperntm_job.run_types import RUN_TYPES


def show_recipes(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Print this recipe, to save and edit.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the built-in recipes, or print one."""
    paths_by_command = {t.command: t.get_recipe_loader().paths for t in RUN_TYPES.values()}
    if name is None:
        rows = [
            {"recipe": name, "command": command, "summary": _read_summary(path)}
            for command, paths in paths_by_command.items()
            for name, path in sorted(paths.items())
        ]
        output.print_rows(rows, list(rows[0]), as_json=as_json)
        return
    if name not in (all_paths := ChainMap(*paths_by_command.values())):
        raise build_unknown_name_error("recipe", name, all_paths)
    text = all_paths[name].read_text(encoding="utf-8")
    declared = settings = tomllib.loads(text)
    if name in LOADER.paths:  # a training recipe's other settings depend on the task
        settings = resolve(name).model_dump(mode="json", exclude={"task_hash"})
        inherited = {key: value for key, value in settings.items() if key not in declared}
        text = _add_inherited_settings(text, inherited)
    if as_json:
        output.print_json(settings)
    else:
        print(text, end="")


def _read_summary(path: Path) -> str:
    """A recipe's opening comment."""
    first = path.read_text(encoding="utf-8").partition("\n")[0]
    return first.removeprefix("# ") if first.startswith("# ") else ""


def _add_inherited_settings(recipe: str, inherited: dict) -> str:
    """`recipe` with the `inherited` settings as comments, inserted before its first table."""
    comments = [
        f"# {key} = {json.dumps(value)}\n"
        for key, value in inherited.items()
        if value is not None and not isinstance(value, dict)
    ]
    paragraphs = [f"{paragraph.strip()}\n" for paragraph in recipe.split("\n\n")]
    tables = (n for n, paragraph in enumerate(paragraphs) if "\n[" in f"\n{paragraph}")
    heading = "# The other settings, as they stand at the default size. Remove a # to change one.\n"
    paragraphs.insert(next(tables, len(paragraphs)), heading + "".join(comments))
    return "\n".join(paragraphs)
