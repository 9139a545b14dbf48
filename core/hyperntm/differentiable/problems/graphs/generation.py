"""Labelled graphs: random ones to train on, and two fixed ones to test on.

The DNC paper's own test graphs are not published, so these two only resemble them.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from hyperntm.differentiable.problems.base import IntRange, sample_integer

Graph = dict[int, dict[int, int]]  # graph[source][edge] is the destination
NamedEdges = list[tuple[str, str, str]]  # source, edge, destination
LABEL_COUNT = 1000

# The stations of the London Underground's zone 1 where these lines meet. Bank includes Monument.
LINES = {
    "Bakerloo": "Paddington, Baker Street, Oxford Circus, Piccadilly Circus, Charing Cross, "
    "Embankment, Waterloo, Elephant & Castle",
    "Central": "Notting Hill Gate, Bond Street, Oxford Circus, Tottenham Court Road, Holborn, "
    "Bank, Liverpool Street",
    "Circle": "Paddington, Baker Street, King's Cross, Moorgate, Liverpool Street, Bank, "
    "Embankment, Westminster, Victoria, South Kensington, Gloucester Road, Notting Hill Gate, "
    "Paddington",
    "Jubilee": "Baker Street, Bond Street, Green Park, Westminster, Waterloo, London Bridge",
    "Northern via Bank": "Euston, King's Cross, Moorgate, Bank, London Bridge, Elephant & Castle",
    "Northern via Charing Cross": "Euston, Warren Street, Tottenham Court Road, Leicester Square, "
    "Charing Cross, Embankment, Waterloo",
    "Piccadilly": "Gloucester Road, South Kensington, Green Park, Piccadilly Circus, "
    "Leicester Square, Holborn, King's Cross",
    "Victoria": "Victoria, Green Park, Oxford Circus, Warren Street, Euston, King's Cross",
    "Waterloo & City": "Waterloo, Bank",
}
UNDERGROUND: NamedEdges = [
    named_edge
    for line, stations in LINES.items()
    for node, neighbour in pairwise(stations.split(", "))
    for named_edge in ((node, f"{line}, on", neighbour), (neighbour, f"{line}, back", node))
]

# Four generations, a letter for each person. A household is father, mother, son and daughter.
HOUSEHOLDS = ("ABEF", "CDGH", "EHIJ", "GFKL", "IMOP", "NLQR")
FAMILY: NamedEdges = [
    named_edge
    for household in HOUSEHOLDS
    for parent, role in zip(household[:2], ("father", "mother"), strict=True)
    for child, kind in zip(household[2:], ("son", "daughter"), strict=True)
    for named_edge in ((child, role, parent), (parent, kind, child))
]


def sample_graph(rng: Generator, nodes: IntRange, degree: IntRange, edge_label_count: int) -> Graph:
    """A nearest-neighbour graph on random points in the unit square, with random labels."""
    count = sample_integer(rng, nodes)
    points = rng.random(count) + 1j * rng.random(count)
    names = rng.choice(LABEL_COUNT, count, replace=False)
    nearest = names[np.argsort(abs(points - points[:, None]))[:, 1:]].tolist()
    # All nodes share one small pool of labels, so that a label alone does not identify an edge.
    label_pool = rng.choice(edge_label_count, min(count, edge_label_count), replace=False)
    edges = rng.permuted(np.tile(label_pool, (count, 1)), axis=1).tolist()
    degrees = rng.integers(degree[0], degree[1] + 1, count)
    return {
        name: dict(zip(labels, others[:limit], strict=False))
        for name, labels, others, limit in zip(names.tolist(), edges, nearest, degrees, strict=True)
    }


def relabel_graph(rng: Generator, named_edges: NamedEdges, edge_label_count: int) -> Graph:
    """The graph of `named_edges`, with new random node and edge labels."""

    def assign_labels(names: Sequence[str], limit: int) -> dict[str, int]:
        return dict(zip(sorted(set(names)), rng.permutation(limit).tolist(), strict=False))

    sources, edges, _ = zip(*named_edges, strict=True)
    node, edge = assign_labels(sources, LABEL_COUNT), assign_labels(edges, edge_label_count)
    graph: Graph = {label: {} for label in node.values()}
    for source, name, destination in named_edges:
        graph[node[source]][edge[name]] = node[destination]
    return graph
