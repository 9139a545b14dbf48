"""Run the suites of docs/cgp.md on one core, and print the rows of its tables.

    python benchmarks/cgp_results.py chomsky results.jsonl
    python benchmarks/cgp_results.py chomsky results.jsonl --recipe neat --seeds 3 --seconds 20
    python benchmarks/cgp_results.py chomsky results.jsonl --task compute-sqrt --computation-steps 1

Each run is appended to the results file, and is not repeated. A run ends when it is solved or has
used its CPU seconds, which include episode generation and validation but not compilation.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

from hyperntm import Evolution, evaluate, resolve
from hyperntm.evaluation import trace
from hyperntm.evaluation.exact import run_paper_tests, run_scaling_test
from hyperntm.tasks.built_in import BUILT_IN_TASKS

STRING_TASKS = """RotateRight ThirdFromEnd LastField Backspace Negate GrayCode Interleave
    EqualCounts""".split()

# By suite: its tasks, the CPU seconds of a run, and the lengths of 256 further test episodes each.
SUITES = {
    "copy": (["copy"], 120, (100,)),
    "chomsky": (
        [name for name, module in BUILT_IN_TASKS.items() if module.startswith("chomsky")],
        120,
        (41, 100, 250, 500),
    ),
    "recall": (["associative-recall"], 300, (13, 24, 40)),
    "repeat-copy": (["repeat-copy"], 120, (5, 20, 100)),
    "popgym": (["autoencode", "repeat-first", "repeat-previous"], 120, (52, 156, 500)),
    "strings": (
        [f"{Path(__file__).with_name('string_tasks.py')}:{name}" for name in STRING_TASKS],
        120,
        (41, 100, 250, 500),
    ),
}


def run_search(settings, seed, seconds):
    """Return the champion, whether the search accepted it, and the CPU seconds."""
    with Evolution(settings, seed) as evolution:
        evolution.prepare()
        start_time, state = time.process_time(), evolution.begin()
        while not state.solved and time.process_time() - start_time < seconds:
            state, _ = evolution.step(state)
        return evolution.champion(state), state.solved, time.process_time() - start_time


def measure_repeat_copy(champion):
    """Score the data bits of the repetitions apart from the last step, which has the end marker."""
    wrong_count = bit_count = end_count = 0
    lengths = [*range(1, 11), 20] * 20
    for seed, length in enumerate(lengths):
        episode = trace(champion, length=length, seed=seed)
        is_wrong = (episode.outputs != episode.targets)[episode.mask]
        wrong_count += int(is_wrong[:-1, 1:].sum())
        bit_count += is_wrong[:-1, 1:].size
        end_count += not is_wrong[:, 0].any()
    return {"data_accuracy": 1 - wrong_count / bit_count, "end_accuracy": end_count / len(lengths)}


def measure_run(task, recipe, seed, seconds, test_lengths, options):
    settings = resolve(
        recipe, task=task, options=options, **({"bits": 9} if task == "copy" else {})
    )
    champion, is_solved, elapsed = run_search(settings, seed, seconds)
    scores = [run_paper_tests(champion)["generalisation"]]
    if is_solved:
        scores += [evaluate(champion, episodes=256, length=n).fitness for n in test_lengths]
    if task == "copy":
        scores.append(run_scaling_test(champion, 1000))
    is_exact = is_solved and min(scores) == 1
    run = {"solved": is_solved, "exact": is_exact, "accuracy": scores[0], "cpu": elapsed}
    if task == "repeat-copy":
        run |= measure_repeat_copy(champion)
    return run


def format_row(name, runs):
    exact_times = [run["cpu"] for run in runs if run["exact"]]
    times = f"{median(exact_times):.1f}; {max(exact_times):.1f}" if exact_times else ""
    false_count = sum(run["solved"] and not run["exact"] for run in runs)
    best_accuracy = max(run["accuracy"] for run in runs)
    return (
        f"| `{name}` | {len(exact_times)} of {len(runs)} | {times} | {false_count} "
        f"| {100 * best_accuracy:.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("results_file", type=Path)
    parser.add_argument("--task", action="append")
    parser.add_argument("--recipe", default="cgp")
    parser.add_argument("--computation-steps", type=int, default=0)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    tasks, seconds, test_lengths = SUITES[arguments.suite]
    seconds, path = arguments.seconds or seconds, arguments.results_file
    path.touch()
    steps = arguments.computation_steps
    recipe, options = arguments.recipe, {"computation_steps": steps} if steps else {}
    print("| Task | Exact | CPU s: median; most | Solved but not exact | Best accuracy, % |")
    for task in tasks:
        name, runs = task.rpartition(":")[2], []
        if arguments.task and name not in arguments.task:
            continue
        for seed in range(arguments.seeds):
            key = {"task": name, "recipe": recipe, "seed": seed, "seconds": seconds}
            key["options"] = options
            stored = map(json.loads, path.read_text().splitlines())
            run = next((run for run in stored if key.items() <= run.items()), None)
            if run is None:
                run = key | measure_run(task, recipe, seed, seconds, test_lengths, options)
                with path.open("a") as file:
                    print(json.dumps(run), file=file)
            runs.append(run)
        print(format_row(name, runs), flush=True)
        if task == "repeat-copy":
            for key in "data_accuracy", "end_accuracy":
                print(key, *(f"{run[key]:.5f}" for run in runs))


if __name__ == "__main__":
    main()
