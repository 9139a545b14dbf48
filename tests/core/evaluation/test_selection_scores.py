"""The float32 scores that selection uses, and the episodes behind them."""

import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperntm.algorithms.base import Candidates
from hyperntm.compiled.arrays import DOUBLE, SINGLE
from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.registry import create_encoding, create_genome_encoding
from hyperntm.evaluation import evaluate
from hyperntm.evaluation.population import ChunkEvaluator
from hyperntm.evaluation.sampling import EpisodeSample, RandomStream
from hyperntm.evaluation.supervised import SupervisedEvaluator
from hyperntm.formats import parse_genome, parse_genomes, parse_sequences
from hyperntm.genome.batch import GenomeBatch
from hyperntm.rollout.batches import pack_episode
from hyperntm.tasks.copy import Copy
from support import reference_impl
from support.samples import DATA, REFERENCE, needs_reference
from support.strategies import controllers, cppns, generators


def score_batch(genomes, sequences, precision):
    spec = (encoding := create_genome_encoding(genomes[0], sequences[0].shape[1])).spec
    episodes = [pack_episode(spec.task.encode_episode(sequence)) for sequence in sequences]
    evaluator = SupervisedEvaluator.build(spec, episodes, precision, spec.machine.scoring)
    batch = GenomeBatch.concatenate(*(genome.genes for genome in genomes))
    worker = ChunkEvaluator(encoding, precision, batch.size)
    candidates = Candidates(batch, np.zeros(batch.size, int))
    return worker.evaluate(candidates, batch.get_max_gene_count(), evaluator).mean


@needs_reference
def test_float32_stays_close_to_the_authors_scores():
    genomes = parse_genomes(gzip.decompress((REFERENCE / "population-9-bits.xml.gz").read_bytes()))
    expected = json.loads((REFERENCE / "population-9-bits.expected.json").read_text())
    sequences = parse_sequences(json.dumps(expected["sequences"]).encode())
    errors = abs(score_batch(genomes, sequences, SINGLE) - expected["fitness"])
    assert (errors <= 1e-4).mean() >= 0.9
    assert errors.max() <= 0.01


@pytest.mark.parametrize("bits", [1, 9, 16, 33])
def test_genomes_scored_together_score_as_they_do_alone(bits):
    genomes = [parse_genome(path.read_bytes()) for path in sorted(DATA.glob("genomes/cppn-*.xml"))]
    genomes += genomes[::-1]  # these hit the caches of expression masks and of scores
    rng = np.random.default_rng(bits)
    sequences = [rng.random((length, bits)) < 0.5 for length in rng.integers(1, 11, 37)]
    individual = [evaluate(genome, sequences=sequences).fitness for genome in genomes]
    assert score_batch(genomes, sequences, DOUBLE) == pytest.approx(individual, abs=1e-12)
    errors = abs(score_batch(genomes, sequences, SINGLE) - individual)
    assert np.median(errors) < 1e-6
    assert errors.max() < 0.02


@settings(max_examples=40, derandomize=True, deadline=None)
@given(cppns() | controllers(), generators, st.integers(9, 20))
def test_episodes_that_share_a_vector_do_not_disturb_each_other(genome, rng, count):
    bits = genome.machine.bits or 3
    sequences = [rng.random((length, bits)) < 0.5 for length in rng.integers(1, 12, count)]
    individual = [evaluate(genome, sequences=[sequence]).fitness for sequence in sequences]
    assert evaluate(genome, sequences=sequences).per_sequence.tolist() == individual


@pytest.mark.parametrize("precision", [SINGLE, DOUBLE])
@pytest.mark.parametrize(
    ("episodes", "min_length", "max_length"), [(50, 1, 10), (1, 3, 3), (16, 2, 30)]
)
def test_a_genome_takes_its_own_lengths_in_order_from_one_stream(
    precision, episodes, min_length, max_length
):
    genome = parse_genome((DATA / "genomes/cppn-mixed-04.xml").read_bytes())
    encoding, key = create_encoding(MachineSettings(bits=9)), (RandomStream.TRAINING, 0)
    sample = EpisodeSample(episodes, min_length, max_length, False, key)
    evaluator = SupervisedEvaluator.build_stream(encoding.spec, sample, precision, "bit")
    total = episodes * max_length
    (stream,) = EpisodeSample(1, total, total, False, key).generate_episodes(encoding.spec.task)
    worker, all_lengths = ChunkEvaluator(encoding, precision, 1), []
    for seed in range(200):
        candidates = Candidates(GenomeBatch.concatenate(genome.genes), np.array([seed]))
        (score,), (per_episode,) = worker.evaluate(candidates, 99, evaluator)
        lengths = evaluator._episodes.sampler.episode_lengths
        all_lengths += lengths.tolist()
    sequences = np.split(stream.targets[stream.mask], lengths.cumsum())[:-1]
    longest_first = reference_impl.copy_scores(genome, sorted(sequences, key=len, reverse=True))
    assert score == pytest.approx(per_episode.mean())
    # Float32 resolves near-ties differently.
    assert (abs(per_episode - longest_first) < 1e-5).mean() >= (1 if precision is DOUBLE else 0.9)
    counts = np.bincount(all_lengths)
    assert (counts[:min_length].sum(), len(counts)) == (0, max_length + 1)
    assert counts[min_length:] == pytest.approx(counts[min_length:].mean(), rel=0.35)


def test_twenty_fixed_episodes_hold_two_of_each_length_and_edge_vectors():
    sample = EpisodeSample(20, 1, 10, True, (RandomStream.TRAINING, 0))
    episodes = list(sample.generate_episodes(Copy(bits=33)))
    assert sorted(episode.mask.sum() for episode in episodes) == sorted([*range(1, 11)] * 2)
    ones = np.concatenate([episode.targets[episode.mask] for episode in episodes]).sum(axis=1)
    assert (ones.min(), ones.max()) == (0, 33)
