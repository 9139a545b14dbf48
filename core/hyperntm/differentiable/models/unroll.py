"""Backpropagation through time, with a custom VJP because `lax.scan` has three overheads.

1. It runs to the end of the padding. This loop stops at `steps`, which may vary between calls.
2. It keeps every intermediate value. This keeps states and products, and recomputes the rest.
3. It adds to each matrix's gradient at every step. This multiplies once, after the loop.

In both directions, an iteration loads the next one's slices. XLA would otherwise fuse the dynamic
slices into their consumers, whose loops it then does not vectorise. The last load is clamped.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Arrays = dict[str, Array]

# dense(name, operand) is `operand @ matrices[name] + projections[name]`. Call it once per name.
Dense = Callable[[str, Array], Array]
# cell(dense, state, projections) -> state, output
Cell = Callable[[Dense, Any, Arrays], tuple[Any, Array]]


def step_cell(cell: Cell, matrices: Arrays, state: Any, projections: Arrays) -> tuple[Any, tuple]:
    """One time step. Returns `(state, (output, operands, products))`, the last two by matrix."""
    operands, products = {}, {}

    def dense(name: str, operand: Array) -> Array:
        operands[name], products[name] = operand, operand @ matrices[name] + projections[name]
        return products[name]

    state, output = cell(dense, state, projections)
    return state, (output, operands, products)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def unroll(cell: Cell, matrices: Arrays, initial: Any, projections: Arrays, steps: Array) -> Array:
    """The cell's (time, batch, ...) outputs, which are zero from index `steps` on.

    `projections` holds the (time, batch, ...) input projections. Gradients are computed for them
    and for `matrices`; `initial` is treated as a constant.
    """
    return _run_forward(cell, matrices, initial, projections, steps)[0]


def _run_forward(
    cell: Cell, matrices: Arrays, initial: Any, projections: Arrays, steps: Array
) -> tuple[Array, tuple]:
    def step_forward(time: Array, carry: tuple) -> tuple:
        state, projection, history = carry
        next_state, record = step_cell(cell, matrices, state, projection)
        history = _set_step(history, time, (state, record))
        return next_state, _get_step(projections, time + 1), history

    length, first = len(jax.tree.leaves(projections)[0]), _get_step(projections, 0)
    shapes = jax.eval_shape(partial(step_cell, cell), matrices, initial, first)
    history = jax.tree.map(lambda leaf: jnp.zeros((length, *leaf.shape), leaf.dtype), shapes)
    *_, history = lax.fori_loop(0, steps, step_forward, (initial, first, history))
    states, (outputs, operands, products) = history
    return outputs, (matrices, states, projections | products, operands, steps)


def _run_backward(cell: Cell, residuals: tuple, d_outputs: Array) -> tuple:
    matrices, states, projections, operands, steps = residuals
    # Without the barrier, XLA moves the transpose into the loop, where it takes 25% of the time.
    transposed = lax.optimization_barrier({name: matrix.T for name, matrix in matrices.items()})

    def recompute_cell(state: Any, projections: Arrays) -> tuple[Any, Array]:
        # Each product replaces its input projection: the two have the same gradient.
        def dense(name: str, operand: Array) -> Array:
            return _reuse_product(projections[name], operand, transposed[name])

        return cell(dense, state, projections)

    def step_backward(count: Array, carry: tuple) -> tuple:
        d_state, d_projections, (state, projection, d_output) = carry
        time = steps - 1 - count
        d_state, d_projection = jax.vjp(recompute_cell, state, projection)[1]((d_state, d_output))
        d_projections = _set_step(d_projections, time, d_projection)
        return d_state, d_projections, _get_step(history, time - 1)

    history = states, projections, d_outputs
    zeros = jax.tree.map(jnp.zeros_like, (_get_step(states, 0), projections))
    initial = (*zeros, _get_step(history, steps - 1))
    _, d_projections, _ = lax.fori_loop(0, steps, step_backward, initial)
    d_matrices = {k: jnp.einsum("tbi,tbo->io", operands[k], d_projections[k]) for k in matrices}
    return d_matrices, None, d_projections, None


unroll.defvjp(_run_forward, _run_backward)


@jax.custom_vjp
def _reuse_product(product: Array, operand: Array, transposed: Array) -> Array:
    """Return the stored `product`, with the gradient of the matrix product that computed it."""
    return product


_reuse_product.defvjp(
    lambda product, operand, transposed: (product, transposed),
    lambda transposed, d_product: (d_product, d_product @ transposed, None),
)


def _get_step(tree: Any, time: Array | int) -> Any:
    return jax.tree.map(
        lambda leaf: lax.dynamic_index_in_dim(leaf, time, 0, False, allow_negative_indices=False),
        tree,
    )


def _set_step(tree: Any, time: Array, values: Any) -> Any:
    return jax.tree.map(partial(lax.dynamic_update_index_in_dim, index=time, axis=0), tree, values)
