"""The update rule: clipping, an optax optimiser, weight decay and the learning-rate schedule."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from hyperntm.differentiable.settings import TrainingSettings

OPTIMISERS = {
    "adam": optax.adam,
    "rmsprop": partial(optax.rmsprop, momentum=0.9),
    "muon": partial(optax.contrib.muon, beta=0.9, consistent_rms=0.2),  # Adam's update RMS
}
FINAL_RATE_FACTOR = 0.02  # not 0, so that a run whose budget is raised still learns


class Parameters(NamedTuple):
    """The fields of a training state that an update changes."""

    weights: dict
    optimiser: Any
    average: dict


def compute_rate_factor(settings: TrainingSettings, step: int) -> float:
    """The factor on `learning_rate` in the update after `step` updates.

    It does not depend on `settings.steps`, so a run with a larger budget extends a shorter one.
    """
    warmup = min((step + 1) / (settings.warmup_steps + 1), 1)
    if not settings.decay_steps:
        return warmup
    progress = min(max(step - settings.decay_start, 0) / settings.decay_steps, 1)
    return warmup * (1 - (1 - FINAL_RATE_FACTOR) * progress)


class UpdateRule:
    """It is compiled apart from the gradients, so a new episode length does not recompile it."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._settings = settings
        optimiser = OPTIMISERS[settings.optimiser](settings.learning_rate)
        self._optimiser = optax.chain(optax.clip_by_global_norm(settings.clip), optimiser)
        self.create_state = jax.jit(self._optimiser.init)
        self._update = jax.jit(self._compute_update)

    def apply_gradients(
        self, parameters: Parameters, gradients: dict, step: int
    ) -> tuple[Parameters, Array]:
        """The parameters after update `step`, and whether the update is finite."""
        rate_factor = compute_rate_factor(self._settings, step)
        return self._update(parameters, gradients, step, float(rate_factor))

    def _compute_update(
        self, parameters: Parameters, gradients: dict, step: Array, rate_factor: Array
    ) -> tuple[Parameters, Array]:
        settings, (weights, optimiser, average) = self._settings, parameters

        # These are outside the optax chain, whose structure determines the checkpoint's keys.
        def adjust_update(update: Array, weight: Array) -> Array:
            if settings.weight_decay and weight.ndim > 1:
                update -= settings.learning_rate * settings.weight_decay * weight
            return update * rate_factor if settings.warmup_steps or settings.decay_steps else update

        updates, optimiser = self._optimiser.update(gradients, optimiser, weights)
        updates = jax.tree.map(adjust_update, updates, weights)
        weights = optax.apply_updates(weights, updates)
        step_size = 1 / (1 + settings.averaging * step)
        average = optax.incremental_update(weights["policy"], average, step_size)
        is_finite = jnp.isfinite(sum(update.sum() for update in jax.tree.leaves(updates)))
        return Parameters(weights, optimiser, average), is_finite
