"""A (1, offspring) hill climber on the weights of the locality seed, in one file."""

from typing import NamedTuple

import numpy as np

from hyperntm.algorithms.base import Algorithm, Candidates, Summary
from hyperntm.config.settings import Settings
from hyperntm.encodings.hyperneat.nodes import GATE_NODES, build_locality_seed
from hyperntm.genome.batch import GenomeBatch


class HillClimbingSettings(Settings):
    offspring: int = 20
    step_size: float = 0.3


class HillClimbingState(NamedTuple):
    genomes: np.ndarray  # (offspring, genes) after `ask`; the best of them alone after `tell`
    first_seed: int = 0

    def to_arrays(self):
        return {"parent": self.genomes}

    @classmethod
    def from_arrays(cls, arrays):
        return cls(arrays["parent"])


class HillClimbing(Algorithm):
    settings_class = HillClimbingSettings
    state_class = HillClimbingState

    def ask(self, state, key):
        parent = state.genomes if state else build_locality_seed(self.settings.machine).genes
        genomes = np.tile(parent, (self.settings.offspring, 1))
        noise = np.random.default_rng(key).normal(0, self.settings.step_size, genomes.shape)
        genomes["weight"][1:] += (noise * ~np.isin(genomes["target"], GATE_NODES))[1:]
        episode_seeds = key // 2 + np.arange(len(genomes))
        candidates = Candidates(GenomeBatch.concatenate(*genomes), episode_seeds)
        return candidates, HillClimbingState(genomes, key // 2)

    def tell(self, state, scores):
        best = int(scores.mean.argmax())
        genes, seed = state.genomes[best], state.first_seed + best
        summary = Summary(genes, scores.mean[best], seed, scores.mean.mean(), len(genes))
        return HillClimbingState(genes), summary


ALGORITHM = HillClimbing
