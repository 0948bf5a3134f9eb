"""Plans the edits to project memories, from the first work on a project's note to its archiving with lessons."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dreamcheck.changes.draft import Rewrite
from dreamcheck.errors import DreamcheckError, Refused, ambiguous
from dreamcheck.notes import frontmatter
from dreamcheck.redact import redact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.vault import formats
from dreamcheck.vault.formats import ACTIVE, ARCHIVED, COMPLETED, NewInsight, ProjectMemoryFile, slug_of
from dreamcheck.vault.records import ProjectsRecord, ProjectState
from dreamcheck.vault.scan import Vault, VaultNote, clean, text_field

_MIN_LESSON_CHARS = {formats.DECISIONS: 6, formats.CONTEXT: 11}  # A shorter item, such as "Ok", teaches nothing.
_MAX_TITLE_CHARS = 60
_PROJECT_TRAITS = {"type:project", "type:projects"}


class ProjectNote(NamedTuple):
    """A note of the type or category `project`. Its `source` is its path within the vault."""

    path: Path
    id: str
    name: str
    source: str
    content_digest: str
    status: str


class ProjectUpdate(NamedTuple):
    """What the user asks to record about a project."""

    status: str | None = None
    items: tuple[tuple[str, str], ...] = ()  # Pairs of a section's title and a text to add to it.
    resolved: tuple[str, ...] = ()


@dataclass
class VaultProject:
    """A project's note, memory, archived copies and stored state, of which any may be missing."""

    note: ProjectNote | None = None
    memory: ProjectMemoryFile | None = None
    copies: list[ProjectMemoryFile] = field(default_factory=list)
    stored: ProjectState | None = None

    @property
    def latest(self) -> ProjectMemoryFile | None:
        return self.memory or (self.copies[-1] if self.copies else None)

    @property
    def name(self) -> str:
        named = self.note or self.latest
        return named.name if named else ""

    @property
    def is_reopened(self) -> bool:
        return self.memory is not None and bool(self.memory.field("archived")) and self.memory.status != ARCHIVED

    @property
    def is_archived(self) -> bool:
        # Firstbrain makes the archived copy and leaves the memory as it was, so the status alone does not tell.
        return (bool(self.copies) and not self.is_reopened) or bool(self.memory and self.memory.status == ARCHIVED)

    @property
    def status(self) -> str:
        if self.is_archived:
            return ARCHIVED
        holder = self.memory or self.note
        return holder.status if holder and holder.status else ACTIVE

    def current_state(self, note: ProjectNote) -> ProjectState:
        holder = self.latest or self.stored
        return ProjectState(note.content_digest, note.status, holder.slug if holder else "")


