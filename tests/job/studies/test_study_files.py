"""Planning and validation of study files."""

from collections import Counter
from pathlib import Path

import pytest

from hyperntm.recipes import resolve
from hyperntm_job.runs.spec import StartingGenome
from hyperntm_job.studies.plan import load_study
from support.study_files import TINY_SETTINGS, build_three_stages, write_study


def plan_first_stage(**keys):
    return load_study(write_study({"name": "one", **keys})).stages[0]


def test_a_grid_has_every_combination_and_every_run_its_own_seed():
    manifest = plan_first_stage(
        recipe=["robust", "paper-seeded"], bits=[3, 5], population=[50, 60, 70], runs=4
    ).build_manifest()
    specs = [manifest.build_spec(item, None) for item in manifest.items]
    cells = Counter((s.recipe, s.settings["bits"], s.settings["population"]) for s in specs)
    assert (len(cells), set(cells.values())) == (12, {4})
    assert sorted(spec.seed for spec in specs) == list(range(48))


def test_more_repeats_keep_the_earlier_runs():
    few, many = (plan_first_stage(bits=[3, 5], runs=runs).build_manifest().items for runs in (2, 5))
    assert many[:4] == few


@pytest.mark.parametrize(
    ("declared", "layers"), [([4, 4], [[4, 4]]), ([], [[]]), ([[], [4]], [[], [4]])]
)
def test_a_setting_that_is_a_list_takes_a_list_of_lists(declared, layers):
    cells = plan_first_stage(recipe="paper-seeded", hidden_layers=declared).cells
    assert [cell.spec.settings["hidden_layers"] for cell in cells] == layers


def test_a_grid_can_be_over_a_tasks_options():
    cells = plan_first_stage(task="repeat-copy", **{"options.max_repeats": [2, 3]}).cells
    assert [cell.spec.settings["options"]["max_repeats"] for cell in cells] == [2, 3]


