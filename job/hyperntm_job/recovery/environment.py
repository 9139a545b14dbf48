"""What a search's arithmetic depends on besides its spec. A run id covers none of it."""

import os
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hyperntm_job.run_types import get_run_type
from hyperntm_job.runtime import host
lazy from hyperntm.differentiable.settings import ROUNDING_VERSION

_VECTOR_EXTENSIONS = ("sse4", "avx", "fma", "amx", "asimd", "sve")
# Assumed for a checkpoint that does not record them.
_DEFAULTS = {"device": "cpu", "XLA_FLAGS": "", "rounding version": "1"}


def describe_environment(kind: str) -> dict[str, str]:
    """This process's environment, once `open_search` has imported the run type's libraries."""
    libraries = get_run_type(kind).libraries
    loaded = {name: sys.modules[name] for name in libraries if name in sys.modules}
    versions = {name: module.__version__ for name, module in loaded.items()}
    environment = select_environment(kind, host.get_cpu_name(), versions)
    if "jax" in loaded:
        environment |= {
            "device": loaded["jax"].devices()[0].device_kind,
            "instruction set": _read_instruction_set(),
            "XLA_FLAGS": " ".join(sorted(os.environ.get("XLA_FLAGS", "").split())),
            "rounding version": str(ROUNDING_VERSION),
        }
    return environment


def select_environment(kind: str, cpu: str, versions: Mapping[str, str]) -> dict[str, str]:
    """The part of an environment that a journal entry records too."""
    run_type = get_run_type(kind)
    selected = {name: versions[name] for name in run_type.libraries if name in versions}
    return selected | ({"CPU": cpu} if run_type.depends_on_cpu and cpu else {})


def compare_environments(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """One phrase for each difference."""
    differences = []
    for name, value in after.items():
        if name in before and before[name] != value:
            differences.append(f"{name} changed from {before[name]!r} to {value!r}")
        elif name not in before and _DEFAULTS.get(name, value) != value:
            differences.append(f"{name} is {value!r}, and its earlier value was not recorded")
    if (device := after.get("device", "cpu")) != "cpu":
        differences.append(f"training on {device!r} need not be deterministic")
    return differences


def _read_instruction_set() -> str:
    """A hypervisor may hide extensions of a CPU without changing its name."""
    extensions: list[str] = []
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
        extensions = [flag for flag in flags.split() if flag.startswith(_VECTOR_EXTENSIONS)]
    return " ".join([platform.machine(), *sorted(extensions)])
