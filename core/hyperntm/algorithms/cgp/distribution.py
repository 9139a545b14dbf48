"""The distribution that genes are drawn from. Only its thresholds depend on episodes."""

from collections.abc import Sequence

import numpy as np

from hyperntm.algorithms.cgp.mutation import GeneDistribution, fill_random_genes
from hyperntm.compiled.arrays import DOUBLE
from hyperntm.encodings.cgp.circuit import (
    GENE_SIZE,
    KIND,
    MULTIPLEXER,
    PARITY,
    SOURCE,
    THRESHOLD,
    WEIGHT,
    PopulationGenes,
    encode_reals,
)
from hyperntm.encodings.cgp.interface import TaskInterface
from hyperntm.encodings.cgp.layout import SOURCE_LIMIT, Layout, Role
from hyperntm.tasks.base import Episode

_KINDS = (THRESHOLD,) * 15 + (PARITY,) * 3 + (MULTIPLEXER,) * 2
_WEIGHTS = (0,) * 16 + (1, 1, 1, 1, -1, -1, 2, -2) * 3
_BIASES = (0, 0, 0, 0, 1, 1, -1, 2)
_THRESHOLD_COUNT = 256  # candidates for each real-valued channel
_TEMPLATE_COUNT = 512
# How often a scalar and a vector neuron draw a scalar and a vector source.
_SOURCE_WEIGHTS = ((2, 1), (1, 6))

# A working program needs several of a head's controls right at once, and most are constant or copy
# one signal. These are the probabilities of constant 0, constant 1, a copy of an input, and a copy
# of any other source, by the neuron's role. Other templates are random genes.
_TEMPLATE_FORMS = {
    Role.HIDDEN: (0.0, 0.0, 0.0, 0.0),
    Role.OUTPUT: (0.05, 0.0, 0.1, 0.5),
    Role.KEY: (0.1, 0.05, 0.55, 0.1),
    Role.WRITE: (0.15, 0.45, 0.2, 0.05),
    Role.JUMP: (0.75, 0.02, 0.15, 0.03),
    Role.LEFT: (0.55, 0.05, 0.2, 0.08),
    Role.RIGHT: (0.2, 0.25, 0.3, 0.1),
    Role.DEFER: (0.5, 0.5, 0.0, 0.0),
    Role.PRIORITY: (0.6, 0.4, 0.0, 0.0),
    Role.VALUE: (0.0, 0.1, 0.35, 0.25),
    Role.GATE: (0.0, 0.5, 0.3, 0.05),
    Role.UP: (0.1, 0.15, 0.45, 0.1),
    Role.DOWN: (0.5, 0.0, 0.3, 0.05),
    Role.DECREMENT: (0.0, 0.1, 0.05, 0.7),
}
_INPUT_ROLES = Role.INPUT, Role.COMPARATOR
_STATE_ROLES = Role.READ, Role.REGISTER, Role.COUNTER, Role.COUNTDOWN
# A cell of several vectors is of use only if they differ. Its keys and the vector registers then
# copy an input or a register, which forms delay lines: a cell can hold the last few inputs.
_DELAY_LINE_FORMS = (0.1, 0.0, 0.4, 0.45)
_NEGATION_PROBABILITY = 0.3  # of a copy that is a scalar


def list_thresholds(interface: TaskInterface, episodes: Sequence[Episode]) -> np.ndarray:
    """Return candidate threshold codes of shape (real channels, candidates): midpoints between
    consecutive distinct values in `episodes`, evenly spaced by rank."""
    inputs = np.concatenate([episode.inputs for episode in episodes])
    rows = []
    for channel in interface.real_channels:
        values = np.unique(inputs[:, channel])
        midpoints = (values[:-1] + values[1:]) / 2 if len(values) > 1 else values
        ranks = np.arange(_THRESHOLD_COUNT) * len(midpoints) // _THRESHOLD_COUNT
        rows.append(encode_reals(midpoints[ranks]))
    return np.array(rows, np.int64).reshape(-1, _THRESHOLD_COUNT)


def build_distribution(layout: Layout, thresholds: np.ndarray) -> GeneDistribution:
    """Build the tables that genes are drawn from. `thresholds` is from `list_thresholds`."""
    topology, signals = layout.topology, layout.signals
    weights = np.array(
        [
            [
                _SOURCE_WEIGHTS[reader][s.is_vector] * (2 if s.role is Role.INPUT else 1)
                for s in signals
            ]
            for reader in range(2)
        ]
    )[:, : topology.first_control]
    ends = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
    sources = np.zeros((2, ends.max()), np.int64)
    for reader in range(2):
        sources[reader, : ends[reader, -1]] = np.repeat(
            np.arange(weights.shape[1]), weights[reader]
        )
    readers = [int(signal.is_vector) for signal in signals[topology.first_neuron :]]
    distribution = GeneDistribution(
        sources,
        ends[readers, topology.signals[topology.first_neuron :, SOURCE_LIMIT]],
        np.arange(layout.neuron_count),
        np.array(_KINDS),
        np.array(_WEIGHTS),
        np.array(_BIASES),
        thresholds,
        np.zeros((_TEMPLATE_COUNT, layout.neuron_count, GENE_SIZE), np.int32),
    )
    templates = np.zeros_like(distribution.templates)
    fill_random_genes[DOUBLE](topology, distribution, np.zeros(1, np.int64), templates)
    _simplify_templates(layout, templates)
    return distribution._replace(templates=templates)


def _simplify_templates(layout: Layout, templates: PopulationGenes) -> None:
    """Replace random genes with constants and copies, as `_TEMPLATE_FORMS` gives."""
    rng, first_neuron = np.random.default_rng(0), layout.topology.first_neuron
    for neuron, signal in enumerate(layout.signals[first_neuron:]):
        if signal.role is Role.COMPARATOR:
            continue
        genes = templates[:, neuron]
        is_stored_vector = signal.is_vector and signal.role in (Role.KEY, Role.VALUE)
        is_delay_line = is_stored_vector and layout.shape.cell_vectors > 1
        probabilities = _DELAY_LINE_FORMS if is_delay_line else _TEMPLATE_FORMS[signal.role]
        state_roles = (Role.REGISTER,) if is_delay_line else _STATE_ROLES
        forms = np.searchsorted(np.cumsum(probabilities), rng.random(len(genes)))
        for value in range(2):
            genes[forms == value, KIND] = THRESHOLD
            genes[forms == value, WEIGHT:] = (0, 0, 0, value)
        for form, roles in (2, _INPUT_ROLES), (3, state_roles):
            sources = [
                index
                for index, source in enumerate(layout.signals)
                if source.role in roles and source.is_vector == signal.is_vector
            ]
            if sources:
                rows = np.flatnonzero(forms == form)
                is_negated = (rng.random(len(rows)) < _NEGATION_PROBABILITY) & (
                    not signal.is_vector
                )
                genes[rows, KIND], genes[rows, SOURCE] = THRESHOLD, rng.choice(sources, len(rows))
                genes[rows, WEIGHT:] = np.where(is_negated[:, None], (-1, 0, 0, 1), (1, 0, 0, 0))
