"""Run the network recipes on one core, and print the rows of the tables in docs/tasks.md.

    python benchmarks/task_results.py results.jsonl      # all, as in the tables
    python benchmarks/task_results.py results.jsonl season-neat --seconds 300 --seeds 20

Each run is appended to the results file, and is not repeated. A run ends when it is solved, or has
used its recipe's generations or its seconds of CPU time.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np

from hyperntm import Evolution, evaluate, resolve
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.registry import create_task

DIRECTORY = Path(__file__).parent
TASK_PATHS = {"Cue": f"{DIRECTORY.parent}/examples/cue.py:Cue"} | {
    name: f"{DIRECTORY}/interactive_tasks.py:{name}"
    for name in ("MatchToSample", "Bandit", "Recall", "Docking")
}

FOUR_FOODS = {"options.foods": 4}
EASY_REPEAT = {"bits": 2, "options.max_repeats": 2, "max_length": 3}
EASY_RECALL = {"options.item_length": 1}
MEMORY_RECIPES = "season-hyperneat", "t-maze-neat", "double-t-maze-curriculum"

# (recipe, changes to it, CPU seconds for each run)
EXPERIMENTS = [
    ("season-hyperneat", {}, 300),
    ("season-hyperneat", FOUR_FOODS, 30),
    ("season-neat", {}, 20),
    ("t-maze-neat", {}, 300),
    ("t-maze-hyperneat", {}, 10),
    ("double-t-maze-curriculum", {}, 300),
    ("double-t-maze-neat", {}, 180),
    ("double-t-maze-hyperneat", {}, 10),
    ("repeat-copy-neat", {}, 30),
    ("repeat-copy-hyperneat", {}, 20),
    ("repeat-copy-neat", EASY_REPEAT, 5),
    ("associative-recall-neat", {}, 40),
    ("associative-recall-hyperneat", {}, 20),
    ("associative-recall-hyperneat", EASY_RECALL, 20),
    *((recipe, {"heads": 0}, 1) for recipe in MEMORY_RECIPES),
    *((recipe, {"task": task}, 2) for task in TASK_PATHS for recipe in ("neat", "interactive")),
]
# Always eating, and always going to one goal. The tests check these against scripted policies.
TRIVIAL = {"season": 0.5, "t-maze": 0.55, "double-t-maze": 0.2875}


def measure_run(settings, seed, seconds):
    """Whether the run was solved, its champion's held-out score, and its cost."""
    with Evolution(settings, seed) as evolution:
        evolution.prepare()
        start_time, state = time.process_time(), evolution.begin()
        while not evolution.finished(state) and time.process_time() - start_time < seconds:
            state, _ = evolution.step(state)
        elapsed, champion = time.process_time() - start_time, evolution.champion(state)
    if not isinstance(create_task(settings), SupervisedTask):
        score = evaluate(champion, episodes=240).fitness
    else:
        score = fmean(
            evaluate(champion, length=length).fitness for length in list_lengths(settings)
        )
    return {"solved": state.solved, "score": score, "cpu": elapsed, "generations": state.generation}


def get_run(results_file, recipe, changes, seconds, seed):
    """The stored result of a run. A missing one is measured and stored first."""
    key = {"recipe": recipe, "changes": changes, "seconds": seconds, "seed": seed}
    for run in map(json.loads, results_file.read_text().splitlines()):
        if all(run[name] == value for name, value in key.items()):
            return run
    run = key | measure_run(resolve_experiment(recipe, changes), seed, seconds)
    with results_file.open("a") as file:
        print(json.dumps(run), file=file)
    return run


def resolve_experiment(recipe, changes):
    task = {"task": TASK_PATHS[changes["task"]]} if changes.get("task") in TASK_PATHS else {}
    return resolve(recipe, **changes | task)


def list_lengths(settings):
    return range(settings.min_length, settings.max_length + 1)


def compute_trivial_score(settings):
    task, rng = create_task(settings), np.random.default_rng(0)
    if not isinstance(task, SupervisedTask):
        return TRIVIAL.get(task.name)
    episodes = [task.episode(rng, length) for length in list_lengths(settings) for _ in range(500)]
    return fmean(1 - targets[mask].mean() for _, targets, mask in episodes)  # all outputs at 0


def format_row(runs):
    recipe, changes, seconds = (runs[0][name] for name in ("recipe", "changes", "seconds"))
    solved, scores, elapsed = ([run[name] for run in runs] for name in ("solved", "score", "cpu"))
    trivial = compute_trivial_score(resolve_experiment(recipe, changes))
    return (
        f"| `{recipe}` | {', '.join(f'`{k}={v}`' for k, v in changes.items())} | {seconds:g} s "
        f"| {sum(solved)} of {len(runs)} | {median(scores):.3f}, {max(scores):.3f} "
        f"| {'' if trivial is None else f'{trivial:.2f}'} "
        f"| {median(elapsed):.1f} s (longest {max(elapsed):.1f}) |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results_file", type=Path)
    parser.add_argument("recipes", nargs="*")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    arguments.results_file.touch()
    print("| Recipe | Changes | Budget | Solved | Held out: median, best | Trivial | CPU: median |")
    for recipe, changes, budget in EXPERIMENTS:
        if not arguments.recipes or recipe in arguments.recipes:
            experiment = arguments.results_file, recipe, changes, arguments.seconds or budget
            runs = [get_run(*experiment, seed) for seed in range(arguments.seeds)]
            print(format_row(runs), flush=True)


if __name__ == "__main__":
    main()
