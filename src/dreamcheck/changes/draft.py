"""Holds files in memory as a change would leave them. Diffs, token costs and real writes all come from that.

An edit is anything that applies itself to a draft. The kinds that can wait in the queue are in `edits`.
"""

import difflib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct

from dreamcheck import fs, textfile
from dreamcheck.clients.claude.loading import IndexLoad, index_load, text_as_loaded
from dreamcheck.errors import Conflict, Refused
from dreamcheck.notes import index, markdown
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import ARCHIVE
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.project import Project
from dreamcheck.redact import scan
from dreamcheck.text import estimate_tokens
from dreamcheck.textfile import TextFile

# The only files that a `vault` command may write.
_VAULT_FILE = re.compile(r"insights\.md|project-[a-z0-9-]*\.md|archive/project-[a-z0-9-]*(?:\.\d+)?\.md")


class FileStep(NamedTuple):
    """One file's part in a change. None stands for no file, and an `after_mtime` of None for now."""

    path: Path
    before: bytes | None
    after: bytes | None
    before_mtime: int | None
    after_mtime: int | None
    mode: int | None
    new_folders: int  # How many of the folders above it have to be made.


@dataclass
class _DraftFile:
    label: str  # The path as a diff shows it.
    before: TextFile | None
    before_mtime: int | None
    after: TextFile | None
    after_mtime: int | None
    mode: int | None


def equal_start(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def diff_lines(old: list[str], new: list[str]) -> list[str]:
    """Returns the hunks of a unified diff with one line of context: lines that start with "@@", "-", "+" or a space."""
    # Most changes touch one line of a long index, so only the part between the equal ends goes to difflib.
    start = max(0, equal_start(old, new) - 1)
    end = max(0, equal_start(old[start + 1 :][::-1], new[start + 1 :][::-1]) - 1)
    hunks = list(difflib.unified_diff(old[start : len(old) - end], new[start : len(new) - end], n=1, lineterm=""))[2:]
    return [
        re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line) if line.startswith("@@") else line
        for line in hunks
    ]


class Draft:
    """The files that some edits have read and written, before anything reaches the disk."""

    def __init__(self, project: Project, vault: Path | None = None) -> None:
        """Starts an empty draft. `vault` is set only while the user runs a `vault` command in that folder."""
        self.project = project
        self._vault = vault
        self._entries: dict[Path, _DraftFile] = {}

    def _entry(self, path: Path) -> _DraftFile:
        real = path.resolve()  # An edit goes through a link, and leaves the link in place.
        if real not in self._entries:
            file = textfile.read(real, self.project.settings.limits.note_bytes)
            status = real.stat() if file is not None else None
            mtime, mode = (status.st_mtime_ns, status.st_mode & 0o7777) if status else (None, None)
            self._entries[real] = _DraftFile(self.project.display_path(path), file, mtime, file, mtime, mode)
        return self._entries[real]

    def read(self, path: Path) -> TextFile | None:
        return self._entry(path).after

    def original(self, path: Path) -> TextFile | None:
        return self._entry(path).before

    def removes(self, path: Path) -> bool:
        entry = self._entries.get(path.resolve())
        return entry is not None and entry.after is None

    def expect(self, path: Path, digest: str = "") -> TextFile:
        """Returns the file, or raises Conflict if it is no longer what the proposal saw."""
        file = self.read(path)
        if file is None or (digest and file.digest != digest):
            raise Conflict(f"{path}: {'is gone' if file is None else 'has changed'} since this was proposed")
        return file

    def write(self, path: Path, file: TextFile | None, fresh: bool = False) -> None:
        """Replaces a file, or with None removes it.

        The client reads a fact's age from its mtime, so that is kept unless the text is `fresh`.
        """
        self._require_allowed(path, file)
        entry = self._entry(path)
        entry.after = file
        if fresh:
            entry.after_mtime = None

    def restore(self, path: Path, file: TextFile | None, mtime: int | None, mode: int | None) -> None:
        """Puts back what the journal holds. The path was allowed when the change was made."""
        entry = self._entry(path)
        entry.after, entry.after_mtime, entry.mode = file, mtime, entry.mode or mode

    def move(self, source: Path, target: Path) -> None:
        old, new = self._entry(source), self._entry(target)
        self.write(target, old.after)
        new.after_mtime, new.mode = old.after_mtime, old.mode
        self.write(source, None)

    def _require_allowed(self, path: Path, file: TextFile | None) -> None:
        """Raises Refused unless the path is in a store, a new skill, a vault's memory or an existing repo file."""
        project, real = self.project, path.resolve()
        fs.require_reachable(path)
        if file and path.parent.name != ARCHIVE and markdown.conflict_line(file.lines):
            raise Refused(f"{path}: has merge conflict markers; resolve them first")
        if real == (project.config_dir / "CLAUDE.md").resolve():
            raise Refused(f"{path}: your global CLAUDE.md is only ever read")
        if file is None and path.is_symlink():
            raise Refused(f"{path}: is a link, so it cannot be archived; remove it yourself")
        is_own_skill = real.name == "SKILL.md" and real.parent.parent == (project.config_dir / "skills").resolve()
        if is_own_skill and file is not None and self.original(path) is None:
            return
        if self._vault:
            # Unresolved, so that a link which came with the vault cannot lead a write elsewhere.
            folder = self._vault / VAULT_MEMORY
            name = real.relative_to(folder).as_posix() if real.is_relative_to(folder) else ""
            if file is None or not _VAULT_FILE.fullmatch(name):
                raise Refused(f"{path}: is not, or links out of, the insights and project memories in {folder}")
        elif Path(os.path.normpath(path)).is_relative_to(project.memory_dir):
            project.require_own_store()
        elif project.is_client_store(path):
            return
        elif not real.is_relative_to(project.root) or file is None or self.original(path) is None:
            raise Refused(f"{path}: is neither in the store nor an existing file of {project.root}")

    def _changed(self) -> Iterator[tuple[Path, _DraftFile]]:
        return ((path, entry) for path, entry in self._entries.items() if entry.before != entry.after)

    def changes(self) -> list[tuple[str, TextFile | None, TextFile | None]]:
        """Returns the name of each changed file as a message shows it, with the file before and after."""
        return [(entry.label, entry.before, entry.after) for _, entry in self._changed()]

    def steps(self) -> list[FileStep]:
        """Returns what to write: new files first and removals last, so that a link never points to a missing file."""
        steps = [
            FileStep(
                path,
                None if entry.before is None else entry.before.encode(),
                None if entry.after is None else entry.after.encode(),
                entry.before_mtime,
                entry.after_mtime,
                entry.mode,
                sum(not folder.exists() for folder in path.parents),
            )
            for path, entry in self._changed()
        ]
        return sorted(steps, key=lambda step: (step.before is not None, step.after is None))

    def diff(self) -> str:
        """Returns a unified diff for people to read, with secrets taken out."""
        lines: list[str] = []
        for _, entry in self._changed():
            before, after = (text.splitlines() for text in shown_texts(entry.before, entry.after))
            if entry.before is None and ".archive/" in entry.label:
                lines.append(f"+++ {entry.label} (archived copy)")
            else:
                old, new = (entry.label if file else "/dev/null" for file in (entry.before, entry.after))
                lines += [f"--- {old}", f"+++ {new}", *diff_lines(before, after)]
        return "\n".join(lines)


