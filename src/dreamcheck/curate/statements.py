"""The things that a project's facts and always-loaded instructions say, one sentence at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck.agents.project import Project
from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.markdown import Block
from dreamcheck.notes.note import Note
from dreamcheck.redact import joined
from dreamcheck.verify.finding import Place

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


class Statement(NamedTuple):
    place: Place
    owner: str  # fact, project or user
    fact: Fact | None = None
    section: str = ""  # All that may narrow it: headings, the items that it is listed under, the sentences around it.


def is_rule(text: str) -> bool:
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


def _said(note: Note, owner: str, fact: Fact | None = None) -> Iterator[Statement]:
    # A file of rules is about what its title says, or else its name.
    is_titled = fact or _ABOUT_EVERYTHING.fullmatch(note.path.stem) or note.body.startswith("# ")
    subject = "" if is_titled else re.sub(r"[-_]", " ", note.path.stem)
    scene: list[str] = []  # What was said before and is no rule, such as "Redis holds the queue."
    for block, above in _placed(note):
        sentences = [(offset, joined(sentence)) for offset, sentence in markdown.sentences(block.text)]
        narrowing = [text for text in (subject, *above) if not _GENERAL.fullmatch(text.strip("*: "))]
        scene, is_turned = scene if fact else [], any(map(_TURNS_AROUND.search, above))
        for at, (offset, text) in enumerate(sentences):
            exception = [after for _, after in sentences[at + 1 : at + 2] if _EXCEPTION.match(after)]
            if not is_turned and not _CROSSED_OUT.search(text):
                place = Place(str(note.path), block.line + block.text.count("\n", 0, offset), text)
                yield Statement(place, owner, fact, " / ".join([*narrowing, *scene, *exception]).lower())
            if not scene and not is_rule(text):
                scene = [text]


def of_instructions(project: Project) -> list[Statement]:
    return [found for item in project.instructions for found in _said(item.note, item.owner)]


def of_fact(fact: Fact) -> list[Statement]:
    points = set(fact.points)
    return [said for said in _said(fact.note, "fact", fact) if (said.place.line, said.place.text) in points]


def whole(fact: Fact) -> Statement:
    line, text = fact.points[0] if fact.points else (1, fact.description)
    return Statement(Place(str(fact.path), line, text), "fact", fact)


def precedence(statement: Statement) -> tuple[int, float, str, int]:
    """Of two that clash, the lesser is the one to change: a fact before a rule, the older before the newer."""
    fact, place = statement.fact, statement.place
    rank = ("fact", "project", "user").index(statement.owner)
    return (
        (rank, fact.stated_at or fact.note.mtime, place.file, place.line)
        if fact
        else (rank, 0, place.file, -place.line)
    )
