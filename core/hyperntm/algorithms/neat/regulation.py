"""Complexity regulation: the search alternates between complexifying and simplifying."""

from typing import NamedTuple

from hyperntm.algorithms.neat.settings import NeatSettings

WINDOW_GENERATIONS = 100
MIN_SIMPLIFYING_GENERATIONS = 10


class ComplexityRegulation(NamedTuple):
    ceiling: float  # on the mean gene count
    simplifying_generations: int  # 0 while complexifying
    gene_counts: tuple[int, ...]  # the population's total in each of the last WINDOW_GENERATIONS


def initialize_regulation(settings: NeatSettings, total_genes: int) -> ComplexityRegulation:
    return ComplexityRegulation(_compute_ceiling(settings, total_genes), 0, ())


def update_regulation(
    settings: NeatSettings, previous: ComplexityRegulation, total_genes: int
) -> ComplexityRegulation:
    ceiling, simplifying_generations, previous_counts = previous
    gene_counts = (*previous_counts[1 - WINDOW_GENERATIONS :], total_genes)
    mean = total_genes / settings.population
    if not simplifying_generations:
        return ComplexityRegulation(ceiling, int(mean > ceiling), gene_counts)
    # Cross-multiplying keeps the comparison of the two moving averages exact.
    is_falling = sum(gene_counts) * len(previous_counts) < sum(previous_counts) * len(gene_counts)
    if simplifying_generations > MIN_SIMPLIFYING_GENERATIONS and mean < ceiling and not is_falling:
        return ComplexityRegulation(_compute_ceiling(settings, total_genes), 0, gene_counts)
    return ComplexityRegulation(ceiling, simplifying_generations + 1, gene_counts)


def _compute_ceiling(settings: NeatSettings, total_genes: int) -> float:
    return settings.ceiling + settings.relative_ceiling * total_genes / settings.population
