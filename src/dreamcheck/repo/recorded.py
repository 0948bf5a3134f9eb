"""Gives rules a repository whose answers are recorded in the memo, like those of the tree and the history."""

import re
import time
from collections.abc import Callable
from functools import partial

from dreamcheck.git import BlobReader, Repo
from dreamcheck.repo.memo import observed
from dreamcheck.repo.worktree import WorkTree
from dreamcheck.text import narrowed

# What these print depends only on commits and refs. Any other command may look at the index or the work tree.
_READS_COMMITS = (
    "blame",
    "cat-file",
    "diff-tree",
    "for-each-ref",
    "log",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
)
_STARTS_WITH_ID = re.compile(r"[0-9a-f]{40}")


@observed
def _moment(tree: WorkTree) -> int:
    """Returns an answer that is never the same in two runs."""
    return time.time_ns()


class _RecordedBlobs(BlobReader):
    def __init__(self, repo: Repo, refs: Callable[[], object]) -> None:
        super().__init__(repo.root)
        self._blobs, self._refs = repo.blobs, refs

    def read(self, name: str) -> bytes | None:
        content = self._blobs.read(name)
        if content is None or not _STARTS_WITH_ID.match(name):
            self._refs()
        return content and narrowed(content)


class RecordedRepo(Repo):
    """An opened repository. What runs a command in it is redone when a ref moves, or else in every run."""

    def __init__(self, repo: Repo, tree: WorkTree, refs: Callable[[], object]) -> None:
        self.root, self.shallow, self.head = repo.root, repo.shallow, repo.head
        self.blobs = _RecordedBlobs(repo, refs)
        self._tree, self._refs = tree, refs

    def _run(self, args: tuple[str, ...], stdin: bytes, ok: tuple[int, ...]) -> bytes:
        if next(word for word in args if not word.startswith("-")) in _READS_COMMITS:
            self._refs()
        else:
            _moment(self._tree)
        output: bytes = self._tree.memo.once(("git", args, stdin, ok), partial(super()._run, args, stdin, ok))
        return output
