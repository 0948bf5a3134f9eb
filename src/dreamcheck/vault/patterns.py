"""Counting tags, folders, types and pairs of tags. A pattern is known by its subject, never by its wording."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from dreamcheck.errors import Notices, count
from dreamcheck.vault import tags
from dreamcheck.vault.survey import VaultNote

ORGANIZATIONAL, THEMATIC, LESSONS = "Organizational Patterns", "Thematic Patterns", "Project Lessons"

_FEW, _MANY, _TOP_SHARE, _FOLDER_SHARE = 3, 5, 0.2, 0.2
_PAIRED_TAGS = 60  # A note with more is a list of tags, and says nothing of which belong together.

# By kind: the category, the title, the observation, and what to ask before acting on it.
_WORDING = {
    "tag": (ORGANIZATIONAL, "Frequent tag: #{0}", "You use #{0} on {notes}.", "add #{0} to new notes on that subject"),
    "folder": (
        ORGANIZATIONAL,
        "Heavy folder: {0}",
        "The folder {0} holds {notes}, {share:.0%} of the vault.",
        "suggest a way to organise {0}",
    ),
    "type": (
        ORGANIZATIONAL,
        "Common note type: {0}",
        'You have {notes} of the type "{0}".',
        'model new "{0}" notes on them',
    ),
    "pair": (
        THEMATIC,
        "Tag pair: #{0} + #{1}",
        "You use #{0} and #{1} together on {notes}.",
        "add the other tag when a note has only one of them",
    ),
    "topic": (THEMATIC, "Growing topic: #{0}", "#{0} has grown to {notes}.", "draft an overview note for #{0}"),
}

# How a title that we did not write says what it is about. The first that fits decides.
_KINDS_IN_TITLES = {
    "pair": re.compile(r"\b(?:pair|cluster|co-?occur\w*|together)\b"),
    "topic": re.compile(r"\b(?:growing|emerging) (?:topic|theme|interest|area)\b"),
    "folder": re.compile(r"\b(?:heavy|active|busy|primary|main)\b.*\b(?:folder|area)\b|\bfolder (?:usage|activity)\b"),
    "type": re.compile(r"\b(?:common|frequent\w*|dominant|preferred)\b.*\btype\b"),
    "tag": re.compile(r"\b(?:frequent\w*|common|popular|top)\b.*(?:\btag\b|#)"),
}


class Pattern(NamedTuple):
    kind: str
    names: tuple[str, ...]
    notes: int
    new_notes: int  # Those that have not been evidence for it before.
    share: float
    stands_out: bool  # Enough to become an insight. Less will do to reinforce one.

    @property
    def key(self) -> str:
        return key_of(self.kind, *self.names)

    @property
    def category(self) -> str:
        return _WORDING[self.kind][0]

    @property
    def title(self) -> str:
        return _WORDING[self.kind][1].format(*self.names)

    @property
    def observation(self) -> str:
        return _WORDING[self.kind][2].format(*self.names, notes=count(self.notes, "note"), share=self.share)

    @property
    def alike(self) -> list[str]:
        """The keys of all that would say the same in other words."""
        return [key_of(kind, *self.names) for kind in ("tag", "topic")] if self.kind in ("tag", "topic") else [self.key]


def key_of(kind: str, *names: str) -> str:
    return f"{kind}:{' '.join(names)}"


def question(key: str) -> str:
    kind, _, subject = key.partition(":")
    if kind not in _WORDING:
        return "Want me to apply that here?"
    return f"Want me to {_WORDING[kind][3].format(subject)}?"


def _pairs(notes: list[VaultNote], usual: set[str], notices: Notices) -> Iterator[Pattern]:
    """Pairs are drawn from each note's own tags, so the vault's other tags cost nothing."""
    every, new = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for note in notes:
        own = [tag for tag in note.seen.tags if tag in usual]
        if len(own) > _PAIRED_TAGS:
            notices.add(f"{note.path}: has over {_PAIRED_TAGS} tags, so it counts for no pair of them")
            continue
        every.update(combinations(own, 2))
        if fresh := {tag for tag in own if f"tag:{tag}" not in note.seen.counted}:
            new.update(pair for pair in combinations(own, 2) if not fresh.isdisjoint(pair))
    return (Pattern("pair", pair, n, new[pair], n / len(notes), True) for pair, n in every.items() if n >= _FEW)


def find(notes: list[VaultNote], is_first: bool, notices: Notices) -> dict[str, Pattern]:
    every = Counter(trait for note in notes for trait in note.traits)
    new = Counter(trait for note in notes for trait in note.traits.difference(note.seen.counted))
    ranked = sorted((n for trait, n in every.items() if trait.startswith("tag:")), reverse=True)
    top = min(ranked[: max(3, int(len(ranked) * _TOP_SHARE))], default=0)  # Ties with the last of them are in.
    found = []
    for trait, n in every.items():
        kind, _, name = trait.partition(":")
        share = n / len(notes)
        stands_out = {"tag": n >= top, "folder": n >= _MANY and share >= _FOLDER_SHARE, "type": True}[kind]
        if n >= _FEW:
            found.append(Pattern(kind, (name,), n, new[trait], share, stands_out))
        if kind == "tag" and n >= _MANY:
            found.append(Pattern("topic", (name,), n, new[trait], share, new[trait] >= _MANY and not is_first))
    found += _pairs(notes, {pattern.names[0] for pattern in found if pattern.kind == "tag"}, notices)
    return {pattern.key: pattern for pattern in found}


def recognised(title: str, observation: str, found: dict[str, Pattern]) -> str | None:
    """The key of an insight that Firstbrain, or dreamcheck on another computer, wrote."""
    label, colon, rest = title.partition(":")
    kind = next((k for k, words in _KINDS_IN_TITLES.items() if words.search(label.lower())), None)
    if kind is None:
        return None
    subject = rest.strip(" \"'`") if colon else ""
    if kind in ("folder", "type"):
        text = f"{title} {observation}".lower()
        names = [p.names[0] for p in found.values() if p.kind == kind]
        named = [name for name in names if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", text)]
        name = (subject.rstrip("/") if kind == "folder" else subject.lower()) or max(named, key=len, default="")
        return key_of(kind, name) if name else None
    bare = [word for word in re.split(r"[\s,+&]+", subject) if word not in ("", "and")]
    names = sorted(set(map(tags.normal, tags.TAG.findall(title) or bare or tags.TAG.findall(observation))))
    return key_of(kind, *names) if len(names) == (2 if kind == "pair" else 1) else None
