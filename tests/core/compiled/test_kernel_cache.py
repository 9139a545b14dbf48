"""The kernel cache never serves stale or damaged code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = {
    "constants.py": "OFFSET = 1",
    "library/callee.py": """
from constants import OFFSET
from hyperntm.compiled.jit import inline

@inline
def transform(x):
    return 2 * x + OFFSET
""",
    "main.py": """
from hyperntm.compiled.arrays import DOUBLE
from hyperntm.compiled.jit import kernel
from library import callee

@kernel(DOUBLE)
def apply(x: int) -> int:
    return callee.transform(x)

print(apply[DOUBLE](10), "compiled" if apply[DOUBLE].stats.cache_misses else "loaded")
""",
}


@pytest.fixture
def run_kernel():
    Path("library").mkdir()
    for name, source in MODULES.items():
        Path(name).write_text(source)
    environment = os.environ | {"HYPERNTM_CACHE": "cache"}
    command = [sys.executable, "-B", "main.py"]
    return lambda: subprocess.check_output(command, env=environment, text=True).strip()


def test_loading_a_kernel_does_not_import_the_compiler_of_array_functions(run_kernel):
    with Path("main.py").open("a") as file:
        file.write("import sys; print('numba.np.arraymath' in sys.modules)")
    assert [run_kernel().split()[1:] for _ in "12"] == [["compiled", "True"], ["loaded", "False"]]


def test_an_edit_to_any_file_that_is_compiled_in_takes_effect(run_kernel):
    assert [run_kernel(), run_kernel()] == ["21 compiled", "21 loaded"]
    Path("library/callee.py").write_text(MODULES["library/callee.py"].replace("2 *", "3 *"))
    assert run_kernel() == "31 compiled"
    Path("constants.py").write_text("OFFSET = 2")
    assert run_kernel() == "32 compiled"


def test_an_edit_between_import_and_compilation_leaves_no_stale_entry(run_kernel):
    edited = MODULES["library/callee.py"].replace("2 *", "3 *")
    edit = f"with open(callee.__file__, 'w') as file: file.write({edited!r})\nprint("
    Path("main.py").write_text(MODULES["main.py"].replace("print(", edit))
    assert [run_kernel(), run_kernel()] == ["21 compiled", "31 compiled"]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[: len(data) // 2]),
        ("nbc", lambda data: data[:1000] + bytes(200) + data[1200:]),
    ],
    ids=["truncated index", "truncated code", "altered code"],
)
def test_a_damaged_entry_is_replaced(run_kernel, suffix, damage):
    run_kernel()
    (path,) = Path("cache").rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == ["21 compiled", "21 loaded"]
