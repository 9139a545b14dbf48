"""A store in a local or network directory."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import shutil

from hyperntm.validation.errors import InputError
from hyperntm_job.runtime.errors import TransientError
from hyperntm_job.store.base import KEY_REGEX, Store, validate_key
from hyperntm_job.store.paths import require_utf8

_PERMANENT_ERRORS = {
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOTSUP,
}


class FileSystemStore(Store):
    root: Path

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.url = str(self.root)
        require_utf8(self.url, f"the store's path {self.url!r}")

    def get(self, key: str) -> bytes | None:
        with self._translate_errors():
            try:
                return self._resolve_key(key).read_bytes()
            except FileNotFoundError:
                return None

    def create(self, key: str, data: bytes) -> bool:
        with self._stage_file(key, data) as (temporary, path):
            try:
                os.link(temporary, path)  # unlike a rename, this never replaces
            except FileExistsError:
                return path.read_bytes() == data
        return True

    def put(self, key: str, data: bytes) -> None:
        with self._stage_file(key, data) as (temporary, path):
            temporary.replace(path)

    def delete(self, key: str) -> None:
        with self._translate_errors():
            self._resolve_key(key).unlink(missing_ok=True)

    def list_keys(self, prefix: str) -> list[str]:
        directory, slash, name_prefix = prefix.rpartition("/")
        with self._translate_errors():
            path = self._resolve_key(directory) if directory else self.root
            keys = _walk_keys(path, directory + slash, name_prefix)
            return sorted(filter(KEY_REGEX.fullmatch, keys))

    def list_directories(self, prefix: str) -> set[str]:
        with self._translate_errors():
            directory, _, name_prefix = prefix.rpartition("/")
            entries = _scan_directory(self.root / directory, name_prefix)
            return {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}

    def delete_directory(self, prefix: str) -> None:
        with self._translate_errors(), suppress(FileNotFoundError):
            shutil.rmtree(self._resolve_key(prefix.removesuffix("/")))

    def _resolve_key(self, key: str) -> Path:
        path = Path(os.path.realpath(self.root / validate_key(key)))
        if not path.is_relative_to(self.root):
            raise InputError(f"{self.get_address(key)} is a link that leaves the store")
        return path

    @contextmanager
    def _stage_file(self, key: str, data: bytes) -> Iterator[tuple[Path, Path]]:
        """Yields a temporary file that holds `data`, and the key's path. Both are synced."""
        with self._translate_errors():
            path = self._resolve_key(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary = path.with_name(f".{os.urandom(8).hex()}.tmp")
            try:
                with temporary.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                yield temporary, path
            finally:
                temporary.unlink(missing_ok=True)
            directory = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error_class = InputError if error.errno in _PERMANENT_ERRORS else TransientError
            raise error_class(f"cannot use the store {self.url}: {error.strerror}") from None


def _scan_directory(directory: Path | str, name_prefix: str = "") -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir(directory) if entry.name.startswith(name_prefix)]
    except FileNotFoundError:
        return []


def _walk_keys(directory: Path | str, prefix: str, name_prefix: str = "") -> Iterator[str]:
    for entry in _scan_directory(directory, name_prefix):
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_keys(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name
