"""A project memory's life: made when its note is first worked on, and archived with lessons when it is completed."""

import os
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dreamcheck.changes.edits.base import Rewrite
from dreamcheck.db.database import Database
from dreamcheck.errors import DreamcheckError, Refused, ambiguous
from dreamcheck.history import queries
from dreamcheck.notes import frontmatter
from dreamcheck.redact import redact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.vault import formats, records, scan
from dreamcheck.vault.formats import ACTIVE, ARCHIVED, COMPLETED, CONTEXT, DECISIONS, Arrival, Memory, slug_of
from dreamcheck.vault.insights import LESSONS
from dreamcheck.vault.records import Watched
from dreamcheck.vault.scan import Vault, VaultNote, clean

_LESSON_LENGTHS = {DECISIONS: 5, CONTEXT: 10}  # A line must be longer to be a lesson.


class ProjectNote(NamedTuple):
    path: Path
    id: str
    name: str
    source: str
    content: str
    status: str


class Update(NamedTuple):
    status: str | None = None
    items: tuple[tuple[str, str], ...] = ()  # Each a section's title and a text.
    resolved: tuple[str, ...] = ()


@dataclass
class VaultProject:
    """A project: its note, its memory and its archived copies, of which any may be missing."""

    note: ProjectNote | None = None
    memory: Memory | None = None
    copies: list[Memory] = field(default_factory=list)
    earlier: Watched | None = None

    @property
    def latest(self) -> Memory | None:
        return self.memory or (self.copies[-1] if self.copies else None)

    @property
    def name(self) -> str:
        return self.note.name if self.note else self.latest.name if self.latest else ""

    @property
    def is_reopened(self) -> bool:
        return self.memory is not None and bool(self.memory.field("archived")) and self.memory.status != ARCHIVED

    @property
    def is_archived(self) -> bool:
        """Firstbrain makes the copy and leaves the memory as it was, so the status alone does not tell."""
        return (bool(self.copies) and not self.is_reopened) or bool(self.memory and self.memory.status == ARCHIVED)

    @property
    def status(self) -> str:
        if self.is_archived:
            return ARCHIVED
        return self.memory.status if self.memory else (self.note and self.note.status) or ACTIVE


def _project_note(vault: Vault, note: VaultNote) -> ProjectNote:
    file = vault.read_or_skip(note.path) or TextFile()
    status = formats.status_of(scan.field(frontmatter.parse(redact(file.text).split("\n")), "status"))
    name = clean(note.path.stem)
    source = "/".join([*map(clean, note.path.relative_to(vault.root).parts[:-1]), name + note.path.suffix])
    return ProjectNote(note.path, note.id, name, source, note.seen.content, status)


def _bare(source: str) -> str:
    """A path or a wiki link, as a path with no ending."""
    return source.strip("[]").partition("|")[0].replace("\\", "/").removesuffix(".md")


def gather(vault: Vault, notes: list[VaultNote], record: records.Projects) -> list[VaultProject]:
    by_slug = {memory.slug: VaultProject(memory=memory) for memory in formats.in_folder(vault, vault.memory)}
    for copy in formats.in_folder(vault, vault.archive):
        by_slug.setdefault(copy.slug, VaultProject()).copies.append(copy)
    watched = record.notes or {}
    loose = {note.id: _project_note(vault, note) for note in notes if note.seen.type == "project"}
    gone = {seen.content: seen for id, seen in watched.items() if id not in loose}
    earlier = {id: watched.get(id) or gone.get(note.content) for id, note in loose.items()}
    # The surest sign first: the note may have been renamed or moved since its memory was made.
    ways: tuple[tuple[Callable[[ProjectNote], str], Callable[[Memory], str]], ...] = (
        (lambda note: getattr(earlier[note.id], "slug", ""), lambda memory: memory.slug),
        (lambda note: _bare(note.source), lambda memory: _bare(memory.field("source"))),
        (lambda note: note.name, lambda memory: _bare(memory.field("source")).rpartition("/")[2]),
        (lambda note: slug_of(note.name), lambda memory: memory.slug),
    )
    for of_note, of_memory in ways:
        signs = {sign: id for id, note in loose.items() if (sign := of_note(note))}
        for project in by_slug.values():
            if project.latest and not project.note and (id := signs.pop(of_memory(project.latest), None)):
                project.note, project.earlier = loose.pop(id), earlier[id]
    found = [*by_slug.values(), *(VaultProject(note, earlier=earlier[id]) for id, note in loose.items())]
    return sorted(found, key=lambda project: (project.is_archived, project.name.lower()))


