"""The state of a training run, which is its checkpoint, and a row of its learning curve."""

from typing import Any, NamedTuple

import jax
import numpy as np

MAX_SKIPPED_UPDATES = 20  # consecutive skipped updates that count as divergence


class BestWeights(NamedTuple):
    """The weights with the lowest validation error in the highest lesson; the latest on ties."""

    weights: dict
    step: int
    lesson: int
    error: float


class TrainingState(NamedTuple):
    """A function of the settings (less `steps` and `stop`), the seed and the step alone."""

    step: int
    weights: dict  # of the "policy" network, and for reinforcement learning of a "value" network
    optimiser: Any
    average: dict  # the running mean of the policy's weights, which validation uses
    lessons_passed: int  # the number of lessons passed
    pass_streak: int  # consecutive validations with an error of at most `target`
    skipped_updates: int  # consecutive skipped updates
    loss: float  # summed since the last validation
    best: BestWeights

    @property
    def diverged(self) -> bool:
        return self.skipped_updates >= MAX_SKIPPED_UPDATES

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The checkpoint's arrays, by their stored keys."""
        arrays = {}
        for prefix, tree in self._get_stored_trees().items():
            for path, leaf in jax.tree.leaves_with_path(tree):
                arrays[prefix + jax.tree_util.keystr(path)] = np.asarray(leaf)
        return arrays

    def _get_stored_trees(self) -> dict[str, Any]:
        """Each field under its checkpoint key. The keys are a file format: never change one.

        An array's key continues with its path in the field: a weight's name, or optax's path.
        `Trainer.restore` requires the order of the fields, with those of `best` last.
        """
        return {
            ".step": self.step,
            ".weights": self.weights,
            ".optimiser": self.optimiser,
            ".average": self.average,
            ".passed": self.lessons_passed,
            ".streak": self.pass_streak,
            ".skipped": self.skipped_updates,
            ".loss": self.loss,
            ".best.weights": self.best.weights,
            ".best.step": self.best.step,
            ".best.lesson": self.best.lesson,
            ".best.error": self.best.error,
        }


class TrainingMetrics(NamedTuple):
    lesson: int
    loss: float  # the mean since the last validation
    error: float  # on the validation episodes of that lesson

    def to_columns(self) -> dict[str, float]:
        """A row of the learning curve. The keys are stored column names: never change one."""
        return {"lesson": self.lesson, "loss": self.loss, "error": self.error}
