import csv
import os
import re
import shutil
import subprocess
from collections import Counter
from itertools import product
from math import comb
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from hyperntm_job.reporting.figures.curves import draw_curves
from hyperntm_job.reporting.html import accuracy, comparisons, outcomes, paper
from hyperntm_job.reporting.html.data import ReportData
from hyperntm_job.reporting.html.page import SECTIONS
from hyperntm_job.reporting.html.parts import FigurePart, FigureTabs, Table
from hyperntm_job.reporting.statistics.selection import select_runs
from support.reports import extract_files
from support.synthetic_runs import SyntheticStudy, add_paper_runs, write_champions

MARKUP = "=<img src=x onerror=alert(1)>$\\frac$"


def build_parts(section, study, **options):
    """A section's tables (as rows) and figures, by name."""
    runs = select_runs(study.registry, study.name, [])
    parts = [*section(ReportData(study.registry, study.name, runs, **options)).parts]
    parts += [tab for part in parts if isinstance(part, FigureTabs) for tab in part.tabs.values()]
    tables = {part.name: part.rows for part in parts if isinstance(part, Table)}
    return tables | {part.name: part.figure for part in parts if isinstance(part, FigurePart)}


def test_runs_with_the_papers_counts_do_not_differ_from_it():
    study = SyntheticStudy("paper")
    add_paper_runs(study)
    tables = build_parts(paper.build_paper_section, study)
    sizes = {name: len(rows) for name, rows in tables.items()}
    assert list(sizes.values()) == [12, 3, 9, 2, 5], sizes
    for row in tables["paper-table-1"] + tables["paper-table-2"]:
        assert (row["solved"], row["generalise"]) == (row["paper_solved"], row["paper_generalise"])
        assert row["solved_p"] == pytest.approx(1)
    assert [(row["solved"], row["finished"]) for row in tables["paper-pooled"]] == [
        (19, 60),
        (2, 60),
        (31, 60),
    ]
    assert [(row["scale"], row["tested"]) for row in tables["paper-table-3"]] == [(2, 8), (7, 24)]


def test_a_difference_from_the_paper_gets_fishers_p():
    study = SyntheticStudy("s")
    study.add("a", [None] * 20 + ["pending"], "paper-seeded", 9)
    (row,) = build_parts(paper.build_paper_section, study)["paper-table-1"]
    assert (row["finished"], row["no_result"], row["paper_solved"]) == (20, 1, 8)
    assert row["solved_p"] == pytest.approx(2 * comb(20, 8) / comb(40, 8))


def test_changed_settings_are_named_and_not_tested():
    study = SyntheticStudy("s")
    parents = study.add("a", [5, 6], "paper-seeded", 3, generations=50)
    study.add("b", [5, 6], "paper-seeded", 5, parents)
    tables = build_parts(paper.build_paper_section, study)
    (first,), (second,) = tables["paper-table-1"], tables["paper-table-2"]
    assert (first["changes"], second["changes"]) == ("budget=50", "at 3 bits: budget=50")
    assert first["solved_p"] is first["generations_p"] is second["solved_p"] is None


def test_stages_of_one_task_and_size_are_compared_in_pairs():
    study = SyntheticStudy("s")
    study.add("fast", [1, 2, 3, 4])
    study.add("slow", [5, 6, 7, None, "pending"], elitism=0.3)
    study.add("other-size", [1], bits=5)
    rows = build_parts(comparisons.build_comparison_section, study)["comparisons"]
    assert [(row["a"], row["b"], row["runs_b"]) for row in rows] == [("fast", "slow", 4)] * 3
    assert (rows[2]["effect_size"], rows[2]["p_value"]) == (1, pytest.approx(3 * 2 / comb(8, 4)))


@pytest.fixture
def sweep():
    study = SyntheticStudy("s", curves=True)
    for population, elitism in product((50, 200), (0.1, 0.2, 0.3)):
        study.add("a", [3, 40, None], generations=100, population=population, elitism=elitism)
    return study


def test_a_sweep_gets_the_main_effect_of_each_setting(sweep, cli):
    rows = build_parts(comparisons.build_comparison_section, sweep)["comparisons"]
    assert Counter(row["by"] for row in rows) == {"population": 3, "elitism": 9}
    rows = build_parts(comparisons.build_comparison_section, sweep, keys=["population"])
    expected = cli("compare", "--by=population", "--json").json
    assert rows["comparisons"] == [pytest.approx({"by": "population"} | row) for row in expected]


