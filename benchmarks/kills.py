"""SIGKILL real runs at random moments, and compare each with an uninterrupted search.

    [.ci/services] python benchmarks/kills.py [--kills 100] [--seed 0]

Kills in start-up hit a new interpreter. The other workers are forked from this process, which
saves importing numba each time, and are killed within a random call of the chosen phase.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

from storage import create_storage

import hyperntm
from hyperntm.evolution import Evolution
from hyperntm_job.cli.app import invoke
from hyperntm_job.recovery.repair import read_curve, read_result_file
from hyperntm_job.registry import Registry, tables, writing
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.store import open_store

RECIPE, BITS, GENERATIONS, POPULATION = "paper-seeded", 5, 400, 150
PHASES = ("start-up", "search", "upload", "prune", "commit")


def schedule_kill(phase, rng, store_class, max_delay):
    """In a child process: send itself SIGKILL at a random moment in one of the phase's calls."""
    commits = [
        (store_class, "create", "result-", 2),
        (store_class, "create", '"finished"', 1),
        (writing, "_add_curve", "", 1),  # within the database's last transaction
    ]
    owner, name, marker, calls = {
        "search": (Evolution, "step", "", GENERATIONS // 4),
        "upload": (store_class, "create", "checkpoints/", 2),
        "prune": (store_class, "delete", "", 2),
        "commit": rng.choice(commits),
    }[phase]
    function, remaining = getattr(owner, name), [rng.randint(1, calls)]
    delay = rng.uniform(0, max_delay)

    def call_and_kill(*arguments):
        if not marker or marker in str(arguments):
            remaining[0] -= 1
            if remaining[0] == 0:
                killer = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL])
                killer.start()
                function(*arguments)
                killer.join()
        return function(*arguments)

    setattr(owner, name, call_and_kill)


def run_forked(command, prepare=lambda: None):
    """Run the command in a forked child, and return its exit code."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
        prepare()
        os._exit(invoke(command))
    finally:
        os._exit(1)


def kill_during_start_up(command, delay):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "hyperntm_job", *command], **quiet)
    time.sleep(delay)
    process.kill()
    return process.wait()


def matches_uninterrupted(store, registry, settings, seed):
    """Whether the champion, the stored curve and the curve's rows are those of a plain search."""
    expected = hyperntm.evolve(settings, seed)
    record = RunRecord.read(store, build_evolution_spec(RECIPE, settings, seed).run_id)
    stored, curves = read_curve(record).get_columns(), tables.curves
    rows = registry.read(curves.select().where(curves.c.run_id == record.run_id).order_by("step"))
    del stored["cpu_seconds"]
    indexed = [name for name in stored if name in curves.c]
    return (
        hyperntm.parse_genome(read_result_file(record)) == expected.champion
        and list(zip(*stored.values(), strict=True)) == expected.curve
        and all([row[name] for row in rows] == stored[name].tolist() for name in indexed)
    )


def run_experiment(kills, address, url, rng):
    settings = hyperntm.resolve(
        RECIPE, bits=BITS, generations=GENERATIONS, population=POPULATION, stop=False
    )
    hyperntm.evaluate(hyperntm.evolve(settings.replace(generations=2)).champion)  # loads kernels
    store, registry = open_store(address), Registry(open_store(address), url)
    started_at = time.perf_counter()
    for _ in range(10):
        store.put("probe", bytes(50_000))
    max_delay = (
        time.perf_counter() - started_at
    ) / 10  # about as long as the calls that are cut short
    store.delete("probe")

    kill_counts, mismatch_count, seed = Counter(), 0, 0
    while kill_counts.total() < kills:
        arguments = (
            f"run --recipe {RECIPE} --bits {BITS} --generations {GENERATIONS} --no-stop"
            f" --set population={POPULATION} --seed {seed} --threads 1 --checkpoint-seconds 0.01"
        )
        command = [*arguments.split(), "--store", address, "--db", url]
        for phase in [*rng.sample(PHASES[:-1], 4), "commit"][: kills - kill_counts.total()]:
            if phase == "start-up":
                code = kill_during_start_up(command, rng.uniform(0, 2))
            else:
                child_rng = random.Random(rng.random())
                code = run_forked(
                    command,
                    lambda p=phase, r=child_rng: schedule_kill(p, r, type(store), max_delay),
                )
            if code == 0:
                break  # it finished first, so this kill does not count
            assert code == -signal.SIGKILL, f"a worker ended with {code}"
            kill_counts[phase] += 1
        assert run_forked(command) == 0
        mismatch_count += not matches_uninterrupted(store, registry, settings, seed)
        seed += 1
    print(f"{kill_counts.total()} kills ({', '.join(f'{kill_counts[p]} in {p}' for p in PHASES)})")
    print(f"{seed} runs, of which {mismatch_count} differ from an uninterrupted one")
    return mismatch_count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with create_storage() as storage:
        sys.exit(run_experiment(options.kills, *storage, random.Random(options.seed)) > 0)
