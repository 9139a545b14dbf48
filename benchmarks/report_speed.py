"""Times `stats` and `compare` over 10,000 runs and `report` over 500, as whole processes.

The runs are synthetic, in the shape of the paper's study and with learning curves of full length.
"""

import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import synthetic_runs


def measure_command(target: float, repeats: int, *arguments: str) -> None:
    walls, cpus = [], []
    for _ in range(1 + repeats):  # the first fills the caches
        start, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [sys.executable, "-m", "hyperntm_job", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        walls.append(time.perf_counter() - start)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2]))
    wall, cpu = statistics.median(walls[1:]), statistics.median(cpus[1:])
    print(f"{' '.join(arguments):44} {wall:6.2f} s wall {cpu:6.2f} s CPU (target {target:g} s)")


def main() -> None:
    for name in ("HYPERNTM_STORE", "HYPERNTM_DB"):
        os.environ.pop(name, None)
    paper = synthetic_runs.SyntheticStudy("paper", curves=True)
    runs = synthetic_runs.add_paper_runs(paper)
    runs += paper.add("robust", range(50, 550 - len(runs)), bits=9)
    synthetic_runs.write_champions(runs)
    measure_command(20, 1, "report", "--study", "paper")
    measure_command(20, 1, "report", "--study", "paper", "--save", "files")

    grid = synthetic_runs.SyntheticStudy("grid")
    for population in range(100, 575):
        grid.add("grid", [*range(1, 16), *[None] * 5], population=population)
    measure_command(1, 5, "stats")
    measure_command(1, 5, "stats", "--study", "grid", "--by", "population")
    measure_command(1.5, 5, "compare", "--study", "grid", "--by", "population")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        main()
