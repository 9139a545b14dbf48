"""A search that needs no kernels, for tests of the run loop. Each state depends on all before it.

Run as a script, this is `hyperntm` with the toy in place of every search.
"""

import os
import sys
import time

import numpy as np

from hyperntm_job.execution import worker
from hyperntm_job.recovery.repair import read_curve, read_result_file
from hyperntm_job.runs.record import Outcome
from hyperntm_job.runs.spec import RunSpec


def build_toy_spec(seed=0, generations=20, stop=False, recipe="toy", start=None, **settings):
    settings = {"task": "copy", "bits": 3, "generations": generations, "stop": stop, **settings}
    return RunSpec(
        kind="evolve", algorithm=1, recipe=recipe, settings=settings, seed=seed, start=start
    )


class ToySearch:
    """It is solved at step `solves_at`. `before_step` lets a test act at an exact moment."""

    get_cpu_seconds = staticmethod(time.process_time)

    def __init__(self, spec, before_step=lambda step: None, prepare=lambda: None):
        self.spec, self.before_step, self.prepare = spec, before_step, prepare
        self.solves_at = spec.settings.get("solves_at", 10**9)

    def begin(self):
        return 0, self.spec.seed + 1

    def finished(self, state):
        solved = self.spec.settings["stop"] and state[0] >= self.solves_at
        return solved or state[0] >= self.spec.budget

    def is_past_solution(self, state):
        return state[0] > self.solves_at

    def step(self, state):
        self.before_step(state[0] + 1)
        value = state[1] * 48271 % 2147483647
        return (state[0] + 1, value), {"fitness": value / 2147483647, "evaluations": state[0] + 1}

    def to_arrays(self, state):
        return {"both": np.array(state)}

    def from_arrays(self, arrays):
        step, value = arrays["both"].tolist()
        return step, value

    def conclude(self, state):
        solved = state[0] >= self.solves_at
        outcome = Outcome(
            solved=solved,
            solved_at=self.solves_at if solved else None,
            evaluations=state[0],
            fitness=state[1] / 2147483647,
            champion="champion.txt",
            size=1,
            tests={"testing": 0.5},
        )
        return outcome, {"champion.txt": str(state[1]).encode()}

    def close(self):
        pass


def assert_as_if_uninterrupted(record):
    """Compare the champion and the curve with the toy search's closed form."""
    steps = (
        min(record.spec.budget, ToySearch(record.spec).solves_at)
        if record.spec.settings["stop"]
        else record.spec.budget
    )
    values = [
        (record.spec.seed + 1) * pow(48271, n + 1, 2147483647) % 2147483647 for n in range(steps)
    ]
    curve = read_curve(record).get_columns()
    assert read_result_file(record) == str(values[-1]).encode()
    assert curve["step"].tolist() == list(range(1, steps + 1))
    assert curve["fitness"].tolist() == [value / 2147483647 for value in values]


if __name__ == "__main__":
    import ctypes

    from hyperntm_job.cli import main

    def _block_in_c_call(variable):
        """Block as a compiled call does, which a Python signal handler cannot interrupt."""
        if microseconds := int(os.environ.get(variable, 0)):
            print(variable, file=sys.__stdout__, flush=True)  # --json redirects sys.stdout
            deadline = time.monotonic() + microseconds / 1e6
            while time.monotonic() < deadline:
                ctypes.CDLL(None).usleep(microseconds)

    worker.open_search = lambda spec, *_: ToySearch(
        spec,
        lambda step: step > 5 and _block_in_c_call("TOY_STEP"),
        lambda: _block_in_c_call("TOY_PREPARE"),
    )
    main()
