"""CPU seconds to a solution of Gymnasium environments, as docs/environments.md reports them.

    python benchmarks/environment_results.py RESULTS.jsonl [TREATMENT...]

Each run is appended to the file, and is not repeated. Times are on one thread and include the
validation of the solution, but not imports or loading kernels.
"""

import json
import signal
import statistics
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from peer_neat_environments import solve_with_neat_python

import hyperntm

POSITION_ONLY = "popgym:popgym-PositionOnlyCartPoleEasy-v0"
MAX_SECONDS = 180

# By name: the environment, the target, the time limit, and the recipe and its overrides.
TREATMENTS: dict[str, tuple[str, float, float, str, dict[str, Any]]] = {
    "cartpole": ("CartPole-v1", 475, MAX_SECONDS, "gym", {}),
    "cartpole-peer": ("CartPole-v1", 475, MAX_SECONDS, "neat-python", {}),
    "acrobot": ("Acrobot-v1", -100, MAX_SECONDS, "gym", {}),
    "acrobot-peer": ("Acrobot-v1", -100, MAX_SECONDS, "neat-python", {}),
    "position": (POSITION_ONLY, 0.95, MAX_SECONDS, "gym", {}),
    "position-peer": (POSITION_ONLY, 0.95, 10, "neat-python", {"is_recurrent": True}),
    "position-tape": (POSITION_ONLY, 0.95, MAX_SECONDS, "gym", {"heads": 1, "registers": 0}),
    "position-no-memory": (POSITION_ONLY, 0.95, 5, "gym", {"heads": 0, "registers": 0}),
    "mountain-car": ("MountainCar-v0", -110, MAX_SECONDS, "gym", {}),
    "mountain-car-continuous": ("MountainCarContinuous-v0", 90, MAX_SECONDS, "gym", {}),
    "frozen-lake": ("FrozenLake-v1", 0.7, MAX_SECONDS, "gym", {}),
    "pendulum": ("Pendulum-v1", -200, MAX_SECONDS, "gym", {}),
}


def run_search(
    env: Any, target: float, limit: float, recipe: str, seed: int, **overrides: Any
) -> dict:
    start_time = time.process_time()
    settings = hyperntm.resolve(recipe, env=env, target=target, **overrides)
    with hyperntm.Evolution(settings, seed) as search:
        state = search.begin()
        while not search.finished(state) and time.process_time() - start_time < limit:
            state, _ = search.step(state)
    seconds = time.process_time() - start_time
    return {"solved": state.solved, "seconds": seconds, "champion": search.champion(state)}


def measure_own_share(seed: int) -> float:
    """The proportion of CPU profile samples that lie outside Gymnasium's `step` and `reset`."""
    samples = []

    def take_sample(_: int, frame: Any) -> None:
        codes = (each.f_code for each, _ in traceback.walk_stack(frame))
        samples.append(
            not any(c.co_name in ("step", "reset") and "gymnasium" in c.co_filename for c in codes)
        )

    signal.signal(signal.SIGPROF, take_sample)
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    run_search("CartPole-v1", 475, MAX_SECONDS, "gym", seed)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return statistics.mean(samples)


def run_treatment(name: str, seed: int) -> dict:
    if name == "share":
        return {"share": measure_own_share(seed)}
    env, target, limit, recipe, overrides = TREATMENTS[name]
    if recipe == "neat-python":
        return solve_with_neat_python(env, target, limit, seed, **overrides)
    result = run_search(env, target, limit, recipe, seed, **overrides)
    champion = result.pop("champion")
    return result | {"testing": hyperntm.evaluate(champion).fitness}


def main(path: Path, names: list[str]) -> None:
    lines = path.read_text().splitlines() if path.exists() else []
    rows = {(row["name"], row["seed"]): row for row in map(json.loads, lines)}
    hyperntm.evolve(hyperntm.resolve(env=POSITION_ONLY, generations=1))  # imports, and kernels
    for seed in range(10):  # the treatments take turns, so that the machine's load is alike
        for name in names:
            if (name, seed) not in rows:
                rows[name, seed] = {"name": name, "seed": seed} | run_treatment(name, seed)
                with path.open("a") as file:
                    print(json.dumps(rows[name, seed]), file=file)
    for name in names:
        runs = [rows[name, seed] for seed in range(10)]
        parts = [f"solved {sum(run['solved'] for run in runs)}"] if "solved" in runs[0] else []
        for key in sorted(runs[0].keys() & {"seconds", "testing", "share"}):
            values = [run[key] for run in runs]
            parts.append(
                f"{key} {statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"
            )
        print(f"{name}: {', '.join(parts)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or [*TREATMENTS, "share"])
