"""A circuit: one gene, which is a row of integers, for each neuron of a layout.

With `x` the three sources and `w` their weights, a neuron of each kind outputs:

- THRESHOLD: `bias + sum(w * x) > 0`.
- PARITY: `(bias + sum(w * x)) % 2`.
- MULTIPLEXER: `y[1] if y[0] else y[2]`, where `y[i]` is `x[i]` if `w[i] > 0`, `not x[i]` if
  `w[i] < 0`, and `bias > 0` if `w[i] == 0`.
- COMPARATOR: `input > threshold` in float32. The first source indexes the interface's
  `real_channels`, and the bias is `encode_reals(threshold)`.

A vector neuron applies its function element by element, and broadcasts scalar sources. A scalar
neuron with vector sources does the same, and outputs whether any element is set.
"""

from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.encodings.cgp.interface import TaskInterface
from hyperntm.encodings.cgp.layout import SOURCE_LIMIT, Layout, build_layout
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.validation.errors import InputError, check_range

THRESHOLD, PARITY, MULTIPLEXER, COMPARATOR = range(4)
KIND_NAMES = "threshold", "parity", "multiplexer", "comparator"

ARITY = 3
KIND, SOURCE, WEIGHT, BIAS, GENE_SIZE = 0, 1, 1 + ARITY, 1 + 2 * ARITY, 2 + 2 * ARITY
MAX_WEIGHT = 16  # of a bias too: a neuron's sum must fit a signed byte

CircuitGenes = Annotated[np.ndarray, np.int32, 2]  # (neurons, GENE_SIZE)
PopulationGenes = Annotated[np.ndarray, np.int32, 3]  # (genomes, neurons, GENE_SIZE)


class Circuit(NamedTuple):
    """Genes, with all that is needed to run them."""

    interface: TaskInterface
    shape: MachineShape
    genes: CircuitGenes

    @property
    def layout(self) -> Layout:
        return build_layout(self.interface, self.shape)

    def check_interface(self, interface: TaskInterface) -> None:
        """Raises `InputError` unless the genes have the same meaning under `interface`."""
        for own, other in zip(
            self.interface.inputs + self.interface.outputs,
            interface.inputs + interface.outputs,
            strict=True,
        ):
            differs = self.shape.is_scalable and own.is_scalable != other.is_scalable
            if differs or own.real_indices != other.real_indices:
                raise InputError(
                    f"channel group {other.name!r}: the genome has is_scalable = {own.is_scalable} "
                    f"and real_indices = {own.real_indices}, but the task has {other.is_scalable} "
                    f"and {other.real_indices}"
                )
        own_counts, other_counts = (
            [count.real_index for count in each.count_inputs]
            for each in (self.interface, interface)
        )
        if own_counts != other_counts:
            raise InputError(
                f"the genome reads the real-valued channels {own_counts} as counts, but those of "
                f"the task that have evenly spaced values are {other_counts}"
            )


class CircuitBatch(NamedTuple):
    """Many circuits of one layout."""

    layout: Layout
    genes: PopulationGenes


def encode_reals(values: ArrayLike) -> np.ndarray:
    """Map numbers, rounded to float32, to int32 codes in the same order."""
    patterns = (np.asarray(values, np.float32) + np.float32(0)).view(np.int32)  # -0.0 becomes 0.0
    return np.where(patterns < 0, patterns ^ 0x7FFFFFFF, patterns)


def decode_reals(codes: ArrayLike) -> np.ndarray:
    """The inverse of `encode_reals`."""
    codes = np.asarray(codes, np.int32)
    return np.where(codes < 0, codes ^ 0x7FFFFFFF, codes).view(np.float32)


def get_comparator(circuit: Circuit, neuron: int) -> tuple[int, float]:
    """A comparator's index among all input channels, and its threshold."""
    gene = circuit.genes[neuron]
    return circuit.interface.real_channels[gene[SOURCE]], float(decode_reals(gene[BIAS]))


def build_circuit(interface: TaskInterface, shape: MachineShape, rows: ArrayLike) -> Circuit:
    """Build a circuit from untrusted values. Kernels check no bounds, so they rely on this.

    Raises:
        InputError: naming the first invalid field, or neuron and value.
    """
    validate_interface(interface)
    layout = build_layout(interface, shape)
    expected_shape = (layout.neuron_count, GENE_SIZE)
    try:
        genes = np.array(rows)
    except ValueError:
        raise InputError(f"genes: expected shape {expected_shape}, got ragged rows") from None
    validate_genes(layout, genes[None])
    return Circuit(interface, shape, np.ascontiguousarray(genes, np.int32))


def validate_genes(layout: Layout, population: np.ndarray) -> None:
    """Raises `InputError` unless `population` is valid `PopulationGenes` for `layout`."""
    expected_shape = (layout.neuron_count, GENE_SIZE)
    if population.shape[1:] != expected_shape:
        raise InputError(f"genes: expected shape {expected_shape}, got {population.shape[1:]}")
    if population.dtype.kind not in "iu":
        raise InputError(f"genes: expected integers, got {population.dtype}")
    extremes = np.stack([population.min(axis=0), population.max(axis=0)], axis=-1).tolist()
    for signal, gene in enumerate(extremes, layout.topology.first_neuron):
        for values, (field, low, high) in zip(gene, _get_ranges(layout, signal), strict=True):
            for value in values:
                if not low <= value <= high:
                    name = layout.signals[signal].name
                    raise InputError(
                        f"neuron {name!r}: expected {field} {low} to {high}, got {value}"
                    )


def validate_interface(interface: TaskInterface) -> None:
    """Raises `InputError` unless the groups of an untrusted `interface` are consistent."""
    if not (interface.inputs and interface.outputs):
        raise InputError("expected at least one input group and one output group")
    if any(group.real_indices for group in interface.outputs):
        raise InputError("an output group cannot have real_indices")
    for count in interface.count_inputs:
        check_range(
            "a count input's real_index", count.real_index, 0, len(interface.real_channels) - 1
        )
    for group in interface.inputs + interface.outputs:
        if group.size < 1:
            raise InputError(f"group {group.name!r}: expected a size above 0, got {group.size}")
        if group.is_scalable and (group.size != interface.scalable_width or group.real_indices):
            raise InputError(
                f"scalable group {group.name!r}: expected {interface.scalable_width} binary "
                f"channels, got {group.size - len(group.real_indices)}"
            )
        indices = [-1, *group.real_indices, group.size]
        if any(left >= right for left, right in pairwise(indices)):
            raise InputError(
                f"group {group.name!r}: expected rising real_indices below {group.size}, "
                f"got {group.real_indices}"
            )


def _get_ranges(layout: Layout, signal: int) -> list[tuple[str, int, int]]:
    """Return the name and the inclusive range of each column of a neuron's gene."""
    if signal < layout.topology.first_hidden:
        lowest, highest = encode_reals([-np.inf, np.inf]).tolist()
        return [
            ("kind", COMPARATOR, COMPARATOR),
            ("source", 0, len(layout.interface.real_channels) - 1),
            *[("padding", 0, 0)] * (2 * ARITY - 1),
            ("threshold code", lowest, highest),
        ]
    return [
        ("kind", THRESHOLD, MULTIPLEXER),
        *[("source", 0, int(layout.topology.signals[signal, SOURCE_LIMIT]) - 1)] * ARITY,
        *[("weight", -MAX_WEIGHT, MAX_WEIGHT)] * ARITY,
        ("bias", -MAX_WEIGHT, MAX_WEIGHT),
    ]
