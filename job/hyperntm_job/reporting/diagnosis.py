"""Why an evolutionary run is unsolved, judged from its learning curve."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hyperntm.evolution.loop import is_improvement

_RECENT_FRACTION = 0.25  # progress in this last part of a run means that it is still improving
_PART_COUNT = 8


class Diagnosis(NamedTuple):
    cause: str  # "no-target", "validation", "no-progress", "improving" or "stagnant"
    summary: str
    suggestions: list[str]


def diagnose_curve(fitness: np.ndarray, settings: Mapping[str, Any], seed: int) -> Diagnosis:
    """`fitness` is the best training score of each generation, from generation 1 on."""
    count, target = len(fitness), settings["target"]
    larger_budget = f"the same command with --generations {2 * count}, which resumes this search"
    other_seed = f"the same command with --seed {seed + 1}"
    if "spaces" in settings:
        return _diagnose_returns(fitness, target, larger_budget, other_seed)
    best, last_progress = fitness.max(), _find_last_progress(fitness)
    if len(fitted := np.flatnonzero(fitness >= target)):
        summary = (
            f"genomes fitted the training episodes in {len(fitted):,} of {count:,} generations, "
            f"first in generation {fitted[0] + 1:,}, but none passed validation"
        )
        check = "if the task's targets are noisy or ambiguous, a lower --set target"
        return Diagnosis("validation", summary, [larger_budget, other_seed, check])
    if last_progress == 1:
        summary = (
            f"the best training score, {best:.3f}, is close to the first generation's, "
            f"{fitness[0]:.3f}: selection has found almost nothing to improve"
        )
        checks = [
            "check that the task's inputs determine its targets or rewards",
            "an easier variant of the task: shorter episodes, or a target at every step",
        ]
        return Diagnosis("no-progress", summary, [*checks, larger_budget, other_seed])
    if last_progress > (1 - _RECENT_FRACTION) * count:
        summary = (
            f"still improving: the best training score rose from {fitness[0]:.3f} to {best:.3f}, "
            f"with the last large gain in generation {last_progress:,}"
        )
        return Diagnosis("improving", summary, [larger_budget, other_seed])
    summary = (
        f"stalled at a best training score of {best:.3f}, "
        f"with no large gain since generation {last_progress:,}"
    )
    suggestions = [other_seed, larger_budget]
    if population := settings.get("population"):  # not every algorithm has this setting
        suggestions.append(f"the same command with --set population={2 * population}")
    return Diagnosis("stagnant", summary, suggestions)


def _diagnose_returns(
    returns: np.ndarray, target: float | None, larger_budget: str, other_seed: str
) -> Diagnosis:
    """A generation's return comes from few episodes, so this compares means over parts of a run."""
    means = [part.mean() for part in np.array_split(returns, min(len(returns), _PART_COUNT))]
    trend = (
        f"the mean return was {means[0]:.4g} at first, {max(means):.4g} at best "
        f"and {means[-1]:.4g} at the end"
    )
    if target is None:
        summary = f"there is no reward threshold or target, so the run used its budget; {trend}"
        set_target = "the same command with --set target=RETURN, to stop at that mean return"
        return Diagnosis("no-target", summary, [set_target, larger_budget, other_seed])
    if max(means) >= target:
        summary = f"{trend}, but no genome was reliably at the target of {target:g}"
        return Diagnosis("validation", summary, [larger_budget, other_seed])
    if returns.min() == returns.max():
        summary = (
            f"every generation's return was {means[0]:.4g}, so selection had nothing to follow"
        )
        shaping = "an environment that rewards partial progress"
        return Diagnosis("no-progress", summary, [shaping, larger_budget, other_seed])
    if len(means) > 1 and is_improvement(means[-1], max(means[:-1]), target):
        return Diagnosis("improving", f"still improving: {trend}", [larger_budget, other_seed])
    more_memory = "the same command with more memory, such as --set registers=6"
    summary = f"below the target of {target:g}: {trend}"
    return Diagnosis("stagnant", summary, [larger_budget, other_seed, more_memory])


def _find_last_progress(fitness: np.ndarray) -> int:
    """The last generation whose score is an improvement, or else 1."""
    generation, reference = 1, fitness[0]
    for index, score in enumerate(fitness.tolist(), 1):
        if is_improvement(score, reference):
            generation, reference = index, score
    return generation
