"""Hypothesis strategies for machines, genomes and sequences.

Hypothesis draws the structure, and a seed for the weights. Its own floats are mostly zeros, ones
and near neighbours, which sit on the machine's thresholds, where the order of a sum decides.
"""

import numpy as np
from hypothesis import strategies as st

from hyperntm.config.settings import MachineSettings
from hyperntm.genome.genome import Genome

generators = st.integers(0, 2**32).map(np.random.default_rng)

GAUSSIAN = 2
# Nodes 10 and 11 are Gaussians of x1 - x2 and y1 - y2, which open output 9 only where both are 1.
LOCALITY_GATE = {
    (1, 10): 1.0,
    (4, 10): -1.0,
    (2, 11): 1.0,
    (5, 11): -1.0,
    (10, 9): 1.0,
    (11, 9): 1.0,
    (0, 9): -2.0,
}


def machines(**fixed):
    """Copy machines with any tape and scoring."""
    options = {
        "scoring": st.sampled_from(["bit", "vector", "accuracy"]),
        "bias_query": st.sampled_from(["origin", "self"]),
        "extra_width": st.sampled_from([0, 0, 1, 3]),
        "write_mode": st.sampled_from(["overwrite", "interpolate"]),
        "jump_threshold": st.sampled_from([0.5, 0.0, 0.6]),
        "blank": st.sampled_from([0.0, 0.0, 0.5]),
        "spare_cell": st.booleans(),
    }
    counts = st.sampled_from([(1, 1, 0)] * 4 + [(0, 1, 0), (0, 1, 2), (2, 1, 0), (3, 2, 1)])
    return st.builds(
        lambda drawn, counts: MachineSettings.parse(
            drawn | dict(zip(("heads", "tapes", "registers"), counts, strict=True)) | fixed
        ),
        st.fixed_dictionaries(options),
        counts,
    )


@st.composite
def cppns(draw, machine=None, seeded=None):
    """CPPNs grown from nothing, or from the locality seed with its gate intact or changed."""
    machine, rng = machine or draw(machines()), draw(generators)
    seeded = draw(st.booleans()) if seeded is None else seeded
    first = 12 if seeded else 10
    functions = draw(st.lists(st.integers(0, 3), max_size=6))
    hidden = dict(enumerate(functions, first))
    density = draw(st.sampled_from([0.6, 0.3, 1.0]))
    if not seeded:
        links = _sample_acyclic_links(rng, range(7), [7, 8, 9, *hidden], density, 1)
    else:
        links = (
            _sample_acyclic_links(rng, [*range(7), 10, 11], [7, 8, *hidden], density, 1)
            | LOCALITY_GATE
        )
        hidden |= {10: GAUSSIAN, 11: GAUSSIAN}
        for link in draw(st.lists(st.sampled_from([*LOCALITY_GATE, (3, 9), (0, 10)]), max_size=2)):
            links[link] = links.get(link, 0) + rng.normal(0, 0.1)
    return Genome.build(machine, 6, 3, hidden, [(*ends, w) for ends, w in links.items()])


@st.composite
def controllers(draw, machine=None):
    """Direct genomes with hidden nodes, nodes that nothing reaches, and outputs that feed on."""
    machine = machine or draw(machines(encoding="direct", bits=draw(st.integers(1, 9))))
    width = machine.bits + machine.extra_width
    inputs = 2 + machine.bits + machine.heads * width + machine.registers
    outputs = machine.bits + machine.heads * (width + 5) + 2 * machine.registers
    first = 1 + inputs + outputs
    hidden = dict.fromkeys(range(first, first + draw(st.integers(0, 5))), 0)
    density = draw(st.sampled_from([0.3, 0.1, 1.0]))
    targets = [*range(1 + inputs, first), *hidden]
    scale = draw(st.sampled_from([1, 0.3, 3]))
    links = _sample_acyclic_links(draw(generators), range(1 + inputs), targets, density, scale)
    return Genome.build(machine, inputs, outputs, hidden, [(*e, w) for e, w in links.items()])


@st.composite
def sequences(draw, bits, max_length=8):
    rng, lengths = (
        draw(generators),
        draw(st.lists(st.integers(1, max_length), min_size=1, max_size=4)),
    )
    return [rng.random((length, bits)) < rng.choice([0, 0.5, 0.5, 1]) for length in lengths]


def _sample_acyclic_links(rng, sources, targets, density, scale):
    """Random links that follow a random order of the targets. One target in eight gets none."""
    sources, links = list(sources), {}
    for target in rng.permutation(targets).tolist():
        probability = density * (rng.random() > 1 / 8)
        for source in sources:
            if rng.random() < probability:
                links[source, target] = rng.uniform(-scale, scale)
        sources.append(target)
    return links
