"""Everything that claims are checked against: the work tree, its names and manifests, and the history behind it."""

from functools import cached_property

from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.repo import blame
from dreamcheck.repo.cachefiles import CacheFiles
from dreamcheck.repo.history import CommitRef, GitHistory
from dreamcheck.repo.manifests import Manifests
from dreamcheck.repo.memo import Memo, Parts
from dreamcheck.repo.symbols import Code
from dreamcheck.repo.worktree import WorkTree


class RepoView:
    """One project's code. Each part is read when it is first asked for, and then kept."""

    def __init__(self, project: Project) -> None:
        self._project, self.settings = project, project.settings
        parts: Parts = {
            "RepoView": lambda: self,
            "WorkTree": lambda: self.tree,
            "Code": lambda: self.code,
            "Manifests": lambda: self.manifests,
            "GitHistory": lambda: self.history,
        }
        self.memo = Memo(CacheFiles(project), project.notices, parts)
        self.notices = self.memo.notices
        self.tree = WorkTree(project.root, project.repo, self.memo)
        self.code = Code(self.tree)
        self.manifests = Manifests(self.tree)

    @cached_property
    def history(self) -> GitHistory:
        return GitHistory(self._project.repo, self.tree, self.settings.check.commits)

    def save(self, roots: list[str], is_changed: bool) -> None:
        """Stores these answers of the memo for later runs, with the searches and the log behind them."""
        if self._project.repo and self._project.repo.blobs.has_given_up:
            return  # Contents that the clone does have were then taken to be missing.
        if is_changed:
            self.memo.save(roots)
        self.tree.words.save()
        self.history.words.save()
        if self.history.log:
            self.history.log.save()

    def line_commit(self, note: Note, line: int) -> CommitRef | None:
        """Returns the commit that wrote a line of a note, without its subject, or None if the line is not committed."""
        path, text = self.tree.listed_path(note.path), "".join(note.file.lines[line - 1 : line])
        return blame.line_commit(self.history, path, text) if path else None

    def line_time(self, note: Note, line: int) -> float | None:
        """Returns when git says that a line of a note was written, or None if it is not committed."""
        commit = self.line_commit(note, line)
        return commit.time if commit else None
