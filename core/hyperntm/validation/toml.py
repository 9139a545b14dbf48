"""Parsing users' TOML within limits on size, depth and integer range."""

import io
import tomllib
from pathlib import Path
from typing import Any

from hyperntm.validation.errors import InputError

MAX_TOML_BYTES = 1 << 20
MAX_TOML_DEPTH = 32


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_TOML_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TOML_BYTES >> 20} MB")
    try:
        return parse_toml(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `TOMLDecodeError` for bad syntax, and `InputError` for a value beyond the limits."""
    depth_error = InputError(f"arrays or tables are nested over {MAX_TOML_DEPTH} levels deep")
    range_error = InputError("an integer does not fit in 64 bits")
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError:
        raise depth_error from None
    except ValueError:  # the interpreter's limit on the digits of an integer
        raise range_error from None
    stack: list[tuple[Any, int]] = [(document, 0)]
    while stack:
        value, depth = stack.pop()
        if depth > MAX_TOML_DEPTH:
            raise depth_error
        if isinstance(value, dict | list):
            children = value.values() if isinstance(value, dict) else value
            stack.extend((child, depth + 1) for child in children)
        elif isinstance(value, int) and value.bit_length() > 64:
            raise range_error
    return document
