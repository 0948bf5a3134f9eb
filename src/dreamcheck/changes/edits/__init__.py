"""The kinds of edit that a proposal can hold.

An edit says what to do, not what the file becomes. So it can be redone on an index that the client has added to
meanwhile, and the queue never holds a copy of a note's other lines, secrets included. The queue stores an edit under
its class name, so those names never change.
"""

from collections.abc import Iterable
from pathlib import Path

from dreamcheck.changes.draft import Draft, Rewrite
from dreamcheck.changes.edits.facts import (
    Adopt,
    Archive,
    Create,
    Expect,
    Extend,
    Hold,
    Mark,
    Put,
    Receive,
    Revise,
    Revive,
)
from dreamcheck.changes.edits.index import DropLink, Point, Unpoint
from dreamcheck.changes.edits.lines import AddLine, MendLink, Redact, Relink, Restate, SetLine, Strike, Substitute
from dreamcheck.changes.edits.refit import Refit
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.project import Project

_FactEdit = Create | Archive | Revise | Revive | Mark | Extend | Put | Receive | Expect | Hold | Adopt
_TextEdit = Relink | MendLink | Restate | Strike | Substitute | SetLine | AddLine | Redact
Edit = _FactEdit | _TextEdit | Point | Unpoint | DropLink | Refit


def draft_edits(project: Project, edits: Iterable[Edit | Rewrite], vault: Path | None = None) -> Draft:
    """Returns the draft that results from applying edits in order."""
    draft = Draft(project, vault)
    for edit in edits:
        edit.apply(draft)
    return draft


def archive_edits(project: Project, note: Note, superseded_by: str = "") -> list[Edit]:
    """Returns the edits that move a fact to the archive and take its lines out of every index."""
    store = project.store_at(note.path)
    edits: list[Edit] = [Archive(str(note.path), note.file.digest, superseded_by)]
    if store.folder == project.global_dir:
        edits = [Expect(str(note.path), shared_fields.revision(Fact(note))), Archive(str(note.path), "", superseded_by)]
    for index_note in store.indexes:
        if note.path.is_relative_to(index_note.path.parent):
            target = index.normalize_target(note.path.relative_to(index_note.path.parent).as_posix())
            if any(pointer.target == target for pointer in index.pointers(index_note)):
                edits.append(Unpoint(str(index_note.path), target))
    return edits


def description_edits(project: Project, fact: Fact, title: str, description: str) -> list[Edit]:
    """Returns the edits that give a fact a new description, in its frontmatter and in its index line."""
    store, target = project.store, project.store.target(fact.path)
    line = index.pointer_line(target, title, description)
    return [Revise(str(fact.path), fact.note.file.digest, {}, description), Point(str(store.index_path), target, line)]
