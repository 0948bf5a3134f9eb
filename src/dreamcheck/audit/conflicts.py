"""The things that a project's facts and always-loaded instructions say, one sentence at a time.

Duplicates and contradictions that rules can prove. In doubt, two statements are neither.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.notes import markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.redact import join_lines
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.verify.findings import Finding, Location

# Below such a heading or lead-in, a sentence may mean its opposite, or be only a sample.
_TURNS_AROUND = re.compile(
    r"\b(?:don['’]?ts?|not|never|avoid|bad|wrong|forbidden|anti-?patterns?|examples?|old)\b|[❌✗✘🚫⛔]", re.I
)
_GENERAL = re.compile(
    r"(?:(?:general|project|code|coding|important|critical|key|global|my|team|agent) )*"
    r"(?:rules?|conventions?|guidelines?|instructions?|style|notes?|preferences?|workflow|git|\w+\.md)?",
    re.I,
)


_RULE = re.compile(r"(?:always|never|use|prefer|avoid|do not|don['’]t|indent|we use)\b|\b(?:must|always|never)\b", re.I)
_EXCEPTION = re.compile(r"\W*(?:unless|except|but|only)\b", re.I)
_CROSSED_OUT = re.compile(r"[❌✗✘🚫⛔]|~~")
_ABOUT_EVERYTHING = re.compile(r"(?:claude|agents|gemini|memory)(?:\.local)?", re.I)


class NoteSentence(NamedTuple):
    place: Location
    owner: str  # fact, project or user
    fact: Fact | None = None
    section: str = ""  # All that may narrow it: headings, the items that it is listed under, the sentences around it.


def states_a_rule(text: str) -> bool:
    return bool(_RULE.search(text))


def _placed(note: Note) -> Iterator[tuple[Block, list[str]]]:
    """Each block of prose, with the headings and the lead-ins that it stands under."""
    headings: dict[int, str] = {}
    leads: dict[int, str] = {}
    for block in note.blocks:
        if block.kind == "heading":
            line = note.lines[block.line - 1]
            level = len(line) - len(line.lstrip("#")) or 1
            is_title = block is note.blocks[0] and level == 1 and _ABOUT_EVERYTHING.fullmatch(note.path.stem)
            headings, leads = {n: text for n, text in headings.items() if n < level}, {}
            headings[level] = "" if is_title else block.text
        elif block.kind == "text":
            leads = {depth: text for depth, text in leads.items() if depth < block.depth}
            is_label = block.text.rstrip("* ").endswith(":") or re.fullmatch(r"\*\*[^*.!]+\*\*", block.text)
            if not is_label:
                yield block, [*headings.values(), *leads.values()]
            if is_label or block.depth:
                leads[block.depth] = block.text


def _said(note: Note, owner: str, fact: Fact | None = None) -> Iterator[NoteSentence]:
    # A file of rules is about what its title says, or else its name.
    is_titled = fact or _ABOUT_EVERYTHING.fullmatch(note.path.stem) or note.body.startswith("# ")
    subject = "" if is_titled else re.sub(r"[-_]", " ", note.path.stem)
    scene: list[str] = []  # What was said before and is no rule, such as "Redis holds the queue."
    for block, above in _placed(note):
        sentences = [(offset, join_lines(sentence)) for offset, sentence in markdown.sentences(block.text)]
        narrowing = [text for text in (subject, *above) if not _GENERAL.fullmatch(text.strip("*: "))]
        scene, is_turned = scene if fact else [], any(map(_TURNS_AROUND.search, above))
        for at, (offset, text) in enumerate(sentences):
            exception = [after for _, after in sentences[at + 1 : at + 2] if _EXCEPTION.match(after)]
            if not is_turned and not _CROSSED_OUT.search(text):
                place = Location(str(note.path), block.line + block.text.count("\n", 0, offset), text)
                yield NoteSentence(place, owner, fact, " / ".join([*narrowing, *scene, *exception]).lower())
            if not scene and not states_a_rule(text):
                scene = [text]


def instruction_sentences(project: Project) -> list[NoteSentence]:
    return [found for item in project.instructions for found in _said(item.note, item.owner)]


def fact_sentences(fact: Fact) -> list[NoteSentence]:
    points = set(fact.points)
    return [said for said in _said(fact.note, "fact", fact) if (said.place.line, said.place.text) in points]


def whole(fact: Fact) -> NoteSentence:
    line, text = fact.points[0] if fact.points else (1, fact.description)
    return NoteSentence(Location(str(fact.path), line, text), "fact", fact)


def precedence(statement: NoteSentence) -> tuple[int, float, str, int]:
    """Of two that clash, the lesser is the one to change: a fact before a rule, the older before the newer."""
    fact, place = statement.fact, statement.place
    rank = ("fact", "project", "user").index(statement.owner)
    return (
        (rank, fact.stated_at or fact.note.mtime, place.file, place.line)
        if fact
        else (rank, 0, place.file, -place.line)
    )


_MOST_VALUES = 3  # More statements that differ only in a value are a list, and no disagreement.
_WINDOW = 12
_SETTING = re.compile(
    r"(.*\w.*?)(?:\b(?:is|are|be|defaults? to|set to|limited to|port|limit of)\b|=)\s*(`[^`]+`|\d[\d.,]*)([^\d`]*)",
    re.I,
)
_VAGUE = re.compile(r"(?:it|this|that|these|those|they|there|the default|default)\b", re.I)


def _setting(text: str) -> tuple[tuple[frozenset[str], ...], str] | None:
    """What a statement gives a value to, and the value."""
    match = None if _VAGUE.match(text) or len(text) > 300 else _SETTING.fullmatch(text)
    if match is None or not parse_statement(match[1]).words:
        return None
    return (
        parse_statement(match[1]).affirmed,
        parse_statement(match[1]).denied,
        parse_statement(match[3]).words,
    ), match[2].strip("`.,")


def _keys(text: str) -> set[Hashable]:
    """Two statements are compared only if they have one of these in common, which keeps it near linear."""
    found = parse_statement(text)
    chosen = frozenset[str]().union(*(choice.options | choice.context for choice in found.choices))
    keys: set[Hashable] = {words - chosen for words in (found.words, found.denied) if words}
    return keys if keys != {frozenset()} else {found.choices}


def _nominated(said: list[NoteSentence]) -> Iterator[tuple[NoteSentence, NoteSentence]]:
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for number, statement in enumerate(said):
        for key in _keys(statement.place.text):
            buckets[key, statement.section].append(number)
    near = {(a, b) for bucket in buckets.values() for at, a in enumerate(bucket) for b in bucket[at + 1 : at + _WINDOW]}
    return ((said[a], said[b]) for a, b in sorted(near))


def _rival_values(said: list[NoteSentence]) -> Iterator[tuple[NoteSentence, NoteSentence]]:
    values: dict[Hashable, dict[str, NoteSentence]] = defaultdict(dict)
    for statement in said:
        if setting := _setting(statement.place.text):
            values[setting[0], statement.section][setting[1]] = statement
    for rivals in (rivals for rivals in values.values() if len(rivals) <= _MOST_VALUES):
        yield from combinations(rivals.values(), 2)


def _are_comparable(a: NoteSentence, b: NoteSentence) -> bool:
    is_one_fact = a.fact is not None and a.fact is b.fact
    return not is_one_fact and a.owner != "user"


def _signs(text: str) -> set[str]:
    """What tells `!=` from `===`, `.env` from `env` and C++ from C#, and is no part of any word."""
    code = " ".join(span[0].strip("`") for span in markdown.CODE_SPAN.finditer(text))
    return {*re.findall(r"[^\w\s]+", re.sub(r"\b[./-]\b", "", code)), *re.findall(r"\b[+#]+", text)}


