"""Queries describe the named store, count each search once, and give each key one meaning."""

import csv
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

SMALL = ("--bits", 2, "--generations", 3, "--set", "population=20", "--threads", 1)
GOLDEN_STORE = Path(__file__).parents[2] / "golden/store"
UNREACHABLE_DB = "postgresql://me@127.0.0.1:1/runs"
ANCESTRY_STUDY = """
name = "{name}"
[[stages]]
name = "a"
bits = 3
seed = 1
runs = 2
generations = {budget}
[[stages]]
name = "b"
bits = 5
runs = 4
generations = 3
from = {{ stage = "a" }}
"""


@pytest.fixture
def run(cli):
    return lambda *arguments: cli("run", *SMALL, "--json", *arguments).json


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def db_url(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    return (
        f"sqlite:///{tmp_path}/shared.db" if is_sqlite else request.getfixturevalue("postgres_url")
    )


@pytest.fixture(params=["directory", "moto", pytest.param("minio", marks=pytest.mark.services)])
def store_root(request, tmp_path, monkeypatch):
    """An address under which stores can be created."""
    if request.param == "directory":
        return str(tmp_path / "stores ?#%41")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return request.getfixturevalue(f"{request.param}_url")


def list_seeds(cli, *arguments):
    return sorted(row["seed"] for row in cli("runs", "--json", *arguments).json)


def get_stats(cli, keys, *arguments):
    rows = cli("stats", "--json", *arguments).json
    return [tuple(row[key] for key in keys.split()) for row in rows]


def execute_sql(url, statement):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(statement)]


def test_generations_is_work_done_and_budget_is_the_limit(cli):
    for seed in range(1, 4):
        cli("run", "--bits", 3, "--generations", 100, "--seed", seed, "--threads", 1)
    rows = cli("runs", "--json").json
    assert {row["generations"] for row in rows} != {100}
    for key in ("generations", "steps", "budget", "study", "model", "population"):
        for value, count in get_stats(cli, f"{key} runs", "--by", key):
            where = ("--where", f"{key}={'null' if value is None else value}")
            assert get_stats(cli, "runs", "--by", "task", *where) == [(count,)], where
            assert len(list_seeds(cli, *where)) == count
    assert get_stats(cli, "budget runs", "--by", "budget") == [(100, 3)]
    assert {row["budget"] for row in rows} == {100}


def test_a_setting_that_a_run_lacks_is_null(cli):
    shutil.copytree(GOLDEN_STORE, "hyperntm-data")
    assert (None, 2) in get_stats(cli, "population runs", "--by", "population")
    assert len(list_seeds(cli, "--where", "population=null")) == 2
    trained = get_stats(cli, "steps budget", "--by", "steps,budget", "--where", "kind=train")
    assert sorted(trained) == [(20, 20), (27, 600)]


def test_each_store_has_its_own_index_in_any_working_directory(cli, run, store_root, monkeypatch):
    first, second = (("--store", f"{store_root}/{name}") for name in ("a", "ab"))
    run("--seed", 1, *first)
    run("--seed", 2, *second)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run("--seed", 3, *first)
    assert (list_seeds(cli, *first), list_seeds(cli, *second)) == ([1, 3], [2])
    assert get_stats(cli, "runs", *first) == [(2,)]
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "command", ["runs", "stats", "report", "db sync", "scale --where bits=2", "run --where bits=2"]
)
def test_a_missing_store_is_rejected(cli, run, command, moto_url):
    run()
    for store in ("missing", moto_url):
        assert "does not exist" in cli(*command.split(), "--store", store).refusal
    assert not Path("missing").exists()


def test_two_stores_share_one_database(cli, run, db_url):
    first, second = (("--store", name, "--db", db_url) for name in "ab")
    run("--seed", 1, *first)
    run("--seed", 2, *first)
    shared_id = run("--seed", 2, *second)["run_id"]
    assert (list_seeds(cli, *first), list_seeds(cli, *second)) == ([1, 2], [2])
    shutil.rmtree(f"a/runs/{shared_id}")
    assert cli("db", "sync", *first).code == 0
    assert execute_sql(db_url, "SELECT seed FROM runs ORDER BY seed") == [(1,), (2,)]
    (row,) = cli("runs", "--json", *second).json
    assert row["champion"].startswith(str(Path("b").resolve()))


