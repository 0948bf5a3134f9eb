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

_MIRROR_KEYS = ("global_ref", "global_ref_since", "global_ref_body", "global_ref_cue")


def mirror_of(text: str) -> str:
    """Returns the name of the shared fact that a file's text mirrors, or ""."""
    return frontmatter.peek_name(text, "global_ref")


def is_mirror(fact: Fact) -> bool:
    return bool(mirror_of(fact.note.file.text))


def scope(fact: Fact) -> Scope:
    return next((known for known in SHARED if known == fact.get("scope").lower()), "project-local")


def is_shared(fact: Fact) -> bool:
    return scope(fact) in SHARED and fact.get("status").lower() in ("", "active")


def stacks(fact: Fact) -> list[str]:
    return fact.get_list("stacks") or fact.get_list("applies_any")


def conditions(fact: Fact) -> dict[str, list[str]]:
    """Returns the stacks that a project must all use, and those that it must not use."""
    return {key: fact.get_list(key) for key in ("applies_all", "applies_exclude")}


def scope_fields(fact: Fact) -> dict[str, Any]:
    """Returns the fields that say where a fact applies."""
    lists = {"stacks": stacks(fact)} | conditions(fact)
    return {"scope": scope(fact)} | {key: tags or None for key, tags in lists.items()}


def is_private(fact: Fact) -> bool:
    return fact.get("sensitivity").lower() in ("confidential", "secret")


def text_hash(text: str) -> str:
    """Returns the hash that consolidate-memory, too, stores in `global_ref_body`."""
    trimmed = "\n".join(line.rstrip() for line in text.split("\n")).strip()
    return hashlib.sha1(trimmed.encode(errors="replace"), usedforsecurity=False).hexdigest()[:12]


def wording_key(fact: Fact) -> tuple[str, str]:
    return text_hash(fact.note.body), fact.description


def revision(fact: Fact) -> str:
    """Returns a digest of what a fact says and where it applies, without its timestamps and holders."""
    limits = (f"{key} {tag}" for key, tags in (conditions(fact) | fact.triggers).items() for tag in sorted(tags))
    return digest(*wording_key(fact), fact.type, scope(fact), *sorted(stacks(fact)), *limits)


def mirror_fields(name: str, description: str, body: str) -> dict[str, Any]:
    return dict(zip(_MIRROR_KEYS, (name, clock.now(), text_hash(body), text_hash(description)), strict=True))


def has_pulled_wording(fact: Fact, mirror: Fact) -> bool:
    """Tells whether a fact, either the mirror or its original, still has the words that were pulled."""
    bodies = (fact.note.body, frontmatter.body_of(fact.note.file.text))
    has_same_description = mirror.get("global_ref_cue") in ("", text_hash(fact.description))
    return has_same_description and mirror.get("global_ref_body") in map(text_hash, bodies)


def without_mirror_fields(file: TextFile) -> TextFile:
    """Returns the file without the fields that make it a mirror."""
    if not mirror_of(file.text):
        return file
    for key in _MIRROR_KEYS:
        file = frontmatter.set_metadata(file, key, None)
    return frontmatter.remove_comment_field(file, "global_ref")


class Holder(NamedTuple):
    """A project that has a shared fact. One that another tool recorded has only a name."""

    name: str
    id: str = ""


def holders(fact: Fact) -> set[Holder]:
    known = {Holder(name, id) for name, _, id in (entry.rpartition("@") for entry in fact.get_list("project_ids"))}
    named = {Holder(re.split(r"[/\\]", entry.rstrip("/\\"))[-1]) for entry in fact.get_list("projects")}
    return known | (named - {Holder(holder.name) for holder in known})


def holder_fields(projects: Iterable[Holder]) -> dict[str, Any]:
    projects = sorted(projects)
    return {
        "projects": list(dict.fromkeys(holder.name for holder in projects)) or None,
        "project_ids": [f"{holder.name}@{holder.id}" for holder in projects if holder.id] or None,
    }


def with_holders(file: TextFile, projects: Iterable[Holder]) -> TextFile:
    for key, value in holder_fields(projects).items():
        file = frontmatter.set_metadata(file, key, value)
    return file


def merged_holders(base: set[Holder], ours: set[Holder], theirs: set[Holder]) -> set[Holder]:
    """Merges two edits of the holders: what either side added stays, and what either removed goes."""
    return (ours & theirs) | (ours - base) | (theirs - base)
