"""The best champions: their genomes, their decoded controllers and their traces."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import inf
from typing import cast

from hyperntm.config.settings import PASS_THRESHOLD, MachineSettings
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.encodings.hyperneat.nodes import CPPN_INPUTS, CPPN_OUTPUTS, build_locality_seed
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError
from hyperntm_job.champions.lookup import find_genome
from hyperntm_job.reporting.figures.networks import draw_genome, draw_substrates
from hyperntm_job.reporting.figures.trace import draw_trace
from hyperntm_job.reporting.html.data import ReportData
from hyperntm_job.reporting.html.parts import FigurePart, Listing, Part, Section
from hyperntm_job.reporting.statistics.groups import Group, Run, is_generalising, partition
from hyperntm_job.reporting.tabular import format_bits, format_number
from hyperntm_job.runs.record import RunRecord
lazy from hyperntm.evaluation import decode, trace
lazy from hyperntm.evaluation.explanation.circuits import explain_circuit

MAX_CHAMPIONS = 6
MAX_TIES = 50  # whose sizes are read
MAX_DRAWN_BITS = 33
MAX_DRAWN_LINKS = 10_000


def build_champion_section(results: ReportData) -> Section:
    """For each task and recipe, the best finished run and the best unfinished one."""
    candidates = [
        (run, group)
        for group in results.evolved
        for run in group.runs
        if run["fitness"] is not None
    ]
    candidates.sort(key=lambda pair: pair[0]["status"] != "finished")
    partitions = partition(candidates, lambda pair: _get_category(pair[0])).values()
    best = [_select_best(results, part) for part in islice(partitions, MAX_CHAMPIONS)]
    parts: list[Part] = []
    if len(partitions) > MAX_CHAMPIONS:
        parts.append(f"These are the first {MAX_CHAMPIONS} of {len(partitions)} champions.")
    for number, (run, group) in enumerate(best, 1):
        parts.append(_describe_champion(results, run, group))
        mark = "" if run["status"] == "finished" else "Unfinished run. "
        try:
            genome = find_genome(run["run_id"], results.store).genome
            for part in _draw_champion(f"champion-{number}", genome):
                parts.append(part._replace(caption=mark + part.caption))
        except InputError as error:  # such as a task that is not loaded
            parts.append(f"It cannot be drawn: {error}.")
    if any(run["settings"].get("start") == "locality" for run, _ in best):
        parts.append(_draw_locality_seed())
    return Section("Champions", parts)


def _get_category(run: Run) -> tuple:
    return run["task"], run["recipe"], run["status"] == "finished"


def _select_best(results: ReportData, pairs: Sequence[tuple[Run, Group]]) -> tuple[Run, Group]:
    """Among equals, the smallest genome, which is the easiest to read."""

    def read_size(pair: tuple[Run, Group]) -> float:
        record = RunRecord.read(results.store, pair[0]["run_id"])
        return record.result.size if record and record.result else inf

    best_rank = max(_get_rank(results, run) for run, _ in pairs)
    tied = (pair for pair in pairs if _get_rank(results, pair[0]) == best_rank)
    return min(islice(tied, MAX_TIES), key=read_size)


def _draw_locality_seed() -> FigurePart:
    caption = "For comparison, the locality seed, which only links neurons with equal x and y."
    figure = draw_genome(build_locality_seed(MachineSettings()), CPPN_INPUTS + CPPN_OUTPUTS)
    return FigurePart("locality-seed", caption, figure)


def _get_rank(results: ReportData, run: Run) -> tuple:
    scores = results.scaling.get(run["run_id"], {})
    scales = any((score or 0) >= PASS_THRESHOLD for score in scores.values())
    size = (run["bits"] or 0) if run["solved"] else 0
    score = run["fitness"] if run["testing"] is None else run["testing"]
    return run["solved"], scales, is_generalising(run), size, score


def _describe_champion(results: ReportData, run: Run, group: Group) -> str:
    scores = {"training": run["fitness"], "testing": run["testing"]}
    scores["long episodes"] = run["generalisation"]
    for bits, score in sorted(results.scaling.get(run["run_id"], {}).items()):
        scores[f"at {bits:,} bits"] = score
    listing = ", ".join(f"{k} {format_number(v)}" for k, v in scores.items() if v is not None)
    size = f" at {format_bits(run['bits'])}" if run["bits"] else ""
    subject = f"of recipe {run['recipe']} on {run['task']}"
    identity = f"{run['run_id']} ({group.name})"
    if run["status"] != "finished":
        return (
            f"Unfinished: the best run {subject} that has no result is {identity}{size}, which is "
            f"{run['status']}. This is its best genome so far."
        )
    outcome = ", solved" if run["solved"] else ", unsolved" * group.has_target
    return f"The best run {subject} is {identity}{outcome}{size}. Its scores: {listing}."


def _draw_champion(name: str, genome: BaseGenome) -> Iterator[FigurePart | Listing]:
    own_bits = genome.machine.bits
    sizes = [own_bits]
    if genome.is_scalable and own_bits:
        sizes = [own_bits, 17] if own_bits <= 9 else [3, min(own_bits, MAX_DRAWN_BITS)]
    if isinstance(genome, Genome):
        yield from _draw_network(name, genome, sizes)
    else:
        equations, legend, _ = explain_circuit(cast(CgpGenome, genome).circuit)  # needs no task
        caption = "Its circuit as equations, without what cannot affect an output."
        text = "\n".join(equation.to_text() for equation in equations)
        yield Listing(f"{name}-equations", caption, text, [" ".join(legend)])
    for bits in sizes:
        caption = "The controller's trace on one episode"
        caption += "." if bits == own_bits else ", at a size that this run did not train at."
        title = genome.machine.task + (f" at {format_bits(bits)}" if bits else "")
        figure = draw_trace(trace(genome, bits), genome, title)
        yield FigurePart(f"{name}-trace-{bits}" if bits else f"{name}-trace", caption, figure)


def _draw_network(name: str, genome: Genome, sizes: list[int | None]) -> Iterator[FigurePart]:
    titles = {bits: format_bits(bits) if bits else "Controller" for bits in sizes}
    networks = {titles[bits]: decode(genome, bits) for bits in sizes}
    if genome.is_scalable:
        caption = "Its CPPN. A link's thickness follows its weight."
        yield FigurePart(f"{name}-cppn", caption, draw_genome(genome, CPPN_INPUTS + CPPN_OUTPUTS))
        if drawn := {k: n for k, n in networks.items() if len(n.weights) <= MAX_DRAWN_LINKS}:
            caption = "The links that this CPPN generates on the substrate."
            yield FigurePart(f"{name}-substrate", caption, draw_substrates(drawn))
    elif len(genome.genes) <= MAX_DRAWN_LINKS:
        names = networks[titles[genome.machine.bits]].names
        figure = draw_genome(genome, names[: genome.inputs] + names[-genome.outputs :])
        yield FigurePart(f"{name}-network", "Its directly encoded controller.", figure)
