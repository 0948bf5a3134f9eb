"""The one place that runs git. In a project it only reads, and runs nothing that the repo or its config names."""

import os
import re
import subprocess
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dreamcheck import system
from dreamcheck.errors import DreamcheckError
from dreamcheck.redact import redact
from dreamcheck.text import decode_pieces

# Each of these could otherwise start a program, reach the network or reshape the output. No command
# that compares the work tree (status, diff) is used at all, since those run a repo's clean filters.
_SAFE_CONFIG = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "protocol.allow=never",
    "log.showSignature=false",
    "log.follow=false",
    "color.ui=false",
    "i18n.logOutputEncoding=UTF-8",
)
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_EXEC_PATH")
_TRANSPORT_VARIABLES = ("GIT_SSH", "GIT_ASKPASS", "GIT_SSL_", "GIT_AUTHOR_", "GIT_COMMITTER_")
_OLDEST_GIT = "2.24"
_ONLINE_TIMEOUT_S = 120
_SAFE_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
NO_DRIVERS = ("--no-ext-diff", "--no-textconv")


class GitError(DreamcheckError):
    kind = "git"


class Commit(NamedTuple):
    sha: str
    authored: int
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Checkout(NamedTuple):
    """Where a work tree and its git folders are."""

    root: Path
    main_root: Path  # Shared by all linked worktrees: the main checkout, or the bare repository.
    common_dir: Path

    def head_files(self) -> list[Path]:
        """Returns files and folders of which one changes whenever HEAD or the default branch moves."""
        own = _pointer(self.root / ".git") or self.common_dir
        shared = ("packed-refs", "refs/heads", "refs/remotes/origin", "reftable")
        return [own / "HEAD", own / "logs/HEAD", *(self.common_dir / name for name in shared)]

    def has_had(self, branch: str) -> bool:
        """Tells whether a branch exists, here or on `origin`, or was merged in the main checkout."""
        refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
        if any(os.path.isfile(self.common_dir / ref) for ref in refs):  # noqa: PTH113 - this never raises
            return True
        marks = [os.fsencode(mark) for mark in (*(f" {ref}\n" for ref in refs), f"\tmerge {branch}: ")]
        for name in ("packed-refs", "logs/HEAD"):
            with suppress(OSError):
                if any(map((self.common_dir / name).read_bytes().__contains__, marks)):
                    return True
        return False

    def worktrees(self) -> list[Path]:
        linked = (_pointer(file) for file in sorted(self.common_dir.glob("worktrees/*/gitdir")))
        return list(dict.fromkeys([self.main_root, self.root, *(path.parent for path in linked if path)]))


def _pointer(file: Path) -> Path | None:
    """Returns the target of one of git's one-line link files, or None if it cannot be read."""
    try:
        target = os.fsdecode(file.read_bytes()).strip().removeprefix("gitdir:").strip()
        return (file.parent / target).resolve()
    except (OSError, ValueError):
        return None


def find_checkout(folder: Path) -> Checkout | None:
    """Returns the checkout around a folder. It reads the layout from disk, so it works without git."""
    for root in (folder, *folder.parents):
        dot_git = root / ".git"
        if os.path.isdir(dot_git):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            return Checkout(root, root, dot_git)
        if git_dir := _pointer(dot_git):
            common = _pointer(git_dir / "commondir")
            if common is None:
                return Checkout(root, root, git_dir)
            return Checkout(root, common.parent if common.name == ".git" else common, common)
    return None


