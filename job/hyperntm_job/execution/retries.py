"""Retrying requests during an outage."""

import logging

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from hyperntm_job.execution.timeouts import Timeouts
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import Store

log = logging.getLogger(__name__)


def retry_transient(timeouts: Timeouts) -> Retrying:
    """Retries an idempotent call on `TransientError`, for `timeouts.outage_seconds`."""

    def log_first_failure(state: RetryCallState) -> None:
        if state.attempt_number == 1 and state.outcome:
            log.warning("%s; retrying for %g s", state.outcome.exception(), timeouts.outage_seconds)

    return Retrying(
        retry=retry_if_exception_type(TransientError),
        wait=wait_fixed(timeouts.retry_seconds),
        stop=stop_after_delay(timeouts.outage_seconds),
        before_sleep=log_first_failure,
        reraise=True,
    )


class RetryingStore(Store):
    """A store whose requests block during an outage. All of them are idempotent."""

    def __init__(self, store: Store, timeouts: Timeouts) -> None:
        self.url, self._store, self._retry = store.url, store, retry_transient(timeouts)

    def get(self, key: str) -> bytes | None:
        return self._retry(self._store.get, key)

    def create(self, key: str, data: bytes) -> bool:
        return self._retry(self._store.create, key, data)

    def put(self, key: str, data: bytes) -> None:
        self._retry(self._store.put, key, data)

    def delete(self, key: str) -> None:
        self._retry(self._store.delete, key)

    def list_keys(self, prefix: str) -> list[str]:
        return self._retry(self._store.list_keys, prefix)

    def list_directories(self, prefix: str) -> set[str]:
        return self._retry(self._store.list_directories, prefix)
