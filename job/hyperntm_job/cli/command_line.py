"""The command that repeats a run. It is derived without loading the run's task."""

import json
from contextlib import suppress
from typing import Any

from hyperntm.config.settings import RETURN_SETTINGS
from hyperntm.recipes import expand_sizes
from hyperntm.recipes.loader import merge_layers
from hyperntm.validation.errors import InputError
from hyperntm_job.cli.options import parse_value
from hyperntm_job.run_types import add_omitted_settings, get_run_type
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.runs.settings import flatten_options
from hyperntm_job.runs.spec import RunSpec
lazy from hyperntm.differentiable.problems import PROBLEM_NAMES
lazy from hyperntm.differentiable.recipes import get_base_recipe

TASK_PLACEHOLDER = "FILE.py:CLASS"  # for a run of release 0.1.0, which recorded no reference
_DERIVED_SETTINGS = {"task", "task_hash", "env", "spaces", "generations", "steps"}
_NAMED_OPTIONS = ("model", "bits")


def build_command(record: RunRecord) -> list[str]:
    """The arguments of a command whose run has the id of `record`, in any store."""
    spec, run_type = record.spec, get_run_type(record.spec.kind)
    # A user's recipe file is not stored, so the closest built-in recipe replaces it.
    overrides = {name: _find_overrides(spec, name) for name in run_type.get_recipe_loader().paths}
    usable = {name: values for name, values in overrides.items() if values is not None}
    recipe = spec.recipe if spec.recipe in usable else min(usable, key=lambda n: len(usable[n]))
    command = ["hyperntm", run_type.command, "--recipe", recipe]
    env = spec.settings.get("env")
    command += ["--env", env] if env else ["--task", _get_task(record)]
    if spec.start:  # the parent may move on or be removed, but the spec keeps the genome
        command += ["--from", record.store.get_address(record.get_key("spec.json"))]
    command += ["--seed", str(spec.seed), f"--{spec.budget_key}", str(spec.budget)]
    for key, value in sorted(usable[recipe].items(), key=lambda i: i[0] not in _NAMED_OPTIONS):
        if key in _NAMED_OPTIONS and value is not None:
            command += [f"--{key}", str(value)]
        elif (key, value) == ("stop", False):
            command.append("--no-stop")
        else:
            command += ["--set", f"{key}={_format_value(value)}"]
    return command


def _get_task(record: RunRecord) -> str:
    if record.task_reference:
        return record.task_reference
    return TASK_PLACEHOLDER if _has_user_task(record.spec) else record.spec.settings["task"]


def _has_user_task(spec: RunSpec) -> bool:
    return bool(spec.settings["task_hash"]) and spec.settings["task"] not in PROBLEM_NAMES


def _find_overrides(spec: RunSpec, recipe: str) -> dict[str, Any] | None:
    """The settings that `recipe` may not give, or None if it sets some that no override removes."""
    settings = flatten_options(add_omitted_settings(spec.kind, spec.settings))
    given = _read_recipe(spec, recipe)
    if any(key not in settings for key in given if key.startswith("options.")):
        return None
    defaults = get_run_type(spec.kind).get_settings_class(spec.settings, None).model_construct()
    expected = defaults.model_dump(mode="json")
    if settings.get("env"):
        expected |= given | RETURN_SETTINGS | {"bits": None}
        del expected["target"]  # which defaults to the environment's threshold
    elif "env" in given:
        return None
    else:
        del expected["min_length"], expected["max_length"]  # which default to the task's
        expected |= given | ({"bits": None} if settings["bits"] else {})
    return {
        key: value
        for key, value in settings.items()
        if key not in _DERIVED_SETTINGS and (key not in expected or expected[key] != value)
    }


def _read_recipe(spec: RunSpec, recipe: str) -> dict[str, Any]:
    """The flat settings that the built-in `recipe` gives at the run's size."""
    run_type, names = get_run_type(spec.kind), [recipe]
    if not run_type.has_genomes:  # a training recipe applies on top of the task's own
        is_user_task = _has_user_task(spec)
        names.insert(0, get_base_recipe(spec.settings["task"], is_user_task=is_user_task))
    layers = [layer for name in names for layer in run_type.get_recipe_loader().load_layers(name)]
    parts = (part for layer in layers for part in expand_sizes(layer, spec.settings["bits"] or 0))
    return flatten_options(merge_layers(parts))


def _format_value(value: Any) -> str:
    """The text that `--set` parses as `value`."""
    with suppress(InputError):
        if isinstance(value, str) and parse_value(value.strip()) == value:
            return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
