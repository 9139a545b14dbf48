"""The on-disk cache of compiled code: its location, its keys and its integrity check.

numba's own key covers only the file that defines a function, so it would load stale code after
an edit to a callee in another file. Importing this module does not import numba.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from hyperntm.compiled.dependencies import find_dependencies

CHECKSUM_FILE = "checksum"


def get_cache_directory() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "hyperntm")
    # Unlike pathlib's, this function tolerates a uid without a home directory.
    return Path(os.path.expanduser(os.environ.get("HYPERNTM_CACHE") or default))  # noqa: PTH111


def locate_entry(function: Callable[..., Any], build: str) -> Path:
    """The directory for one compilation of `function`; `build` describes signature and target.

    Its name depends on every source file and constant that is compiled into the function.
    """
    digest = hashlib.sha256(build.encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):  # operators and compiler options
        digest.update(_hash_source(str(path)))
    for item in find_dependencies(function):
        if isinstance(item, FunctionType):
            # The bytecode counts too, because the file may have been edited since its import.
            code = item.__code__
            constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
            digest.update(_hash_source(code.co_filename))
            digest.update(repr((code.co_code, code.co_names, constants)).encode())
        else:
            digest.update(item.tobytes() if isinstance(item, np.ndarray) else repr(item).encode())
    return get_cache_directory() / "kernels" / f"{function.__name__}-{digest.hexdigest()[:16]}"


def is_entry_intact(directory: Path) -> bool:
    """Whether numba's files are as `seal_entry` saw them. Damaged machine code could crash."""
    try:
        return (directory / CHECKSUM_FILE).read_bytes() == _compute_checksum(directory)
    except OSError:
        return False


def seal_entry(directory: Path) -> None:
    (directory / CHECKSUM_FILE).unlink(missing_ok=True)  # in the image, a link to a read-only file
    (directory / CHECKSUM_FILE).write_bytes(_compute_checksum(directory))


def clear_entry(directory: Path) -> None:
    for path in _list_files(directory):
        path.unlink(missing_ok=True)


def _list_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*/*.nb[ic]"))


def _compute_checksum(directory: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, _list_files(directory)))).digest()


@cache
def _hash_source(filename: str) -> bytes:
    return hashlib.sha256(Path(filename).read_bytes()).digest()