def _start(folder: Path, args: Iterable[str], errors: int, online: bool = False) -> subprocess.Popen[bytes]:
    kept = (*_KEPT_VARIABLES, *_TRANSPORT_VARIABLES) if online else _KEPT_VARIABLES
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(kept)}
    protocols = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"} if online else {}
    options = [part for setting in _SAFE_CONFIG for part in ("-c", setting)]
    program = system.find_program("git")
    if program is None:
        raise GitError("git could not be started (it is not on the PATH); is it installed?")
    try:
        return subprocess.Popen(
            [program, "--no-pager", *options, *args],
            cwd=folder,
            env=inherited | _SAFE_VARIABLES | protocols,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    except OSError as error:
        raise GitError(f"git could not be started ({error.strerror}); is it installed?") from error


def run(folder: Path, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,), online: bool = False) -> bytes:
    """Runs git and returns its output. Raises GitError if the exit status is not in `ok`.

    `online` is for a repository of our own, and lets git reach a remote with the user's credentials.
    """
    with _start(folder, args, subprocess.PIPE, online) as process:
        try:
            output, errors = process.communicate(stdin, _ONLINE_TIMEOUT_S if online else None)
        except subprocess.TimeoutExpired as error:
            process.kill()
            raise GitError(f"git {args[0]} got no answer in {_ONLINE_TIMEOUT_S} seconds") from error
    if process.returncode not in ok:
        lines = errors.decode(errors="replace").strip().splitlines() or [f"exit {process.returncode}"]
        cause = next((line for line in lines if line.startswith(("fatal:", " ! "))), lines[-1])
        if process.returncode == 129:  # git shows its usage, of which the last line would say nothing.
            cause = f"{lines[0]}; dreamcheck needs git {_OLDEST_GIT} or later"
        where = f"git {args[0]}" if online else f"{folder}: git"
        raise GitError(f"{where} failed: {redact(cause.removeprefix('fatal: ').strip())}")
    return output


class BlobReader:
    """Reads file contents from history, through one process that stays open."""

    # In a partial clone, git dies on each blob that it may not fetch. Starting it again and again is slow.
    _MAX_STARTS = 20
    _MAX_IN_FLIGHT = 40  # This many requests fit into any pipe, so writing them never waits.

    def __init__(self, root: Path) -> None:
        self._root = root
        self._starts = 0
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, name: str) -> bytes | None:
        """Returns the content of a blob id or `commit:path`, or None if this clone has no such file."""
        return self._receive() if "\n" not in name and self._send([name]) else None

    @property
    def has_given_up(self) -> bool:
        return self._starts >= self._MAX_STARTS

    def read_all(self, blobs: Iterable[str]) -> Generator[bytes | None, None, None]:
        """Yields each blob in order, while a separate git process unpacks the next ones."""
        reader = BlobReader(self._root)
        rest = iter(blobs)
        asked = deque[str]()
        try:
            while True:
                free = self._MAX_IN_FLIGHT - len(asked)
                more = list(islice(rest, free)) if free >= len(asked) else []
                asked += more
                # If git has died, its successor is asked again for all that is unanswered.
                if not asked or not reader._send(more if reader._process else list(asked)):
                    return
                asked.popleft()
                yield reader._receive()
        finally:
            reader.close()

    def _send(self, names: list[str]) -> bool:
        if self._process is None and self._starts < self._MAX_STARTS:
            self._process = _start(self._root, ("cat-file", "--batch"), subprocess.DEVNULL)
            self._starts += 1
        if names and self._process and self._process.stdin:
            with suppress(OSError):  # If git has died, that shows as a missing answer.
                os.write(self._process.stdin.fileno(), b"".join(os.fsencode(name) + b"\n" for name in names))
        return self._process is not None

    def _receive(self) -> bytes | None:
        answers = self._process.stdout if self._process else None
        header = answers.readline().split() if answers else []
        if not header:
            self.close()
        if answers is None or len(header) != 3 or not header[2].isdigit():
            return None
        content = answers.read(int(header[2]))
        answers.read(1)
        return content if header[1] == b"blob" else None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def literal_paths(paths: Iterable[str]) -> list[str]:
    """Returns paths as arguments that git takes for neither options nor patterns."""
    return ["--", *(f":(literal){path}" for path in paths)]


