"""`report` on runs that really ran: unfinished, from release 0.1.0, and in an environment."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hyperntm_job.reporting.html import page
from support.reports import extract_files

RUN = "run --recipe cgp --task parity-check --no-stop --threads 1 --json".split()


def write_report(cli, *arguments):
    """The page, and its files by name."""
    assert cli("report", *arguments).code == 0
    text = Path("report.html").read_text("utf-8")
    return text, extract_files(text)


def list_texts(svg):
    return [text.strip() for text in ElementTree.fromstring(svg).itertext() if text.strip()]


def test_an_unfinished_run_is_drawn_and_marked_but_not_counted(cli, interrupt_run):
    run_id = interrupt_run(30, *RUN, "--generations=50")
    text, files = write_report(cli)
    (row,) = csv.DictReader(files["training.csv"].splitlines())
    assert [row[key] for key in ("solved", "unsolved", "unfinished")] == ["0", "0", "1"]
    for suffix in ("", "-evaluations", "-cpu"):
        assert "unfinished" in list_texts(files[f"training-curves{suffix}.svg"])
    assert re.search(f"Unfinished: .*{run_id}.* best genome so far", text)
    assert "Unfinished run. Its circuit" in text
    assert "champion-1-trace.svg" in files


def test_returns_have_their_own_scale_and_no_solve_rate_without_a_target(cli):
    pytest.importorskip("gymnasium")
    command = "run --env Pendulum-v1 --generations 2 --set options.max_episode_steps=20 --json"
    results = [
        cli(*command.split(), "--threads=1", f"--seed={seed}", f"--set=population={size}").json
        for seed, size in enumerate((20, 20, 30, 30))
    ]
    text, files = write_report(cli, "--by=population")
    labels = list_texts(files["training-testing.svg"])
    ticks = [-float(label[1:]) for label in labels if label.startswith("\N{MINUS SIGN}")]
    assert "mean return" in labels
    assert min(ticks) < sorted(result["testing"] for result in results)[2] < -1
    assert not {"training-solutions.svg", "accuracy.svg"} & files.keys()
    assert "cannot be" not in text
    rows = csv.DictReader(files["comparisons.csv"].splitlines())
    assert [row["measure"] for row in rows if row["p_value"]] == ["testing"]


def test_the_curves_of_release_0_1_0_have_no_cpu_times(cli, golden_store, monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", page.SECTIONS[:1])
    _, files = write_report(cli)
    assert {"training-curves.svg", "training-curves-evaluations.svg"} <= files.keys()
    assert "training-curves-cpu.svg" not in files
