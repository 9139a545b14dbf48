"""Checkpoint keys and curve columns are file formats, independent of Python's names."""

from typing import NamedTuple

import pytest

from hyperntm.differentiable.recipes import resolve
from hyperntm.differentiable.state import TrainingMetrics
from hyperntm.differentiable.trainer import Trainer

SCALAR_KEYS = {".step", ".passed", ".streak", ".skipped", ".loss"}
BEST_KEYS = {".best.step", ".best.lesson", ".best.error", ".best.weights['output.bias']"}
WEIGHT_KEYS = {".weights['policy']['output.bias']", ".average['output.bias']"}
# These follow the names of optax's states. If optax changes one, map it back in `State.to_arrays`.
OPTIMISER_KEYS = {
    "adam": {"[1][0].mu", "[1][0].nu", "[1][0].count"},
    "rmsprop": {"[1][2].trace", "[1][0].nu"},
    "muon": {
        "[1].inner_states['adam'].inner_state[0].mu",
        "[1].inner_states['adam'].inner_state[0].nu",
        "[1].inner_states['adam'].inner_state[0].count",
        "[1].inner_states['muon'].inner_state[0].ns_coeffs",
        "[1].inner_states['muon'].inner_state[0].count",
        "[1].inner_states['muon'].inner_state[0].mu",
    },
}


def create_state(optimiser="adam"):
    return Trainer(resolve(model="lstm", hidden=2, optimiser=optimiser), 0).begin()


@pytest.mark.parametrize("optimiser", OPTIMISER_KEYS)
def test_checkpoint_keys_are_those_of_the_first_release(optimiser):
    keys = {k for k in create_state(optimiser).to_arrays() if "['lstm" not in k}
    keys = {key for key in keys if not key.endswith("['output.input']")}
    assert {key for key in keys if not key.startswith(".optimiser")} == (
        SCALAR_KEYS | BEST_KEYS | WEIGHT_KEYS
    )
    assert get_optimiser_keys(optimiser) == OPTIMISER_KEYS[optimiser]


def get_optimiser_keys(optimiser):
    keys = (key.partition("['policy']")[0] for key in create_state(optimiser).to_arrays())
    return {key.removeprefix(".optimiser") for key in keys if key.startswith(".optimiser")}


def test_checkpoint_keys_do_not_follow_field_names():
    class RenamedBest(NamedTuple):
        parameters: dict
        step: int
        lesson: int
        error: float

        @property
        def weights(self):
            return self.parameters

    state = create_state()
    renamed = state._replace(best=RenamedBest(*state.best))
    assert renamed.to_arrays().keys() == state.to_arrays().keys()


def test_curve_columns_are_those_of_the_first_release():
    columns = TrainingMetrics(1, 0.5, 0.25).to_columns()
    assert list(columns.items()) == [("lesson", 1), ("loss", 0.5), ("error", 0.25)]
