"""The project's files as they are now, uncommitted edits included."""

import os
import posixpath
import re
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck.errors import Notices
from dreamcheck.git import Repo

SUBMODULE_MODE = "160000"
_MAX_FILE_BYTES = 5_000_000
_MAX_FILES_WITHOUT_GIT = 50_000
_NEVER_SOURCE = frozenset(("node_modules", "__pycache__", "venv", "target", "dist", "build"))
# Copies of other projects, and samples for tests: `vendor/lib/`, `tests/fixtures/app/`.
_VENDORED = re.compile(
    r"(?:^|/)(?:vendor|third[_-]party|node_modules|dist|[\w-]+-static|(?:__)?fixtures?(?:__)?|testdata"
    r"|test[_-]?(?:repos?|data|projects?))/|^tests?/resources/"
)
# One entry of `ls-files -z -t --stage --debug`. The format of `--debug` may change, which a test would show.
_INDEX_ENTRY = re.compile(r"(\S) (\d+) (\w+) \d\t([^\0]+)\0.*\n  mtime: (\d+):.*\n.*\n.*\n  size: (\d+).*\n")
_CONFLICT = re.compile(rb"\n=======\r?\n(?:.*\n)*?>>>>>>> ")


def is_vendored(path: str) -> bool:
    """Tells whether a file is someone else's code, or a sample for tests, and so says nothing of the project."""
    return _is_vendored_folder(path.rpartition("/")[0])


@cache
def _is_vendored_folder(folder: str) -> bool:
    return bool(_VENDORED.search(f"{folder}/"))


def is_example(path: str) -> bool:
    """Tells whether a file shows how the project might be used or built, and is not the project itself."""
    return bool(re.search(r"^\.github/|(?:^|/)(?:examples?|samples?|templates?|docs?)/", path))


def join(base: str, path: str) -> str | None:
    """Returns a path from the root, which is "" itself, or None if the path leads out of the project."""
    joined = posixpath.normpath(posixpath.join(base, path))
    if joined == ".." or joined.startswith(("../", "/")):
        return None
    return "" if joined == "." else joined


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
        by_name = defaultdict(list)
        for path in sorted(self.files | self.folders):
            by_name[path.rpartition("/")[2]].append(path)
        return by_name

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def below(self, folder: str) -> list[str]:
        # "0" is the character after "/".
        return self._sorted[bisect_left(self._sorted, f"{folder}/") : bisect_left(self._sorted, f"{folder}0")]

    def ending_in(self, tail: str) -> list[str]:
        return [p for p in self._by_name.get(posixpath.basename(tail), ()) if p == tail or p.endswith(f"/{tail}")]


class IndexEntry(NamedTuple):
    """What git's index records of a file."""

    is_skipped: bool  # A sparse checkout leaves it out.
    mode: str
    blob: str
    stamp: tuple[int, int]  # Its mtime and size.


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

    @cached_property
    def _index(self) -> dict[str, IndexEntry]:
        listed = self._repo.fields("ls-files", "-z", "-t", "--stage", "--debug") if self._repo else []
        return {
            path: IndexEntry(tag == "S", mode, blob, (int(mtime), int(size)))
            for tag, mode, blob, path, mtime, size in _INDEX_ENTRY.findall("\0".join(listed))
        }

    @cached_property
    def maybe_edited(self) -> set[str]:
        """Tracked files that may differ from the last commit, going by the index's record of size and time."""
        if self._repo is None or self._repo.head is None:
            return set()
        # git's own comparison would run the repo's filters, and hashing every file takes five times as long as this.
        staged = self._repo.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", self._repo.head)
        changed = (path for path, entry in self._index.items() if self._stamp(path) != entry.stamp)
        return {*staged, *(path for path in changed if not self._is_left_out(path))}

    def _is_left_out(self, path: str) -> bool:
        return path in self._index and self._index[path].is_skipped and self._stamp(path) is None

    @cached_property
    def submodules(self) -> list[str]:
        return [path for path, entry in self._index.items() if entry.mode == SUBMODULE_MODE]

    @cached_property
    def lacks_contents(self) -> bool:
        """Whether a sparse checkout leaves out files that the clone does not have either."""
        if self._repo is None or not any(entry.is_skipped for entry in self._index.values()):
            return False
        objects = self._repo.text("rev-list", "--objects", "--missing=print", "--no-walk", "HEAD", ok=(0, 128))
        return "\n?" in objects

    def has_conflict(self, path: str) -> bool:
        """Tells whether a file holds the conflict markers of a merge."""
        content = self.read(path) or b""
        return b"<<<<<<< " in content and bool(_CONFLICT.search(content))

    def _stamp(self, path: str) -> tuple[int, int] | None:
        try:
            status = os.lstat(f"{self.root}/{path}")
        except OSError:
            return None
        return int(status.st_mtime), status.st_size

    def _walk(self) -> list[str]:
        files: list[str] = []
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCE]
            files += (Path(parent, name).relative_to(self.root).as_posix() for name in names)
            if len(files) > _MAX_FILES_WITHOUT_GIT:
                self._notices.add(f"looked at only the first {_MAX_FILES_WITHOUT_GIT:,} files below {self.root}")
                break
        return files

    def listed_path(self, file: Path) -> str | None:
        """Returns a file's path from the root, after links are followed, or None if git would not track it."""
        file = file.resolve()
        path = file.relative_to(self.root).as_posix() if file.is_relative_to(self.root) else ""
        return path if path in self.paths.files else None

    def exists(self, path: str) -> bool:
        return path in self.paths or os.path.lexists(self.root / path)

    def holds_only_caches(self, folder: str) -> bool:
        for _, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name not in _NEVER_SOURCE]
            if set(names) - {".DS_Store"}:
                return False
        return True

    def read(self, path: str) -> bytes | None:
        """Returns a regular file's bytes, or None. A link that leaves the project is not followed.

        A file that a sparse checkout leaves out is read from git.
        """
        name = f"{self.root}/{path}"  # Path objects would double the time that a search of the tree takes.
        try:
            status = os.lstat(name)
            if stat.S_ISLNK(status.st_mode) and Path(name).resolve().is_relative_to(self.root):
                status = Path(name).stat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
                return None
            with open(name, "rb", buffering=0) as file:  # noqa: PTH123
                return file.read()
        except FileNotFoundError:
            is_left_out = path in self.paths.files and self._is_left_out(path)
            content = self._repo.blobs.read(self._index[path].blob) if self._repo and is_left_out else None
            return content if len(content or b"") <= _MAX_FILE_BYTES else None
        except (OSError, ValueError, RuntimeError):
            return None
