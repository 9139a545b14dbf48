"""Validation of the paths and addresses that users give."""

from pathlib import Path

from hyperntm.validation.errors import InputError


def expand_path(path: str | Path) -> Path:
    """Return `path` with a leading `~` or `~user` replaced by that home directory."""
    if "\0" in str(path):
        raise InputError(f"the path {str(path)!r} contains a NUL character")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(
            f"cannot expand {str(path)!r}: {Path(path).parts[0]!r} is no user's home directory"
        ) from None


def require_utf8(text: str, description: str) -> None:
    """Reject undecodable bytes, which S3, SQL and JSON cannot represent.

    The message omits `text`, which may contain a password.
    """
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{description} is not valid UTF-8") from None
