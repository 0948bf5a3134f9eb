"""What git can prove about how the work tree came to be: each file's versions, removal and renames.

One `git log` gives every version of every file, with its commit and time. All else is looked up in that.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from itertools import islice
from typing import NamedTuple

from dreamcheck.git import NO_DRIVERS, GitError, Repo, find_checkout
from dreamcheck.redact import redact
from dreamcheck.repo.log import COMMIT_MARK, CommitLog
from dreamcheck.repo.memo import kept, observed, shared
from dreamcheck.repo.recorded import RecordedRepo
from dreamcheck.repo.words import Found, Versions, WordIndex
from dreamcheck.repo.worktree import SUBMODULE_MODE, Lookup, PathIndex, PathSet, WorkTree
from dreamcheck.text import narrowed

_SPLIT_S = 3 * 86_400  # Files that leave a folder this long before it goes are part of the same move.
_SAMPLES = 12  # This many versions of a file are tried when looking for one in which a claim held.
_EMPTY_BLOBS = (  # In a SHA-1 and in a SHA-256 repository.
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)

ContentTest = Callable[[bytes], object]  # Its result is truthy if a claim holds in that version of a file.


class CommitRef(NamedTuple):
    """A commit as a message names it. For an edit that is not committed, `commit` is empty."""

    commit: str
    time: float
    subject: str = ""

    def __str__(self) -> str:
        subject = redact(self.subject)
        short = subject if len(subject) <= 60 else f"{subject[:59].rstrip()}…"
        return f'{self.commit[:7]} "{short}"' if self.commit else "an uncommitted change"


UNCOMMITTED = CommitRef("", float("inf"))


class Revision(NamedTuple):
    """One commit's edit of one file. The blob ids are empty where there is no file."""

    by: CommitRef
    before: str
    after: str


class FileVersion(NamedTuple):
    path: str
    blob: str = ""  # It is empty for the file in the work tree.


class Breakage(NamedTuple):
    """Where a claim became false: in which commit, if that is known, and whether only on this branch."""

    by: CommitRef | None = None
    branch_only: bool = False


def blob_among(revisions: list[Revision], time: float) -> str:
    """Returns the blob id that a file with these edits had at a time, or "" if there was no such file."""
    blob = ""
    for revision in revisions:
        if revision.by.time <= time:
            break
        blob = revision.before
    return blob


