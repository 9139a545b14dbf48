"""The inputs, outputs and activation functions of a CPPN, and the locality seed."""

import numpy as np

from hyperntm.config.settings import MachineSettings
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError

CPPN_FUNCTIONS = ("bipolar-sigmoid", "linear", "gaussian", "sine")
CPPN_INPUTS = ("x1", "y1", "z1", "x2", "y2", "z2")
CPPN_OUTPUTS = ("weight", "bias", "leo")
CPPN_SHAPE = len(CPPN_INPUTS), len(CPPN_OUTPUTS)

_BIAS, _X1, _Y1, _Z1, _X2, _Y2, _Z2, _WEIGHT_OUT, _BIAS_OUT, _LEO, _NEAR_X, _NEAR_Y = range(12)
GATE_NODES = range(_LEO, _NEAR_Y + 1)  # the seed's nodes that determine which links exist


def build_locality_seed(machine: MachineSettings) -> Genome:
    """A CPPN that links only neurons with the same x and y (Verbancsics and Stanley 2011)."""
    links = [(source, out, 0.0) for source in range(_Z2 + 1) for out in (_WEIGHT_OUT, _BIAS_OUT)]
    for near, first, second in (_NEAR_X, _X1, _X2), (_NEAR_Y, _Y1, _Y2):
        links += [(_BIAS, near, 0.0), (first, near, 1.0), (second, near, -1.0), (near, _LEO, 1.0)]
    gaussians = dict.fromkeys((_NEAR_X, _NEAR_Y), CPPN_FUNCTIONS.index("gaussian"))
    return Genome.build(machine, *CPPN_SHAPE, gaussians, [*links, (_BIAS, _LEO, -2.0)])


def check_locality_gate(genome: Genome) -> None:
    """Raises `InputError` unless the links into `GATE_NODES` are those of the locality seed."""
    actual, expected = (
        genes[np.isin(genes["target"], GATE_NODES) & (genes["weight"] != 0)]
        for genes in (genome.genes, build_locality_seed(genome.machine).genes)
    )
    if not np.array_equal(actual, expected):
        raise InputError(
            "this genome's locality gate has changed, and a frozen gate (as in the recipe "
            "'robust') must be the seed's; use the recipe 'paper-seeded'"
        )
