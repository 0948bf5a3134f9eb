"""The things that a project's facts and always-loaded instructions say, one sentence at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dreamcheck.agents.project import Project
from dreamcheck.notes import markdown
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.redact import joined
from dreamcheck.verify.finding import Place

# Below such a heading or lead-in, a sentence may mean its opposite, or be only a sample.
_TURNS_AROUND = re.compile(
    r"\b(?:don['’]?ts?|not|never|avoid|bad|wrong|forbidden|anti-?patterns?|examples?|old)\b", re.I
)
_GENERAL = re.compile(
    r"(?:(?:general|project|code|coding|important|critical|key|global|my|team|agent) )*"
    r"(?:rules?|conventions?|guidelines?|instructions?|style|notes?|preferences?|workflow|git|\w+\.md)?",
    re.I,
)


class Statement(NamedTuple):
    place: Place
    owner: str  # fact, project or user
    fact: Fact | None = None
    section: str = ""  # A heading that may narrow it.


def _instructions(note: Note, owner: str) -> Iterator[Statement]:
    heading = lead = ""
    for block in note.blocks:
        if block.kind == "heading":
            is_title = block is note.blocks[0] and note.lines[block.line - 1].startswith("# ")
            heading, lead = "" if is_title else block.text, ""
        elif block.kind == "text":
            lead = lead if block.depth else block.text if block.text.rstrip("* ").endswith(":") else ""
            if not _TURNS_AROUND.search(f"{heading} {lead}") and not block.text.rstrip("* ").endswith(":"):
                section = f"{'' if _GENERAL.fullmatch(heading) else heading} {lead}".strip()
                for offset, sentence in markdown.sentences(block.text):
                    place = Place(str(note.path), block.line + block.text.count("\n", 0, offset), joined(sentence))
                    yield Statement(place, owner, None, section)


def of_instructions(project: Project) -> list[Statement]:
    return [found for item in project.instructions for found in _instructions(item.note, item.owner)]


def of_fact(fact: Fact) -> list[Statement]:
    return [Statement(Place(str(fact.path), line, text), "fact", fact) for line, text in fact.points]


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
