"""The parts of a module that runs a network: as equations, or as packed arrays if it is large."""

import base64
import zlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hyperntm.encodings.spec import ControllerSpec
from hyperntm.evaluation.explanation.networks import explain_network
from hyperntm.evaluation.graphs import DecodedNetwork
from hyperntm.formats.python.runtime.network import Head, SparseNetwork, Tape, sigmoid
from hyperntm.formats.python.source import (
    ModuleParts,
    assign_identifiers,
    iterate_names,
    translate_expression,
)
from hyperntm.memory.spec import JUMP, RIGHT, WRITE
from hyperntm.tasks.base import make_names_unique

MAX_EQUATION_TERMS = 1000  # links and neurons

# From the index of a controller's output, or from a range of them, to source for its value.
type OutputFormatter = Callable[[int | range], str]


def translate_network(spec: ControllerSpec, network: DecodedNetwork) -> ModuleParts:
    if np.count_nonzero(network.weights) + len(network.bias) > MAX_EQUATION_TERMS:
        return _pack_network(spec, network)
    layout, names = spec.layout, make_names_unique(network.names)
    identifiers, equations = assign_identifiers(names), explain_network(spec, network).equations
    output_names = names[-layout.output_count :]

    def format_outputs(indices: int | range) -> str:
        if isinstance(indices, int):
            return identifiers[output_names[indices]]
        return f"np.array([{', '.join(map(format_outputs, indices))}])"

    used = {name for e in equations for name in (e.name, *iterate_names(e.expression))}
    heads = [h for h, key in enumerate(_list_keys(spec)) if output_names[key.start] in used]
    register_names = names[layout.first_register_input : layout.input_count]
    registers = [index for index, name in enumerate(register_names) if name in used]
    sources = [
        f"{array}[{index}]" for array, size in _list_input_arrays(spec) for index in range(size)
    ]
    statements = [
        *(f"{identifiers[n]} = {s}" for n, s in zip(names, sources, strict=False) if n in used),
        "",
        *(
            f"{identifiers[name]} = {translate_expression(expression, identifiers)}"
            for name, expression, _ in equations
        ),
    ]
    return _attach_memory(spec, statements, format_outputs, heads, registers)


def _pack_network(spec: ControllerSpec, network: DecodedNetwork) -> ModuleParts:
    first_output, memory = len(network.bias) - spec.layout.output_count, spec.memory

    def format_outputs(indices: int | range) -> str:
        if isinstance(indices, int):
            return f"nodes[{first_output + indices}]"
        return f"nodes[{first_output + indices.start}:{first_output + indices.stop}]"

    inputs = ", ".join(array for array, size in _list_input_arrays(spec) if size)
    statements = [f"nodes = NETWORK.compute_nodes(np.concatenate([{inputs}]))"]
    heads, registers = range(memory.head_count), range(memory.register_count)
    parts = _attach_memory(spec, statements, format_outputs, heads, registers)
    arrays = {
        "the differences between the sources of consecutive links": _encode_deltas(network.sources),
        "the same for their targets": _encode_deltas(network.targets),
        "their weights": network.weights.astype("<f8"),
        "each node's bias": network.bias.astype("<f8"),
    }
    lines = [
        f"    # {description}\n    {base64.b64encode(zlib.compress(array.tobytes()))!r},\n"
        for description, array in arrays.items()
    ]
    arguments = f"{spec.layout.input_count}, {_measure_depth(network)}, [\n{''.join(lines)}]"
    return parts._replace(
        imports=["base64", "zlib"],
        definitions=[*parts.definitions, SparseNetwork],
        data=f"NETWORK = SparseNetwork({arguments})\n",
    )


def _attach_memory(
    spec: ControllerSpec,
    statements: list[str],
    format_outputs: OutputFormatter,
    heads: Iterable[int],
    registers: Iterable[int],
) -> ModuleParts:
    """Complete the `statements` that compute the controller, with these heads and registers."""
    memory, layout, keys = spec.memory, spec.layout, _list_keys(spec)
    tapes = {head: memory.head_tapes[head] for head in heads}
    reset_body = [
        f"tape_{tape} = Tape(width={memory.cell_width}, blank={memory.blank!r}, "
        f"interpolates={memory.interpolates}, jump_threshold={memory.jump_threshold!r}, "
        f"spare_cell={memory.has_spare_cell})"
        for tape in sorted(set(tapes.values()))
    ]
    reset_body += [f"self.head_{head} = Head(tape_{tape})" for head, tape in tapes.items()]
    if registers:
        reset_body.append(f"self.registers = np.zeros({memory.register_count})")

    def update_memory() -> Iterator[str]:
        for index in registers:
            value = format_outputs(layout.first_register_value + index)
            yield f"if {format_outputs(layout.first_register_gate + index)} >= 0.5:"
            yield f"    self.registers[{index}] = {value}"
        for head in tapes:
            strength = format_outputs(keys[head].stop + WRITE)
            yield f"self.head_{head}.write({strength}, {format_outputs(keys[head])})"
        for head in tapes:
            controls = (format_outputs(keys[head].stop + i) for i in range(JUMP, RIGHT + 1))
            yield f"self.head_{head}.move({', '.join(controls)})"

    result = f"return {format_outputs(range(layout.task_outputs))}"
    step_body = [*statements, "", *update_memory(), result]
    definitions = [sigmoid, *[Tape, Head] * bool(tapes)]
    return ModuleParts(["Outputs lie in [0, 1]."], [], [], reset_body, step_body, definitions)


def _list_input_arrays(spec: ControllerSpec) -> list[tuple[str, int]]:
    """The source and the size of each array of the controller's inputs, in order."""
    memory = spec.memory
    cells = [(f"self.head_{head}.cell", memory.cell_width) for head in range(memory.head_count)]
    return [("inputs", spec.layout.task_inputs), *cells, ("self.registers", memory.register_count)]


def _list_keys(spec: ControllerSpec) -> list[range]:
    """The outputs that form each head's key. Its controls follow them."""
    layout = spec.layout
    starts = range(layout.task_outputs, layout.first_register_value, layout.head_stride)
    return [range(start, start + layout.cell_width) for start in starts]


def _encode_deltas(indices: np.ndarray) -> np.ndarray:
    return np.diff(indices, prepend=0).astype("<i4")


def _measure_depth(network: DecodedNetwork) -> int:
    """The most neurons on a path."""
    is_reached, depth = np.ones(len(network.bias), bool), 0
    while is_reached.any():
        is_reached = np.bincount(network.targets, is_reached[network.sources], len(is_reached)) > 0
        depth += 1
    return depth
