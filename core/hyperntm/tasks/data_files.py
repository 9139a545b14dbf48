"""The data files that a task's hash covers."""

import glob
import hashlib
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from hyperntm.tasks.file_access import Access, is_user_file
from hyperntm.tasks.sources import read_source
from hyperntm.validation.errors import InputError

type Stamp = tuple[int, int] | None  # a file's size and modification time; None if it is missing

_PATH_LIKE = re.compile(r"(?=.*\w)[^\0\n]{1,1000}")


def get_stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass
class AccessLog:
    """An observer that records each access, with the file's stamp at the first."""

    paths: dict[Access, dict[Path, Stamp]] = field(
        default_factory=lambda: {"read": {}, "write": {}, "list": {}}
    )

    def __call__(self, access: Access, path: Path) -> None:
        self.paths[access].setdefault(path, get_stamp(path))

    def update(self, other: AccessLog) -> None:
        for access, paths in other.paths.items():
            self.paths[access] = paths | self.paths[access]


@dataclass(frozen=True)
class DataFiles:
    stamps: dict[Path, Stamp]
    written: set[Path]  # logs and temporary files, which are no input

    @classmethod
    def collect(cls, logs: Sequence[AccessLog], named: Sequence[Path]) -> DataFiles:
        """The files that were read or `named`, and the rest of any collection among them."""
        read, written, listed = (
            {path: stamp for log in logs for path, stamp in log.paths[access].items()}
            for access in ("read", "write", "list")
        )
        related = map(Path.resolve, _list_collections(read, [*listed, *named]))
        candidates = {*read, *named, *related} - written.keys()
        stamps = {path: get_stamp(path) for path in candidates if path.is_file()}
        return cls(stamps | listed, set(written))

    def compute_hashes(self, root: Path, excluded: Container[Path]) -> list[tuple[str, str]]:
        """Each file's name and SHA-256. A name is relative to `root`, so a project can move."""
        return sorted(
            (
                str(path.relative_to(root)) if path.is_relative_to(root) else path.name,
                _hash_file(path, stamp),
            )
            for path, stamp in self.stamps.items()
            if path.is_file() and path not in excluded
        )

    def check_access(self, access: Access, path: Path) -> None:
        """An observer that rejects data which the hash does not describe."""
        if access == "write":
            self.written.add(path)
        elif access == "list" or path in self.written:
            return
        elif path in self.stamps:
            if get_stamp(path) != self.stamps[path]:
                raise InputError(f"{path} changed while it was in use; repeat the command")
        elif path.is_file():
            raise InputError(
                f"it reads {path} too rarely for the run's id to cover that file; "
                "open the file once when the task's module is imported"
            )


def find_named_paths(texts: Iterable[str], directories: Iterable[Path]) -> list[Path]:
    """The existing paths among `texts`, from `directories` or from a directory so found.

    These cover what the audit events miss: files that a C library opens, or that are rarely read.
    """
    names = [os.path.expanduser(text) for text in texts if _PATH_LIKE.fullmatch(text)]  # noqa: PTH111

    def find_paths(parents: Iterable[Path]) -> set[Path]:
        paths = (parent / name for parent in parents for name in names)
        return {path.resolve() for path in paths if path.exists() and is_user_file(str(path))}

    paths = find_paths(directories)
    return [*paths | find_paths(filter(Path.is_dir, paths))]


def _list_collections(read: Iterable[Path], directories: Iterable[Path]) -> Iterator[Path]:
    """A sample of episodes opens only a few files of a data set that is split into many."""
    suffixes = {path.suffix for path in read}
    for directory in filter(Path.is_dir, directories):
        yield from (path for path in directory.iterdir() if path.suffix in suffixes)
    for mask, shards in groupby(sorted(read, key=_mask_digits), _mask_digits):
        columns = zip(*(path.parts[1:] for path in shards), strict=True)
        pattern = (glob.escape(parts[0]) if len(set(parts)) == 1 else "*" for parts in columns)
        yield from (p for p in Path("/").glob("/".join(pattern)) if _mask_digits(p) == mask)


def _mask_digits(path: Path) -> str:
    return re.sub(r"[0-9]+", "0", str(path))


@lru_cache(maxsize=100_000)
def _hash_file(path: Path, _: Stamp) -> str:
    if path.suffix == ".py":
        return hashlib.sha256(read_source(path)).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
