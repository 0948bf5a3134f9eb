"""Distils insights: counts a vault's tags, folders, types and tag pairs, and plans the edit to `insights.md`.

An insight is known by the key of its subject, such as `tag:docker`, and never by its wording. Only new evidence
reinforces it, it decays only when notes have changed, and the user's edits and deletions are kept.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.changes.draft import Rewrite
from dreamcheck.errors import Notices
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile
from dreamcheck.vault import formats
from dreamcheck.vault.formats import NEW_CONFIDENCE, InsightEntry, NewInsight
from dreamcheck.vault.records import InsightsRecord, WrittenInsight
from dreamcheck.vault.scan import TAG, Vault, VaultNote, VaultScan, clean, normalize_tag

_MIN_NOTES = 3  # For any pattern.
_MANY_NOTES = 5  # For a heavy folder or a growing topic.
_TOP_TAG_SHARE, _MIN_FOLDER_SHARE = 0.2, 0.2
_MAX_PAIRED_TAGS = 60  # A note with more is a list of tags, and says nothing about which belong together.
_REINFORCE_BY, _DECAY_BY, _PRUNE_BELOW = 10, 5, 30  # In hundredths of confidence.
_MAX_INSIGHTS = 100

# For each kind of pattern: its title, its observation, and the action that a callout offers.
_TEXTS = {
    "tag": ("Frequent tag: #{0}", "You use #{0} on {notes}.", "add #{0} to new notes on that subject"),
    "folder": (
        "Heavy folder: {0}",
        "The folder {0} holds {notes}, {share:.0%} of the vault.",
        "suggest a way to organise {0}",
    ),
    "type": ("Common note type: {0}", 'You have {notes} of the type "{0}".', 'model new "{0}" notes on them'),
    "pair": (
        "Tag pair: #{0} + #{1}",
        "You use #{0} and #{1} together on {notes}.",
        "add the other tag when a note has only one of them",
    ),
    "topic": ("Growing topic: #{0}", "#{0} has grown to {notes}.", "draft an overview note for #{0}"),
}

# The kind of an insight that another tool wrote, by its title: "Tag cluster: #a + #b" is a pair. The first match wins.
_KIND_BY_TITLE = {
    "pair": re.compile(r"\b(?:pair|cluster|co-?occur\w*|together)\b"),
    "topic": re.compile(r"\b(?:growing|emerging) (?:topic|theme|interest|area)\b"),
    "folder": re.compile(r"\b(?:heavy|active|busy|primary|main)\b.*\b(?:folder|area)\b|\bfolder (?:usage|activity)\b"),
    "type": re.compile(r"\b(?:common|frequent\w*|dominant|preferred)\b.*\btype\b"),
    "tag": re.compile(r"\b(?:frequent\w*|common|popular|top)\b.*(?:\btag\b|#)"),
}


class _Pattern(NamedTuple):
    kind: str
    names: tuple[str, ...]
    notes: int
    new_notes: int  # How many of the notes have not been evidence for it before.
    share: float
    stands_out: bool  # It is strong enough to become an insight. A weaker pattern can still reinforce one.

    @property
    def key(self) -> str:
        return _key(self.kind, *self.names)

    @property
    def equivalent_keys(self) -> list[str]:
        """Returns the keys that say the same as this one, as a frequent tag and a growing topic do."""
        return [_key("tag", *self.names), _key("topic", *self.names)] if self.kind in ("tag", "topic") else [self.key]

    def as_insight(self) -> NewInsight:
        title, observation, _ = _TEXTS[self.kind]
        observation = observation.format(*self.names, notes=count(self.notes, "note"), share=self.share)
        category = "Thematic Patterns" if self.kind in ("pair", "topic") else "Organizational Patterns"
        return NewInsight(self.key, category, title.format(*self.names), observation, NEW_CONFIDENCE)


_Patterns = dict[str, _Pattern]  # By key.
_Written = dict[str, WrittenInsight]  # By key.


@dataclass
class InsightsPlan:
    """What one distillation does. The last four lists hold the keys of insights."""

    record: InsightsRecord
    is_first: bool
    has_activity: bool  # Notes have changed since the last distillation.
    edits: list[Rewrite] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    reinforced: list[str] = field(default_factory=list)
    decayed: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)


def _key(kind: str, *names: str) -> str:
    return f"{kind}:{' '.join(names)}"


def callout(key: str, sentence: str) -> str:
    """Returns the quoted line that states an insight and offers to act on it."""
    kind, _, subject = key.partition(":")
    action = _TEXTS[kind][2].format(subject) if kind in _TEXTS else "apply that here"
    full_stop = "" if sentence[-1:] in ".!?。" else "."
    return f"> **Pattern noticed:** {sentence}{full_stop} Want me to {action}?"


def _tag_pairs(notes: list[VaultNote], common_tags: set[str], notices: Notices) -> Iterator[_Pattern]:
    """Counts pairs within each note's own tags, so that the cost does not grow with the vault's other tags."""
    totals, new = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for note in notes:
        tags = [tag for tag in note.state.tags if tag in common_tags]
        if len(tags) > _MAX_PAIRED_TAGS:
            notices.add(f"{note.path}: has over {_MAX_PAIRED_TAGS} tags, so no pair of them is counted")
            continue
        totals.update(combinations(tags, 2))
        if new_tags := {tag for tag in tags if f"tag:{tag}" not in note.state.counted}:
            new.update(pair for pair in combinations(tags, 2) if not new_tags.isdisjoint(pair))
    return (_Pattern("pair", pair, n, new[pair], n / len(notes), True) for pair, n in totals.items() if n >= _MIN_NOTES)


def _find_patterns(notes: list[VaultNote], is_first: bool, notices: Notices) -> _Patterns:
    totals = Counter(trait for note in notes for trait in note.traits)
    new = Counter(trait for note in notes for trait in note.traits.difference(note.state.counted))
    tag_totals = sorted((n for trait, n in totals.items() if trait.startswith("tag:")), reverse=True)
    top_tags = tag_totals[: max(3, int(len(tag_totals) * _TOP_TAG_SHARE))]
    min_top_total = min(top_tags, default=0)  # A tag that ties with the last of the top ones stands out too.
    patterns = []
    for trait, n in totals.items():
        kind, _, name = trait.partition(":")
        share = n / len(notes)
        stands_out = {"tag": n >= min_top_total, "folder": n >= _MANY_NOTES and share >= _MIN_FOLDER_SHARE}
        if n >= _MIN_NOTES:
            patterns.append(_Pattern(kind, (name,), n, new[trait], share, stands_out.get(kind, True)))
        if kind == "tag" and n >= _MANY_NOTES:
            has_grown = new[trait] >= _MANY_NOTES and not is_first
            patterns.append(_Pattern("topic", (name,), n, new[trait], share, has_grown))
    patterns += _tag_pairs(notes, {pattern.names[0] for pattern in patterns if pattern.kind == "tag"}, notices)
    return {pattern.key: pattern for pattern in patterns}


def _key_from_wording(title: str, observation: str, patterns: _Patterns) -> str | None:
    """Returns the key of an insight that Firstbrain wrote, or dreamcheck on another computer."""
    label, _, subject = title.partition(":")
    subject = subject.strip(" \"'`")
    kind = next((kind for kind, words in _KIND_BY_TITLE.items() if words.search(label.lower())), None)
    if kind is None:
        return None
    if kind in ("folder", "type"):
        text = f"{title} {observation}".lower()
        names = [pattern.names[0] for pattern in patterns.values() if pattern.kind == kind]
        mentioned = [name for name in names if re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", text)]
        name = subject.rstrip("/") if kind == "folder" else subject.lower()
        name = name or max(mentioned, key=len, default="")
        return _key(kind, name) if name else None
    words = [word for word in re.split(r"[\s,+&]+", subject) if word not in ("", "and")]
    tags = sorted(set(map(normalize_tag, TAG.findall(title) or words or TAG.findall(observation))))
    return _key(kind, *tags) if len(tags) == (2 if kind == "pair" else 1) else None


def match_entries(entries: list[InsightEntry], written: _Written, patterns: _Patterns) -> dict[str, InsightEntry]:
    """Returns the entries by key. One with a known title or observation is dreamcheck's; the rest are the user's."""
    by_both = {(record.title, record.observation): key for key, record in written.items()}
    by_title = {record.title: key for key, record in written.items()}
    by_observation = {record.observation: key for key, record in written.items() if record.observation != digest("")}
    lookups: tuple[Callable[[InsightEntry], str | None], ...] = (
        lambda entry: by_both.get((digest(entry.title), digest(entry.observation))),
        lambda entry: by_title.get(digest(entry.title)),
        lambda entry: by_observation.get(digest(entry.observation)),
        lambda entry: _key_from_wording(clean(entry.title), clean(entry.observation), patterns),
    )
    matched: dict[str, InsightEntry] = {}
    for lookup in lookups:
        taken = {entry.start for entry in matched.values()}
        for entry in (entry for entry in entries if entry.start not in taken):
            if key := lookup(entry):
                matched.setdefault(key, entry)
    return matched


def _reweigh(plan: InsightsPlan, key: str, entry: InsightEntry, pattern: _Pattern | None) -> InsightEntry | None:
    """Returns the insight after it has been reinforced or has decayed, or None if it is pruned."""
    written = plan.record.written
    earlier, current = written.get(key), entry.as_written()
    if earlier is None or earlier.fate != "listed":
        # The insight is adopted, or the user put it back. Its counted notes are not known, so none counts this time.
        is_by_hand = not plan.is_first or bool(entry.free_text) or entry.confidence is None
        written[key] = entry.as_written(is_our_wording=False, is_edited=is_by_hand)
        return entry
    if not plan.has_activity:
        return entry
    is_edited = earlier.is_edited or current.lines != earlier.lines
    is_our_wording = earlier.is_our_wording and current.observation == earlier.observation
    confidence = entry.confidence
    # A confidence that the user has just set already reflects what has happened, so it is left alone this time.
    if confidence is not None and confidence == earlier.confidence:
        if pattern and pattern.new_notes:
            entry = entry.seen_again().with_confidence(min(100, confidence + _REINFORCE_BY))
            plan.reinforced.append(key)
        elif confidence - _DECAY_BY < _PRUNE_BELOW and not is_edited:
            return None
        elif confidence >= _PRUNE_BELOW:
            entry = entry.with_confidence(confidence - _DECAY_BY)
            plan.decayed.append(key)
    if pattern and is_our_wording:
        entry = entry.with_observation(pattern.as_insight().observation)
    written[key] = entry.as_written(is_our_wording, is_edited)
    return entry


def _new_patterns(patterns: _Patterns, written: _Written) -> list[_Pattern]:
    """Returns the patterns to add, strongest first. A pruned one needs new evidence; a deleted one never returns."""
    deleted = {key for key, record in written.items() if record.fate == "deleted"}
    wanted = []
    for key, pattern in patterns.items():
        is_new = key not in written or (written[key].fate == "pruned" and pattern.new_notes)
        if is_new and pattern.stands_out and deleted.isdisjoint(pattern.equivalent_keys):
            wanted.append(pattern)
    return sorted(wanted, key=lambda pattern: (-pattern.notes, pattern.kind == "pair", pattern.key))


def _prune_to_fit(after: dict[str, InsightEntry | None], written: _Written, total: int, wanted: int) -> int:
    """Prunes the weakest insights down to the limit, and returns how many remain. A new one displaces only weaker."""
    prunable = [(entry.confidence or 0, key) for key, entry in after.items() if entry and not written[key].is_edited]
    for confidence, key in sorted(prunable):
        if total + (wanted if confidence < NEW_CONFIDENCE else 0) <= _MAX_INSIGHTS:
            break
        after[key] = None
        total -= 1
    return total


def _revise(file: TextFile, before: dict[str, InsightEntry], after: dict[str, InsightEntry | None]) -> TextFile:
    """Replaces or removes the entries that changed. It starts at the bottom, so that line numbers stay valid."""
    for key, old in sorted(before.items(), key=lambda item: -item[1].start):
        if (new := after[key]) != old:
            start, end = old.start, old.start + len(old.lines)
            if new is None and end == len(file.lines) and not file.lines[start - 1].strip():
                start -= 1  # The file would otherwise end in a blank line.
            file = file.splice(start, end, new.lines if new else [])
    return file


def plan_distillation(vault: Vault, scanned: VaultScan, earlier: InsightsRecord) -> InsightsPlan:
    file = vault.read(vault.insights)
    entries, written = formats.read_insights(file), dict(earlier.written)
    is_first = earlier.notes is None
    plan = InsightsPlan(InsightsRecord(scanned.states, written), is_first, scanned.activity > 0 and not is_first)
    patterns = _find_patterns(scanned.notes, is_first, vault.notices)
    before = match_entries(entries, written, patterns)
    if deleted := [key for key, record in written.items() if record.fate == "listed" and key not in before]:
        written |= {key: replace(written[key], fate="deleted") for key in deleted}
        vault.notices.add(f"{count(len(deleted), 'insight')} that you deleted will not be added again")

    after = {key: _reweigh(plan, key, entry, patterns.get(key)) for key, entry in before.items()}
    wanted = _new_patterns(patterns, written)
    total = len(entries) - sum(entry is None for entry in after.values())
    if plan.has_activity:
        total = _prune_to_fit(after, written, total, len(wanted))
    additions = [pattern.as_insight() for pattern in wanted[: max(0, _MAX_INSIGHTS - total)]]
    if waiting := len(wanted) - len(additions):
        vault.notices.add(f"insights.md is full at {_MAX_INSIGHTS}; not added yet: {count(waiting, 'weaker pattern')}")

    plan.added = [new.key for new in additions]
    plan.pruned = [key for key, entry in after.items() if entry is None]
    plan.decayed = [key for key in plan.decayed if after[key]]
    plan.reinforced = [key for key in plan.reinforced if after[key]]
    written |= {key: replace(written[key], fate="pruned") for key in plan.pruned}
    written |= {new.key: new.entry.as_written() for new in additions}
    revised = _revise(file, before, after) if file else None
    if additions or revised != file:
        plan.edits.append(Rewrite(vault.insights, file, formats.add_insights(revised, additions)))
    return plan
