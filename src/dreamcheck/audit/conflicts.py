"""Finds the duplicates and contradictions that code can prove among facts and always-loaded instructions."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.clients import registry
from dreamcheck.notes import roles, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.similarity.context import is_general, sentences_in_context
from dreamcheck.similarity.statements import canonical_form, is_opposite, is_same, parse_statement
from dreamcheck.verify.findings import Finding, Location

_GENERAL_NAMES = "|".join(re.escape(Path(name).stem) for name in (*registry.instruction_names(), "MEMORY.md"))
_GENERAL_FILE = re.compile(rf"(?:{_GENERAL_NAMES})(?:\.local)?", re.I)
_RULE = re.compile(r"(?:always|never|use|prefer|avoid|do not|don['’]t|indent|we use)\b|\b(?:must|always|never)\b", re.I)
# A subject, its value and a unit: "The upload timeout is 30 seconds."
_SETTING = re.compile(
    r"(.*\w.*?)(?:\b(?:is|are|be|defaults? to|set to|limited to|port|limit of)\b|=)\s*(`[^`]+`|\d[\d.,]*)([^\d`]*)",
    re.I,
)
# "It is 30" and "It is 60" may be about two things.
_VAGUE_SUBJECT = re.compile(r"(?:it|this|that|these|those|they|there|the default|default)\b", re.I)
_MAX_RIVAL_VALUES = 3  # More statements than this that differ only in a value are a list, and do not disagree.
_WINDOW = 12  # Among sentences with the same key, each is compared with fewer than this many others.


class NoteSentence(NamedTuple):
    """A sentence of a fact or of an instruction file."""

    place: Location
    owner: str  # fact, project or user
    fact: Fact | None = None
    section: str = ""  # All that may narrow it: headings, the items that it is listed under, the sentences around it.


def _sentences(note: Note, owner: str, fact: Fact | None = None) -> Iterator[NoteSentence]:
    # A file of rules is about what its title says, or else its name.
    is_general_file = bool(_GENERAL_FILE.fullmatch(note.path.stem))
    subject = "" if fact or is_general_file or note.body.startswith("# ") else re.sub(r"[-_]", " ", note.path.stem)
    context: list[str] = []  # An earlier sentence that is not a rule, such as "Redis holds the queue."
    block = None
    for sentence in sentences_in_context(note, skips_title=is_general_file):
        if not fact and sentence.block is not block:
            context = []
        block = sentence.block
        if not sentence.is_negated:
            above = [text for text in (subject, *sentence.headings, *sentence.lead_ins) if not is_general(text)]
            section = " / ".join(filter(None, [*above, *context, sentence.exception])).lower()
            yield NoteSentence(Location(str(note.path), sentence.line, sentence.text), owner, fact, section)
        if not context and not _RULE.search(sentence.text):
            context = [sentence.text]


def instruction_sentences(project: Project) -> list[NoteSentence]:
    return [sentence for item in project.instructions for sentence in _sentences(item.note, item.owner)]


def _fact_sentences(fact: Fact) -> list[NoteSentence]:
    main = set(fact.main_sentences)
    return [s for s in _sentences(fact.note, "fact", fact) if (s.place.line, s.place.text) in main]


def fact_sentence(fact: Fact) -> NoteSentence:
    """Returns the sentence that stands for a whole fact in a finding."""
    line, text = fact.main_sentences[0] if fact.main_sentences else (1, fact.description)
    return NoteSentence(Location(str(fact.path), line, text), "fact", fact)


def precedence(sentence: NoteSentence) -> tuple[int, float, str, int]:
    """Returns a sort key that puts the sentence to change first: a fact before a rule, the older before the newer."""
    rank, place = ("fact", "project", "user").index(sentence.owner), sentence.place
    if sentence.fact:
        return rank, sentence.fact.stated_at or sentence.fact.note.mtime, place.file, place.line
    return rank, 0, place.file, -place.line


def _candidate_pairs(sentences: list[NoteSentence]) -> list[tuple[NoteSentence, NoteSentence]]:
    """Pairs only sentences of the same section that share a key, which keeps the work near linear."""
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for number, sentence in enumerate(sentences):
        for key in {canonical_form(sentence.place.text), *parse_statement(sentence.place.text).opposition_keys()}:
            buckets[key, sentence.section].append(number)
    near = {(a, b) for bucket in buckets.values() for at, a in enumerate(bucket) for b in bucket[at + 1 : at + _WINDOW]}
    return [(sentences[a], sentences[b]) for a, b in sorted(near)]


def _rival_values(sentences: list[NoteSentence]) -> Iterator[tuple[NoteSentence, NoteSentence]]:
    """Yields the pairs of sentences that give one setting different values."""
    values: dict[Hashable, dict[str, NoteSentence]] = defaultdict(dict)
    for sentence in sentences:
        text = sentence.place.text
        match = None if _VAGUE_SUBJECT.match(text) or len(text) > 300 else _SETTING.fullmatch(text)
        if match and parse_statement(match[1]).words:
            subject, unit = parse_statement(match[1]), parse_statement(match[3])
            values[subject.affirmed, subject.denied, unit.words, sentence.section][match[2].strip("`.,")] = sentence
    for rivals in values.values():
        if len(rivals) <= _MAX_RIVAL_VALUES:
            yield from combinations(rivals.values(), 2)


def repeats(fact: Fact, other: Fact | str) -> bool:
    """Tells whether another fact, or one sentence, says all that a fact says, and in the same order."""
    if not fact.main_sentences or len(parse_statement(fact.statement).words) < 2:  # One word says too little to tell.
        return False
    theirs = iter([canonical_form(other)] if isinstance(other, str) else _content(other))
    return all(part in theirs for part in _content(fact))  # Each `in` goes on where the last one stopped.


def _content(fact: Fact) -> list[str]:
    """Returns a fact's main sentences, with the headings, code and tables that complete them, in order."""
    blocks = [b for b in fact.note.blocks if b.kind != "text" and not is_general(b.text)]
    parts = [
        *((line, canonical_form(text)) for line, text in fact.main_sentences),
        *((block.line, block.text) for block in blocks),
    ]
    return [text for _, text in sorted(parts, key=lambda part: part[0])]