class ProjectPlan:
    """The edits that bring a vault's project memories up to date."""

    def __init__(self, vault: Vault, notes: list[VaultNote], record: ProjectsRecord) -> None:
        self._vault = vault
        self.states = dict(record.notes or {})
        self.projects = read_projects(vault, notes, record)
        self._on_disk = {p.memory.path: p.memory.file for p in self.projects if p.memory}
        self.created: list[VaultProject] = []
        self.archived: list[VaultProject] = []
        self.lessons: list[NewInsight] = []

    def _ensure_memory(self, project: VaultProject) -> ProjectMemoryFile:
        """Returns the project's memory. A missing one is restored from the last archived copy, or else created."""
        if project.memory is None and project.copies:
            last = project.copies[-1]
            project.memory = replace(last, path=self._vault.memory / f"project-{last.slug}.md")
        elif project.memory is None:
            note = project.note
            assert note is not None
            slug, taken = slug_of(note.name), {p.latest.slug for p in self.projects if p.latest}
            while not slug or slug in taken:
                slug = f"{slug}-{digest(note.source, length=6)}".lstrip("-")
            project.memory = formats.new_memory(self._vault, slug, note.name, note.source, note.status or ACTIVE)
            self.created.append(project)
        return project.memory

    def _follow_note(self, project: VaultProject) -> None:
        """Copies the note's path to the memory, and its status if that has changed or is "completed"."""
        note, memory = project.note, project.memory
        if not note or not memory or project.is_archived:
            return
        has_new_status = project.stored is not None and project.stored.status != note.status
        if note.status and (has_new_status or (note.status == COMPLETED and not project.is_reopened)):
            memory = memory.with_status(note.status)
        if _link_path(memory.field("source")) not in ("", _link_path(note.source), note.name):
            memory = memory.with_field("source", note.source)
        project.memory = memory

    def _finish(self, project: VaultProject) -> None:
        """Archives the project if it is completed, and records the state of its note."""
        if project.memory and not project.is_archived and formats.normalize_status(project.status) == COMPLETED:
            self.archive(project)
        if project.note:
            self.states[project.note.id] = project.current_state(project.note)

    def catch_up(self, opened: Iterable[str]) -> None:
        """Creates a memory for each note that is new, edited or `opened`, and makes all memories follow their notes."""
        self.states = {}
        paths = {Path(os.path.normpath(self._vault.root / path)) for path in opened}
        for project in self.projects:
            note, stored = project.note, project.stored
            is_worked_on = note and (not stored or stored.content_digest != note.content_digest or note.path in paths)
            has_had_memory = project.latest or (stored and stored.slug)  # One that the user deleted stays away.
            if is_worked_on and not has_had_memory and project.status != COMPLETED:
                self._ensure_memory(project)
            self._follow_note(project)
            self._finish(project)

    def update(self, project: VaultProject, update: ProjectUpdate) -> None:
        if project.is_archived:
            if update.status in (None, COMPLETED):
                if update.items or update.resolved:
                    raise Refused(f"{project.name} is archived; add `--status active` to reopen it")
                return
            project.memory = self._ensure_memory(project).with_status(update.status or ACTIVE)
            if not project.memory.field("archived"):
                project.memory = project.memory.with_field("archived", formats.today())
        self._follow_note(project)
        memory = self._ensure_memory(project)
        for text in update.resolved:
            memory = memory.without_item(text)
        for title, text in update.items:
            memory = memory.with_item(title, text)
        project.memory = memory.with_status(update.status or memory.status)
        self._finish(project)

    def archive(self, project: VaultProject) -> None:
        """Marks the memory as archived, draws its lessons, and puts a copy without secrets into the archive."""
        if project.is_archived:
            self._vault.notices.add(f"{project.name} is already archived")
            return
        if project.memory is None:
            raise Refused(f"{project.name} has no memory to archive; `dreamcheck vault projects update NAME` makes one")
        memory = project.memory.with_status(ARCHIVED).with_field("archived", formats.today())
        file = formats.mark_updated(memory.file)
        project.memory = replace(memory, file=file)
        self.lessons += _lessons(project, memory)
        number = len(project.copies) + 1
        while self._copy_path(memory.slug, number).exists():
            number += 1
        text = redact(file.text)
        copy = file if text == file.text else TextFile(text)
        project.copies.append(ProjectMemoryFile(memory.slug, self._copy_path(memory.slug, number), copy))
        self.archived.append(project)

    def _copy_path(self, slug: str, number: int) -> Path:
        return self._vault.archive / (f"project-{slug}.{number}.md" if number > 1 else f"project-{slug}.md")

    @property
    def changed(self) -> list[VaultProject]:
        return [p for p in self.projects if p.memory and p.memory.file != self._on_disk.get(p.memory.path)]

    def edits(self, known_keys: Container[str]) -> list[Rewrite]:
        """Returns the edits. It drops each lesson that is in `insights.md`, or whose key is one of `known_keys`."""
        memories = [project.memory for project in self.changed if project.memory]
        edits = [Rewrite(m.path, self._on_disk.get(m.path), formats.mark_updated(m.file)) for m in memories]
        edits += [Rewrite(project.copies[-1].path, None, project.copies[-1].file) for project in self.archived]
        if self.lessons:
            file = self._vault.read(self._vault.insights)
            known = {entry.observation for entry in formats.read_insights(file)}
            self.lessons = [new for new in self.lessons if new.observation not in known and new.key not in known_keys]
            if self.lessons:
                edits.append(Rewrite(self._vault.insights, file, formats.add_insights(file, self.lessons)))
        return edits


