"""One contract for SQLite and PostgreSQL."""

import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import hyperntm_migrations as migrations
from hyperntm.validation.errors import InputError
from hyperntm_job.execution import lease
from hyperntm_job.execution.sync import sync_runs
from hyperntm_job.recovery.repair import read_curve
from hyperntm_job.registry import Condition, Registry, tables, view
from hyperntm_job.runs.curve import Curve
from hyperntm_job.runs.record import RunRecord, StoredScore
from hyperntm_job.runs.spec import StartingGenome
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store import open_store
from support.synthetic_runs import add_stage_members
from support.toy_search import build_toy_spec

ROOT = Path(__file__).parents[3]


@pytest.fixture
def registry(db_url):
    return Registry(open_store(), db_url)


def dump_tables(registry):
    def normalize(value):  # SQLite gives times in UTC, without saying so
        is_zoned = isinstance(value, datetime) and value.tzinfo
        return value.astimezone(UTC).replace(tzinfo=None) if is_zoned else value

    return {
        name: [
            {key: normalize(value) for key, value in row.items() if key != "store"}
            for row in registry.read(table.select().order_by(*table.primary_key))
        ]
        for name, table in tables.metadata.tables.items()
    }


def build_child_spec(parent, **settings):
    origin = {"parent": parent.run_id, "lineage": parent.lineage, "experiment": parent.experiment}
    return build_toy_spec(
        start=StartingGenome(genome="", digest=parent.run_id, **origin), **settings
    )


def test_a_run_s_rows(run_toy, registry, db_url):
    record = run_toy(build_toy_spec(seed=2**63 - 2, solves_at=5, stop=True), db=db_url)
    (row,) = registry.list_runs()
    assert (row["status"], row["seed"], row["solved"]) == ("finished", 2**63 - 2, True)
    assert (row["generations"], row["testing"], row["champion"]) == (
        5,
        0.5,
        record.champion_address,
    )
    curve = dump_tables(registry)["curves"]
    assert [(r["step"], r["evaluations"]) for r in curve] == [(n, n) for n in range(1, 6)]
    assert [r["fitness"] for r in curve] == read_curve(record).get_columns()["fitness"].tolist()


def test_numbers_that_are_not_finite_become_null(run_toy, registry):
    curve = Curve()
    curve.append(1, {"loss": float("nan"), "lesson": float("inf"), "error": 0.5, "other": 1})
    registry.index_runs([(run_toy(build_toy_spec(), db="sqlite:///other.db"), curve)])
    (row,) = dump_tables(registry)["curves"]
    assert (row["loss"], row["lesson"], row["error"]) == (None, None, 0.5)


def test_sync_rebuilds_the_same_rows_from_the_store_alone(run_toy, registry):
    first = run_toy(build_toy_spec(), db="sqlite:///live.db")
    run_toy(build_child_spec(first.spec, bits=5), db="sqlite:///live.db")
    assert sync_runs(first.store, registry).updated == 2
    assert dump_tables(registry) == dump_tables(Registry(open_store(), "sqlite:///live.db"))
    assert sync_runs(first.store, registry).updated == 0

    StoredScore(test="scaling", bits=99, value=1).create(
        first.store, first.get_key("scores/scaling-99.json")
    )
    assert sync_runs(first.store, registry).updated == 1
    assert 99 in {row["bits"] for row in dump_tables(registry)["scores"]}


def test_a_recomputed_score_replaces_the_indexed_one(run_toy, registry):
    record = run_toy(build_toy_spec(), db="sqlite:///other.db")
    for value in (0.25, 0.75):
        scores = (StoredScore(test="scaling", bits=9, value=value),)
        registry.index_runs(
            [(RunRecord(record.store, record.spec, record.journal, scores), Curve())]
        )
    assert [row["score"] for row in dump_tables(registry)["scores"] if row["bits"] == 9] == [0.75]


