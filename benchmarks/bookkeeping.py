"""What storage, live curves and other bookkeeping cost a run of one CPU minute.

[.ci/services] python benchmarks/bookkeeping.py [RECIPE...]
"""

import sys
import time
from unittest.mock import patch

from storage import create_storage

import hyperntm
from hyperntm.evolution import Evolution
from hyperntm_job.execution.worker import Worker
from hyperntm_job.registry import Registry
from hyperntm_job.run_types.evolution import build_evolution_spec
from hyperntm_job.store import open_store

RUN_SECONDS = 60


def measure_overhead(recipe, address, url):
    """All of a run but the calls of `Evolution.step`, from opening the store to the last row."""
    settings = hyperntm.resolve(recipe, generations=10**7, stop=False)
    hyperntm.evaluate(hyperntm.evolve(settings.replace(generations=2)).champion)  # loads kernels
    step, in_step = Evolution.step, {"wall": 0.0, "CPU": 0.0}

    def timed_step(self, state):
        wall, cpu = time.perf_counter(), time.thread_time()
        result = step(self, state)
        in_step["wall"] += time.perf_counter() - wall
        in_step["CPU"] += time.thread_time() - cpu
        return result

    def is_time_up(self, state):
        return in_step["CPU"] >= RUN_SECONDS

    with patch.multiple(Evolution, step=timed_step, finished=is_time_up):
        wall, cpu = time.perf_counter(), time.process_time()
        store = open_store(address)
        worker = Worker(store, Registry(store, url), threads=1)
        record = worker.run(build_evolution_spec(recipe, settings, 0))
        total = {"wall": time.perf_counter() - wall, "CPU": time.process_time() - cpu}
    print(f"{recipe}, {record.get_result().steps:,} generations, outside the search:")
    for clock, seconds in total.items():
        outside = seconds - in_step[clock]
        print(f"  {clock}: {outside:.2f} s of {seconds:.1f} s, {outside / in_step[clock]:.1%}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("paper-seeded", "cgp"):
        with create_storage() as storage:
            measure_overhead(name, *storage)
