"""Each memory operation against the reference equations, and the bounds on weightings."""

from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.differentiable.models import memory_operations as ops
from hyperntm.differentiable.models.memory_modules import MEMORY_MODULES
from hyperntm.differentiable.settings import Architecture
from support import reference_dnc as reference

ROWS, WIDTH, HEADS = 5, 3, 2
seeded = settings(derandomize=True, deadline=None, max_examples=20)
rngs = st.integers(0, 2**32).map(np.random.default_rng)


def sample_weightings(rng, *shape):
    return rng.dirichlet(np.full(shape[-1], 0.5), shape[:-1])


def assert_matches(operation, arguments, expected):
    actual = jax.jit(operation)(*arguments)
    for actual_leaf, expected_leaf in zip(
        jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True
    ):
        np.testing.assert_allclose(actual_leaf, expected_leaf, atol=1e-5)


def map_heads(function, *arguments):
    return np.array([function(*head_arguments) for head_arguments in zip(*arguments, strict=True)])


@seeded
@given(rngs)
def test_lookup_reading_and_writing(rng):
    memory = rng.normal(size=(ROWS, WIDTH)) * rng.integers(2, size=(ROWS, 1))  # with zero rows
    keys, strengths = rng.normal(size=(HEADS, WIDTH)), rng.uniform(1, 20, HEADS)
    weightings = map_heads(reference.address_by_content, [memory] * HEADS, keys, strengths)
    assert_matches(ops.address_by_content, (memory, keys, strengths), weightings)
    masks = rng.uniform(0.1, 1, (HEADS, WIDTH))
    masked = map_heads(
        reference.address_by_content, memory * masks[:, None], keys * masks, strengths
    )
    assert_matches(ops.address_by_masked_content, (memory, keys, strengths, masks), masked)
    assert_matches(ops.read_memory, (memory, weightings), (memory.T @ weightings.T).T)
    write_arguments = memory, weightings[0], rng.random(WIDTH), keys[0]
    assert_matches(ops.write_memory, write_arguments, reference.write_memory(*write_arguments))


@seeded
@given(rngs)
def test_shifting_and_sharpening(rng):
    shift_arguments = sample_weightings(rng, HEADS, ROWS), sample_weightings(rng, HEADS, 3)
    assert_matches(
        ops.shift_weightings,
        shift_arguments,
        map_heads(reference.shift_weightings, *shift_arguments),
    )
    sharpen_arguments = shift_arguments[0], rng.uniform(1, 30, HEADS)
    assert_matches(
        ops.sharpen_weightings,
        sharpen_arguments,
        map_heads(reference.sharpen_weightings, *sharpen_arguments),
    )


@seeded
@given(rngs, st.sampled_from([0, 1, 5]))
def test_usage_and_allocation(rng, decimals):
    usage = rng.random(ROWS).round(decimals)  # rounding produces ties, and usages of 0 and 1
    usage_arguments = (
        usage,
        sample_weightings(rng, ROWS),
        sample_weightings(rng, HEADS, ROWS),
        rng.random(HEADS),
    )
    assert_matches(ops.update_usage, usage_arguments, reference.update_usage(*usage_arguments))
    assert_matches(ops.compute_allocation, (usage,), reference.compute_allocation(usage))


@seeded
@given(rngs)
def test_temporal_links(rng):
    link_arguments = (
        sample_weightings(rng, ROWS, ROWS),
        sample_weightings(rng, ROWS),
        sample_weightings(rng, ROWS) / 2,
    )
    assert_matches(ops.update_links, link_arguments, reference.update_links(*link_arguments))
    heads = (
        sample_weightings(rng, HEADS, ROWS),
        sample_weightings(rng, HEADS, ROWS),
        sample_weightings(rng, HEADS, 3),
    )
    assert_matches(
        ops.mix_read_modes,
        (link_arguments[0], *heads),
        map_heads(reference.mix_read_modes, [link_arguments[0]] * HEADS, *heads),
    )


@cache
def compile_access(module):
    return jax.jit(module.access_memory)


@pytest.mark.parametrize("model", ["ntm", "dnc"])
@seeded
@given(rngs, st.sampled_from([0, 1, 10, 1000]))
def test_weightings_stay_within_their_bounds(model, rng, scale):
    module = MEMORY_MODULES[model](Architecture(rows=ROWS, width=WIDTH, read_heads=HEADS))
    state = module.create_state()
    for _ in range(30):
        shapes = module.get_signal_shapes()
        signals = {name: np.asarray(rng.normal(0, scale, shape)) for name, shape in shapes.items()}
        state = jax.device_get(compile_access(module)(state, signals))
        assert all(np.isfinite(part).all() for part in state.values())
        distributions = [state["write_weighting"], state["read_weightings"]]
        if model == "dnc":
            distributions += [
                state["precedence"],
                state["links"],
                state["links"].T,
                state["usage"][:, None],
            ]
            assert not state["links"].diagonal().any()
        for distribution in distributions:
            assert distribution.min() >= -1e-5
            assert distribution.sum(-1).max() <= 1 + 1e-5
            assert model == "dnc" or distribution.sum(-1).min() >= 1 - 1e-5
