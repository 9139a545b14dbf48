"""A DNC training step against that of PyPI's `dnc`, on one thread each, interleaved.

    python benchmarks/train_speed.py PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with `torch`, `numpy` and `dnc==1.1.0`.
Our time covers all of `Trainer.step`, including batch generation. The peer's excludes that.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from hyperntm.differentiable import problems, runtime
from hyperntm.differentiable.problems.base import Problem, TrainingEpisode
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.differentiable.trainer import Trainer

SIZES = [
    {
        "batch": 16,
        "steps": 22,
        "hidden": 64,
        "rows": 32,
        "width": 16,
        "read_heads": 1,
        "symbols": 10,
    },
    {
        "batch": 8,
        "steps": 80,
        "hidden": 128,
        "rows": 64,
        "width": 32,
        "read_heads": 2,
        "symbols": 159,
    },
]
WARM_UP_STEPS, MEASURED_STEPS = 3, 20


def create_echo_problem(steps: int, symbols: int) -> type[Problem]:
    """The peer's task: each step's target is its random input symbol."""

    class Echo(Problem):
        input_size, group_count, class_count = symbols, 1, symbols

        def sample_episode(self, rng: np.random.Generator, lesson: int) -> TrainingEpisode:
            inputs = (rng.integers(symbols, size=(steps, 1)) == np.arange(symbols)).astype(
                "float32"
            )
            return TrainingEpisode(inputs, inputs[:, None])

    return Echo


def measure_step_times(size: dict[str, int]) -> np.ndarray:
    """Median milliseconds: [ours, the peer's] by [CPU, wall]."""
    problems.CURRICULUM_PROBLEMS["echo"] = create_echo_problem(size["steps"], size["symbols"])
    shape = {key: size[key] for key in size.keys() - {"steps", "symbols"}}
    trainer = Trainer(TrainingSettings.parse({"task": "echo", **shape}), seed=0)
    state, times = trainer.begin(), []
    command = [sys.argv[1], Path(__file__).with_name("peer_dnc.py"), json.dumps(size)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for _ in range(WARM_UP_STEPS + MEASURED_STEPS):
            cpu, wall = time.process_time(), time.perf_counter()
            state, _ = trainer.step(state)
            own_time = time.process_time() - cpu, time.perf_counter() - wall
            print(file=peer.stdin, flush=True)
            times.append([own_time, tuple(map(float, peer.stdout.readline().split()))])
    return 1000 * np.median(times[WARM_UP_STEPS:], axis=0)


if __name__ == "__main__":
    runtime.configure_jax()
    for size in SIZES:
        print(size)
        for clock, (own_time, peer_time) in zip(
            ("CPU", "wall"), measure_step_times(size).T, strict=True
        ):
            ratio = peer_time / own_time
            print(f"  {clock}: ours {own_time:.1f} ms, dnc {peer_time:.1f} ms, {ratio:.1f} times")
