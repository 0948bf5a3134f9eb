"""Finds the fact that a dead link meant, and the facts that others have taken the place of."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.audit.checks import description_of
from dreamcheck.notes import markdown, roles, shared_fields
from dreamcheck.notes.fact import TYPES, Fact
from dreamcheck.notes.store import Store, link_key
from dreamcheck.project import Project
from dreamcheck.text import one_line
from dreamcheck.verify.findings import Finding

_TYPE_PREFIX = re.compile(rf"^(?:{'|'.join(TYPES)})-")
_MAX_HOPS = 5
_SPELT_ALIKE = 0.94  # About one slip in a name of two words.


def _only(facts: list[Fact]) -> Fact | None:
    return facts[0] if len(facts) == 1 else None


def _namesake(store: Store, name: str) -> Fact | None:
    """Returns the one fact whose name differs only in its folder, separators, type prefix or one slip."""
    key = _TYPE_PREFIX.sub("", link_key(name))
    # `plan-17` is no slip for `plan-18`, and nor is one day's log for another's.
    keys = [(_TYPE_PREFIX.sub("", link_key(f.name)), f) for f in store.with_same_numbers(name)]
    near = difflib.get_close_matches(key, [own for own, _ in keys], cutoff=_SPELT_ALIKE)
    # "unsafe-mode" is no slip for "safe-mode".
    return _only([fact for own, fact in keys if own == key or (own in near and abs(len(own) - len(key)) < 2)])


def fact_meant(project: Project, store: Store, name: str) -> Fact | None:
    """Returns the fact that replaced the one that a link names, or that the link plainly meant."""
    for _ in range(_MAX_HOPS):
        if found := _only(store.successors.get(link_key(name), [])) or _namesake(store, name):
            return found
        archived = project.read_note(store.archive_folder / f"{Path(name).name.removesuffix('.md')}.md")
        if archived is None or not (name := Fact(archived).get("superseded_by")):
            break
    return None


def _labels(fact: Fact, cue: str) -> list[str]:
    """Returns the places where a writer marks a whole note: its fields, its opening and its index line."""
    by = fact.get("superseded_by") or fact.get("superseded-by")
    blocks = fact.note.blocks
    has_title = [block.kind for block in blocks[:2]] == ["heading", "text"]
    # Further down, "Superseded" may be about only a part of the note.
    opening = [block.text for block in blocks[: 1 + has_title] if block.kind in ("heading", "text")]
    return [f"superseded by {by}" if by else "", *opening, fact.get("status"), fact.get("name"), fact.description, cue]


def _named_in(store: Store, old: Fact, labels: list[str]) -> Fact | None:
    """Returns the other fact that these labels name: by a link, by its name, or as "by plan 018"."""
    others = [fact for fact in store.facts if fact is not old]
    for label in labels:
        names = [*markdown.WIKI_LINK.findall(label), *re.findall(r"\w+(?:[-_]\w+)+|\w+(?=\.md)|(?<=by )\w+$", label)]
        if named := _only([fact for fact in others if link_key(fact.name) in set(map(link_key, names))]):
            return named
        if by := re.search(r"\bby\b.*?(\w+ \d+)", label):
            return _only([fact for fact in others if re.match(rf"{by[1]}\b", fact.description, re.I)])
    return None


def superseded(store: Store) -> Iterator[Finding]:
    """Yields a finding for each fact that is marked as superseded. Its `replacement` is the successor's name."""
    cues = {fact.path: description_of(store.index.lines[line - 1]) for line, fact in store.listed if store.index}
    newer = {name: fact for fact in store.facts for name in fact.get_list("supersedes") if name != fact.name}
    for fact in store.facts:
        labels = _labels(fact, cues.get(fact.path, ""))
        marks = list(filter(roles.says_superseded, labels))
        successor = newer.get(fact.name)
        if successor and fact.written_at > successor.written_at:  # The name has been given to a new fact since.
            successor = None
        if shared_fields.is_mirror(fact) or not (marks or successor):
            continue
        message = f'is marked "{one_line(marks[0], 80)}"' if marks else "another fact says that it supersedes this one"
        # Under a heading that only says SUPERSEDED, the next paragraph names the successor.
        below = [block.text for block in fact.note.blocks[1:2] if fact.note.blocks[0].text in marks]
        successor = successor or _named_in(store, fact, marks + below)
        line = fact.note.line_of(marks[0].partition("\n")[0]) if marks else 1
        message += f"; its successor is {successor.name}" if successor else ""
        finding = Finding.at("superseded", fact.path, line, fact.name, message)
        yield replace(finding, replacement=successor.name) if successor else finding
