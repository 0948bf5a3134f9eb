"""Everything that claims are checked against: the work tree, its names and manifests, and the history behind it."""

from functools import cached_property
from pathlib import Path

from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.repo.history import CommitRef, GitHistory
from dreamcheck.repo.manifests import Manifests
from dreamcheck.repo.symbols import Code
from dreamcheck.repo.worktree import WorkTree


class RepoView:
    """One project's code. Each part is read when it is first asked for, and then kept."""

    def __init__(self, project: Project) -> None:
        self._repo, self.settings, self.notices = project.repo, project.settings, project.notices
        self.tree = WorkTree(project.root, project.repo, project.notices)
        self.code = Code(self.tree)
        self.manifests = Manifests(self.tree)
        self._blames: dict[Path, dict[str, tuple[str, int]]] = {}

    @cached_property
    def history(self) -> GitHistory:
        return GitHistory(self._repo, self.tree, self.settings.check.commits, self.notices)

    def line_commit(self, note: Note, line: int) -> CommitRef | None:
        """Returns the commit that wrote a line of a note, without its subject, or None if the line is not committed."""
        if note.path not in self._blames:
            path = self.tree.listed_path(note.path)
            self._blames[note.path] = self._repo.blame(path) if self._repo and path else {}
        written = self._blames[note.path].get("".join(note.file.lines[line - 1 : line]).strip())
        return CommitRef(*written) if written else None

    def line_time(self, note: Note, line: int) -> float | None:
        """Returns when git says that a line of a note was written, or None if it is not committed."""
        commit = self.line_commit(note, line)
        return commit.time if commit else None
