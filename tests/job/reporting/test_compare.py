import csv
import subprocess
import sys
from math import comb

import pytest
from scipy import stats

from support.synthetic_runs import SyntheticStudy


def run_compare(cli, *arguments):
    """The rows of one pair, by measure."""
    rows = cli("compare", "--json", "--by", *arguments).json
    assert len({(row["a"], row["b"]) for row in rows}) == 1
    return {row["measure"]: row for row in rows}


def test_two_groups_get_three_corrected_tests(cli):
    study = SyntheticStudy("s")
    small = study.add("a", [50, 60, None, None, None, None], population=50, generations=100)
    large = study.add("a", [1, 2, 3, 4, 5, 6], population=200, generations=100)
    solved, testing, cost = run_compare(cli, "population").values()
    assert (solved["a"], solved["b"], solved["test"]) == (50, 200, "fisher")
    assert solved["p_unadjusted"] == pytest.approx(stats.fisher_exact([[2, 4], [6, 0]]).pvalue)
    assert solved["effect_size"] == pytest.approx(2 / 6 - 1)
    scores = [[r.result.tests["testing"] for r in records] for records in (small, large)]
    assert testing["p_unadjusted"] == pytest.approx(stats.mannwhitneyu(*scores).pvalue)
    assert (cost["effect_size"], cost["value_a"], cost["value_b"]) == (0, None, 3 * 200)
    assert cost["p_value"] == pytest.approx(3 * 2 / comb(12, 6))

    text = cli("compare", "--by", "population").out
    assert "-0.67 (-0.90 to -0.13)" in text
    assert "not reached" in text
    rows = csv.DictReader(cli("compare", "--by", "population", "--csv").out.splitlines())
    assert [float(row["p_value"]) for row in rows][2] == cost["p_value"]


def test_a_main_effect_is_tested_within_the_other_settings(cli):
    study = SyntheticStudy("s")
    for bits, outcome, counts in (3, 5, (12, 2)), (9, None, (2, 12)):
        for population, count in zip((50, 60), counts, strict=True):
            study.add("a", [outcome] * count, bits=bits, population=population)
    study.add("a", [5], bits=3, population=50, elitism=0.3)
    row = run_compare(cli, "population")["solved"]
    assert (row["effect_size"], row["p_value"], row["value_a"]) == (0, 1, 0.5)
    assert (row["matched_on"], row["strata"], row["unmatched"]) == ("bits", 2, 1)


def test_confounded_groups_are_tested_only_as_configurations(cli):
    study = SyntheticStudy("s")
    study.add("a", [1, 2, 3], population=50, elitism=0.1)
    study.add("b", [None] * 3, population=60, elitism=0.3)
    for row in run_compare(cli, "population").values():
        assert row["p_value"] is row["effect_size"] is None
        assert "--by population,elitism" in row["note"]
    assert run_compare(cli, "population,elitism")["solved"]["p_unadjusted"] == pytest.approx(0.1)
    row = run_compare(cli, "stage")["solved"]
    assert (row["p_unadjusted"], row["also_differ_in"]) == (
        pytest.approx(0.1),
        "elitism, population",
    )


def test_other_tasks_and_scales_are_not_compared(cli):
    study = SyntheticStudy("s")
    study.add("a", [1, 2, 3])
    study.add("b", [4, 5, None], task="repeat-copy")
    study.add("c", [4, 5, None], scoring="accuracy")
    assert "no task in common" in run_compare(cli, "stage", "--where=stage=a,b")["solved"]["note"]
    for key, stages in ("task", "a,b"), ("stage", "a,c"):
        rows = run_compare(cli, key, f"--where=stage={stages}")
        assert (rows["solved"]["p_value"], rows["testing"]["p_value"]) == (1, None)


def test_unfinished_runs_are_counted_apart(cli):
    study = SyntheticStudy("s")
    study.add("a", [1, 2, "pending"], population=50)
    study.add("a", [None, None, "pending", "pending"], population=60)
    study.add("a", ["pending"], population=70)
    study.add("a", [3], population=80)
    rows = cli("compare", "--by=population", "--measure=solved", "--json").json
    assert [rows[0][key] for key in ("runs_a", "runs_b", "unfinished", "value_a")] == [2, 2, 3, 1]
    assert [row["p_value"] for row in rows] == [pytest.approx(1 / 3), *[None] * 5]
    assert "no finished run" in rows[1]["note"]
    assert "at least 2" in rows[2]["note"]
    assert "Provisional" in cli("compare", "--by=population").out


