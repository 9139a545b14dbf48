"""The schema of the setting `spaces`: observation and action spaces in JSON values."""

from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictFloat, StrictInt, StrictStr, model_validator

from hyperntm.validation.schema import Schema

MAX_SPACE_CHANNELS = 2**16

Count = Annotated[StrictInt, Field(ge=1, le=MAX_SPACE_CHANNELS)]
Values = Annotated[list[StrictFloat], Field(min_length=1)]


class ArraySpace(Schema):
    channels: Count  # the number of a controller's inputs or outputs
    shape: list[Count] = Field(max_length=32)
    dtype: str = Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")

    def _check_sizes(self, channels: int, *lists: list[Any] | None) -> None:
        size = prod(self.shape)
        if self.channels != channels or any(v is not None and len(v) != size for v in lists):
            raise ValueError(f"its lists and channels = {self.channels} do not fit its shape")


class BinarySpace(ArraySpace):
    type: Literal["MultiBinary"]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._check_sizes(prod(self.shape))
        return self


class BoxSpace(ArraySpace):
    type: Literal["Box"]
    low: list[StrictFloat | None]  # None where there is no bound
    high: list[StrictFloat | None]
    offset: Values | None = None  # an input is (observation - offset) * scale
    scale: Values | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._check_sizes(prod(self.shape), self.low, self.high, self.offset, self.scale)
        if {"offset", "scale"} & self.model_fields_set and not (self.offset and self.scale):
            raise ValueError("offset and scale must both be lists, or both be omitted")
        return self


class DiscreteSpace(ArraySpace):
    type: Literal["Discrete", "MultiDiscrete"]
    counts: list[Count]
    starts: list[Annotated[StrictInt, Field(ge=-(2**53), le=2**53)]]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._check_sizes(sum(self.counts), self.counts, self.starts)
        if self.type == "Discrete" and self.shape:
            raise ValueError(f"a Discrete space has the shape [], not {self.shape}")
        return self


class CompositeSpace(Schema):
    type: Literal["Tuple", "Dict"]
    channels: Count
    spaces: list[Space]
    keys: list[StrictStr | StrictInt] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.channels != sum(space.channels for space in self.spaces):
            raise ValueError(f"channels = {self.channels} is not the sum over its spaces")
        if not len(self.keys) == len(set(self.keys)) == len(self.spaces) * (self.type == "Dict"):
            raise ValueError("a Dict has one distinct key for each space, and a Tuple has none")
        return self


type Space = Annotated[
    BinarySpace | BoxSpace | DiscreteSpace | CompositeSpace, Field(discriminator="type")
]


class Spaces(Schema):
    observation: Space
    action: Space
