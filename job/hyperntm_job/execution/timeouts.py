"""The intervals and timeouts of workers and studies."""

from dataclasses import dataclass
from typing import Self

from hyperntm_job.store import is_url


@dataclass(frozen=True)
class Timeouts:
    """In seconds. The defaults suit a file system, where a request costs nothing."""

    heartbeat_seconds: float = 4.0
    lease_seconds: float = 12.0  # without a heartbeat; a premature takeover costs only time
    poll_seconds: float = 0.5  # between reads of the store by a process that waits for another
    tick_seconds: float = 0.1  # between progress reports
    retry_seconds: float = 2.0  # between requests during an outage
    outage_seconds: float = 600.0  # after which a process exits with 75
    # Before an attempt's first checkpoints by default, so that it has a curve and a genome early.
    first_checkpoint_intervals: tuple[float, ...] = (2.0, 8.0, 20.0)

    @classmethod
    def for_store(cls, address: str) -> Self:
        """S3 bills each request, and a versioned bucket keeps each heartbeat."""
        if is_url(address):
            return cls(
                heartbeat_seconds=60.0,
                lease_seconds=150.0,
                poll_seconds=5.0,
                first_checkpoint_intervals=(),
            )
        return cls()