def test_sync_follows_a_moved_store_and_skips_what_is_damaged(run_toy, registry, caplog):
    intact, damaged = (run_toy(build_toy_spec(seed), open_store("a")) for seed in (0, 1))
    sync_runs(intact.store, registry)
    damaged.store.put(damaged.get_key("spec.json"), b"[")
    intact.store.put("runs/notes.txt", b"")
    Path("a").rename("b")
    assert sync_runs(open_store("b"), registry) == (1, {intact.run_id})
    assert Path(registry.list_runs([*map(Condition.parse, ["seed=0"])])[0]["champion"]).exists()
    assert f"skipping run {damaged.run_id}" in caplog.text


def test_a_run_without_updates_is_stale_and_an_old_revision_is_ignored(registry, monkeypatch):
    former_owner = lease.acquire_lease(RunRecord(open_store(), build_toy_spec()), 1, 0)
    owner = lease.acquire_lease(former_owner, 1, 0)
    registry.index_runs([(owner, Curve())], {"steps": 7})
    registry.index_runs([(former_owner, Curve())], {"steps": 99})
    assert [(r["status"], r["steps"]) for r in registry.list_runs()] == [("running", 7)]
    monkeypatch.setattr(view, "STALE_SECONDS", -1)
    assert len(registry.list_runs([*map(Condition.parse, ["status=stale"])])) == 1


def test_conditions(run_toy, registry, db_url):
    name = "it's; --"
    specs = [
        build_toy_spec(0, bits=3, solves_at=5, population=10, options={"foods": 2}),
        build_toy_spec(1, bits=5, population=200, recipe=name, hidden_layers=[4, 2]),
        build_toy_spec(2, bits=None, population=30),
    ]
    for spec in specs[:2]:
        run_toy(spec, db=db_url)
    for _ in range(2):
        add_stage_members(registry, "a", "small", 0, specs[1:])
        add_stage_members(registry, "b", "large", 0, specs[:2])
    for where, seeds in {
        ("solved=TRUE",): [0],
        ("solved=no", "status=finished"): [1],
        ("status=pending",): [2],
        (" Bits = 3, 5 ",): [0, 1],
        ("bits!=3",): [1, 2],
        ("bits=null",): [2],
        ("bits>=4",): [1],
        ("population<100",): [0, 2],
        ("options.foods=2",): [0],
        ("hidden_layers=4x2",): [1],
        (f"recipe={name}",): [1],
        ("study=a",): [1, 2],
        ("study=a", "stage=large"): [],
        ("updated_at>2001-01-01",): [0, 1],
        (f"bits=3,{2**40}", f"bits<{2**40}"): [0],
    }.items():
        assert (
            sorted(row["seed"] for row in registry.list_runs([*map(Condition.parse, where)]))
            == seeds
        ), where
    for where, message in {
        "bit=3": "did you mean 'bits'",
        "populaton=3": "did you mean 'population'",
        "bits=three": "a whole number",
        f"seed={2**63}": "a whole number",
        "solved=perhaps": "true or false",
        "status=finsihed": "did you mean 'finished'",
        "bits": "has the form",
    }.items():
        with pytest.raises(InputError, match=message):
            registry.list_runs([*map(Condition.parse, [where])])


def test_different_ancestry_makes_another_experiment():
    five = build_toy_spec(bits=5)
    direct = [build_child_spec(build_toy_spec(seed, bits=5), bits=9, seed=seed) for seed in (0, 1)]
    longer = build_child_spec(build_child_spec(build_toy_spec(bits=3), bits=5), bits=9)
    other = build_child_spec(five.replace(settings=five.settings | {"population": 9}), bits=9)
    assert (direct[0].lineage, longer.lineage) == ("5 -> 9", "3 -> 5 -> 9")
    assert direct[0].experiment == direct[1].experiment
    assert len({s.experiment for s in (direct[0], longer, other, build_toy_spec(bits=9))}) == 4


def test_32_first_starts_at_once(db_url):
    barrier = threading.Barrier(32)

    def start(seed):
        registry = Registry(open_store(), db_url)
        barrier.wait()
        add_stage_members(registry, "study", "stage", 0, [build_toy_spec(seed)])

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(start, range(32)))
    assert len(Registry(open_store(), db_url).list_runs()) == 32


