"""The application's exceptions. `TransientError` and `Interrupted` exit with `RETRY_EXIT_CODE`."""

from collections.abc import Iterator
from contextlib import contextmanager

from hyperntm.validation.errors import InputError

RETRY_EXIT_CODE = 75


class DamagedFileError(InputError):
    """A file in the store is missing or corrupt, as opposed to being of a newer format."""


class NotReproducibleError(InputError):
    """Repeating a search on this machine does not give the recorded result."""


class TransientError(Exception):
    """A store, database or cluster is temporarily unreachable. The message is one line."""


class Interrupted(BaseException):
    """A termination signal. It is not an `Exception`, so libraries cannot catch it by accident."""


class TimeLimitReached(Exception):
    """A search has used its `max_seconds`."""

    def __init__(self, steps: int) -> None:
        super().__init__(f"after {steps:,} steps")
        self.steps = steps


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Re-raise an `InputError` with `location` before its message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None
