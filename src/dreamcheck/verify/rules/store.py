"""Checks the health of a store and its notes: the index, links, frontmatter and secrets."""

import os
from collections.abc import Iterator
from pathlib import Path

from dreamcheck import system
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.config import Cutoff
from dreamcheck.notes import index, markdown
from dreamcheck.notes.fact import TYPES
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store, link_key
from dreamcheck.repo.view import RepoView
from dreamcheck.text import count
from dreamcheck.verify.rules.base import Kind, Problem, Rule


def _check_note(note: Note, view: RepoView) -> Iterator[Problem]:
    if line := markdown.conflict_line(note.lines):
        message = "has merge conflict markers; dreamcheck edits nothing in it until you resolve them"
        yield Problem("merge_conflict", note.path, line, note.lines[line - 1][:80], message)
    elif note.frontmatter.problem:
        line = note.frontmatter.problem_line
        yield Problem("bad_frontmatter", note.path, line, note.lines[line - 1].strip()[:80], note.frontmatter.problem)
    for kind, line, _ in dict.fromkeys(secret for secret in note.secrets if secret.is_credential):
        message = f"holds a {kind.replace('-', ' ')}; take it out and replace it"
        yield Problem("secret", note.path, line, note.lines[line - 1].strip()[:120], message)


def _check_store(store: Store, view: RepoView) -> Iterator[Problem]:
    if not any(markdown.conflict_line(note.lines) for note in store.indexes):  # Which side will stay is not known.
        yield from _broken_pointers(store)
        yield from _orphans(store)
        yield from _overflow(store, view.settings.cutoff)
    yield from _dangling_links(store)
    for fact in store.facts:
        if fact.type and fact.type not in TYPES:
            message = f"the type {fact.type} is none of {', '.join(TYPES)}"
            yield Problem("bad_frontmatter", fact.path, fact.note.line_of("type:"), fact.get("type"), message)


def _target(store: Store, note: Note, pointer: index.Pointer) -> str:
    path = Path(os.path.normpath(note.path.parent / pointer.target))
    return store.target(path) if path.is_relative_to(store.folder) else str(path)


def _broken_pointers(store: Store) -> Iterator[Problem]:
    present = {store.target(note.path) for note in store.notes}
    for note in store.notes:
        is_fact = note.path in store.by_path
        for pointer in index.pointers(note):
            target = _target(store, note, pointer)
            if target in present or pointer.target.startswith(("~", "../")):
                continue
            if system.exists_as_spelled(store.folder, target):
                continue
            # A fact's link with a folder in it may be meant from the repo's root.
            if not is_fact or "/" not in pointer.target:
                kind = "dangling_link" if is_fact else "broken_index"
                twin = next((name for name in sorted(present) if name.casefold() == target.casefold()), None)
                state = f"differs in case from {twin}" if twin else "does not exist"
                yield Problem(kind, note.path, pointer.line, pointer.written, f"{pointer.target} {state}")


def _orphans(store: Store) -> Iterator[Problem]:
    if store.index_path in store.unread:
        return
    # An unlinked list of facts is where someone has put them out of the way on purpose.
    pending = [*filter(None, [store.index]), *store.sub_indexes]
    reached = {note.path for note in pending}
    while pending:
        new = {note.path: note for note in store.linked_from(pending.pop()) if note.path not in reached}
        reached.update(new)
        pending += new.values()
    reached |= store.named_by_index()
    # A link in another case is reported as broken, and its repair is all that the fact needs.
    listed = {_target(store, note, pointer) for note in store.indexes for pointer in index.pointers(note)}
    miscased = set(map(str.casefold, listed - {store.target(note.path) for note in store.notes}))
    for fact in (fact for fact in store.facts if store.target(fact.path).casefold() not in miscased):
        if fact.path not in reached:
            message = f"no line of {index.NAME} points to it, so no session will find it"
            yield Problem("orphaned_memory", fact.path, 1, store.target(fact.path), message)


def _dangling_links(store: Store) -> Iterator[Problem]:
    names = {*store.by_link_key, *(link_key(path.name) for path in store.unread)}
    archived = {link_key(path.name) for path in store.archived()}
    for note in (note for note in store.notes if "[[" in note.file.raw):
        for line, link in markdown.find_in_prose(markdown.WIKI_LINK, note.blocks):
            if link_key(link[1]) not in names and link[1] == link[1].strip():
                state = "has been archived" if link_key(link[1]) in archived else "is not a fact in this store"
                yield Problem("dangling_link", note.path, line, link[0], f"{link[1]} {state}")


def _overflow(store: Store, cutoff: Cutoff) -> Iterator[Problem]:
    cut = index_load(store.index.file, cutoff).cut if store.index else []
    if store.index and cut:
        lost = [pointer.target for pointer in index.pointers(store.index) if pointer.line >= cut[0]]
        lines = f"lines {cut[0]} to {cut[-1]}" if len(cut) > 1 else f"line {cut[0]}"
        message = f"the client stops at {cutoff.lines} lines or {cutoff.units:,} characters, and cuts {lines}"
        if lost:
            message += f": {', '.join(lost[:5])}" + (f" and {count(len(lost) - 5, 'other')}" if len(lost) > 5 else "")
        first_cut = store.index.lines[cut[0] - 1][:120]
        yield Problem("index_overflow", store.index_path, cut[0], first_cut, message, is_one_per_file=True)


_KINDS = (
    Kind("broken_index", "An index line points to no file"),
    Kind("orphaned_memory", "No index line points to a fact"),
    Kind("dangling_link", "A link points to no fact"),
    Kind("index_overflow", "The client cuts the index"),
    Kind("merge_conflict", "A note has an unresolved merge conflict"),
    Kind("bad_frontmatter", "A note's frontmatter cannot be read"),
    Kind("secret", "A note holds a credential", is_sensitive=True),
)
RULE = Rule(_KINDS, check_note=_check_note, check_store=_check_store)
