"""One accuracy for genomes and trained models, against answers scored step by step."""

import numpy as np
import pytest

import hyperntm
from hyperntm.differentiable import recipes
from hyperntm.differentiable.accuracy import evaluate_model_accuracy
from hyperntm.differentiable.evaluation import Examiner
from hyperntm.differentiable.models.network import RecurrentNetwork
from hyperntm.differentiable.models.trained import TrainedModel
from hyperntm.differentiable.problems import create_problem
from hyperntm.evaluation import trace
from hyperntm.evaluation.accuracy import compute_baseline_accuracy, evaluate_accuracy
from hyperntm.tasks.registry import create_task

SAMPLE = {"length": 9, "seed": 3}
TASKS = [("copy", {"bits": 3}), ("bucket-sort", {})]


def evolve_briefly(task, **changes):
    settings = hyperntm.resolve("neat", task=task, generations=2, population=20, **changes)
    return hyperntm.evolve(settings).champion


def score_outputs(outputs, episode, task):
    outputs, targets = outputs[episode.mask], episode.targets[episode.mask]
    if task == "copy":
        return np.mean((outputs >= 0.5) == targets)
    return np.mean(outputs.argmax(1) == targets.argmax(1))


@pytest.mark.parametrize(("task", "size"), TASKS)
def test_a_genome_is_scored_by_its_answers(task, size):
    genome = evolve_briefly(task, **size)
    episode = trace(genome, **SAMPLE)
    expected = score_outputs(episode.outputs, episode, task)
    assert evaluate_accuracy(genome, episodes=1, **SAMPLE).fitness == pytest.approx(expected)
    assert hyperntm.evaluate(genome, episodes=1, **SAMPLE).fitness != pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "size", "scoring"), [(*TASKS[0], "bit"), (*TASKS[1], "bit"), (*TASKS[1], "accuracy")]
)
def test_a_model_is_scored_by_the_same_rule_on_the_same_episodes(task, size, scoring):
    settings = recipes.resolve(task=task, model="lstm", hidden=8, scoring=scoring, **size)
    network = RecurrentNetwork.from_settings(settings, create_problem(settings)[0])
    weights = network.create_weights(np.random.default_rng(0), 0.1)
    episode = trace(evolve_briefly(task, **size), **SAMPLE)
    inputs = episode.inputs.astype(np.float32)[:, None]
    logits = np.asarray(network.run_sequence(weights, inputs, np.array([len(inputs)])))[:, 0]
    if scoring == "bit":
        logits = logits[:, 1::2] - logits[:, ::2]
    expected = score_outputs(1 / (1 + np.exp(-logits)), episode, task)
    examiner = Examiner(TrainedModel(settings, weights, 0, 1))
    assert evaluate_model_accuracy(examiner, 1, **SAMPLE).fitness == pytest.approx(expected)


def test_an_interactive_task_has_no_accuracy():
    settings = hyperntm.resolve("t-maze-neat", generations=1, population=20)
    assert evaluate_accuracy(hyperntm.evolve(settings).champion) is None


@pytest.mark.parametrize(("task", "expected"), [("copy", 0.5), ("bucket-sort", 0.2)])
def test_a_constant_answer_is_right_by_chance_on_uniform_targets(task, expected):
    definition = create_task(hyperntm.resolve("neat", task=task))
    assert expected <= compute_baseline_accuracy(definition, length=50) < expected + 0.02
