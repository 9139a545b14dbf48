"""The values of `parent_selection` that use per-episode scores, applied within a species."""

from collections.abc import Callable

import numpy as np

from hyperntm.algorithms.selection import (
    compute_novelty,
    rank_columns,
    select_lexicase,
    select_tournament,
)

# From a species' genome indices, a parent count and a key, to indices into those genome indices.
type ParentSelector = Callable[[np.ndarray, int, int], np.ndarray]


def create_parent_selector(method: str, episode_scores: np.ndarray) -> ParentSelector:
    """`method` is "lexicase" or "novelty", and `episode_scores` is (genomes, episodes)."""
    if method == "lexicase":
        errors = rank_columns(-episode_scores)
        return lambda members, count, key: select_lexicase(errors[members], count, key)
    novelty = compute_novelty(episode_scores)  # among all species
    return lambda members, count, key: select_tournament(novelty[members], count, key)
