"""Inspecting a genome: the controller that it decodes to, and its activity in one episode."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from hyperntm.config.limits import MAX_LENGTH
from hyperntm.encodings.base import Encoding
from hyperntm.encodings.cgp.circuit import Circuit
from hyperntm.encodings.registry import create_genome_encoding
from hyperntm.evaluation.graphs import DecodedNetwork, build_circuit_graph
from hyperntm.evaluation.sampling import EpisodeSample
from hyperntm.evaluation.traces import MAX_TRACE_VALUES, HeadTrace, TapeRecorder, Trace
from hyperntm.genome.base import BaseGenome
from hyperntm.genome.genome import Genome
from hyperntm.tasks.base import InteractiveTask, SupervisedTask, list_channel_names
from hyperntm.validation.errors import InputError
lazy from hyperntm.environments.registry import EnvironmentReference
lazy from hyperntm.evaluation.circuit_tracing import trace_circuit
lazy from hyperntm.evaluation.interactive import get_environment
lazy from hyperntm.evaluation.returns.champions import check_no_sizes, load_source, record_episode
lazy from hyperntm.rollout.stepping import NetworkStepper


def decode(genome: BaseGenome, bits: int | None = None) -> DecodedNetwork:
    """The controller of `genome`, at its own size or at `bits`."""
    encoding = create_genome_encoding(genome, bits)
    if not isinstance(encoding, Encoding):
        return build_circuit_graph(encoding.resize_circuit(genome))
    task, memory, layout = encoding.spec.task, encoding.spec.memory, encoding.spec.layout
    networks = encoding.decode_exactly(cast(Genome, genome))
    # A network lists its outputs first.
    neurons = np.roll(networks.neurons[0, : networks.sizes[0]], -layout.output_count)
    counts = (neurons["end"] - neurons["first"]).astype(np.int64)
    indices = np.arange(counts.sum()) + np.repeat(neurons["end"] - counts.cumsum(), counts)
    links = networks.links[0, indices]
    names = [
        *list_channel_names(task.inputs()),
        *memory.list_input_names(),
        *(f"hidden {index}" for index in range(len(neurons) - layout.output_count)),
        *(f"out {name}" for name in list_channel_names(task.outputs())),
        *memory.list_output_names(),
    ]
    return DecodedNetwork(
        links["source"].astype(np.int64),
        layout.input_count + np.repeat(np.arange(len(neurons)), counts),
        links["weight"].copy(),
        np.pad(neurons["bias"], (layout.input_count, 0)),
        names,
        encoding.get_node_coordinates(),
    )


def trace(
    genome: BaseGenome,
    bits: int | None = None,
    *,
    length: int | None = None,
    seed: int = 0,
    env: EnvironmentReference | None = None,
    options: Mapping[str, Any] | None = None,
) -> Trace:
    """The first episode of `evaluate`: without `length`, one of the longest usual length."""
    encoding, episode = create_genome_encoding(genome, bits), None
    if env is not None or genome.machine.spaces is not None:
        check_no_sizes(bits=bits, length=length)
        episode = record_episode(genome, load_source(genome, env, options), seed)
    if not isinstance(encoding, Encoding):
        if episode:
            return trace_circuit(encoding.resize_circuit(genome), episode)
        return _trace_test_episode(encoding.task, encoding.resize_circuit(genome), length, seed)
    spec, task, layout = encoding.spec, encoding.spec.task, encoding.spec.layout
    # Before any episode is generated. `plan_test` reports a length that is out of range.
    _check_trace_size(layout.output_count, min(length or 1, MAX_LENGTH))
    sample = EpisodeSample.plan_test(spec, 1, length, seed)
    if not episode and isinstance(task, SupervisedTask):
        episode = next(sample.generate_episodes(task))
    if episode and isinstance(task, SupervisedTask):  # as in a `StepTable`
        episode = episode._replace(inputs=episode.inputs.astype(np.float32))
    max_steps = len(episode.mask) if episode else cast(InteractiveTask, task).max_steps()
    _check_trace_size(layout.output_count, max_steps)
    spec.memory.check_capacity(max_steps)
    stepper = NetworkStepper(spec, encoding.decode_exactly(cast(Genome, genome)))
    rows: list[tuple[Any, ...]] = []
    recorders = [TapeRecorder() for _ in range(spec.memory.tape_count)]

    def record_step(inputs: np.ndarray) -> np.ndarray:
        stepper.step(inputs)
        state, outputs = stepper.state, stepper.outputs[:, 0].copy()
        memory_inputs = state.values[layout.task_inputs : layout.input_count, 0].copy()
        rows.append((inputs, outputs, memory_inputs, state.tapes.get_head_positions()))
        for tape, recorder in enumerate(recorders):
            recorder.record_step(*state.tapes.get_contents(tape))
        return outputs[: layout.task_outputs]

    if episode:
        for inputs in episode.inputs.astype(float):
            record_step(inputs)
        targets, mask = episode.targets.astype(float), episode.mask
    else:
        get_environment(spec).play(record_step, *sample.list_seeds()[0])
        targets, mask = np.zeros((len(rows), layout.task_outputs)), np.zeros(len(rows), bool)
    inputs, outputs, memory_inputs, positions = map(np.array, zip(*rows, strict=True))
    task_outputs, memory_outputs = np.split(outputs, [layout.task_outputs], axis=1)
    heads = [
        HeadTrace(
            tape,
            **spec.memory.get_head_channels(head, memory_inputs, memory_outputs),
            position=positions[:, head],
        )
        for head, tape in enumerate(spec.memory.head_tapes)
    ]
    register_rows = memory_inputs.T[layout.first_register_input - layout.task_inputs :, :, None]
    registers = dict(zip(spec.memory.list_register_names(), register_rows, strict=True))
    tapes = [recorder.build_trace() for recorder in recorders]
    return Trace.build(inputs, task_outputs, targets, mask, heads, registers, tapes)


def _trace_test_episode(
    task: SupervisedTask, circuit: Circuit, length: int | None, seed: int
) -> Trace:
    sample, slot_count = (
        EpisodeSample.plan_task_test(task, 1, length, seed),
        circuit.layout.slot_count,
    )
    _check_trace_size(slot_count, sample.max_length)  # before any episode is generated
    episode = next(sample.generate_episodes(task))
    _check_trace_size(slot_count, len(episode.mask))
    return trace_circuit(circuit, episode)


def _check_trace_size(values_per_step: int, steps: int) -> None:
    if steps * values_per_step > MAX_TRACE_VALUES:
        raise InputError(f"a trace holds at most {MAX_TRACE_VALUES:,} values; shorten it")
