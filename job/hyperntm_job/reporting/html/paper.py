"""Runs of the paper's recipes beside the numbers that it published."""

from collections.abc import Iterator, Mapping

from hyperntm.recipes import resolve
from hyperntm_job.registry import Row
from hyperntm_job.registry.settings import flatten_settings
from hyperntm_job.reporting.html.data import ReportData, is_evolved
from hyperntm_job.reporting.html.outcomes import count_scaling
from hyperntm_job.reporting.html.parts import Section, Table
from hyperntm_job.reporting.statistics import published
from hyperntm_job.reporting.statistics.groups import Group, format_assignments
from hyperntm_job.reporting.statistics.hypotheses import (
    compute_fisher_p,
    compute_mann_whitney,
    compute_welch_p,
)
from hyperntm_job.reporting.statistics.published import Key

POOLED_SIZES = (3, 5, 9)
NAMES = {"recipe": "Recipe", "lineage": "Bits", "changes": "Changed settings"}
SOLVED = {
    "{solved} of {finished}": "Solved",
    "no_result": "Without a result",
    "{paper_solved} of {paper_runs}": "Paper: solved",
    "solved_p": "Fisher's p",
}
COLUMNS = (NAMES | SOLVED) | {
    "{generalise} ({paper_generalise})": "Generalise (paper)",
    "{mean_generations} ± {sd_generations}": "Generations\nmean ± SD",
    "{paper_mean_generations} ± {paper_sd_generations}": "Paper\nmean ± SD",
    "generations_p": "Welch's p",
}


def build_paper_section(results: ReportData) -> Section:
    matches = [(key, g, _describe_changes(results, g)) for key, g in _match_groups(results)]
    if not matches:
        return Section("Beside the paper", [])
    exact = {key: group for key, group, changes in matches if not changes}

    def build_rows(table: Mapping[Key, published.Published]) -> list[Row]:
        return [_build_row(g, table[key], changes) for key, g, changes in matches if key in table]

    scaled = [
        _build_scaling_row(results, group, published.SCALING[key], changes)
        for key, group, changes in matches
        if key in published.SCALING
    ]
    scaled = [row for row in scaled if row["tested"] or row["waiting"]]
    scale_columns = {"tested": "Champions", "waiting": "Not yet tested", "scale": "Scale"}
    scale_columns |= {"paper_tested": "Paper: champions", "paper_scale": "Paper: scale"}
    scale_columns |= {"scale_p": "Fisher's p"}
    finding_columns = {"bits": "Bits", "a": "A", "b": "B", "measure": "Measure"}
    finding_columns |= {"paper_p": "Paper: p", "wins": "A wins", "p": "p"}
    return Section(
        "Beside the paper",
        [
            "The published numbers are those of Merrild, Rasmussen and Risi, “HyperNTM: Evolving "
            "Scalable Neural Turing Machines through HyperNEAT”. Counts are compared by Fisher's "
            "exact test. Generations of solved runs are compared by Welch's t test, a rough guide "
            "for values so skewed, but the only one that a mean and a deviation allow. All tests "
            "are two-tailed, and runs with changed settings get none. The paper names no pass "
            "mark, so its generalisation counts, above all in Table 2, may differ for that alone.",
            Table("paper-table-1", "Table 1: training.", build_rows(published.TRAINING), COLUMNS),
            Table(
                "paper-pooled",
                "Table 1, with each recipe pooled over 3, 5 and 9 bits.",
                list(_build_pooled_rows(exact)),
                {"recipe": "Recipe"} | SOLVED,
            ),
            Table("paper-table-2", "Table 2: transfer.", build_rows(published.TRANSFER), COLUMNS),
            Table(
                "paper-table-3", "Table 3: scaling to 1,000 bits.", scaled, NAMES | scale_columns
            ),
            Table(
                "paper-findings",
                "The paper's Mann-Whitney U tests, repeated. Where its p is small, it found A the "
                "better. “A wins” is the chance that a run of A beats a run of B here.",
                list(_build_finding_rows(exact)),
                finding_columns,
            ),
        ],
    )


