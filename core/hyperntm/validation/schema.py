"""The base class of everything that users write: immutable, strict, with one-line errors."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hyperntm.validation.errors import InputError, build_unknown_name_error

_NUMBER_TYPES = (int, float, int | None, float | None)


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            known = _get_annotations(cls)
            for key, value in values.items():
                if key not in known:
                    raise build_unknown_name_error("setting", str(key), known)
                # pydantic would coerce a bool to 1 or 0.
                if isinstance(value, bool) and known[key] in _NUMBER_TYPES:
                    raise ValueError(f"{key} is a number, not {str(value).lower()}")
                is_array = get_origin(known[key]) is tuple and isinstance(value, list | tuple)
                if is_array and any(isinstance(item, bool) for item in value):
                    raise ValueError(f"{key} lists numbers, not true or false")
        return values

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate `values`, raising `InputError` for the first violation."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            detail = error.errors()[0]
            message = detail["msg"].removeprefix("Value error, ")
            if detail["type"] not in ("value_error", "missing"):
                message = f"{message[0].lower()}{message[1:]}, not {detail['input']!r:.60}"
            location = ".".join(map(str, detail["loc"]))
            raise InputError(f"{location}: {message}" if location else message) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some values changed."""
        return self.parse(self.model_dump(by_alias=True) | changes)


@cache
def _get_annotations(schema: type[Schema]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in schema.model_fields.items()}