def conflict_finding(
    project: Project, kind: str, lesser: NoteSentence, greater: NoteSentence, why: str = ""
) -> Finding:
    """Returns a finding at the lesser sentence that points to the greater."""
    place, other = lesser.place, greater.place
    where = greater.fact.name if greater.fact else f"{project.display_path(other.file)}:{other.line}"
    if kind == "duplicate":
        message = f"{where} says the same"
    elif (lesser.owner, greater.owner) == ("project", "user"):
        message = f'overrides your global rule "{other.text}" ({where})'
    else:
        message = f'{where} says otherwise: "{other.text}"'
    finding = Finding.at(kind, Path(place.file), place.line, place.text, f"{message}; {why}" if why else message)
    return replace(finding, other=other)


def _conflict_kind(lesser: NoteSentence, greater: NoteSentence) -> str | None:
    mine, theirs = lesser.place.text, greater.place.text
    are_rules = all(sentence.fact or _RULE.search(sentence.place.text) for sentence in (lesser, greater))
    if are_rules and is_opposite(mine, theirs):
        return "contradiction"
    if not is_same(mine, theirs) or len(parse_statement(mine).words) < 2:
        return None
    if lesser.fact is None:
        return "duplicate" if are_rules else None
    # What a fact adds to a rule, such as its reason, is worth keeping.
    if shared_fields.is_mirror(lesser.fact) or (greater.fact is None and len(lesser.fact.note.sentences) != 1):
        return None
    return "duplicate" if repeats(lesser.fact, greater.fact or theirs) else None


def _facts_repeating_docs(project: Project) -> Iterator[Finding]:
    lines = (Location(str(doc.path), line, text) for doc in project.team_docs for line, text in doc.sentences)
    places = {canonical_form(place.text): place for place in lines}
    for fact in project.store.facts:
        place = places.get(canonical_form(fact.statement))
        if not place or len(fact.note.sentences) != 1 or shared_fields.is_mirror(fact):
            continue
        if repeats(fact, place.text) and (not fact.is_preference or project.is_always_loaded(Path(place.file))):
            yield conflict_finding(project, "duplicate", fact_sentence(fact), NoteSentence(place, "project"))


def find_conflicts(project: Project, repo_only: bool) -> list[Finding]:
    """Returns the duplicates and contradictions, each reported at the sentence that should change."""
    facts = [] if repo_only or project.shares_store else project.store.facts
    sentences = [s for s in instruction_sentences(project) if s.owner == "project" or not repo_only]
    sentences += [sentence for fact in facts for sentence in _fact_sentences(fact)]
    sentences.sort(key=precedence)
    pairs = [(a, b, _conflict_kind(a, b)) for a, b in _candidate_pairs(sentences)]
    pairs += [(min(two, key=precedence), max(two, key=precedence), "contradiction") for two in _rival_values(sentences)]
    findings = {("duplicate", f.file, ""): f for f in _facts_repeating_docs(project)} if facts else {}
    latest: dict[tuple[str, str, str], tuple[NoteSentence, NoteSentence]] = {}
    for lesser, greater, kind in pairs:  # The last pair wins, so that a finding names the newest sentence.
        is_within_a_fact = lesser.fact is not None and lesser.fact is greater.fact
        are_logs = all(s.fact and roles.is_log(s.fact) for s in (lesser, greater))
        if are_logs and roles.are_of_different_days(lesser.fact, greater.fact):
            continue
        if kind and not is_within_a_fact and lesser.owner != "user":
            # A line that a file repeats many times is one finding, as it has one id.
            text = "" if lesser.fact and kind == "duplicate" else lesser.place.text
            latest[kind, lesser.place.file, text] = lesser, greater
    findings |= {key: conflict_finding(project, key[0], *two) for key, two in latest.items()}
    return list(findings.values())
