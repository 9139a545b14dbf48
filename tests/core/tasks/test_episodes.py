"""Properties of a task that are inferred from its episodes."""

import pytest

from hyperntm.config.settings import TaskSettings
from hyperntm.tasks.episodes import has_one_hot_targets
from hyperntm.tasks.registry import create_task


@pytest.mark.parametrize(
    ("task", "bits", "expected"),
    [
        ("parity-check", None, True),
        ("binary-addition", None, True),
        ("repeat-previous", None, True),
        ("copy", 1, False),
        ("copy", 2, False),
        ("repeat-copy", 1, False),
        ("associative-recall", 2, False),
        ("t-maze", None, False),
    ],
)
def test_one_hot_targets_are_a_property_of_the_task(task, bits, expected):
    assert has_one_hot_targets(create_task(TaskSettings(task=task, bits=bits))) is expected
