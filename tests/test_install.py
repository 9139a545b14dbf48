"""Installed outside the checkout, the distribution runs the main job."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_a_wheel_and_a_git_url_install_the_same_working_program(tmp_path):
    wheels = []
    for name, source in ("wheel", ROOT), ("git", f"git+{ROOT.as_uri()}"):
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", name, source)
        wheels += Path(name).glob("*.whl")
    for wheel in wheels:
        tops = {Path(name).parts[0] for name in zipfile.ZipFile(wheel).namelist()}
        packages = {top for top in tops if not top.endswith(".dist-info")}
        assert packages == {"hyperntm", "hyperntm_job", "hyperntm_migrations"}

    # The dependencies come from this environment, but not its editable install: a directory
    # named in a .pth file is not searched for further ones.
    venv.create("env")
    (site,) = Path("env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    responses = []
    for wheel in wheels:
        pip = sys.executable, "-m", "pip", "--python", "env/bin/python"
        run(*pip, "install", "--no-deps", "--force-reinstall", wheel)
        variables = {"HYPERNTM_CACHE": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"}
        store = wheel.parent / "data"
        responses.append(run("env/bin/hyperntm", "run", "--json", "--store", store, **variables))
    assert "compiling" in responses[0].stderr.lower()
    first, second = (json.loads(response.stdout) for response in responses)
    assert first["solved"]
    assert Path(first["champion"]).read_bytes() == Path(second["champion"]).read_bytes()
