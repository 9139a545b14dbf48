"""Weighted-sum equations for a network."""

from collections import defaultdict
from collections.abc import Iterator

from hyperntm.encodings.spec import ControllerSpec
from hyperntm.evaluation.explanation.equations import Equation, Explanation
from hyperntm.evaluation.graphs import DecodedNetwork
from hyperntm.tasks.base import make_names_unique

_NOTATION = "sigmoid(x) is 1 / (1 + exp(-4.9 * x)). The text rounds weights to 6 digits."


def explain_network(spec: ControllerSpec, network: DecodedNetwork) -> Explanation:
    layout, names = spec.layout, make_names_unique(network.names)
    links: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for source, target, weight in zip(*(array.tolist() for array in network[:3]), strict=True):
        if weight:
            links[target].append((source, weight))
    first_output = len(names) - layout.output_count
    writers = _map_memory_writers(spec, first_output)
    pending = list(range(first_output, first_output + layout.task_outputs))
    active_nodes, visited_ranges = set(pending), set[range]()
    while pending:
        node = pending.pop()
        needed = {source for source, _ in links[node]}
        if (nodes := writers.get(node)) and nodes not in visited_ranges:
            visited_ranges.add(nodes)
            needed.update(nodes)
        pending += needed - active_nodes
        active_nodes |= needed

    def build_equation(node: int) -> Equation:
        terms = [("*", weight, names[source]) for source, weight in links[node]]
        return Equation(names[node], ("sigmoid", ("+", float(network.bias[node]), *terms)))

    equations = [build_equation(n) for n in sorted(active_nodes) if n >= layout.input_count]
    removed_count = len(names) - layout.input_count - len(equations)
    return Explanation(equations, list(_describe_machine(spec, active_nodes)), removed_count)


def _map_memory_writers(spec: ControllerSpec, first_output: int) -> dict[int, range]:
    """For each input from the memory, the output nodes on which it depends. A read depends on
    every head of its tape."""
    layout, tapes = spec.layout, spec.memory.head_tapes
    writers: dict[int, range] = {}
    for head, tape in enumerate(tapes):
        start = first_output + layout.task_outputs + tapes.index(tape) * layout.head_stride
        first_read = layout.task_inputs + head * layout.cell_width
        nodes = range(start, start + tapes.count(tape) * layout.head_stride)
        writers |= dict.fromkeys(range(first_read, first_read + layout.cell_width), nodes)
    register_count = spec.memory.register_count
    for index in range(register_count):
        value = first_output + layout.first_register_value + index
        value_and_gate = range(value, value + 2 * register_count, register_count)
        writers[layout.first_register_input + index] = value_and_gate
    return writers


def _describe_machine(spec: ControllerSpec, active_nodes: set[int]) -> Iterator[str]:
    layout, memory = spec.layout, spec.memory
    yield _NOTATION
    if not active_nodes.isdisjoint(range(layout.task_inputs, layout.first_register_input)):
        if memory.head_count > 1:
            heads = (f"head {head} is on tape {t}" for head, t in enumerate(memory.head_tapes))
            yield f"{', '.join(heads).capitalize()}."
        yield (
            "write blends the key into the head's cell."
            if memory.interpolates
            else "write stores the key in the head's cell if it is at least 0.5."
        )
        yield "Then a jump of at least 0.5 moves the head to the cell most similar to the key."
        yield "Then the largest of left, stay and right shifts it, and read is its cell next step."
    if not active_nodes.isdisjoint(range(layout.first_register_input, layout.input_count)):
        yield "A register starts as 0, and takes its value if its gate is at least 0.5."
