"""A circuit as JSON values, for genome files and checkpoints. Genes refer to signals by name."""

import json
from itertools import starmap
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr

from hyperntm.config.limits import MAX_BITS, MAX_CIRCUIT_CHANNELS
from hyperntm.encodings.cgp.circuit import (
    ARITY,
    BIAS,
    COMPARATOR,
    KIND,
    KIND_NAMES,
    MAX_WEIGHT,
    SOURCE,
    WEIGHT,
    Circuit,
    build_circuit,
    encode_reals,
    get_comparator,
    validate_interface,
)
from hyperntm.encodings.cgp.counts import MAX_COUNT_INPUTS, CountInput
from hyperntm.encodings.cgp.interface import ChannelGroup, TaskInterface, get_channel_names
from hyperntm.encodings.cgp.layout import SOURCE_LIMIT, Layout, build_layout
from hyperntm.encodings.cgp.shape import MachineShape
from hyperntm.tasks.checks import MAX_INPUT
from hyperntm.validation.errors import InputError, build_unknown_name_error
from hyperntm.validation.schema import Schema

_Weight = Annotated[StrictInt, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]


class _GroupEntry(Schema):
    name: StrictStr
    size: StrictInt = Field(ge=1, le=MAX_BITS)
    is_scalable: StrictBool = False
    real_indices: tuple[StrictInt, ...] = ()


class _GateEntry(Schema):
    kind: Literal["threshold", "parity", "multiplexer"]
    sources: tuple[StrictStr, StrictStr, StrictStr]
    weights: tuple[_Weight, _Weight, _Weight]
    bias: _Weight


class _ComparatorEntry(Schema):
    kind: Literal["comparator"]
    channel: StrictInt  # among all input channels
    threshold: StrictFloat = Field(ge=-MAX_INPUT, le=MAX_INPUT)


class _CountEntry(Schema):
    real_index: StrictInt
    first: StrictFloat = Field(ge=-MAX_INPUT, le=MAX_INPUT)
    step: StrictFloat = Field(gt=0, le=2 * MAX_INPUT)


class _CircuitDocument(Schema):
    inputs: list[_GroupEntry] = Field(max_length=MAX_CIRCUIT_CHANNELS)
    outputs: list[_GroupEntry] = Field(max_length=MAX_CIRCUIT_CHANNELS)
    is_one_hot: StrictBool
    count_inputs: tuple[_CountEntry, ...] = Field((), max_length=MAX_COUNT_INPUTS)
    shape: dict[str, StrictInt]
    neurons: dict[str, dict[str, Any]]


def dump_circuit(circuit: Circuit) -> dict[str, Any]:
    """The JSON values that `parse_circuit` reads."""
    interface, layout = circuit.interface, circuit.layout
    names = [signal.name for signal in layout.signals]

    def dump_groups(groups: tuple[ChannelGroup, ...]) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in group._asdict().items() if value or key == "name"}
            for group in groups
        ]

    def dump_gene(neuron: int, gene: list[int]) -> dict[str, Any]:
        if gene[KIND] == COMPARATOR:
            channel, threshold = get_comparator(circuit, neuron)
            return {"kind": "comparator", "channel": channel, "threshold": threshold}
        return {
            "kind": KIND_NAMES[gene[KIND]],
            "sources": [names[source] for source in gene[SOURCE:WEIGHT]],
            "weights": gene[WEIGHT:BIAS],
            "bias": gene[BIAS],
        }

    counts = [count._asdict() for count in interface.count_inputs]
    genes = starmap(dump_gene, enumerate(circuit.genes.tolist()))
    return {
        "inputs": dump_groups(interface.inputs),
        "outputs": dump_groups(interface.outputs),
        "is_one_hot": interface.is_one_hot,
        **({"count_inputs": counts} if counts else {}),
        "shape": circuit.shape._asdict(),
        "neurons": dict(zip(names[layout.topology.first_neuron :], genes, strict=True)),
    }


def parse_circuit(values: Any) -> Circuit:
    """Build a circuit from untrusted JSON values.

    Raises:
        InputError: Naming the first invalid field, or neuron and value.
    """
    document = _CircuitDocument.parse(values)
    inputs, outputs = (
        tuple(ChannelGroup(**dict(group)) for group in groups)
        for groups in (document.inputs, document.outputs)
    )
    counts = tuple(CountInput(**dict(entry)) for entry in document.count_inputs)
    interface = TaskInterface(inputs, outputs, document.is_one_hot, counts)
    validate_interface(interface)
    _check_keys("shape field", document.shape, MachineShape._fields)
    layout = build_layout(interface, MachineShape(**document.shape))
    indices = {signal.name: index for index, signal in enumerate(layout.signals)}
    names = list(indices)[layout.topology.first_neuron :]
    _check_keys("neuron", document.neurons, names)
    rows = []
    for name in names:
        try:
            rows.append(_parse_gene(layout, indices, indices[name], document.neurons[name]))
        except InputError as error:
            raise InputError(f"neuron {name!r}: {error}") from None
    return build_circuit(interface, layout.shape, rows)


def encode_circuit(circuit: Circuit) -> np.ndarray:
    """The circuit as a uint8 array of JSON, which can be decoded without its task."""
    return np.frombuffer(json.dumps(dump_circuit(circuit)).encode(), np.uint8)


def decode_circuit(array: np.ndarray) -> Circuit:
    """The inverse of `encode_circuit`. Raises `ValueError` for an array that is not valid."""
    try:
        return parse_circuit(json.loads(array.tobytes()))
    except (RecursionError, ValueError) as error:
        raise ValueError(f"expected a circuit in JSON: {error}") from None


def _check_keys(label: str, table: dict[str, Any], expected: tuple[str, ...] | list[str]) -> None:
    if unknown := sorted(table.keys() - set(expected)):
        raise build_unknown_name_error(label, unknown[0], expected[:100])
    for key in expected:
        if key not in table:
            raise InputError(f"{label} {key!r} is missing")


def _parse_gene(layout: Layout, indices: dict[str, int], signal: int, values: Any) -> list[int]:
    if signal < layout.topology.first_hidden:
        comparator, channels = _ComparatorEntry.parse(values), layout.interface.real_channels
        if comparator.channel not in channels:
            name = get_channel_names(layout.interface.inputs)[channels[0]]
            raise InputError(
                f"channel {comparator.channel} is not real-valued, as {channels[0]} ({name!r}) is"
            )
        code = int(encode_reals(comparator.threshold))
        return [COMPARATOR, channels.index(comparator.channel), *[0] * (2 * ARITY - 1), code]
    gate = _GateEntry.parse(values)
    for source in gate.sources:
        if source not in indices:
            raise InputError(f"source {source!r:.60} does not exist")
        if indices[source] >= layout.topology.signals[signal, SOURCE_LIMIT]:
            raise InputError(f"source {source!r:.60} is a control, or is not computed earlier")
    sources = [indices[source] for source in gate.sources]
    return [KIND_NAMES.index(gate.kind), *sources, *gate.weights, gate.bias]