def says(sentences: Iterable[str], text: str) -> bool:
    return any(
        other == text
        or (
            parse_statement(other).covers(parse_statement(text))
            and parse_statement(text).covers(parse_statement(other))
            and _signs(other) == _signs(text)
        )
        for other in sentences
    )


def is_covered(fact: Fact, sentences: list[str]) -> bool:
    return (
        len(parse_statement(fact.statement).words) > 1
        and bool(fact.points)
        and all(says(sentences, text) for _, text in fact.points)
    )


def conflict_finding(
    project: Project, kind: str, lesser: NoteSentence, greater: NoteSentence, why: str = ""
) -> Finding:
    place, other = lesser.place, greater.place
    where = greater.fact.name if greater.fact else f"{project.shown(other.file)}:{other.line}"
    if kind == "duplicate":
        message = f"{where} says the same"
    elif (lesser.owner, greater.owner) == ("project", "user"):
        message = f'overrides your global rule "{other.text}" ({where})'
    else:
        message = f'{where} says otherwise: "{other.text}"'
    made = Finding.at(kind, Path(place.file), place.line, place.text, f"{message}; {why}" if why else message)
    return replace(made, other=other)


def _kind(lesser: NoteSentence, greater: NoteSentence) -> str:
    mine, theirs = lesser.place.text, greater.place.text
    is_rule = all(s.fact or states_a_rule(s.place.text) for s in (lesser, greater))
    if is_rule and parse_statement(mine).opposes(parse_statement(theirs)) and _signs(mine) == _signs(theirs):
        return "contradiction"
    if not says([theirs], mine) or len(parse_statement(mine).words) < 2:
        return ""
    if lesser.fact is None:
        return "duplicate" if is_rule else ""
    said = [text for _, text in greater.fact.points] if greater.fact else [theirs]
    # What a fact adds to a rule, such as its reason, is worth keeping.
    adds_nothing = greater.fact or len(lesser.fact.note.sentences) == 1
    return (
        "duplicate"
        if adds_nothing and is_covered(lesser.fact, said) and not shared_fields.is_mirror(lesser.fact)
        else ""
    )


