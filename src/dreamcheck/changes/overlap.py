"""What is already written that says the same as a candidate, or the opposite."""

from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.agents.project import Project
from dreamcheck.changes.proposal import Candidate, Turned
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.fact import PREFERENCES, Fact
from dreamcheck.notes.note import Note
from dreamcheck.search.gist import gist


def _says(statement: str, text: str) -> bool:
    return statement == text or gist(statement).covers(gist(text))


def line_saying(text: str, note: Note) -> int | None:
    return next((line for line, sentence in note.sentences if _says(sentence, text)), None)


def fact_says(text: str, fact: Fact) -> bool:
    return _says(fact.description, text) or _says(fact.statement, text) or bool(line_saying(text, fact.note))


class Clashes(NamedTuple):
    replaced: list[Fact]  # The candidate contradicts all that these say.
    struck: list[tuple[Fact, int, str]]  # One sentence, with its line, of a fact that says more.
    doubts: list[str]  # Those that stay as they are, in words for the user.
    instructions: list[str]  # Those of them that are in instruction files, as `file:line`.


def clashes(project: Project, candidate: Candidate) -> Clashes:
    new, found = gist(candidate.text), Clashes([], [], [], [])
    try:
        found.replaced.extend([project.store.find(candidate.supersedes)] if candidate.supersedes else [])
    except DreamcheckError as error:
        raise Turned("form", f"supersedes: {error}") from error
    is_rule = candidate.type in PREFERENCES
    for old in (fact for fact in project.store.facts if fact not in found.replaced):
        as_rules = is_rule and old.is_preference
        opposed = [(line, text) for line, text in old.points if new.opposes(gist(text), as_rules)]
        by_its_cue = new.opposes(gist(old.description), as_rules)
        if (by_its_cue and len(old.points) <= 1) or (opposed and len(opposed) == len(old.points)):
            found.replaced.append(old)
        elif opposed and all(text in old.note.file.lines[line - 1] for line, text in opposed):
            found.struck.extend((old, line, text) for line, text in opposed)
        elif opposed or by_its_cue:
            found.doubts.append(f"{old.name} says otherwise, among other things; reword or forget it")
        elif new.differs_in_a_number(gist(old.statement)) and len(found.doubts) < 3:
            found.doubts.append(f"{old.name} differs from this only in a number; forget it if this replaces it")
    for note in (item.note for item in project.instructions):
        for line, text in note.sentences:
            if new.opposes(gist(text), is_rule):
                found.instructions.append(f"{project.shown(note.path)}:{line}")
                found.doubts.append(f'{found.instructions[-1]} says "{text}", and is always loaded; edit it')
    said = clock.parse(candidate.said_at)
    for old in (*found.replaced, *(fact for fact, _, _ in found.struck)):
        if candidate.by != "user" and said and (old.stated_at or 0) > said:
            raise Turned("duplicate", f"{old.name} is newer, and says otherwise")
    return found