def test_every_run_of_a_pooled_group_is_drawn(sweep):
    parts = build_parts(outcomes.build_evolution_section, sweep, keys=["population"])
    assert [(row["treatment"], row["runs"]) for row in parts["training"]] == [
        ("population=50", 9),
        ("population=200", 9),
    ]
    (axes,) = parts["training-testing"].axes
    drawn = [y for marks in axes.collections for _, y in marks.get_offsets()]
    assert sorted(drawn) == sorted(run["testing"] for run in sweep.registry.list_runs())
    for name, ends in ("training-curves", (100, 100)), ("training-curves-evaluations", (5e3, 2e4)):
        for axes, end in zip(parts[name].axes, ends, strict=True):
            paths = [path for lines in axes.collections for path in lines.get_segments()]
            assert (len(paths), max(path[-1, 0] for path in paths)) == (9, pytest.approx(end))
    first_line = parts["training-cost-evaluations"].axes[0].lines[0]
    expected = np.array([[150, 100 / 3], [2000, 200 / 3], [5000, 200 / 3]])
    assert first_line.get_xydata()[1:-1] == pytest.approx(expected)


def test_a_median_curve_keeps_runs_that_stopped_early():
    study = SyntheticStudy("s", curves=True)
    records = study.add("a", [3, 5, None], generations=200)
    (axes,) = build_parts(outcomes.build_evolution_section, study)["training-curves"].axes
    final = np.median([record.result.fitness for record in records])
    assert axes.lines[-1].get_xydata()[-1] == pytest.approx([200, final])


@pytest.mark.parametrize(("recipe", "expected"), [("cgp", 1), ("neat", 0.5)])
def test_only_curves_of_small_resampled_batches_are_averaged(recipe, expected):
    study = SyntheticStudy("s")
    study.add("a", [None], recipe, sampling="fresh")
    results = ReportData(study.registry, "s", select_runs(study.registry, "s", []))
    curve = {"step": np.arange(1, 32), "fitness": np.arange(31) % 2}
    curves = {results.runs[0]["run_id"]: curve}
    (axes,) = draw_curves(results.evolved, results.styles, curves, "generations").axes
    assert axes.lines[0].get_ydata() == [expected]


def test_accuracy_is_that_of_each_champion(cli):
    study = SyntheticStudy("s")
    write_champions(study.add("a", [5], "paper-neat"))
    rows = build_parts(accuracy.build_accuracy_section, study, lengths=[2, 30])["accuracy-runs"]
    for row in rows:
        command = "evaluate", row["run_id"], "--set=scoring=accuracy", "--json"
        assert row["accuracy"] == cli(*command, f"--length={row['length']}").json["fitness"]
    assert [row["length"] for row in rows] == [2, 30]


def test_lineage_reaches_ancestors_outside_the_study():
    earlier, study = SyntheticStudy("earlier"), SyntheticStudy("s")
    study.add("b", [1, None, 2], bits=9, parents=earlier.add("a", [5]))
    (axes,) = build_parts(outcomes.build_transfer_section, study)["lineage"].axes
    lines, *marks = axes.collections
    assert len(lines.get_segments()) == 3
    assert sorted(x for each in marks for x, _ in each.get_offsets()) == [0, 1, 1, 1]


@pytest.fixture
def page(cli):
    """The report of an unfinished study with a transfer, scaling, and markup for a name."""
    study = SyntheticStudy("s", curves=True)
    first = study.add("a", [5, 9, None, "pending"], label=MARKUP)
    study.add("a", ["pending"], bits=4)
    second = study.add("then", [2], bits=9, parents=first[:1])
    study.scale(first[:2], [1])
    write_champions(first[:3] + second)
    assert cli("report", "--study", "s", "--out", "page.html").code == 0
    return Path("page.html").resolve()


def test_the_page_is_self_contained_and_names_are_escaped(page):
    text = page.read_text("utf-8")
    assert "<img src=x" not in text
    assert "&lt;img src=x" in text
    assert "2 pending" in text
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', text)
    )
    files = extract_files(text)
    assert {"lineage.svg", "champion-1-substrate.svg", "champion-1-trace-17.svg"} <= files.keys()
    assert f"a, {MARKUP}" in "".join(ElementTree.fromstring(files["accuracy.svg"]).itertext())
    (row,) = csv.DictReader(files["scaling.csv"].splitlines())
    assert [row[key] for key in ("treatment", "tested", "waiting")] == [f"a, {MARKUP}", "1", "1"]


