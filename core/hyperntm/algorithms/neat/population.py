"""NEAT's state: a population as flat arrays, and the phase of complexity regulation."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from hyperntm.algorithms.neat.regulation import ComplexityRegulation
from hyperntm.algorithms.neat.settings import MAX_SPECIES
from hyperntm.compiled.arrays import Floats, Ints
from hyperntm.config.limits import MAX_WEIGHT
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import GENE
from hyperntm.validation.arrays import ArrayField, dump_arrays, load_arrays

_ARRAYS = {
    "genes": ArrayField("genes", GENE, 1),
    "starts": ArrayField("starts", np.int64, 1),
    "scores": ArrayField("scores", np.float64, 1),
    "species": ArrayField("species", np.int64, 1),
    "draws": ArrayField("episode_seeds", np.int64, 1),
    "ceiling": ArrayField("ceiling", np.float64, 0),
    "pruned_for": ArrayField("simplifying_generations", np.int64, 0),
    "totals": ArrayField("gene_counts", np.int64, 1),
}
_OPTIONAL_ARRAYS = {"episode_scores": ArrayField("episode_scores", np.float32, 2)}


class Population(NamedTuple):
    genomes: GenomeBatch
    scores: Floats
    species: Ints
    episode_seeds: Ints

    @classmethod
    def from_genomes(cls, genomes: GenomeBatch) -> Self:
        size = genomes.size
        return cls(genomes, np.zeros(size), np.zeros(size, np.int64), np.zeros(size, np.int64))

    def check_invariants(self) -> None:
        """Raises `ValueError` for arrays that would make the kernels read out of bounds."""
        genes, starts = self.genomes
        species = set(self.species.tolist())
        is_sorted = np.diff(genes["target"].astype(np.int64) << 32 | genes["source"]) > 0
        if not (
            0 < len(starts) - 1 == len(self.scores) == len(self.species) == len(self.episode_seeds)
            and (starts[0], starts[-1]) == (0, len(genes))
            and (np.diff(starts) >= 0).all()
            and np.isin(1 + np.flatnonzero(~is_sorted), starts).all()
            and ((genes["source"] >= 0) & (genes["target"] > 0)).all()
            and (abs(genes["weight"]) <= MAX_WEIGHT).all()
            and (abs(self.scores - 1) <= 1).all()
            and species == set(range(min(len(species), MAX_SPECIES)))
        ):
            raise ValueError("the population's arrays are inconsistent")


class NeatState(NamedTuple):
    members: Population
    regulation: ComplexityRegulation
    # (genomes, episodes), unless `parent_selection = "truncation"`. Between `ask` and `tell` it
    # has rows only for the genomes that keep their scores.
    episode_scores: np.ndarray | None = None

    @property
    def scores(self) -> np.ndarray:
        return self.members.scores

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = self.members, self.members.genomes, self.regulation
        values = {k: v for part in (self, *parts) for k, v in part._asdict().items()}
        schema = _ARRAYS if self.episode_scores is None else _ARRAYS | _OPTIONAL_ARRAYS
        return dump_arrays(schema, values)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        optional = {key: field for key, field in _OPTIONAL_ARRAYS.items() if key in arrays}
        values = load_arrays(_ARRAYS | optional, arrays)
        values["genomes"] = GenomeBatch(values["genes"], values["starts"])
        values["gene_counts"] = tuple(values["gene_counts"].tolist())
        members = Population._make(map(values.get, Population._fields))
        members.check_invariants()
        regulation = ComplexityRegulation._make(map(values.get, ComplexityRegulation._fields))
        if (scores := values.get("episode_scores")) is not None and not (
            len(scores) == len(members.scores) and scores.size and np.isfinite(scores).all()
        ):
            raise ValueError(
                f"checkpoint array 'episode_scores': expected {len(members.scores)} rows of "
                f"finite scores, got shape {scores.shape}"
            )
        return cls(members, regulation, scores)
