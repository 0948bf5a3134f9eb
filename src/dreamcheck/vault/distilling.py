"""One distillation. Only new evidence reinforces, only new activity decays, and what the user did stands."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from dreamcheck.changes.edits.vault import Rewrite
from dreamcheck.errors import count
from dreamcheck.notes.textfile import TextFile, digest
from dreamcheck.vault import insights, ledger, patterns
from dreamcheck.vault.insights import NEW, Arrival, Entry
from dreamcheck.vault.layout import Vault
from dreamcheck.vault.ledger import Written
from dreamcheck.vault.patterns import Pattern
from dreamcheck.vault.survey import Survey, clean

_REINFORCE, _DECAY, _PRUNED_BELOW, _MOST = 10, 5, 30, 100


@dataclass
class Round:
    """What a distillation does. The lists hold the keys of insights."""

    record: ledger.Insights
    is_first: bool
    edits: list[Rewrite] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    reinforced: list[str] = field(default_factory=list)
    decayed: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)


def identified(entries: list[Entry], written: dict[str, Written], found: dict[str, Pattern]) -> dict[str, Entry]:
    """By key. An insight is ours while its title or its observation is; the rest are the user's own."""
    by_both = {(record.title, record.observation): key for key, record in written.items()}
    by_title = {record.title: key for key, record in written.items()}
    by_observation = {record.observation: key for key, record in written.items() if record.observation != digest("")}
    keyed: dict[str, Entry] = {}
    ways: tuple[Callable[[Entry], str | None], ...] = (
        lambda entry: by_both.get((digest(entry.title), digest(entry.observation))),
        lambda entry: by_title.get(digest(entry.title)),
        lambda entry: by_observation.get(digest(entry.observation)),
        lambda entry: patterns.recognised(clean(entry.title), clean(entry.observation), found),
    )
    for key_for in ways:
        taken = {entry.start for entry in keyed.values()}
        for entry in entries:
            if entry.start not in taken and (key := key_for(entry)):
                keyed.setdefault(key, entry)
    return keyed


def _weighed(result: Round, key: str, entry: Entry, pattern: Pattern | None, is_active: bool) -> Entry | None:
    """The insight after this round, or None if it is pruned."""
    written, now = result.record.written, entry.as_written()
    earlier = written.get(key)
    if earlier is None or earlier.fate != "listed":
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
    deleted = {key for key, record in written.items() if record.fate == "deleted"}
    wanted = (
        pattern
        for key, pattern in found.items()
        if pattern.stands_out
        and deleted.isdisjoint(pattern.alike)
        and (key not in written or (written[key].fate == "pruned" and pattern.new_notes))
    )
    return sorted(wanted, key=lambda pattern: (-pattern.notes, pattern.kind == "pair", pattern.key))


def _make_room(after: dict[str, Entry | None], written: dict[str, Written], total: int, wanted: int) -> int:
    """Prunes the weakest down to the limit. A newcomer displaces only what is weaker. Returns how many fit."""
    weakest = sorted(
        (entry.confidence or 0, key) for key, entry in after.items() if entry and not written[key].is_edited
    )
    for confidence, key in weakest:
        if total + (wanted if confidence < NEW else 0) <= _MOST:
            break
        after[key], total = None, total - 1
    return max(0, _MOST - total)


def _revised(file: TextFile, before: dict[str, Entry], after: dict[str, Entry | None]) -> TextFile:
    for key, old in sorted(before.items(), key=lambda item: -item[1].start):
        if (new := after[key]) != old:
            end = old.start + len(old.lines)
            takes_gap = new is None and end == len(file.lines) and not file.lines[old.start - 1].strip()
            file = file.splice(old.start - takes_gap, end, new.lines if new else [])
    return file


def distill(vault: Vault, survey: Survey, earlier: ledger.Insights) -> Round:
    file, is_first = vault.read(vault.insights), earlier.notes is None
    entries, found = insights.entries(file), patterns.find(survey.notes, is_first, vault.notices)
    result = Round(ledger.Insights(survey.record, dict(earlier.written)), is_first)
    written = result.record.written
    listed = identified(entries, written, found)
    if deleted := [key for key, record in written.items() if record.fate == "listed" and key not in listed]:
        written |= {key: replace(written[key], fate="deleted") for key in deleted}
        vault.notices.add(f"{count(len(deleted), 'insight')} that you deleted will not be added again")

    is_active = survey.activity > 0 and not is_first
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
    written |= {key: replace(written[key], fate="pruned") for key in result.pruned}
    written |= {arrival.key: arrival.entry.as_written() for arrival in arrivals}
    revised = file and _revised(file, listed, after)
    if arrivals or revised != file:
        result.edits.append(Rewrite(vault.insights, file, insights.extended(revised, arrivals)))
    return result
