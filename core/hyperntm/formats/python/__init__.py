"""A genome as the source of a Python module that needs only NumPy."""

import inspect
import pprint
import textwrap
from collections.abc import Iterable

from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.environments.conversion import decode_actions, encode_observations
from hyperntm.evaluation.inspection import decode
from hyperntm.evaluation.machines import Machine, load_machine
from hyperntm.formats.python.circuits import CircuitTranslator
from hyperntm.formats.python.networks import translate_network
from hyperntm.formats.python.runtime.inputs import check_inputs
from hyperntm.formats.python.source import LINE_WIDTH, ModuleParts, wrap_statement
from hyperntm.genome.base import BaseGenome

_TEMPLATE = '''\
"""A machine that hyperntm evolved. It needs only NumPy.

    policy = Policy()
    policy.reset()                     # before each episode
    outputs = policy.step(inputs)      # one time step: 1-D arrays of the channels below
{act_usage}
{notes}
"""

from __future__ import annotations

{imports}import numpy as np
from numpy.typing import ArrayLike

{constants}


class Policy:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Begin an episode, with an empty memory."""
{reset_body}
    def step(self, inputs: ArrayLike) -> np.ndarray:
{step_body}
    def act(self, observation):
{act_body}

{definitions}'''

_ACT_USAGE = "    action = policy.act(observation)   # or one time step of the environment\n"
_ACT = [
    "inputs = encode_observations(OBSERVATION_SPACE, [observation])[0]",
    "return decode_actions(ACTION_SPACE, self.step(inputs)[None])[0]",
]
_ACT_WITHOUT_SPACES = ['raise ValueError("this machine has no environment; use step")']


def to_python(genome: BaseGenome, bits: int | None = None) -> str:
    """A module whose `Policy()` behaves as `hyperntm.Policy(genome, bits)` does.

    Raises:
        InputError: The task is needed but not available, or the genome does not fit it at `bits`.
    """
    machine = load_machine(genome, bits)
    if isinstance(machine.controller, Circuit):
        parts = CircuitTranslator(machine.controller).build_parts()
    else:
        parts = translate_network(machine.controller.spec, decode(genome, bits))
    return _render_module(genome.machine.task, machine, parts)


def _render_module(task_name: str, machine: Machine, parts: ModuleParts) -> str:
    constants = [
        f"TASK = {task_name!a}",
        f"INPUTS = {machine.inputs!a}  # each group's channel count, in order",
        f"OUTPUTS = {machine.outputs!a}",
        *parts.constants,
    ]
    check = f"check_inputs(inputs, {machine.input_count}, np.{machine.input_dtype.__name__})"
    definitions, act_body = [check_inputs, *parts.definitions], _ACT_WITHOUT_SPACES
    if machine.spaces:
        definitions, act_body = [*definitions, encode_observations, decode_actions], _ACT
        for role, space in machine.spaces.items():
            text = pprint.pformat(space, indent=4, expand=True, sort_dicts=False)
            escaped = text.encode("ascii", "backslashreplace").decode()
            constants.append(f"{role.upper()}_SPACE = {escaped}")
    return _TEMPLATE.format(
        act_usage=_ACT_USAGE * bool(machine.spaces),
        notes=textwrap.fill(" ".join(parts.notes), LINE_WIDTH),
        imports="".join(f"import {name}\n" for name in parts.imports) + "\n" * bool(parts.imports),
        constants="\n".join(constants),
        reset_body=_format_body(parts.reset_body),
        step_body=_format_body([f"inputs = {check}", *parts.step_body]),
        act_body=_format_body(act_body),
        definitions="\n\n".join(filter(None, [*map(inspect.getsource, definitions), parts.data])),
    )


def _format_body(statements: Iterable[str]) -> str:
    lines = (f"{line}\n" for statement in statements for line in wrap_statement(statement))
    return textwrap.indent("".join(lines), " " * 8)
