"""The parts of a module that runs a circuit: its equations, and only the memory that they use."""

from collections.abc import Iterator

from hyperntm.encodings.cgp.circuit import Circuit, get_comparator
from hyperntm.encodings.cgp.layout import Role
from hyperntm.encodings.cgp.reduction import reduce_circuit
from hyperntm.evaluation.explanation.circuits import explain_circuit
from hyperntm.formats.python.runtime.circuit import Head, count_down
from hyperntm.formats.python.runtime.inputs import convert_to_bits
from hyperntm.formats.python.source import (
    ModuleParts,
    assign_identifiers,
    iterate_names,
    translate_expression,
)

type Statements = Iterator[str]


class CircuitTranslator:
    """Signals are indices into the layout's. A control that has no equation is 0."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, layout = circuit, circuit.layout
        self._signals, self._topology = layout.signals, layout.topology
        self._identifiers = assign_identifiers(signal.name for signal in layout.signals)
        indices = {signal.name: index for index, signal in enumerate(layout.signals)}
        self._expressions = {
            indices[equation.name]: equation.expression
            for equation in explain_circuit(circuit).equations
        }
        self._operands = {
            signal: [indices[name] for name in iterate_names(expression)]
            for signal, expression in self._expressions.items()
            if signal >= self._topology.first_hidden
        }
        self._read_signals = {signal for each in self._operands.values() for signal in each}
        active_nodes = reduce_circuit(circuit).active_nodes
        self._heads = {
            f"self.head_{index}": (tape, read, key)
            for index, (tape, read, key, node, _) in enumerate(self._topology.heads.tolist())
            if node in active_nodes
        }
        self._registers = [r for r in self._topology.registers.tolist() if r[0] in active_nodes]
        self._counters = self._select_counts("counter", self._topology.counters.tolist())
        self._countdowns = self._select_counts("countdown", self._topology.countdowns.tolist())

    def build_parts(self) -> ModuleParts:
        interface, width = self._circuit.interface, self._topology.vector_width
        outputs = range(self._topology.first_output, self._topology.first_control)
        updates = [*self._update_registers(), *self._update_counts(), *self._run_heads()]
        step_body = [
            f"is_set = convert_to_bits(inputs, real_channels={interface.real_channels})",
            *self._read_sources(),
            "",
            *map(self._assign_neuron, self._expressions),
            "",
            *updates,
            f"return {self._stack_signals(outputs)}.astype(float)",
        ]
        notes = ["Signals are NumPy Booleans, or vectors of them. Outputs are 0.0 or 1.0."]
        notes += ["The answer is the outputs' argmax."] * interface.is_one_hot
        definitions = [convert_to_bits, *[Head] * bool(self._heads)]
        definitions += [count_down] * bool(self._countdowns)
        constants = [f"WIDTH = {width}  # of a vector"] * any("WIDTH" in s for s in step_body)
        return ModuleParts(notes, [], constants, [*self._reset_memory()], step_body, definitions)

    def _select_counts(self, kind: str, rows: list[list[int]]) -> dict[str, tuple[int, int, int]]:
        """By attribute: the index, first signal and first control of each one that is read."""
        return {
            f"self.{kind}_{index}": (index, signal, control)
            for index, (signal, control, _) in enumerate(rows)
            if {signal, signal + 1} & self._read_signals
        }

    def _reset_memory(self) -> Statements:
        for tape in sorted({tape for tape, _, _ in self._heads.values()}):
            yield f"tape_{tape} = {{0: np.zeros({self._circuit.layout.cell_width}, bool)}}"
        yield from (f"{head} = Head(tape_{tape})" for head, (tape, _, _) in self._heads.items())
        for signal, _, _ in self._registers:
            is_vector = self._signals[signal].is_vector
            zero = f"np.zeros({self._topology.vector_width}, bool)" if is_vector else "np.False_"
            yield f"self.{self._get_identifier(signal)} = {zero}"
        yield from (f"{name} = 0" for name in self._counters | self._countdowns)

    def _read_sources(self) -> Statements:
        sources = {
            index: f"is_set[{self._format_slots(index, 0)}]"
            for index in self._read_signals
            if self._signals[index].role is Role.INPUT
        }
        for head, (_, read, _) in self._heads.items():
            origin_flag = read + self._topology.field_count
            for field in range(read, origin_flag):
                slots = self._format_slots(field, self._signals[read].slot)
                sources[field] = f"{head}.read()[{slots}]"
            sources[origin_flag] = f"np.equal({head}.position, 0)"
        for signal, _, _ in self._registers:
            sources[signal] = f"self.{self._get_identifier(signal)}"
        for name, (_, signal, _) in self._counters.items():
            sources |= {signal: f"np.arange(WIDTH) == {name}", signal + 1: f"np.equal({name}, 0)"}
        for name, (_, signal, _) in self._countdowns.items():
            sources |= {signal + count: f"np.equal({name}, {count})" for count in (0, 1)}
        for signal in sorted(sources.keys() & self._read_signals):
            yield f"{self._get_identifier(signal)} = {sources[signal]}"

    def _assign_neuron(self, signal: int) -> str:
        if self._signals[signal].role is Role.COMPARATOR:
            channel, threshold = get_comparator(self._circuit, signal - self._topology.first_neuron)
            value = f"inputs[{channel}] > {threshold!r}".replace("inf", "np.inf")
        else:
            value = translate_expression(self._expressions[signal], self._identifiers)
            reads_vector = any(self._signals[each].is_vector for each in self._operands[signal])
            if self._signals[signal].is_vector and not reads_vector:
                value = f"np.full(WIDTH, {value})"
        return f"{self._get_identifier(signal)} = {value}"

    def _update_registers(self) -> Statements:
        for signal, value, gate in self._registers:
            assignment = f"self.{self._get_identifier(signal)} = {self._get_value(value)}"
            yield from self._guard_statement(assignment, gate)

    def _update_counts(self) -> Statements:
        interface = self._circuit.interface
        for name, (_, _, up) in self._counters.items():
            yield f"{name} = ({name} + {self._subtract_controls(up, up + 1) or 0}) % WIDTH"
        for name, (index, _, decrement) in self._countdowns.items():
            real_index, first, step = interface.count_inputs[index]
            value = f"inputs[{interface.real_channels[real_index]}], {first!r}, {step!r}"
            yield f"{name} = count_down({name}, {value}, {self._get_value(decrement)})"

    def _run_heads(self) -> Statements:
        writes, moves, deferred_writes = list[str](), list[str](), list[str]()
        for head, (_, _, first_key) in self._heads.items():
            first_control = first_key + self._topology.field_count
            write, jump, left, right, defer, priority = range(first_control, first_control + 6)
            key = self._stack_signals(range(first_key, first_control))
            writes += self._guard_statement(f"{head}.write({key})", write, unless=defer)
            statement = f"{head}.jump({key}, priority={self._get_value(priority)})"
            moves += self._guard_statement(statement, jump)
            if offset := self._subtract_controls(right, left):
                moves.append(f"{head}.position += {offset}")
            deferred_writes += self._guard_statement(f"{head}.write({key})", write, defer)
        yield from (*writes, *moves, *deferred_writes)

    def _guard_statement(self, statement: str, *controls: int, unless: int = -1) -> list[str]:
        """`statement` under the condition that all `controls` are 1 and `unless` is 0."""
        if not set(controls) <= self._expressions.keys() or self._expressions.get(unless) == 1:
            return []
        terms = [self._get_identifier(control) for control in controls]
        terms += [f"not {self._get_identifier(unless)}"] * (unless in self._expressions)
        return [f"if {' and '.join(terms)}:", f"    {statement}"]

    def _subtract_controls(self, added: int, subtracted: int) -> str:
        terms = {"+": added, "-": subtracted}.items()
        signed = (f"{s} int({self._get_identifier(c)})" for s, c in terms if c in self._expressions)
        return " ".join(signed).removeprefix("+ ")

    def _stack_signals(self, signals: range) -> str:
        return f"np.hstack([{', '.join(map(self._get_value, signals))}])"

    def _get_value(self, neuron: int) -> str:
        if neuron in self._expressions:
            return self._get_identifier(neuron)
        return "np.zeros(WIDTH, bool)" if self._signals[neuron].is_vector else "False"

    def _get_identifier(self, signal: int) -> str:
        return self._identifiers[self._signals[signal].name]

    def _format_slots(self, signal: int, first_slot: int) -> str:
        start = self._signals[signal].slot - first_slot
        return f"{start} : {start} + WIDTH" if self._signals[signal].is_vector else str(start)
