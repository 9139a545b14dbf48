"""A genome as users hold it: validated, canonical, and with the settings of its machine."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np

from hyperntm.config.limits import MAX_GENES, MAX_WEIGHT
from hyperntm.config.settings import MachineSettings
from hyperntm.genome.base import BaseGenome
from hyperntm.validation.errors import InputError

# A node exists through its links, so a gene carries the activation function of both its ends.
GENE = np.dtype(
    [
        ("source", "<i4"),
        ("target", "<i4"),
        ("source_function", "<i4"),
        ("target_function", "<i4"),
        ("weight", "<f8"),
    ]
)

Link = tuple[int, int, float]


@dataclass(frozen=True, eq=False)
class Genome(BaseGenome):
    """A network. Node 0 is the bias; inputs, outputs and hidden nodes follow, without gaps."""

    inputs: int
    outputs: int
    genes: np.ndarray  # of GENE, sorted by target and then by source

    @classmethod
    def build(
        cls,
        machine: MachineSettings,
        inputs: int,
        outputs: int,
        hidden: Mapping[int, int],
        links: Iterable[Link],
    ) -> Self:
        """Validate a network and renumber its hidden nodes, given as {id: function}, in order.

        Raises:
            InputError: A link is invalid, repeated or part of a cycle, or a limit is exceeded.
        """
        links = sorted(links, key=lambda link: (link[1], link[0]))
        _check_graph(inputs, outputs, hidden, links)
        first_hidden = 1 + inputs + outputs
        linked = sorted({node for link in links for node in link[:2] if node >= first_hidden})
        node_ids = {node: first_hidden + rank for rank, node in enumerate(linked)}
        genes = [
            (node_ids.get(s, s), node_ids.get(t, t), hidden.get(s, 0), hidden.get(t, 0), weight)
            for s, t, weight in links
        ]
        return cls(machine, inputs, outputs, np.array(genes, GENE))

    @classmethod
    def from_genes(
        cls, machine: MachineSettings, inputs: int, outputs: int, genes: np.ndarray
    ) -> Self:
        """As `build`, from an array of GENE whose hidden nodes may have any ids."""
        unchecked = cls(machine, inputs, outputs, genes)
        return cls.build(machine, inputs, outputs, unchecked.hidden, unchecked.links)

    @property
    def links(self) -> list[Link]:
        """(source, target, weight) of every gene."""
        return self.genes[["source", "target", "weight"]].tolist()

    @property
    def hidden(self) -> dict[int, int]:
        """Each hidden node's function: an index into its encoding's `functions`."""
        ends = self.genes[["source", "source_function"]].tolist()
        ends += self.genes[["target", "target_function"]].tolist()
        return {node: f for node, f in sorted(ends) if node > self.inputs + self.outputs}

    @property
    def size(self) -> int:
        return len(self.genes)

    @property
    def is_scalable(self) -> bool:
        return self.machine.encoding == "hyperneat"

    def _list_contents(self) -> list[Any]:
        return [self.inputs, self.outputs, self.genes.tolist()]


def _check_graph(inputs: int, outputs: int, hidden: Mapping[int, int], links: list[Link]) -> None:
    if max(len(links), inputs, outputs) > MAX_GENES:
        raise InputError(f"a genome has at most {MAX_GENES:,} links, inputs and outputs")
    for node in hidden:
        if node <= inputs + outputs:
            raise InputError(f"hidden node {node} has an id below that of the last output")
    sources: dict[int, set[int]] = {}
    for source, target, weight in links:
        link = f"link {source} -> {target}"
        for node in (source, target):
            if not 0 <= node <= inputs + outputs and node not in hidden:
                raise InputError(f"{link} names node {node}, which does not exist")
        if target <= inputs:
            raise InputError(f"{link} ends at an input or the bias")
        if not abs(weight) <= MAX_WEIGHT:
            raise InputError(f"{link} has weight {weight}; the limit is {MAX_WEIGHT:g} either way")
        if source in sources.setdefault(target, set()):
            raise InputError(f"{link} occurs twice")
        sources[target].add(source)
    try:
        TopologicalSorter(sources).prepare()
    except CycleError as error:
        cycle = " -> ".join(map(str, error.args[1][:12]))
        raise InputError(f"the genome has a cycle: {cycle}") from None
