"""`run`, `runs`, `scale` and `db` as users call them, on small real searches."""

import csv
import json
import shlex
from pathlib import Path

import pytest

import hyperntm
from hyperntm.evaluation.exact import run_scaling_test
from hyperntm_job.champions.transfer import plan_evolution
from hyperntm_job.cli.options import parse_overrides
from hyperntm_job.recovery.repair import read_curve
from hyperntm_job.registry import Registry, tables
from hyperntm_job.runs.record import RunRecord
from hyperntm_job.store import open_store
from support.synthetic_runs import SyntheticStudy

SMALL = ("--generations", 4, "--set", "population=20", "--threads", 1)


@pytest.fixture
def run(cli):
    return lambda *arguments: cli("run", *SMALL, "--json", *arguments).json


def read_settings(result):
    return RunRecord.read(open_store(), result["run_id"]).spec.settings


def test_a_run_is_the_library_s_search_and_a_larger_budget_resumes_from_it(cli, run):
    short = run("--bits", 4, "--seed", 7, "--no-stop")
    assert run("--bits", 4, "--seed", 7, "--no-stop", "--threads", 2) == short
    response = cli(
        "run", *SMALL, "--bits", 4, "--seed", 7, "--no-stop", "--generations", 9, "--json"
    )
    assert "Resuming after 4 generations" in response.err

    expected = hyperntm.evolve(
        hyperntm.resolve(bits=4, generations=9, population=20, stop=False), 7
    )
    longer = response.json
    assert hyperntm.parse_genome(Path(longer["champion"]).read_bytes()) == expected.champion
    assert (longer["generations"], longer["fitness"]) == (9, expected.fitness)
    assert longer["evaluations"] == expected.curve[-1].evaluations
    assert longer["testing"] == hyperntm.evaluate(expected.champion).fitness
    curve = read_curve(RunRecord.read(open_store(), longer["run_id"])).get_columns()
    assert curve.pop("cpu_seconds")[-1] == longer["search_cpu_seconds"]
    assert list(zip(*curve.values(), strict=True)) == expected.curve


def test_the_closing_message_suggests_commands_that_work(cli):
    response = cli("run", "--bits", 2, "--threads", 1, "--store", "my store")
    assert response.out.startswith("Solved 2-bit copy in generation")
    hints = [line.partition("#")[0] for line in response.err.splitlines() if "  hyperntm " in line]
    assert len(hints) == 4
    for hint in hints:
        if "trace" not in hint:
            assert cli(*shlex.split(hint.replace("--bits 1000", "--bits 12"))[1:]).code == 0
    assert "--generations 8" in cli("run", *SMALL).err


