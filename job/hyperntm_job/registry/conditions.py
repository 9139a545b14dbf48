"""Conditions on runs: typed ones, and `--where` texts such as `bits=3,5` or `fitness>0.9`."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from operator import ge, gt, le, lt
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from hyperntm.validation.errors import InputError
from hyperntm_job.runs.markers import normalize_tag

TAG_KEY = "tag"
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {"<": lt, "<=": le, ">": gt, ">=": ge}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", datetime: "a date"}


class Condition(NamedTuple):
    key: str
    operator: str
    operands: Sequence[Any]  # alternatives; None is SQL's NULL
    is_text: bool = False  # the operands are as typed, and are converted to the key's type

    @classmethod
    def one_of(cls, key: str, *values: Any) -> Self:
        return cls(key, "=", values)

    @classmethod
    def none_of(cls, key: str, *values: Any) -> Self:
        return cls(key, "!=", values)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse one `--where` option, or raise `InputError`."""
        if re.search("[\0\ud800-\udfff]", text):  # Python decodes invalid bytes to surrogates
            raise InputError(f"--where must be UTF-8 text, not {text!a:.80}")
        match = re.fullmatch(r"\s*([\w.]+)\s*(==|!=|<=|>=|=|<|>)(.*\S.*)", text)
        if not match:
            raise InputError(f"a condition has the form bits=5 or 'fitness>0.9', not {text!r}")
        texts = [match[3]] if match[2] in _COMPARISONS else match[3].split(",")
        if match[1].lower() in ("tag", "tags"):
            if match[2] in _COMPARISONS:
                raise InputError(f"a tag is compared with = or !=, not with {match[2]}")
            # A tag is text even if it reads "null", and may contain a comma or start with "=".
            texts.append(text.partition("=")[2])
            return cls(TAG_KEY, match[2], [*map(normalize_tag, texts)])
        return cls(match[1].lower(), match[2], [text.strip() for text in texts], is_text=True)

    def to_sql(self, column: sa.ColumnElement) -> sa.ColumnElement[bool]:
        values = self._convert_operands(column.type.python_type)
        if isinstance(column.type, sa.Integer):  # PostgreSQL would cast the values to 32 bits
            column = sa.type_coerce(column, sa.BigInteger)
        if self.operator in _COMPARISONS:
            return _COMPARISONS[self.operator](column, sa.literal(values[0], column.type))
        is_listed = column.in_([value for value in values if value is not None])
        is_null = column.is_(None)
        is_match = is_listed | is_null if None in values else is_listed & ~is_null
        return ~is_match if self.operator == "!=" else is_match

    def matches(self, value: Any) -> bool:
        """Whether a setting's `value` meets the condition."""
        if isinstance(value, list):
            value = "x".join(map(str, value)) or None
        value_type = str if value is None else float if type(value) is int else type(value)
        values = self._convert_operands(value_type)
        if self.operator in _COMPARISONS:
            return None not in (value, values[0]) and _COMPARISONS[self.operator](value, values[0])
        return (value in values) != (self.operator == "!=")

    def _convert_operands(self, value_type: type) -> Sequence[Any]:
        if not self.is_text:
            return self.operands
        try:
            return [_parse_value(text, value_type) for text in self.operands]
        except OverflowError:
            expected = "must be in the years 1 to 9999 UTC"
        except ValueError, KeyError:
            expected = f"is {_TYPE_NAMES.get(value_type, 'a table')}"
        raise InputError(f"{self.key} {expected}, not {','.join(self.operands)!r}")


def _parse_value(text: str, value_type: type) -> Any:
    if text.lower() == "null":
        return None
    if value_type is bool:
        return _BOOLEANS[text.lower()]
    if value_type is datetime:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    if value_type is int and not abs(int(text)) < 2**63:
        raise ValueError
    return value_type(text)
