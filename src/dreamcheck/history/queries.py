"""Reading the stored history.

When sessions last made use of each fact. What an agent reads while it runs dreamcheck does not count.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.clients.base import EDIT, READ, SHELL, Turn
from dreamcheck.db.database import Database, path_from_column, path_to_column
from dreamcheck.errors import DreamcheckError, ambiguous

_TURN = "uuid, session, at, form, text"


class FinishedCall(NamedTuple):
    seq: int
    uuid: str
    session: str
    at: str
    tool: str
    input: str
    error: str | None


_CALL = ", ".join(FinishedCall._fields)


def human_turns(db: Database, after: int) -> Iterator[tuple[int, Turn]]:
    """The human's turns that were stored after this sequence number, each with its own."""
    sql = (
        f"SELECT seq, {_TURN} FROM turns WHERE +project = :project AND seq > :after AND form != 'assistant' ORDER"
        " BY seq"
    )
    for seq, *fields in db.run(sql, after=after):
        yield seq, Turn(*fields)


def human_turn(db: Database, uuid: str) -> Turn | None:
    sql = f"SELECT {_TURN} FROM turns WHERE project = :project AND uuid = :uuid AND form != 'assistant'"
    return next((Turn(*row) for row in db.run(sql, uuid=uuid).fetchall()), None)


def turns_of(db: Database, session: str) -> list[Turn]:
    sql = f"SELECT {_TURN} FROM turns WHERE project = :project AND session = :session ORDER BY seq"
    return [Turn(*row) for row in db.run(sql, session=session)]


def session_named(db: Database, prefix: str) -> str:
    sql = """SELECT session FROM turns WHERE project = :project AND instr(session, :prefix) = 1
             UNION SELECT session FROM calls WHERE project = :project AND instr(session, :prefix) = 1
             UNION SELECT session FROM takeaways WHERE project = :project AND instr(session, :prefix) = 1"""
    found: list[str] = [session for (session,) in db.run(sql, prefix=prefix)] if prefix else []
    if len(found) == 1 or prefix in found:
        return prefix if prefix in found else found[0]
    if found:
        raise ambiguous(prefix, found)
    raise DreamcheckError(f"{prefix} is no session of this project; `dreamcheck sessions list` shows the ids")


def turn_holding(db: Database, quote: str) -> str | None:
    """The human's latest turn with these words in it."""
    sql = (
        "SELECT uuid FROM turns WHERE project = :project AND form != 'assistant' AND instr(text, :quote) ORDER"
        " BY seq DESC LIMIT 1"
    )
    return str(uuid) if quote and (uuid := db.one(sql, quote=quote)) else None


def reply_before(db: Database, uuid: str) -> str:
    """What the agent last said before a turn."""
    sql = """SELECT reply.text FROM turns AS turn JOIN turns AS reply USING (project, session)
             WHERE project = :project AND turn.uuid = :uuid AND reply.seq < turn.seq AND reply.form = 'assistant'
             ORDER BY reply.seq DESC LIMIT 1"""
    return db.one(sql, uuid=uuid) or ""


def call(db: Database, uuid: str) -> FinishedCall | None:
    rows = db.run(f"SELECT {_CALL} FROM calls WHERE project = :project AND uuid = :uuid", uuid=uuid).fetchall()
    return FinishedCall(*rows[0]) if rows else None


def last_call(db: Database) -> int:
    return db.one("SELECT max(seq) FROM calls") or 0


def failures(db: Database, after: int) -> Iterator[FinishedCall]:
    """The failed calls of every session that has gone on since this sequence number."""
    sql = f"""SELECT {_CALL} FROM calls WHERE project = :project AND error IS NOT NULL
              AND session IN (SELECT session FROM calls WHERE +project = :project AND seq > :after) ORDER BY seq"""
    return (FinishedCall(*row) for row in db.run(sql, after=after))


def calls_after(db: Database, earlier: FinishedCall, limit: int) -> list[FinishedCall]:
    sql = (
        f"SELECT {_CALL} FROM calls WHERE project = :project AND session = :session AND seq > :seq ORDER BY seq"
        " LIMIT :limit"
    )
    return [FinishedCall(*row) for row in db.run(sql, session=earlier.session, seq=earlier.seq, limit=limit)]


def turns_after(db: Database, after: int) -> Iterator[tuple[int, Turn]]:
    """Like `human_turns`, with the agent's too."""
    sql = f"SELECT seq, {_TURN} FROM turns WHERE +project = :project AND seq > :after ORDER BY seq"
    for seq, *fields in db.run(sql, after=after):
        yield seq, Turn(*fields)


def turn_numbered(db: Database, seq: int) -> tuple[Turn, Path] | None:
    """Of any project, with that project's root."""
    sql = f"SELECT {_TURN}, root FROM turns JOIN projects ON id = project WHERE seq = :seq"
    return next(((Turn(*fields), path_from_column(root)) for *fields, root in db.run(sql, seq=seq).fetchall()), None)


def count_turns(db: Database, project: int | None) -> int:
    """Of one project, or with None of all."""
    return int(db.one("SELECT count(*) FROM turns WHERE project = coalesce(:only, project)", only=project))


def sessions(db: Database) -> list[str]:
    """The latest first."""
    sql = "SELECT session FROM turns WHERE project = :project GROUP BY session ORDER BY max(at) DESC"
    return [session for (session,) in db.run(sql)]


def latest_session(db: Database) -> str | None:
    return next(iter(sessions(db)), None)


def count_sessions(db: Database, after: str) -> int:
    sql = "SELECT count(DISTINCT session) FROM turns WHERE project = :project AND at > :after"
    return int(db.one(sql, after=after))


def is_purged(db: Database, id: str) -> bool:
    return bool(db.one("SELECT 1 FROM purged WHERE project = :project AND value = :id", id=id))


def edited_paths(db: Database, session: str) -> list[str]:
    sql = "SELECT input FROM calls WHERE project = :project AND session = :session AND tool = :edit AND error IS NULL"
    return [path for (path,) in db.run(sql, session=session, edit=EDIT)]


def opened_markdown(db: Database) -> set[str]:
    """The paths of every read or edit that named a markdown file, as written."""
    sql = """SELECT DISTINCT input FROM calls WHERE project = :project AND error IS NULL
             AND tool IN (:read, :edit) AND input LIKE '%.md%'"""
    return {path for (text,) in db.run(sql, read=READ, edit=EDIT) for path in text.splitlines()}


_OUR_COMMAND = re.compile(r"dreamcheck\W*\s+(?:dream|review|check|consolidate|why)\b")
_OUR_SECONDS = 1800  # After one of our commands, unless a dream is seen to finish sooner.
_NAMED = re.compile(r"([\w.-]+)\.md\b|\[\[([\w.-]+)\]\]")


def _our_spans(db: Database) -> dict[str, list[tuple[str, str]]]:
    sql = """SELECT session, at, input FROM calls WHERE project = :project AND tool = :tool
             AND instr(input, 'dreamcheck') ORDER BY seq"""
    spans: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for session, at, command in db.run(sql, tool=SHELL):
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
    for session, at, text in db.run(sql, edit=EDIT, folder=path_to_column(Path(folder.name))):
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
