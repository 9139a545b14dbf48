"""The study file, as users write it."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from hyperntm.config.limits import MAX_BITS, MAX_SEED
from hyperntm.validation.errors import InputError
from hyperntm.validation.schema import Schema
from hyperntm_job.runs.settings import flatten_options

MAX_STAGES = 100
MAX_RUNS = 100_000  # of a stage


def check_name(name: str) -> str:
    # Kubernetes has the strictest rule, so a valid name works on every back end.
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", name):
        raise InputError(
            f"{name!r:.60} cannot name a job: use up to 40 lower-case letters, digits"
            " and inner hyphens"
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]


class Stage(Schema):
    """A stage's own keys. Every other key of its table is a setting, kept in `grid`."""

    name: Name
    runs: int = Field(1, ge=1, le=MAX_RUNS)
    seed: int | None = Field(None, ge=0, le=MAX_SEED // 2)
    pack: int = Field(1, ge=1, le=MAX_RUNS)
    source: dict[str, Any] | None = Field(None, alias="from")
    scale: tuple[Annotated[int, Field(ge=1, le=MAX_BITS)], ...] = Field((), min_length=1)
    grid: dict[str, list[Any]]

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        fields = {key: value for key, value in table.items() if key in STAGE_KEYS}
        settings = {key: value for key, value in table.items() if key not in STAGE_KEYS}
        return cls.parse(fields | {"grid": parse_axes(settings)})

    @field_validator("scale", mode="before")
    @classmethod
    def _parse_sizes(cls, sizes: Any) -> Any:
        return _list_choices("scale", sizes)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.source is not None and not isinstance(self.source.get("stage"), str):
            raise ValueError('`from` names an earlier stage, as in from = { stage = "small" }')
        if self.scale and self.source is None:
            raise ValueError("`scale` needs `from`, to say whose champions it tests")
        unused = [*self.grid, *self.model_fields_set & {"runs", "seed"}]
        if self.scale and unused:
            raise ValueError(f"`scale` only tests champions, so {unused[0]!r} has no meaning here")
        runs = self.runs * prod(map(len, self.grid.values()))
        if runs > MAX_RUNS:
            raise ValueError(f"{runs:,} runs are more than the {MAX_RUNS:,} that a stage may have")
        return self

    def iterate_points(self) -> Iterator[dict[str, Any]]:
        """Every combination of the grid's values, whatever the order of its keys in the file."""
        keys = sorted(self.grid)
        for values in product(*(self.grid[key] for key in keys)):
            yield dict(zip(keys, values, strict=True))


STAGE_KEYS = {field.alias or name for name, field in Stage.model_fields.items()} - {"grid"}


class StudyFile(Schema):
    name: Name
    stages: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_STAGES)


def parse_axes(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values to try for each setting, with a task's options flattened to `options.NAME`."""
    return {key: _list_choices(key, value) for key, value in flatten_options(table).items()}


def _list_choices(key: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        return [value]
    # This setting is itself a list, so only a list of lists is a grid over it.
    if key == "hidden_layers" and not any(isinstance(item, list) for item in value):
        return [value]
    if not value or len(set(map(repr, value))) < len(value):
        raise InputError(f"{key} must list at least one value, and each only once")
    return value
