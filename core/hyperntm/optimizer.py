"""Ask and tell: a search whose genomes the caller scores."""

from collections.abc import Mapping
from math import fsum
from numbers import Integral
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from hyperntm.algorithms.base import Candidates, Scores
from hyperntm.config.limits import MAX_SEED
from hyperntm.config.spaces import MAX_SPACE_CHANNELS
from hyperntm.environments.episodes import MAX_RETURN
from hyperntm.environments.spaces import Description, describe_composite
from hyperntm.evolution.loop import ask_algorithm, update_stagnation
from hyperntm.evolution.setup import create_algorithm
from hyperntm.evolution.state import State
from hyperntm.genome.base import BaseGenome
from hyperntm.recipes import ENVIRONMENT_RECIPE, LOADER, resolve_spaces
from hyperntm.validation.errors import InputError, check_range


class Optimizer:
    """Proposes genomes, and learns from scores in any units, of which higher is better.

    Attributes:
        state: The whole search. Between `tell` and `ask` it can be saved, or replaced by another.
    """

    def __init__(
        self,
        inputs: int | Mapping[str, int],
        outputs: int | Mapping[str, int],
        recipe: str | Path = ENVIRONMENT_RECIPE,
        seed: int = 0,
        start: BaseGenome | None = None,
        **overrides: Any,
    ) -> None:
        """`inputs` and `outputs` are channel counts, or the counts of named groups.

        Raises:
            InputError: An argument or a setting is invalid.
        """
        check_range("the seed", seed, 0, MAX_SEED)
        for key in overrides.keys() & {"env", "spaces", "task_hash"}:
            raise InputError(f"an Optimizer has no {key}: the caller scores its genomes")
        spaces = {
            "observation": _describe_channels("inputs", inputs, None, None),
            "action": _describe_channels("outputs", outputs, 0.0, 1.0),
        }
        identity = {"task": "custom", "env": "", "spaces": spaces, "scale_inputs": False}
        layers, is_file = LOADER.load_layers(recipe), recipe not in LOADER.paths
        self.settings = resolve_spaces(layers, overrides, is_file, lambda _: identity)
        self._algorithm, self._seed = create_algorithm(self.settings, start, None, seed), seed
        self.state = State(self.settings.algorithm)
        self._pending: tuple[State, Candidates] | None = None

    @property
    def champion(self) -> BaseGenome:
        """The genome with the highest score so far. Raises `InputError` before the first `tell`."""
        if not self.state.generation:
            raise InputError("there is no champion before the first tell")
        return self._algorithm.encoding.build_champion(self.state.champion)

    @property
    def fitness(self) -> float:
        """The champion's score, or -inf before the first `tell`."""
        return self.state.fitness if self.state.generation else -np.inf

    def ask(self) -> list[BaseGenome]:
        """The next generation. Its size can vary, and it is the same until `tell` is called."""
        self._pending = ask_algorithm(self._algorithm, self.state, self._seed)
        genomes, encoding = self._pending[1].genomes, self._algorithm.encoding
        return [encoding.build_champion(genomes.get_genes(i)) for i in range(genomes.size)]

    def tell(self, scores: ArrayLike) -> None:
        """`scores` has an item for each genome of `ask`: a number, or one for each episode.

        Raises:
            InputError: No `ask` is pending, or `scores` is invalid. The search is then unchanged.
        """
        if self._pending is None:
            raise InputError("call ask before each tell")
        state, candidates = self._pending
        per_episode = self._validate_scores(scores, candidates.genomes.size)
        means = np.array([fsum(row) / len(row) for row in per_episode.tolist()])
        population, _ = self._algorithm.tell(state.population, Scores(means, per_episode))
        best = int(means.argmax())
        if means[best] > self.fitness:
            genes = candidates.genomes.get_genes(best).copy()
            state = state._replace(champion=genes, fitness=float(means[best]))
        state = update_stagnation(state, float(means[best]), self.settings.target)
        self.state, self._pending = state._replace(population=population), None

    def _validate_scores(self, scores: ArrayLike, count: int) -> np.ndarray:
        try:
            values = np.array(scores, float)
        except TypeError, ValueError:
            raise InputError("scores must be a list of numbers, or of equally long lists") from None
        if values.ndim not in (1, 2) or len(values) != count or not values.size:
            raise InputError(f"scores: expected shape ({count},), got {values.shape}")
        values, episodes = values.reshape(count, -1), self.settings.episodes
        if self.settings.parent_selection != "truncation" and values.shape[1] != episodes:
            raise InputError(
                f"parent_selection = {self.settings.parent_selection!r} needs episodes = "
                f"{episodes} scores for each genome, not {values.shape[1]}"
            )
        if (is_invalid := ~(abs(values) <= MAX_RETURN).all(axis=1)).any():
            raise InputError(
                f"the score of genome {is_invalid.argmax()} is NaN or beyond {MAX_RETURN:g} "
                "in magnitude"
            )
        return values


def _describe_channels(
    name: str, channels: Any, low: float | None, high: float | None
) -> Description:
    if isinstance(channels, Mapping) and channels:
        parts = [_describe_channels(f"{name}[{k!r}]", n, low, high) for k, n in channels.items()]
        return describe_composite(parts, list(channels))
    if not isinstance(channels, Integral):
        raise InputError(f"{name} must be a count or a dict of counts, not {channels!r:.60}")
    check_range(name, count := int(cast(int, channels)), 1, MAX_SPACE_CHANNELS)
    fields = {"type": "Box", "channels": count, "shape": [count], "dtype": "float64"}
    return fields | {"low": [low] * count, "high": [high] * count}
