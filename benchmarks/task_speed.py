"""What a step of the example task costs beside a step of the built-in copy task.

Both run the whole search loop of `robust` at 8 bits, from the same seeds.
"""

import time
from pathlib import Path

from hyperntm import Evolution, resolve
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.tasks.registry import create_task

REVERSE = f"{Path(__file__).parents[1] / 'examples/reverse.py'}:Reverse"


def measure_throughput(task, sampling):
    """Steps of the machine in each second of CPU time, and of wall time."""
    s = resolve("robust", task=task, bits=8, sampling=sampling, generations=40, stop=False)
    episodes = EpisodeSample(s.episodes, s.min_length, s.max_length, False, (0,)).generate_episodes(
        create_task(s)
    )
    steps, total_steps, cpu, wall = sum(len(episode.mask) for episode in episodes), 0, 0.0, 0.0
    for seed in range(5):
        with Evolution(s, seed) as search:
            search.prepare()
            state, start = search.begin(), (time.process_time(), time.perf_counter())
            while not search.finished(state):
                state, _ = search.step(state)
            cpu, wall = cpu + time.process_time() - start[0], wall + time.perf_counter() - start[1]
        total_steps += steps * state.evaluations
    return total_steps / cpu, total_steps / wall


for sampling in "fixed", "fresh":
    copy, reverse = (measure_throughput(task, sampling) for task in ("copy", REVERSE))
    for clock, copy_rate, reverse_rate in zip(("CPU", "wall"), copy, reverse, strict=True):
        print(
            f"{sampling} episodes, {clock} time: copy {copy_rate / 1e6:.1f} and reverse "
            f"{reverse_rate / 1e6:.1f} million steps a second; ratio {reverse_rate / copy_rate:.2f}"
        )
