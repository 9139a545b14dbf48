"""One seed gives one result, whatever CPU the kernels are compiled for."""

import os
import platform
import subprocess
import sys

import pytest

SEARCH = """
import hyperntm
settings = hyperntm.resolve("paper-seeded", population=60, generations=60, add_node=0.3)
result = hyperntm.evolve(settings)
print(hyperntm.to_json(result.champion), result.curve)
"""
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
SSE2 = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}


def run_search(**variables):
    command = [sys.executable, "-c", SEARCH]
    return subprocess.run(
        command, env=os.environ | variables, check=True, capture_output=True
    ).stdout


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="compares x86 builds")
def test_narrower_vectors_give_the_same_search():
    from llvmlite.binding import get_host_cpu_features

    narrower = AVX2 if get_host_cpu_features().get("avx512f") else SSE2
    result = run_search()
    assert b"generation=60" in result
    assert run_search(NUMBA_BOUNDSCHECK="0", **narrower) == result
