"""Reading bAbI v1.2 (Weston et al. 2015) from its archive or its directory."""

import hashlib
import logging
import re
import sys
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hyperntm.differentiable.problems.babi.story_files import (
    DATA_URL,
    FileIndex,
    StoryFile,
    read_story_files,
)
from hyperntm.differentiable.problems.babi.tokenizer import (
    ANSWER_PROMPT,
    SENTENCE_TERMINATORS,
    find_case_sensitive_words,
    tokenize_answer,
    tokenize_sentence,
)
from hyperntm.validation.errors import InputError

MAX_TOKENS = 6000  # the longest official story has under 2,000
MAX_LINE_LENGTH = 1000

# The line number, the sentence, and for a question its answer and supporting-fact ids.
_LINE = re.compile(
    rf"([0-9]{{1,9}}) +([^\t]*?([{SENTENCE_TERMINATORS}])[\"')\u201d]*) *"
    r"(?:\t *([^\t]*?) *(\t[\d\s]*)?)?"
)
_TRAILING_NUMBER = re.compile(r"[^\s,]\s+\d+$")
_warn_once = cache(logging.getLogger(__name__).warning)  # a run loads its data several times


class Story(NamedTuple):
    tokens: list[str]  # with an `ANSWER_PROMPT` for each answer word
    answers: list[str]  # one for each `ANSWER_PROMPT`


StoriesBySplit = dict[tuple[int, str], list[Story]]  # by task, and "train", "valid" or "test"


class ParsedFile(NamedTuple):
    stories: list[Story]
    initial_tokens: set[str]  # those that begin a sentence, in their original case
    other_tokens: set[str]


class Dataset(NamedTuple):
    files: StoriesBySplit
    substituted_files: list[str]  # such as "qa3_train", for each file of the fallback edition


def get_splits(edition: str) -> tuple[str, ...]:
    return ("train", "valid", "test") if "valid" in edition else ("train", "test")


def load_dataset(
    path: Path | None, tasks: Sequence[int], edition: str, fallback_edition: str | None = None
) -> Dataset:
    """The stories of `edition`, with any missing file read from `fallback_edition`.

    Raises:
        InputError: A file is missing, duplicated, unreadable or malformed.
    """
    index = read_story_files(path, tasks, {edition, fallback_edition or edition})
    selected, substituted_files = {}, []
    for task, split in ((task, split) for task in tasks for split in get_splits(edition)):
        if (edition, task, split) in index:
            selected[task, split] = _select_file(index[edition, task, split])
        elif fallback_edition and (fallback_edition, task, split) in index:
            file = selected[task, split] = _select_file(index[fallback_edition, task, split])
            substituted_files.append(f"qa{task}_{split}")
            _warn_once("%s has no %s: using %s", path, _get_glob(edition, task, split), file.name)
        else:
            raise InputError(f"{path} has no {_describe_missing(index, edition, task, split)}")
        if split == "train" and "valid" not in edition and (edition, task, "valid") in index:
            unused = index[edition, task, "valid"][0].name
            _warn_once("%s is not used: only the en-valid editions have validation files", unused)

    parsed = {key: parse_stories(*file) for key, file in selected.items()}
    if case_sensitive_words := find_case_sensitive_words(
        (token for file in parsed.values() for token in file.initial_tokens),
        (token for file in parsed.values() for token in file.other_tokens),
    ):
        parsed = {key: parse_stories(*file, case_sensitive_words) for key, file in selected.items()}
    for task in tasks:
        if len(parsed[task, "train"].stories) < 2:
            raise InputError(f"{selected[task, 'train'].name} has fewer than two stories")
    return Dataset({key: file.stories for key, file in parsed.items()}, substituted_files)


def compute_fingerprint(files: StoriesBySplit) -> str:
    """A hash of the parsed stories, independent of the archive format and file names."""
    # The text is part of run ids, so it is written out and does not follow the names of `Story`.
    entries = (
        f"{key!r}: [{', '.join(f'Story(tokens={t!r}, answers={a!r})' for t, a in stories)}]"
        for key, stories in files.items()
    )
    return hashlib.sha256(f"{{{', '.join(entries)}}}".encode()).hexdigest()[:16]


