"""Recipes for evolution. The built-in ones are the TOML files in this directory."""

from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from hyperntm.algorithms.registry import get_settings_class, parse_settings
from hyperntm.config.limits import MAX_CIRCUIT_CHANNELS
from hyperntm.config.settings import RETURN_SETTINGS, Settings, TaskSettings
from hyperntm.encodings.registry import create_encoding
from hyperntm.evolution.setup import create_algorithm
from hyperntm.recipes.loader import Layer, RecipeLoader, merge_layers
from hyperntm.tasks.base import SupervisedTask, Task, count_channels
from hyperntm.tasks.registry import (
    TaskReference,
    bind_task,
    create_task,
    get_source_hash,
    load_task,
    locate_recipe,
)
from hyperntm.tasks.targets import sample_non_binary_targets
from hyperntm.validation.errors import InputError
lazy from hyperntm.environments.registry import bind_environment
lazy from hyperntm.environments.replay import probe_replay
lazy from hyperntm.environments.spaces import has_box

LOADER = RecipeLoader(Path(__file__).parent, "recipe")
ENVIRONMENT_RECIPE, REPLAY_RECIPE = "gym", "gym-cgp"

_TASK_KEYS = "task", "bits", "options", "target"  # a built-in recipe's do not suit returns


def resolve(recipe: str | Path | None = None, /, **overrides: Any) -> Settings:
    """The complete settings of a recipe (a built-in name or a TOML file) under `overrides`.

    Without a recipe, `get_default_recipe` chooses one. `task` may be a class, an instance,
    `file.py:Class` or `module:Class`. `env` may be a Gymnasium id, `module:ID` or a function that
    creates an environment. Those with a colon import code, so never pass a stored value.

    Raises:
        InputError: A recipe, task or setting is unknown, invalid or exceeds a limit.
    """
    if overrides.keys() & {"from_bits", "task_hash", "spaces"}:
        raise InputError(
            "from_bits belongs in a recipe file, and task_hash and spaces follow from the task"
        )
    task = overrides.get("task", "copy")
    layers = LOADER.load_layers(recipe or get_default_recipe(task, overrides))
    # The size selects the `from_bits` tables, so it is determined first.
    values = merge_layers([*layers, overrides])
    if "task" in overrides and "env" not in overrides and values.pop("env", None):
        raise InputError(f"the recipe {recipe} names an environment, so it cannot have a task")
    if values.get("env"):
        is_file = recipe not in (None, *LOADER.paths)
        return resolve_spaces(layers, overrides, is_file, _bind_environment)
    task_class = load_task(values.get("task", "copy"))
    bits = TaskSettings.parse({"bits": values.get("bits", task_class.get_default_bits())}).bits or 0
    layers = [part for layer in layers for part in expand_sizes(layer, bits)]
    values = reduce(
        _apply_layer, [*layers, overrides, _identify_task(task_class)], dict[str, Any]()
    )
    min_length, max_length = get_settings_class(values).get_default_lengths(
        task_class.lengths, task_class.get_validation_length()
    )
    settings = parse_settings({"min_length": min_length, "max_length": max_length} | values)
    create_algorithm(settings)  # checks the limits, before `bind_task` generates episodes
    settings = bind_task(settings, task_class)
    create_encoding(settings.machine).check_task()
    return settings


def resolve_spaces(
    layers: list[Layer], overrides: Layer, is_file: bool, bind: Callable[[Layer], Layer]
) -> Settings:
    """The settings of a search whose scores are returns. `bind` maps the merged settings to those
    that identify the task; the last of `layers` is the user's own if `is_file`."""
    layers = [expand_sizes(layer, 0)[0] for layer in layers]
    built_in, own = layers[: len(layers) - is_file], [*layers[len(layers) - is_file :], overrides]
    for key in "task", "bits":
        if any(key in layer for layer in own):
            raise InputError(f"an environment has no {key}; give only one of env and {key}")
    built_in = [{k: v for k, v in layer.items() if k not in _TASK_KEYS} for layer in built_in]
    values = reduce(_apply_layer, [*built_in, RETURN_SETTINGS, *own], dict[str, Any]())
    settings = parse_settings({"target": None} | values | bind(values))
    create_algorithm(settings)
    return settings


def _bind_environment(values: Layer) -> Layer:
    options = TaskSettings.parse({"options": values.get("options", {})}).options
    identity, source = bind_environment(values["env"], options, bool(values.get("scale_inputs")))
    if values.get("algorithm") == "cgp":
        if (profile := probe_replay(source)).obstacle:
            raise InputError(
                f"algorithm = 'cgp' cannot learn environment {source.name!r}: {profile.obstacle}; "
                f"use the recipe {ENVIRONMENT_RECIPE!r}"
            )
        identity["max_length"] = values.get("max_length", profile.max_length)
    return identity | {"target": values.get("target", source.reward_threshold)}


def get_default_recipe(task: TaskReference, overrides: Mapping[str, Any] | None = None) -> str:
    """The recipe that `resolve(**overrides)` uses for `task`: the one that the task names; else
    `cgp` if its sampled targets are binary under `bits` and `options` in `overrides`; else `neat`.

    Raises:
        InputError: The task is unknown, rejects its options, or fails to generate an episode.
    """
    if overrides and overrides.get("env"):
        return _choose_environment_recipe(merge_layers([dict(overrides)]))
    task_class = load_task(task)
    if recipe := locate_recipe(task_class):
        return recipe
    values = merge_layers([{"task": task} | dict(overrides or {})])
    values = {key: values[key] for key in ("bits", "options") if key in values}
    settings = TaskSettings.parse(values | _identify_task(task_class))
    instance = create_task(settings)
    if not isinstance(instance, SupervisedTask):
        return "interactive"
    if (
        count_channels(instance.inputs()) + count_channels(instance.outputs())
        > MAX_CIRCUIT_CHANNELS
    ):
        return "cgp"  # which reports the limit without generating an episode
    # The hash covers the files read so far, so it must precede any other episode.
    settings = bind_task(settings, task_class)
    targets = sample_non_binary_targets(create_task(settings), settings.task_hash)
    return "cgp" if targets is None else "neat"


def _choose_environment_recipe(values: Layer) -> str:
    options = TaskSettings.parse({"options": values.get("options", {})}).options
    source = bind_environment(values["env"], options)[1]
    is_symbolic = not has_box(source.spaces["observation"])
    return (
        REPLAY_RECIPE if is_symbolic and probe_replay(source).needs_memory else ENVIRONMENT_RECIPE
    )


def _identify_task(task_class: type[Task]) -> Layer:
    return {"task": task_class.name, "task_hash": get_source_hash(task_class)}


def _apply_layer(values: Layer, layer: Layer) -> Layer:
    """A layer that names another algorithm drops the settings that only the earlier one has."""
    before, after = get_settings_class(values), get_settings_class(values | layer)
    dropped = before.model_fields.keys() - after.model_fields.keys()
    return merge_layers([{k: v for k, v in values.items() if k not in dropped}, layer])


def expand_sizes(layer: Layer, bits: int) -> list[Layer]:
    """The layer, then those of its `from_bits` tables that apply at `bits`."""
    layer = dict(layer)
    tables = layer.pop("from_bits", {})
    if not isinstance(tables, dict) or not all(
        size.isdecimal() and isinstance(table, dict) for size, table in tables.items()
    ):
        raise InputError("from_bits holds one table for each size, such as [from_bits.5]")
    return [layer, *(tables[size] for size in sorted(tables, key=int) if int(size) <= bits)]
