"""Every kind of task, tape and substrate, in the kernels and in the reference implementation."""

from pathlib import Path

import numpy as np
import pytest

from hyperntm import Evolution, Genome, evaluate, evolve, resolve
from hyperntm.compiled.arrays import SINGLE
from hyperntm.encodings.registry import create_encoding
from hyperntm.encodings.spec import ControllerSpec
from hyperntm.evaluation import decode, trace
from hyperntm.evaluation.episodes import create_evaluator
from hyperntm.evaluation.sampling import EpisodeSample, RandomStream
from hyperntm.genome.batch import GenomeBatch
from hyperntm.rollout.controller import RolloutState
from hyperntm.tasks.base import SupervisedTask
from hyperntm.tasks.environment import Environment
from support import reference_impl

TAPES = [
    {"write_mode": "interpolate", "blank": 0.5, "jump_threshold": 0, "spare_cell": False},
    {"write_mode": "interpolate", "jump_threshold": 0.6, "spare_cell": True, "cell_width": 3},
    {"write_mode": "overwrite", "jump_threshold": 0.8, "spare_cell": True, "cell_width": 1},
]
COUNTS = [
    (0, 1, 0),
    (0, 1, 3),
    (1, 1, 1),
    (2, 1, 0),
    (2, 2, 0),
    (5, 2, 2),
]  # heads, tapes, registers
ONE_HOT_TASKS = {"autoencode"}
CUE = f"{Path(__file__).parents[3]}/examples/cue.py:Cue"


def sample_genome(recipe, seed, **settings):
    machine = resolve(recipe, **settings).machine
    rng, (inputs, outputs) = np.random.default_rng(seed), create_encoding(machine).genome_shape
    *targets, hidden = range(1 + inputs, 2 + inputs + outputs)
    ends = [(s, t) for s in range(1 + inputs) for t in (*targets, hidden)]
    ends += [(hidden, target) for target in targets]
    links = [(*pair, rng.normal()) for pair in ends]
    return Genome.build(machine, inputs, outputs, {hidden: 0}, links)


def build_layered_controller(genome):
    """A CPPN's controller, in which each layer is linked from all those before it."""
    spec, cppn = ControllerSpec(genome.machine), reference_impl.network(genome)
    points = decode(genome).positions
    inputs, outputs = spec.layout.input_count, spec.layout.output_count
    neurons = []
    for target in points[inputs:]:
        queries = [
            cppn([*source, *target]) for source in points[:-outputs] if source[2] > target[2]
        ]
        bias = cppn([0, 0, 0, *target])[1]
        weights = [reference_impl.rescale(weight) * (leo >= 0) for weight, _, leo in queries]
        neurons.append((weights, reference_impl.rescale(bias) * (abs(bias) > 0.2)))

    def activate(values):
        for weights, bias in neurons:
            values = [
                *values,
                reference_impl.sigmoid(np.dot(weights, values[: len(weights)]) + bias),
            ]
        return values[-outputs:]

    return activate


class ReferencePolicy:
    def __init__(self, genome):
        self.layout = ControllerSpec(genome.machine).layout
        is_direct = genome.machine.encoding == "direct"
        self.activate = (reference_impl.network if is_direct else build_layered_controller)(genome)
        self.memory = reference_impl.Memory(genome.machine, self.layout.cell_width)

    def __call__(self, inputs):
        outputs = self.activate([*map(float, inputs), *self.memory.inputs])
        self.memory.step(outputs[self.layout.task_outputs :])
        return outputs[: self.layout.task_outputs]


def compute_reference_scores(genome, episodes):
    task = (spec := ControllerSpec(genome.machine)).task
    sample = EpisodeSample.plan_test(spec, episodes, None, 0)
    if not isinstance(task, SupervisedTask):
        return [
            Environment(task).play(ReferencePolicy(genome), *seed) for seed in sample.list_seeds()
        ]
    scores = []
    for inputs, targets, mask in sample.generate_episodes(task):
        outputs = map(ReferencePolicy(genome), inputs.astype(np.float32))
        step_scores = [
            reference_impl.score_step(genome.machine.scoring, *pair, task.name in ONE_HOT_TASKS)
            for pair in zip(outputs, targets, strict=True)
        ]
        scores.append(np.mean(step_scores, where=mask))
    return scores


def compute_float32_scores(genome, episodes):
    spec = (encoding := create_encoding(genome.machine)).spec
    decoder = encoding.create_decoder(SINGLE, 1, len(genome.genes))
    networks = decoder.decode(GenomeBatch.concatenate(genome.genes))
    sample = EpisodeSample.plan_test(spec, episodes, None, 0)
    evaluator = create_evaluator(spec, sample, SINGLE, genome.machine.scoring)
    state = RolloutState.allocate(spec, SINGLE, networks, evaluator.max_steps)
    return evaluator.evaluate(networks, state, np.zeros(1, int)).per_episode[0]


@pytest.mark.parametrize("tape", range(len(TAPES)))
@pytest.mark.parametrize("task", ["repeat-copy", "associative-recall", "season"])
@pytest.mark.parametrize(
    "encoding",
    [{}, {"encoding": "hyperneat"}, {"encoding": "hyperneat", "hidden_layers": (3, 9)}],
    ids=["direct", "flat", "layered"],
)
def test_exact_scores(task, tape, encoding):
    genome = sample_genome("neat", tape, task=task, **TAPES[tape], **encoding)
    expected = compute_reference_scores(genome, 3)
    assert evaluate(genome, episodes=3).per_sequence == pytest.approx(expected, abs=1e-9)


