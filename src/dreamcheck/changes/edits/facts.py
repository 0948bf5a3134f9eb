"""Edits of whole facts."""

from itertools import count
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from dreamcheck import clock
from dreamcheck.changes.draft import Draft, FileEdit
from dreamcheck.changes.edits.index import Point
from dreamcheck.errors import Conflict
from dreamcheck.notes import fact, frontmatter, index, shared_fields, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.textfile import TextFile


class Create(FileEdit, frozen=True):
    """Creates a fact, provided that no file has its name."""

    text: str

    def apply(self, draft: Draft) -> None:
        if draft.read(self.path) is not None:
            raise Conflict(f"{self.path}: has been created since this was proposed")
        draft.write(self.path, TextFile(self.text), fresh=True)


class Revive(Create, frozen=True):
    """Restores a removed fact with its age, and gives it an index line unless an index still links to it.

    The queue holds only its redacted text. `review.apply` takes the real one from the journal, by the id in `change`.
    """

    encoding: str
    mark: bytes
    mtime: int | None
    line: str
    change: str = ""
    content: bytes = b""

    def apply(self, draft: Draft) -> None:
        super().apply(draft)
        file = TextFile.decode(self.content) if self.content else TextFile(self.text, self.encoding, self.mark)
        draft.restore(self.path, file, self.mtime, 0o600 if file.raw != self.text else None)
        home = draft.project.store_at(self.path)
        if not home.listing(self.path):
            Point(str(home.index_path), home.target(self.path), self.line, must_load=True).apply(draft)


class Archive(FileEdit, frozen=True):
    """Moves a fact to its store's archive. `seen` is the digest that the file must still have."""

    seen: str
    superseded_by: str = ""

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        if self.superseded_by and not frontmatter.parse(file.lines).problem:
            draft.write(self.path, frontmatter.set_field(file, "superseded_by", self.superseded_by, "metadata"))
        folder = draft.project.store_at(self.path).folder / store.ARCHIVE
        names = (folder / f"{self.path.stem}{f'.{n}' if n > 1 else ''}.md" for n in count(1))
        draft.move(self.path, next(path for path in names if draft.read(path) is None))


class Revise(FileEdit, frozen=True):
    """Sets `metadata` fields of a fact, and its description and body if those are given."""

    seen: str
    metadata: dict[str, Any]
    description: str = ""
    body: str = ""

    def apply(self, draft: Draft) -> None:
        file = draft.expect(self.path, self.seen)
        note = Note.parse(self.path, file, 0)
        for key, value in self.metadata.items():
            kept = Fact(note).foreign_evidence if key == "evidence" else []
            file = frontmatter.set_metadata(file, key, [*kept, *(value or [])] if kept else value)
        if self.description:
            file = frontmatter.set_field(file, "description", self.description)
        if self.body:
            # The new text was written from the redacted one, and a line that it leaves alone stays as stored.
            stored = dict(zip(note.lines, note.file.lines, strict=False)) | {"": ""}
            lines = ["", *(stored.get(line, line) for line in self.body.split("\n"))]
            file = file.splice(frontmatter.parse(file.lines).end, len(file.lines), lines)
        draft.write(self.path, file, fresh="modified" in self.metadata)


class Expect(FileEdit, frozen=True):
    """Changes nothing, and requires that a fact still says what it did. Its list of projects may have grown."""

    seen: str  # A revision, or empty for a file that must not exist.

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None and self.seen:
            raise Conflict(f"{self.path}: is gone since this was proposed")
        if file is not None and shared_fields.revision(Fact.from_file(self.path, file)) != self.seen:
            raise Conflict(f"{self.path}: has {'changed' if self.seen else 'been created'} since this was proposed")


class Put(Expect, frozen=True):
    """Writes a fact and its index line: a new one, or in place of the revision that was seen."""

    description: str
    body: str
    metadata: dict[str, Any]
    mirror_of: str = ""
    links: tuple[str, ...] = ()  # Links to related facts. Those that the body lacks are listed below it.

    def reworded(self, old: str, new: str) -> Self:
        if self.body != old:
            return self
        description = fact.description_for(new) if self.description == fact.description_for(old) else self.description
        confirmed = {"verdict": "confirmed", "checked_by": "user"}
        return replace(self, body=new, description=description, metadata=self.metadata | confirmed)

    @property
    def line(self) -> str:
        text = self.description or fact.description_for(self.body)
        if self.metadata.get("verdict") == "unverified":
            text += " (unverified)"
        if self.metadata.get("scope") in shared_fields.SHARED:
            text += f" [{self.metadata['scope']}]"
        return index.pointer_line(self.path.name, self.path.stem, text)

    def apply(self, draft: Draft) -> None:
        super().apply(draft)
        metadata = self.metadata
        if self.mirror_of:
            metadata = metadata | shared_fields.mirror_fields(self.mirror_of, self.description, self.body)
        missing = [link for link in self.links if link not in self.body]
        body = f"{self.body}\n\nRelated: {', '.join(missing)}" if missing else self.body
        if file := draft.read(self.path):
            old = Fact.from_file(self.path, file)
            if not self.mirror_of:
                draft.write(self.path, shared_fields.without_mirror_fields(file))
            description = "" if self.description == old.description else self.description
            new_body = "" if body == old.note.body else body
            Revise(self.file, "", metadata, description, new_body).apply(draft)
        else:
            draft.write(
                self.path, TextFile(fact.new_fact_text(self.path.stem, self.description, metadata, body)), fresh=True
            )
        self._point(draft)

    def _point(self, draft: Draft) -> None:
        if self.path.parent in (draft.project.memory_dir, draft.project.global_dir):
            index_path, is_own = self.path.with_name(index.NAME), self.path.parent == draft.project.memory_dir
            Point(str(index_path), index.normalize_target(self.path.name), self.line, must_load=is_own).apply(draft)


