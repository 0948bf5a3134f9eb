"""Duplicates and contradictions that rules can prove. In doubt, two statements are neither."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.agents.project import Project
from dreamcheck.curate import statements
from dreamcheck.curate.statements import Statement
from dreamcheck.notes import markdown, sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.search.gist import gist
from dreamcheck.verify.finding import Finding, Place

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
    if match is None or not gist(match[1]).words:
        return None
    return (gist(match[1]).affirmed, gist(match[1]).denied, gist(match[3]).words), match[2].strip("`.,")


def _keys(text: str) -> set[Hashable]:
    """Two statements are compared only if they have one of these in common, which keeps it near linear."""
    found = gist(text)
    chosen = frozenset[str]().union(*(choice.options | choice.context for choice in found.choices))
    keys: set[Hashable] = {words - chosen for words in (found.words, found.denied) if words}
    return keys if keys != {frozenset()} else {found.choices}


def _nominated(said: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    buckets: dict[Hashable, list[int]] = defaultdict(list)
    for number, statement in enumerate(said):
        for key in _keys(statement.place.text):
            buckets[key, statement.section].append(number)
    near = {(a, b) for bucket in buckets.values() for at, a in enumerate(bucket) for b in bucket[at + 1 : at + _WINDOW]}
    return ((said[a], said[b]) for a, b in sorted(near))


def _rival_values(said: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    values: dict[Hashable, dict[str, Statement]] = defaultdict(dict)
    for statement in said:
        if setting := _setting(statement.place.text):
            values[setting[0], statement.section][setting[1]] = statement
    for rivals in (rivals for rivals in values.values() if len(rivals) <= _MOST_VALUES):
        yield from combinations(rivals.values(), 2)


def _are_comparable(a: Statement, b: Statement) -> bool:
    is_one_fact = a.fact is not None and a.fact is b.fact
    return not is_one_fact and a.owner != "user"


def _signs(text: str) -> set[str]:
    """What tells `!=` from `===`, `.env` from `env` and C++ from C#, and is no part of any word."""
    code = " ".join(span[0].strip("`") for span in markdown.CODE_SPAN.finditer(text))
    return {*re.findall(r"[^\w\s]+", re.sub(r"\b[./-]\b", "", code)), *re.findall(r"\b[+#]+", text)}


def says(sentences: Iterable[str], text: str) -> bool:
    return any(
        other == text
        or (gist(other).covers(gist(text)) and gist(text).covers(gist(other)) and _signs(other) == _signs(text))
        for other in sentences
    )


def is_covered(fact: Fact, sentences: list[str]) -> bool:
    return (
        len(gist(fact.statement).words) > 1
        and bool(fact.points)
        and all(says(sentences, text) for _, text in fact.points)
    )


def finding(project: Project, kind: str, lesser: Statement, greater: Statement, why: str = "") -> Finding:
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


def _kind(lesser: Statement, greater: Statement) -> str:
    mine, theirs = lesser.place.text, greater.place.text
    is_rule = all(s.fact or statements.is_rule(s.place.text) for s in (lesser, greater))
    if is_rule and gist(mine).opposes(gist(theirs)) and _signs(mine) == _signs(theirs):
        return "contradiction"
    if not says([theirs], mine) or len(gist(mine).words) < 2:
        return ""
    if lesser.fact is None:
        return "duplicate" if is_rule else ""
    said = [text for _, text in greater.fact.points] if greater.fact else [theirs]
    # What a fact adds to a rule, such as its reason, is worth keeping.
    adds_nothing = greater.fact or len(lesser.fact.note.sentences) == 1
    return "duplicate" if adds_nothing and is_covered(lesser.fact, said) and not sharing.is_mirror(lesser.fact) else ""


def _repeated_docs(project: Project) -> Iterator[Finding]:
    by_words = {
        gist(text).words: Place(str(note.path), line, text)
        for note in project.team_docs
        for line, text in note.sentences
    }
    for fact in (fact for fact in project.store.facts if len(fact.note.sentences) == 1 and not sharing.is_mirror(fact)):
        place = by_words.get(gist(fact.statement).words)
        if (
            place
            and is_covered(fact, [place.text])
            and (not fact.is_preference or project.is_always_loaded(Path(place.file)))
        ):
            yield finding(project, "duplicate", statements.whole(fact), Statement(place, "project"))


def findings(project: Project, repo_only: bool) -> list[Finding]:
    facts = [] if repo_only or project.shares_store else project.store.facts
    said = [s for s in statements.of_instructions(project) if s.owner == "project" or not repo_only]
    said += [statement for fact in facts for statement in statements.of_fact(fact)]
    said.sort(key=statements.precedence)
    pairs = [(a, b, _kind(a, b)) for a, b in _nominated(said)]
    pairs += [
        (min(two, key=statements.precedence), max(two, key=statements.precedence), "contradiction")
        for two in _rival_values(said)
    ]
    latest: dict[tuple[str, object], tuple[Statement, Statement]] = {}
    for lesser, greater, kind in pairs:  # The last, and so the newest, is the one to name.
        if kind and _are_comparable(lesser, greater):
            # A line that a file repeats many times is one finding, as it has one id.
            text = "" if lesser.fact and kind == "duplicate" else lesser.place.text
            latest[kind, (lesser.place.file, text) if text else lesser.place.file] = lesser, greater
    found = {key: finding(project, key[0], *two) for key, two in latest.items()}
    repeats: dict[tuple[str, object], Finding] = (
        {("duplicate", f.file): f for f in _repeated_docs(project)} if facts else {}
    )
    return list((repeats | found).values())
