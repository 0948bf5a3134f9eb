"""The fields of a shared fact: its scope, who holds it, and what makes a copy its mirror."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from dreamcheck import clock
from dreamcheck.notes import frontmatter
from dreamcheck.notes.fact import Fact
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile

Scope = Literal["project-local", "stack-general", "user-global"]
SHARED: tuple[Scope, ...] = ("stack-general", "user-global")

# Read without YAML, which would drop the comment and be too slow for a whole fleet. A top-level key is no mark.
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.S)
_UNDER_METADATA = r"""^["']?metadata["']?: *(?:(?:#.*)?\n(?:(?:[ \t#].*)?\n)*?[ \t]+|\{(?:[^{}]*?,)?\s*)"""
_MARK = re.compile(rf"""(?:\A# *|{_UNDER_METADATA})["']?global_ref["']?: *["']?([\w.-]+)""", re.M)
_MIRROR_KEYS = ("global_ref", "global_ref_since", "global_ref_body", "global_ref_cue")


def mirror_of(text: str) -> str:
    """The name of the shared fact that a file's text mirrors, or ""."""
    header = _HEADER.match(text) if "global_ref" in text else None
    mark = _MARK.search(header[1]) if header else None
    return mark[1] if mark else ""


def is_mirror(fact: Fact) -> bool:
    return bool(mirror_of(fact.note.file.text))


def without_frontmatter(text: str) -> str:
    header = _HEADER.match(text)
    return text[header.end() if header else 0 :].strip()


def scope(fact: Fact) -> Scope:
    return next((known for known in SHARED if known == fact.get("scope").lower()), "project-local")


def is_shared(fact: Fact) -> bool:
    return scope(fact) in SHARED and fact.get("status").lower() in ("", "active")


def stacks(fact: Fact) -> list[str]:
    return fact.names("stacks") or fact.names("applies_any")


def conditions(fact: Fact) -> dict[str, list[str]]:
    """Stacks of which a project must use all, and none."""
    return {key: fact.names(key) for key in ("applies_all", "applies_exclude")}


def reach(fact: Fact) -> dict[str, Any]:
    """The fields that say where a fact applies."""
    lists = {"stacks": stacks(fact)} | conditions(fact)
    return {"scope": scope(fact)} | {key: tags or None for key, tags in lists.items()}


def is_private(fact: Fact) -> bool:
    return fact.get("sensitivity").lower() in ("confidential", "secret")


def text_hash(text: str) -> str:
    """As consolidate-memory computes `global_ref_body`."""
    trimmed = "\n".join(line.rstrip() for line in text.split("\n")).strip()
    return hashlib.sha1(trimmed.encode(errors="replace"), usedforsecurity=False).hexdigest()[:12]


def wording(fact: Fact) -> tuple[str, str]:
    return text_hash(fact.note.body), fact.description


def revision(fact: Fact) -> str:
    """Of what a fact says and where it applies. The client's stamps and the provenance are no part of it."""
    limits = (f"{key} {tag}" for key, tags in conditions(fact).items() for tag in sorted(tags))
    return digest(*wording(fact), fact.type, scope(fact), *sorted(stacks(fact)), *limits)


def mirror_fields(name: str, description: str, body: str) -> dict[str, Any]:
    return dict(zip(_MIRROR_KEYS, (name, clock.now(), text_hash(body), text_hash(description)), strict=True))


def is_as_pulled(fact: Fact, mirror: Fact) -> bool:
    """Whether a fact, be it the mirror or its canonical, still has the words that the mirror was given."""
    bodies = (fact.note.body, without_frontmatter(fact.note.file.text))
    cue = mirror.get("global_ref_cue")
    return mirror.get("global_ref_body") in map(text_hash, bodies) and cue in ("", text_hash(fact.description))


def unmirrored(file: TextFile) -> TextFile:
    if not mirror_of(file.text):
        return file
    for key in _MIRROR_KEYS:
        file = frontmatter.set_metadata(file, key, None)
    for at, line in enumerate(file.lines[: frontmatter.parse(file.lines).end]):
        if re.match(r"# *global_ref:", line):
            return file.splice(at, at + 1, [])
    return file


class Holder(NamedTuple):
    """A project in a fact's provenance. One that another tool entered has only a name."""

    name: str
    id: str = ""


def holders(fact: Fact) -> set[Holder]:
    known = {Holder(name, id) for name, _, id in (entry.rpartition("@") for entry in fact.names("project_ids"))}
    named = {Holder(re.split(r"[/\\]", entry.rstrip("/\\"))[-1]) for entry in fact.names("projects")}
    return known | (named - {Holder(holder.name) for holder in known})


def holder_fields(found: Iterable[Holder]) -> dict[str, Any]:
    found = sorted(found)
    return {
        "projects": list(dict.fromkeys(holder.name for holder in found)) or None,
        "project_ids": [f"{holder.name}@{holder.id}" for holder in found if holder.id] or None,
    }


def with_holders(file: TextFile, found: Iterable[Holder]) -> TextFile:
    for key, value in holder_fields(found).items():
        file = frontmatter.set_metadata(file, key, value)
    return file


def merged_holders(base: set[Holder], ours: set[Holder], theirs: set[Holder]) -> set[Holder]:
    """What either side added stays, and what either took out goes."""
    return (ours & theirs) | (ours - base) | (theirs - base)
