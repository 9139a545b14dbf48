"""Playing episodes in several processes, because a Python environment holds the GIL.

The workers are new interpreters. A fork would inherit the locks of the caller's other threads,
and `multiprocessing` would run the caller's script again. Pickles pass only through the pipes.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from select import select
from typing import IO, Any, cast

import numpy as np
lazy import cloudpickle

from hyperntm.encodings.base import Encoding
from hyperntm.encodings.registry import create_encoding
from hyperntm.environments.episodes import OUTCOME, EnvironmentSource
from hyperntm.evaluation.returns.players import EpisodeRequest, NetworkPlayer
from hyperntm.genome.batch import GenomeBatch
from hyperntm.tasks.checks import wrap_task_errors
from hyperntm.validation.errors import InputError

# A worker takes about this long to start, so a shorter search is faster without any.
START_DELAY_SECONDS = 1.5

_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.serve_requests()"


class PlayerPool:
    """The caller's process, and `process_count - 1` workers that join it once they have started."""

    def __init__(self, encoding: Encoding, source: EnvironmentSource, process_count: int) -> None:
        self._player, self._source = NetworkPlayer(encoding, source), source
        self._unstarted_count, self._played_seconds = process_count - 1, 0.0
        self._workers: list[_WorkerProcess] = []
        if process_count > 1:
            with source.wrap_errors():
                self._setup = pickle.dumps((encoding.machine, cloudpickle.dumps(source)))

    @property
    def worker_cpu_seconds(self) -> float:
        """The CPU time that the workers have used, which `time.process_time` omits."""
        return sum(worker.cpu_seconds for worker in self._workers)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._player.close()

    def play_all_pairs(self, genomes: GenomeBatch, seeds: list[int]) -> np.ndarray:
        """Return an `OUTCOME` of shape (genomes, seeds). It does not depend on the process count.

        Raises:
            InputError: The environment fails.
        """
        start_time = time.monotonic()
        while self._unstarted_count and self._played_seconds >= START_DELAY_SECONDS:
            self._workers.append(_WorkerProcess(self._source.name, self._setup))
            self._unstarted_count -= 1
        indices = np.arange(genomes.size).repeat(len(seeds))
        request = EpisodeRequest(genomes, indices, np.tile(seeds, genomes.size))
        workers = [worker for worker in self._workers if worker.is_idle()][: len(indices) - 1]
        outcomes, count = np.empty(len(indices), OUTCOME), 1 + len(workers)
        for index, worker in enumerate(workers, 1):
            worker.send(pickle.dumps(request.select_part(index, count)))
        outcomes[::count] = self._player.play_request(request.select_part(0, count))
        for index, worker in enumerate(workers, 1):
            outcomes[index::count] = worker.receive()
        self._played_seconds += time.monotonic() - start_time
        return outcomes.reshape(genomes.size, len(seeds))


class _WorkerProcess:
    def __init__(self, name: str, setup: bytes) -> None:
        self.cpu_seconds, self._name, self._is_busy = 0.0, name, False
        command = [sys.executable, "-P", "-c", _BOOTSTRAP, *sys.path]
        # In its own session it misses a terminal's signals. It exits when its input closes.
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(IO[bytes], self._process.stdout)
        self.send(setup)

    def is_idle(self) -> bool:
        """This discards the reply to the setup, or to a request that an exception abandoned."""
        if self._is_busy and select([self._output], [], [], 0)[0]:
            self.receive()
        return not self._is_busy

    def send(self, message: bytes) -> None:
        self._is_busy = True
        with suppress(BrokenPipeError):  # `receive` reports it
            pickle.dump(message, self._input)
            self._input.flush()

    def receive(self) -> Any:
        try:
            result, self.cpu_seconds = pickle.load(self._output)
        except EOFError:
            raise RuntimeError(
                f"environment {self._name!r}: a worker process exited with code "
                f"{self._process.wait()}"
            ) from None
        self._is_busy = False
        if isinstance(result, InputError):
            raise result
        return result

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        self._output.close()
        self._process.wait()


def serve_requests() -> None:
    """The main function of a worker."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an environment may print
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read_messages() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(requests))
        os._exit(0)

    threading.Thread(target=read_messages, daemon=True).start()
    player = None
    while True:
        result: Any = None
        try:
            if player:
                result = player.play_request(pickle.loads(messages.get()))
            else:
                player = _create_player(messages.get())
        except InputError as error:
            result = error
        with suppress(BrokenPipeError):
            pickle.dump((result, time.process_time()), replies)
            replies.flush()


def _create_player(setup: bytes) -> NetworkPlayer:
    machine, pickled_source = pickle.loads(setup)
    with wrap_task_errors(machine.task, "in a worker process", kind="environment"):
        source = pickle.loads(pickled_source)
    encoding = cast(Encoding, create_encoding(machine))
    player = NetworkPlayer(encoding, source)
    player.load_kernels()
    return player
