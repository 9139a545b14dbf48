"""The search decides most links in float32, and must still get exactly the links of float64."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.compiled.arrays import DOUBLE, SINGLE
from hyperntm.encodings.registry import create_encoding
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
from support.strategies import cppns

LEO = 9  # the node's id


def decode_links(decoder, genes):
    networks = decoder.decode(GenomeBatch.concatenate(genes))
    ends = networks.neurons[0]["end"]
    return ends.tolist(), networks.links[0]["source"][: ends[-1]].tolist()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(cppns(), st.integers(1, 20), st.sampled_from([(), (5,)]), st.sampled_from([1, 1, 30]))
def test_both_precisions_agree_even_on_a_link_that_only_just_exists(genome, bits, layers, gain):
    machine = genome.machine.replace(bits=bits, hidden_layers=layers)
    weights = {(g["source"], g["target"]): gain * g["weight"] for g in genome.genes}
    functions = {g["target"]: g["target_function"] for g in genome.genes if g["target"] > LEO}
    functions = {g["source"]: 0 for g in genome.genes if g["source"] > LEO} | functions
    single, double = (
        create_encoding(machine).create_decoder(p, 1, len(weights) + 1) for p in (SINGLE, DOUBLE)
    )

    def build_genes(bias):
        genes = [(*ends, weight) for ends, weight in (weights | {(0, LEO): bias}).items()]
        return Genome.build(machine, 6, 3, functions, genes).genes

    # Bisect LEO's bias, down to two neighbouring numbers between which some link appears.
    low, high = -1000.0, 1000.0
    half = len(decode_links(double, build_genes(high))[1]) / 2
    for _ in range(64):
        middle = np.mean([low, high])
        is_open = len(decode_links(double, build_genes(middle))[1]) > half
        low, high = (low, middle) if is_open else (middle, high)

    closed, opened = build_genes(low), build_genes(high)
    assert decode_links(double, closed) != decode_links(double, opened)
    for genes in closed, opened, build_genes(weights.get((0, LEO), 0)):
        assert decode_links(single, genes) == decode_links(double, genes)