def test_the_migrations_agree_with_the_tables(registry):
    Path("hyperntm-data").mkdir()
    with sa.create_engine(registry.url, poolclass=sa.NullPool).begin() as connection:
        migrations.upgrade(connection)
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == migrations.HEAD
        for name, table in tables.metadata.tables.items():
            key = sa.inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
    assert registry.list_runs() == []


def test_an_older_schema_is_migrated_and_a_failed_migration_undone(db_url, monkeypatch, tmp_path):
    add_stage_members(Registry(open_store(), db_url), "study", "stage", 0, [build_toy_spec()])
    directory = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    script = (
        f"from alembic import op\nrevision, down_revision = '9999', {migrations.HEAD!r}\n"
        "def upgrade():\n    op.execute('ALTER TABLE runs ADD COLUMN later TEXT')\n"
    )
    monkeypatch.setattr(migrations, "_DIRECTORY", directory)
    monkeypatch.setattr(migrations, "REVISIONS", [*migrations.REVISIONS, "9999"])
    monkeypatch.setattr(migrations, "HEAD", "9999")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    (directory / "versions/9999_later.py").write_text(script + "    1 / 0\n")
    with pytest.raises(ZeroDivisionError):
        Registry(open_store(), db_url).prepare()
    (directory / "versions/9999_later.py").write_text(script)
    assert Registry(open_store(), db_url).read(sa.text("SELECT later FROM runs")) == [
        {"later": None}
    ]

    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="schema '9999', from a newer hyperntm"):
        Registry(open_store(), db_url).list_runs()


def test_the_documented_queries_run(run_toy, registry, db_url):
    parent = run_toy(build_toy_spec(solves_at=2), db=db_url)
    run_toy(build_child_spec(parent.spec, bits=5), db=db_url)
    page = (ROOT / "docs/database.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert len(queries) >= 4
    for query in queries:
        assert registry.read(sa.text(query)), query
    for table in tables.metadata.tables.values():
        assert all(f"`{name}`" in page for name in (table.name, *table.c.keys())), table.name


@pytest.mark.parametrize(
    "url",
    [
        "runs.db",
        "sqlite://",
        "mysql://me:secret@127.0.0.1/runs",
        "postgresql://me:secret@127.0.0.1:port/runs",
        "postgresql://me:secret@127.0.0.1:543210/runs",
        "postgresql://me:a@secret@127.0.0.1/runs",
        "postgresql//me:secret@127.0.0.1/runs",
    ],
)
def test_a_malformed_url_is_rejected_without_being_repeated(url):
    with pytest.raises(InputError, match="malformed database URL") as caught:
        Registry(open_store(), url)
    assert "secret" not in str(caught.value)


def test_a_server_that_is_unreachable_is_a_transient_error():
    with pytest.raises(TransientError, match="refused") as caught:
        Registry(open_store(), "postgres://me:secret@127.0.0.1:1/runs?password=secret").list_runs()
    assert "secret" not in str(caught.value)


def test_other_files_are_not_modified():
    Path("text.db").write_text("not a database, though long enough to have a header" * 9)
    with closing(sqlite3.connect("theirs.db")) as connection:
        connection.execute("CREATE TABLE runs (distance)")
    for name, message in {"text": "not a database", "theirs": "another program's table"}.items():
        with pytest.raises(InputError, match=message):
            Registry(open_store(), f"sqlite:///{name}.db").prepare()


@pytest.mark.services
def test_postgres_rejections_are_bad_input_and_no_connection_is_held(postgres_url, run_toy):
    url = sa.make_url(postgres_url)
    for invalid_url in (url.set(database="missing"), url.set(username="nobody", password="secret")):
        with pytest.raises(InputError, match="does not exist") as caught:
            run_toy(build_toy_spec(), db=invalid_url.render_as_string(hide_password=False))
        assert "secret" not in str(caught.value)
    assert open_store().list_keys("") == []

    registry = Registry(open_store(), postgres_url)
    add_stage_members(registry, "study", "stage", 0, [build_toy_spec()])
    backend = sa.select(sa.func.pg_backend_pid())
    assert registry.read(backend) != registry.read(backend)