def _read_note(vault: Vault, note: VaultNote) -> ProjectNote:
    file = vault.read_or_skip(note.path) or TextFile()
    status = formats.normalize_status(text_field(frontmatter.parse(redact(file.text).split("\n")), "status"))
    name = clean(note.path.stem)
    source = "/".join([*map(clean, note.path.relative_to(vault.root).parts[:-1]), name + note.path.suffix])
    return ProjectNote(note.path, note.id, name, source, note.state.content_digest, status)


def _link_path(source: str) -> str:
    """Returns `a/Plan` for both `a/Plan.md` and `[[a/Plan|the plan]]`."""
    return source.strip("[]").partition("|")[0].replace("\\", "/").removesuffix(".md")


def read_projects(vault: Vault, notes: list[VaultNote], record: ProjectsRecord) -> list[VaultProject]:
    """Pairs project notes with their memories, and returns all projects by name, the archived ones last."""
    by_slug = {memory.slug: VaultProject(memory=memory) for memory in formats.read_memories(vault, vault.memory)}
    for copy in formats.read_memories(vault, vault.archive):
        by_slug.setdefault(copy.slug, VaultProject()).copies.append(copy)
    states = record.notes or {}
    unpaired = {note.id: _read_note(vault, note) for note in notes if note.traits & _PROJECT_TRAITS}
    moved = {state.content_digest: state for id, state in states.items() if id not in unpaired}
    stored = {id: states.get(id) or moved.get(note.content_digest) for id, note in unpaired.items()}
    # A note may have been renamed or moved since its memory was made. These keys pair them, the surest first.
    keys: tuple[tuple[Callable[[ProjectNote], str], Callable[[ProjectMemoryFile], str]], ...] = (
        (lambda note: getattr(stored[note.id], "slug", ""), lambda memory: memory.slug),
        (lambda note: _link_path(note.source), lambda memory: _link_path(memory.field("source"))),
        (lambda note: note.name, lambda memory: _link_path(memory.field("source")).rpartition("/")[2]),
        (lambda note: slug_of(note.name), lambda memory: memory.slug),
    )
    for note_key, memory_key in keys:
        ids = {note_key(note): id for id, note in unpaired.items() if note_key(note)}
        for project in by_slug.values():
            if project.latest and not project.note and memory_key(project.latest) in ids:
                project.note = unpaired.pop(ids.pop(memory_key(project.latest)))
                project.stored = stored[project.note.id]
    projects = [*by_slug.values(), *(VaultProject(note, stored=stored[id]) for id, note in unpaired.items())]
    return sorted(projects, key=lambda project: (project.is_archived, project.name.lower()))


def find_project(projects: list[VaultProject], name: str) -> VaultProject:
    """Returns the one project whose name, slug or note's path is `name`, or else starts with it."""

    def slug(project: VaultProject) -> str:
        return project.latest.slug if project.latest else slug_of(project.name)

    def names(project: VaultProject) -> tuple[str, ...]:
        return project.name.lower(), slug(project), _link_path(project.note.source).lower() if project.note else ""

    wanted = _link_path(clean(name)).lower()
    matches = [p for p in projects if wanted in names(p)]
    matches = matches or [p for p in projects if any(known.startswith(wanted) for known in names(p))]
    if not wanted or not matches:
        raise DreamcheckError(f'no project "{clean(name)}"; give a note with `type: project` in its frontmatter')
    if len(matches) > 1:
        raise ambiguous(f'"{clean(name)}"', (p.note.source if p.note else slug(p) for p in matches))
    return matches[0]


def _lessons(project: VaultProject, memory: ProjectMemoryFile) -> Iterator[NewInsight]:
    """Yields an insight for each decision and item of context, unless an earlier archived copy holds it."""
    earlier = {text for copy in project.copies for title in _MIN_LESSON_CHARS for text in copy.items(title)}
    texts = [text for title, size in _MIN_LESSON_CHARS.items() for text in memory.items(title) if len(text) >= size]
    for text in dict.fromkeys(text for text in texts if text not in earlier):
        start = text if len(text) <= _MAX_TITLE_CHARS else f"{text[:_MAX_TITLE_CHARS].rsplit(' ', 1)[0]}…"
        key, title = f"lesson:{memory.slug} {digest(text)}", f"{project.name}: {start}".rstrip("# ")
        yield NewInsight(key, formats.LESSONS, title, f"From {project.name}: {text}", formats.LESSON_CONFIDENCE)
