"""Random genomes for a first population."""

import numpy as np

from hyperntm.algorithms.neat.settings import NeatSettings
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE


def sample_genomes(
    settings: NeatSettings, inputs: int, outputs: int, rng: np.random.Generator
) -> GenomeBatch:
    """Links from the bias and the inputs to the outputs, with uniform weights."""
    links = np.zeros((1 + inputs) * outputs, GENE)
    output, links["source"] = np.divmod(np.arange(len(links)), 1 + inputs)
    links["target"] = 1 + inputs + output
    gene_count = max(1, round(settings.initial_links * len(links)))
    chosen = [np.sort(rng.permutation(len(links))[:gene_count]) for _ in range(settings.population)]
    genes = links[np.concatenate(chosen)]
    genes["weight"] = settings.weight_range * (2 * rng.random(len(genes)) - 1)
    return GenomeBatch(genes, gene_count * np.arange(settings.population + 1))
