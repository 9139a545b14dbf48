"""CPPNs with SharpNEAT's default function library, whose outputs are linear."""

import numpy as np
import pytest

from hyperntm.evaluation import decode
from hyperntm.evolution.setup import create_algorithm
from hyperntm.formats import parse_genome, to_json, to_sharpneat
from hyperntm.recipes import resolve
from hyperntm.validation.errors import InputError

NODE_TYPES = ["bias"] + ["in"] * 6 + ["out"] * 3
XML = (
    '<Root><ActivationFunctions><Fn id="0" name="Linear"/><Fn id="1" name="BipolarSigmoid"/>'
    "</ActivationFunctions><Networks><Network><Nodes>"
    + "".join(f'<Node type="{kind}" id="{n}" fnId="0"/>' for n, kind in enumerate(NODE_TYPES))
    + '</Nodes><Connections><Con src="1" tgt="7" wght="1.5"/><Con src="0" tgt="8" wght="0.6"/>'
    "</Connections></Network></Networks></Root>"
)


def test_linear_outputs_are_clipped_and_rescaled():
    network = decode(parse_genome(XML))
    outputs = np.clip(1.5 * network.positions[network.sources, 0], -1, 1)
    assert network.weights == pytest.approx(np.sign(outputs) * (abs(outputs) - 0.2) * 12.5)
    assert network.bias[network.targets] == pytest.approx((0.6 - 0.2) * 12.5)


@pytest.mark.parametrize("serialize", [to_json, to_sharpneat])
def test_linear_outputs_survive_an_export(serialize):
    genome = parse_genome(XML)
    assert parse_genome(serialize(genome)) == genome


def test_a_search_cannot_change_the_outputs_of_its_starting_genome():
    with pytest.raises(InputError, match="cppn_output"):
        create_algorithm(resolve("paper-seeded"), parse_genome(XML))
