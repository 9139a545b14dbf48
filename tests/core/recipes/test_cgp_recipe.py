"""Which tasks get the recipe `cgp`, and what it refuses."""

import subprocess
import sys
from pathlib import Path

import pytest

from hyperntm import InputError, resolve
from hyperntm.algorithms.cgp.settings import CgpSettings
from hyperntm.config.settings import Settings
from hyperntm.recipes import get_default_recipe
from support.string_tasks import NamedRecipeThreshold, RunningThreshold


@pytest.mark.parametrize(
    ("task", "overrides", "expected"),
    [
        ("copy", {}, "robust"),
        ("repeat-copy", {}, "cgp"),
        ("associative-recall", {}, "cgp"),
        ("bucket-sort", {}, "cgp"),
        ("autoencode", {}, "cgp"),
        (RunningThreshold, {}, "cgp"),
        (RunningThreshold, {"options.scale": 0.5}, "neat"),
        (RunningThreshold(scale=0.5), {}, "neat"),
        (NamedRecipeThreshold, {}, "neat"),
    ],
)
def test_the_default_recipe_follows_from_the_targets(task, overrides, expected):
    assert get_default_recipe(task, overrides) == expected
    assert resolve(task=task, **overrides) == resolve(expected, task=task, **overrides)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"task": RunningThreshold(scale=0.25)},
            "output channel 'parity': expected a target of 0 or 1, got 0.25; .* recipe 'neat'",
        ),
        ({"task": "season"}, "is interactive.* recipe 'neat'"),
        ({"episodes": 10}, "episodes = 10 has no meaning"),
        ({"sampling": "fixed"}, "sampling = 'fixed' has no meaning"),
        ({"check": False}, "check = False has no meaning"),
        ({"guide": "linear"}, "guide = 'linear' has no meaning"),
        ({"edge_vectors": False}, "edge_vectors = False has no meaning"),
        ({"encoding": "direct"}, "encoding = 'direct' has no meaning"),
        ({"cell_width": 3}, "cell_width = 3 has no meaning"),
        ({"scoring": "bit"}, "needs scoring = 'accuracy'"),
        ({"selection": 0.5}, "needs parent_selection = 'truncation'"),
        ({"species": 3}, "unknown setting 'species'"),
        ({"heads": 1, "tapes": 2}, "tapes = 2 is above heads = 1"),
        ({"tapes": 0}, "tapes = 0 needs heads = 0"),
        ({"bits": 5000}, "training values; the limit is"),
        ({"task": "parity-check", "max_length": 41}, "reserves lengths 41 to 500"),
    ],
)
def test_what_it_cannot_honour_is_refused_in_one_line(changes, message):
    with pytest.raises(InputError, match=message) as caught:
        resolve("cgp", **changes)
    assert "\n" not in str(caught.value)


def test_neat_cannot_evolve_circuits():
    with pytest.raises(InputError, match="use the recipe 'cgp'"):
        resolve("neat", encoding="cgp", scoring="accuracy")


def test_a_run_stores_every_setting_of_the_algorithm():
    own = CgpSettings.model_fields.keys() - Settings.model_fields.keys()
    assert own | {"algorithm", "heads", "parent_selection"} <= resolve("cgp").to_stored().keys()


def test_every_setting_of_the_algorithm_is_documented():
    manual = (Path(__file__).parents[3] / "docs/cgp.md").read_text()
    own = CgpSettings.model_fields.keys() - Settings.model_fields.keys()
    assert [name for name in own if f"`{name}`" not in manual] == []


def test_resolving_does_not_import_numba():
    code = "import sys, hyperntm; hyperntm.resolve(task='odds-first'); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
