"""The substrate's coordinates. Inputs are at z = 1, outputs at z = -1, and hidden layers between.

A task's vectors lie on lines of their own from y = -1 up, and its single channels on y = 1
beside the memory's controls. Each input vector is aligned with the key and each output vector
with the cell read, so that local links already carry data to the tape and back.

Further heads, and then the registers, repeat the first head's (x, y) on planes beyond z = 1 and
z = -1. The registers are one vector: values and gates lie on the key's line, inputs on the read's.
"""

from typing import NamedTuple

import numpy as np

from hyperntm.encodings.spec import ControllerSpec
from hyperntm.memory.spec import PLANE_SPACING, ChannelGroups
from hyperntm.tasks.base import Channels

type Interval = tuple[float, float]

LEFT_BAND, RIGHT_BAND = (-1.0, -0.2), (0.2, 1.0)
# The x of the first and last single channel. The last input is aligned with the jump control.
SINGLE_INPUTS, SINGLE_OUTPUTS = (0.75, 0.25), (0.5, 1.0)


class Geometry(NamedTuple):
    sources: np.ndarray  # (inputs, then hidden; xyz)
    targets: np.ndarray  # (outputs, then hidden; xyz)
    fan_in: np.ndarray  # a target can have links from this many of the first sources


def build_geometry(spec: ControllerSpec) -> Geometry:
    task, memory, sizes = spec.task, spec.memory, spec.machine.hidden_layers
    input_groups = _position_task_groups(task.inputs(), LEFT_BAND, SINGLE_INPUTS)
    output_groups = _position_task_groups(task.outputs(), RIGHT_BAND, SINGLE_OUTPUTS)
    inputs = _stack_side(input_groups, memory.input_planes, RIGHT_BAND, 1)
    outputs = _stack_side(output_groups, memory.output_planes, LEFT_BAND, -1)
    depths = np.linspace(1, -1, len(sizes) + 2)[1:-1]
    layers = [
        _stack_plane([_position_line((-1.0, 1.0), size, -1)], z)
        for size, z in zip(sizes, depths, strict=True)
    ]
    # Every neuron can have links from all the layers before its own.
    *layer_fan_in, source_count = np.cumsum([len(inputs), *sizes])
    fan_in = np.repeat([source_count, *layer_fan_in], [len(outputs), *sizes])
    return Geometry(np.vstack([inputs, *layers]), np.vstack([outputs, *layers]), fan_in)


def _position_task_groups(groups: Channels, band: Interval, singles: Interval) -> list[np.ndarray]:
    # A group called "bits" stays a vector at one bit, so that its CPPN scales.
    names = [n for n, size in groups.items() if isinstance(size, int) and size == 1 and n != "bits"]
    xs = np.linspace(*singles[::-1], len(names))[::-1]
    positioned = {name: [(x, 1)] for name, x in zip(names, xs, strict=True)}
    return _position_groups({**groups, **positioned}, band)


def _position_groups(groups: Channels, band: Interval) -> list[np.ndarray]:
    """The (size, xy) of each group. Those without coordinates each get a line across `band`."""
    sizes = {name: size for name, size in groups.items() if isinstance(size, int)}
    lines = {
        name: _position_line(band, size, 2 * index / len(sizes) - 1)
        for index, (name, size) in enumerate(sizes.items())
    }
    return [lines.get(name, np.asarray(group, float)) for name, group in groups.items()]


def _position_line(band: Interval, count: int, y: float) -> np.ndarray:
    # A single neuron lies at the band's outer end. Rounding makes equal coordinates exactly equal.
    xs = np.linspace(*band, count).round(12) if count > 1 else [max(band, key=abs)]
    return np.column_stack([xs, np.full(count, y)])


def _stack_side(
    task_groups: list[np.ndarray], memory_planes: list[ChannelGroups], band: Interval, z: float
) -> np.ndarray:
    """The (channels, xyz) of the inputs or of the outputs. The first memory plane is the task's."""
    planes = [
        _stack_plane(_position_groups(groups, band), z * (1 + index * PLANE_SPACING))
        for index, groups in enumerate(memory_planes)
    ]
    return np.vstack([_stack_plane(task_groups, z), *planes])


def _stack_plane(groups: list[np.ndarray], z: float) -> np.ndarray:
    points = np.vstack(groups)
    return np.column_stack([points, np.full(len(points), z)])
