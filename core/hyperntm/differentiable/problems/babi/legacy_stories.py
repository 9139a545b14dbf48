"""bAbI as release 0.1.0 read it, for the models and runs whose `task_hash` is of those stories.

That release discarded digits, inner punctuation and stories without a question, read `en` where a
file was missing, and read the last of two matching files. New runs never use this module.
"""

import logging
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hyperntm.differentiable.problems.babi.stories import StoriesBySplit, Story, compute_fingerprint
from hyperntm.differentiable.problems.babi.story_files import read_story_files

_LINE = re.compile(r"([0-9]{1,9}) +([^\t]*?[.?]) *(?:\t *([^\t]*?) *(?:\t[\d\s]*)?)?")
_TOKEN = re.compile(r"[^\W\d]+|[.?]")
_warn_once = cache(logging.getLogger(__name__).warning)


def find_legacy_stories(
    path: Path | None, tasks: Sequence[int], edition: str, task_hash: str
) -> StoriesBySplit | None:
    """The stories under `path` whose fingerprint is `task_hash`, or None."""
    index = read_story_files(path, tasks, {edition, "en"})
    keys = [(task, split) for task in tasks for split in ("train", "test")]
    parse_stories = cache(_parse_legacy_stories)
    # `path` may hold files that were missing when the model was trained.
    for missing_splits in (), ("train",), ("test",), ("train", "test"):
        sources = {
            key: "en" if key[1] in missing_splits or (edition, *key) not in index else edition
            for key in keys
        }
        if any((source, *key) not in index for key, source in sources.items()):
            continue
        files = {key: parse_stories(index[sources[key], *key][-1].data) for key in keys}
        if compute_fingerprint(files) == task_hash:
            names = [index["en", *key][-1].name for key in keys if sources[key] != edition]
            if names:
                _warn_once("this run was set up on %s instead of %s", ", ".join(names), edition)
            else:
                _warn_once(
                    "this run was set up on the stories as release 0.1.0 read them, without "
                    "digits, punctuation or case; train again to use the whole text"
                )
            return files
    return None


def _parse_legacy_stories(data: bytes) -> list[Story]:
    """Nothing is validated here, because the caller compares the fingerprint."""
    stories: list[Story] = []
    for line in data.decode("utf-8-sig", "replace").lower().splitlines():
        if len(line) < 1000 and (match := _LINE.fullmatch(line.strip())):
            if int(match[1]) == 1 or not stories:
                stories.append(Story([], []))
            answers = _TOKEN.findall(match[3] or "")
            stories[-1].tokens.extend(_TOKEN.findall(match[2]) + ["-"] * len(answers))
            stories[-1].answers.extend(answers)
    return [story for story in stories if story.answers]
