"""How JAX is configured. It reads its settings once, so each case has its own process."""

import os
import subprocess
import sys

import pytest

from hyperntm.differentiable import runtime

PROGRAM = """
from pathlib import Path
from hyperntm.differentiable import runtime
runtime.configure_jax(Path("cache").absolute())
import jax
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

def compile_and_run():
    jax.clear_caches()
    assert jax.jit(lambda x: 2 * x)(21) == 42

compile_and_run()
(entry,) = Path("cache").glob("*lambda*-cache")
for corrupt in entry.read_bytes()[:100], b"", b"not an executable":
    entry.write_bytes(corrupt)
    compile_and_run()
    assert len(entry.read_bytes()) > 100
"""


def test_a_corrupt_cache_entry_is_recompiled():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr


@pytest.mark.parametrize(("configured", "expected"), [(None, "false"), ("true", "true")])
def test_gpu_memory_is_preallocated_only_on_request(monkeypatch, configured, expected):
    variable = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setenv(variable, configured or "")
    if configured is None:
        monkeypatch.delenv(variable)
    runtime.configure_jax()
    assert os.environ.get(variable) == expected