def find(projects: list[VaultProject], name: str) -> VaultProject:
    """By its name, slug or note, or the start of one of them."""

    def names(project: VaultProject) -> list[str]:
        slug = project.latest.slug if project.latest else slug_of(project.name)
        return [project.name.lower(), slug, *([_bare(project.note.source).lower()] if project.note else [])]

    wanted = _bare(clean(name)).lower()
    found = [p for p in projects if wanted in names(p)]
    found = found or [p for p in projects if any(known.startswith(wanted) for known in names(p))]
    if not wanted or not found:
        raise DreamcheckError(f'no project "{clean(name)}"; a project is a note with `type: project` in its header')
    if len(found) > 1:
        choices = (p.note.source if p.note else names(p)[1] for p in found[:8])
        raise ambiguous(f'"{clean(name)}"', choices)
    return found[0]


def opened_in_sessions(db: Database, vault: Vault) -> set[Path]:
    return {Path(os.path.normpath(vault.root / path)) for path in queries.opened_markdown(db)}


def baseline(projects: list[VaultProject]) -> records.Projects:
    """What later changes to the notes are measured from."""
    return records.Projects({p.note.id: _watched(p, p.note) for p in projects if p.note})


def _watched(project: VaultProject, note: ProjectNote) -> Watched:
    slug = project.latest.slug if project.latest else project.earlier.slug if project.earlier else ""
    return Watched(note.content, note.status, slug)


