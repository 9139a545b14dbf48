"""The thread that runs a search. It does no I/O, and signal handlers do not wait for it."""

import threading
import time
from collections.abc import Mapping

from hyperntm_job.recovery.checkpoints import Snapshot
from hyperntm_job.run_types import Search
from hyperntm_job.runs.record import Outcome
from hyperntm_job.runtime.errors import TimeLimitReached


class SearchThread(threading.Thread):
    def __init__(self, search: Search, start: Snapshot, max_seconds: float) -> None:
        super().__init__(daemon=True)
        self._search, self._max_seconds = search, max_seconds
        self.latest = start
        self.metrics: Mapping[str, float] = {}
        self.is_prepared = False
        self.should_stop = False  # set it to stop the search after this step
        self.done = threading.Event()
        self._conclusion: tuple[Outcome, Mapping[str, bytes]] | BaseException

    def run(self) -> None:
        try:
            self._run_search()
        except BaseException as error:
            self._conclusion = error
        finally:
            self.done.set()

    def get_conclusion(self) -> tuple[Outcome, Mapping[str, bytes]]:
        """The search's outcome and files, once `done` is set. Re-raises the search's exception."""
        if isinstance(self._conclusion, BaseException):
            raise self._conclusion
        return self._conclusion

    def _run_search(self) -> None:
        search = self._search
        state, steps, cpu_seconds, curve, _ = self.latest
        search.prepare()
        self.is_prepared = True
        cpu_origin = search.get_cpu_seconds() - cpu_seconds
        deadline, first_step = time.monotonic() + self._max_seconds, steps
        while not search.finished(state):
            if self.should_stop:
                return
            if steps > first_step and time.monotonic() >= deadline:
                raise TimeLimitReached(steps)
            state, metrics = search.step(state)
            steps += 1
            cpu_seconds = search.get_cpu_seconds() - cpu_origin
            if metrics is not None:
                curve.append(steps, {**metrics, "cpu_seconds": cpu_seconds})
                self.metrics = metrics
            self.latest = Snapshot(state, steps, cpu_seconds, curve, len(curve))
        self._conclusion = search.conclude(state)
