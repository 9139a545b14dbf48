"""The machine that a worker runs on."""

import math
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path

MAX_DEFAULT_THREADS = 8  # a generation is too short to benefit from more
_LIBRARIES = ["numpy", "numba", "jax"]
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def count_usable_cpus() -> int:
    """The CPUs that this process may use, counting its cgroup's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _read_cpu_quota() or cores)


def get_default_thread_count() -> int:
    cpu_count = count_usable_cpus()
    return cpu_count if _read_cpu_quota() else min(cpu_count, MAX_DEFAULT_THREADS)


def _read_cpu_quota() -> int | None:
    """The smallest CPU quota of this process's cgroup and its ancestors, rounded up."""
    quotas = []
    for files in _list_quota_files():
        with suppress(OSError, ValueError):  # no such cgroup, or "max"
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0 and period > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _list_quota_files() -> Iterator[list[Path]]:
    """Yield the files with the quota and period of each enclosing cgroup, for v2 and v1.

    A container's own cgroup may be mounted as the root, so the root is always included.
    """
    paths: dict[str, Path] = {}  # by controller; v2 has the empty name
    with suppress(OSError, ValueError):
        for line in os.fsdecode(_CGROUP_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            paths |= dict.fromkeys(controllers.split(","), Path(path.lstrip("/")))
    for controller, mounts, names in (
        ("", [""], ["cpu.max"]),
        ("cpu", ["cpu", "cpu,cpuacct"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
    ):
        cgroup = paths.get(controller, Path())
        for mount, directory in product(mounts, [cgroup, *cgroup.parents]):
            yield [_CGROUP / mount / directory / name for name in names]


@cache
def get_cpu_name() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def get_library_versions() -> dict[str, str]:
    """The versions of hyperntm, Python and the numerical libraries that are imported."""
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"hyperntm": _get_package_version(), "python": platform.python_version(), **loaded}


@cache
def _get_package_version() -> str:
    return version("hyperntm")


@cache
def get_pid_space() -> str:
    """An identifier of this boot and PID namespace, within which process ids are comparable."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return platform.node()


def has_exited(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except PermissionError, OverflowError:
        pass
    return False
