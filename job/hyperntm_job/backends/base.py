"""The interface of a back end, which schedules and retries jobs itself."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar

ATTEMPTS = 10  # of one job; the most that AWS Batch allows
FINAL_EXIT_CODES = (1, 2)  # a run is deterministic, so a bug or bad input would recur

# How long an array may be unable to start any job before the study cancels it.
CONFIGURATION_TIMEOUT_SECONDS = 120.0  # enough for a brief registry or controller outage
CAPACITY_TIMEOUT_SECONDS = 3600.0  # enough for an autoscaler or a Spot shortage


@dataclass(frozen=True)
class ArrayJob:
    """`size` jobs under a unique name. The back end passes each job its index."""

    name: str
    size: int
    command: tuple[str, ...]
    cpus: int = 1
    # The arguments of `command` as JSON values, for a back end that calls the worker directly.
    arguments: dict[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class StartBlocker:
    """Why no job of an array is running, and how long that may last before it is an error."""

    cause: str
    timeout_seconds: float = 0.0


class ArrayState(Enum):
    ACTIVE = auto()
    ENDED = auto()
    UNKNOWN = auto()  # never submitted, expired, or too new to be listed


@dataclass
class Backend(ABC):
    """Runs array jobs. Its fields are the options of `study run` that it accepts.

    Methods that contact a service raise `TransientError` if a retry may help, and `InputError`
    if it cannot.
    """

    name: ClassVar[str]
    is_remote: ClassVar[bool] = True
    max_array_size: ClassVar[int] = 100_000
    poll_seconds: ClassVar[float] = 2.0
    listing_seconds: ClassVar[float] = 30.0  # how long a new array may remain UNKNOWN
    location_keys: ClassVar[tuple[str, ...]] = ()  # the fields that `get_location` may return

    @abstractmethod
    def build_request(self, array: ArrayJob) -> dict[str, Any]:
        """The JSON request that `submit` would send. This contacts no service."""

    @abstractmethod
    def check(self, array: ArrayJob) -> None:
        """Raise `InputError` if the service would reject an array like this one."""

    @abstractmethod
    def submit(self, array: ArrayJob) -> None:
        """Start the array without waiting for it. This must not send a request twice."""

    @abstractmethod
    def get_state(self, name: str) -> ArrayState:
        """The state of the array `name`, which another process may have submitted."""

    def find_start_blocker(self, name: str) -> StartBlocker | None:
        """Return what keeps the array's jobs from starting, or None if nothing is known to."""
        return None

    @abstractmethod
    def cancel(self, name: str) -> None:
        """Terminate the array's jobs. An unknown `name` is not an error."""

    @abstractmethod
    def get_location(self) -> dict[str, str]:
        """The options with which another process finds these arrays. They exclude credentials."""

    def close(self) -> None:  # noqa: B027
        """Stop the jobs that depend on this process."""
