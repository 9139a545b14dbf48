"""The HyperNEAT encoding."""

from functools import cached_property

import numpy as np

from hyperntm.compiled.arrays import DOUBLE, Precision
from hyperntm.encodings.base import Decoder, Encoding
from hyperntm.encodings.hyperneat.geometry import Geometry, build_geometry
from hyperntm.encodings.hyperneat.nodes import CPPN_FUNCTIONS, CPPN_SHAPE
from hyperntm.genome.batch import GenomeBatch
from hyperntm.genome.genome import Genome
lazy from hyperntm.encodings.hyperneat.cppn import build_cppn
lazy from hyperntm.encodings.hyperneat.decoder import SubstrateDecoder
lazy from hyperntm.encodings.hyperneat.pruning import find_expressed_tiles, list_all_tiles
lazy from hyperntm.network.phenotype import NetworkBatch

MIN_PAIRS_TO_PRUNE = 200_000  # below this, querying every pair is faster


class HyperNeatEncoding(Encoding):
    functions = CPPN_FUNCTIONS
    is_scalable = True
    genome_shape = fixed_shape = CPPN_SHAPE

    @cached_property
    def geometry(self) -> Geometry:
        return build_geometry(self.spec)

    def create_decoder(self, precision: Precision, batch_size: int, max_genes: int) -> Decoder:
        machine, tiles = self.spec.machine, list_all_tiles(self.geometry)
        return SubstrateDecoder(machine, self.geometry, tiles, precision, batch_size, max_genes)

    def decode_exactly(self, genome: Genome) -> NetworkBatch:
        geometry = build_geometry(self.spec)  # not cached: a wide test needs the memory
        if geometry.fan_in.sum() < MIN_PAIRS_TO_PRUNE:
            return super().decode_exactly(genome)
        machine, tiles = self.spec.machine, find_expressed_tiles(build_cppn(genome), geometry)
        decoder = SubstrateDecoder(machine, geometry, tiles, DOUBLE, 1, len(genome.genes))
        return decoder.decode(GenomeBatch.concatenate(genome.genes))

    def get_node_coordinates(self) -> np.ndarray:
        sources, targets, _ = self.geometry
        return np.vstack([sources, targets[: self.spec.layout.output_count]])