class Receive(Put, frozen=True):
    """Writes a project's fact as another machine has it: with its name, its age and the words of its index line."""

    name: str = ""
    target: str = ""
    title: str = ""
    cue: str = ""

    def reworded(self, old: str, new: str) -> Self:
        return replace(super().reworded(old, new), cue="")  # The remote's line may repeat the words that lost.

    @property
    def line(self) -> str:
        text = self.cue or self.description or fact.description_for(self.body)
        return index.pointer_line(self.target, self.title, text)

    def apply(self, draft: Draft) -> None:
        super().apply(draft)
        file = frontmatter.set_field(draft.expect(self.path), "name", self.name or self.path.stem)
        draft.restore(self.path, file, int((clock.parse(self.metadata["modified"]) or 0) * 1e9), None)

    def _point(self, draft: Draft) -> None:
        """Lists a new fact in the index. One that is here already keeps its place, even in a topic index."""
        home = draft.project.store
        listing = home.listing(self.path)
        if listing and listing[1].target == self.target:
            Point(str(listing[0].path), self.target, self.line).apply(draft)
        elif not listing and draft.original(self.path) is None:
            Point(str(home.index_path), self.target, self.line, must_load=True).apply(draft)


class Mark(Expect, frozen=True):
    """Sets `metadata` fields of a fact, and keeps its words and its age."""

    metadata: dict[str, str]

    def reworded(self, old: str, new: str) -> Self:
        return replace(self, metadata={key: new if value == old else value for key, value in self.metadata.items()})

    def apply(self, draft: Draft) -> None:
        super().apply(draft)
        Revise(self.file, "", self.metadata).apply(draft)


class Extend(FileEdit, frozen=True):
    """Adds one item to an identity fact. Only the index line loads, so that line repeats every item."""

    text: str
    layer: str
    key: str

    def reworded(self, old: str, new: str) -> Self:
        return replace(self, text=new)

    def apply(self, draft: Draft) -> None:
        file, item = draft.read(self.path), " ".join(self.text.split())
        old = Fact.from_file(self.path, file) if file else None
        body = f"{old.note.body}\n- {item}".strip() if old else f"- {item}"
        description = " ".join(line.removeprefix("- ") for line in body.split("\n") if line.strip())
        identity = {"type": "user", "layer": self.layer, "key": self.key}
        fields = {**identity, "modified": clock.now(), "dreamcheck_format": fact.FORMAT}
        Put(self.file, shared_fields.revision(old) if old else "", description, body, fields).apply(draft)


class Hold(FileEdit, frozen=True):
    """Adds a project to the list of those that hold a shared fact, or takes it out."""

    id: str
    name: str
    holds: bool = True

    def apply(self, draft: Draft) -> None:
        file = draft.read(self.path)
        if file is None and self.holds:
            raise Conflict(f"{self.path}: is gone since this was proposed")
        if file is not None and not frontmatter.parse(file.lines).problem:
            before = shared_fields.holders(Fact.from_file(self.path, file))
            others = {h for h in before if not (self.id and h.id == self.id) and h != shared_fields.Holder(self.name)}
            after = others | {shared_fields.Holder(self.name, self.id)} if self.holds else others
            if after != before:
                draft.write(self.path, shared_fields.with_holders(file, after))


class Adopt(FileEdit, frozen=True):
    """Moves the store that a renamed project left behind into its present one.

    `file` is the old index. A note whose name is taken here gets a number.
    """

    def apply(self, draft: Draft) -> None:
        project = draft.project
        old = store.load(self.path.parent, project.settings.limits, project.notices)
        if not old.facts:
            raise Conflict(f"{old.folder}: holds no facts any more")
        lines = list(old.loaded_index.lines) if old.loaded_index else []
        for path in (*(note.path for note in old.notes if note is not old.index), *old.archived()):
            wanted = project.memory_dir / path.relative_to(old.folder)
            moving, present = old.by_path.get(path), project.store.by_path.get(wanted)
            if moving and present and shared_fields.revision(moving) == shared_fields.revision(present):
                wanted = project.memory_dir / store.ARCHIVE / path.name
                lines = [line for line in lines if f"({path.name})" not in line]
            target = self._move(draft, path, wanted)
            if target.name != path.name and path.parent.name != store.ARCHIVE:
                lines = [line.replace(f"({path.name})", f"({target.name})") for line in lines]
        self._join(draft, index.NAME, project.store.loaded_index, lines, at_top=False)
        if log := draft.read(old.folder / store.CYCLE_LOG):
            self._join(draft, store.CYCLE_LOG, None, log.lines, at_top=True)

    def _move(self, draft: Draft, source: Path, wanted: Path) -> Path:
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        target = next(path for path in names if draft.read(path) in (None, draft.read(source)))
        draft.move(source, target)
        return target

    def _join(self, draft: Draft, name: str, default: TextFile | None, lines: list[str], at_top: bool) -> None:
        """Adds the lines of an old file to this store's file of the same name, and removes the old one."""
        path = draft.project.memory_dir / name
        file = draft.read(path) or default or TextFile()
        present = set(file.lines)
        at = 0 if at_top else len(file.lines)
        draft.write(path, file.splice(at, at, [line for line in lines if line not in present]))
        draft.write(self.path.with_name(name), None)
