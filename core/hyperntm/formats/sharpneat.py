"""Parsing and serializing SharpNEAT 2's XML."""

import json
import logging
import math
from collections.abc import Callable
from xml.etree.ElementTree import (
    Element,
    ParseError,
    SubElement,
    TreeBuilder,
    XMLParser,
    fromstring,
    indent,
    tostring,
)

from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.nodes import CPPN_FUNCTIONS, CPPN_SHAPE
from hyperntm.formats import native
from hyperntm.formats.files import load_json
from hyperntm.genome.genome import Genome
from hyperntm.validation.errors import InputError

# SharpNEAT's names, in the order of our function numbers.
FUNCTIONS = {
    "hyperneat": ("BipolarSigmoid", "Linear", "Gaussian", "Sine"),
    "direct": ("SteepenedSigmoid",),
}
# SharpNEAT looks attributes up by name, so it never sees this one of <Network>.
MACHINE_ATTRIBUTE = "hyperntm"
MULTI_SPATIAL_SHAPE = (2, 28)  # inputs and outputs

log = logging.getLogger(__name__)


def parse_one(data: bytes | str, network: int | None, bits: int | None) -> Genome:
    networks, library = _parse_document(data)
    if network is None:
        return _parse_network(max(networks, key=_parse_fitness), library, bits)
    matches = [element for element in networks if _get_value(element, "id", int) == network]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} networks have id {network}")
    if matches:
        return _parse_network(matches[0], library, bits)
    ids = [element.attrib["id"] for element in networks]
    more = f" and {len(ids) - 10} more" if len(ids) > 10 else ""
    raise InputError(f"no network has id {network}; the file has {', '.join(ids[:10])}{more}")


def parse_all(data: bytes | str) -> list[Genome]:
    networks, library = _parse_document(data)
    return [_parse_network(element, library, None) for element in networks]


def to_sharpneat(genome: Genome) -> str:
    """One <Network>, which is how the paper's program saves a champion."""
    hidden = genome.hidden
    functions = dict(hidden)
    if genome.machine.encoding == "hyperneat":
        output_nodes = range(1 + genome.inputs, 1 + genome.inputs + genome.outputs)
        functions |= dict.fromkeys(output_nodes, CPPN_FUNCTIONS.index(genome.machine.cppn_output))
    kinds = ["bias"] + ["in"] * genome.inputs + ["out"] * genome.outputs + ["hid"] * len(hidden)
    network = Element("Network", id="0", birthGen="0", fitness="0")
    network.set(MACHINE_ATTRIBUTE, json.dumps(native.build_header(genome.machine)))
    nodes = SubElement(network, "Nodes")
    for node, kind in enumerate(kinds):
        SubElement(nodes, "Node", type=kind, id=str(node), fnId=str(functions.get(node, 0)))
    links = SubElement(network, "Connections")
    # In SharpNEAT, nodes and links take their ids from one counter.
    for link, (source, target, weight) in enumerate(genome.links, len(kinds)):
        SubElement(links, "Con", id=str(link), src=str(source), tgt=str(target), wght=repr(weight))
    indent(network)
    return tostring(network, encoding="unicode") + "\n"


