"""The interface of a store."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

from hyperntm.validation.errors import InputError

# No part starts with a dot, so no key escapes the store or names a temporary file.
KEY_REGEX = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


class Store(ABC):
    """Bytes under keys such as `runs/ID/spec.json`. Every write is atomic.

    Every method raises `TransientError` if a retry may help, and `InputError` if it cannot.
    No key may also be the directory of another: MinIO would hide the second.
    """

    url: str  # opens the same store from any working directory
    root: Path | None = None  # its directory, if it is in the file system

    def get_identity(self) -> str:
        """A string that differs between any two stores, even at equal URLs of two servers."""
        return self.url

    def has_content(self) -> bool:
        """False for a missing store, and for the empty mount point of an unmounted one."""
        return not self.list_directories("").isdisjoint({"runs", "studies", "deletions"})

    def get_address(self, key: str) -> str:
        return f"{self.url}/{key}"

    @abstractmethod
    def get(self, key: str) -> bytes | None:
        """The content, or None if there is no such key."""

    @abstractmethod
    def create(self, key: str, data: bytes) -> bool:
        """Write unless the key exists. True if it now holds `data`, so repeating is safe."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Write, replacing what was there."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove the key if it exists."""

    @abstractmethod
    def list_keys(self, prefix: str) -> list[str]:
        """All keys that start with `prefix`, sorted."""

    @abstractmethod
    def list_directories(self, prefix: str) -> set[str]:
        """The names of the directories whose paths start with `prefix`, and have no further "/"."""

    def delete_directory(self, prefix: str) -> None:
        """Remove everything under `prefix`, which ends in "/"."""
        for key in self.list_keys(prefix):
            self.delete(key)


def validate_key(key: str) -> str:
    if not KEY_REGEX.fullmatch(key):
        raise InputError(f"{key!r:.80} is not a valid key in a store")
    return key
