"""Put real `hyperntm run` processes through faults at full length.

    python benchmarks/faults.py [EXPERIMENT...]                 # a directory and SQLite
    .ci/services python benchmarks/faults.py [EXPERIMENT...]    # MinIO and PostgreSQL

Every run must end with the champion and learning curve of an uninterrupted search.
"""

import asyncio
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy as sa
from kills import matches_uninterrupted
from storage import create_storage

import hyperntm
from hyperntm_job.execution.sync import sync_runs
from hyperntm_job.registry import Condition, Registry
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.store import open_store

OUTAGE_SECONDS = 60
SETTINGS = hyperntm.resolve("paper-seeded", bits=5, generations=600, stop=False)
RUN_ID = build_evolution_spec("paper-seeded", SETTINGS, 0).run_id
RUN = "run --recipe paper-seeded --bits 5 --generations 600 --no-stop --checkpoint-seconds 0.1"
STUDY = """name = "outage"
[[stages]]
name = "small"
bits = 3
runs = 10
target = 0
[[stages]]
name = "wide"
scale = 33
from = { stage = "small" }
"""


def start_command(address, url, arguments=RUN, **variables):
    command = [sys.executable, "-m", "hyperntm_job", *arguments.split(), "--threads", "1"]
    environment = os.environ | {"HYPERNTM_STORE": address, "HYPERNTM_DB": url} | variables
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment, **pipes)


def wait_for_checkpoints(address, at_least):
    while len(keys := open_store(address).list_keys(f"runs/{RUN_ID}/checkpoints/")) < at_least:
        time.sleep(0.02)
    return keys


def check_result(process, address, url, expected=""):
    log = process.communicate()[1]
    assert process.returncode == 0, log
    assert expected in log, log
    sync_runs(open_store(address), Registry(open_store(address), url))
    assert matches_uninterrupted(
        open_store(address), Registry(open_store(address), url), SETTINGS, 0
    ), "the result differs"


def terminate(process):
    started_at = time.perf_counter()
    process.terminate()
    assert process.wait() == 75
    return time.perf_counter() - started_at


def send_sigterm(address, url):
    seconds = []
    for delay in (0.5, 3, 8):
        with tempfile.TemporaryDirectory() as empty_cache:
            process = start_command(address, url, HYPERNTM_CACHE=empty_cache)
            assert "Compiling" in process.stderr.readline()
            time.sleep(delay)
            seconds.append(terminate(process))
    process = start_command(address, url)
    wait_for_checkpoints(address, 1)
    searching = terminate(process)
    check_result(start_command(address, url), address, url, "Resuming")
    return f"exit 75 after at most {max(seconds):.2f} s compiling, and {searching:.2f} s searching"


def truncate_checkpoint(address, url):
    process = start_command(address, url)
    wait_for_checkpoints(address, 2)
    terminate(process)
    store, newest = open_store(address), wait_for_checkpoints(address, 2)[-1]
    store.put(newest, store.get(newest)[:1000])
    check_result(start_command(address, url), address, url, "damaged checkpoint")
    return "resumed from the previous checkpoint"


def pause_worker(address, url):
    paused_worker = start_command(address, url)
    wait_for_checkpoints(address, 1)
    paused_worker.send_signal(signal.SIGSTOP)
    started_at, successor = time.time(), start_command(address, url)
    while (record := RunRecord.read(open_store(address), RUN_ID)).epoch < 2:
        time.sleep(0.1)
    paused_worker.send_signal(signal.SIGCONT)
    check_result(successor, address, url, "Taking over")
    check_result(paused_worker, address, url, "taken over")
    delay = record.last_event.started_at - started_at
    return f"taken over after {delay:.1f} s; both returned the same result"


def fill_disk(address, url):
    """A limit on file size makes the kernel refuse this process's writes, as a full disk does."""
    process = start_command(address, url)
    wait_for_checkpoints(address, 1)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
    time.sleep(OUTAGE_SECONDS)
    with suppress(ProcessLookupError):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    check_result(process, address, url, "" if "://" in address else "kept in memory")
    return f"finished in one attempt, through {OUTAGE_SECONDS} s without space"