class _DoctypeRejectingBuilder(TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise InputError("XML with a DTD or entities is refused; remove its <!DOCTYPE>")


def _parse_document(data: bytes | str) -> tuple[list[Element], dict[int, str]]:
    """A file's networks, and the names that it gives to function ids."""
    try:
        root = fromstring(data, XMLParser(target=_DoctypeRejectingBuilder()))
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:  # the last two: unsupported encodings
        raise InputError(f"not valid XML: {error}") from None
    if not (networks := list(root.iter("Network"))):
        raise InputError("not a SharpNEAT genome: the XML has no <Network>")
    library: dict[int, str] = {}
    for function in root.iter("Fn"):
        function_id, name = _get_value(function, "id", int), _get_value(function, "name", str)
        if library.setdefault(function_id, name) != name:
            raise InputError(
                f"fnId {function_id} is both {library[function_id]:.60} and {name:.60}"
            )
    return networks, library


def _parse_network(network: Element, library: dict[int, str], bits: int | None) -> Genome:
    ids: dict[str, list[int]] = {"bias": [], "in": [], "out": [], "hid": []}
    function_ids: dict[int, int] = {}
    for element in network.iter("Node"):
        node, kind = _get_value(element, "id", int), _get_value(element, "type", str)
        if kind not in ids:
            raise InputError(f"node {node} has type {kind!r:.60}; choose from {', '.join(ids)}")
        if node in function_ids:
            raise InputError(f"node {node} occurs twice")
        ids[kind].append(node)
        function_ids[node] = _get_value(element, "fnId", int) if "fnId" in element.attrib else 0
    if len(ids["bias"]) != 1:
        raise InputError(f"a network has one bias node, not {len(ids['bias'])}")
    inputs, outputs = len(ids["in"]), len(ids["out"])
    if MACHINE_ATTRIBUTE in network.attrib:
        document = load_json(network.attrib[MACHINE_ATTRIBUTE], "a machine in JSON")
        machine = MachineSettings.parse(native.strip_header(document).get("machine"))
    else:
        machine = _infer_copy_machine(inputs, outputs, bits)

    names = FUNCTIONS[machine.encoding]
    library = library or dict(enumerate(names))
    output_names = names[:1]
    if machine.encoding == "hyperneat":
        # SharpNEAT gives outputs fnId 0, which is Linear in its default CPPN library.
        is_linear = {library.get(function_ids[node]) for node in ids["out"]} == {"Linear"}
        machine = machine.replace(cppn_output="linear" if is_linear else "bipolar-sigmoid")
        output_names = ("Linear",) if is_linear else output_names
    for kind, allowed in (("out", output_names), ("hid", names)):
        for node in ids[kind]:
            name = library.get(function_ids[node], f"fnId {function_ids[node]}")
            if name not in allowed:
                raise InputError(f"node {node} uses {name:.60}, not {' or '.join(allowed)}")

    # Hidden nodes keep their ids where they can, so that errors name the file's own.
    fixed = [*ids["bias"], *sorted(ids["in"]), *sorted(ids["out"])]
    shift = max(0, len(fixed) - min(ids["hid"], default=len(fixed)))
    node_ids = {node: rank for rank, node in enumerate(fixed)} | {n: n + shift for n in ids["hid"]}
    hidden = {node_ids[node]: names.index(library[function_ids[node]]) for node in ids["hid"]}
    links = []
    for link in network.iter("Con"):
        source, target = _get_value(link, "src", int), _get_value(link, "tgt", int)
        if source not in node_ids or target not in node_ids:
            raise InputError(f"link {source} -> {target} names a node that does not exist")
        links.append((node_ids[source], node_ids[target], _get_value(link, "wght", float)))
    return native.build_genome(machine, inputs, outputs, hidden, links)


def _infer_copy_machine(inputs: int, outputs: int, bits: int | None) -> MachineSettings:
    """The machine that the paper's program would give a network of this shape."""
    if (inputs, outputs) == CPPN_SHAPE:
        return MachineSettings()
    if (inputs, outputs) == MULTI_SPATIAL_SHAPE:
        raise InputError(
            "2 inputs and 28 outputs make a CPPN for a multi-spatial substrate (MSS), which is not "
            "supported; a CPPN for this substrate has 6 inputs and 3 outputs"
        )
    if inputs < 4 or outputs != inputs + 3:
        raise InputError(
            f"{inputs} inputs and {outputs} outputs fit neither a CPPN (6 and 3) nor a "
            "controller for n bits and cells of width m (2 + n + m and n + m + 5)"
        )
    total_width = inputs - 2
    default = max(1, (total_width - 3 * (total_width % 2)) // 2)  # m is n, or n + 3
    bits = default if bits is None else bits
    if not 1 <= bits <= total_width // 2:
        raise InputError(
            f"this directly encoded controller fits {default}-bit vectors, not {bits}-bit ones; "
            "only CPPNs change size"
        )
    width = total_width - bits
    if bits != default:
        log.warning("reading this controller as %d bits with cells of width %d", bits, width)
    return MachineSettings.parse({"encoding": "direct", "bits": bits, "extra_width": width - bits})


def _parse_fitness(network: Element) -> float:
    fitness = _get_value(network, "fitness", float) if "fitness" in network.attrib else math.nan
    return -math.inf if math.isnan(fitness) else fitness


def _get_value[T](element: Element, name: str, kind: Callable[[str], T]) -> T:
    if name not in element.attrib:
        raise InputError(f"a <{element.tag}> has no {name}")
    try:
        return kind(element.attrib[name])
    except ValueError:
        expected = "an integer" if kind is int else "a number such as -0.25"
        actual = element.attrib[name]
        raise InputError(f"a <{element.tag}> has {name}={actual!r:.60}, not {expected}") from None
