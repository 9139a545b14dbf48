"""The errors that report bad input."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; a retry cannot help."""


def build_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt `name`. It suggests the closest known one, or lists them all."""
    names = sorted(known)
    closest = get_close_matches(name.lower(), names, n=1)
    hint = f"did you mean {closest[0]!r}?" if closest else f"choose from {', '.join(names)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")


def check_range(name: str, value: int, minimum: int, maximum: int) -> None:
    if not minimum <= value <= maximum:
        raise InputError(f"{name} must be from {minimum:,} to {maximum:,}, not {value:,}")


def check_search_size(size: int, limit: int, description: str) -> None:
    if size > limit:
        raise InputError(f"this search has {size:,} {description}; the limit is {limit:,}")