def _match_groups(results: ReportData) -> Iterator[tuple[Key, Group]]:
    for recipe, chain in published.TRAINING | published.TRANSFER:
        expected = recipe, "copy", " -> ".join(map(str, chain))
        for group in filter(is_evolved, results.equivalent_groups):
            if (group["recipe"], group["task"], group["lineage"]) == expected:
                yield (recipe, chain), group


def _describe_changes(results: ReportData, group: Group) -> str:
    """The settings in which a group, or else one of its ancestors, differs from the recipe."""
    ancestry = results.list_ancestry(group.runs[0])
    for run in ancestry:
        recipe_settings = resolve(group["recipe"], bits=run["bits"]).model_dump(mode="json")
        defaults, settings = flatten_settings(recipe_settings), run["settings"]
        if changed := [k for k, v in settings.complete.items() if v != defaults.get(k, v)]:
            prefix = "" if run is ancestry[0] else f"at {run['bits']} bits: "
            return prefix + format_assignments(settings, changed)
    return "an ancestor is unknown" if ancestry[-1]["parent"] else ""


def _build_row(group: Group, paper: published.Published, changes: str) -> Row:
    measured = group.summary
    row = _get_labels(group, changes) | _compare_solved([group], [paper])
    row |= {key: measured[key] for key in ("generalise", "mean_generations", "sd_generations")}
    row |= {f"paper_{key}": value for key, value in paper._asdict().items()}
    row["generations_p"] = compute_welch_p(
        (measured["mean_generations"], measured["sd_generations"], measured["solved"]),
        (paper.mean_generations, paper.sd_generations, paper.solved),
    )
    return row | ({"solved_p": None, "generations_p": None} if changes else {})


def _compare_solved(groups: list[Group], papers: list[published.Published]) -> Row:
    solved, finished = sum(len(g.solved) for g in groups), sum(len(g.finished) for g in groups)
    paper_solved, paper_runs = sum(p.solved for p in papers), sum(p.runs for p in papers)
    return {
        "finished": finished,
        "no_result": sum(len(group.runs) for group in groups) - finished,
        "solved": solved,
        "paper_runs": paper_runs,
        "paper_solved": paper_solved,
        "solved_p": compute_fisher_p(solved, finished, paper_solved, paper_runs),
    }


def _build_pooled_rows(exact: Mapping[Key, Group]) -> Iterator[Row]:
    for recipe in dict.fromkeys(recipe for recipe, _ in published.TRAINING):
        keys = [(recipe, (bits,)) for bits in POOLED_SIZES]
        if all(key in exact for key in keys):
            papers = [published.TRAINING[key] for key in keys]
            yield {"recipe": recipe} | _compare_solved([exact[key] for key in keys], papers)


def _build_scaling_row(
    results: ReportData, group: Group, paper: tuple[int, int], changes: str
) -> Row:
    measured, (tested, scale) = count_scaling(results, group.solved, 1000), paper
    p = None if changes else compute_fisher_p(measured["scale"], measured["tested"], scale, tested)
    reference = {"paper_tested": tested, "paper_scale": scale, "scale_p": p}
    return _get_labels(group, changes) | measured | reference


def _build_finding_rows(exact: Mapping[Key, Group]) -> Iterator[Row]:
    for better, worse, measure, p in published.FINDINGS:
        if better in exact and worse in exact:
            a, b = exact[better], exact[worse]
            row = {"bits": a["bits"], "a": a.name, "b": b.name, "paper_p": p}
            row["measure"] = "training" if measure == "fitness" else measure
            yield row | compute_mann_whitney(a, b, measure)


def _get_labels(group: Group, changes: str) -> Row:
    return {"recipe": group["recipe"], "lineage": group["lineage"], "changes": changes}
