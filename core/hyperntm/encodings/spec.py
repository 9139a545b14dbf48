"""What a controller is connected to: a task and a memory."""

from functools import cached_property

from hyperntm.config.settings import MachineSettings
from hyperntm.memory.spec import MemorySpec
from hyperntm.tasks.base import count_channels
from hyperntm.tasks.episodes import has_one_hot_targets
from hyperntm.tasks.registry import create_task


class ControllerSpec:
    def __init__(self, machine: MachineSettings) -> None:
        """Raises `InputError` if the task is unknown, or it or the memory rejects a setting."""
        self.machine = machine
        self.task = task = create_task(machine)
        self.memory = MemorySpec.from_settings(machine, task.cell_width())
        self.layout = self.memory.build_layout(
            count_channels(task.inputs()), count_channels(task.outputs())
        )

    @cached_property
    def has_one_hot_targets(self) -> bool:
        return has_one_hot_targets(self.task)
