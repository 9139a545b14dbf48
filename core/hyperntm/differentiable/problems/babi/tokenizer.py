"""Splitting bAbI's sentences and answers into tokens. Only whitespace is discarded."""

import re
from collections import defaultdict
from collections.abc import Iterable

ANSWER_PROMPT = "-"
LITERAL_DASH = " -"  # no token of the text contains a space, so this cannot collide with one
SENTENCE_TERMINATORS = ".?!\u0964\u0965\u3002"  # with the Devanagari dandas and the CJK full stop

_PUNCTUATION = SENTENCE_TERMINATORS + ',;:"()\u201c\u201d'
# Punctuation is a token of its own at either end of a word, and part of the word inside it.
_TOKEN = re.compile(rf"[^\s{_PUNCTUATION}](?:\S*[^\s{_PUNCTUATION}])?|\S")


def tokenize_sentence(sentence: str) -> list[str]:
    tokens = _TOKEN.findall(sentence)
    return [LITERAL_DASH if token == ANSWER_PROMPT else token for token in tokens]


def tokenize_answer(answer: str, story_tokens: list[str]) -> list[str]:
    """Commas delimit a list of words, unless the story has the answer as one word, as `1,000`."""
    if "," not in answer or answer in story_tokens or answer.lower() in story_tokens:
        return tokenize_sentence(answer)
    items = [tokenize_sentence(item) for item in answer.split(",")]
    if all(len(item) == 1 for item in items):
        return [token for (token,) in items]
    return tokenize_sentence(answer.replace(",", " , "))  # the commas delimit phrases


def find_case_sensitive_words(
    initial_tokens: Iterable[str], other_tokens: Iterable[str]
) -> frozenset[str]:
    """The lower-case form of each word whose spellings differ by more than an initial capital.

    `initial_tokens` begin a sentence. The official stories have "Cats are afraid" and "afraid of
    cats", which are one word, whereas "Where is Bill" and "Where is the bill" have two.
    """
    spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for position, tokens in ("initial", initial_tokens), ("other", other_tokens):
        for token in tokens:
            spellings[token.lower(), position].add(token)
            spellings[token.lower(), "suffix"].add(token[1:])
    return frozenset(word for (word, _), variants in spellings.items() if len(variants) > 1)
