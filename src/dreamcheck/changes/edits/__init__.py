"""The kinds of edit that a proposal can hold.

An edit says what to do, not what the file becomes. So it can be redone on an index that the client has
added to meanwhile, and the queue never holds a copy of a note's other lines, secrets included.
"""

from collections.abc import Iterable

from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits.facts import Adopt, Archive, Create, Expect, Extend, Hold, Mark, Put, Revise, Revive
from dreamcheck.changes.edits.index import Point, Refit, Unpoint
from dreamcheck.changes.edits.lines import AddLine, Redact, Relink, SetLine, Strike, Substitute
from dreamcheck.notes import index, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.project import Project

__all__ = [
    "AddLine",
    "Adopt",
    "Archive",
    "Create",
    "Edit",
    "Expect",
    "Extend",
    "Hold",
    "Mark",
    "Point",
    "Put",
    "Redact",
    "Refit",
    "Relink",
    "Revise",
    "Revive",
    "SetLine",
    "Strike",
    "Substitute",
    "Unpoint",
    "archiving",
    "drafted",
    "new_cue",
]

Edit = (
    Create
    | Archive
    | Revise
    | Revive
    | Point
    | Unpoint
    | Refit
    | Relink
    | Mark
    | Extend
    | Strike
    | Substitute
    | SetLine
    | AddLine
    | Redact
    | Put
    | Expect
    | Hold
    | Adopt
)


def draft_edits(project: Project, edits: Iterable[Edit]) -> Draft:
    draft = Draft(project)
    for edit in edits:
        edit.apply(draft)
    return draft


def archive_edits(project: Project, note: Note, superseded_by: str = "") -> list[Edit]:
    """The edits that take a fact out of use."""
    found = project.store_at(note.path)
    edits: list[Edit] = [Archive(str(note.path), note.file.digest, superseded_by)]
    if found.folder == project.global_dir:
        edits = [Expect(str(note.path), shared_fields.revision(Fact(note))), Archive(str(note.path), "", superseded_by)]
    for listing in (*([found.index] if found.index else []), *found.sub_indexes):
        if note.path.is_relative_to(listing.path.parent):
            target = index.normal(note.path.relative_to(listing.path.parent).as_posix())
            if any(pointer.target == target for pointer in index.pointers(listing)):
                edits.append(Unpoint(str(listing.path), target))
    return edits


def description_edits(project: Project, found: Fact, title: str, cue: str) -> list[Edit]:
    """The edits that give a fact another description, and its index line the same."""
    store, target = project.store, project.store.target(found.path)
    return [
        Revise(str(found.path), found.note.file.digest, {}, cue),
        Point(str(store.index_path), target, index.pointer_line(target, title, cue)),
    ]
