"""bAbI: stories as episodes, in which a dash prompts each answer word."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from pydantic import model_validator

from hyperntm.differentiable.problems.babi.encoding import StoryEncoder
from hyperntm.differentiable.problems.babi.stories import StoriesBySplit, Story, get_splits
from hyperntm.differentiable.problems.babi.story_files import Edition
from hyperntm.differentiable.problems.babi.summary import PASS_THRESHOLD
from hyperntm.differentiable.problems.babi.tokenizer import ANSWER_PROMPT
from hyperntm.differentiable.problems.base import Episodes, Problem, Split, TrainingEpisode
from hyperntm.differentiable.settings import TrainingSettings
from hyperntm.validation.errors import InputError
from hyperntm.validation.schema import Schema

BABI_TASKS = {"babi": range(1, 21)} | {f"babi-{n}": range(n, n + 1) for n in range(1, 21)}
MAX_SYMBOLS = 10_000


class BabiOptions(Schema):
    edition: Edition = "en-10k"
    fallback_edition: Edition | None = None  # supplies the files that `edition` lacks
    substituted_files: str | None = None  # an output: the files read from `fallback_edition`

    @model_validator(mode="after")
    def _check_splits(self) -> Self:
        if self.fallback_edition and get_splits(self.fallback_edition) != get_splits(self.edition):
            raise ValueError(
                f"fallback_edition {self.fallback_edition!r} cannot complete {self.edition!r}: "
                "one has validation files, and the other has those stories in its training files"
            )
        return self


@dataclass
class BabiEpisode(TrainingEpisode):
    majority_answer: int  # the index of this task's most frequent answer word in training

    def count_errors(self, answers: np.ndarray) -> tuple[int, int]:
        """The number of questions with any incorrect word, and the question count."""
        target_mask = self.target_mask
        question_numbers = np.cumsum(target_mask & ~np.roll(target_mask, 1))
        is_wrong = target_mask & (answers != self.targets.argmax(2))[:, 0]
        return len(set(question_numbers[is_wrong])), int(question_numbers[-1])

    def sample_baseline_answers(self, rng: Generator) -> np.ndarray:
        return np.full((len(self.inputs), 1), self.majority_answer)


class BabiProblem(Problem):
    group_count = 1
    solved_threshold = PASS_THRESHOLD
    min_test_rows = 0

    def __init__(self, files: StoriesBySplit, settings: TrainingSettings) -> None:
        """Training stories, but no held-out ones, are cut to `settings.max_story_tokens`.

        Raises:
            InputError: The vocabulary exceeds `MAX_SYMBOLS`, the cut leaves no question, or
                `first_tasks` names a task that is not in `files`.
        """
        words = {w for file in files.values() for story in file for part in story for w in part}
        if len(words) > MAX_SYMBOLS:
            raise InputError(f"the stories have {len(words)} words; the limit is {MAX_SYMBOLS}")
        self.symbols = {word: index for index, word in enumerate(sorted(words))}
        self.encoder = StoryEncoder(self.symbols, settings.sentence_steps, settings.pause_steps)
        self.input_size, self.class_count = self.encoder.channel_count * len(words), len(words)
        # The (task, story) pairs of each split.
        self.splits: dict[str, list[tuple[int, Story]]]
        self.splits = {"train": [], "validation": [], "test": []}
        for (task, split), file in files.items():
            for index, story in enumerate(file):
                is_held_out = split == "train" and index % 10 == 1
                is_validation = split == "valid" or (is_held_out and (task, "valid") not in files)
                self.splits["validation" if is_validation else split].append((task, story))
        counts = Counter((task, w) for task, story in self.splits["train"] for w in story.answers)
        ascending = reversed(counts.most_common())  # so that each task's last entry is its mode
        self.majority_answers = {task: self.symbols[word] for (task, word), _ in ascending}
        if max_story_tokens := settings.max_story_tokens:
            cut = ((task, _cut_story(s, max_story_tokens)) for task, s in self.splits["train"])
            self.splits["train"] = [(task, story) for task, story in cut if story.answers]
            if lost := self.majority_answers.keys() - {task for task, _ in self.splits["train"]}:
                raise InputError(
                    f"max_story_tokens = {max_story_tokens} leaves task {min(lost)} no question"
                )
        self.first_tasks = _parse_tasks(settings.first_tasks, sorted(self.majority_answers))
        # Sorting by length minimises the padding in a batch.
        for stories in self.splits.values():
            stories.sort(key=lambda pair: self.encoder.count_steps(pair[1].tokens))

    def sample_batch(self, rng: Generator, lesson: int, size: int) -> list[TrainingEpisode]:
        """One length quartile of a uniform sample of `4 * size` training stories."""
        return self._encode_quartile(rng, rng.integers(len(self.splits["train"]), size=4 * size))

    def compute_story_probabilities(self, task_weights: Mapping[int, float]) -> np.ndarray:
        """A task's total is in proportion to its answer count times its weight, if it has one."""
        stories = self.splits["train"]
        story_counts, answer_counts = Counter(task for task, _ in stories), Counter[int]()
        for task, story in stories:
            answer_counts[task] += len(story.answers)
        tasks = (task for task, _ in stories)
        weights = [task_weights.get(t, 0) * answer_counts[t] / story_counts[t] for t in tasks]
        return np.array(weights) / sum(weights)

    def sample_weighted_batch(
        self, rng: Generator, probabilities: np.ndarray, size: int
    ) -> list[TrainingEpisode]:
        """As `sample_batch`, with the result of `compute_story_probabilities`."""
        return self._encode_quartile(rng, rng.choice(len(probabilities), 4 * size, p=probabilities))

    def encode_by_task(self, split: Split) -> dict[int, Episodes]:
        def encode_task(task: int) -> Episodes:
            return (self._encode_story(*pair) for pair in self.splits[split] if pair[0] == task)

        return {task: encode_task(task) for task in sorted(self.majority_answers)}

    def sample_held_out(self, split: Split, rng: Generator, lesson: int, count: int) -> Episodes:
        """The whole split; `count` is ignored."""
        return (self._encode_story(*pair) for pair in self.splits[split])

    def create_generalisation_tests(self, rng: Generator) -> dict[str, Episodes]:
        """Each task's test set, if several tasks are trained jointly."""
        tests = self.encode_by_task("test")
        return {f"babi-{task}": episodes for task, episodes in tests.items() if len(tests) > 1}

    def estimate_max_steps(self, lesson: int) -> int:
        return self.encoder.count_steps(self.splits["train"][-1][1].tokens)

    def _encode_quartile(self, rng: Generator, indices: np.ndarray) -> list[TrainingEpisode]:
        quartile = np.sort(indices).reshape(4, -1)[rng.choice(4)]
        return [self._encode_story(*self.splits["train"][index]) for index in quartile]

    def _encode_story(self, task: int, story: Story) -> TrainingEpisode:
        inputs, answer_steps = self.encoder.encode_tokens(story.tokens)
        targets = np.zeros((len(inputs), self.class_count), np.float32)
        targets[answer_steps, [self.symbols[word] for word in story.answers]] = 1
        return BabiEpisode(inputs, targets[:, None], self.majority_answers[task])


def _parse_tasks(text: str, tasks: list[int]) -> list[int]:
    names = text.replace(",", " ").split()
    if text and not (names and set(names) <= set(map(str, tasks))):
        raise InputError(f"first_tasks is {text!r}; expected numbers from {tasks}")
    return list(map(int, names))


def _cut_story(story: Story, max_tokens: int) -> Story:
    """The longest prefix of at most `max_tokens` tokens that ends with a complete answer."""
    tokens, end = story.tokens, min(max_tokens, len(story.tokens))
    while end and (tokens[end - 1] != ANSWER_PROMPT or tokens[end : end + 1] == [ANSWER_PROMPT]):
        end -= 1
    return Story(tokens[:end], story.answers[: tokens[:end].count(ANSWER_PROMPT)])
