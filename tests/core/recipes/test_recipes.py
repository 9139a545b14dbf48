"""Recipes, and what happens to settings that are wrong."""

from pathlib import Path

import numpy as np
import pytest

from hyperntm import InputError, resolve
from hyperntm.algorithms.neat.settings import NeatSettings
from hyperntm.algorithms.registry import parse_settings
from hyperntm.recipes import LOADER
from hyperntm.tasks.copy import Copy
from support.samples import DATA


@pytest.mark.parametrize(
    ("bits", "expected"),
    [(3, (0.5, 25, True, 0.09)), (5, (0.2, 160, False, 0.09)), (17, (0.2, 160, False, 0.05))],
)
def test_a_recipe_changes_with_the_size(bits, expected):
    s = resolve("paper-neat", bits=bits)
    assert (s.crossover, s.ceiling, s.relative_ceiling, s.add_link) == expected
    assert resolve("paper-neat", bits=bits, crossover=0.7).crossover == 0.7


@pytest.mark.parametrize("name", LOADER.paths)
def test_a_copied_recipe_equals_the_built_in_one_however_it_is_saved(name):
    text = LOADER.paths[name].read_text().replace("\n", "\r\n\r\n")
    Path("Mine.TOML").write_bytes(text.encode("utf-8-sig"))
    assert resolve("Mine.TOML") == resolve(name) == parse_settings(resolve(name).model_dump())


def test_an_empty_recipe_is_not_taken_for_the_defaults():
    Path("mine.toml").write_text("# nothing yet\n")
    with pytest.raises(InputError, match="is empty"):
        resolve("mine.toml")


def test_every_setting_is_documented():
    manual = (Path(__file__).parents[3] / "docs/settings.md").read_text()
    assert [name for name in NeatSettings.model_fields if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        ("robust", {"populaton": 5}, "unknown setting 'populaton'; did you mean 'population'?"),
        ("robus", {}, "unknown recipe 'robus'; did you mean 'robust'?"),
        ("missing.toml", {}, "cannot read missing.toml"),
        ("robust", {"bits": 0}, "bits: input should be greater than or equal to 1, not 0"),
        ("robust", {"bits": 5000}, "possible links in a controller; the limit is"),
        ("robust", {"crossover": float("nan")}, "crossover: input should be a finite number"),
        ("robust", {"write_mode": "blend"}, "should be 'overwrite' or 'interpolate', not 'blend'"),
        ("robust", {"population": 5}, "cannot fill 10 species"),
        ("robust", {"min_length": 11}, "min_length 11 is above max_length 10"),
        ("robust", {"start": "random"}, "frozen_gate needs start = 'locality'"),
        ("robust", {"options.size": 1}, "unknown setting 'size'"),
        ("paper-neat", {"options.bits": 3}, "bits is a setting of its own"),
        ("robust", {"restart_after": True}, "restart_after is a number, not true"),
        ("robust", {"elitism": False}, "elitism is a number, not false"),
        ("paper-neat", {"bits": 500}, "genes in the population; the limit is"),
        ("robust", {"population": 30_000, "episodes": 10_000}, "the limit is 268,435,456"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(recipe, changes, message):
    with pytest.raises(InputError) as caught:
        resolve(recipe, **changes)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate {genome} --bits 100000 --length 1000",
        "scale {genome} --bits 1000000",
        "study run wide.toml --dry-run",
    ],
)
def test_an_oversized_test_is_refused_before_a_wide_episode_is_generated(command, cli, monkeypatch):
    def generate_narrow_episode(self, rng, length):
        assert self.bits < 100
        return self.encode_episode(np.zeros((length, self.bits), bool))

    monkeypatch.setattr(Copy, "episode", generate_narrow_episode)
    monkeypatch.setattr("hyperntm.memory.spec.MAX_TAPE_VALUES", 2**27)
    stages = '[{name = "a"}, {name = "b", scale = 1_000_000, from = {stage = "a"}}]'
    Path("wide.toml").write_text(f'name = "wide"\nstages = {stages}')
    genome = DATA / "genome-version-1.json"
    assert "could fill a tape" in cli(*(w.format(genome=genome) for w in command.split())).refusal
