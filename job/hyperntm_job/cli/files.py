"""Writing the files that users ask for."""

import os
from pathlib import Path

from hyperntm.validation.errors import InputError


def write_file(path: Path, data: bytes) -> None:
    """Replace the file atomically. Raises `InputError` if it cannot be written."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        temporary = target.with_name(f".{os.getpid()}.hyperntm.tmp")
        try:
            temporary.write_bytes(data)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def check_writable(path: Path) -> None:
    """Raise `InputError` for a path that cannot be a file, before any slow work."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
