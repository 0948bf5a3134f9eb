"""What git can prove about how the work tree came to be."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from dreamcheck import git
from dreamcheck.errors import Notices
from dreamcheck.git import GitError, Repo
from dreamcheck.verify.worktree import PathSet, WorkTree

UNCOMMITTED = ""
_MOST_VERSIONS = 300  # Of one file, when looking for the commit that changed it.


class Break(NamedTuple):
    """The commit that made a claim false, or UNCOMMITTED."""

    commit: str


class Past:
    def __init__(self, repo: Repo, head: str, tree: WorkTree, notices: Notices) -> None:
        self.repo, self.head, self._tree, self._notices = repo, head, tree, notices
        self._renames: dict[str, dict[str, str]] = {}
        self._on_default: dict[str, bool] = {}
        self._described: dict[str, str] = {UNCOMMITTED: "an uncommitted change"}
        if repo.shallow:
            notices.add("this clone is shallow, so breaks before its first commit cannot be proved")

    @cached_property
    def _deletions(self) -> dict[str, str]:
        """For each file that is gone, the last commit that deleted it; newest first."""
        committed = self.repo.fields("ls-tree", "-rz", "--name-only", self.head)
        found = {path: UNCOMMITTED for path in committed if path not in self._tree.paths.files}
        log = (
            "log",
            "-z",
            "--no-renames",
            "--diff-filter=D",
            "--name-only",
            "--format=%x01%H",
            self.head,
            "--",
        )
        commit = UNCOMMITTED
        for field in self.repo.fields(*log):
            if field.startswith("\x01"):
                commit = field[1:]
            elif (path := field.removeprefix("\n")) not in self._tree.paths.files:
                found.setdefault(path, commit)
        return found

    @cached_property
    def gone(self) -> PathSet:
        return PathSet(self._deletions)

    def removal(self, path: str) -> Break:
        """What removed a file that is gone, or the last file of a folder."""
        if path in self._deletions:
            return Break(self._deletions[path])
        return Break(next(commit for file, commit in self._deletions.items() if file.startswith(f"{path}/")))

    def _renames_in(self, commit: str) -> dict[str, str]:
        if commit not in self._renames:
            compare = ("diff-tree", commit, "-r", "--no-commit-id") if commit else ("diff-index", "--cached", self.head)
            options = ("-z", "--name-status", "--diff-filter=R", "-l5000", *git.NO_DRIVERS)
            try:
                fields = self.repo.fields(*compare, *options, "-M")
            except GitError:
                self._notices.add("this clone lacks some file contents, so only exact renames are followed")
                fields = self.repo.fields(*compare, *options, "-M100%")
            self._renames[commit] = dict(zip(fields[1::3], fields[2::3], strict=True))
        return self._renames[commit]

    def _next_name(self, path: str) -> str | None:
        commit = self.removal(path).commit
        renames = self._renames_in(commit)
        if path in self._deletions:
            return renames.get(path)
        # A folder has moved if most of the files that left with it kept their places below one new folder.
        inside = [file for file, by in self._deletions.items() if by == commit and file.startswith(f"{path}/")]
        tails = {file: file[len(path) :] for file in inside}
        homes = Counter(renames[f].removesuffix(tail) for f, tail in tails.items() if renames.get(f, "").endswith(tail))
        return next((home for home, files in homes.most_common(1) if files * 2 > len(inside)), None)

    def successor(self, path: str) -> str | None:
        """Where a file or folder that is gone stands now, through any number of renames."""
        seen = set()
        current: str | None = path
        while current and current not in self._tree.paths:
            if current in seen or current not in self.gone:
                return None
            seen.add(current)
            current = self._next_name(current)
        return current

    def last_held(self, path: str, holds: Callable[[bytes], bool]) -> Break | None:
        """What ended the last version of a file for which `holds` is true. None if there was none."""
        selection = (f"-{_MOST_VERSIONS}", self.head, *git.literal([path]))
        commits = self.repo.text("rev-list", *selection).split()
        newer = UNCOMMITTED
        for start in range(0, len(commits), 25):
            batch = commits[start : start + 25]
            for commit, content in zip(batch, self.repo.blobs([f"{c}:{path}" for c in batch]), strict=True):
                if content is not None and holds(content):
                    return Break(newer)
                newer = commit
        return None

    def is_on_default(self, cause: Break) -> bool:
        if cause.commit not in self._on_default:
            tips = self.repo.default_tips if cause.commit else []
            self._on_default[cause.commit] = any(self.repo.is_ancestor(cause.commit, tip) for tip in tips)
        return self._on_default[cause.commit]

    def holds_on_default(self, path: str, holds: Callable[[bytes], bool]) -> bool:
        """Whether `holds` is true of the file wherever the default branch stands."""
        versions = self.repo.blobs([f"{tip}:{path}" for tip in self.repo.default_tips])
        return all(content is not None and holds(content) for content in versions)

    def describe(self, cause: Break) -> str:
        if cause.commit not in self._described:
            subject = self.repo.commit(cause.commit).subject
            short = subject if len(subject) <= 60 else f"{subject[:59].rstrip()}…"
            self._described[cause.commit] = f'{cause.commit[:7]} "{short}"'
        return self._described[cause.commit]
