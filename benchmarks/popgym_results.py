"""Run the POPGym rows of docs/popgym.md on one core, and print them.

    python benchmarks/popgym_results.py results.jsonl [--row NAME] [--seeds N]

Each run is appended to the results file, and is not repeated. A run ends when it is solved or has
used its CPU seconds. Its champion then plays test episodes of the real environments.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import gymnasium
from cgp_results import run_search

from hyperntm import evaluate, resolve

TEST_EPISODES = 32
LEVELS = "Easy", "Medium", "Hard"


class Row(NamedTuple):
    settings: dict
    environments: list[str]
    seconds: float
    has_clock: bool = False


def get_environment(name, has_clock):
    return partial(create_with_clock, name) if has_clock else f"popgym:popgym-{name}-v0"


def create_with_clock(name):
    environment = gymnasium.make(get_environment(name, False), max_episode_steps=1000)
    return gymnasium.wrappers.TimeAwareObservation(environment, flatten=False)


def list_rows():
    twins = {
        "autoencode": [f"Autoencode{level}" for level in LEVELS],
        "repeat-first": [f"RepeatFirst{level}" for level in LEVELS],
        "repeat-previous": ["RepeatPreviousEasy"],
    }
    rows = {f"twin {task}": Row({"task": task}, names, 60) for task, names in twins.items()}
    for name, *_ in twins.values():
        rows[f"reward {name}"] = Row({"env": get_environment(name, False), "target": 1}, [name], 60)
    for level, k in ("Medium", 32), ("Hard", 64):
        names, settings = [f"RepeatPrevious{level}"], {"task": "repeat-previous"}
        rows[f"twin k={k} clock"] = Row(
            settings | {"options": {"k": k, "clock": True}}, names, 60, True
        )
        rows[f"twin k={k}"] = Row(settings | {"options": {"k": k}}, names, 10)
    ablations = {
        f"{name} heads=0": row._replace(
            settings=row.settings | {"heads": 0}, seconds=15 if "env" in row.settings else 5
        )
        for name, row in rows.items()
        if row.seconds == 60
    }
    return rows | ablations


def measure_run(row, seed):
    champion, is_solved, elapsed = run_search(resolve(**row.settings), seed, row.seconds)
    returns = [
        evaluate(champion, env=get_environment(name, row.has_clock), episodes=TEST_EPISODES).fitness
        for name in row.environments
    ]
    return {"solved": is_solved, "cpu": elapsed, "returns": returns}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results_file", type=Path)
    parser.add_argument("--row", action="append", choices=list_rows())
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    (path := arguments.results_file).touch()
    print("| Row | Environment | Return 1.0 | Median return | CPU s: median; most |")
    for name in arguments.row or list_rows():
        row, runs = list_rows()[name], []
        for seed in range(arguments.seeds):
            stored = map(json.loads, path.read_text().splitlines())
            run = next((run for run in stored if (run["row"], run["seed"]) == (name, seed)), None)
            if run is None:
                run = {"row": name, "seed": seed} | measure_run(row, seed)
                with path.open("a") as file:
                    print(json.dumps(run), file=file)
            runs.append(run)
        times = [run["cpu"] for run in runs]
        for index, environment in enumerate(row.environments):
            returns = [run["returns"][index] for run in runs]
            perfect_count = sum(value > 1 - 1e-9 for value in returns)
            print(
                f"| {name} | {environment} | {perfect_count} of {len(runs)} "
                f"| {median(returns):.2f} | {median(times):.1f}; {max(times):.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