class ProjectPlan:
    """The edits that bring project memories up to date."""

    def __init__(self, vault: Vault, notes: list[VaultNote], record: records.Projects) -> None:
        self._vault = vault
        self._watched = dict(record.notes or {})
        self.projects = gather(vault, notes, record)
        self._found = {p.memory.path: p.memory.file for p in self.projects if p.memory}
        self._copies: list[Memory] = []
        self.made: list[VaultProject] = []
        self.archived: list[VaultProject] = []
        self.lessons: list[Arrival] = []

    def _memory(self, project: VaultProject) -> Memory:
        if project.memory is None and project.copies:
            last = project.copies[-1]
            project.memory = replace(last, path=self._vault.memory / f"project-{last.slug}.md")
        elif project.memory is None:
            assert project.note is not None
            note, taken = project.note, {p.latest.slug for p in self.projects if p.latest}
            slug = formats.free_slug(note.name, note.source, taken)
            project.memory = formats.new_memory(self._vault, slug, note.name, note.source, note.status or ACTIVE)
            self.made.append(project)
        return project.memory

    def _follow(self, project: VaultProject) -> None:
        """The memory takes the note's status when that changes. Until then, one that was recorded stands."""
        note, memory = project.note, project.memory
        if note and memory and not project.is_archived:
            has_moved = project.earlier is not None and project.earlier.status != note.status
            if note.status and (has_moved or (note.status == COMPLETED and not project.is_reopened)):
                memory = memory.with_status(note.status)
            if _bare(memory.field("source")) not in ("", _bare(note.source), note.name):
                memory = memory.with_field("source", note.source)
            project.memory = memory

    def _settle(self, project: VaultProject) -> None:
        if project.memory and not project.is_archived and formats.status_of(project.status) == COMPLETED:
            self.archive(project)
        if project.note:
            self._watched[project.note.id] = _watched(project, project.note)

    def catch_up(self, opened: set[Path]) -> None:
        for project in self.projects:
            note, earlier = project.note, project.earlier
            was_deleted = earlier is not None and bool(earlier.slug)
            is_worked_on = note and (earlier is None or earlier.content != note.content or note.path in opened)
            if is_worked_on and not project.latest and not was_deleted and project.status != COMPLETED:
                self._memory(project)
            self._follow(project)
            self._settle(project)
        present = {project.note.id for project in self.projects if project.note}
        self._watched = {id: seen for id, seen in self._watched.items() if id in present}

    def update(self, project: VaultProject, update: Update) -> None:
        if project.is_archived:
            if update.status in (None, COMPLETED):
                if update.items or update.resolved:
                    raise Refused(f"{project.name} is archived; add `--status active` to reopen it")
                return
            project.memory = self._memory(project).with_status(update.status or ACTIVE)
            if not project.memory.field("archived"):
                project.memory = project.memory.with_field("archived", formats.current_date())
        self._follow(project)
        memory = self._memory(project)
        for text in update.resolved:
            memory = memory.without_item(text)
        for title, text in update.items:
            memory = memory.with_item(title, text)
        project.memory = memory.with_status(update.status or memory.status)
        self._settle(project)

    def archive(self, project: VaultProject) -> None:
        """The memory stays where it is, and a copy without secrets goes to the archive."""
        if project.is_archived:
            self._vault.notices.add(f"{project.name} is already archived")
            return
        if project.memory is None:
            raise Refused(f"{project.name} has no memory to archive; `dreamcheck vault projects update NAME` makes one")
        memory = project.memory.with_status(ARCHIVED).with_field("archived", formats.current_date())
        file = formats.stamped(memory.file)
        project.memory = replace(memory, file=file)
        self.lessons += _lessons(project, memory)
        number = len(project.copies) + 1
        while (path := self._vault.archive / _copy_name(memory.slug, number)).exists():
            number += 1
        text = redact(file.text)
        copy = Memory(memory.slug, path, file if text == file.text else TextFile(text))
        project.copies.append(copy)
        self._copies.append(copy)
        self.archived.append(project)

    @property
    def changed(self) -> list[VaultProject]:
        return [p for p in self.projects if p.memory and p.memory.file != self._found.get(p.memory.path)]

    @property
    def record(self) -> records.Projects:
        return records.Projects(self._watched)

    def edits(self, known_keys: Container[str]) -> list[Rewrite]:
        """`known_keys` are those of all insights so far, pruned and deleted ones too."""
        live = [project.memory for project in self.changed if project.memory]
        edits = [Rewrite(memory.path, self._found.get(memory.path), formats.stamped(memory.file)) for memory in live]
        edits += [Rewrite(copy.path, None, copy.file) for copy in self._copies]
        if self.lessons:
            file = self._vault.read(self._vault.insights)
            known = {entry.observation for entry in formats.entries(file)}
            self.lessons = [new for new in self.lessons if new.observation not in known and new.key not in known_keys]
            if self.lessons:
                edits.append(Rewrite(self._vault.insights, file, formats.extended(file, self.lessons)))
        return edits


def _copy_name(slug: str, number: int) -> str:
    return f"project-{slug}.{number}.md" if number > 1 else f"project-{slug}.md"


def _opening(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:60].rsplit(' ', 1)[0]}…"


def _lessons(project: VaultProject, memory: Memory) -> list[Arrival]:
    """What an earlier archived copy holds has been a lesson before."""
    had = {text for copy in project.copies for title in _LESSON_LENGTHS for text in copy.items(title)}
    texts = (text for title, length in _LESSON_LENGTHS.items() for text in memory.items(title) if len(text) > length)
    return [
        Arrival(
            f"lesson:{memory.slug} {digest(text)}",
            LESSONS,
            f"{project.name}: {_opening(text)}".rstrip("# "),
            f"From {project.name}: {text}",
            formats.LESSON,
        )
        for text in dict.fromkeys(texts)
        if text not in had
    ]
