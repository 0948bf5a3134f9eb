"""A store's own health: its index, links, headers and secrets."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.clients.claude.loading import index_load
from dreamcheck.config import Cutoff
from dreamcheck.notes import fact, index, markdown
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store, link_key
from dreamcheck.text import count
from dreamcheck.verify.findings import Finding


def of_note(note: Note) -> Iterator[Finding]:
    if note.header.problem:
        line = note.header.problem_line
        yield Finding.at("bad_frontmatter", note.path, line, note.lines[line - 1].strip()[:80], note.header.problem)
    for kind, line, _ in dict.fromkeys(secret for secret in note.secrets if secret.is_credential):
        text = note.lines[line - 1].strip()[:120]
        yield Finding.at(
            "secret", note.path, line, text, f"holds a {kind.replace('-', ' ')}; take it out and replace it"
        )


def of_store(store: Store, cutoff: Cutoff) -> Iterator[Finding]:
    yield from _broken_pointers(store)
    yield from _orphans(store)
    yield from _dangling_links(store)
    yield from _overflow(store, cutoff)
    for found in store.facts:
        if found.type and found.type not in fact.TYPES:
            message = f"the type {found.type} is none of {', '.join(fact.TYPES)}"
            yield Finding.at("bad_frontmatter", found.path, found.note.line_of("type:"), found.get("type"), message)


def _target(store: Store, note: Note, pointer: index.Pointer) -> str:
    path = Path(os.path.normpath(note.path.parent / pointer.target))
    return store.target(path) if path.is_relative_to(store.folder) else str(path)


def _broken_pointers(store: Store) -> Iterator[Finding]:
    present = {store.target(note.path) for note in store.notes}
    for note in store.notes:
        is_fact = note.path in store.by_path
        for pointer in index.pointers(note):
            target = _target(store, note, pointer)
            if target in present or os.path.lexists(store.folder / target) or pointer.target.startswith(("~", "../")):
                continue
            # A fact's link with a folder in it may be meant from the repo's root.
            if not is_fact or "/" not in pointer.target:
                kind = "dangling_link" if is_fact else "broken_index"
                yield Finding.at(kind, note.path, pointer.line, pointer.written, f"{pointer.target} does not exist")


def _orphans(store: Store) -> Iterator[Finding]:
    sub_indexes = {store.target(note.path): note for note in store.sub_indexes}
    reached, pending = set(), [store.index] if store.index else []
    while pending:
        note = pending.pop()
        targets = {_target(store, note, pointer) for pointer in index.pointers(note)}
        reached |= targets
        pending += [sub_indexes.pop(target) for target in targets if target in sub_indexes]
    # An unlinked list of facts is where someone has put them out of the way on purpose.
    reached |= {_target(store, note, p) for note in sub_indexes.values() for p in index.pointers(note)}
    named = "\n".join(store.index.lines) if store.index else ""
    linked = {link_key(name) for name in markdown.WIKI_LINK.findall(named)}
    if store.index_path in store.unread:
        return
    for found in store.facts:
        target = store.target(found.path)
        if target not in reached and link_key(found.name) not in linked and f"`{target}`" not in named:
            message = f"no line of {index.NAME} points to it, so no session will find it"
            yield Finding.at("orphaned_memory", found.path, 1, target, message)


def _dangling_links(store: Store) -> Iterator[Finding]:
    names = {link_key(path.name) for path in (*store.unread, *(note.path for note in store.notes))}
    names |= {link_key(found.get("name")) for found in store.facts}
    archived = {link_key(path.name) for path in store.archived()}
    for note in store.notes:
        for line, link in markdown.find_in_prose(markdown.WIKI_LINK, note.blocks) if "[[" in note.file.raw else ():
            if link_key(link[1]) not in names and link[1] == link[1].strip():
                state = "has been archived" if link_key(link[1]) in archived else "is not a fact in this store"
                yield Finding.at("dangling_link", note.path, line, link[0], f"{link[1]} {state}")


def _overflow(store: Store, cutoff: Cutoff) -> Iterator[Finding]:
    cut = index_load(store.index.file, cutoff).cut if store.index else []
    if store.index and cut:
        lost = [pointer.target for pointer in index.pointers(store.index) if pointer.line >= cut[0]]
        lines = f"lines {cut[0]} to {cut[-1]}" if len(cut) > 1 else f"line {cut[0]}"
        message = f"the client stops at {cutoff.lines} lines or {cutoff.units:,} characters, and cuts {lines}"
        if lost:
            message += f": {', '.join(lost[:5])}" + (f" and {count(len(lost) - 5, 'other')}" if len(lost) > 5 else "")
        found = Finding.at("index_overflow", store.index_path, cut[0], "", message)
        yield replace(found, text=store.index.lines[cut[0] - 1][:120])
