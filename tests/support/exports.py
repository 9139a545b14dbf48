"""Both ways to run a champion: `Policy`, and the `Policy` of its exported module."""

import numpy as np

from hyperntm.formats import to_python
from hyperntm.policy import Policy


def load_exported_module(genome, bits=None):
    namespace = {}
    exec(compile(to_python(genome, bits), "machine.py", "exec"), namespace)
    return namespace


def create_policies(genome, bits=None):
    return Policy(genome, bits), load_exported_module(genome, bits)["Policy"]()


def run_episode(policy, inputs):
    policy.reset()
    return np.array([policy.step(step) for step in inputs])
