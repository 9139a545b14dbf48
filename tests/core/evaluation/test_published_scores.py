"""`evaluate` against the scores of the HyperNTM authors' own program."""

import gzip
import json
from dataclasses import replace

import pytest

from hyperntm.config.settings import PASS_THRESHOLD
from hyperntm.evaluation import evaluate
from hyperntm.evaluation.exact import run_paper_tests, run_scaling_test
from hyperntm.formats import parse_genome, parse_genomes, parse_sequences
from support import reference_impl
from support.samples import DATA, REFERENCE, needs_reference


def find_score_errors(directory, cases, score):
    """Each case's distance from the authors' score, where that is above one in a million."""
    assert cases
    errors = {}
    for case in cases:
        genome = parse_genome((directory / case["genome"]).read_bytes())
        sequences = parse_sequences((directory / case["sequences"]).read_bytes())
        error = score(genome, case["bits"], sequences) - case["fitness"]
        if not abs(error) <= 1e-6:
            errors[case["genome"], case["sequences"]] = error
    return errors


def score_with_kernels(genome, bits, sequences):
    return evaluate(genome, bits, sequences=sequences).fitness


def score_with_reference(genome, bits, sequences):
    return sum(reference_impl.copy_scores(genome, sequences)) / len(sequences)


def load_champions(directory):
    paths = sorted((REFERENCE / "authors" / directory).glob("*.xml"))
    return [parse_genome(path.read_bytes()) for path in paths]


@pytest.mark.parametrize("score", [score_with_kernels, score_with_reference])
def test_our_own_cases(score):
    assert find_score_errors(DATA, json.loads((DATA / "cases.json").read_text()), score) == {}


@needs_reference
def test_every_reference_case():
    assert (
        find_score_errors(
            REFERENCE, json.loads((REFERENCE / "expected.json").read_text()), score_with_kernels
        )
        == {}
    )


@needs_reference
def test_a_whole_population():
    genomes = parse_genomes(gzip.decompress((REFERENCE / "population-9-bits.xml.gz").read_bytes()))
    expected = json.loads((REFERENCE / "population-9-bits.expected.json").read_text())
    sequences = parse_sequences(json.dumps(expected["sequences"]).encode())
    scores = [score_with_kernels(genome, 9, sequences) for genome in genomes]
    assert len(scores) == 500
    assert scores == pytest.approx(expected["fitness"], abs=1e-6, rel=0)


@needs_reference
@pytest.mark.parametrize(("bits", "published"), [(3, (5, 5)), (5, (5, 6)), (9, (5, 8))])
def test_as_many_of_the_papers_champions_generalise(bits, published):
    genomes = load_champions(f"Size{bits}Champs")
    scores = [run_paper_tests(resize_genome(genome, bits))["generalisation"] for genome in genomes]
    assert (sum(score >= PASS_THRESHOLD for score in scores), len(scores)) == published


@needs_reference
@pytest.mark.parametrize(
    ("directory", "published"), [("Size9Champs", (2, 8)), ("Size9-17Champs", (7, 24))]
)
def test_as_many_of_the_papers_champions_scale(directory, published):
    scores = [run_scaling_test(genome) for genome in load_champions(directory)]
    assert (sum(score >= PASS_THRESHOLD for score in scores), len(scores)) == published


def resize_genome(genome, bits):
    return replace(genome, machine=genome.machine.replace(bits=bits))
