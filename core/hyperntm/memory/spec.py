"""The memory's parameters, and the controller channels that it adds to a task's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hyperntm.config.limits import MAX_TAPE_VALUES
from hyperntm.config.settings import MachineSettings
from hyperntm.validation.errors import InputError

# A head's controls in the order of their channels, each with its (x, y) on a HyperNEAT substrate.
CONTROLS = {
    "write": (0.0, 1.0),
    "jump": (0.25, 1.0),
    "left": (-0.75, 1.0),
    "stay": (-0.5, 1.0),
    "right": (-0.25, 1.0),
}
WRITE, JUMP, LEFT, STAY, RIGHT = range(len(CONTROLS))

# The distance in z between consecutive planes of a substrate's memory channels. The planes share
# their (x, y), so the locality seed links all heads alike, and a CPPN tells them apart by z.
PLANE_SPACING = 0.5

# A vector's width, or the coordinates of a single channel.
type ChannelGroups = Mapping[str, int | list[tuple[float, float]]]


class ChannelLayout(NamedTuple):
    """Inputs are the task's, each head's cell, then the registers. Outputs are the task's, each
    head's key and controls, the registers' values, then their gates."""

    task_inputs: int
    task_outputs: int
    cell_width: int
    head_stride: int  # outputs for each head
    first_register_input: int
    first_register_value: int
    first_register_gate: int
    input_count: int
    output_count: int


@dataclass(frozen=True)
class MemorySpec:
    head_count: int
    tape_count: int  # 0 without heads
    register_count: int
    cell_width: int
    interpolates: bool
    jump_threshold: float
    blank: float
    has_spare_cell: bool

    @classmethod
    def from_settings(cls, machine: MachineSettings, default_cell_width: int) -> Self:
        """Raises `InputError` if a count is "auto", or a tape would have no head."""
        heads, tapes, registers = (_get_count(machine, n) for n in ("heads", "tapes", "registers"))
        if not 1 <= tapes <= max(heads, 1):
            expected = "1" if heads <= 1 else f"from 1 to {heads}"
            raise InputError(f"tapes must be {expected} with heads = {heads}, not {tapes}")
        return cls(
            heads,
            min(tapes, heads),
            registers,
            (machine.cell_width or default_cell_width) + machine.extra_width,
            machine.write_mode == "interpolate",
            machine.jump_threshold,
            machine.blank,
            machine.spare_cell,
        )

    @property
    def head_tapes(self) -> list[int]:
        """The index of each head's tape. Heads that share one are consecutive."""
        return [head * self.tape_count // self.head_count for head in range(self.head_count)]

    @property
    def input_planes(self) -> list[ChannelGroups]:
        """The input groups in the order of their channels, by substrate plane."""
        reads: list[ChannelGroups] = [{"read": self.cell_width}] * self.head_count
        return [*reads, {"register": self.register_count}] if self.register_count else reads

    @property
    def output_planes(self) -> list[ChannelGroups]:
        """The output groups in the order of their channels, by substrate plane."""
        head: ChannelGroups = {"key": self.cell_width} | {n: [xy] for n, xy in CONTROLS.items()}
        registers = [{n: self.register_count} for n in ("value", "gate") if self.register_count]
        return [*[head] * self.head_count, *registers]

    def build_layout(self, task_inputs: int, task_outputs: int) -> ChannelLayout:
        head_stride = self.cell_width + len(CONTROLS)
        first_input = task_inputs + self.head_count * self.cell_width
        first_value = task_outputs + self.head_count * head_stride
        return ChannelLayout(
            task_inputs,
            task_outputs,
            self.cell_width,
            head_stride,
            first_register_input=first_input,
            first_register_value=first_value,
            first_register_gate=first_value + self.register_count,
            input_count=first_input + self.register_count,
            output_count=first_value + 2 * self.register_count,
        )

    def list_register_names(self) -> list[str]:
        return [f"register {index}" for index in range(self.register_count)]

    def list_input_names(self) -> list[str]:
        reads = self._list_head_names([f"read {index}" for index in range(self.cell_width)])
        return [*reads, *self.list_register_names()]

    def list_output_names(self) -> list[str]:
        names = [*(f"key {index}" for index in range(self.cell_width)), *CONTROLS]
        registers = self.list_register_names()
        values_and_gates = [f"{name} {role}" for role in ("value", "gate") for name in registers]
        return [*self._list_head_names(names), *values_and_gates]

    def get_head_channels(
        self, head: int, inputs: np.ndarray, outputs: np.ndarray
    ) -> dict[str, np.ndarray]:
        """One head's `read`, `key`, `write`, `jump` and the three of `shift`, by step.

        `inputs` and `outputs` have shape (steps, channels), without the task's channels.
        """
        width = self.cell_width
        own_outputs = outputs[:, head * (width + len(CONTROLS)) :]
        key, controls = np.split(own_outputs, [width], axis=1)
        write, jump, shift = controls[:, WRITE], controls[:, JUMP], controls[:, LEFT : RIGHT + 1]
        read = inputs[:, head * width : (head + 1) * width]
        return {"read": read, "key": key, "write": write, "jump": jump, "shift": shift}

    def check_capacity(self, steps: int) -> None:
        """Raises `InputError` if an episode of `steps` could exceed the limit on tape size."""
        # Without heads, the limit still bounds the size of the episode's own arrays.
        if (value_count := steps * self.cell_width * max(self.head_count, 1)) > MAX_TAPE_VALUES:
            heads = f" and {self.head_count} heads" if self.head_count > 1 else ""
            raise InputError(
                f"{steps:,} steps with cells of width {self.cell_width:,}{heads} could fill a tape "
                f"of {value_count:,} values; the limit is {MAX_TAPE_VALUES:,}"
            )

    def _list_head_names(self, names: list[str]) -> list[str]:
        if self.head_count == 1:
            return names
        return [f"head {head} {name}" for head in range(self.head_count) for name in names]


def _get_count(machine: MachineSettings, name: str) -> int:
    if (count := getattr(machine, name)) == "auto":
        raise InputError(
            f"{name} = 'auto' is only for the recipe 'cgp'; "
            f"encoding = {machine.encoding!r} needs an integer"
        )
    return count
