"""Tags and deletions: empty objects named `DIRECTORY/RUN_ID.HEX`, so one listing reads them all."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from hyperntm.validation.errors import InputError
from hyperntm_job.store import Store

MAX_TAG_BYTES = 100  # hexadecimal doubles it, and a file's name has at most 255


@dataclass(frozen=True)
class MarkerDirectory:
    """A set of (run id, text) pairs. Concurrent writers of different pairs cannot conflict."""

    name: str

    def list_pairs(self, store: Store, run_id: str | None = None) -> set[tuple[str, str]]:
        """The pairs of all runs, or of one."""
        pairs = set()
        for key in store.list_keys(f"{self.name}/{run_id}." if run_id else f"{self.name}/"):
            owner, _, digits = key.partition("/")[2].partition(".")
            with suppress(ValueError):  # another program's file
                if (text := bytes.fromhex(digits).decode()) and "\0" not in text:
                    pairs.add((owner, text))
        return pairs

    def list_texts(self, store: Store, run_id: str) -> list[str]:
        return sorted(text for _, text in self.list_pairs(store, run_id))

    def add(self, store: Store, run_id: str, text: str) -> None:
        store.put(self._get_key(run_id, text), b"")

    def remove(self, store: Store, run_id: str, text: str) -> None:
        store.delete(self._get_key(run_id, text))

    def _get_key(self, run_id: str, text: str) -> str:
        return f"{self.name}/{run_id}.{text.encode().hex()}"


TAGS = MarkerDirectory("tags")
# A random token for each removal. It tells a database to drop the run's rows, even if a run with
# the same id has been started since.
DELETIONS = MarkerDirectory("deletions")


def normalize_tag(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def parse_tag(text: str) -> str:
    """The normalized tag. Raises `InputError` if it is empty, too long or not one line of text."""
    tag = normalize_tag(text)
    if not tag or re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff]", tag):
        raise InputError(f"a tag is UTF-8 text without control characters, not {text!a:.60}")
    if (size := len(tag.encode())) > MAX_TAG_BYTES:
        raise InputError(f"the tag {tag!r:.30} has {size:,} bytes; the limit is {MAX_TAG_BYTES}")
    return tag