def test_a_database_alone_lists_its_only_store_or_names_several(cli, run, db_url, monkeypatch):
    monkeypatch.setenv("HYPERNTM_DB", db_url)
    run("--seed", 1, "--store", "a")
    Path("a").rename("unreachable")
    assert (list_seeds(cli), get_stats(cli, "runs")) == ([1], [(1,)])
    run("--seed", 2, "--store", "b")
    for command in ("runs", "stats"):
        assert f"{Path('a').resolve()}, {Path('b').resolve()}" in cli(command).refusal
    assert not Path("hyperntm-data").exists()
    run("--seed", 3)
    assert list_seeds(cli) == [3]  # the default store, once it has rows


def test_a_database_of_the_release_lists_its_runs_without_a_store(cli):
    shutil.copy(GOLDEN_STORE / "hyperntm.db", "release.db")
    assert len(list_seeds(cli, "--db=sqlite:///release.db")) == 12
    assert get_stats(cli, "runs", "--db=sqlite:///release.db", "--study=finished") == [(2,), (1,)]


def test_a_setting_that_is_omitted_at_its_default_has_that_value(cli, run):
    default, linear = (
        run("--set", f"cppn_output={name}") for name in ("bipolar-sigmoid", "linear")
    )
    assert len(list_seeds(cli, "--where", "cppn_output=bipolar-sigmoid")) == 1
    assert list_seeds(cli, "--where", "algorithm=null") == []
    assert get_stats(cli, "algorithm runs", "--by", "algorithm,cppn_output") == [("neat", 1)] * 2
    variants = sorted(get_stats(cli, "variant"))
    assert variants == [("cppn_output=bipolar-sigmoid",), ("cppn_output=linear",)]
    for parent in default, linear:
        assert run("--from", parent["run_id"], "--bits", 3)["parent"] == parent["run_id"]
    assert len(list_seeds(cli, "--where", "cppn_output=linear")) == 2


def test_an_unmounted_store_keeps_its_rows_and_a_moved_one_keeps_them_too(cli, run, db_url):
    run("--store", "a", "--db", db_url)
    Path("a").rename("b")
    Path("a").mkdir()
    assert "mounted" in cli("db", "sync", "--store", "a", "--db", db_url).refusal
    Path("a").rmdir()
    run("--store", "equal", "--db", db_url)
    assert cli("db", "sync", "--store", "equal", "--db", db_url).code == 0
    assert execute_sql(db_url, "SELECT count(*) FROM runs") == [(2,)]
    assert cli("db", "sync", "--store", "b", "--db", db_url).code == 0
    addresses = execute_sql(db_url, "SELECT address FROM champions")
    assert [Path(address).exists() for (address,) in addresses] == [True, True]


def test_a_copied_store_names_its_own_champions(cli, run):
    run("--store", "a")
    shutil.copytree("a", "b")
    (row,) = cli("runs", "--json", "--store", "b").json
    assert row["champion"].startswith(str(Path("b").resolve()))


def test_stores_of_the_release_are_separated(cli):
    shutil.copytree(GOLDEN_STORE, "hyperntm-data")
    Path("a/runs").mkdir(parents=True)
    moved_ids = {"781f8367b1a6f356-25n", "c3eb66cf8814ab5f-1200n"}
    for run_id in moved_ids:
        Path("hyperntm-data/runs", run_id).rename(f"a/runs/{run_id}")
    assert {row["run_id"] for row in cli("runs", "--json", "--store", "a").json} == moved_ids
    assert len(list_seeds(cli)) == 10
    assert execute_sql("sqlite:///hyperntm-data/hyperntm.db", "SELECT count(*) FROM runs") == [
        (10,)
    ]


