"""What a genome records about its task: the channel groups, and how an answer is read."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hyperntm.encodings.cgp.counts import COUNT_PLANE_COUNT, CountInput, infer_count_inputs
from hyperntm.tasks.base import Channels, Episode, Task, get_group_sizes
from hyperntm.tasks.checks import wrap_task_errors
from hyperntm.tasks.registry import activate_task
from hyperntm.validation.errors import InputError

# A real-valued input is packed as this many planes, after the planes of all the channels.
# The counts of the count inputs follow.
REAL_PLANE_COUNT = 32
REAL_VALUE_HINT = "a cgp genome cannot represent that, but one of the recipe 'neat' can"


class ChannelGroup(NamedTuple):
    name: str
    size: int
    is_scalable: bool = False  # the group is binary, and its size is the task's `bits`
    real_indices: tuple[int, ...] = ()  # channels of the group that are not binary


class TaskInterface(NamedTuple):
    inputs: tuple[ChannelGroup, ...]
    outputs: tuple[ChannelGroup, ...]
    is_one_hot: bool  # the first set output is the answer, or output 0 if none is set
    count_inputs: tuple[CountInput, ...] = ()

    @property
    def input_count(self) -> int:
        return sum(group.size for group in self.inputs)

    @property
    def output_count(self) -> int:
        return sum(group.size for group in self.outputs)

    @property
    def real_channels(self) -> list[int]:
        """The indices of the real-valued channels among all input channels."""
        channels, start = [], 0
        for group in self.inputs:
            channels += [start + index for index in group.real_indices]
            start += group.size
        return channels

    @property
    def first_count_plane(self) -> int:
        return self.input_count + REAL_PLANE_COUNT * len(self.real_channels)

    @property
    def input_plane_count(self) -> int:
        return self.first_count_plane + COUNT_PLANE_COUNT * len(self.count_inputs)

    @property
    def scalable_width(self) -> int:
        """The size of the scalable groups, or 0 if there are none."""
        return next((group.size for group in self.inputs + self.outputs if group.is_scalable), 0)


def infer_interface(task: Task, episodes: Sequence[Episode]) -> TaskInterface:
    """Classify the channels of `task` by the values in a sample of its `episodes`."""
    inputs = np.concatenate([episode.inputs for episode in episodes])
    targets = np.concatenate([episode.targets[episode.mask] for episode in episodes])
    is_real = ((inputs != 0) & (inputs != 1)).any(axis=0)
    bits = getattr(task, "bits", None) if task.get_default_bits() is not None else None
    wider_inputs, wider_outputs = _get_wider_channels(task, bits)

    def build_groups(
        channels: Channels, wider_channels: Channels, is_real: np.ndarray
    ) -> tuple[ChannelGroup, ...]:
        groups, start, wider_sizes = [], 0, get_group_sizes(wider_channels)
        for name, size in get_group_sizes(channels).items():
            real_indices = tuple(np.flatnonzero(is_real[start : start + size]).tolist())
            is_scalable = size == bits and wider_sizes.get(name) == size + 1 and not real_indices
            groups.append(ChannelGroup(str(name), size, is_scalable, real_indices))
            start += size
        return tuple(groups)

    return TaskInterface(
        build_groups(task.inputs(), wider_inputs, is_real),
        build_groups(task.outputs(), wider_outputs, is_real[:0]),
        targets.shape[1] > 1 and bool((targets.sum(axis=1) == 1).all()),
        infer_count_inputs(inputs[:, is_real]),
    )


def resize_interface(interface: TaskInterface, task: Task, is_scalable: bool) -> TaskInterface:
    """Return `interface` with the group sizes of `task`, for a genome that `is_scalable` or not.

    Raises:
        InputError: the groups differ in number, or in a size that the genome cannot change.
    """

    def resize_groups(
        groups: tuple[ChannelGroup, ...], channels: Channels, kind: str
    ) -> tuple[ChannelGroup, ...]:
        sizes = list(get_group_sizes(channels).values())
        if len(sizes) != len(groups):
            raise InputError(f"expected {len(groups)} {kind} groups, got {len(sizes)}")
        for group, size in zip(groups, sizes, strict=True):
            expected = group.size
            if is_scalable and group.is_scalable:
                expected = getattr(task, "bits", expected)
            if size != expected:
                raise InputError(
                    f"{kind} group {group.name!r}: expected {expected} channels, got {size}"
                )
        return tuple(group._replace(size=size) for group, size in zip(groups, sizes, strict=True))

    return interface._replace(
        inputs=resize_groups(interface.inputs, task.inputs(), "input"),
        outputs=resize_groups(interface.outputs, task.outputs(), "output"),
    )


def get_channel_names(groups: Sequence[ChannelGroup]) -> list[str]:
    return [get_channel_name(group, index) for group in groups for index in range(group.size)]


def get_channel_name(group: ChannelGroup, index: int) -> str:
    return group.name if group.size == 1 else f"{group.name} {index}"


def validate_binary_targets(names: Sequence[str], targets: np.ndarray) -> None:
    """Raises `InputError` unless `targets`, of shape (steps, len(names)), are all 0 or 1."""
    if (is_invalid := (targets != 0) & (targets != 1)).any():
        step, channel = np.argwhere(is_invalid)[0]
        raise InputError(
            f"output channel {names[channel]!r}: expected a target of 0 or 1, "
            f"got {targets[step, channel]:g}; {REAL_VALUE_HINT}"
        )


def _get_wider_channels(task: Task, bits: int | None) -> tuple[Channels, Channels]:
    """The input and output groups at `bits + 1`, or none if the task does not have that size."""
    if bits is not None:
        wider_task = task.model_copy(update={"bits": bits + 1})
        with suppress(InputError), activate_task(task), wrap_task_errors(task.name):
            return wider_task.inputs(), wider_task.outputs()
    return {}, {}
