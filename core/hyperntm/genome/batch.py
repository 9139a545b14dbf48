"""Many genomes as two flat arrays."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from hyperntm.compiled.arrays import Ints
from hyperntm.genome.genome import GENE

Genes = Annotated[np.ndarray, GENE, 1]


class GenomeBatch(NamedTuple):
    """Genome `i` is `genes[starts[i] : starts[i + 1]]`."""

    genes: Genes
    starts: Ints

    @classmethod
    def concatenate(cls, *genomes: np.ndarray) -> Self:
        return cls(np.concatenate(genomes), np.cumsum([0, *map(len, genomes)]))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def get_max_gene_count(self) -> int:
        return int((self.starts[1:] - self.starts[:-1]).max(initial=0))

    def get_genes(self, index: int) -> np.ndarray:
        return self.genes[self.starts[index] : self.starts[index + 1]]

    def get_range(self, start: int, stop: int) -> GenomeBatch:
        """A view of the genomes from `start` up to `stop`."""
        return GenomeBatch(self.genes, self.starts[start : stop + 1])