def test_the_database_of_the_release_migrates_with_every_row(cli, db_url):
    import hyperntm_migrations as migrations

    shutil.copytree(GOLDEN_STORE, "hyperntm-data")
    source_url, metadata = "sqlite:///hyperntm-data/hyperntm.db", sa.MetaData()
    source, target = (sa.create_engine(url, poolclass=sa.NullPool) for url in (source_url, db_url))
    metadata.reflect(source, only=lambda name, _: name != "alembic_version")
    with source.begin() as reader, target.begin() as writer:
        migrations.upgrade(writer, "0001")
        for table in metadata.sorted_tables:
            writer.execute(table.insert(), reader.execute(table.select()).mappings().all())
        writer.exec_driver_sql("CREATE VIEW seeds AS SELECT seed FROM runs")

    def read_rows(engine):
        with engine.begin() as connection:
            queries = (
                table.select().order_by(*table.primary_key) for table in metadata.sorted_tables
            )
            return [connection.execute(query).all() for query in queries]

    for url, engine in (source_url, source), (db_url, target):
        expected = read_rows(engine)
        assert cli("db", "upgrade", "--db", url).code == 0
        assert read_rows(engine) == expected
        assert execute_sql(url, "SELECT max(budget) FROM runs") == [(1200,)]
        for copy, original in {
            "champion": "address FROM champions",
            "testing": "score FROM scores WHERE test = 'testing'",
            "generalisation": "score FROM scores WHERE test = 'generalisation'",
        }.items():
            copies = execute_sql(url, f"SELECT run_id, {copy} FROM runs WHERE {copy} IS NOT NULL")
            assert sorted(copies) == sorted(execute_sql(url, f"SELECT run_id, {original}")) != []
        assert len(list_seeds(cli, "--db", url)) == 12
        assert [len(rows) for rows in read_rows(engine)] == [len(rows) for rows in expected]


@pytest.mark.parametrize("sync_first", [True, False])
def test_a_deleted_run_leaves_the_index(cli, run, sync_first):
    run()
    shutil.rmtree(f"hyperntm-data/runs/{run('--seed', 1)['run_id']}")
    if sync_first:
        assert cli("db", "sync").code == 0
    assert get_stats(cli, "runs") == [(1,)]


def test_a_pruned_index_equals_a_rebuilt_one(cli):
    shutil.copytree(GOLDEN_STORE, "hyperntm-data")
    assert cli("db", "sync").code == 0
    shutil.rmtree("hyperntm-data/studies/unfinished")
    shutil.rmtree("hyperntm-data/runs/f728bbdbd9a9ee4f-150")  # a parent in study "finished"
    rows = cli("runs", "--json").json
    assert [row["run_id"] for row in rows if row["status"] == "pending"] == ["f728bbdbd9a9ee4f-150"]
    for command in ("runs", "stats"):
        assert cli(command, "--json").json == cli(command, "--json", "--db=sqlite:///new.db").json


def test_rows_lost_in_an_outage_are_counted(cli, run, store_root):
    run("--store", store_root)
    run("--store", store_root, "--seed", 1, "--db", UNREACHABLE_DB)
    assert get_stats(cli, "runs unfinished", "--store", store_root) == [(2, 0)]


def test_a_damaged_curve_keeps_its_run_in_the_index(cli, run):
    curve = Path(run()["champion"]).with_name("curve.npz")
    data, url = curve.read_bytes(), "sqlite:///new.db"
    curve.write_bytes(data[:9])
    assert cli("db", "sync", "--db", url, "--json").json["finished"] == 1
    curve.write_bytes(data)
    assert cli("db", "sync", "--db", url).code == 0
    assert execute_sql(url, "SELECT count(*) FROM curves") == [(3,)]


