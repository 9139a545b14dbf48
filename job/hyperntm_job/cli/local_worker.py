"""A process of the local back end. It reads jobs as lines of JSON, and acknowledges each."""

import json
import logging
import os
import queue
import signal
import sys
import threading
import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from hyperntm.validation.errors import InputError
from hyperntm_job.cli.output import configure_logging, print_error
from hyperntm_job.cli.process import run_process
from hyperntm_job.runtime.errors import RETRY_EXIT_CODE, TransientError
lazy from hyperntm_job.studies.worker import ManifestWorker


def serve_jobs() -> int:
    configure_logging()
    logging.getLogger("hyperntm_job").setLevel(logging.WARNING)
    acknowledgements = os.dup(1)
    os.dup2(2, 1)  # a user's task may print
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read_jobs() -> None:
        for line in sys.stdin:
            lines.put(line)
        os.kill(os.getpid(), signal.SIGTERM)  # `study run` has exited, so checkpoint and exit

    threading.Thread(target=read_jobs, daemon=True).start()
    while True:
        job = json.loads(lines.get())
        index, tasks = job.pop("offset") + job.pop("index"), tuple(job.pop("tasks"))
        job["environments"] = tuple(job.get("environments", ()))
        try:
            _open_worker(tasks=tasks, **job).run_job(index)
        except TransientError as error:
            return print_error(error, RETRY_EXIT_CODE)  # the back end retries in a new process
        except InputError as error:
            print_error(error, 2)
        except Exception:
            traceback.print_exc()
        os.write(acknowledgements, b"\n")


@lru_cache(4)
def _open_worker(manifest: str, tasks: tuple, data: str | None, **options: Any) -> ManifestWorker:
    url = os.environ.get("HYPERNTM_DB")
    return ManifestWorker(manifest, url, tasks, data=Path(data) if data else None, **options)


if __name__ == "__main__":
    run_process(serve_jobs)
