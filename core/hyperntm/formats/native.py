"""The native JSON genome format, which docs/genomes.md describes."""

import json
from typing import Any, cast

from pydantic import PositiveInt, StrictFloat, StrictInt

from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.cgp.genome import CgpGenome
from hyperntm.encodings.cgp.serialization import dump_circuit, parse_circuit
from hyperntm.encodings.registry import NETWORK_ENCODINGS
from hyperntm.formats.files import load_json
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome, Link
from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm.validation.schema import Schema

FORMAT = "hyperntm-genome"
VERSION = 1  # of a network
CIRCUIT_VERSION = 2  # of a `cgp` genome, which releases that read only networks then refuse


class _Header(Schema):
    machine: MachineSettings


class _Network(_Header):
    inputs: PositiveInt
    outputs: PositiveInt
    hidden: dict[int, str]
    links: list[tuple[StrictInt, StrictInt, StrictFloat]]


def parse(data: bytes | str) -> BaseGenome:
    document = load_json(data, "a genome in JSON or SharpNEAT XML")
    if _pop_version(document, (VERSION, CIRCUIT_VERSION)) == CIRCUIT_VERSION:
        machine = _Header.parse({"machine": document.pop("machine", None)}).machine
        _check_version(machine, CIRCUIT_VERSION)
        return CgpGenome(machine, parse_circuit(document))
    network = _Network.parse(document)
    _check_version(network.machine, VERSION)
    if len(network.hidden) < len(document["hidden"]):
        raise InputError('hidden lists a node twice, under keys such as "10" and "010"')
    names = NETWORK_ENCODINGS[network.machine.encoding].functions
    for name in network.hidden.values():
        if name not in names:
            raise build_unknown_name_error("activation function", name, names)
    hidden = {node: names.index(name) for node, name in network.hidden.items()}
    return build_genome(network.machine, network.inputs, network.outputs, hidden, network.links)


def build_genome(
    machine: MachineSettings, inputs: int, outputs: int, hidden: dict[int, int], links: list[Link]
) -> Genome:
    """As `Genome.build`, after checking the shape that the encoding requires at every size."""
    _check_version(machine, VERSION)
    if (shape := NETWORK_ENCODINGS[machine.encoding].fixed_shape) and shape != (inputs, outputs):
        raise InputError(
            f"a CPPN has {shape[0]} inputs and {shape[1]} outputs, not {inputs} and {outputs}"
        )
    return Genome.build(machine, inputs, outputs, hidden, links)


def to_json(genome: BaseGenome) -> str:
    """One link or neuron a line. Equal genomes give equal text, which reads back exactly."""
    if isinstance(genome, CgpGenome):
        fields = build_header(genome.machine) | dump_circuit(genome.circuit)
        neurons = fields.pop("neurons").items()
        rows = [f"{json.dumps(name)}: {json.dumps(gene)}" for name, gene in neurons]
        return _format_document(fields, '"neurons": {', rows, "}")
    genome = cast(Genome, genome)
    names = NETWORK_ENCODINGS[genome.machine.encoding].functions
    fields = build_header(genome.machine) | {
        "inputs": genome.inputs,
        "outputs": genome.outputs,
        "hidden": {node: names[function] for node, function in genome.hidden.items()},
    }
    return _format_document(fields, '"links": [', [*map(json.dumps, genome.links)], "]")


def build_header(machine: MachineSettings) -> dict[str, Any]:
    values = machine.to_stored() | {"options": dict(sorted(machine.options.items()))}
    return {"format": FORMAT, "version": _get_version(machine), "machine": values}


def strip_header(document: Any) -> dict[str, Any]:
    """A network's `document` without its format and version. Raises as `_pop_version`."""
    _pop_version(document, (VERSION,))
    return dict(document)


def _pop_version(document: Any, versions: tuple[int, ...]) -> int:
    """Remove the format and the version from `document`, and return the version.

    Raises:
        InputError: The format is another, or the version is not among `versions`.
    """
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f'not a genome: the JSON lacks "format": "{FORMAT}"')
    if (version := document.pop("version", None)) not in versions:
        supported = " and ".join(map(str, versions))
        raise InputError(
            f"the genome's format version is {version!r:.20}, but this release reads {supported}"
        )
    return int(version)


def _get_version(machine: MachineSettings) -> int:
    return CIRCUIT_VERSION if machine.encoding == "cgp" else VERSION


def _check_version(machine: MachineSettings, version: int) -> None:
    if (expected := _get_version(machine)) != version:
        raise InputError(
            f"encoding = {machine.encoding!r} needs JSON of format version {expected}, "
            f"not {version}"
        )


def _format_document(fields: dict[str, Any], opening: str, rows: list[str], closing: str) -> str:
    lines = [f'  "{key}": {json.dumps(value)},' for key, value in fields.items()]
    body = ",\n".join(f"    {row}" for row in rows)
    return "\n".join(["{", *lines, f"  {opening}", body, f"  {closing}", "}", ""])
