"""Reading a user's file, within one limit on size."""

import json
from pathlib import Path
from typing import Any

from hyperntm.validation.errors import InputError

MAX_BYTES = 100_000_000


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    check_size(data)
    return data


def check_size(data: bytes | str) -> None:
    if len(data) > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")


def load_json(data: bytes | str, expected: str) -> Any:
    try:
        data = data.removeprefix("\ufeff") if isinstance(data, str) else data
        return json.loads(data, object_pairs_hook=_reject_duplicate_keys)
    except RecursionError:
        raise InputError(f"not {expected}: its arrays or objects are nested too deeply") from None
    except ValueError as error:
        raise InputError(f"not {expected}: {error}") from None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r:.60} occurs twice")
        table[key] = value
    return table