@lru_cache(60)  # an edition's files; a study parses each of them many times
def parse_stories(
    name: str, data: bytes, case_sensitive_words: frozenset[str] = frozenset()
) -> ParsedFile:
    """A file's stories, with every token in lower case except `case_sensitive_words`.

    Raises:
        InputError: The text is malformed or exceeds a limit. The message names the file and line.
    """

    @cache
    def normalize_case(token: str) -> str:
        return sys.intern(token if token.lower() in case_sensitive_words else token.lower())

    parsed = ParsedFile([], set(), set())
    stories, first_line_numbers = parsed.stories, []
    last_index, has_fact_ids, ambiguous_line_number = 0, False, 0
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        location = f"{name}, line {number}"
        if len(line) >= MAX_LINE_LENGTH:
            raise InputError(f"{location}: a line must have under {MAX_LINE_LENGTH:,} characters")
        if not (match := _LINE.fullmatch(line.strip())) or "\ufffd" in line:
            raise InputError(
                f"{location}: expected a number and a sentence, in UTF-8, with a tab before any "
                f"answer and another before its supporting-fact ids; got {line!r:.60}"
            )
        index, sentence, terminator, answer = int(match[1]), match[2], match[3], match[4] or ""
        if index not in (1, last_index + 1):
            raise InputError(f"{location}: sentence {index} follows sentence {last_index}")
        if (last_index := index) == 1:
            stories.append(Story([], []))
            first_line_numbers.append(number)
        story, tokens = stories[-1], tokenize_sentence(sentence)
        story.tokens.extend(map(normalize_case, tokens))
        answers = tokenize_answer(answer, story.tokens) if answer else []
        is_quotation = not answers and not sentence.endswith("?")
        if (terminator == "?") != bool(answers) and not is_quotation:
            raise InputError(f"{location}: a question takes '?', a tab and its answer")
        story.tokens.extend([ANSWER_PROMPT] * len(answers))
        story.answers.extend(map(normalize_case, answers))
        parsed.initial_tokens.add(tokens[0])
        parsed.other_tokens.update(tokens[1:], answers)
        if len(story.tokens) > MAX_TOKENS:
            raise InputError(f"{location}: the story has over {MAX_TOKENS} tokens")
        if match[5]:
            has_fact_ids = True
        elif _TRAILING_NUMBER.search(answer):
            raise InputError(
                f"{location}: {answer!r:.60} may end in supporting-fact ids; "
                "put a tab between the answer and its ids"
            )
        elif answer.isdecimal():
            ambiguous_line_number = ambiguous_line_number or number
    if has_fact_ids and ambiguous_line_number:
        raise InputError(
            f"{name}, line {ambiguous_line_number}: the number after the question is either its "
            "answer or its supporting-fact ids; give both, as the other questions do"
        )
    for number, story in zip(first_line_numbers, stories, strict=True):
        if not story.answers:
            raise InputError(f"{name}, line {number}: the story that starts here has no question")
    if not stories:
        raise InputError(f"{name} has no stories")
    return parsed


def _select_file(matches: list[StoryFile]) -> StoryFile:
    """The only match. An identical copy in another directory is no conflict."""
    first, *others = matches
    for other in others:
        is_sibling = PurePosixPath(other.name).parent == PurePosixPath(first.name).parent
        if is_sibling or other.data != first.data:
            raise InputError(f"{first.name} and {other.name} match one task and split; keep one")
    return first


def _get_glob(edition: str, task: int, split: str) -> str:
    return f"{edition}/qa{task}_{'' if 'valid' in edition else '*_'}{split}.txt"


def _describe_missing(index: FileIndex, edition: str, task: int, split: str) -> str:
    pattern = _get_glob(edition, task, split)
    if editions := sorted(key[0] for key in index if key[1:] == (task, split)):
        return (
            f"{pattern}, but has it in {', '.join(editions)}: set options.edition, or "
            "options.fallback_edition to substitute the missing files alone"
        )
    return f"{pattern}; the official archive is {DATA_URL}"
