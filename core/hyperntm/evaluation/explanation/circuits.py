"""Boolean equations for a circuit."""

from collections.abc import Iterator

from hyperntm.encodings.cgp.circuit import Circuit, get_comparator
from hyperntm.encodings.cgp.interface import get_channel_names
from hyperntm.encodings.cgp.layout import Layout, Role
from hyperntm.evaluation.explanation.equations import Equation, Explanation, Expression, format_name
from hyperntm.evaluation.explanation.formulas import find_formula
lazy from hyperntm.encodings.cgp.reduction import NeuronFunction, ReducedCircuit, reduce_circuit

_NOTATION = (
    "Signals are bits: ! is not, & is and, | is or, ^ is exclusive or, and c ? a : b is a if c "
    "else b. A control that has no equation is 0."
)
_CONTROL_DESCRIPTIONS = {
    Role.WRITE: "write stores a head's key in its cell. Cells start as 0.",
    Role.JUMP: "jump moves a head to the leftmost cell nearest its key in Hamming distance, among "
    "the origin and the written cells.",
    Role.PRIORITY: "priority makes a jump go to the greatest of those cells instead.",
    Role.LEFT: "left and right shift a head by one cell, after any write and jump; together they "
    "cancel.",
    Role.DEFER: "defer postpones a head's write until after its move.",
    Role.GATE: "A register starts as 0, and takes its value for the next step if its gate is 1.",
}


def explain_circuit(circuit: Circuit) -> Explanation:
    layout, reduced = circuit.layout, reduce_circuit(circuit)
    functions = {
        index: function
        for index, function in reduced.functions.items()
        if function.table or layout.signals[index].role is Role.OUTPUT
    }
    equations = [_build_equation(circuit, index, function) for index, function in functions.items()]
    legend = list(_describe_machine(layout, reduced._replace(functions=functions)))
    return Explanation(equations, legend, layout.neuron_count - len(equations))


def _build_equation(circuit: Circuit, index: int, function: NeuronFunction) -> Equation:
    signals = circuit.layout.signals
    name, role, _, is_vector = signals[index]
    if role is Role.COMPARATOR:
        channel, threshold = get_comparator(circuit, index - circuit.layout.topology.first_neuron)
        return Equation(
            name, (">", get_channel_names(circuit.interface.inputs)[channel], threshold)
        )
    sources = [None if source is None else signals[source] for source in function.sources]
    expression: Expression = find_formula(function.table, [s.name if s else "" for s in sources])
    if not is_vector and any(source and source.is_vector for source in sources):
        expression = ("any", expression)
    return Equation(name, expression, is_vector)


def _describe_machine(layout: Layout, reduced: ReducedCircuit) -> Iterator[str]:
    topology, signals = layout.topology, layout.signals
    read_indices = {s for f in reduced.functions.values() for s in f.sources if s is not None}
    shown = [signals[index] for index in sorted(read_indices | reduced.functions.keys())]
    roles = {Role.LEFT if signal.role is Role.RIGHT else signal.role for signal in shown}
    yield _NOTATION
    if layout.interface.is_one_hot:
        yield "The answer is the first output that is 1, or the first output if none is."
    if vectors := [format_name(signal.name) for signal in shown if signal.is_vector]:
        width = "any width" if layout.shape.is_scalable else f"width {topology.vector_width}"
        yield (
            f"Vectors of {width}: {', '.join(vectors)}. Operators apply to each element, and "
            "any() is 1 if an element is."
        )
        groups = layout.interface.inputs + layout.interface.outputs
        if not layout.shape.is_scalable and any(g.size > topology.vector_width for g in groups):
            yield "A vector that has the name of a wider channel group is its first channels."
    heads = [
        f"head {index} is on tape {tape}"
        for index, (tape, _, _, position_node, _) in enumerate(topology.heads.tolist())
        if position_node in reduced.active_nodes
    ]
    if heads:
        yield (
            f"{', '.join(heads).capitalize()}. A head starts at its tape's origin; its bits and "
            "vectors are those of its cell at the end of the previous step."
        )
    yield from (text for role, text in _CONTROL_DESCRIPTIONS.items() if role in roles)
    if Role.COUNTER in roles:
        yield (
            f"A counter starts at 0 and is read as a one-hot vector; up and down change it by 1 "
            f"modulo {topology.vector_width} for the next step."
        )
    names = get_channel_names(layout.interface.inputs)
    for index, (_, control, _) in enumerate(topology.countdowns.tolist()):
        if control in reduced.active_nodes:
            real_index, first, step = layout.interface.count_inputs[index]
            name = format_name(names[layout.interface.real_channels[real_index]])
            yield (
                f"Countdown {index} starts at 0. For the next step it loads 1 + round(({name} - "
                f"{first:g}) / {step:g}) if {name} is not 0, and else decrement lowers it by 1, "
                "down to 0."
            )