@contextmanager
def start_relay(port):
    """A loopback port that leads to `port`, and an event that is set while it answers."""
    is_up, loop = threading.Event(), asyncio.new_event_loop()
    is_up.set()

    async def forward(reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(65536):
                if is_up.is_set():  # dropping data silently is the slowest outage to detect
                    writer.write(data)

    async def serve(reader, writer):
        upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(forward(reader, upstream_writer), forward(upstream_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1"))
    threading.Thread(target=loop.run_forever, daemon=True).start_command()
    yield server.sockets[0].getsockname()[1], is_up
    loop.call_soon_threadsafe(server.close)


def disconnect_store(address, url):
    if "://" in address:
        with start_relay(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as (port, is_up):
            process = start_command(address, url, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}")
            wait_for_checkpoints(address, 1)
            is_up.clear()
            time.sleep(OUTAGE_SECONDS)
            is_up.set()
            check_result(process, address, url, "kept in memory")
    else:
        process = start_command(address, url)
        wait_for_checkpoints(address, 1)
        moved = Path(address).rename(f"{address}-away")
        time.sleep(OUTAGE_SECONDS)
        moved.rename(address)
        check_result(process, address, url, "kept in memory")
    return f"finished in one attempt, through {OUTAGE_SECONDS} s without the store"


def disconnect_study(address, url):
    """The store stops answering just as a study's worker starts."""
    if "://" not in address:
        return "needs S3"
    with (
        tempfile.TemporaryDirectory() as directory,
        start_relay(urlsplit(os.environ["AWS_ENDPOINT_URL"]).port) as (port, is_up),
    ):
        (study := Path(directory, "study.toml")).write_text(STUDY)
        arguments = f"study run {study} --jobs 1"
        process = start_command(
            address, url, arguments, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}"
        )
        while not open_store(address).list_keys("studies/outage/stages/small/submissions/"):
            time.sleep(0.02)
        is_up.clear()
        time.sleep(OUTAGE_SECONDS)
        is_up.set()
        log = process.communicate()[1]
    assert process.returncode == 0, log
    assert "error:" not in log, log
    assert len(open_store(address).list_keys("studies/outage/stages/small/submissions/")) == 1
    assert sum("/scores/" in key for key in open_store(address).list_keys("runs/")) == 10
    return f"exit 0 with all 10 champions, through {OUTAGE_SECONDS} s without the store"


@contextmanager
def prepare_database_outage(url):
    """Yields the URL to use, and the call that starts the outage."""
    parts = sa.make_url(url)
    if parts.port:
        with start_relay(parts.port) as (port, is_up):
            yield parts.set(port=port).render_as_string(hide_password=False), is_up.clear
    else:
        with closing(sqlite3.connect(parts.database)) as connection:
            yield url, lambda: connection.execute("BEGIN EXCLUSIVE")


def disconnect_database(address, url):
    with prepare_database_outage(url) as (flaky_url, start_outage):
        process = start_command(address, flaky_url)
        wait_for_checkpoints(address, 1)
        start_outage()
        process.wait()
        delay = time.time() - RunRecord.read(open_store(address), RUN_ID).last_event.ended_at
    check_result(process, address, url, "db sync")
    return f"exit 0 within {delay:.1f} s of the result, and sync filled in the rows"


def start_concurrently(address, url):
    arguments = "run --bits 2 --generations 2 --set population=10 --seed"
    processes = [start_command(address, url, f"{arguments} {seed}") for seed in range(32)]
    succeeded = sum(process.wait() == 0 for process in processes)
    indexed = len(
        Registry(open_store(address), url).list_runs([*map(Condition.parse, ["status=finished"])])
    )
    assert succeeded == indexed == 32, {process.stderr.read() for process in processes}
    return "32 of 32 finished and have their rows"


EXPERIMENTS = {
    "sigterm": send_sigterm,
    "truncated": truncate_checkpoint,
    "paused": pause_worker,
    "full_disk": fill_disk,
    "store_away": disconnect_store,
    "study_outage": disconnect_study,
    "database_away": disconnect_database,
    "first_starts": start_concurrently,
}

if __name__ == "__main__":
    hyperntm.evaluate(hyperntm.evolve(SETTINGS.replace(generations=2)).champion)  # compiles
    for name in sys.argv[1:] or EXPERIMENTS:
        with create_storage() as storage:
            print(f"{name}: {EXPERIMENTS[name](*storage)}", flush=True)
