"""Oversized or malformed TOML and options end in one line and exit code 2."""

import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm.validation.toml import read_toml
from support.samples import SOLVED

VALUES = {
    "array": ("[" * 5000 + "]" * 5000, "nested"),
    "array below the recursion limit": ("[" * 100 + "]" * 100, "nested"),
    "table": ("{a=" * 5000 + "1" + "}" * 5000, "nested"),
    "decimal": ("9" * 5000, "64 bits"),
    "hexadecimal": ("0x" + "f" * 5000, "64 bits"),
}


@pytest.mark.parametrize("case", VALUES)
def test_an_oversized_toml_value_is_rejected(cli, case):
    value, cause = VALUES[case]
    Path("bad.toml").write_text(f"bits = {value}\n")
    assert cause in cli("run", "--recipe", "bad.toml").refusal
    assert cause in cli("train", "--recipe", "bad.toml").refusal
    assert cause in cli("study", "run", "bad.toml").refusal
    assert cause in cli("run", "--set", f"bits={value}").refusal


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")
def test_an_endless_toml_file_is_rejected():
    Path("zero.toml").symlink_to("/dev/zero")
    program = """
import resource
from hyperntm_job.cli.app import invoke
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))  # so that a regression ends quickly
assert invoke(["run", "--recipe", "zero.toml"]) == 2
assert invoke(["study", "run", "zero.toml"]) == 2
assert invoke(["study", "run", "quick", "--dry-run", "--pod-spec", "zero.toml"]) == 2
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.count("zero.toml is larger than the limit") == 3, result.stderr


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("bits=3\nblank=1", "its own --set"),
        ("options.name=\udcff", "UTF-8"),
        ("hidden_layers=[true]", "not true or false"),
    ],
)
def test_set_never_discards_or_coerces_part_of_a_value(cli, assignment, cause):
    assert cause in cli("export", SOLVED, "--set", assignment).refusal


@pytest.mark.parametrize("newline", ["\r", "\r\n"])
def test_toml_takes_any_line_ending(newline):
    Path("recipe.toml").write_text("\ufeffbits = 3\nstop = false\n", newline=newline)
    assert read_toml(Path("recipe.toml")) == {"bits": 3, "stop": False}


def test_export_rejects_an_unknown_extension(cli):
    assert "'.onnx'" in cli("export", SOLVED, "--out", "m.onnx").refusal
    assert not Path("m.onnx").exists()
    assert cli("export", SOLVED, "--out", "m.txt", "--format", "json").code == 0