def test_a_search_counts_once_and_at_its_planned_budget(cli):
    study = SyntheticStudy("s")
    study.add("a", [1, 2, 3, 4], population=50, generations=10)
    study.add("a", [None, None, None, 5], population=60, generations=10, first_seed=10)
    expected = run_compare(cli, "population")
    study.add("longer", [11, 12, 13], population=60, generations=20, first_seed=10)
    SyntheticStudy("again").add("a", [1, 2, 3, 4], population=50, generations=10)
    assert run_compare(cli, "population") == expected
    assert "share a search" in run_compare(cli, "budget")["solved"]["note"]


def test_a_seed_in_several_cells_counts_once(cli):
    study = SyntheticStudy("s")
    for restart_after in 1000, 2000, 3000:
        study.add("a", [1, 2, 3], population=50, restart_after=restart_after, first_seed=0)
        study.add("a", [None] * 3, population=60, restart_after=restart_after, first_seed=0)
    row = run_compare(cli, "population")["solved"]
    assert (row["runs_a"], row["p_unadjusted"]) == (9, pytest.approx(2 / comb(6, 3)))


def test_the_children_of_one_champion_count_once_or_are_matched(cli):
    study = SyntheticStudy("s")
    parents = study.add("first", [1, 2, 3])
    study.add("then", [1] * 9, bits=9, parents=parents)
    study.add("fresh", [None] * 4, bits=9)
    row = run_compare(cli, "lineage", "--where=bits=9")["solved"]
    assert row["p_unadjusted"] == pytest.approx(1 / comb(7, 3))
    study.add("then", [None] * 9, bits=9, parents=parents, population=60)
    row = run_compare(cli, "population", "--where=stage=then")["solved"]
    assert (row["matched_on"], row["p_unadjusted"]) == ("parent", pytest.approx(2 / 20**3))


def test_unequal_budgets_censor_the_cost_and_leave_the_rest_untested(cli):
    study = SyntheticStudy("s")
    study.add("a", [20, 30, None, None], population=50, generations=100)
    study.add("a", [10, 15, 400, 500], population=100, generations=1000)
    rows = run_compare(cli, "population")
    assert rows["solved"]["p_value"] is rows["testing"]["p_value"] is None
    assert (
        run_compare(cli, "population", "--measure=generations")["generations"]["effect_size"]
        == 0.375
    )
    assert (rows["evaluations"]["effect_size"], rows["evaluations"]["p_value"]) == (0.5, 1)


def test_tags_define_groups(cli):
    study = SyntheticStudy("s")
    for tag, outcome in ("new", 5), ("old", None):
        for record in study.add("a", [outcome] * 4):
            assert cli("tag", record.run_id, tag).code == 0
    row = run_compare(cli, "tag")["solved"]
    assert (row["a"], row["b"], row["p_unadjusted"]) == (
        "new",
        "old",
        pytest.approx(2 / comb(8, 4)),
    )


def test_bad_input_is_refused(cli):
    assert "no run matches" in cli("compare", "--by=bits").refusal
    study = SyntheticStudy("s")
    study.add("a", [1, 2])
    assert cli("compare", "--by=bits", "--json").json == []
    assert "--by" in cli("compare").refusal
    assert "did you mean 'population'" in cli("compare", "--by=populaton").refusal
    assert "named budget" in cli("compare", "--by=generations").refusal
    assert "is an outcome" in cli("compare", "--by=solved").refusal
    assert "did you mean 'solved'" in cli("compare", "--by=seed", "--measure=solve").refusal


def test_compare_imports_nothing_slow():
    study = SyntheticStudy("s")
    study.add("a", [5, 6], population=50)
    study.add("a", [7, None], population=60)
    program = """
import sys
from hyperntm_job.cli.app import invoke
assert not invoke(["compare", "--by=population"])
assert not {"scipy", "numba", "matplotlib"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
