"""From sections to one self-contained page, and to a file for each table and figure."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from hyperntm_job.reporting.figures.style import WIDTH, render_figure
from hyperntm_job.reporting.html import accuracy, champions, comparisons, outcomes, paper, training
from hyperntm_job.reporting.html.data import ReportData
from hyperntm_job.reporting.html.parts import FigurePart, FigureTabs, Section, Table
from hyperntm_job.reporting.html.tables import lay_out_table
from hyperntm_job.reporting.tabular import to_csv

SECTIONS: list[Callable[[ReportData], Section]] = [
    outcomes.build_evolution_section,
    outcomes.build_transfer_section,
    outcomes.build_scaling_section,
    training.build_model_section,
    comparisons.build_comparison_section,
    accuracy.build_accuracy_section,
    paper.build_paper_section,
    champions.build_champion_section,
    outcomes.build_run_section,
]
MEDIA_TYPES = {"svg": "image/svg+xml", "csv": "text/csv;charset=utf-8"}


class Report:
    def __init__(self, title: str, results: ReportData) -> None:
        self.title, self.results = title, results
        self.sections = []
        for title, parts in (build(results) for build in SECTIONS):
            if parts := [part for part in parts if not isinstance(part, Table) or part.rows]:
                self.sections.append(Section(title, parts))
        self._parts = [
            leaf
            for section in self.sections
            for part in section.parts
            for leaf in (part.tabs.values() if isinstance(part, FigureTabs) else [part])
        ]
        self.files = self.render_figures("svg") | {
            f"{part.name}.csv": to_csv(part.rows, list(part.rows[0])).encode()
            for part in self._parts
            if isinstance(part, Table)
        }

    def render_figures(self, kind: str) -> dict[str, bytes]:
        figures = (part for part in self._parts if isinstance(part, FigurePart))
        return {f"{part.name}.{kind}": render_figure(part.figure, kind) for part in figures}

    def render_html(self) -> str:
        templates = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
        page = templates.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
        html = page.render(
            title=self.title,
            overview=self._format_overview(),
            notices=self._list_notices(),
            sections=self.sections,
            version=version("hyperntm"),
            embed=self._to_data_url,
            full_width=WIDTH,
            lay_out_table=lay_out_table,
        )
        return html.lstrip()

    def _format_overview(self) -> str:
        samples = self.results.samples
        finished = [run for run in samples if run["status"] == "finished"]
        solved = sum(run["solved"] for run in finished)
        seconds = sum(run["search_cpu_seconds"] or 0 for run in finished)
        time = f"{seconds / 3600:,.2f} hours" if seconds > 3600 else f"{seconds:,.1f} seconds"
        return (
            f"Runs: {len(samples):,}, of which {solved:,} solved their task and "
            f"{len(finished) - solved:,} finished without a solution. Search took {time} of CPU."
        ) + " A search that ran under several budgets counts once." * (
            len(samples) < len(self.results.runs)
        )

    def _list_notices(self) -> Iterator[str]:
        counts = Counter(run["status"] for run in self.results.runs if run["status"] != "finished")
        if listing := ", ".join(f"{count:,} {status}" for status, count in counts.most_common()):
            yield (
                f"Some runs have no result: {listing}. They count as neither solved nor unsolved, "
                "and their curves and champions are marked as unfinished. Means and tests cover "
                "finished runs only, and are provisional, since solved runs finish first."
            )
        if stages := ", ".join(self.results.list_stages_without_runs()):
            yield f"These stages have not begun, or had no champion to begin from: {stages}."

    def _to_data_url(self, name: str) -> str:
        media_type = MEDIA_TYPES[name.rpartition(".")[2]]
        return f"data:{media_type};base64,{b64encode(self.files[name]).decode()}"