def run_chromium(page, *options):
    flags = ["--headless", "--no-first-run", f"--user-data-dir={Path('profile').resolve()}"]
    flags += ["--disable-gpu", "--enable-logging=stderr", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--disable-{name}" for name in ("background-networking", "component-update", "sync")]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, *options, page.resolve().as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)


@pytest.mark.services
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_no_table_is_wider_than_a_window_of_800_pixels(cli, monkeypatch):
    study = SyntheticStudy("s")
    add_paper_runs(study)
    study.add("with-a-long-name", [5, "pending"], "paper-neat", weight_range=2, elitism=0.1)
    monkeypatch.setattr(outcomes, "_draw_charts", lambda *_: [])
    without_genomes = [
        build for build in SECTIONS if not build.__module__.endswith(("accuracy", "champions"))
    ]
    monkeypatch.setattr("hyperntm_job.reporting.html.page.SECTIONS", without_genomes)
    assert cli("report").code == 0
    script = """<script>
        for (const each of document.querySelectorAll("details")) each.open = true;
        const figures = [...document.querySelectorAll("figure")];
        const wide = figures.filter(each => each.scrollWidth > each.clientWidth);
        document.title = `${innerWidth} pixels; too wide: [${wide.map(each => each.id)}]`;
    </script>"""
    text = re.sub("<meta http-equiv.*", "", Path("report.html").read_text("utf-8"))
    Path("probe.html").write_text(text + script, "utf-8")
    browser = run_chromium(Path("probe.html"), "--window-size=800,800", "--dump-dom")
    assert re.search("<title>(.*)</title>", browser.stdout)[1] == "800 pixels; too wide: []"


@pytest.mark.services
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_opens_offline_in_chromium(page):
    browser = run_chromium(page, "--window-size=1200,1200", "--screenshot=shot.png")
    assert "CONSOLE" not in browser.stderr
    pixels = (imread("shot.png")[..., :3] * 255).round()
    assert (pixels == (0x00, 0x72, 0xB2)).all(axis=2).sum() > 100  # a chart has been drawn


def test_a_study_with_nothing_solved_is_saved_as_files(cli):
    SyntheticStudy("s").add("a", [None, None], generations=3)  # its champions are not in this store
    response = cli("report", "--study", "s", "--save", "files", "--json").json
    assert all(Path(name).stat().st_size for name in response["files"])
    assert imread("files/training-solutions.png").shape[1] == 1440
    (row,) = csv.DictReader(Path("files/training.csv").read_text().splitlines())
    assert (row["runs"], row["solved"], row["mean_generations"]) == ("2", "0", "")
    assert "It cannot be drawn" in Path("report.html").read_text("utf-8")


def test_a_study_with_nothing_finished_has_its_counts(cli):
    SyntheticStudy("s").add("a", ["pending"], "paper-seeded")
    assert cli("report").code == 0
    files = extract_files(Path("report.html").read_text("utf-8"))
    assert files.keys() == {"training.csv", "paper-table-1.csv", "runs.csv"}


def test_bad_input_writes_nothing(cli):
    assert "no run matches" in cli("report").refusal
    SyntheticStudy("s").add("a", [5])
    assert "there is no directory" in cli("report", "--out", "no/page.html").refusal
    assert "is an outcome" in cli("report", "--by=solved", "--save=files").refusal
    assert "--length" in cli("report", "--length=0", "--save=files").refusal
    assert "is a directory" in cli("report", "--out", ".", "--save", "files").refusal
    assert [path.name for path in Path().iterdir()] == ["hyperntm-data"]


@pytest.mark.services
def test_postgresql_gives_the_same_tables_and_figures(cli, postgres_url):
    def report(db):
        study = SyntheticStudy("s", curves=True, db=db)
        first = study.add("a", [5, 90, None, "pending"], generations=100)
        study.add("b", [2], bits=9, parents=first[:1])
        study.scale(first[:2], [1])
        assert cli("report", "--study", "s", "--db", db).code == 0
        return extract_files(Path("report.html").read_text("utf-8"))

    files = report(postgres_url)
    assert {"lineage.svg", "scaling.csv", "training-curves.svg"} <= files.keys()
    assert files == report("sqlite:///other.db")