def test_lanes_that_end_at_different_steps_do_not_disturb_each_other(maze_champion):
    """More episodes than lanes, in both precisions."""
    expected = compute_reference_scores(maze_champion, 19)
    assert len(set(expected)) > 1
    assert evaluate(maze_champion, episodes=19).per_sequence.tolist() == expected
    assert compute_float32_scores(maze_champion, 19).tolist() == expected


@pytest.mark.parametrize("counts", COUNTS, ids=str)
@pytest.mark.parametrize("tape", range(len(TAPES)))
@pytest.mark.parametrize(
    ("task", "scoring"), [("copy", "vector"), ("autoencode", "accuracy"), ("season", "bit")]
)
def test_heads_tapes_and_registers_at_both_precisions(task, scoring, tape, counts):
    """The supervised episodes differ in length, so their lanes begin at different steps."""
    settings = dict(zip(("heads", "tapes", "registers"), counts, strict=True)) | TAPES[tape]
    settings |= {"task": task, "scoring": scoring} | ({"bits": 3} if task == "copy" else {})
    genome, episodes = sample_genome("neat", tape, **settings), 3 if task == "season" else 18
    expected = compute_reference_scores(genome, episodes)
    assert evaluate(genome, episodes=episodes).per_sequence == pytest.approx(expected, abs=1e-9)
    # Float32 can decide a near-tie in a jump the other way, after which that episode diverges.
    assert np.median(abs(compute_float32_scores(genome, episodes) - expected)) < 1e-5


@pytest.mark.parametrize(("recipe", "selection"), [("neat", "lexicase"), ("hyperneat", "novelty")])
@pytest.mark.parametrize("task", [CUE, "season", "t-maze", "double-t-maze"], ids=lambda t: t[-13:])
def test_per_episode_selection_sees_the_reference_scores_of_an_interactive_task(
    task, recipe, selection
):
    """The shaped fitness tells apart even controllers that reach no goal."""
    machine = {"task": task, "heads": 3, "tapes": 2, "registers": 2, "cell_width": 2}
    search = {"parent_selection": selection, "population": 8, "species": 2, "episodes": 3}
    start = {"start": "random", "initial_links": 0.5, "weight_range": 2}
    settings = resolve(recipe, guide="task", **machine, **search, **start)
    with Evolution(settings) as evolution:
        state = evolution.begin()
        for _ in range(4):
            state, _ = evolution.step(state)
    encoding, population = create_encoding(settings.machine), state.population
    genomes = map(encoding.build_champion, map(population.members.genomes.get_genes, range(8)))
    seeds = EpisodeSample(3, 1, 1, False, (RandomStream.TRAINING, 0, 0)).list_seeds()
    environment = Environment(encoding.task)
    expected = np.array(
        [[environment.play(ReferencePolicy(g), *s, guided=True) for s in seeds] for g in genomes]
    )
    assert np.ptp(expected) > 0
    # Float32 can decide a near-tie the other way, after which that episode diverges.
    assert np.isclose(population.episode_scores, expected, atol=1e-4).mean() >= 0.8


@pytest.mark.parametrize("task", ["repeat-copy", "season"])
def test_a_layered_substrate_with_several_heads_and_registers(task):
    settings = {"encoding": "hyperneat", "hidden_layers": (3,), "cell_width": 2}
    genome = sample_genome("neat", 2, task=task, heads=3, tapes=2, registers=2, **settings)
    expected = compute_reference_scores(genome, 2)
    assert evaluate(genome, episodes=2).per_sequence == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("counts", COUNTS, ids=str)
def test_a_trace_has_every_head_register_and_cell(counts):
    settings = dict(zip(("heads", "tapes", "registers"), counts, strict=True)) | TAPES[1]
    genome = sample_genome("neat", 4, bits=2, **settings)
    traced, policy = trace(genome), ReferencePolicy(genome)
    for step, inputs in enumerate(traced.inputs):
        assert traced.outputs[step] == pytest.approx(policy(inputs))
        assert [head.position[step] for head in traced.heads] == policy.memory.positions
        rows = [*(head.read for head in traced.heads), *traced.registers.values()]
        assert [value for row in rows for value in row[step]] == pytest.approx(policy.memory.inputs)
        for (first, cells), tape in zip(traced.tapes, policy.memory.tapes, strict=True):
            positions = range(first, first + cells.shape[1])
            expected = np.array([tape.cells.get(p, [np.nan] * 3) for p in positions])
            assert cells[step] == pytest.approx(expected, nan_ok=True)
    assert traced.key.shape == (len(traced.inputs), 3 * bool(traced.heads))


def test_a_trace_of_a_large_tape_keeps_its_last_step(monkeypatch):
    genome = sample_genome("neat", 4, bits=2, heads=2, **TAPES[1])
    (expected,) = trace(genome).tapes
    monkeypatch.setattr("hyperntm.evaluation.traces.MAX_TAPE_HISTORY_VALUES", 30)
    (actual,) = trace(genome).tapes
    assert actual.first_position == expected.first_position
    assert np.array_equal(actual.cells, expected.cells[-1:])


@pytest.mark.parametrize("task", ["repeat-copy", "season", "double-t-maze"])
def test_a_trace_matches_the_reference(task):
    genome = sample_genome("neat", 1, task=task, **TAPES[1])
    traced = trace(genome, seed=3)
    assert traced.outputs == pytest.approx(
        np.array(list(map(ReferencePolicy(genome), traced.inputs)))
    )
    assert traced.mask.any() == (task == "repeat-copy")
    assert {len(part) for part in traced if isinstance(part, np.ndarray)} == {len(traced.inputs)}


@pytest.fixture
def maze_champion():
    settings = resolve(task="t-maze", generations=40, target=0.5, check=False)
    return evolve(settings).champion
