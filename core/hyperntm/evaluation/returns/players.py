"""Networks playing an environment in one process."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hyperntm.compiled.arrays import DOUBLE
from hyperntm.encodings.base import Encoding
from hyperntm.environments.episodes import EnvironmentSource, EpisodeRunner
from hyperntm.genome.batch import GenomeBatch
lazy from hyperntm.rollout.slots import NetworkSlots, get_entry_point, scale_rows, step_slots


class EpisodeRequest(NamedTuple):
    """Episode `i` has the seed `seeds[i]`, and is played by genome `genome_indices[i]`."""

    genomes: GenomeBatch
    genome_indices: np.ndarray
    seeds: np.ndarray

    def select_part(self, index: int, count: int) -> EpisodeRequest:
        """Every `count`-th episode from `index` on."""
        return EpisodeRequest(
            self.genomes, self.genome_indices[index::count], self.seeds[index::count]
        )


class NetworkPlayer(EpisodeRunner):
    def __init__(self, encoding: Encoding, source: EnvironmentSource) -> None:
        super().__init__(source)
        self._encoding, space = encoding, source.spaces["observation"]
        is_scaled_vector = "scale" in space and len(space["shape"]) == 1
        keys = ("offset", "scale") if is_scaled_vector else ()
        self._scaling = [np.array(space[key], float) for key in keys]

    def load_kernels(self) -> None:
        step_slots[DOUBLE], scale_rows[DOUBLE]

    def encode_observations(self, observations: list[Any]) -> np.ndarray:
        """A vector is checked and scaled in one call, where NumPy needs four."""
        if self._scaling:
            try:
                values = np.array(observations, float)
            except TypeError, ValueError:
                values = np.empty(0)
            is_vector = values.shape[1:] == self._scaling[0].shape
            if is_vector and self._scale_rows(values, *self._scaling):
                return values
        return super().encode_observations(observations)  # which names any fault

    @cached_property
    def _scale_rows(self) -> Any:
        return get_entry_point(scale_rows)

    def play_request(self, request: EpisodeRequest) -> np.ndarray:
        """Return an `OUTCOME` for each episode. It depends only on its genome and its seed."""
        genomes, encoding = request.genomes, self._encoding
        decoder = encoding.create_decoder(DOUBLE, genomes.size, genomes.get_max_gene_count())
        policy = NetworkSlots(
            encoding.spec, decoder.decode(genomes), request.genome_indices, self.source.max_steps
        )
        return self.play_episodes(policy, request.seeds.tolist())