def _repeated_docs(project: Project) -> Iterator[Finding]:
    by_words = {
        parse_statement(text).words: Location(str(note.path), line, text)
        for note in project.team_docs
        for line, text in note.sentences
    }
    for fact in (
        fact for fact in project.store.facts if len(fact.note.sentences) == 1 and not shared_fields.is_mirror(fact)
    ):
        place = by_words.get(parse_statement(fact.statement).words)
        if (
            place
            and is_covered(fact, [place.text])
            and (not fact.is_preference or project.is_always_loaded(Path(place.file)))
        ):
            yield conflict_finding(project, "duplicate", whole(fact), NoteSentence(place, "project"))


def find_conflicts(project: Project, repo_only: bool) -> list[Finding]:
    facts = [] if repo_only or project.shares_store else project.store.facts
    said = [s for s in instruction_sentences(project) if s.owner == "project" or not repo_only]
    said += [statement for fact in facts for statement in fact_sentences(fact)]
    said.sort(key=precedence)
    pairs = [(a, b, _kind(a, b)) for a, b in _nominated(said)]
    pairs += [(min(two, key=precedence), max(two, key=precedence), "contradiction") for two in _rival_values(said)]
    latest: dict[tuple[str, object], tuple[NoteSentence, NoteSentence]] = {}
    for lesser, greater, kind in pairs:  # The last, and so the newest, is the one to name.
        if kind and _are_comparable(lesser, greater):
            # A line that a file repeats many times is one finding, as it has one id.
            text = "" if lesser.fact and kind == "duplicate" else lesser.place.text
            latest[kind, (lesser.place.file, text) if text else lesser.place.file] = lesser, greater
    found = {key: conflict_finding(project, key[0], *two) for key, two in latest.items()}
    repeats: dict[tuple[str, object], Finding] = (
        {("duplicate", f.file): f for f in _repeated_docs(project)} if facts else {}
    )
    return list((repeats | found).values())