class GitHistory:
    """The commits behind HEAD. A folder without git, or without commits, has an empty history and no `repo`.

    Whatever is asked of it, or of its `repo`, is recorded in the memo.
    """

    def __init__(self, repo: Repo | None, tree: WorkTree, max_commits: int) -> None:
        self._repo = repo if repo and repo.head else None
        self.repo = self._repo and RecordedRepo(self._repo, tree, self.refs)
        self.tree, self.memo, self.notices, self._max_commits = tree, tree.memo, tree.memo.notices, max_commits
        self.gone = PathSet(self._find_gone, self._gone_index)
        self.words = WordIndex(self.memo.files, "history-words", is_work_tree=False)
        self.log = CommitLog(self._repo, self.memo.files, max_commits) if self._repo else None
        self._log_fields: Callable[[], list[str]] = self.log.read if self.log else list
        if not self.memo.answers:  # git reads its history on another core while the work tree is searched.
            pool = ThreadPoolExecutor(1)
            self._log_fields = pool.submit(self._log_fields).result
            pool.shutdown(wait=False)

    @property
    @observed
    def head(self) -> str:
        return str(self._repo.head) if self._repo else ""

    @observed
    def objects(self) -> list[object]:
        """Returns something that changes when a fetch or a clean-up adds or drops earlier commits and contents."""
        checkout = find_checkout(self.tree.root)
        names = ("objects/pack", "objects/info/alternates", "shallow", "refs/replace", "info/grafts")
        paths = [checkout.common_dir / name for name in names] if checkout else []
        return [bool(self._repo), *(path.exists() and path.stat().st_mtime_ns for path in paths)]

    @observed
    def refs(self) -> list[object]:
        """Returns something that changes when HEAD, a branch, a tag or the default branch does."""
        listed = self._repo.text("for-each-ref", "--format=%(refname) %(objectname)") if self._repo else ""
        return [self.head, self.objects(), listed, self._default_tips()]

    @observed
    def _default_tips(self) -> list[str]:
        return self._repo.default_tips if self._repo else []

    def _git(self, *args: str, ok: tuple[int, ...] = (0,)) -> list[str]:
        """Runs a command that names commits only by their ids."""
        self.objects()
        return self._repo.fields(*args, ok=ok) if self._repo else []

    @shared
    def blobs_in(self, commit: str) -> dict[str, str]:
        """Returns the blob id of each file in a commit."""
        entries = (entry.split(None, 3) for entry in self._git("ls-tree", "-rz", commit))
        return {path: blob for mode, _, blob, path in entries if mode != SUBMODULE_MODE}

    @property
    def committed(self) -> dict[str, str]:
        return self.blobs_in(self.head)

    @shared
    def _commits(self) -> dict[str, dict[str, Revision]]:
        """What each commit did to each file, newest first. The first stands for whatever is not committed yet."""
        commits = {"": {path: Revision(UNCOMMITTED, blob, "") for path, blob in self.committed.items()}}
        if self._repo and self._repo.shallow:
            self.notices.add("this clone is shallow, so breaks before its first commit cannot be proved")
        try:
            fields = iter(self._log_fields())
        except GitError:
            self.notices.add("this clone lacks its earlier trees, so history proves nothing; fetch it without a filter")
            return commits
        for field in fields:
            if field[0] == COMMIT_MARK:
                sha, time, subject = field[1:].split(" ", 2)
                commit = CommitRef(sha, float(time or 0), subject)
                edits = commits[sha] = {}
                continue
            old_mode, new_mode, before, after, status = field.split()
            path = next(fields)
            if SUBMODULE_MODE not in (old_mode[1:], new_mode):
                edits[path] = Revision(commit, "" if status == "A" else before, "" if status == "D" else after)
        if len(commits) > self._max_commits:
            self.notices.add(f"only the latest {self._max_commits:,} commits were read for proof (check.commits)")
        return commits

    @property
    @shared
    def revisions(self) -> dict[str, list[Revision]]:
        """Each file's edits, newest first. What uses this, and not `revisions_of`, is redone after every commit."""
        by_path = defaultdict(list)
        for edits in self._commits().values():
            for path, revision in edits.items():
                by_path[path].append(revision)
        return dict(by_path)

    @kept
    def revisions_of(self, path: str) -> list[Revision]:
        return self.revisions.get(path, [])

    @property
    @kept
    def removals(self) -> dict[str, CommitRef]:
        """The commit that deleted each file that is gone."""
        submodules = tuple(f"{path}/" for path in self.tree.submodules)
        removals, present = {}, set(self.tree.paths.files)
        for path, revisions in self.revisions.items():
            is_gone = path not in present and not path.startswith(submodules)
            if is_gone and (deletions := [revision.by for revision in revisions if not revision.after]):
                removals[path] = deletions[0]
        return removals

    @shared
    def _gone_index(self) -> PathIndex:
        return PathIndex(self.removals)

    @kept
    def _find_gone(self, how: Lookup, path: str) -> list[str]:
        return self._gone_index().find(how, path)

    @kept
    def removal(self, path: str) -> CommitRef:
        """Returns the commit that removed a file that is gone, or the last file of a folder."""
        return self.removals.get(path) or max((self.removals[f] for f in self.gone.below(path)), key=lambda by: by.time)

    @kept
    def has_commit(self, prefix: str) -> bool:
        """Tells whether the id of one of the commits that were read starts with this prefix."""
        return f" {prefix}" in self._ids()

    @shared
    def _ids(self) -> str:
        return "".join(f" {sha}" for sha in self._commits())

    def edited_by(self, commit: CommitRef) -> dict[str, Revision]:
        return self._edits(commit.commit)

    @kept
    def _edits(self, commit: str) -> dict[str, Revision]:
        return self._commits().get(commit, {})

    @kept
    def blob_at(self, path: str, time: float) -> str:
        """Returns the file's blob id as of a time, or "" if there was no such file."""
        return blob_among(self.revisions.get(path, []), time)

    @kept
    def existed(self, path: str, time: float) -> bool:
        files = (path, *islice(self.gone.below(path), 200))
        return any(blob_among(self.revisions.get(file, []), time) for file in files)

    def read(self, blob: str) -> bytes | None:
        """Returns a blob's content in the form that `WorkTree.read` gives, or None if there is no such blob."""
        content = self._report_if_missing(self._repo.blobs.read(blob)) if self._repo and blob else None
        return content and narrowed(content)

    def read_all(self, blobs: Iterable[str]) -> Generator[bytes, None, None]:
        if self._repo:
            with closing(self._repo.blobs.read_all(blobs)) as contents:
                yield from (narrowed(self._report_if_missing(content) or b"") for content in contents)

    def _report_if_missing(self, content: bytes | None) -> bytes | None:
        if content is None:
            self.objects()
            self.notices.add("this clone lacks some earlier file contents, so fewer breaks can be proved")
        return content

    def with_word(self, word: str, versions: Versions) -> Found:
        """Searches some blobs for a word."""
        found = self.words.search(word, versions, self._repo.blobs.read_all) if self._repo else Found([], True, False)
        if found.has_gaps:
            self._report_if_missing(None)
        return found

    def samples(self, path: str) -> list[str]:
        """Returns blobs from across a file's life, the newest first."""
        earlier = [revision.before for revision in self.revisions_of(path) if revision.before]
        wanted = {*earlier[:: len(earlier) // _SAMPLES + 1], *earlier[:2]}
        return [blob for blob in dict.fromkeys(earlier) if blob in wanted]

    def breaking_edit(self, path: str, holds: ContentTest, time: float = 0, known: str = "") -> Revision | None:
        """Bisects a file's versions for the edit that ended a claim. Returns None if the claim never held.

        `time` is when the claim most likely held, and `known` is a blob in which it is known to hold.
        """

        @cache
        def held(blob: str) -> bool:
            content = self.read(blob)
            return content is not None and bool(holds(content))

        if self.tree.has_conflict(path):
            return None  # Nobody can say yet what the file holds.
        revisions = [revision for revision in self.revisions_of(path) if revision.before]
        known = known or next(filter(held, [blob_among(self.revisions_of(path), time), *self.samples(path)]), "")
        older = next((n for n, revision in enumerate(revisions) if revision.before == known), None)
        if older is None:
            return None
        newer = -1
        while older - newer > 1:
            middle = (older + newer) // 2
            newer, older = (newer, middle) if held(revisions[middle].before) else (middle, older)
        # Where branches ran side by side, the neighbour in time may be on another one.
        neighbours = [*revisions[older : older + 20], *revisions[:older][::-1][:20]]
        return next((r for r in neighbours if not held(r.after) and held(r.before)), revisions[older])

    @shared
    def _not_on_default(self) -> set[str]:
        listed = self._git("rev-list", self.head, *(f"^{tip}" for tip in self._default_tips()), "--")
        return {UNCOMMITTED.commit, *"".join(listed).split()}

    @kept
    def _is_on_default(self, commit: str) -> bool:
        return commit not in self._not_on_default()

    @kept
    def _blobs_on_default(self, path: str) -> list[str]:
        return [self.blobs_in(tip).get(path, "") for tip in self._default_tips()]

    def breakage(self, by: CommitRef | None, path: str, holds: ContentTest = lambda _: True) -> Breakage:
        """Describes a break. It is only on this branch if it has not reached the default one, or was fixed there."""
        if self._repo is None:
            return Breakage(by)
        if by and not self._is_on_default(by.commit):
            return Breakage(by, branch_only=True)
        versions = map(self.read, self._blobs_on_default(path))
        return Breakage(by, all(content is not None and holds(content) for content in versions))

    def renamed_to(self, path: str) -> str | None:
        """Returns where a file or folder is now, after any number of renames, or None if it was deleted."""
        last = self._last_name(path)
        return last if last in self.tree.paths else None

    def describe_removal(self, path: str, renamed_to: str | None) -> str:
        """Says what became of a path that is gone."""
        by, last = self.removal(path), self._last_name(path)
        if renamed_to:
            return f"{path} was renamed to {renamed_to} in {by}"
        if last != path and last in self.gone and last not in self.tree.paths:
            return f"{path} was renamed in {by.commit[:7]}, and deleted in {self.removal(last)}"
        return f"{path} was {'deleted' if last == path else 'moved'} in {by}"

    def _last_name(self, path: str) -> str:
        seen = set()
        while path in self.gone and path not in self.tree.paths:
            seen.add(path)
            following = self._next_name(path)
            if following is None or following in seen:
                break
            path = following
        return path

    @kept
    def _next_name(self, path: str) -> str | None:
        commit = self.removal(path)
        renames = self._renames(commit.commit) if commit.commit else self._staged_renames()
        if path in self.removals:
            return renames.get(path)
        # A folder has moved if most of the files that left with it kept their places below one new folder. A split
        # often takes several commits, so what moved out just before counts too.
        left = [file for file in self.gone.below(path) if self.removals[file] == commit]
        earlier = [f for f in self.gone.below(path) if 0 < commit.time - self.removals[f].time < _SPLIT_S]
        renames = renames | {file: new for file in earlier if (new := self._next_name(file))}
        left += [file for file in earlier if file in renames]
        tails = {file: file[len(path) :] for file in left if file in renames or not file.endswith("__init__.py")}
        kept = [file for file, tail in tails.items() if renames.get(file, "").endswith(tail)]
        folders = Counter(renames[file].removesuffix(tails[file]) for file in kept)
        return next((folder for folder, files in folders.most_common(1) if files * 2 > len(tails)), None)

    @observed
    def _staged_renames(self) -> dict[str, str]:
        return self._detect_renames("", "diff-index", "--cached", self.head)

    @kept
    def _renames(self, commit: str) -> dict[str, str]:
        if all(revision.before for revision in self._edits(commit).values()):
            return {}  # The commit added no file.
        return self._detect_renames(commit, "diff-tree", commit, "-r", "--no-commit-id")

    def _detect_renames(self, commit: str, *command: str) -> dict[str, str]:
        edits = self._edits(commit)
        command += ("-z", "--name-status", "--diff-filter=R", "-l2000", *NO_DRIVERS)
        try:
            fields = self._git(*command, "-M")
        except GitError:
            self.notices.add("this clone lacks some earlier file contents, so only exact renames are followed")
            fields = self._git(*command, "-M100%", ok=(0, 128))
        renames = {}
        for old, new in zip(fields[1::3], fields[2::3], strict=True):
            # git pairs any two empty files, so those count only if they have a distinctive name in common.
            is_empty = old in edits and edits[old].before in _EMPTY_BLOBS
            if not is_empty or posixpath.basename(old) == posixpath.basename(new) != "__init__.py":
                renames[old] = new
        return renames
