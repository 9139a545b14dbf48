"""The kernels against the reference implementation, on random genomes, tapes and sizes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.evaluation import decode, evaluate
from support import reference_impl
from support.strategies import controllers, cppns, sequences

# Sizes on both sides of one and two vectors' width.
sizes = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 16, 17])
seeded = settings(derandomize=True, deadline=None, max_examples=120)


def assert_same_scores(genome, episodes):
    scores = evaluate(genome, sequences=episodes).per_sequence
    assert scores == pytest.approx(reference_impl.copy_scores(genome, episodes), abs=1e-6, rel=0)


@seeded
@given(cppns(), sizes.flatmap(sequences))
def test_a_cppn_scores_as_in_the_reference(genome, episodes):
    assert_same_scores(genome, episodes)


@seeded
@given(controllers(), st.data())
def test_a_controller_scores_as_in_the_reference(genome, data):
    assert_same_scores(genome, data.draw(sequences(genome.machine.bits)))


@seeded
@given(cppns(), sizes)
def test_a_cppn_decodes_as_in_the_reference(genome, bits):
    links, biases = reference_impl.decode(genome, bits)
    network = decode(genome, bits)
    inputs = len(network.names) - len(biases)
    ends = zip(network.sources.tolist(), (network.targets - inputs).tolist(), strict=True)
    actual = dict(zip(ends, network.weights, strict=True))
    assert actual.keys() <= links.keys()
    assert {link: actual.get(link, 0) for link in links} == pytest.approx(links, abs=1e-9)
    assert network.bias[inputs:] == pytest.approx(biases, abs=1e-9)