def test_a_terminal_gets_a_bar(cli, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    response = cli("run", *SMALL, "--json")
    assert response.json["generations"] == 4
    assert "━" in response.err


def test_the_id_depends_only_on_what_determines_the_result():
    def compute_id(recipe="robust", seed=0, **changes):
        return plan_evolution(recipe, changes, seed, None).run_id

    Path("mine.toml").write_text('base = "robust"')
    assert compute_id() == compute_id("mine.toml") == compute_id(bits=9, weight_range=1.0)
    changed = [{"seed": 1}, {"bits": 8}, {"generations": 7}, {"stop": False}, {"elitism": 0.1}]
    assert len({compute_id(), *(compute_id(**change) for change in changed)}) == 6
    spec = plan_evolution("robust", {}, 0, None)
    assert spec.replace(algorithm=0).run_id != spec.run_id
    assert spec.parse(json.loads(spec.model_dump_json())).run_id == spec.run_id


def test_transfer_inherits_settings_and_records_lineage(cli, run):
    three = run("--recipe", "paper-seeded", "--bits", 3, "--set", "species=2")
    five = run("--from", three["run_id"].upper(), "--bits", 5)
    assert run("--from", three["champion"], "--bits", 5) == five
    nine = run("--where", "bits=5", "--bits", 9)
    assert (nine["parent"], nine["lineage"]) == (five["run_id"], "3 -> 5 -> 9")
    assert (nine["recipe"], read_settings(nine)["species"]) == ("paper-seeded", 2)
    named = run("--from", five["run_id"], "--recipe", "paper-seeded")
    assert (named["bits"], read_settings(named)["species"]) == (9, 10)


def test_a_genome_from_a_file_gets_a_recipe_that_accepts_it(run):
    for recipe in ("robust", "paper-unseeded", "paper-neat"):
        Path("genome.json").write_bytes(
            Path(run("--recipe", recipe, "--bits", 2)["champion"]).read_bytes()
        )
        result = run("--from", "genome.json")
        assert (result["recipe"], result["lineage"]) == (recipe.replace("un", ""), "file -> 2")


def test_seeds_cycle_through_the_matches_and_a_started_run_keeps_its_parent(run):
    query = ("--where", "bits=2", "--bits", 3)
    parents = [run("--bits", 2)["run_id"]]
    first = run(*query, "--seed", 5)
    parents += [run("--bits", 2, "--seed", seed)["run_id"] for seed in (1, 2)]
    Path("hyperntm-data/hyperntm.db").unlink()  # the query must not miss what an outage lost
    assert [run(*query, "--seed", seed)["parent"] for seed in range(3)] == sorted(parents)
    assert run(*query, "--seed", 5) == first


def test_a_stored_task_name_imports_nothing(cli, run):
    Path("trap.py").write_text("open('executed', 'w')")
    genome = json.loads(Path(run("--bits", 2)["champion"]).read_text())
    genome["machine"]["task"] = "trap.py:Trap"
    Path("genome.json").write_text(json.dumps(genome))
    assert "trap.py:Trap" in cli("run", "--from", "genome.json").refusal
    assert not Path("executed").exists()


def test_scale_records_a_champion_s_score_once(cli, run, monkeypatch):
    result = run("--bits", 2)
    run("--bits", 2, "--recipe", "paper-neat")  # it cannot change size, so no query offers it
    score = run_scaling_test(hyperntm.parse_genome(Path(result["champion"]).read_bytes()), 12)
    row = {"genome": result["run_id"], "bits": 12, "fitness": score, "scales": score >= 0.99}
    row["scalable"] = True
    assert cli("scale", "--where", "bits=2", "--bits", 12, "--json").json == [row]
    recorded = Registry(open_store()).read(
        tables.scores.select().where(tables.scores.c.test == "scaling")
    )
    assert [(r["run_id"], r["bits"], r["score"]) for r in recorded] == [(row["genome"], 12, score)]

    Path("copy.json").write_bytes(Path(result["champion"]).read_bytes())
    assert cli("scale", "copy.json", "--bits", 12, "--json").json == [row | {"genome": "copy.json"}]
    monkeypatch.delattr("hyperntm_job.champions.scaling.run_scaling_test")
    assert cli("scale", result["run_id"], "--bits", 12, "--json").json == [row]


def test_a_run_in_s3_is_found_by_id_and_by_address(cli, run, moto_url):
    result = run("--bits", 2, "--store", moto_url)
    assert result["champion"].startswith(f"{moto_url}/runs/")
    by_id = cli("scale", result["run_id"], "--bits", 3, "--store", moto_url, "--json").json
    by_address = cli("scale", result["champion"], "--bits", 3, "--json").json
    assert by_id[0]["fitness"] == by_address[0]["fitness"]
    synced = cli("db", "sync", "--store", moto_url, "--db", "sqlite:///new.db", "--json").json
    assert (synced["updated"], synced["finished"]) == (1, 1)


def test_names_are_escaped(cli):
    name = "=1+1 [bold]\x1b[2J"
    SyntheticStudy("study").add("stage", ["pending"], label=name)
    assert cli("runs", "--json").json[0]["recipe"] == name
    assert r"=1+1 [bold]\x1b[2J" in cli("runs").out
    (row,) = csv.DictReader(cli("runs", "--csv").out.splitlines())
    assert (row["recipe"], row["solved"]) == (r"'=1+1 [bold]\x1b[2J", "false")


def test_an_empty_store_lists_no_runs(cli):
    assert cli("runs", "--json").json == []
    assert cli("runs", "--csv").out.startswith("run_id,status,")
    assert "No runs yet" in cli("runs").err
    assert not list(Path().iterdir())


def test_values_are_read_as_in_a_recipe():
    pairs = ["a=1", " b = 1e-3 ", "c=True", "d=fixed", "e=[2, 3]", "f='1'", "g=x=y", "h=null"]
    values = [1, 0.001, True, "fixed", [2, 3], "1", "x=y", None]
    assert list(parse_overrides(pairs, bits=None).values()) == values


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --set populaton=5", "did you mean 'population'"),
        ("run --set population", "key=value"),
        ("run --bits 3 --set bits=4", "given twice"),
        ("run --bits 0", "bits"),
        ("run --bits many", "--bits"),
        ("run --bits 100000", "limit"),
        ("run --seed -1", "seed"),
        ("run --threads 0", "--threads"),
        ("run --checkpoint-seconds nan", "--checkpoint-seconds"),
        ("run --bist 3", "--bits"),
        ("run --recipe robst", "did you mean 'robust'"),
        ("run --from nothing.json", "neither a file nor a run id"),
        ("run --from 0123456789abcdef-10", "there is no run"),
        ("run --from a --where bits=3", "choose one"),
        ("run --where bits=3", "no champion matches bits=3"),
        ("run --store s3://me:secret@bucket", "malformed address"),
        ("run --store /dev/null/store", "Not a directory"),
        ("run --db secret", "malformed database URL"),
        ("runs --json --csv", "choose one"),
        ("runs --where sead=1", "did you mean 'seed'"),
        ("scale", "name genomes"),
        ("scale --where solved=true", "no champion matches"),
        ("scale a.json --bits 0", "bits"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, command, message):
    line = cli(*command.split()).refusal
    assert message in line
    assert "secret" not in line
    assert not list(Path().iterdir())


def test_a_store_is_checked_before_any_search(cli, moto_url, monkeypatch):
    assert "NoSuchBucket" in cli("run", "--store", "s3://missing").refusal
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    assert cli("run", "--store", moto_url).code == 75
