"""The files in which one project's checks are cached. One that is lost, damaged or out of date only costs time."""

import os
import sys
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from dreamcheck import paths
from dreamcheck.project import Project
from dreamcheck.text import digest

T = TypeVar("T")

_MAX_TOTAL_BYTES = 200_000_000  # For all projects together. The files that were written longest ago go first.


@cache
def _program_version() -> str:
    """Returns a digest that changes when this program is edited, or a package is installed beside it."""
    files = [str(Path(msgspec.__file__).parents[1])]
    for parent, folders, names in os.walk(Path(__file__).parents[1]):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        files += (f"{parent}/{name}" for name in sorted(names))
    return digest(sys.version, *((status.st_size, status.st_mtime_ns) for status in map(os.stat, files)))


class CacheFiles:
    """Named values that last for as long as the program and the project's settings stay the same."""

    def __init__(self, project: Project) -> None:
        self._prefix = paths.cache_dir() / f"check-{digest(project.root)}"
        self._version = digest(_program_version(), project.settings).encode()

    def _path(self, name: str) -> Path:
        return Path(f"{self._prefix}-{name}.db")

    def _checksum(self, content: bytes) -> bytes:
        return zlib.crc32(content).to_bytes(4) + self._version

    def load(self, name: str, kind: type[T]) -> T | None:
        try:
            stored = self._path(name).read_bytes()
        except OSError:
            return None
        start = len(self._checksum(b""))
        content = stored[start:]
        return msgspec.msgpack.decode(content, type=kind) if stored[:start] == self._checksum(content) else None

    def save(self, name: str, value: object) -> None:
        """Replaces a file in one step. Of two runs at once the later wins, and each file is right on its own."""
        path, content = self._path(name), msgspec.msgpack.encode(value)
        with suppress(OSError):
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, staged = tempfile.mkstemp(prefix=path.name, dir=path.parent)
            with os.fdopen(handle, "wb") as file:
                file.write(self._checksum(content) + content)
            Path(staged).replace(path)
        with suppress(OSError):
            _trim(path.parent)


def _trim(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("check-*.db*"), key=os.path.getmtime, reverse=True):
        total += path.stat().st_size
        if total > _MAX_TOTAL_BYTES:
            path.unlink()
