"""What git can prove about how the work tree came to be.

One `git log` gives every version of every file, with its commit and time. All else is looked up in that.

Following a file or folder through its renames.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from dreamcheck import git
from dreamcheck.errors import Notices
from dreamcheck.git import GitError, Repo
from dreamcheck.redact import redact
from dreamcheck.repo.worktree import PathSet, WorkTree

_SAMPLES = 12  # Versions of one file that are tried when looking for one in which a claim held.
_SUBMODULE = "160000"


class CommitRef(NamedTuple):
    """The commit that made a claim false. For an edit that is not committed, `commit` is empty."""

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


Test = Callable[[bytes], bool]


class GitHistory:
    def __init__(self, repo: Repo, head: str, tree: WorkTree, most_commits: int, notices: Notices) -> None:
        self.repo, self.head, self.tree, self.notices = repo, head, tree, notices
        self._most_commits = most_commits
        if repo.shallow:
            notices.add("this clone is shallow, so breaks before its first commit cannot be proved")
        # git reads its history on another core while the work tree is searched.
        log = ("log", "-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--date-order", "--format=%x01%H %ct %s")
        pool = ThreadPoolExecutor(1)
        self._log = pool.submit(repo.fields, *log, f"-{most_commits}", head, "--")
        pool.shutdown(wait=False)

    @cached_property
    def _entries(self) -> list[list[str]]:
        """Mode, kind, id and path of everything that is committed."""
        return [entry.split(None, 3) for entry in self.repo.fields("ls-tree", "-rz", self.head)]

    @cached_property
    def _commits(self) -> dict[str, dict[str, Revision]]:
        """What each commit did to each file, newest first. The first stands for whatever is not committed yet."""
        found = {
            "": {path: Revision(UNCOMMITTED, blob, "") for mode, _, blob, path in self._entries if mode != _SUBMODULE}
        }
        try:
            fields, commit = iter(self._log.result()), UNCOMMITTED
        except GitError:
            self.notices.add("this clone lacks its earlier trees, so history proves nothing; fetch it without a filter")
            return found
        for field in fields:
            if field[0] == "\x01":
                sha, time, subject = field[1:].split(" ", 2)
                commit = CommitRef(sha, int(time or 0), subject)
                edits = found[sha] = {}
                continue
            old_mode, new_mode, before, after, status = field.split()
            path = next(fields)
            if _SUBMODULE not in (old_mode[1:], new_mode):
                edits[path] = Revision(commit, "" if status == "A" else before, "" if status == "D" else after)
        if len(found) > self._most_commits:
            self.notices.add(f"only the latest {self._most_commits:,} commits were read for proof (check.commits)")
        return found

    @cached_property
    def revisions(self) -> dict[str, list[Revision]]:
        """Each file's edits, newest first."""
        found = defaultdict(list)
        for edits in self._commits.values():
            for path, revision in edits.items():
                found[path].append(revision)
        return dict(found)

    @cached_property
    def removals(self) -> dict[str, CommitRef]:
        """For each file that is gone, what deleted it."""
        present = self.tree.paths.files
        submodules = tuple(f"{path}/" for mode, _, _, path in self._entries if mode == _SUBMODULE)
        gone = (
            (p, revisions)
            for p, revisions in self.revisions.items()
            if p not in present and not p.startswith(submodules)
        )
        return {path: by for path, revisions in gone if (by := next((r.by for r in revisions if not r.after), None))}

    @cached_property
    def gone(self) -> PathSet:
        return PathSet(self.removals)

    def removal(self, path: str) -> CommitRef:
        """What removed a file that is gone, or the last file of a folder."""
        return self.removals.get(path) or max((self.removals[f] for f in self.gone.below(path)), key=lambda by: by.time)

    def has_commit(self, prefix: str) -> bool:
        """Whether one of the commits that were read has this id."""
        return any(sha.startswith(prefix) for sha in self._by_start.get(prefix[:7], ()))

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for sha in self._commits:
            found[sha[:7]].append(sha)
        return found

    def edited_by(self, commit: CommitRef) -> dict[str, Revision]:
        return self._commits.get(commit.commit, {})

    def blob_at(self, path: str, time: float) -> str:
        """The file's blob as of a time, or "" if there was no such file."""
        blob = ""
        for revision in self.revisions.get(path, ()):
            if revision.by.time <= time:
                break
            blob = revision.before
        return blob

    def existed(self, path: str, time: float) -> bool:
        return any(self.blob_at(file, time) for file in (path, *islice(self.gone.below(path), 200)))

    def read(self, blob: str) -> bytes | None:
        return self._noting_a_gap(self.repo.blobs.read(blob)) if blob else None

    def read_all(self, blobs: Iterable[str]) -> Generator[bytes, None, None]:
        with closing(self.repo.blobs.read_all(blobs)) as contents:
            yield from (self._noting_a_gap(content) or b"" for content in contents)

    def _noting_a_gap(self, content: bytes | None) -> bytes | None:
        if content is None:
            self.notices.add("this clone lacks some earlier file contents, so fewer breaks can be proved")
        return content

    def samples(self, path: str, times: Iterable[float] = ()) -> list[str]:
        """Blobs from across a file's life, the newest first, with those of the given times among them."""
        earlier = [revision.before for revision in self.revisions.get(path, ()) if revision.before]
        wanted = {
            *earlier[:: len(earlier) // _SAMPLES + 1],
            *earlier[:2],
            *(self.blob_at(path, time) for time in times),
        }
        return [blob for blob in dict.fromkeys(earlier) if blob in wanted]

    def last_held(self, path: str, holds: Test, time: float = 0, known: str = "") -> Revision | None:
        """The edit that ended a claim about a file. `known` is a blob in which it is known to hold."""

        @cache
        def held(blob: str) -> bool:
            return (content := self.read(blob)) is not None and holds(content)

        revisions = [revision for revision in self.revisions.get(path, ()) if revision.before]
        known = known or next(filter(held, [self.blob_at(path, time), *self.samples(path)]), "")
        older = next((n for n, revision in enumerate(revisions) if revision.before == known), None)
        if older is None:
            return None
        newer = -1
        while older - newer > 1:
            middle = (older + newer) // 2
            newer, older = (newer, middle) if held(revisions[middle].before) else (middle, older)
        # Where branches ran side by side, the neighbour in time may be on another one.
        suspects = [*revisions[older : older + 20], *revisions[:older][::-1][:20]]
        return next((r for r in suspects if not held(r.after) and held(r.before)), revisions[older])

    @cached_property
    def _off_default(self) -> set[str]:
        return {
            "",
            *self.repo.text("rev-list", self.head, *(f"^{tip}" for tip in self.repo.default_tips), "--").split(),
        }

    def differs_on_default(self, cause: CommitRef | None, path: str, holds: Test = lambda _: True) -> bool:
        """Whether a break has not reached the default branch, or has been mended there."""
        if cause and cause.commit in self._off_default:
            return True
        versions = (self.repo.blobs.read(f"{tip}:{path}") for tip in self.repo.default_tips)
        return all(content is not None and holds(content) for content in versions)


_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class Renames:
    def __init__(self, past: GitHistory) -> None:
        self._past = past
        self._detected: dict[str, dict[str, str]] = {}

    def _in(self, commit: CommitRef) -> dict[str, str]:
        past = self._past
        if commit.commit not in self._detected:
            compare = (
                ("diff-tree", commit.commit, "-r", "--no-commit-id")
                if commit.commit
                else ("diff-index", "--cached", past.head)
            )
            options = ("-z", "--name-status", "--diff-filter=R", "-l2000", *git.NO_DRIVERS)
            fields = []
            if not commit.commit or any(not revision.before for revision in past.edited_by(commit).values()):
                try:
                    fields = past.repo.fields(*compare, *options, "-M")
                except git.GitError:
                    past.notices.add("this clone lacks some earlier file contents, so only exact renames are followed")
                    fields = past.repo.fields(*compare, *options, "-M100%", ok=(0, 128))
            edited = past.edited_by(commit)
            # git pairs any two empty files.
            pairs = zip(fields[1::3], fields[2::3], strict=True)
            self._detected[commit.commit] = {
                old: new
                for old, new in pairs
                if old not in edited
                or edited[old].before not in _EMPTY_BLOBS
                or posixpath.basename(old) == posixpath.basename(new) != "__init__.py"
            }
        return self._detected[commit.commit]

    def _next_name(self, path: str) -> str | None:
        past = self._past
        commit = past.removal(path)
        renames = self._in(commit)
        if path in past.removals:
            return renames.get(path)
        # A folder has moved if most of the files that left with it kept their places below one new folder.
        inside = [
            file
            for file in past.gone.below(path)
            if past.removals[file] == commit and (file in renames or not file.endswith("__init__.py"))
        ]
        homes = Counter(
            renames[f].removesuffix(f[len(path) :]) for f in inside if renames.get(f, "").endswith(f[len(path) :])
        )
        return next((home for home, files in homes.most_common(1) if files * 2 > len(inside)), None)

    def names(self, path: str) -> list[str]:
        """The names that a file or folder has had, from this one to its last."""
        found = [path]
        while found[-1] in self._past.gone and found[-1] not in self._past.tree.paths:
            following = self._next_name(found[-1])
            if following is None or following in found:
                break
            found.append(following)
        return found
