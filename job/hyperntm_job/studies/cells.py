"""The cells of a stage's grid: each is a run's spec, less its seed and its starting genome."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from hyperntm.algorithms.registry import parse_settings
from hyperntm.config.settings import Settings
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_encoding
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.recipes.loader import resolve_paths
from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm_job.run_types import add_omitted_settings, get_run_type, infer_run_type
from hyperntm_job.runs.settings import flatten_options
from hyperntm_job.runs.spec import RunSpec
from hyperntm_job.studies.schema import STAGE_KEYS, Stage, parse_axes

_NOT_INHERITED = ("generations", "stop")


class Cell(NamedTuple):
    spec: RunSpec
    declared: dict[str, Any]  # the recipe and settings as the study gave them

    def get_values(self) -> dict[str, Any]:
        settings = add_omitted_settings(self.spec.kind, self.spec.settings)
        return flatten_options(settings) | {"recipe": self.spec.recipe}


def expand_grid(
    stage: Stage, parents: Sequence[Cell], directory: Path, data: Path | None
) -> list[Cell]:
    """A stage's cells. `parents` are those whose champions seed it; paths are from `directory`."""
    if parents and not infer_run_type(stage.grid).has_genomes:
        raise InputError("a training stage cannot start `from` champions")
    cells = []
    for point in stage.iterate_points():
        declared = resolve_paths(point, directory)
        if parents and "recipe" not in declared:
            declared = _inherit_settings(parents, declared)
        cells.append(Cell(_plan_cell(declared, data), declared))
        for parent in parents:
            _check_transfer(parent.spec, parse_settings(cells[-1].spec.settings))
    return cells


def select_cells(cells: Sequence[Cell], conditions: Mapping[str, Any]) -> frozenset[int]:
    """The cells that meet the conditions of a `from`. Every value must match some cell."""
    values = dict(enumerate(cell.get_values() for cell in cells))
    if not all(get_run_type(cell.spec.kind).has_genomes for cell in cells):
        raise InputError("`from` names a training stage, which has no genomes")
    known = set().union(*values.values())
    for key, expected in parse_axes(conditions).items():
        if key not in known:
            raise build_unknown_name_error("key in `from`", key, known)
        expected = [Path(str(value)).name for value in expected] if key == "recipe" else expected
        values = {index: cell for index, cell in values.items() if cell.get(key) in expected}
        for value in expected:
            if not any(cell[key] == value for cell in values.values()):
                raise InputError(f"`from` matches no run with {key} = {value!r:.60}")
    return frozenset(values)


def check_scaling(parents: Sequence[Cell], sizes: Sequence[int]) -> None:
    for parent in parents:
        for bits in sizes:
            resized = parse_settings(parent.spec.settings | {"bits": bits})
            encoding = create_encoding(resized)
            if isinstance(encoding, Encoding):
                EpisodeSample.plan_test(encoding.spec, 1, encoding.task.long_length, 0)
            _check_transfer(parent.spec, resized)


def _plan_cell(declared: dict[str, Any], data: Path | None) -> RunSpec:
    overrides, run_type = dict(declared), infer_run_type(declared)
    recipe = overrides.pop("recipe", None)
    fields = run_type.get_settings_class(overrides, recipe or "").model_fields
    for key in overrides:
        if key not in fields and not key.startswith("options."):
            raise build_unknown_name_error("key", key, [*fields, *STAGE_KEYS, "recipe", "model"])
    return run_type.plan_run(recipe, overrides, 0, data)


def _inherit_settings(parents: Sequence[Cell], overrides: dict[str, Any]) -> dict[str, Any]:
    first, *others = (
        {key: value for key, value in parent.declared.items() if key not in _NOT_INHERITED}
        | overrides
        for parent in parents
    )
    if any(other != first for other in others):
        raise InputError("its champions have different settings, so it must name a recipe")
    return first


def _check_transfer(parent_spec: RunSpec, child: Settings) -> None:
    parent = parse_settings(parent_spec.settings)
    for name in "encoding", "cppn_output":
        if (actual := getattr(parent, name)) != (expected := getattr(child, name)):
            raise InputError(f"its champions' {name} is {actual!r}, not {expected!r}")
    source, destination = create_encoding(parent), create_encoding(child)
    # Whether a circuit can change size is known only once it has evolved.
    if (
        isinstance(source, Encoding)
        and source.genome_shape != cast(Encoding, destination).genome_shape
    ):
        raise InputError("directly encoded champions cannot change size; only CPPNs can")
