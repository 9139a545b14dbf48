"""Compiling every kernel ahead of time, for the container image."""

import pkgutil
from importlib import import_module
from pathlib import Path

from hyperntm.compiled.jit import KERNELS
from hyperntm.tasks.base import InteractiveTask
from hyperntm.tasks.built_in import BUILT_IN_TASKS
from hyperntm.tasks.environment import Environment
from hyperntm.tasks.registry import load_task


def compile_all_kernels() -> None:
    """Fill the cache for the CPU that numba targets, without running anything."""
    for module in pkgutil.walk_packages([str(Path(__file__).parents[1])], "hyperntm."):
        if not module.name.startswith("hyperntm.differentiable."):  # these may need JAX
            import_module(module.name)
    for kernel in KERNELS:
        for precision in kernel.precisions:
            kernel[precision]
    for task_class in map(load_task, BUILT_IN_TASKS):
        if issubclass(task_class, InteractiveTask):
            Environment(task_class())
