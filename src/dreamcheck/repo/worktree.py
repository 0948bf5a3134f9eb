"""The project's files as they are now, uncommitted edits included."""

import hashlib
import os
import posixpath
import re
import stat
import time
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from dreamcheck import system
from dreamcheck.git import Repo, find_checkout
from dreamcheck.paths import BASELINE_FILE
from dreamcheck.repo.memo import Memo, kept, observed, shared
from dreamcheck.repo.words import Versions, WordIndex
from dreamcheck.text import digest, narrowed

SUBMODULE_MODE = "160000"
_MAX_FILE_BYTES = 5_000_000
_MAX_CACHED_BYTES = 100_000_000
_TICK_NS = 2 * 10**9  # On some file systems, two writes this far apart get the same time.
_MAX_FILES_WITHOUT_GIT = 50_000
_NEVER_SOURCE = frozenset(("node_modules", "__pycache__", "venv", "target", "dist", "build"))
# A name that survives only in prose, a lock file or a binary has left the code: `addItem` in CHANGELOG.md.
_NOT_CODE = frozenset(
    "md mdx mdc markdown rst txt adoc lock sum svg png jpg jpeg gif webp pdf ico woff woff2 ttf map snap jsonl csv log"
    " patch diff zip gz wasm mp3 mp4 bin po changelog changes news history license readme cursorrules"
    " exe dll pdb so dylib a o lib node class jar pyc rlib db sqlite sqlite3 dat pkl parquet onnx"
    " rbi gitignore dockerignore".split()
)
_GENERATED = ("-lock.json", "-lock.yaml", ".min.js", ".min.css", BASELINE_FILE)
# Copies of other projects, and samples for tests: `vendor/lib/`, `tests/fixtures/app/`.
_VENDORED = re.compile(
    r"(?:^|/)(?:vendor|third[_-]party|node_modules|dist|[\w-]+-static|(?:__)?fixtures?(?:__)?|testdata"
    r"|test[_-]?(?:repos?|data|projects?))/|^tests?/resources/"
)
# One entry of `ls-files -z -t --stage --debug`. The format of `--debug` may change, which a test would show.
_INDEX_ENTRY = re.compile(r"(\S) (\d+) (\w+) \d\t([^\0]+)\0  ctime: (.*)\n  mtime: (.*)\n.*\n.*\n  size: (\d+).*\n")
_CONFLICT = re.compile(rb"\n=======\r?\n(?:.*\n)*?>>>>>>> ")

Lookup = Literal["file", "folder", "below", "ending_in", "matching"]


def is_code(path: str) -> bool:
    return path.rpartition("/")[2].rpartition(".")[2].lower() not in _NOT_CODE and not path.endswith(_GENERATED)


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


def nearest_first(paths: Iterable[str]) -> list[str]:
    """Sorts paths by their distance from the root."""
    return sorted(paths, key=lambda path: (path.count("/"), path))


class PathIndex:
    """Files, with the folders that they imply, arranged for looking up."""

    def __init__(self, files: Iterable[str]) -> None:
        self.files = set(files)
        self.folders: set[str] = set()
        for file in self.files:
            while (file := file.rpartition("/")[0]) and file not in self.folders:
                self.folders.add(file)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in sorted(self.files | self.folders):
            by_name[path.rpartition("/")[2]].append(path)
        return by_name

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def find(self, how: Lookup, path: str) -> list[str]:
        if how == "below":  # "0" is the character after "/".
            return self._sorted[bisect_left(self._sorted, f"{path}/") : bisect_left(self._sorted, f"{path}0")]
        if how == "matching":
            return list(filter(re.compile(path).search, self._sorted))
        if how == "ending_in":
            return [p for p in self._by_name.get(posixpath.basename(path), ()) if p == path or p.endswith(f"/{path}")]
        return [path] if path in (self.files if how == "file" else self.folders) else []


class _Members(Set[str]):
    def __init__(self, find: Callable[[str], list[str]], every: Callable[[], set[str]]) -> None:
        self._find, self._every = find, every

    def __contains__(self, path: object) -> bool:
        return bool(self._find(str(path)))

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._every()))

    def __len__(self) -> int:
        return len(self._every())

    _from_iterable = set  # What `-` and `|` return.


