"""Reads which files each commit changed. The log is cached, and new commits are added to it."""

import os

from dreamcheck.git import Repo
from dreamcheck.redact import redact
from dreamcheck.repo.cachefiles import CacheFiles

COMMIT_MARK = "\x01"  # It starts the field of a commit. The fields of its files follow.

_COMMAND = ("log", "-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--date-order", "--format=%x01%H %ct")


class CommitLog:
    """The output of `git log --raw` for the latest commits, without their subjects in the cache."""

    def __init__(self, repo: Repo, files: CacheFiles, max_commits: int) -> None:
        self._repo, self._files, self._max_commits = repo, files, max_commits
        self._unsaved: list[str] = []

    def read(self) -> list[str]:
        """Returns the fields of the log, the newest commit first. Raises GitError if the clone lacks earlier trees."""
        fields = list(self._edits())  # A copy, since the other is stored.
        # Subjects are quick to read. Stored, they would bring back what a purge has erased.
        options = ("-z", "--date-order", "--format=%H %s", f"-{self._max_commits}")
        rows = (row.partition(" ") for row in self._repo.fields("log", *options, str(self._repo.head), "--"))
        subjects = {f"{COMMIT_MARK}{sha}": subject for sha, _, subject in rows}
        for number, field in enumerate(fields):
            if field[0] == COMMIT_MARK:
                fields[number] = f"{field} {redact(subjects.get(field.partition(' ')[0], ''))}"
        return fields

    def _edits(self) -> list[str]:
        head = str(self._repo.head)
        old_head, content = self._files.load("log", tuple[str, bytes]) or ("", b"")
        is_usable = old_head and not self._repo.shallow
        if is_usable and old_head == head:
            return os.fsdecode(content).split("\0")
        if is_usable and self._is_straight_ahead_of(old_head):
            fields = self._ask_git(f"{old_head}..{head}") + os.fsdecode(content).split("\0")
            starts = [number for number, field in enumerate(fields) if field[0] == COMMIT_MARK]
            fields = fields[: starts[self._max_commits]] if len(starts) > self._max_commits else fields
        else:
            fields = self._ask_git(head)
        self._unsaved = [] if self._repo.shallow else fields
        return fields

    def _is_straight_ahead_of(self, old_head: str) -> bool:
        """Tells whether HEAD only adds a line of commits. A merge would put other commits among the known ones."""
        added = self._repo.text("rev-list", "--parents", f"{old_head}..{self._repo.head}", "--", ok=(0, 128))
        rows = [row.split() for row in added.splitlines()]
        return bool(rows) and all(len(row) == 2 for row in rows) and rows[-1][1] == old_head

    def _ask_git(self, commits: str) -> list[str]:
        return self._repo.fields(*_COMMAND, f"-{self._max_commits}", commits, "--")

    def save(self) -> None:
        if self._unsaved:
            self._files.save("log", (self._repo.head, os.fsencode("\0".join(self._unsaved))))
