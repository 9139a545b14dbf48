"""The memory operations of the NTM (Graves et al. 2014) and DNC (2016), for one episode.

A memory is (rows, width). A weighting is (rows,), or (heads, rows) for several heads.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

EPSILON = 1e-6


def address_by_content(
    memory: Array, keys: Array, strengths: Array, biases: Array | float = 0
) -> Array:
    """Softmax weightings over the cosine similarity of each row to each key.

    `keys` is (heads, width) and `strengths` is (heads,). `biases` are added to the logits.
    """
    cosines = (memory @ keys.T).T * _invert_norms(memory) * _invert_norms(keys)[:, None]
    return jax.nn.softmax(strengths[:, None] * cosines + biases)


def address_by_masked_content(
    memory: Array, keys: Array, strengths: Array, masks: Array, biases: Array | float = 0
) -> Array:
    """`address_by_content`, with each head's key and the rows multiplied by its mask.

    `masks` is (heads, width) (Csordás and Schmidhuber 2019).
    """
    # Expanding the cosine avoids a masked copy of the memory for each head.
    squares = masks * masks
    inverse_row_norms = jax.lax.rsqrt(((memory * memory) @ squares.T).T + EPSILON)
    cosines = (memory @ (keys * squares).T).T * inverse_row_norms
    return jax.nn.softmax((strengths * _invert_norms(keys * masks))[:, None] * cosines + biases)


def _invert_norms(vectors: Array) -> Array:
    # EPSILON is inside the square root, whose derivative at a zero row would be infinite.
    return jax.lax.rsqrt((vectors * vectors).sum(-1) + EPSILON)


def write_memory(memory: Array, weighting: Array, erase: Array, vector: Array) -> Array:
    """The memory after erasing and adding. `erase`, in [0, 1], and `vector` are (width,)."""
    return memory * (1 - _multiply_outer(weighting, erase)) + _multiply_outer(weighting, vector)


def _multiply_outer(column: Array, row: Array) -> Array:
    # The gradient of `einsum` is two matrix-vector products. That of `jnp.outer` is two broadcasts,
    # two products and two sums, each of which is a pass over a matrix.
    return jnp.einsum("i,j->ij", column, row)


def read_memory(memory: Array, weightings: Array) -> Array:
    """The (heads, width) read vectors."""
    return weightings @ memory


def shift_weightings(weightings: Array, shifts: Array) -> Array:
    """Circular convolution with (heads, 3) `shifts`, for offsets of -1, 0 and 1 rows."""
    backward, centre, forward = jnp.split(shifts, 3, axis=1)
    rolled_backward, rolled_forward = jnp.roll(weightings, -1, 1), jnp.roll(weightings, 1, 1)
    return backward * rolled_backward + centre * weightings + forward * rolled_forward


def sharpen_weightings(weightings: Array, exponents: Array) -> Array:
    """Raise each weighting to its exponent, of shape (heads,), and normalise it."""
    # As a softmax of logarithms, a large exponent cannot underflow to 0 / 0.
    return jax.nn.softmax(exponents[:, None] * jnp.log(weightings + EPSILON**2))


def update_usage(usage: Array, weighting: Array, previous: Array, free_gates: Array) -> Array:
    """The (rows,) usage, from the last step's write `weighting` and read weightings `previous`.

    Writing raises a row's usage. Reading lowers it, in proportion to the (heads,) `free_gates`.
    """
    return apply_retention(usage + weighting - usage * weighting, previous, free_gates)


def apply_retention(values: Array, previous: Array, free_gates: Array) -> Array:
    """Multiply the (rows,) `values` by the degree to which no read head frees each row."""
    for read_weighting, gate in zip(previous, free_gates, strict=True):
        values = values * (1 - gate * read_weighting)
    return values


def update_ages(ages: Array, usage: Array, weighting: Array) -> Array:
    """The (rows,) time since each row was written. A row ages in proportion to its `usage`."""
    return (ages + usage) * (1 - weighting)


def compute_allocation(usage: Array) -> Array:
    """The allocation weighting: it favours the least used rows, and the lowest index on ties."""
    usage = EPSILON + (1 - EPSILON) * usage
    # Comparing all pairs is faster than sorting, and leaves the order without a gradient.
    indices = np.arange(len(usage))
    column = usage[:, None]
    precedes = (column < usage) | ((column == usage) & (indices[:, None] < indices))
    return (1 - usage) * jnp.exp(jnp.log(usage) @ precedes.astype(usage.dtype))


def update_links(links: Array, precedence: Array, weighting: Array) -> tuple[Array, Array]:
    """The next (rows, rows) temporal link matrix and (rows,) precedence weighting.

    `links[i, j]` is the degree to which row i was written directly after row j.
    """
    links = (1 - weighting[:, None] - weighting) * links + _multiply_outer(weighting, precedence)
    return links * (1 - np.eye(len(links))), (1 - weighting.sum()) * precedence + weighting


def mix_read_modes(links: Array, previous: Array, by_content: Array, modes: Array) -> Array:
    """Mix the backward, content and forward weightings by the (heads, 3) read `modes`."""
    backward, content, forward = jnp.split(modes, 3, axis=1)
    return backward * (previous @ links) + content * by_content + forward * (links @ previous.T).T
