import csv
import statistics
import subprocess
import sys

import pytest
from scipy.stats import binomtest

from hyperntm_job.reporting.statistics.groups import compute_wilson_interval
from support.synthetic_runs import SyntheticStudy


def select_columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (0, 20), (8, 20), (20, 20), (499, 500)])
def test_intervals_agree_with_scipy(successes, trials):
    assert compute_wilson_interval(successes, trials) == pytest.approx(
        binomtest(successes, trials).proportion_ci(0.95, "wilson")
    )


def test_every_run_is_counted(cli):
    SyntheticStudy("s").add("a", [10, 20, 60, None, "pending", "pending"], long_scores=[0.98, 0.99])
    (row,) = cli("stats", "--study", "s", "--json").json
    counts = "runs", "solved", "unsolved", "unfinished", "generalise"
    assert select_columns([row], "recipe", "bits", *counts) == [("robust", 3, 6, 3, 1, 2, 2)]
    assert row["mean_generations"] == 30
    assert row["sd_generations"] == pytest.approx(statistics.stdev([10, 20, 60]))
    assert (row["solve_rate_low"], row["solve_rate_high"]) == (
        compute_wilson_interval(3, 6)[0],
        compute_wilson_interval(5, 6)[1],
    )


def test_different_runs_are_pooled_only_when_asked(cli):
    study = SyntheticStudy("s")
    small, large = (study.add("first", [5], population=size) for size in (50, 60))
    study.add("then", [1], bits=9)
    study.add("then", [2, 2], bits=9, parents=small)
    study.add("then", [3, 3, 3], bits=9, parents=large)
    rows = cli("stats", "--json").json
    assert sorted(select_columns(rows, "stage", "lineage", "runs")) == [
        ("first", "3", 1),
        ("first", "3", 1),
        ("then", "3 -> 9", 2),
        ("then", "3 -> 9", 3),
        ("then", "9", 1),
    ]
    assert select_columns(rows[:2], "variant") == [("population=50",), ("population=60",)]
    assert rows[3]["variant"] != rows[4]["variant"]
    by_bits = cli("stats", "--by", "bits", "--json").json
    assert select_columns(by_bits, "bits", "runs", "lineage") == [(3, 2, "3"), (9, 6, None)]
    by_setting = cli("stats", "--by", "population", "--where", "stage=first", "--json").json
    assert select_columns(by_setting, "population", "runs") == [(50, 1), (60, 1)]


def test_a_run_of_two_studies_and_a_scaling_stage_counts_once_in_each(cli):
    one = SyntheticStudy("one")
    one.scale(one.add("a", [5, 6]), [1])
    SyntheticStudy("two").add("b", [5])
    assert select_columns(cli("stats", "--json").json, "study", "runs") == [("one", 2), ("two", 1)]
    assert select_columns(cli("stats", "--study", "two", "--json").json, "stage", "runs") == [
        ("b", 1)
    ]
    assert select_columns(cli("stats", "--by", "recipe", "--json").json, "runs") == [(2,)]


def test_a_formula_is_escaped_in_csv(cli):
    SyntheticStudy("s").add("a", [None], label="=1+1")
    (row,) = csv.DictReader(cli("stats", "--csv").out.splitlines())
    assert (row["recipe"], row["solved"], row["mean_generations"]) == ("'=1+1", "0", "")


def test_bad_names_get_a_hint(cli):
    assert cli("stats", "--json").json == []
    SyntheticStudy("one").add("a", [5])
    SyntheticStudy("two").add("a", [5])
    for command in ("stats", "report"):
        assert "the known ones are one, two" in cli(command, "--study", "three").refusal
    assert "did you mean 'population'" in cli("stats", "--by", "populaton").refusal


def test_stats_imports_nothing_slow():
    SyntheticStudy("s").add("a", [5])
    program = """
import sys
from hyperntm_job.cli.app import invoke
assert not invoke(["stats"])
assert not {"scipy", "numpy", "numba", "matplotlib"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
