"""Tells how the code has changed since a time or a commit: which files, which lines, and in which commit."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from posixpath import splitext

from dreamcheck.repo.history import UNCOMMITTED, CommitRef, FileVersion, GitHistory
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.worktree import is_code, is_vendored

_DATA_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".xml", ".svg", ".html", ".txt", ".snap")
_MAX_DATA_FILES = 500

Moment = float | str  # A time, or a commit's id.


def _own_code(paths: Iterable[str]) -> set[str]:
    """Returns the files that are the project's code. An agent's settings repeat what notes say, and show nothing."""
    own = [
        path for path in paths if is_code(path) and not is_vendored(path) and not path.startswith(".claude/settings")
    ]
    # Many files of one format below one top-level folder, in a language that defines nothing, are records.
    formats = {path: (path.partition("/")[0], splitext(path)[1]) for path in own if path.endswith(_DATA_SUFFIXES)}
    crowds = Counter[tuple[str, str] | None](formats.values())
    return {path for path in own if crowds[formats.get(path)] <= _MAX_DATA_FILES}


class CodeChanges:
    """Compares the work tree with earlier states. A file that was renamed is compared under its new name."""

    def __init__(self, history: GitHistory) -> None:
        self._history, self._tree = history, history.tree
        self.code = _own_code({*self._tree.paths.files, *(history.revisions if history.repo else ())})
        self._former_names: dict[str, str] = {}
        self.since = cache(self._find_changed)
        self.file = lru_cache(maxsize=256)(self._read)

    def _read(self, version: FileVersion) -> SourceFile:
        content = self._history.read(version.blob) if version.blob else self._tree.read(version.path)
        return SourceFile(version.path, content or b"")

    def _find_changed(self, moment: Moment) -> dict[str, str]:
        """Returns each file that may have changed, with the blob that it was then, or "" if it is new."""
        history, tree = self._history, self._tree
        if history.repo is None:
            return {}
        if isinstance(moment, str):
            then = dict(history.blobs_in(moment))
        else:
            then = {path: history.blob_at(path, moment) for path in history.revisions if path in self.code}
        for path in sorted(path for path in history.removals if then.get(path) and path in self.code):
            new = history.renamed_to(path)
            if new and not then.get(new):
                then[new], self._former_names[new] = then.pop(path), path
        now, paths = history.committed, sorted(self.code & {*tree.paths.files, *then})
        return {p: then.get(p, "") for p in paths if then.get(p, "") != now.get(p) or p in tree.maybe_edited}

    def commit_of(self, path: str, line: bytes, is_removed: bool, moment: Moment) -> CommitRef | None:
        """Returns the commit that added or removed a line, which is given without its indentation."""

        def is_as_before(content: bytes) -> bool:
            return any(text.strip() == line for text in content.split(b"\n")) == is_removed

        history, blob = self._history, self.since(moment)[path]
        revisions = history.revisions.get(path, [])
        created = next((edit for edit in revisions if not edit.before), None)
        if blob and any(edit.before == blob for edit in revisions):
            edit = history.breaking_edit(path, is_as_before, known=blob)
        elif created and is_as_before(history.read(created.after) or b""):
            edit = history.breaking_edit(path, is_as_before, known=created.after)
        elif blob:  # The change came before the file got its present name, or together with that.
            edit = history.breaking_edit(self._former_names.get(path, path), is_as_before, known=blob)
        else:
            return created.by if created else UNCOMMITTED
        return edit.by if edit else None