@pytest.mark.parametrize(("champions", "runs"), [(5, 20), (6, 24), (8, 24), (23, 23), (1, 20)])
def test_runs_are_rounded_up_so_that_champions_seed_equally_many(champions, runs):
    plan = next(p for p in load_study("paper").stages if p.name == "transfer-5-9")
    starts = [StartingGenome(genome="", digest=str(n), parent=str(n)) for n in range(champions)]
    items = plan.build_manifest(starts).items
    assert Counter(item.parent for item in items) == {s.parent: runs // champions for s in starts}
    assert len({item.seed for item in items}) == runs


def test_the_paper_study_has_the_papers_rows():
    def list_sizes(plan, cell):
        size = plan.cells[cell].spec.settings["bits"]
        return (*list_sizes(plan.source, *plan.source_cells), size) if plan.source else (size,)

    stages = load_study("paper").stages
    initial = [plan.build_manifest() for plan in stages if not plan.source]
    rows = Counter(
        (m.cells[i.cell].recipe, m.cells[i.cell].lineage) for m in initial for i in m.items
    )
    recipes = ("paper-seeded", "paper-unseeded", "paper-neat")
    assert rows == {(recipe, size): 20 for recipe in recipes for size in "1359"}
    assert len({item.seed for manifest in initial for item in manifest.items}) == 240
    assert [list_sizes(plan, 0) for plan in stages if plan.source and plan.cells] == [
        *((3, 5), (3, 9), (5, 9), (3, 5, 9), (5, 17), (9, 17), (5, 9, 17), (9, 33), (9, 17, 33))
    ]
    assert [
        (list_sizes(p.source, *p.source_cells), p.stage.scale) for p in stages if not p.cells
    ] == [
        ((9,), (1000,)),
        ((9, 17), (1000,)),
    ]


def test_each_ablation_returns_one_change_to_the_papers_value():
    robust = resolve("robust", bits=9, generations=1000).model_dump(mode="json")
    paper = resolve("paper-seeded").model_dump(mode="json")
    reverted = [
        {key: value for key, value in plan.cells[0].spec.settings.items() if value != robust[key]}
        for plan in load_study("robust").stages
        if plan.name.startswith("no-")
    ]
    changes = (["frozen_gate"], ["sampling", "episodes", "edge_vectors"], ["guide"])
    assert reverted == [{key: paper[key] for key in keys} for keys in changes]


def test_a_transfer_without_a_recipe_inherits_from_its_source_except_the_budget():
    first = {"name": "a", **TINY_SETTINGS, "bits": [2, 3]}
    plan = load_study(write_study(first, {"name": "b", "bits": 5, "from": {"stage": "a"}})).stages[
        1
    ]
    (spec,) = (cell.spec for cell in plan.cells)
    assert (spec.recipe, spec.settings["population"], spec.budget) == ("paper-seeded", 20, 10_000)


def test_paths_are_taken_from_the_study_files_directory():
    Path("work").mkdir()
    Path("work/mine.toml").write_text('base = "robust"\npopulation = 77')
    path = write_study({"name": "one", "recipe": "mine.toml"}, path="work/study.toml")
    assert load_study(path).stages[0].cells[0].spec.settings["population"] == 77


def test_a_file_saved_on_windows_with_its_keys_reordered_is_the_same_study():
    clean = load_study(write_study(*build_three_stages()))
    path = Path(write_study(*(dict(reversed(stage.items())) for stage in build_three_stages())))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert [p.digest for p in load_study(str(path)).stages] == [p.digest for p in clean.stages]


FROM = {"from": {"stage": "first"}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"runz": 3}, "did you mean 'runs'"),
        ({"populaton": [10, 20]}, "did you mean 'population'"),
        ({"bits": [3, 0]}, "bits: input should be greater than or equal to 1"),
        ({"bits": []}, "at least one value"),
        ({"bits": [3, 3]}, "only once"),
        ({"runs": 0}, "runs: input should be greater"),
        ({"runs": 60_000, "bits": [3, 5]}, "120,000 runs"),
        ({"recipe": "robst"}, "did you mean 'robust'"),
        ({"recipe": 3}, "a name or a path"),
        ({"name": "first"}, "an earlier stage has this name"),
        ({"name": "My_Stage"}, "cannot name a job"),
        ({"name": "x" * 41}, "cannot name a job"),
        ({"from": {"stage": "second"}}, "not an earlier stage"),
        ({"from": {"bits": 3}}, "names an earlier stage"),
        ({"from": {"stage": "first", "bits": [3, 4]}}, "no run with bits = 4"),
        ({"from": {"stage": "first", "bit": 3}}, "did you mean 'bits'"),
        ({**FROM, "recipe": "paper-neat"}, "encoding is 'hyperneat'"),
        ({**FROM, "bits": 9}, "different settings"),
        ({**FROM, "model": "dnc"}, "a training stage cannot"),
        ({"model": "dnc", "population": 9}, "unknown key 'population'"),
        ({"scale": 1000}, "needs `from`"),
        ({**FROM, "scale": 1000, "runs": 3}, "'runs' has no meaning"),
    ],
)
def test_an_error_in_the_last_stage_is_found_before_anything_is_written(cli, keys, message):
    first = {"name": "first", "bits": [3, 5], "population": [50, 60]}
    response = cli("study", "run", write_study(first, {"name": "second"} | keys))
    assert "study.toml, stage" in response.refusal
    assert message in response.refusal
    assert not Path("hyperntm-data").exists()


@pytest.mark.parametrize("change", [{"scale": 9}, {"bits": 5}, {"extra_width": 0}])
def test_direct_champions_cannot_change_size(cli, change):
    stages = {"name": "first", "recipe": "paper-neat", "bits": 3}, {"name": "b", **change, **FROM}
    assert "cannot change size" in cli("study", "run", write_study(*stages)).refusal


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nothing"], "choose from chomsky, paper, quick, robust"),
        (["run", "absent.toml"], "cannot read absent.toml"),
        (["run", "quick", "--backend=aws_batch"], "did you mean 'aws-batch'"),
        (["run", "quick", "--backend=aws-batch"], "local directory"),
        (["run", "quick", "--backend=kubernetes", "--store=s3://bucket"], "SQLite"),
        (["status", "quick"], "no study has been run"),
        (["cancel", "../quick"], "no study has been run"),
    ],
)
def test_bad_commands(cli, arguments, message):
    assert message in cli("study", *arguments).refusal
    assert not Path("hyperntm-data").exists()
