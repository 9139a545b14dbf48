"""A controller as a graph of named nodes and weighted links."""

from typing import NamedTuple

import numpy as np

from hyperntm.encodings.cgp.circuit import (
    BIAS,
    COMPARATOR,
    KIND,
    KIND_NAMES,
    SOURCE,
    WEIGHT,
    Circuit,
    get_comparator,
)
from hyperntm.encodings.cgp.interface import get_channel_names
lazy from hyperntm.encodings.cgp.analysis import compute_active_tables, depends_on_source


class DecodedNetwork(NamedTuple):
    """A controller's links, between nodes numbered as inputs, hidden, outputs."""

    sources: np.ndarray  # (links,)
    targets: np.ndarray
    weights: np.ndarray
    bias: np.ndarray  # (nodes,)
    names: list[str]
    positions: np.ndarray | None  # (nodes, xyz); only a CPPN's controller has them
    kinds: list[str] | None = None  # of a circuit's nodes: "input", or the neuron's kind


def build_circuit_graph(circuit: Circuit) -> DecodedNetwork:
    """The active neurons, preceded by the signals that they depend on. A vector is one node."""
    layout, channel_names = circuit.layout, get_channel_names(circuit.interface.inputs)
    names = [signal.name for signal in layout.signals]
    tables, genes = compute_active_tables(layout, circuit.genes[None])[0], circuit.genes.tolist()
    links: list[tuple[str, str, float]] = []
    neurons: dict[str, tuple[str, float]] = {}  # by name: the kind and the bias
    for neuron in np.flatnonzero(tables >= 0).tolist():
        gene, name = genes[neuron], names[layout.topology.first_neuron + neuron]
        bias, sources = gene[BIAS], gene[SOURCE:WEIGHT]
        if gene[KIND] == COMPARATOR:
            channel, threshold = get_comparator(circuit, neuron)
            links.append((channel_names[channel], name, 1))
            bias = -threshold
        for source, weight in zip(sources, gene[WEIGHT:BIAS], strict=True):
            if weight and depends_on_source(int(tables[neuron]), sources.index(source)):
                links.append((names[source], name, weight))
        neurons[name] = KIND_NAMES[gene[KIND]], bias
    nodes = {source: ("input", 0.0) for source, _, _ in links if source not in neurons} | neurons
    indices = {name: index for index, name in enumerate(nodes)}
    return DecodedNetwork(
        np.array([indices[source] for source, _, _ in links], np.int64),
        np.array([indices[target] for _, target, _ in links], np.int64),
        np.array([weight for _, _, weight in links], float),
        np.array([bias for _, bias in nodes.values()], float),
        list(nodes),
        None,
        [kind for kind, _ in nodes.values()],
    )
