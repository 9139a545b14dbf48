"""Signal handling, the shutdown watchdog and the exit of a command's process."""

import gc
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Buffer, Callable
from typing import NoReturn

from hyperntm_job.runtime.errors import RETRY_EXIT_CODE, Interrupted

SHUTDOWN_TIMEOUT_SECONDS = 4.0
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class _LogFile(io.FileIO):
    """Standard error, ignoring write errors, so that a full disk or closed terminal ends no run."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def run_process(command: Callable[[], int]) -> NoReturn:
    """Call `command` under the signal handlers, and exit with its code."""
    gc.set_threshold(1_000_000)  # imports make many objects and no garbage
    # Unbuffered, or a log that cannot be written would change the exit code.
    log = _LogFile(2, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(log, errors="backslashreplace", write_through=True)
    _start_watchdog()
    try:
        _set_handler(_raise_interrupted)
        code = command()
        _ignore_signals()
    except BaseException:
        # C extensions turn an interruption into errors of their own.
        if signal.getsignal(signal.SIGTERM) is _raise_interrupted:
            raise
        code = RETRY_EXIT_CODE
    if threading.active_count() > 2:
        sys.stdout.flush()
        os._exit(code)  # a running compiler thread could crash the interpreter's shutdown
    gc.freeze()
    sys.exit(code)


def _raise_interrupted(*_: object) -> NoReturn:
    _ignore_signals()  # a second signal must not interrupt the checkpoint
    raise Interrupted


def _ignore_signals() -> None:
    _set_handler(lambda *_: None)  # child processes would inherit SIG_IGN


def _set_handler(handler: Callable[..., None]) -> None:
    for number in _SIGNALS:
        is_nohup = number == signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
        if not is_nohup:
            signal.signal(number, handler)


def _start_watchdog() -> None:
    """Exit `SHUTDOWN_TIMEOUT_SECONDS` after a signal, even if the main thread is blocked."""
    signal_fd, wakeup_fd = os.pipe()
    os.set_blocking(wakeup_fd, False)
    signal.set_wakeup_fd(wakeup_fd)

    def exit_after_signal() -> None:
        while os.read(signal_fd, 1)[0] not in _SIGNALS:
            pass
        time.sleep(SHUTDOWN_TIMEOUT_SECONDS)
        os._exit(RETRY_EXIT_CODE)

    threading.Thread(target=exit_after_signal, daemon=True).start()
