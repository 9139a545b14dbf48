"""`hyperntm evaluate`, `export`, `trace` and `explain`. None of them opens the database."""

from pathlib import Path
from typing import Annotated, cast

from typer import Option

from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm_job.cli import options
from hyperntm_job.cli.files import check_writable, write_file
from hyperntm_job.cli.output import print_document, print_output, reserve_stdout
from hyperntm_job.cli.train import evaluate_model
from hyperntm_job.reporting.tabular import format_bits
from hyperntm_job.runtime.errors import prefix_errors
lazy from hyperntm.evaluation import decode, evaluate, explain, trace
lazy from hyperntm.evaluation.accuracy import evaluate_accuracy
lazy from hyperntm.evaluation.exact import Evaluation, ReturnEvaluation
lazy from hyperntm.formats import (
    networks,
    parse_sequences,
    read_file,
    to_json,
    to_python,
    to_sharpneat,
)
lazy from hyperntm.genome.base import BaseGenome
lazy from hyperntm.genome.genome import Genome
lazy from hyperntm.tasks.base import SupervisedTask
lazy from hyperntm.tasks.registry import create_task
lazy from hyperntm_job.champions.lookup import find_model, find_run
lazy from hyperntm_job.cli.genome_loading import BoundGenome, apply_overrides, load_genome
lazy from hyperntm_job.reporting.figures.style import render_figure
lazy from hyperntm_job.reporting.figures.trace import draw_trace
lazy from hyperntm_job.reporting.trace_data import serialize_trace
lazy from hyperntm_job.store import open_store

BitsOption = Annotated[
    int | None, Option("--bits", metavar="N", help="The size; the genome's own if unset.")
]
LengthOption = Annotated[
    int | None, Option("--length", metavar="L", help="Episode length; as in training if unset.")
]
SeedOption = Annotated[
    int | None, Option("--seed", metavar="S", help="The episodes' seed; 0 if unset.")
]
NetworkOption = Annotated[
    int | None,
    Option("--network", metavar="ID", help="The network in an XML file; the fittest if unset."),
]

MAX_ACCURACY_BITS = 1000  # above it, running the episodes a second time would be noticeable
SUFFIXES = {"json": ".json", "python": ".py", "sharpneat": ".xml", "dot": ".dot", "npz": ".npz"}


def evaluate_champion(
    name: options.GenomeArgument,
    bits: BitsOption = None,
    sequences: Annotated[
        Path | None, Option(metavar="FILE.json", help="Copy sequences; random ones if unset.")
    ] = None,
    episodes: Annotated[
        int | None, Option(metavar="N", help="Episode count; 100 if unset, 1,000 for a model.")
    ] = None,
    length: LengthOption = None,
    seed: SeedOption = None,
    task: options.TaskOption = None,
    env: options.EnvOption = None,
    assignments: options.SetOption = None,
    network: NetworkOption = None,
    data_path: options.DataOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Score a genome exactly, at any size, or test a trained model."""
    sample = options.parse_overrides(None, episodes=episodes, length=length, seed=seed)
    if model := find_model(name, open_store(store), data_path, task):
        named = {"env": env, "bits": bits, "sequences": sequences, "network": network}
        overrides = options.parse_overrides(assignments, length=sample.pop("length", None), **named)
        is_unfinished = bool((record := find_run(name, open_store(store))) and not record.result)
        evaluate_model(model, data_path, task, overrides, sample, as_json, is_unfinished)
        return
    if sequences is not None:
        if sample:
            raise InputError(f"--sequences gives the episodes, so omit --{min(sample)}")
        data = read_file(sequences)
        with prefix_errors(str(sequences)):
            sample = {"sequences": parse_sequences(data)}
    loaded = load_genome(name, store, task, env, network, bits, assignments)
    genome, source, task_differs, _ = loaded
    if sequences is not None:
        width = sample["sequences"][0].shape[1]
        if bits not in (None, width):
            raise InputError(f"{sequences} has vectors of {width} bits, but --bits is {bits}")
        genome = apply_overrides(genome, {"bits": width})

    fitness, scores = evaluation = evaluate(genome, **sample, env=source)
    document = _build_header(name, loaded._replace(genome=genome))
    result = {"task_differs": task_differs, "fitness": fitness, "per_sequence": scores.tolist()}
    text = f"Fitness {fitness:.6f} on {source.name if source else _describe_task(genome)}.\n"
    text += f"Episodes: {len(scores):,}, scoring from {scores.min():.6f} to {scores.max():.6f}."
    if sequences is None and not source and (accuracy := _get_accuracy(genome, evaluation, sample)):
        result["accuracy"] = accuracy.fitness
        text += f"\nAccuracy {accuracy.fitness:.6f}."
    if isinstance(evaluation, ReturnEvaluation):
        truncated = int(evaluation.truncated.sum())
        result |= {"terminated": len(scores) - truncated, "truncated": truncated}
        text += f"\n{len(scores) - truncated:,} terminated, and {truncated:,} were truncated."
    if source:
        document |= {"task": source.name, "bits": None}
    print_output(document | result, text, as_json)


def export_genome(
    name: options.GenomeArgument,
    kind: Annotated[
        str | None,
        Option("--format", metavar="|".join(SUFFIXES), help="From --out's extension if unset."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Standard output if unset.")] = None,
    bits: BitsOption = None,
    task: options.TaskOption = None,
    env: options.EnvOption = None,
    assignments: options.SetOption = None,
    network: NetworkOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Write a genome, or the controller that it decodes to, for other programs."""
    by_suffix = {suffix: kind for kind, suffix in SUFFIXES.items()}
    suffix = out.suffix.lower() if out else ""
    if not kind and suffix and suffix not in by_suffix:
        raise InputError(
            f"no export format has the extension {suffix!r}; "
            f"end --out in {', '.join(by_suffix)}, or give --format"
        )
    kind = kind.lower() if kind else by_suffix.get(suffix, "json")
    if kind not in SUFFIXES:
        raise build_unknown_name_error("format", kind, SUFFIXES)
    if out is not None:
        check_writable(out)
    elif kind == "npz" or (as_json and kind != "json"):
        raise InputError(f"this format needs an output file, as in --out champion{SUFFIXES[kind]}")
    with reserve_stdout():
        loaded = load_genome(name, store, task, env, network, bits, assignments)
        data = _serialize_genome(loaded.genome, kind, bits is not None)
    if out is None:
        print_document(data.decode())
    else:
        _save_output(out, data, kind, loaded.is_unfinished, as_json)


def trace_genome(
    name: options.GenomeArgument,
    bits: BitsOption = None,
    length: LengthOption = None,
    seed: SeedOption = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="A .png, .svg or .pdf figure, or .json data.")
    ] = Path("trace.png"),
    task: options.TaskOption = None,
    env: options.EnvOption = None,
    assignments: options.SetOption = None,
    network: NetworkOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Plot a controller's inputs, outputs and memory accesses in one episode."""
    kind = out.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf", "json"):
        raise InputError(f"--out must end in .png, .svg, .pdf or .json, which {out} does not")
    check_writable(out)
    genome, source, _, is_unfinished = load_genome(
        name, store, task, env, network, bits, assignments
    )

    episode = trace(genome, env=source, **options.parse_overrides(None, length=length, seed=seed))
    if kind == "json":
        data = serialize_trace(episode)
    else:
        data = render_figure(draw_trace(episode, genome, _describe_task(genome)), kind)
    _save_output(out, data, kind, is_unfinished, as_json)


