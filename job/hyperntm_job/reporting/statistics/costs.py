"""The cost of a solution, which is censored for a run that has found none."""

import numpy as np

from hyperntm_job.registry.run_table import RunTable
from hyperntm_job.reporting.statistics.columns import find_finished

# By measure, the column that holds a run's total.
COST_COLUMNS = {
    "generations": "generations",
    "steps": "steps",
    "evaluations": "evaluations",
    "cpu_seconds": "search_cpu_seconds",
}


def list_costs(table: RunTable, measure: str) -> np.ndarray:
    """A solved run's cost to its solution, and a lower bound for any other; NaN if unknown.

    A run that continued past its solution, or that gave up before its budget, has the cost of its
    average step for each step.
    """
    names = COST_COLUMNS[measure], "steps", "solved_at", "budget"
    totals, steps, solved_at, budgets = (np.array(table.columns[name], float) for name in names)
    final_steps = np.where(np.isnan(solved_at), budgets, solved_at)
    is_prorated = find_finished(table) & (final_steps != steps)
    return np.where(is_prorated, totals / np.maximum(steps, 1) * final_steps, totals)


def estimate_solved_share(
    costs: np.ndarray, is_solved: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct costs, and Kaplan and Meier's estimate of the share solved within each."""
    weights = np.ones(len(costs)) if weights is None else weights
    distinct_costs, inverse = np.unique(costs, return_inverse=True)
    at_risk = np.bincount(inverse, weights)[::-1].cumsum()[::-1]
    return distinct_costs, 1 - np.cumprod(1 - np.bincount(inverse, weights * is_solved) / at_risk)


def estimate_median_cost(
    costs: np.ndarray, is_solved: np.ndarray, weights: np.ndarray
) -> float | None:
    """The least cost within which half of the runs are solved; None if they never are."""
    distinct_costs, shares = estimate_solved_share(costs, is_solved, weights)
    reached = distinct_costs[shares >= 0.5 - 1e-9]
    return float(reached[0]) if len(reached) else None


def censor_at_horizon(costs: np.ndarray, is_solved: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """`costs`, with infinity for a run that has no solution within its stratum's horizon.

    The horizon is the least cost at which a run of the stratum ended unsolved. A later solution
    cannot be ranked against that run, and counting it would favour the larger budget.
    """
    horizons = np.full(strata.max() + 1, np.inf)
    np.minimum.at(horizons, strata[~is_solved], costs[~is_solved])
    return np.where(is_solved & (costs <= horizons[strata]), costs, np.inf)
