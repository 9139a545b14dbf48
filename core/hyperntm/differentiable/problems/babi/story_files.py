"""Locating bAbI's files in a directory, a tar archive or a zip archive."""

import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple, get_args

from hyperntm.differentiable.archives import ARCHIVE_ERRORS
from hyperntm.validation.errors import InputError

Edition = Literal[
    "en-10k", "en", "en-valid-10k", "en-valid", "hn-10k", "hn", "shuffled-10k", "shuffled"
]
EDITIONS: tuple[str, ...] = get_args(Edition)
DATA_URL = "http://www.thespermwhale.com/jaseweston/babi/tasks_1-20_v1-2.tar.gz"
MAX_FILE_BYTES = 64 << 20  # the largest official file has 5 MB
MAX_TOTAL_BYTES = 1 << 30

_NAME = re.compile(r"qa([0-9]{1,9})_.*(train|valid|test)\.txt", re.IGNORECASE)
_READ_ERRORS = (*ARCHIVE_ERRORS, OSError, UnicodeError, lzma.LZMAError, tarfile.TarError)


class StoryFile(NamedTuple):
    name: str
    data: bytes


FileIndex = dict[tuple[str, int, str], list[StoryFile]]  # by edition, task and split
_Entry = tuple[str, str, Callable[[], IO[bytes] | None]]  # path, directory name, opener


def get_directory_edition(path: Path | None) -> str | None:
    """The edition that `path` is the directory of, as `hn/` is; otherwise None."""
    if path is None or not path.is_dir():
        return None
    names = path.name, path.resolve().name
    return next((name for name in names if name in EDITIONS), None)


def read_story_files(
    path: Path | None, tasks: Collection[int], editions: Collection[str]
) -> FileIndex:
    """Index every file of `tasks`, and read the contents of those in `editions`.

    Raises:
        InputError: `path` is missing or unreadable, or exceeds a size limit.
    """
    if path is None or not path.exists():
        cause = f"{path} does not exist" if path else "bAbI needs its data"
        raise InputError(f"{cause}: download {DATA_URL} and name it, or its directory, with --data")
    index: FileIndex = {}
    total_bytes = 0
    try:
        for name, edition, open_entry in _iterate_entries(path):
            match = _NAME.fullmatch(PurePosixPath(name).name)
            if not match or int(match[1]) not in tasks or edition not in EDITIONS:
                continue
            data = _read_entry(name, open_entry) if edition in editions else b""
            if (total_bytes := total_bytes + len(data)) > MAX_TOTAL_BYTES:
                raise InputError(f"the stories in {path} exceed {MAX_TOTAL_BYTES >> 20} MB")
            key = edition, int(match[1]), match[2].lower()
            index.setdefault(key, []).append(StoryFile(name, data))
    except _READ_ERRORS as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"cannot read {path} as bAbI's tar archive, zip archive or directory: {cause}"
        ) from None
    return index


def _read_entry(name: str, open_entry: Callable[[], IO[bytes] | None]) -> bytes:
    if (stream := open_entry()) is None:
        raise InputError(f"{name} is not a regular file")
    with stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    return data


def _open_regular_file(path: Path) -> IO[bytes] | None:
    return path.open("rb") if path.is_file() else None


def _iterate_entries(path: Path) -> Iterator[_Entry]:
    if path.is_dir():
        files = (f for prefix in ("", "*/", "*/*/") for f in path.glob(f"{prefix}[qQ][aA]*"))
        for file in sorted(files):
            edition = get_directory_edition(file.parent) or ""
            yield str(file), edition, partial(_open_regular_file, file)
    elif not path.is_file():
        raise OSError("not a regular file")
    elif zipfile.is_zipfile(path) and not tarfile.is_tarfile(path):
        with zipfile.ZipFile(path) as zip_archive:
            for info in zip_archive.infolist():
                name = info.filename.replace("\\", "/")  # as Windows PowerShell writes them
                yield name, PurePosixPath(name).parent.name, partial(zip_archive.open, info)
    else:
        with tarfile.open(path) as archive:
            for member in archive:
                edition = PurePosixPath(member.name).parent.name
                yield member.name, edition, partial(archive.extractfile, member)
            # The decompressor verifies its checksum only at the end of the stream.
            while archive.fileobj.read(1 << 20):
                pass
