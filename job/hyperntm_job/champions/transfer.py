"""Building on earlier runs: choosing champions by query, and what a new run inherits."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from hyperntm.algorithms.registry import get_settings_class, parse_settings
from hyperntm.config.limits import MAX_SEED
from hyperntm.config.settings import Settings
from hyperntm.encodings.hyperneat.nodes import check_locality_gate
from hyperntm.encodings.registry import ENCODINGS
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.recipes import ENVIRONMENT_RECIPE, LOADER, get_default_recipe, resolve
from hyperntm.recipes.loader import merge_layers
from hyperntm.tasks.registry import create_task, load_task
from hyperntm.validation.errors import InputError, check_range
from hyperntm_job.champions.lookup import LoadedGenome
from hyperntm_job.registry import Condition, Registry, Row
from hyperntm_job.run_types import RUN_TYPES
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.runs.origin import apply_origin
from hyperntm_job.runs.samples import select_samples
from hyperntm_job.runs.spec import RunSpec
lazy from hyperntm.environments.registry import import_environment, open_environment

_NOT_INHERITED = ("generations", "stop", "task_hash")


def find_champions(
    registry: Registry, where: Sequence[str], finished_ids: Container[str], is_scaling: bool = False
) -> list[Row]:
    """The runs among `finished_ids` that meet the user's `--where` conditions and have a genome.

    With `is_scaling`, only those whose size can change.
    """
    kinds = [kind for kind, run_type in RUN_TYPES.items() if run_type.has_genomes]
    conditions = [*map(Condition.parse, where), Condition.one_of("kind", *kinds)]
    if is_scaling:
        names = [name for name, encoding in ENCODINGS.items() if encoding.is_scalable]
        conditions += [Condition.one_of("model", *names), Condition.none_of("bits", None)]
    matches = [row for row in registry.list_runs(conditions) if row["run_id"] in finished_ids]
    if not matches:
        description = " ".join(where) + " and can change size" * is_scaling
        raise InputError(f"no champion matches {description}; `hyperntm runs` lists them all")
    return matches


def select_champion_ids(matches: Sequence[Row]) -> list[str]:
    """One run id for each search, in order."""
    return sorted(row["run_id"] for row in select_samples(matches))


def choose_parent(
    matches: Sequence[Row], seed: int, registry: Registry, plan_from: Callable[[str], RunSpec]
) -> RunSpec:
    """The spec whose parent is champion `seed` modulo the number of champions.

    A run that has started keeps its parent, so its command resumes it after more runs match.
    """
    check_range("seed", seed, 0, MAX_SEED)
    matching_ids, champions = {row["run_id"] for row in matches}, select_champion_ids(matches)
    conditions = Condition.one_of("seed", seed), Condition.none_of("status", "pending")
    for child in registry.list_runs([*conditions, Condition.none_of("parent", None)]):
        if child["parent"] in matching_ids:
            spec = plan_from(child["parent"])
            if spec.run_id == child["run_id"]:
                return spec
    return plan_from(champions[seed % len(champions)])


def plan_evolution(
    recipe: str | None, overrides: dict[str, Any], seed: int, start: LoadedGenome | None
) -> RunSpec:
    """A run's spec. Without `recipe`, the settings are inherited from `start`, if it is given."""
    if start and (parent := start.record):
        start = start._replace(record=replace(parent, spec=apply_origin(parent.store, parent.spec)))
    task = load_task(str(overrides["task"])).name if "task" in overrides else None
    named = merge_layers([*(LOADER.load_layers(recipe) if recipe and start else ()), overrides])
    if start and (named.get("env") or (start.genome.machine.spaces and "task" not in named)):
        overrides = ({"env": named["env"]} if "env" in named else {}) | overrides
        recipe, settings = _plan_environment_transfer(recipe, overrides, start)
        return build_evolution_spec(recipe, settings, seed, start.to_starting_genome())
    if recipe is None and start and task in (None, start.genome.machine.task):
        recipe, settings = _inherit_settings(start, overrides)
    else:
        reference = overrides.get("task", "copy")
        if recipe is None and start:
            recipe = _get_transfer_recipe(start.genome, reference, overrides)
        recipe = recipe or get_default_recipe(reference, overrides)
        settings = resolve(recipe, **overrides)
    return build_evolution_spec(recipe, settings, seed, start and start.to_starting_genome())


