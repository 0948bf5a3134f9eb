"""The project's files as they are now, uncommitted edits included."""

import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from dreamcheck.errors import Notices
from dreamcheck.git import Repo

_LARGEST_SOURCE = 2_000_000
_MOST_FILES_WITHOUT_GIT = 50_000
_NEVER_SOURCE = frozenset(("node_modules", "__pycache__", "venv", "target", "dist", "build"))


class PathSet:
    """Files, with the folders that they imply."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = set(files)
        self.folders: set[str] = set()
        for file in self.files:
            while (file := file.rpartition("/")[0]) and file not in self.folders:
                self.folders.add(file)

    def __contains__(self, path: str) -> bool:
        return path in self.files or path in self.folders

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files | self.folders):
            found[posixpath.basename(path)].append(path)
        return found

    def ending_in(self, tail: str) -> list[str]:
        return [p for p in self._by_name.get(posixpath.basename(tail), ()) if p == tail or p.endswith(f"/{tail}")]


class WorkTree:
    def __init__(self, root: Path, repo: Repo | None, notices: Notices) -> None:
        self.root, self._repo, self._notices = root, repo, notices

    @cached_property
    def paths(self) -> PathSet:
        """Every file that git tracks or would track."""
        if self._repo is None:
            return PathSet(self._walk())
        listed = self._repo.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return PathSet({path.rstrip("/") for path in listed} - set(self._repo.fields("ls-files", "-z", "--deleted")))

    def _walk(self) -> list[str]:
        found: list[str] = []
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCE]
            found += (Path(parent, name).relative_to(self.root).as_posix() for name in names)
            if len(found) > _MOST_FILES_WITHOUT_GIT:
                self._notices.add(f"looked at only the first {_MOST_FILES_WITHOUT_GIT:,} files below {self.root}")
                break
        return found

    def exists(self, path: str) -> bool:
        return path in self.paths or os.path.lexists(self.root / path)

    def read(self, path: str) -> bytes | None:
        """A regular file's bytes. A link that leaves the project is not followed."""
        file = self.root / path
        try:
            status = file.lstat()
            if stat.S_ISLNK(status.st_mode) and file.resolve().is_relative_to(self.root):
                status = file.stat()
            return file.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SOURCE else None
        except (OSError, ValueError, RuntimeError):
            return None


def join(base: str, path: str) -> str | None:
    """A path from the root, or None if it leads out of the project."""
    joined = posixpath.normpath(posixpath.join(base, path))
    return None if joined == ".." or joined.startswith(("../", "/")) else "" if joined == "." else joined
