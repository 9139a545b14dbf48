"""Gradient training as a pure `step(state) -> state, metrics`."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from hyperntm.differentiable import losses, problems
from hyperntm.differentiable.batches import TrainingBatch, build_shards, compute_padded_length
from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.optimisation import Parameters, UpdateRule
from hyperntm.differentiable.problems.base import Episodes, TrainingStream, create_rng
from hyperntm.differentiable.problems.block_puzzle import BlockPuzzle
from hyperntm.differentiable.rollout import iterate_answers, run_episodes
from hyperntm.differentiable.sampling import EpisodeSampler
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.differentiable.state import BestWeights, TrainingMetrics, TrainingState
from hyperntm.validation.errors import InputError

MAX_WEIGHTS = 100_000_000
MAX_BATCH_BYTES = 16 << 30  # compared with an estimate of backpropagation's memory
MAX_LOSS = 100.0  # nats; a uniform prediction's loss is at most 5


class Trainer:
    """One training run. Its states depend only on the settings, the seed and the data."""

    def __init__(
        self, settings: TrainingSettings, seed: int, data: Path | None = None, threads: int = 1
    ) -> None:
        """`data` is bAbI's archive or directory. `threads` changes no result.

        Raises:
            InputError: The task or data is invalid, or the network or a batch exceeds its limit.
                This is checked before any compilation.
        """
        self.problem, self.settings = problems.create_problem(settings, data)
        self.seed = seed
        self.network = RecurrentNetwork.from_settings(settings, self.problem)
        sizes = problems.list_memory_sizes(settings, self.problem, self.problem.lesson_count)
        self._networks = [self.network.resize_memory(rows) for rows in sizes]  # by lesson
        self._check_size()
        self._sampler = EpisodeSampler(self.settings, self.problem)
        self._update_rule = UpdateRule(settings)
        self._compute_gradients = jax.jit(
            jax.value_and_grad(self._compute_loss, 1), static_argnums=0, static_argnames="exponent"
        )
        self._executor = ThreadPoolExecutor(threads, "shard")

    def begin(self) -> TrainingState:
        """The state at step 0, with random weights."""
        rng = create_rng(self.seed, TrainingStream.WEIGHTS)
        inputs = np.concatenate([e.inputs for e in self.problem.sample_batch(rng, 1, 8)])
        norm = max(1.0, float(np.sqrt((inputs**2).sum(1).mean())))
        weights = {"policy": self.network.create_weights(rng, norm)}
        if isinstance(self.problem, BlockPuzzle):
            weights["value"] = _create_critic(self.network).create_weights(rng, norm)
        policy, optimiser = (
            weights["policy"],
            jax.device_get(self._update_rule.create_state(weights)),
        )
        return TrainingState(
            0, weights, optimiser, policy, 0, 0, 0, 0.0, BestWeights(policy, 0, 1, 1.0)
        )

    def restore(self, arrays: Mapping[str, np.ndarray]) -> TrainingState:
        """The inverse of `TrainingState.to_arrays`.

        Raises:
            ValueError: An array is missing, or has an unexpected shape or dtype.
        """
        template = self.begin()
        for key, expected in template.to_arrays().items():
            if key not in arrays:
                raise ValueError(f"the checkpoint does not fit these settings: no array {key}")
            if (arrays[key].shape, arrays[key].dtype) != (expected.shape, expected.dtype):
                raise ValueError(
                    f"the checkpoint does not fit these settings: expected {key} as "
                    f"{expected.dtype} {expected.shape}, "
                    f"got {arrays[key].dtype} {arrays[key].shape}"
                )

        def restore_leaf(prefix: str, path: tuple, leaf: Any) -> Any:
            array = arrays[prefix + jax.tree_util.keystr(path)]
            return array if isinstance(leaf, np.ndarray) else array.item()

        stored_trees = template._get_stored_trees().items()
        fields = [jax.tree.map_with_path(partial(restore_leaf, k), v) for k, v in stored_trees]
        best_index = TrainingState._fields.index("best")
        return TrainingState._make([*fields[:best_index], BestWeights._make(fields[best_index:])])

    def finished(self, state: TrainingState) -> bool:
        """True at `steps`, on divergence, or with `stop` once the last lesson is passed."""
        is_stopped = self.settings.stop and state.lessons_passed == self.problem.lesson_count
        return state.step >= self.settings.steps or state.diverged or is_stopped

    def step(self, state: TrainingState) -> tuple[TrainingState, TrainingMetrics | None]:
        """One update, leaving `state` unchanged. Metrics come every `validate_every` steps."""
        device_loss, gradients = self._compute_batch_gradients(state)
        parameters = Parameters(state.weights, state.optimiser, state.average)
        parameters, is_finite = self._update_rule.apply_gradients(parameters, gradients, state.step)
        state = state._replace(step=state.step + 1)
        if is_finite and abs(loss := float(device_loss)) < MAX_LOSS:
            state = state._replace(
                **parameters._asdict(), skipped_updates=0, loss=state.loss + loss
            )
        else:
            state = state._replace(skipped_updates=state.skipped_updates + 1)
        is_validation_step = state.step % self.settings.validate_every == 0
        return self._update_curriculum(state) if is_validation_step else (state, None)

    def champion(self, state: TrainingState) -> TrainedModel:
        """The model with the best weights so far, the current average included."""
        best = state.best
        if state.step % self.settings.validate_every and not state.diverged:
            best = self._select_best(state, self._compute_validation_error(state))
        return TrainedModel(self.settings, jax.device_get(best.weights), best.step, best.lesson)

    def close(self) -> None:
        """End the threads that compute shards, which otherwise end with the trainer."""
        self._executor.shutdown()

    def _update_curriculum(self, state: TrainingState) -> tuple[TrainingState, TrainingMetrics]:
        settings, lesson = self.settings, self._get_lesson(state)
        error = self._compute_validation_error(state)
        is_success = error <= settings.target and state.lessons_passed < lesson
        streak = state.pass_streak + 1 if is_success else 0
        is_passed = streak == settings.patience and self._confirm_pass(state)
        metrics = TrainingMetrics(lesson, state.loss / settings.validate_every, error)
        state = state._replace(best=self._select_best(state, error, is_passed), loss=0.0)
        state = state._replace(lessons_passed=state.lessons_passed + is_passed)
        return state._replace(pass_streak=streak % settings.patience), metrics

    def _get_lesson(self, state: TrainingState) -> int:
        return min(state.lessons_passed + 1, len(self._networks))

    def _get_network(self, state: TrainingState) -> RecurrentNetwork:
        return self._networks[self._get_lesson(state) - 1]

    def _select_best(
        self, state: TrainingState, error: float, is_passed: bool = False
    ) -> BestWeights:
        lesson = self._get_lesson(state)
        is_better = (lesson, -error) >= (state.best.lesson, -state.best.error)
        if is_passed or (is_better and not state.skipped_updates):
            return BestWeights(state.average, state.step, lesson, error)
        return state.best

    def _compute_validation_error(self, state: TrainingState) -> float:
        rng = create_rng(self.seed, TrainingStream.VALIDATION)
        episodes = self._sample_validation(state, rng, self.settings.validation_episodes)
        error_count, total = map(sum, zip(*self._count_errors(state, episodes), strict=True))
        return error_count / total

    def _count_errors(self, state: TrainingState, episodes: Episodes) -> Iterator[tuple[int, int]]:
        for episode, answers in iterate_answers(self._get_network(state), state.average, episodes):
            yield episode.count_errors(answers)

    def _confirm_pass(self, state: TrainingState) -> bool:
        """Test on new episodes: validation reuses a small sample, so it may pass by chance."""
        if not self.settings.check_episodes:
            return True
        rng = create_rng(self.seed, TrainingStream.CHECK, state.step)
        episodes = self._sample_validation(state, rng, self.settings.check_episodes)
        error_count = total = 0
        for episode_errors, episode_total in self._count_errors(state, episodes):
            error_count, total = error_count + episode_errors, total + episode_total
            if error_count and not self.settings.target:
                break
        return error_count <= self.settings.target * total

    def _sample_validation(self, state: TrainingState, rng: Generator, count: int) -> Episodes:
        return self.problem.sample_held_out("validation", rng, self._get_lesson(state), count)

    def _sample_shards(self, state: TrainingState) -> list[TrainingBatch]:
        settings, rng = self.settings, create_rng(self.seed, TrainingStream.TRAINING, state.step)
        network = self._get_network(state)
        episodes = self._sampler.sample_episodes(rng, state, self._get_lesson(state), network)
        is_reinforced = "value" in state.weights and state.step >= settings.imitation_steps
        answers = None
        if settings.teacher_forcing:
            for episode in episodes:
                episode.follow_solver(rng)
        elif self.problem.is_interactive:
            answers = run_episodes(network, state.weights["policy"], episodes, settings.batch, rng)
        for episode in episodes if settings.planning_hints else ():
            episode.add_hints()
        return build_shards(settings, rng, episodes, answers if is_reinforced else None)

    def _compute_batch_gradients(self, state: TrainingState) -> tuple[Array, dict]:
        """The mean loss and its gradients. Shards are summed in order, whatever the threads."""
        exponent = self.settings.loss_exponent * (state.step >= self.settings.decay_start)
        compute_gradients = partial(
            self._compute_gradients, self._get_network(state), state.weights, exponent=exponent
        )
        shards = self._sample_shards(state)
        if len(shards) == 1:
            return compute_gradients(shards[0])
        results = list(self._executor.map(compute_gradients, shards))
        return _average_trees(results, np.array([shard.targets.sum() for shard in shards]))

    def _compute_loss(
        self, network: RecurrentNetwork, weights: dict, batch: Any, exponent: float = 0
    ) -> Array:
        inputs, targets, lengths, dropout_mask, experience = batch
        outputs = network.run_sequence(weights["policy"], inputs, lengths, dropout_mask)
        if experience is None and exponent:
            return losses.compute_generalised_cross_entropy(outputs, targets, exponent)
        if experience is None:
            return losses.compute_cross_entropy(outputs, targets)
        values = _create_critic(network).run_sequence(weights["value"], inputs, lengths)[..., 0]
        decay, bonus = self.settings.trace_decay, self.settings.entropy_bonus
        return losses.compute_actor_critic_loss(outputs, values, experience, decay, bonus)

    def _check_size(self) -> None:
        if (count := sum(map(math.prod, self.network.get_weight_shapes().values()))) > MAX_WEIGHTS:
            raise InputError(f"the network has {count:,} weights; the limit is {MAX_WEIGHTS:,}")
        state_leaves = jax.tree.leaves(jax.eval_shape(lambda: self._networks[-1].create_state(1)))
        step_values = sum(leaf.size for leaf in state_leaves)  # float32 values per step and episode
        step_values += 12 * (
            self.settings.layers * self.settings.hidden + self.settings.backward_hidden
        )
        step_values += 3 * (self.network.input_size + self.network.output_size)
        last_lesson = self.problem.lesson_count  # a built-in curriculum ends with long episodes
        lessons = range(1 if self.settings.lessons else last_lesson, last_lesson + 1)
        steps = max(self.settings.episode_steps, *map(self.problem.estimate_max_steps, lessons))
        steps = compute_padded_length(steps)
        if (size := 4 * step_values * steps * self.settings.batch) > MAX_BATCH_BYTES:
            raise InputError(
                f"a batch would need {size >> 30} GB, and the limit is {MAX_BATCH_BYTES >> 30}; "
                "lower batch, rows or max_length"
            )


def _create_critic(network: RecurrentNetwork) -> RecurrentNetwork:
    return replace(network, output_size=1)


@jax.jit
def _average_trees(trees: list, weights: Array) -> Any:
    return jax.tree.map(lambda *leaves: jnp.average(jnp.stack(leaves), 0, weights), *trees)
