"""When sessions last made use of each fact. What an agent reads while it runs dreamcheck does not count."""

import re
from collections import defaultdict
from pathlib import Path

from dreamcheck import clock
from dreamcheck.agents import events
from dreamcheck.state.database import Database, to_text

_OUR_COMMAND = re.compile(r"dreamcheck\W*\s+(?:dream|review|check|consolidate|why)\b")
_OUR_SECONDS = 1800  # After one of our commands, unless a dream is seen to finish sooner.
_NAMED = re.compile(r"([\w.-]+)\.md\b|\[\[([\w.-]+)\]\]")


def _our_spans(db: Database) -> dict[str, list[tuple[str, str]]]:
    sql = """SELECT session, at, input FROM calls WHERE project = :project AND tool = :tool
             AND instr(input, 'dreamcheck') ORDER BY seq"""
    spans: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for session, at, command in db.run(sql, tool=events.SHELL):
        if "dream finish" in command:
            spans[session] = [(start, min(end, at)) for start, end in spans[session]]
        elif _OUR_COMMAND.search(command):
            spans[session].append((at, clock.iso((clock.parse(at) or 0) + _OUR_SECONDS)))
    return spans


def last_uses(db: Database, folder: Path) -> dict[str, str]:
    """By a fact's name: when it was last read with a tool, or named in a reply or a prompt."""
    sql = """SELECT session, at, input FROM calls WHERE project = :project AND error IS NULL AND tool != :edit
             AND instr(input, :folder)
             UNION ALL SELECT session, at, text FROM turns WHERE project = :project
             AND (instr(text, '.md') OR instr(text, '[['))"""
    spans, found = _our_spans(db), dict[str, str]()
    for session, at, text in db.run(sql, edit=events.EDIT, folder=to_text(Path(folder.name))):
        if not any(start <= at <= end for start, end in spans.get(session, ())):
            for name in (file or link for file, link in _NAMED.findall(text)):
                found[name] = max(at, found.get(name, ""))
    return found


def sessions_since(db: Database, start: str) -> int:
    """How many sessions there were since then, or 0 if history does not reach back that far."""
    sql = (
        "SELECT min(at) <= :start, count(DISTINCT iif(at > :start, session, NULL)) FROM turns WHERE project = :project"
    )
    reaches, sessions = db.run(sql, start=start).fetchall()[0]
    return int(sessions) if reaches else 0
