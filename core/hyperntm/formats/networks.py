"""One-way exports for other tools: Graphviz drawings, and decoded controllers as arrays."""

import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from hyperntm.config.settings import MachineSettings
from hyperntm.encodings.hyperneat.nodes import CPPN_FUNCTIONS, CPPN_INPUTS, CPPN_OUTPUTS
from hyperntm.genome.genome import Genome, Link
from hyperntm.validation.errors import InputError
lazy from hyperntm.evaluation import DecodedNetwork

NPZ_VERSION = 1


def cppn_to_dot(genome: Genome) -> str:
    hidden = [CPPN_FUNCTIONS[function] for function in genome.hidden.values()]
    return _format_dot(["1", *CPPN_INPUTS, *CPPN_OUTPUTS, *hidden], genome.links)


def network_to_dot(network: DecodedNetwork) -> str:
    labels = [
        f"{name}\nbias {bias:.3g}" if bias else name
        for name, bias in zip(network.names, network.bias, strict=True)
    ]
    if network.kinds:
        pairs = zip(labels, network.kinds, strict=True)
        labels = [label if kind == "input" else f"{label}\n{kind}" for label, kind in pairs]
    return _format_dot(labels, zip(network.sources, network.targets, network.weights, strict=True))


def network_to_npz(network: DecodedNetwork, machine: MachineSettings) -> bytes:
    """Arrays that `numpy.load` opens without pickle. Raises `InputError` for a `cgp` machine."""
    if machine.encoding == "cgp":
        raise InputError("an .npz file cannot hold a cgp genome; export it as JSON")
    fields = network._asdict() | {"version": NPZ_VERSION, "machine": machine.model_dump_json()}
    arrays: dict[str, Any] = {k: np.asarray(v) for k, v in fields.items() if v is not None}
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def _format_dot(labels: Iterable[str], links: Iterable[Link]) -> str:
    lines = ["rankdir=LR", "node [shape=box, style=rounded]", "edge [fontsize=9]"]
    # JSON escapes quotes, backslashes and line breaks just as dot does.
    lines += [f"{n} [label={json.dumps(s, ensure_ascii=False)}]" for n, s in enumerate(labels)]
    for source, target, weight in links:
        colour = "#0072B2" if weight > 0 else "#D55E00" if weight < 0 else "#777777"
        lines.append(f'{source} -> {target} [label="{weight:.3g}", color="{colour}"]')
    return "digraph network {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"