class Repo:
    """A work tree and its history. Paths are relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.blobs = BlobReader(root)
        answer = self.text("rev-parse", "--is-shallow-repository", "-q", "--verify", "HEAD", ok=(0, 1)).split()
        self.shallow = answer[0] == "true"
        self.head = answer[1] if len(answer) > 1 else None

    def _run(self, args: tuple[str, ...], stdin: bytes, ok: tuple[int, ...]) -> bytes:
        return run(self.root, *args, stdin=stdin, ok=ok)

    def text(self, *args: str, ok: tuple[int, ...] = (0,)) -> str:
        return self._run(args, b"", ok).decode(errors="replace").strip()

    def fields(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[str]:
        """Returns the NUL-separated output of a command that was given -z."""
        return [part for part in os.fsdecode(self._run(args, stdin, ok)).split("\0") if part]

    def resolve(self, sha: str) -> str | None:
        """Returns the full id of a commit given by some of its hex digits, or None if there is none."""
        if not re.fullmatch(r"[0-9a-fA-F]{7,64}", sha):
            return None
        return self.text("rev-parse", "-q", "--verify", f"{sha}^{{commit}}", ok=(0, 1, 128)) or None

    @cached_property
    def origin(self) -> str:
        """Returns the address of the remote, or "". It may hold a secret."""
        listed = self.text("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1))
        urls = {key: url for key, _, url in (line.partition(" ") for line in listed.splitlines())}
        return urls.get("remote.origin.url") or next(iter(urls.values()), "")

    def is_reachable(self, commit: str) -> bool:
        """Tells whether a branch, a tag or HEAD leads to the commit."""
        return not self.text("rev-list", "-1", commit, "--not", "--branches", "--remotes", "--tags", "HEAD", "--")

    @property
    def default_tips(self) -> list[str]:
        """Returns the default branch's commit, here and on the remote.

        If nothing tells which branch that is, it returns the latest commit that all of them share.
        """
        columns = "--format=%(refname) %(objectname) %(symref)"
        listed = self.text("for-each-ref", columns, "refs/heads", "refs/remotes")
        refs = {name: rest for name, *rest in map(str.split, listed.splitlines())}
        remotes = {name.split("/")[2] for name in refs if name.startswith("refs/remotes/")}
        remote = f"refs/remotes/{min(remotes) if len(remotes) == 1 else 'origin'}"
        for name in self._default_names(refs.get(f"{remote}/HEAD", [])[1:]):
            if tips := [refs[ref][0] for ref in (f"refs/heads/{name}", f"{remote}/{name}") if ref in refs]:
                return list(dict.fromkeys(tips))
        if not self.head:
            return []
        # A branch with a history of its own, such as `gh-pages`, shares nothing.
        ours = self.text("rev-list", "--max-parents=0", self.head, "--").split()[-1]
        related = self.text("for-each-ref", "--format=%(objectname)", "--contains", ours, "refs/heads", remote)
        return self.text("merge-base", "--octopus", self.head, *sorted(set(related.split()))).split()

    def _default_names(self, remote_head: list[str]) -> Iterator[str]:
        """Yields the names that the default branch may have, likeliest first."""
        yield from (ref.split("/", 3)[-1] for ref in remote_head)
        yield from ("main", "master", "trunk", "develop")
        # The reflog tells which branch the repository began with.
        first = self.text("log", "-g", "--format=%gD", "--grep-reflog=^commit (initial)", "--branches", ok=(0, 128))
        if len(first.split()) == 1:
            yield first.removeprefix("refs/heads/").partition("@{")[0]
        yield from ("dev", "development")

    def commits(self, *selection: str) -> list[Commit]:
        """Returns the commits that `git log` selects, newest first, with their messages redacted."""
        log = self.text("log", "-z", "--format=%H %at %B", *selection)
        rows = (row.split(" ", 2) for row in log.split("\0") if row)
        return [Commit(row[0], int(row[1] or 0), redact("".join(row[2:])).strip()) for row in rows]

    def commit(self, sha: str) -> Commit:
        return self.commits("-1", sha, "--")[0]

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Returns those of the paths that git's ignore rules match."""
        stdin = b"".join(os.fsencode(f"./{path}") + b"\0" for path in paths)
        matches = self.fields("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin, ok=(0, 1, 128))
        return {path.removeprefix("./") for path in matches}

    def is_tracked(self, path: Path) -> bool:
        return bool(self.text("ls-files", *literal_paths([str(path)]), ok=(0, 128)))

    def blame(self, path: str, revision: str) -> dict[str, tuple[str, int]]:
        """Returns the commit and time at which each line of a file was written, keyed by its stripped text."""
        options = ("-w", "-M", "--line-porcelain", "--no-textconv", "--ignore-revs-file=")
        output = self._run(("blame", *options, revision, "--", path), b"", (0, 128))
        rows = re.findall(rb"^(\w{40,}) (?:.*\n)+?committer-time (\d+)\n(?:[^\t].*\n)*\t(.*\n)", output, re.M)
        # git ends a line at the byte 10, which in UTF-16 is only half of a character.
        pieces = decode_pieces([data for _, _, data in rows])
        lines = [
            (text.strip(), (sha.decode(), int(time)))
            for (sha, time, _), piece in zip(rows, pieces, strict=True)
            for text in re.split("[\r\n]", piece)
        ]
        return dict(sorted(lines, key=lambda line: -line[1][1]))
