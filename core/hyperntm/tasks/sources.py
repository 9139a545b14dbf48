"""The source files of a user's task, as far as its import statements show them."""

import ast
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self


class SourceFiles(NamedTuple):
    """A module's file, and those under `root` that it imports, except other installed packages."""

    root: Path  # the directory from which the module is imported
    contents: dict[Path, bytes]

    @classmethod
    def collect(cls, start: Path, root: Path) -> Self:
        package = start.relative_to(root).parts[0].removesuffix(".py")
        is_shared = root.name in ("site-packages", "dist-packages")
        contents, pending = {}, [start]
        while pending:
            if (path := pending.pop()) in contents:
                continue
            contents[path] = read_source(path)
            for parts in _list_imports(contents[path], path, root):
                if parts[0] == package or not (is_shared or parts[0] == "hyperntm"):
                    stem = root.joinpath(*parts)
                    pending += filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
        return cls(root, contents)

    def compute_hash(self) -> str:
        """In release 0.1.0 this was a task's whole hash, so its definition must not change."""
        return hashlib.sha256(b"\0".join(self.contents.values())).hexdigest()[:16]

    def list_string_literals(self) -> set[str]:
        """Except those under `if __name__ == "__main__"`, which often name output files."""
        nodes = (
            node
            for source in self.contents.values()
            for statement in ast.parse(source).body
            if not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test))
            for node in ast.walk(statement)
        )
        return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def read_source(path: Path) -> bytes:
    """The file without its byte-order mark, and with uniform line endings."""
    return b"\n".join(path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines())


def _list_imports(source: bytes, path: Path, root: Path) -> Iterator[list[str]]:
    """Each dotted name that a file imports, and each prefix of it."""
    for node in ast.walk(ast.parse(source, path)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package = []
        if isinstance(node, ast.ImportFrom):
            package = list(path.relative_to(root).parts[: -node.level])
            package += node.module.split(".") if node.module else []
        for alias in node.names:
            parts = package + alias.name.split(".")
            yield from (parts[:end] for end in range(1, len(parts) + 1))