def test_one_search_under_several_budgets_is_one_sample(cli, run):
    run()
    run("--generations", 4, "--no-stop")
    longest, other = run("--generations", 5), run("--seed", 1)
    expected_ids = sorted([longest["run_id"], other["run_id"]])
    mean_fitness = pytest.approx((longest["fitness"] + other["fitness"]) / 2)
    assert get_stats(cli, "runs mean_fitness", "--by", "recipe,bits") == [(2, mean_fitness)]
    assert sorted(get_stats(cli, "budget runs", "--by", "budget")) == [(3, 2), (4, 1), (5, 1)]
    scaled = cli("scale", "--where", "bits=2", "--bits", 3, "--json").json
    assert [row["genome"] for row in scaled] == expected_ids
    children = [run("--where", "bits=2", "--bits", 3, "--seed", seed) for seed in range(4)]
    assert [child["parent"] for child in children] == expected_ids * 2


def test_a_report_tests_no_search_against_itself(cli, run):
    for budget in (3, 4):
        run("--generations", budget)
    assert cli("report", "--save", "files", "--json").json["runs"] == 1
    rows = [*csv.DictReader(Path("files/comparisons.csv").read_text().splitlines())]
    assert [(row["runs_a"], row["runs_b"], row["p_value"]) for row in rows] == [("1", "1", "")] * 3
    assert all("share a search" in row["note"] for row in rows)


def test_an_unfinished_extension_hides_no_result(cli, run):
    run()
    directory = Path("hyperntm-data/runs", run("--generations", 9)["run_id"])
    (directory / "journal/000002.json").unlink()
    assert cli("db", "sync").code == 0
    assert get_stats(cli, "runs unfinished", "--by", "recipe") == [(1, 0)]


def test_the_ancestry_of_a_study_is_independent_of_earlier_studies(cli):
    for name, budget in ("v1", 80), ("v2", 160):
        Path(f"{name}.toml").write_text(ANCESTRY_STUDY.format(name=name, budget=budget))
        assert cli("study", "run", f"{name}.toml", "--jobs", 1).code == 0
    for db in (), ("--db", "sqlite:///rebuilt.db"):
        for name, budget in ("v1", 80), ("v2", 160):
            assert get_stats(cli, "stage", "--study", name, *db) == [("a",), ("b",)]
            rows = cli("runs", "--json", "--where", f"study={name}", "--where", "stage=b", *db).json
            assert {row["parent"].partition("-")[2] for row in rows} == {str(budget)}


def test_a_parent_is_recorded_after_a_run_from_its_export(cli, run):
    parent = run()
    assert cli("export", parent["run_id"], "--out", "genome.json").code == 0
    options = ("--recipe", "robust", "--bits", 3)
    from_file = run("--from", "genome.json", *options)
    spec_file = Path("hyperntm-data/runs", from_file["run_id"], "spec.json")
    spec_bytes = spec_file.read_bytes()
    child = run("--from", parent["run_id"], *options)
    assert (child["run_id"], child["parent"]) == (from_file["run_id"], parent["run_id"])
    assert spec_file.read_bytes() == spec_bytes
    for db in (), ("--db", "sqlite:///rebuilt.db"):
        (row,) = cli("runs", "--json", "--where", "bits=3", *db).json
        assert (row["parent"], row["lineage"]) == (parent["run_id"], "2 -> 3")
    assert run("--from", child["run_id"], "--bits", 4)["lineage"] == "2 -> 3 -> 4"


def test_runs_are_indexed_by_sqlite_without_returning(cli, run):
    def reject_returning(_connection, _cursor, statement, *_):
        if "RETURNING" in statement:
            raise sqlite3.OperationalError('near "RETURNING": syntax error')

    sa.event.listen(sa.Engine, "before_cursor_execute", reject_returning)
    try:
        run()
        assert list_seeds(cli) == [0]
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", reject_returning)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (os.fsdecode(b"recipe=\xff"), "UTF-8"),
        (os.fsdecode(b"study=a,\xfe"), "UTF-8"),
        ("updated_at>0001-01-01T00:00+10:00", "years 1 to 9999"),
        ("updated_at=9999-12-31T23:00-10:00", "years 1 to 9999"),
    ],
)
def test_an_unrepresentable_condition_is_rejected(cli, condition, message):
    for command in ("runs", "stats", "report", "scale", "run"):
        assert message in cli(command, "--where", condition).refusal
