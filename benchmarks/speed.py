"""The figures of docs/speed.md: the working tree beside an earlier commit, as Markdown.

Each measurement is a new process with an empty store. The two versions take turns, and must give
the same results. Measurements are kept in `--directory`, so an interrupted run continues.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = "core", "job", "migrations"
COMMAND = "-m", "hyperntm_job"
AUTHORS_CHAMPION = "reference/authors/Size9Champs/champion_genome0001.xml"
CASES = [("paper-seeded", bits) for bits in (1, 3, 5, 9)]
CASES += [("paper-unseeded", 9), ("paper-neat", 3), ("paper-neat", 9)]
CASES += [("paper-seeded", 17), ("paper-seeded", 33)]  # these start from a 9-bit champion
VARIATIONS: list[dict[str, Any]] = [{"bits": bits} for bits in (2, 7, 12, 20, 64)]
VARIATIONS += [{"population": 5000}, {"max_length": 100}, {"write_mode": "interpolate"}]

SEARCH = """
import hashlib, hyperntm, json, pathlib, sys, time
recipe, seed, start, threads, changes = json.loads(sys.argv[1])
start = start and hyperntm.parse_genome(pathlib.Path(start).read_bytes())
clock = time.process_time if threads == 1 else time.perf_counter
with hyperntm.Evolution(hyperntm.resolve(recipe, **changes), seed, start, threads) as search:
    search.prepare()
    state, scores, start_time = search.begin(), [], clock()
    while not search.finished(state):
        state, metrics = search.step(state)
        scores.append(metrics.mean_score)
    seconds = clock() - start_time
digest = hashlib.sha256(repr((state.fitness, scores)).encode()).hexdigest()
result = {"evaluations": state.evaluations, "solved": state.solved, "fitness": digest}
print(json.dumps(result | {"seconds": seconds}))
"""
# The proportion of a search's time outside the two functions that run beside other threads.
SERIAL = """
import hyperntm, sys, time
from hyperntm.algorithms.neat import speciation
from hyperntm.evaluation.population import PopulationEvaluator

def add_timer(function):
    def call(*arguments):
        start_time, result = time.process_time(), function(*arguments)
        durations.append(time.process_time() - start_time)
        return result
    return call

speciation.assign_species = add_timer(speciation.assign_species)
PopulationEvaluator.evaluate_population = add_timer(PopulationEvaluator.evaluate_population)
for generations in 2, 300:  # the first search loads the kernels
    settings = hyperntm.resolve("paper-seeded", generations=generations, stop=False)
    durations, start_time = [], time.process_time()
    hyperntm.evolve(settings, int(sys.argv[1]))
