"""Local worker processes. Each runs many jobs, since start-up costs more than a short run."""

import fcntl
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from hyperntm_job.backends.base import ATTEMPTS, FINAL_EXIT_CODES, ArrayJob, ArrayState, Backend


@dataclass
class LocalBackend(Backend):
    name = "local"
    is_remote = False
    poll_seconds = 0.2
    listing_seconds = 2.0

    jobs: int = 1
    environment: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._pool = ThreadPoolExecutor(self.jobs)
        self._closing = threading.Event()
        self._workers: dict[int, subprocess.Popen[bytes]] = {}  # by the thread that feeds each
        self._arrays: dict[str, tuple[IO[str], deque[Future[None]]]] = {}

    def build_request(self, array: ArrayJob) -> dict[str, Any]:
        return {key: value for key, value in asdict(array).items() if key != "arguments"}

    def check(self, array: ArrayJob) -> None:
        """Every array is accepted."""

    def submit(self, array: ArrayJob) -> None:
        # The lock shows other processes that the array is active, and is released on exit.
        lock = _get_lock_path(array.name).open("a")
        fcntl.flock(lock, fcntl.LOCK_EX)
        jobs = deque(self._pool.submit(self._run_job, array, index) for index in range(array.size))
        self._arrays[array.name] = lock, jobs

    def get_state(self, name: str) -> ArrayState:
        if name not in self._arrays:
            return ArrayState.ACTIVE if _is_locked(name) else ArrayState.UNKNOWN
        jobs = self._arrays[name][1]
        while jobs and jobs[0].done():
            jobs.popleft().result()
        if jobs:
            return ArrayState.ACTIVE
        self._release(name)
        return ArrayState.ENDED

    def cancel(self, name: str) -> None:
        """The process that owns the array sees the cancellation in the store, and closes."""

    def get_location(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in list(self._workers.values()):
            worker.terminate()
        self._pool.shutdown()
        for worker in self._workers.values():
            worker.communicate()
        for name in list(self._arrays):
            self._release(name)

    def _release(self, name: str) -> None:
        _get_lock_path(name).unlink(missing_ok=True)
        self._arrays.pop(name)[0].close()

    def _run_job(self, array: ArrayJob, index: int) -> None:
        """Send one job to this thread's worker process, and to a new one whenever that exits."""
        thread_id = threading.get_ident()
        job = json.dumps(array.arguments | {"index": index}).encode() + b"\n"
        for _ in range(ATTEMPTS):
            worker = self._workers[thread_id] = self._workers.get(thread_id) or self._start_worker()
            assert worker.stdin
            assert worker.stdout
            if self._closing.is_set():  # `close` may have run before this worker started
                return
            with suppress(BrokenPipeError):
                worker.stdin.write(job)
            if worker.stdout.readline():
                return
            self._workers.pop(thread_id).communicate()
            if worker.returncode in FINAL_EXIT_CODES or self._closing.wait(1):
                return

    def _start_worker(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "hyperntm_job.cli.local_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | self.environment,
        )


def _get_lock_path(name: str) -> Path:
    return Path(tempfile.gettempdir(), f"hyperntm-{name}.lock")


def _is_locked(name: str) -> bool:
    try:
        with _get_lock_path(name).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
