"""What claims are tested against: the work tree, and the history behind it."""

from functools import cached_property
from pathlib import Path

from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.repo.history import GitHistory, Renames
from dreamcheck.repo.manifests import Manifests
from dreamcheck.repo.symbols import Code
from dreamcheck.repo.worktree import WorkTree


class RepoView:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.settings, self.notices = project.settings, project.notices
        self.tree = WorkTree(project.root, project.repo, project.notices)
        self.code = Code(self.tree)
        self.manifests = Manifests(self.tree)
        self._blames: dict[Path, dict[str, int]] = {}

    @cached_property
    def past(self) -> GitHistory | None:
        repo = self._project.repo
        return (
            GitHistory(repo, repo.head, self.tree, self.settings.check.commits, self.notices)
            if repo and repo.head
            else None
        )

    @cached_property
    def _renames(self) -> Renames | None:
        return Renames(self.past) if self.past else None

    def successor(self, path: str) -> str | None:
        """Where a file or folder stands now, through any number of renames."""
        last = self._renames.names(path)[-1] if self._renames else path
        return last if last in self.tree.paths else None

    def describe_removal(self, path: str, successor: str | None) -> str:
        """What became of a path that is gone, in words."""
        assert self.past and self._renames
        cause, last = self.past.removal(path), self._renames.names(path)[-1]
        if successor:
            return f"{path} was renamed to {successor} in {cause}"
        if last != path and last in self.past.gone and last not in self.tree.paths:
            return f"{path} was renamed in {cause.commit[:7]}, and deleted in {self.past.removal(last)}"
        return f"{path} was {'deleted' if last == path else 'moved'} in {cause}"

    def line_time(self, note: Note, line: int) -> int | None:
        """Returns when git says that a line of a note was written, or None if it is not committed."""
        if note.path not in self._blames:
            self._blames[note.path] = self._blame(note.path.resolve())
        return self._blames[note.path].get("".join(note.file.lines[line - 1 : line]).strip())

    def _blame(self, path: Path) -> dict[str, int]:
        repo = self._project.repo
        if repo is None or not path.is_relative_to(self.tree.root):
            return {}
        relative = path.relative_to(self.tree.root).as_posix()
        return repo.blame(relative) if relative in self.tree.paths.files else {}
