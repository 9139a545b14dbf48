"""`hyperntm runs`: sorting, setting columns, and the formats of long tables."""

import csv
import io
import json
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm_job.cli.columns import print_columns
from hyperntm_job.reporting.tabular import to_csv, to_table
from support.toy_search import build_toy_spec


@pytest.fixture
def _sweep(run_toy):
    for seed, (population, heads, rate) in enumerate(
        [(30, 1, 1e-5), (200, "auto", 0.5), (9, 2, 0.5)]
    ):
        values = {"population": population, "heads": heads, "episodes": 7}
        run_toy(build_toy_spec(seed, 3 + seed // 2, options={"rate": rate}, **values))
    run_toy(build_toy_spec(3, 3, episodes=7))


@pytest.mark.usefixtures("_sweep")
def test_settings_that_differ_are_columns_in_every_format(cli):
    rows = cli("runs", "--json").json
    assert [(row["population"], row["options.rate"]) for row in rows] == [
        (30, 1e-5),
        (200, 0.5),
        (9, 0.5),
        (None, None),
    ]
    assert list(next(csv.DictReader(cli("runs", "--csv").out.splitlines()))) == list(rows[0])
    header, first_row, *_ = cli("runs").out.splitlines()
    assert header.split()[-4:] == ["budget", "population", "heads", "options.rate"]
    assert first_row.split()[-4:] == ["3", "30", "1", "1e-05"]
    assert "episodes" not in rows[0]
    assert "options.rate" not in cli("runs", "--json", "--where=seed=1,2").json[0]


@pytest.mark.usefixtures("_sweep")
def test_runs_sort_by_any_key_and_show_any_columns(cli):
    times = [row["updated_at"] for row in cli("runs", "--json").json]
    for keys, seeds in {
        "population": [2, 0, 1, 3],
        "-population": [1, 0, 2, 3],
        "heads": [0, 3, 2, 1],
        "-options.rate,-seed": [2, 1, 0, 3],
        "updated_at,-seed": sorted(range(4), key=lambda seed: (times[seed], -seed)),
        "-budget": [2, 0, 1, 3],
    }.items():
        rows = cli("runs", "--json", "--columns=seed", "--sort", keys).json
        assert [row["seed"] for row in rows] == seeds, keys
    lines = cli("runs", "--csv", "--columns=Episodes, budget", "--columns=study").out.splitlines()
    assert (lines[0], lines[1].partition(",")[2]) == ("run_id,episodes,budget,study", "7,3,")
    for option in ("--sort", "--columns"):
        assert "did you mean 'population'" in cli("runs", option, "populaton").refusal


def test_a_table_limits_the_settings_of_unlike_runs(cli, golden_store):
    response = cli("runs")
    assert "more settings differ" in response.err
    assert len(response.out.splitlines()[0].split()) < 25


def test_an_empty_listing_is_still_a_table(cli):
    assert cli("runs", "--json", "--sort=population").json == cli("curves", "--json").json == []
    assert cli("runs", "--csv").out.startswith("run_id,status,")


VALUES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False, allow_infinity=False)),
    *(st.text(), st.sampled_from(["=1", "a,b", '"', "%s"]), st.lists(st.integers(), max_size=2)),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.lists(st.tuples(VALUES, VALUES), max_size=3), max_size=3))
def test_columns_print_as_rows_do(chunks):
    names = ["100%", 'a,"b"']
    rows = [dict(zip(names, row, strict=True)) for chunk in chunks for row in chunk]
    columns = [
        {name: [row[i] for row in chunk] for i, name in enumerate(names)} for chunk in chunks
    ]
    for output_format, expected in {
        "json": json.dumps(rows) + "\n",
        "csv": to_csv(rows, names),
        "table": to_table(rows, names) + "\n",
    }.items():
        with (
            redirect_stdout(io.StringIO()) as output,
            patch("hyperntm_job.cli.columns.BATCH_SIZE", 2),
        ):
            print_columns(names, columns, output_format)
        assert output.getvalue() == expected
