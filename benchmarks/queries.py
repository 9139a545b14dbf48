"""How soon whole commands answer over 50,000 runs.

    python benchmarks/queries.py [COMMAND...]                  # a directory and SQLite
    .ci/services python benchmarks/queries.py [COMMAND...]     # a directory and PostgreSQL

The runs are synthetic and finished: a sweep of 100 settings with 500 seeds each, a tenth of them
tagged. `{run}` in a command stands for the prefix of a run's id.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product

import numpy as np
from storage import create_storage

import hyperntm
from hyperntm_job.registry import Registry, tables, writing
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.runs.markers import TAGS
from hyperntm_job.runs.record import AttemptEnd, JournalEntry, Result, RunRecord
from hyperntm_job.store import open_store
from hyperntm_job.studies.manifest import derive_spec

SEED_COUNT, REPEAT_COUNT = 500, 5
COMMANDS = (
    *("runs", "runs --csv", "runs --json", "runs --sort -fitness --columns population,fitness"),
    *("runs --where tag=kept", "show {run}", "show {run} --json", "stats"),
    "compare --by population",
)


def build_record(store, spec, rng):
    steps, is_solved = int(rng.integers(1, 10_000)), rng.random() < 0.5
    result = Result(
        solved=is_solved,
        solved_at=steps if is_solved else None,
        steps=steps,
        evaluations=steps * spec.settings["population"],
        fitness=rng.random(),
        search_cpu_seconds=100 * rng.random(),
        champion="champion.json",
        size=1,
        tests={"testing": rng.random(), "generalisation": rng.random()},
        files={},
    )
    ending = AttemptEnd(
        reason="finished", ended_at=time.time(), first_step=0, last_step=steps, result=result
    )
    return RunRecord(store, spec, (ending,))


def create_runs(store, url):
    """Write files without fsync and rows in bulk, which takes seconds instead of minutes."""
    rng, registry = np.random.default_rng(0), Registry(store, url)
    rows = {table: [] for table in (tables.runs, tables.champions, tables.scores)}
    for bits, population, episodes in product(range(1, 6), range(100, 600, 100), range(10, 50, 10)):
        settings = hyperntm.resolve("robust", bits=bits, population=population, episodes=episodes)
        cell = build_evolution_spec("robust", settings, 0)
        for seed in range(SEED_COUNT):
            record = build_record(store, derive_spec(cell, seed, None), rng)
            entry_path = store.root / record.get_entry_key(1)
            entry_path.parent.mkdir(parents=True)
            entry_path.write_bytes(JournalEntry(event=record.last_event)._serialize())
            (store.root / record.get_key("spec.json")).write_bytes(record.spec._serialize())
            if seed % 10 == 0:
                TAGS.add(store, record.run_id, "kept")
            key = {"run_id": record.run_id, "store": registry.store_key}
            rows[tables.runs].append(writing._build_run_row(registry.store_key, record, {}))
            champion = {"address": record.champion_address, "sha256": "0" * 64, "size": 1}
            rows[tables.champions].append(key | champion)
            rows[tables.scores] += [
                key | {"test": test, "bits": bits, "score": score}
                for test, score in record.result.tests.items()
            ]
        with registry.transaction(write=True) as connection:
            writing._add_settings(connection, [cell])
    with registry.transaction(write=True) as connection:
        for table, table_rows in rows.items():
            connection.execute(table.insert(), table_rows)
    registry.sync_markers()
    return record.run_id


def measure_command(arguments):
    """The median wall and CPU seconds of the whole process."""
    walls, cpus = [], []
    for _ in range(REPEAT_COUNT):
        started_at, before = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-m", "hyperntm_job", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        walls.append(time.perf_counter() - started_at)
        cpus.append(sum(os.times()[2:4]) - before)
    return statistics.median(walls), statistics.median(cpus)


if __name__ == "__main__":
    with create_storage() as (_, url), tempfile.TemporaryDirectory() as directory:
        run_id = create_runs(open_store(directory), url)
        for text in sys.argv[1:] or COMMANDS:
            arguments = shlex.split(text.format(run=run_id[:10]))
            wall, cpu = measure_command([*arguments, "--store", directory, "--db", url])
            print(f"hyperntm {text}: {wall:.2f} s wall, {cpu:.2f} s CPU", flush=True)
