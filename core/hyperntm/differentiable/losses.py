"""The losses. Each is a mean over the steps that have a target."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import xlogy

from hyperntm.differentiable.batches import Experience


def compute_cross_entropy(outputs: Array, targets: Array) -> Array:
    """In nats. `targets` is (time, batch, groups, classes), and zero at steps without a target."""
    return -(targets * jax.nn.log_softmax(outputs.reshape(targets.shape))).sum() / targets.sum()


def compute_generalised_cross_entropy(outputs: Array, targets: Array, exponent: float) -> Array:
    """`(1 - p ** exponent) / exponent` (Zhang and Sabuncu 2018), with `p` for all a step's groups.

    Under cross-entropy, a network that is unsure among several answers outputs their mean, whose
    argmax in each group may combine into none of them. A high `exponent` favours choosing one.
    A step with a soft target asks for a mean, so its loss is the Kullback-Leibler divergence.
    """
    log_outputs = jax.nn.log_softmax(outputs.reshape(targets.shape))
    divergences = (xlogy(targets, targets) - targets * log_outputs).sum((2, 3))
    is_one_hot = targets.max(3).min(2) == 1
    generalised = -jnp.expm1(-exponent * divergences) / exponent
    return jnp.where(is_one_hot, generalised, divergences).sum() / targets.sum()


def compute_advantages(rewards: Array, values: Array, trace_decay: float) -> Array:
    """Undiscounted TD(lambda) advantages. Arrays are (time, batch), and zero in the padding."""

    def accumulate(next_advantage: Array, td_error: Array) -> tuple[Array, Array]:
        return (td_error + trace_decay * next_advantage,) * 2

    td_errors = rewards + jnp.roll(values, -1, 0).at[-1].set(0) - values
    return jax.lax.scan(accumulate, jnp.zeros_like(values[0]), td_errors, reverse=True)[1]


def compute_actor_critic_loss(
    outputs: Array, values: Array, experience: Experience, trace_decay: float, entropy_bonus: float
) -> Array:
    """The policy-gradient loss of the logits `outputs`, plus the squared error of `values`."""
    actions, rewards = experience
    target_mask = actions.sum((2, 3))
    log_policy = jax.nn.log_softmax(outputs.reshape(actions.shape))
    entropy = -(jnp.exp(log_policy) * log_policy).sum((2, 3))
    baseline = jax.lax.stop_gradient(values) * target_mask
    advantage = compute_advantages(jnp.asarray(rewards), baseline, trace_decay)
    objective = advantage * (actions * log_policy).sum((2, 3)) + entropy_bonus * entropy
    value_error = baseline + advantage - values
    return ((value_error**2 / 2 - objective) * target_mask).sum() / target_mask.sum()