class PathSet:
    """Files and their folders. What looks one up rests on that one alone, and what goes through them rests on all."""

    def __init__(self, find: Callable[[Lookup, str], list[str]], index: Callable[[], PathIndex]) -> None:
        self._find = find
        self.files = _Members(partial(find, "file"), lambda: index().files)
        self.folders = _Members(partial(find, "folder"), lambda: index().folders)

    def __contains__(self, path: str) -> bool:
        return path in self.files or path in self.folders

    def below(self, folder: str) -> list[str]:
        return list(self._find("below", folder))

    def ending_in(self, tail: str) -> list[str]:
        return list(self._find("ending_in", tail))

    def matching(self, pattern: str) -> list[str]:
        """Returns the files in whose path a regular expression is found."""
        return list(self._find("matching", pattern))


class IndexEntry(NamedTuple):
    """What git's index records of a file."""

    is_skipped: bool  # A sparse checkout leaves it out.
    mode: str
    blob: str
    size: int
    times: tuple[str, str]  # Its ctime and mtime, each as seconds and nanoseconds.


class WorkTree:
    """The files of one checkout. Whatever is asked of it is recorded in the memo."""

    def __init__(self, root: Path, repo: Repo | None, memo: Memo) -> None:
        self.root, self._repo, self.memo = root, repo, memo
        self.paths = PathSet(self._find, self._path_index)  # Every file that git tracks or would track.
        self.words = WordIndex(memo.files, "tree-words", is_work_tree=True)
        self.files_read: set[str] = set()  # The files whose contents an answer of this run rests on.
        self._contents: dict[str, bytes | None] = {}
        self._first_version = cache(self._take_version)  # It is taken before the file is read, and so is never newer.
        self._bytes_left = _MAX_CACHED_BYTES

    @observed
    def _listing(self) -> list[str]:
        if self._repo is None:
            return sorted(self._walk())
        listed = self._repo.fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return sorted({path.rstrip("/") for path in listed} - set(self._repo.fields("ls-files", "-z", "--deleted")))

    @shared
    def _path_index(self) -> PathIndex:
        return PathIndex(self._listing())

    @kept
    def _find(self, how: Lookup, path: str) -> list[str]:
        return self._path_index().find(how, path)

    @cached_property
    def _index(self) -> dict[str, IndexEntry]:
        """Only observed functions may use this, since it is not recorded."""
        listed = self._repo.fields("ls-files", "-z", "-t", "--stage", "--debug") if self._repo else []
        return {
            path: IndexEntry(tag == "S", mode, blob, int(size), (ctime, mtime))
            for tag, mode, blob, path, ctime, mtime, size in _INDEX_ENTRY.findall("\0".join(listed))
        }

    @property
    @observed
    def maybe_edited(self) -> set[str]:
        """Tracked files that may differ from the last commit. One that a filter of git's changes may not."""
        if self._repo is None or self._repo.head is None:
            return set()
        staged = self._repo.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", self._repo.head)
        files = ((path, entry) for path, entry in self._index.items() if entry.mode != SUBMODULE_MODE)
        return {*staged, *(path for path, entry in files if self._differs(path, entry))}

    @kept
    def may_be_edited(self, path: str) -> bool:
        return path in self.maybe_edited

    def _differs(self, path: str, entry: IndexEntry) -> bool:
        """Compares a file with the index. git's own comparison would run the repo's filters."""
        try:
            status = os.lstat(f"{self.root}/{path}")
        except OSError:
            return not entry.is_skipped
        if status.st_size != entry.size:
            return True
        if entry.times == tuple(f"{ns // 10**9}:{ns % 10**9}" for ns in (status.st_ctime_ns, status.st_mtime_ns)):
            return False
        content = self._content(path) or b""
        algorithm = "sha1" if len(entry.blob) == 40 else "sha256"
        return hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest() != entry.blob

    def _is_left_out(self, path: str) -> bool:
        return path in self._index and self._index[path].is_skipped and not os.path.lexists(f"{self.root}/{path}")

    @property
    @observed
    def submodules(self) -> list[str]:
        return [path for path, entry in self._index.items() if entry.mode == SUBMODULE_MODE]

    @property
    @observed
    def lacks_contents(self) -> bool:
        """Whether a sparse checkout leaves out files that the clone does not have either."""
        if self._repo is None or not any(entry.is_skipped for entry in self._index.values()):
            return False
        objects = self._repo.text("rev-list", "--objects", "--missing=print", "--no-walk", "HEAD", ok=(0, 128))
        return "\n?" in objects

    @kept
    def has_conflict(self, path: str) -> bool:
        """Tells whether a file holds the conflict markers of a merge."""
        content = self.read(path) or b""
        return b"<<<<<<< " in content and bool(_CONFLICT.search(content))

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Returns those of the paths that git's ignore rules match."""
        return set(self._ignored(*sorted(paths)))

    @kept
    def _ignored(self, *paths: str) -> list[str]:
        if self._repo is None or not paths:
            return []
        self._outer_ignore_rules()
        for folder in sorted({parent for path in paths for parent in PurePosixPath(path, "x").parents}):
            self.read(str(folder / ".gitignore"))
        return sorted(self._repo.ignored(paths))

    @observed
    def _outer_ignore_rules(self) -> list[str]:
        """Returns something that changes with the ignore rules that stand outside the work tree."""
        assert self._repo
        chosen = self._repo.text("config", "--path", "--get", "core.excludesFile", ok=(0, 1, 128))
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        checkout = find_checkout(self.root)
        files = [self.root / (chosen or usual), *([checkout.common_dir / "info/exclude"] if checkout else [])]
        return [digest(file.read_bytes()) for file in files if os.access(file, os.R_OK) and file.is_file()]

    def _walk(self) -> list[str]:
        files: list[str] = []
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_SOURCE]
            files += (Path(parent, name).relative_to(self.root).as_posix() for name in names)
            if len(files) > _MAX_FILES_WITHOUT_GIT:
                self.memo.notices.add(f"looked at only the first {_MAX_FILES_WITHOUT_GIT:,} files below {self.root}")
                break
        return files

    def listed_path(self, file: Path) -> str | None:
        """Returns a file's path from the root, after links are followed, or None if git would not track it."""
        path = self._resolved(str(file))
        return path if path in self.paths.files else None

    @observed
    def _resolved(self, name: str) -> str:
        file = Path(name).resolve()
        return file.relative_to(self.root).as_posix() if file.is_relative_to(self.root) else ""

    def exists(self, path: str) -> bool:
        return path in self.paths or self._is_on_disk(path)

    @observed
    def _is_on_disk(self, path: str) -> bool:
        return system.exists_as_spelled(self.root, f"./{path}")

    @observed
    def holds_only_caches(self, folder: str) -> bool:
        for _, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name not in _NEVER_SOURCE]
            if set(names) - {".DS_Store"}:
                return False
        return True

    @observed
    def _all_versions(self) -> list[str]:
        return list(map(self._first_version, self._listing()))

    @shared
    def _code_versions(self) -> Versions:
        versions = zip(self._listing(), self._all_versions(), strict=True)
        return Versions({digest(path, version): path for path, version in versions if is_code(path)})

    def code_version(self) -> str:
        """Returns a digest that changes whenever a source or data file does."""
        return digest(*self._code_versions().paths)

    @kept
    def code_with(self, word: str) -> list[str]:
        """Returns the source and data files that hold a word."""
        versions = self._code_versions()
        found = self.words.search(word, versions, lambda ids: (self._content(versions.paths[i]) or b"" for i in ids))
        return [versions.paths[version] for version in found.hits]

    def _take_version(self, path: str) -> str:
        """Returns a text that changes whenever a file does."""
        try:
            status = os.stat(f"{self.root}/{path}")  # noqa: PTH116
        except (OSError, ValueError):
            return self._index[path].blob if self._is_left_out(path) else ""
        # A file that was just written could be written again without a change of its times.
        is_recent = max(status.st_mtime_ns, status.st_ctime_ns) > time.time_ns() - _TICK_NS
        content = zlib.crc32(self._read_from_disk(path) or b"") if is_recent else ""
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {content}"

    @observed
    def _version(self, path: str) -> str:
        self.files_read.add(path)
        return self._first_version(path)

    @kept
    def _content_digest(self, path: str) -> str:
        self._version(path)
        content = self._content(path)
        return "" if content is None else hashlib.sha256(content).hexdigest()

    def read(self, path: str) -> bytes | None:
        """Returns a file's content in the form that rules search, which is `narrowed`."""
        content = self.read_as_saved(path)
        return content and narrowed(content)

    def read_as_saved(self, path: str) -> bytes | None:
        """Returns a regular file's bytes, or None. A link that leaves the project is not followed.

        A file that a sparse checkout leaves out is read from git.
        """
        self._content_digest(path)
        return self._content(path)

    def _content(self, path: str) -> bytes | None:
        """Reads a file without recording that. It is kept in memory if it fits, since many rules search the tree."""
        if path in self._contents:
            return self._contents[path]
        self._first_version(path)
        content = self._read_from_disk(path)
        self._bytes_left -= len(content or b"")
        if self._bytes_left > 0:
            self._contents[path] = content
        return content

    def _read_from_disk(self, path: str) -> bytes | None:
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
            content = self._repo.blobs.read(self._index[path].blob) if self._repo and self._is_left_out(path) else None
            return content if len(content or b"") <= _MAX_FILE_BYTES else None
        except (OSError, ValueError, RuntimeError):
            return None