print(1 - sum(durations) / (time.process_time() - start_time))
"""


class Measurement(NamedTuple):
    result: Any  # the process's JSON output
    seconds: float
    cpu_seconds: float
    megabytes: float


type Pair = tuple[Measurement, Measurement]  # of the baseline, and of the working tree
type Row = tuple[str, str, str, str]


class Version:
    """A source tree, which runs in this virtual environment."""

    def __init__(self, root: Path, directory: Path) -> None:
        self._directory = directory
        sources = sorted(p for name in PACKAGES for p in (root / name).rglob("*.py"))
        self._digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
        ignored = "HYPERNTM_STORE", "HYPERNTM_DB", "PYTHONDONTWRITEBYTECODE"
        self._environment = {k: v for k, v in os.environ.items() if k not in ignored} | {
            "PYTHONPATH": os.pathsep.join(str(root / name) for name in PACKAGES),
            "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),
        }

    def measure(
        self, *arguments: object, repetition: int = 0, is_cold: bool = False
    ) -> Measurement:
        """Run Python, unless that is already recorded. `is_cold` empties the kernel cache."""
        key = hashlib.sha256(repr((self._digest, arguments, repetition, is_cold)).encode())
        if not (record := self._directory / f"{key.hexdigest()[:16]}.json").exists():
            record.write_text(json.dumps(self._run_python(arguments, is_cold)))
        return Measurement(*json.loads(record.read_text()))

    def _run_python(self, arguments: Sequence[object], is_cold: bool) -> Measurement:
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        environment = self._environment | ({"HYPERNTM_CACHE": str(directory)} if is_cold else {})
        with (directory / "out").open("w") as out, (directory / "err").open("w") as err:
            command, start_time = [sys.executable, *map(str, arguments)], time.perf_counter()
            child = subprocess.Popen(
                command, cwd=directory, env=environment, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start_time
        if status:
            sys.exit((directory / "err").read_text() or f"wait status {status}: {command}")
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        result = json.loads((directory / "out").read_text())
        return Measurement(result, seconds, usage.ru_utime + usage.ru_stime, megabytes)


class Benchmark:
    """Each `compare_` method yields the rows of one section."""

    def __init__(self, commit: str, directory: Path, max_seeds: int) -> None:
        root = directory / f"source-{commit}"
        root.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, *PACKAGES])
        subprocess.run(["tar", "x", "-C", root], input=archive, check=True)
        self._baseline, self._current = Version(root, directory), Version(ROOT, directory)
        self._seeds = range(max_seeds)

    def compare_headline(self) -> Iterator[Row]:
        pairs = [self._search("paper-seeded", seed, bits=9) for seed in self._seeds[:5]]
        yield format_rates(f"`paper-seeded`, 9 bits, {len(pairs)} seeds", pairs)

    def compare_recipes(self) -> Iterator[Row]:
        champion = Path(os.environ.get("HYPERNTM_TEST_DATA", ""), AUTHORS_CHAMPION).resolve()
        champion = champion if champion.exists() else ROOT / "benchmarks/own/cppn-solved-00.xml"
        ratios = []
        for recipe, bits in CASES:
            start = str(champion) if bits > 9 else None
            pairs = [self._search(recipe, seed, start, bits=bits) for seed in self._seeds[:3]]
            ratios.append(compute_ratio(pairs, get_search_seconds))
            yield format_rates(f"`{recipe}`, {bits} bits", pairs)
        yield "Their geometric mean", "", "", f"{geometric_mean(ratios):.2f}"

    def compare_unsolved(self) -> Iterator[Row]:
        for seed in count():
            pair = self._search("paper-seeded", seed, generations=10_000, stop=True)
            if not pair[0].result["solved"]:
                yield format_rates(f"Unsolved for 10,000 generations (seed {seed})", [pair])
                return

    def compare_variations(self) -> Iterator[Row]:
        for changes in VARIATIONS:
            pairs = [
                self._search("paper-seeded", s, generations=30, **changes) for s in self._seeds[:3]
            ]
            ((key, value),) = changes.items()
            yield format_rates(f"30 generations with `{key} = {value}`", pairs)

    def compare_robust(self) -> Iterator[Row]:
        pairs = [self._search("robust", s, generations=10_000, stop=True) for s in self._seeds[:20]]
        yield format_seconds("`robust`, search time to a solution", pairs, get_search_seconds)

    def compare_process(self) -> Iterator[Row]:
        self._run_default(0, repetition=1)  # fills the caches of kernels and bytecode
        yield from format_process("The default run", [*map(self._run_default, self._seeds[:20])])

    def compare_first(self) -> Iterator[Row]:
        self._run_default(0, repetition=1)
        yield from format_process("The first run", [self._run_default(0, is_cold=True)])

    def compare_scaling(self) -> Iterator[Row]:
        for bits in 1000, 100_000:
            arguments = self._get_scaling_arguments(bits)
            pairs = [self._compare(*arguments, repetition=n) for n in self._seeds[:3]]
            yield from format_process(f"The scaling test at {bits:,} bits", pairs)

    def compare_million(self) -> Iterator[Row]:
        run = self._current.measure(*self._get_scaling_arguments(1_000_000))
        figures = f"{run.seconds:.0f} s ({run.cpu_seconds:.0f} s of CPU), {run.megabytes:,.0f} MB"
        yield "The scaling test at 1,000,000 bits", "", figures, ""

    def compare_serial(self) -> Iterator[Row]:
        runs = [self._current.measure("-c", SERIAL, seed) for seed in self._seeds[:5]]
        yield "The serial part of a generation", "", f"{median(r.result for r in runs):.1%}", ""

    def compare_threads(self) -> Iterator[Row]:
        for threads in sorted({2, os.process_cpu_count() or 2}):
            pairs = [
                self._search("paper-seeded", s, None, threads, bits=9) for s in self._seeds[:3]
            ]
            yield format_rates(f"`paper-seeded`, 9 bits, {threads} threads, wall time", pairs)

    def compare_peer(self) -> Iterator[Row]:
        for bits in 3, 9:
            peer_rate = self._current.measure(ROOT / "benchmarks/peer_neat.py", bits).result
            rate = get_rate(self._search("paper-neat", 0, bits=bits, generations=100)[1])
            label = f"`paper-neat`, {bits} bits, with neat-python as the baseline"
            yield label, f"{peer_rate:,.0f}/s", f"{rate:,.0f}/s", f"{rate / peer_rate:,.0f}"

    def _compare(self, *arguments: object, **options: Any) -> Pair:
        before, after = (v.measure(*arguments, **options) for v in (self._baseline, self._current))
        if get_fitness(before) != get_fitness(after):
            sys.exit(f"the results differ: {before.result} and {after.result}")
        return before, after

    def _search(
        self, recipe: str, seed: int, start: str | None = None, threads: int = 1, **changes: Any
    ) -> Pair:
        changes = {"generations": 1000, "stop": False} | changes
        return self._compare("-c", SEARCH, json.dumps([recipe, seed, start, threads, changes]))

    def _run_default(self, seed: int, **options: Any) -> Pair:
        return self._compare(*COMMAND, "run", "--seed", seed, "--json", **options)

    def _get_scaling_arguments(self, bits: int) -> tuple[object, ...]:
        champion = self._run_default(0, repetition=1)[0].result["champion"]
        return *COMMAND, "scale", champion, "--bits", bits, "--json"


def get_fitness(run: Measurement) -> object:
    return (run.result[0] if isinstance(run.result, list) else run.result)["fitness"]


def get_search_seconds(run: Measurement) -> float:
    return run.result["seconds"]


def get_rate(run: Measurement) -> float:
    return run.result["evaluations"] / run.result["seconds"]


def compute_medians(pairs: list[Pair], get_value: Callable[[Measurement], float]) -> list[float]:
    return [median(map(get_value, runs)) for runs in zip(*pairs, strict=True)]


def compute_ratio(pairs: list[Pair], get_seconds: Callable[[Measurement], float]) -> float:
    return median(get_seconds(before) / get_seconds(after) for before, after in pairs)


def format_rates(label: str, pairs: list[Pair]) -> Row:
    (before, after), ratio = (
        compute_medians(pairs, get_rate),
        compute_ratio(pairs, get_search_seconds),
    )
    return label, f"{before:,.0f}/s", f"{after:,.0f}/s", f"{ratio:.2f}"


def format_seconds(
    label: str, pairs: list[Pair], get_seconds: Callable[[Measurement], float]
) -> Row:
    before, after = compute_medians(pairs, get_seconds)
    return label, f"{before:.2f} s", f"{after:.2f} s", f"{compute_ratio(pairs, get_seconds):.2f}"


def format_process(label: str, pairs: list[Pair]) -> Iterator[Row]:
    yield format_seconds(f"{label}, wall time", pairs, lambda run: run.seconds)
    yield format_seconds(f"{label}, CPU time", pairs, lambda run: run.cpu_seconds)
    before, after = compute_medians(pairs, lambda run: run.megabytes)
    yield f"{label}, peak memory", f"{before:,.0f} MB", f"{after:,.0f} MB", ""


def main() -> None:
    sections = [n.removeprefix("compare_") for n in vars(Benchmark) if n.startswith("compare_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=sections, help="all by default")
    parser.add_argument("--baseline", default="8169c1a", metavar="COMMIT")
    parser.add_argument("--directory", type=Path, help="a temporary one by default")
    parser.add_argument("--max-seeds", type=int, default=20, help="for a shorter run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = (options.directory or Path(temporary)).resolve()
        benchmark = Benchmark(options.baseline, directory, options.max_seeds)
        print(f"| | {options.baseline} | Now | Times as fast |\n|---|---|---|---|")
        for section in options.sections or sections:
            for row in getattr(benchmark, f"compare_{section}")():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
