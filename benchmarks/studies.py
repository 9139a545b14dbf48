"""How busy a local study keeps the cores, and how long a large study takes to plan."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hyperntm_job.runtime.host import count_usable_cpus

STUDY_HEADER = 'name = "benchmark"\n[[stages]]\nname = "all"\nrecipe = "robust"\n'


def run_command(directory: str, *arguments: str) -> tuple[dict, float, float]:
    """The command's JSON, wall time and CPU time, its workers included."""
    command = [sys.executable, "-m", "hyperntm_job", *arguments, "--json"]
    command += [f"--store={directory}/store", f"--db=sqlite:///{directory}/db"]
    started_at, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    out = subprocess.run(command, cwd=directory, check=True, capture_output=True).stdout
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return json.loads(out), time.perf_counter() - started_at, cpu


def measure_utilization(stage: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        run_command(directory, "run", "--generations=2")  # so that the kernels are compiled
        Path(directory, "study.toml").write_text(STUDY_HEADER + stage)
        _, wall, cpu = run_command(directory, "study", "run", "study.toml")
        rows = run_command(directory, "runs", "--where=study=benchmark")[0]
    search, cores = sum(row["search_cpu_seconds"] for row in rows), count_usable_cpus()
    print(
        f"{len(rows)} runs of {search / len(rows):.2f} s in {wall:.1f} s: search is"
        f" {search / (wall * cores):.0%} of {cores} cores (target: 85%),"
        f" and {search / cpu:.0%} of the CPU time used"
    )


def measure_planning(label: str, stage: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "study.toml").write_text(STUDY_HEADER + stage)
        for command in (["run", "--dry-run"], ["freeze"]):
            _, wall, cpu = run_command(directory, "study", *command, "study.toml")
            print(f"{label}, study {' '.join(command)}: {wall:.1f} s, CPU {cpu:.1f} s (target: 5)")


if __name__ == "__main__":
    selected = sys.argv[1:] or ["plan", "busy"]
    if "plan" in selected:
        sizes = list(range(1, 101))
        measure_planning("100 cells of 100 runs", f"bits = {sizes}\nruns = 100")
        measure_planning("10,000 cells", f"bits = {sizes}\npopulation = {list(range(401, 501))}")
    if "busy" in selected:
        measure_utilization("bits = 9\nruns = 200")