def _plan_environment_transfer(
    recipe: str | None, overrides: dict[str, Any], start: LoadedGenome
) -> tuple[str, Settings]:
    """Without `recipe`, the machine is inherited, and in the same environment the search too."""
    machine, spec = start.genome.machine, start.record and start.record.spec
    if "env" not in overrides:
        open_environment(machine)  # raises unless it is available without an import
    overrides = {"env": machine.task} | overrides
    is_same = machine.env and import_environment(str(overrides["env"])) == machine.task
    inherited = {}
    if recipe is None:
        source = parse_settings(spec.settings) if spec and is_same else machine
        excluded = {*_NOT_INHERITED, "env", "task", "bits", "spaces"}
        inherited = source.model_dump(exclude=excluded if is_same else {*excluded, "options"})
    base = recipe or (ENVIRONMENT_RECIPE if machine.encoding == "direct" else machine.encoding)
    # `overrides` may name another algorithm, which lacks some of the parent's settings.
    values = merge_layers([*LOADER.load_layers(base), inherited, overrides])
    inherited = {k: v for k, v in inherited.items() if k in get_settings_class(values).model_fields}
    label = recipe or (spec.recipe if spec and is_same else base)
    return label, resolve(base, **merge_layers([inherited, overrides]))


def _inherit_settings(start: LoadedGenome, overrides: dict[str, Any]) -> tuple[str, Settings]:
    spec = start.record and start.record.spec
    source = parse_settings(spec.settings) if spec else start.genome.machine
    if "task" not in overrides:
        create_task(source)  # raises for an unloaded task, so `resolve` imports no stored name
    identity = {"task": overrides.get("task", source.task), "bits": source.bits}
    required: dict[str, Any] = {}
    if spec:
        is_built_in = spec.recipe in LOADER.paths
        base = spec.recipe if is_built_in else _get_transfer_recipe(start.genome, identity["task"])
    else:
        base, required = _select_recipe(start.genome, identity["task"])
    # Only differences from the recipe are inherited, so that its `from_bits` tables apply.
    defaults = resolve(base, **identity).model_dump()
    differences = {
        key: value
        for key, value in source.model_dump().items()
        if value != defaults.get(key) and key not in _NOT_INHERITED
    }
    # `overrides` may name another algorithm, which lacks some of the parent's settings.
    fields = get_settings_class(defaults | differences | overrides).model_fields
    inherited = {key: value for key, value in (required | differences).items() if key in fields}
    return spec.recipe if spec else base, resolve(base, **inherited | identity | overrides)


def _select_recipe(genome: BaseGenome, task: str) -> tuple[str, dict[str, Any]]:
    """The recipe that accepts `genome`, preferably the task's own, and the overrides it needs."""
    recipe = _get_transfer_recipe(genome, task)
    if genome.machine.encoding == "cgp":
        return recipe, {}
    if not genome.is_scalable:
        paper_recipe, required = "paper-neat", {"start": "random", "frozen_gate": False}
    else:
        with suppress(InputError):
            check_locality_gate(cast(Genome, genome))
            return recipe, {}
        paper_recipe, required = "paper-seeded", {"frozen_gate": False}
    return (paper_recipe, {}) if task == "copy" else (recipe, required)


def _get_transfer_recipe(
    genome: BaseGenome, task: str, overrides: dict[str, Any] | None = None
) -> str:
    """The task's default recipe, unless that evolves circuits and `genome` is a network, or the
    reverse."""
    if genome.machine.encoding == "cgp":
        return "cgp"
    if (recipe := get_default_recipe(task, overrides)) != "cgp":
        return recipe
    recipe = "hyperneat" if genome.is_scalable else "neat"
    return f"{task}-{recipe}" if f"{task}-{recipe}" in LOADER.paths else recipe