def explain_genome(
    name: options.GenomeArgument,
    bits: BitsOption = None,
    task: options.TaskOption = None,
    env: options.EnvOption = None,
    assignments: options.SetOption = None,
    network: NetworkOption = None,
    store: options.StoreOption = None,
    db: options.DbOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print a controller as equations, without what cannot affect its outputs."""
    loaded = load_genome(name, store, task, env, network, bits, assignments)
    explanation = explain(loaded.genome)
    document = _build_header(name, loaded) | explanation.to_document()
    print_output(document, explanation.to_text(), as_json)


def _get_accuracy(genome: BaseGenome, evaluation: Evaluation, sample: dict) -> Evaluation | None:
    if genome.machine.scoring == "accuracy" and isinstance(
        create_task(genome.machine), SupervisedTask
    ):
        return evaluation
    is_cheap = (_get_bits(genome) or 0) <= MAX_ACCURACY_BITS
    return evaluate_accuracy(genome, **sample) if is_cheap else None


def _build_header(name: str, loaded: BoundGenome) -> dict[str, object]:
    task, bits = loaded.genome.machine.task, _get_bits(loaded.genome)
    return {"genome": name, "task": task, "bits": bits, "unfinished": loaded.is_unfinished}


def _serialize_genome(genome: BaseGenome, kind: str, is_sized: bool) -> bytes:
    if kind in ("json", "sharpneat"):
        return (to_json if kind == "json" else to_sharpneat)(genome).encode()
    if kind == "python":
        return to_python(genome).encode()
    if kind == "dot" and genome.machine.encoding == "hyperneat" and not is_sized:
        return networks.cppn_to_dot(cast(Genome, genome)).encode()

    if kind == "dot":
        return networks.network_to_dot(decode(genome)).encode()
    return networks.network_to_npz(decode(genome), genome.machine.replace(bits=_get_bits(genome)))


def _get_bits(genome: BaseGenome) -> int | None:
    return getattr(create_task(genome.machine), "bits", None)


def _describe_task(genome: BaseGenome) -> str:
    bits = _get_bits(genome)
    return genome.machine.task + (f" at {format_bits(bits)}" if bits else "")


def _save_output(out: Path, data: bytes, kind: str, is_unfinished: bool, as_json: bool) -> None:
    write_file(out, data)
    document = {"file": out, "format": kind, "unfinished": is_unfinished}
    print_output(document, f"Wrote {out}.", as_json)
