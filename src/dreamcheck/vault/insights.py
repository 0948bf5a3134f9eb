"""Counting tags, folders, types and pairs of tags. A pattern is known by its subject, never by its wording.

One distillation. Only new evidence reinforces, only new activity decays, and what the user did stands.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.changes.edits.base import Rewrite
from dreamcheck.errors import Notices
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.vault import formats, records, scan
from dreamcheck.vault.formats import NEW, Arrival, InsightEntry
from dreamcheck.vault.records import Written
from dreamcheck.vault.scan import Vault, VaultNote, VaultScan, clean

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


def find_patterns(notes: list[VaultNote], is_first: bool, notices: Notices) -> dict[str, Pattern]:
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
    names = sorted(set(map(scan.normalize_tag, scan.TAG.findall(title) or bare or scan.TAG.findall(observation))))
    return key_of(kind, *names) if len(names) == (2 if kind == "pair" else 1) else None


_REINFORCE, _DECAY, _PRUNED_BELOW, _MOST = 10, 5, 30, 100


@dataclass
class Round:
    """What a distillation does. The lists hold the keys of insights."""

    record: records.Insights
    is_first: bool
    edits: list[Rewrite] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    reinforced: list[str] = field(default_factory=list)
    decayed: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)


def identified(
    entries: list[InsightEntry], written: dict[str, Written], found: dict[str, Pattern]
) -> dict[str, InsightEntry]:
    """By key. An insight is ours while its title or its observation is; the rest are the user's own."""
    by_both = {(record.title, record.observation): key for key, record in written.items()}
    by_title = {record.title: key for key, record in written.items()}
    by_observation = {record.observation: key for key, record in written.items() if record.observation != digest("")}
    keyed: dict[str, InsightEntry] = {}
    ways: tuple[Callable[[InsightEntry], str | None], ...] = (
        lambda entry: by_both.get((digest(entry.title), digest(entry.observation))),
        lambda entry: by_title.get(digest(entry.title)),
        lambda entry: by_observation.get(digest(entry.observation)),
        lambda entry: recognised(clean(entry.title), clean(entry.observation), found),
    )
    for key_for in ways:
        taken = {entry.start for entry in keyed.values()}
        for entry in entries:
            if entry.start not in taken and (key := key_for(entry)):
                keyed.setdefault(key, entry)
    return keyed


def _weighed(
    result: Round, key: str, entry: InsightEntry, pattern: Pattern | None, is_active: bool
) -> InsightEntry | None:
    """The insight after this round, or None if it is pruned."""
    written, now = result.record.written, entry.as_written()
    earlier = written.get(key)
    if earlier is None or earlier.describe_removal != "listed":
        # Adopted, or put back by the user. Which notes have counted for it is not known, so none does now.
        is_by_hand = not result.is_first or bool(entry.free_text) or entry.confidence is None
        written[key] = entry.as_written(is_our_wording=False, is_edited=is_by_hand)
        return entry
    if not is_active:
        return entry
    is_edited = earlier.is_edited or now.lines != earlier.lines
    is_our_wording = earlier.is_our_wording and now.observation == earlier.observation
    confidence = entry.confidence
    # A confidence that the user has just set already weighs what has happened, so it stands for this round.
    if confidence is not None and confidence == earlier.confidence:
        if pattern and pattern.new_notes:
            entry = entry.seen_again().with_confidence(min(100, confidence + _REINFORCE))
            result.reinforced.append(key)
        elif confidence - _DECAY < _PRUNED_BELOW and not is_edited:
            return None
        elif confidence >= _PRUNED_BELOW:
            entry = entry.with_confidence(confidence - _DECAY)
            result.decayed.append(key)
    if pattern and is_our_wording:
        entry = entry.with_observation(pattern.observation)
    written[key] = entry.as_written(is_our_wording, is_edited)
    return entry


def _newcomers(found: dict[str, Pattern], written: dict[str, Written]) -> list[Pattern]:
    """The strongest first. One that was pruned needs new evidence, and one that the user deleted stays away."""
    deleted = {key for key, record in written.items() if record.describe_removal == "deleted"}
    wanted = (
        pattern
        for key, pattern in found.items()
        if pattern.stands_out
        and deleted.isdisjoint(pattern.alike)
        and (key not in written or (written[key].describe_removal == "pruned" and pattern.new_notes))
    )
    return sorted(wanted, key=lambda pattern: (-pattern.notes, pattern.kind == "pair", pattern.key))


def _make_room(after: dict[str, InsightEntry | None], written: dict[str, Written], total: int, wanted: int) -> int:
    """Prunes the weakest down to the limit. A newcomer displaces only what is weaker. Returns how many fit."""
    weakest = sorted(
        (entry.confidence or 0, key) for key, entry in after.items() if entry and not written[key].is_edited
    )
    for confidence, key in weakest:
        if total + (wanted if confidence < NEW else 0) <= _MOST:
            break
        after[key], total = None, total - 1
    return max(0, _MOST - total)


def _revised(file: TextFile, before: dict[str, InsightEntry], after: dict[str, InsightEntry | None]) -> TextFile:
    for key, old in sorted(before.items(), key=lambda item: -item[1].start):
        if (new := after[key]) != old:
            end = old.start + len(old.lines)
            takes_gap = new is None and end == len(file.lines) and not file.lines[old.start - 1].strip()
            file = file.splice(old.start - takes_gap, end, new.lines if new else [])
    return file


def distill(vault: Vault, checked: VaultScan, earlier: records.Insights) -> Round:
    file, is_first = vault.read(vault.insights), earlier.notes is None
    entries, found = formats.entries(file), find_patterns(checked.notes, is_first, vault.notices)
    result = Round(records.Insights(checked.record, dict(earlier.written)), is_first)
    written = result.record.written
    listed = identified(entries, written, found)
    if deleted := [key for key, record in written.items() if record.describe_removal == "listed" and key not in listed]:
        written |= {key: replace(written[key], describe_removal="deleted") for key in deleted}
        vault.notices.add(f"{count(len(deleted), 'insight')} that you deleted will not be added again")

    is_active = checked.activity > 0 and not is_first
    after = {key: _weighed(result, key, entry, found.get(key), is_active) for key, entry in listed.items()}
    newcomers = _newcomers(found, written)
    room = _MOST - len(entries)
    if is_active:
        room = _make_room(after, written, len(entries) - sum(e is None for e in after.values()), len(newcomers))
    arrivals = [Arrival(p.key, p.category, p.title, p.observation, NEW) for p in newcomers[: max(0, room)]]
    if waiting := len(newcomers) - len(arrivals):
        vault.notices.add(f"insights.md is full at {_MOST}; left waiting: {count(waiting, 'weaker pattern')}")

    result.added = [arrival.key for arrival in arrivals]
    result.pruned = [key for key, entry in after.items() if entry is None]
    result.decayed = [key for key in result.decayed if after[key]]
    result.reinforced = [key for key in result.reinforced if after[key]]
    written |= {key: replace(written[key], describe_removal="pruned") for key in result.pruned}
    written |= {arrival.key: arrival.entry.as_written() for arrival in arrivals}
    revised = file and _revised(file, listed, after)
    if arrivals or revised != file:
        result.edits.append(Rewrite(vault.insights, file, formats.extended(revised, arrivals)))
    return result
