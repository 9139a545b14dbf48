"""Everything that shapes a result. The defaults are the `paper-seeded` recipe."""

from collections.abc import Iterable
from math import inf
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from hyperntm.config.limits import MAX_BITS
from hyperntm.validation.schema import Schema
lazy from hyperntm.config.spaces import Spaces

# Raise this with any change that gives a seed another champion: it is part of every run's id.
ALGORITHM_VERSION = 1
DEFAULT_ALGORITHM = "neat"

PASS_THRESHOLD = 0.99  # the score at which a champion counts as generalising, or as scaling

# The machine settings that only networks have.
_NETWORK_FIELDS = """hidden_layers bias_query cppn_output cell_width extra_width write_mode
    jump_threshold blank spare_cell""".split()

# An environment's episodes change in each generation, and it has no shaped fitness.
RETURN_SETTINGS = {"sampling": "fresh", "guide": "fitness"}

PartCount = Annotated[int, Field(ge=0, le=16, strict=True)]
Proportion = Annotated[float, Field(ge=0, le=1)]


class StoredSettings(Schema):
    """Settings that run ids, genomes and models contain, and that later releases may extend.

    `original_fields` names those of the first release, which are always stored. Any other field
    is stored only if it differs from its default, so adding a setting changes no id and no file.
    The default of an added setting must therefore give the results of the releases that lack it.
    """

    original_fields: ClassVar[frozenset[str]]

    def to_stored(self) -> dict[str, Any]:
        """The settings as JSON values. `parse` restores those that are omitted."""
        added = type(self).model_fields.keys() - self.original_fields
        omitted = {name for name in added if not self._is_changed(name)}
        return self.model_dump(mode="json", exclude=omitted)

    def _is_changed(self, name: str) -> bool:
        default = type(self).model_fields[name].get_default(call_default_factory=True)
        return bool(getattr(self, name) != default)

    def _refuse_changes(self, names: Iterable[str], context: str) -> None:
        """Raises `ValueError` unless the fields `names` have their defaults."""
        for name in filter(self._is_changed, names):
            raise ValueError(
                f"{name} = {getattr(self, name)!r} has no meaning with {context}; "
                "the recipes 'neat' and 'hyperneat' have that setting"
            )


class TaskSettings(StoredSettings):
    """A task, at one size and with its options."""

    task: str = "copy"
    task_hash: str = ""  # of a user's task or of bAbI's stories; empty for other built-in tasks
    bits: int | None = Field(None, ge=1, le=MAX_BITS)
    options: dict[str, bool | int | float | str] = Field(default_factory=dict)

    def has_same_task(self, other: TaskSettings) -> bool:
        return (self.task, self.task_hash) == (other.task, other.task_hash)


class MachineSettings(TaskSettings):
    """All that is needed to run a genome: its task, its encoding and its memory."""

    original_fields = frozenset(
        """task task_hash bits options scoring encoding hidden_layers bias_query cell_width
        extra_width write_mode jump_threshold blank spare_cell""".split()
    )

    env: str = ""  # a Gymnasium environment, whose id is then also the `task`
    spaces: dict[str, Any] | None = None  # an environment's, or those declared for ask and tell

    scoring: Literal["bit", "vector", "accuracy"] = "bit"

    encoding: Literal["hyperneat", "direct", "cgp"] = "hyperneat"
    hidden_layers: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = Field((), max_length=8)
    bias_query: Literal["origin", "self"] = "origin"
    cppn_output: Literal["bipolar-sigmoid", "linear"] = "bipolar-sigmoid"

    heads: PartCount | Literal["auto"] = 1  # "auto" leaves a count to the search
    tapes: PartCount | Literal["auto"] = 1
    registers: PartCount | Literal["auto"] = 0
    cell_width: int | None = Field(None, ge=1, le=MAX_BITS)  # None: the task's own
    extra_width: int = Field(0, ge=0, le=1000)
    write_mode: Literal["overwrite", "interpolate"] = "overwrite"
    jump_threshold: Proportion = 0.5
    blank: Proportion = 0.0
    spare_cell: bool = False

    @field_validator("spaces")
    @classmethod
    def _check_spaces(cls, spaces: dict[str, Any] | None) -> dict[str, Any] | None:
        return None if spaces is None else Spaces.parse(spaces).model_dump(exclude_unset=True)

    @model_validator(mode="after")
    def _check_environment(self) -> Self:
        if self.env and self.spaces is None:
            raise ValueError("env needs spaces, which `resolve(env=...)` fills in")
        return self

    @model_validator(mode="after")
    def _check_hidden_layers(self) -> Self:
        if self.hidden_layers and self.encoding == "direct":
            raise ValueError("hidden_layers needs encoding = 'hyperneat'; NEAT grows its own nodes")
        return self

    @model_validator(mode="after")
    def _check_circuit_settings(self) -> Self:
        if self.encoding == "cgp":
            self._refuse_changes(_NETWORK_FIELDS, "encoding = 'cgp'")
            if self.scoring != "accuracy":
                raise ValueError(
                    f"encoding = 'cgp' needs scoring = 'accuracy', not {self.scoring!r}"
                )
        return self


class Settings(MachineSettings):
    """The settings of a search that do not depend on its algorithm, which extends them."""

    original_fields = MachineSettings.original_fields.union(
        """generations target stop check restart_after episodes min_length max_length sampling
        edge_vectors guide""".split()
    )

    algorithm: str = DEFAULT_ALGORITHM
    generations: int = Field(10_000, ge=1, le=10_000_000)
    target: float | None = 0.999  # a score from 0 to 1; with `spaces`, any return or None
    stop: bool = True
    check: bool = False
    restart_after: int = Field(0, ge=0, le=10_000_000)

    episodes: int = Field(50, ge=1, le=10_000)
    min_length: int = Field(1, ge=1, le=1000)
    max_length: int = Field(10, ge=1, le=1000)
    sampling: Literal["stream", "fixed", "fresh"] = "stream"
    edge_vectors: bool = False
    guide: Literal["fitness", "linear", "task"] = "fitness"
    parent_selection: Literal["truncation", "lexicase", "novelty"] = "truncation"

    scale_inputs: bool = False

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if self.spaces is None:
            if self.target is None or not 0 <= self.target <= 1:
                raise ValueError(f"target: a task's score is from 0 to 1, not {self.target}")
            if self.scale_inputs:
                raise ValueError("scale_inputs is only for a Gymnasium environment")
        elif self.algorithm != "cgp":
            for name, expected in RETURN_SETTINGS.items():
                if (actual := getattr(self, name)) != expected:
                    raise ValueError(f"an environment needs {name} = {expected!r}, not {actual!r}")
        return self

    @property
    def target_score(self) -> float:
        """`target`, or else a score that nothing reaches."""
        return inf if self.target is None else self.target

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError(f"min_length {self.min_length} is above max_length {self.max_length}")
        return self

    @classmethod
    def get_default_lengths(
        cls, lengths: tuple[int, int], validation_length: int | None
    ) -> tuple[int, int]:
        """`min_length` and `max_length` for a task with these lengths, unless a recipe has them."""
        return lengths

    @property
    def machine(self) -> MachineSettings:
        return MachineSettings.parse(self.model_dump(include=set(MachineSettings.model_fields)))

    def minimize_workload(self) -> Self:
        """The cheapest search that runs the same kernels as this one."""
        return self.replace(check=False, episodes=1)
