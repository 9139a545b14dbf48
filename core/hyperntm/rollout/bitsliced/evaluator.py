"""Counting the errors of a population, with the buffers that the kernel needs."""

import numpy as np

from hyperntm.compiled.arrays import DOUBLE
from hyperntm.compiled.bitplane import LANE_COUNT, allocate_planes
from hyperntm.encodings.cgp.analysis import ActiveGraph
from hyperntm.encodings.cgp.circuit import GENE_SIZE, PopulationGenes
from hyperntm.encodings.cgp.layout import Layout
from hyperntm.encodings.cgp.program import Program
from hyperntm.rollout.bitsliced.packing import EpisodeBatch
from hyperntm.rollout.bitsliced.scoring import (
    ERROR_PLANE_COUNT,
    CircuitBuffers,
    ErrorCache,
    score_population,
)
from hyperntm.rollout.bitsliced.tape import BitslicedTapes

CACHE_SIZE = 2048  # entries of 1 KiB; a power of two


def allocate_buffers(layout: Layout, step_count: int) -> CircuitBuffers:
    return CircuitBuffers(
        ActiveGraph.allocate(layout),
        Program.allocate(layout),
        allocate_planes(layout.slot_count),
        BitslicedTapes.allocate(layout, step_count),
        allocate_planes(ERROR_PLANE_COUNT),
        layout.output_slot,
    )


class BitslicedEvaluator:
    """Scores genomes of one layout. Not thread-safe: give each thread its own, and any slice of
    the population. While the batch stays the same object, a repeated active graph is not run."""

    def __init__(self, layout: Layout, cache_size: int = CACHE_SIZE) -> None:
        self.layout = layout
        self.rollout_count = 0  # excludes cache hits
        self._step_capacity = 0
        self._buffers = allocate_buffers(layout, 0)
        self._cache = ErrorCache(
            np.full(cache_size, -1, np.int64), np.zeros((cache_size, LANE_COUNT), np.int32)
        )
        self._cached_batch: EpisodeBatch | None = None

    def count_errors(self, population: PopulationGenes, batch: EpisodeBatch) -> np.ndarray:
        """Return int32 counts of shape (genomes, episodes): wrong steps if the targets are
        one-hot, else wrong bits. Untrusted genes must have passed `build_circuit`."""
        layout, interface = self.layout, self.layout.interface
        actual = (*population.shape[1:], batch.input_plane_count, batch.output_count)
        expected = (
            layout.neuron_count,
            GENE_SIZE,
            interface.input_plane_count,
            interface.output_count,
        )
        if actual != expected:
            raise ValueError(
                f"neurons, gene size, inputs, outputs: expected {expected}, got {actual}"
            )
        if batch.step_count > self._step_capacity:
            self._step_capacity = batch.step_count
            self._buffers = allocate_buffers(layout, batch.step_count)
        if batch is not self._cached_batch:
            self._cached_batch = batch
            self._cache.keys.fill(-1)
        errors = np.empty((len(population), batch.episode_count), np.int32)
        self.rollout_count += score_population[DOUBLE](
            layout.topology, population, batch, self._buffers, self._cache, errors
        )
        return errors
