"""Skipping links that are provably off must never change a network."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat import encoding
from hyperntm.encodings.hyperneat.cppn import build_cppn
from hyperntm.encodings.hyperneat.pruning import find_expressed_tiles, list_all_tiles
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.evaluation import decode, evaluate
from hyperntm.formats import parse_genome
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError
from support.samples import SOLVED
from support.strategies import cppns


def decode_links(genome, bits, min_pairs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "MIN_PAIRS_TO_PRUNE", min_pairs)
        return np.array(decode(genome, bits)[:3])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(cppns(), st.integers(1, 150), st.sampled_from([(), (20, 3)]), st.sampled_from([1, 1, 30]))
def test_pruned_decoding_gives_exactly_the_links_of_querying_every_pair(genome, bits, layers, gain):
    genome.genes["weight"] *= gain
    genome = replace(genome, machine=genome.machine.replace(hidden_layers=layers))
    assert np.array_equal(decode_links(genome, bits, 0), decode_links(genome, bits, np.inf))


@pytest.mark.parametrize(("function", "peak"), [(0, 1.0), (1, 1.0), (2, 1.0), (3, 1.0), (3, 0.999)])
def test_a_gate_that_only_just_opens_is_not_pruned(function, peak):
    inner = [(1, 10, 9.0), (4, 10, -9.0), (0, 10, np.pi / 4 * (function == 3))]
    genome = Genome.build(
        MachineSettings(), 6, 3, {10: function}, [*inner, (10, 9, 1.0), (0, 9, -peak)]
    )
    unpruned = decode_links(genome, 90, np.inf)
    assert 0 < unpruned.shape[1] < 182 * 185 / 2
    assert np.array_equal(decode_links(genome, 90, 0), unpruned)


def test_work_grows_with_the_links_and_not_with_their_square():
    genome = parse_genome(SOLVED.read_bytes())
    geometry = create_genome_encoding(genome, 1000).geometry
    assert (
        len(find_expressed_tiles(build_cppn(genome), geometry)) < len(list_all_tiles(geometry)) / 50
    )
    assert len(decode(genome, 100_000).weights) == 200_001


def test_a_network_too_dense_for_memory_is_refused_with_its_size():
    dense = Genome.build(MachineSettings(), 6, 3, {}, [(0, 9, 1.0)])
    with pytest.raises(InputError, match="40,001,400,010 links"):
        evaluate(dense, 100_000)