def shown_texts(before: TextFile | None, after: TextFile | None) -> list[str]:
    """Returns a file's two versions without secrets. If only secrets differ, their marks tell which they are."""
    texts = [file.text if file else "" for file in (before, after)]
    old, new = (scan(text)[0] for text in texts)
    return [old, new] if old != new else [scan(text, hints=True)[0] for text in texts]


class TokenCost(NamedTuple):
    """What a change does to the context that every session pays for."""

    tokens: int  # What it adds to every session; negative for a saving.
    index_before: IndexLoad
    index_after: IndexLoad
    newly_cut: list[str]  # The facts whose lines would load no more, or not at all.


def _cut_targets(path: Path, file: TextFile | None, load: IndexLoad) -> set[str]:
    pointers = index.pointers(Note.parse(path, file, 0)) if file and load.cut else []
    return {pointer.target for pointer in pointers if pointer.line >= load.cut[0]}


def cost_of(draft: Draft, files: list[str]) -> TokenCost:
    """Returns the token cost of a draft that edits these files."""

    def size(file: TextFile | None) -> int:
        return estimate_tokens(text_as_loaded(file)) if file else 0

    project = draft.project
    path = project.memory_dir / index.NAME
    before = index_load(draft.original(path) or project.store.loaded_index, project.settings.cutoff)
    after = index_load(draft.read(path) or project.store.loaded_index, project.settings.cutoff)
    loaded = [file for file in map(Path, files) if project.is_always_loaded(file)]
    tokens = after.loaded_tokens - before.loaded_tokens  # A line that the client cuts costs nothing.
    tokens += sum(size(draft.read(file)) - size(draft.original(file)) for file in loaded)
    newly_cut = _cut_targets(path, draft.read(path), after) - _cut_targets(path, draft.original(path), before)
    return TokenCost(tokens, before, after, sorted(newly_cut))


class FileEdit(Struct, frozen=True, tag=True, tag_field="edit", omit_defaults=True):
    """An edit of one file that can be stored in a proposal. Each subclass has `apply(draft)`."""

    file: str

    @property
    def path(self) -> Path:
        return Path(self.file)

    def reworded(self, old: str, new: str) -> Self:
        """Returns the edit with the user's text in place of the proposed one, if it writes that text."""
        return self


class Rewrite(NamedTuple):
    """Replaces a vault's memory file, or a note that the user edited. It holds all the text, so is never queued."""

    path: Path
    before: TextFile | None
    after: TextFile
    is_fresh: bool = True

    def apply(self, draft: Draft) -> None:
        if draft.read(self.path) != self.before:
            raise Conflict(f"{self.path}: changed while it was being read; run this again")
        if self.after != self.before:
            draft.write(self.path, self.after, self.is_fresh)
