"""Signals, kills and imports, in real processes."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm_job.registry import Registry
from hyperntm_job.store import open_store

ROOT = Path(__file__).parents[3]


def start_python(*arguments, **variables):
    environment = os.environ | variables
    return subprocess.Popen(
        [sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    ("blocked_in", "number", "steps"),
    [
        ("TOY_PREPARE", signal.SIGTERM, 0),
        ("TOY_STEP", signal.SIGINT, 5),
        ("TOY_STEP", signal.SIGHUP, 5),
        ("TOY_STEP", signal.SIGUSR1, 5),
        ("TOY_STEP", signal.SIGUSR2, 5),
    ],
)
def test_a_signal_saves_and_exits_without_waiting_for_compiled_code(blocked_in, number, steps):
    with start_python(
        ROOT / "tests/support/toy_search.py", "run", **{blocked_in: "600000000"}
    ) as process:
        try:
            assert process.stdout.readline().strip() == blocked_in
            process.send_signal(number)
            process.send_signal(number)
            assert process.wait(60) == 75
        finally:
            process.kill()
    assert [(row["status"], row["steps"]) for row in Registry(open_store()).list_runs()] == [
        ("interrupted", steps)
    ]


def test_a_closed_terminal_saves_the_run():
    controller, terminal = pty.openpty()
    script = "import os, sys; os.login_tty(0); os.execv(sys.executable, sys.argv[1:])"
    command = [
        sys.executable,
        "-c",
        script,
        sys.executable,
        ROOT / "tests/support/toy_search.py",
        "run",
    ]
    environment = os.environ | {"TOY_STEP": "600000000", "TERM": "xterm"}
    with subprocess.Popen(command, stdin=terminal, env=environment) as process:
        try:
            os.close(terminal)
            output = b""
            while b"TOY_STEP" not in output:
                output += os.read(controller, 4096)
            os.close(controller)
            assert process.wait(60) == 75
        finally:
            process.kill()
    assert [(row["status"], row["steps"]) for row in Registry(open_store()).list_runs()] == [
        ("interrupted", 5)
    ]


def test_a_run_under_nohup_ignores_sighup():
    command = [
        "nohup",
        sys.executable,
        ROOT / "tests/support/toy_search.py",
        "run",
        "--generations=7",
    ]
    environment = os.environ | {"TOY_STEP": "300000"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=60)
    assert process.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_log_on_a_full_disk_stops_no_run():
    command = [
        sys.executable,
        ROOT / "tests/support/toy_search.py",
        "run",
        "--generations",
        "9",
        "--json",
    ]
    with Path("/dev/full").open("w") as full:
        slow = os.environ | {"TOY_STEP": "50000", "PYTHONUNBUFFERED": ""}
        assert subprocess.run(command, env=slow, stderr=full).returncode == 0
    assert Registry(open_store()).list_runs()[0]["status"] == "finished"


def test_a_command_that_cannot_be_interrupted_is_terminated():
    script = (
        "import sqlite3, hyperntm_job.cli as cli, hyperntm_job.cli.app as app\n"
        "def invoke(_):\n"
        "    holder = sqlite3.connect('a.db'); holder.execute('BEGIN EXCLUSIVE')\n"
        "    waiter = sqlite3.connect('a.db', timeout=600)\n"
        "    waiter.set_trace_callback(lambda _: print(flush=True))\n"
        "    waiter.execute('BEGIN EXCLUSIVE')\n"
        "app.invoke, cli.process.SHUTDOWN_TIMEOUT_SECONDS = invoke, 0.1\n"
        "cli.main()"
    )
    with start_python("-c", script) as process:
        try:
            process.stdout.readline()
            process.terminate()
            assert process.wait(60) == 75
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("command", "forbidden"),
    [
        ("--help", "numba numpy pydantic sqlalchemy rich"),
        ("study run quick --dry-run", "numba scipy matplotlib jax boto3 kubernetes alembic"),
        ("recipes", "numba sqlalchemy jax"),
        ("runs", "numpy alembic boto3 rich"),
        ("db upgrade", "numpy alembic"),
    ],
)
def test_commands_import_only_what_they_need(command, forbidden):
    script = (
        f"import sys, hyperntm_job.cli.app as a; a.invoke({command.split()}); print(*sys.modules)"
    )
    modules = start_python("-c", script).communicate()[0].splitlines()[-1].split()
    assert "typer" in modules
    assert not set(forbidden.split()) & set(modules)


@pytest.mark.parametrize("use_services", [False, pytest.param(True, marks=pytest.mark.services)])
def test_killed_runs_end_as_uninterrupted_ones(use_services, request, monkeypatch):
    if use_services:
        request.getfixturevalue("minio_url")  # skips without the services
    else:
        monkeypatch.delenv("HYPERNTM_TEST_S3", raising=False)
    process = start_python(ROOT / "benchmarks/kills.py", "--kills", "5")
    report = process.communicate()[0]
    assert process.returncode == 0, report
    assert "5 kills" in report
