"""Queries on the stored turns and tool calls."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dreamcheck import clock
from dreamcheck.clients.base import EDIT, READ, SHELL, Turn
from dreamcheck.db.database import Database, among, path_from_column, path_to_column
from dreamcheck.errors import DreamcheckError, ambiguous

_TURN = "uuid, session, at, form, text"
_OUR_COMMAND = re.compile(r"dreamcheck\W*\s+(?:dream|review|check|consolidate|why)\b")
_OUR_COMMAND_S = 1800  # How long an agent is taken to work on such a command, unless its dream finishes sooner.
_FACT_NAME = re.compile(r"([\w.-]+)\.md\b|\[\[([\w.-]+)\]\]")  # "deploys.md" or "[[deploys]]".


def turns_after(db: Database, after: int) -> Iterator[tuple[int, Turn]]:
    """Yields the turns stored after a sequence number, each with its own number."""
    sql = f"SELECT seq, {_TURN} FROM turns WHERE +project = :project AND seq > :after AND NOT withdrawn ORDER BY seq"
    for seq, *fields in db.run(sql, after=after):
        yield seq, Turn(*fields)


def human_turns(db: Database, with_withdrawn: bool = False) -> Iterator[Turn]:
    sql = f"""SELECT {_TURN} FROM turns WHERE project = :project AND form != 'assistant' AND (:all OR NOT withdrawn)
              ORDER BY seq"""
    return (Turn(*row) for row in db.run(sql, all=with_withdrawn))


def human_turn(db: Database, uuid: str) -> Turn | None:
    sql = f"""SELECT {_TURN} FROM turns WHERE project = :project AND uuid = :uuid AND form != 'assistant'
              AND NOT withdrawn"""
    return next((Turn(*row) for row in db.run(sql, uuid=uuid).fetchall()), None)


def session_turns(db: Database, session: str) -> list[Turn]:
    sql = f"""SELECT {_TURN} FROM turns WHERE project = :project AND session = :session AND NOT withdrawn
              ORDER BY position, seq"""
    return [Turn(*row) for row in db.run(sql, session=session)]


def resolve_session(db: Database, prefix: str) -> str:
    """Returns the id of the one session that starts with the prefix."""
    sql = """SELECT session FROM turns WHERE project = :project AND instr(session, :prefix) = 1
             UNION SELECT session FROM calls WHERE project = :project AND instr(session, :prefix) = 1
             UNION SELECT session FROM takeaways WHERE project = :project AND instr(session, :prefix) = 1"""
    matches: list[str] = [session for (session,) in db.run(sql, prefix=prefix)] if prefix else []
    if prefix in matches:
        return prefix
    if len(matches) > 1:
        raise ambiguous(prefix, matches)
    if not matches:
        raise DreamcheckError(f"unknown session: {prefix}; `dreamcheck sessions list` shows this project's sessions")
    return matches[0]


def latest_turn_containing(db: Database, quote: str) -> str | None:
    """Returns the id of the human's latest turn that contains the quote."""
    sql = """SELECT uuid FROM turns WHERE project = :project AND form != 'assistant' AND instr(text, :quote)
             AND NOT withdrawn ORDER BY seq DESC LIMIT 1"""
    return db.one(sql, quote=quote) if quote else None


def turn_by_seq(db: Database, seq: int) -> tuple[Turn, Path] | None:
    """Returns a turn of any project by its sequence number, with that project's root."""
    sql = f"SELECT {_TURN}, root FROM turns JOIN projects ON id = project WHERE seq = :seq"
    return next(((Turn(*fields), path_from_column(root)) for *fields, root in db.run(sql, seq=seq).fetchall()), None)


def count_turns(db: Database, projects: list[int]) -> int:
    return int(db.one(f"SELECT count(*) FROM turns WHERE project {among(projects)}"))


def sessions(db: Database) -> list[str]:
    """Returns the ids of the project's sessions, latest first."""
    sql = "SELECT session FROM turns WHERE project = :project GROUP BY session ORDER BY max(at) DESC"
    return [session for (session,) in db.run(sql)]


def latest_session(db: Database) -> str | None:
    return next(iter(sessions(db)), None)


def count_sessions(db: Database, after: str) -> int:
    sql = "SELECT count(DISTINCT session) FROM turns WHERE project = :project AND at > :after"
    return int(db.one(sql, after=after))


def is_purged(db: Database, id: str) -> bool:
    """Tells whether a session, turn, call or signal was purged."""
    sql = "SELECT 1 FROM purged WHERE project = :project AND kind IN ('id', 'session') AND value = :id"
    return bool(db.one(sql, id=id))


def has_purged_ids(db: Database) -> bool:
    return bool(db.one("SELECT 1 FROM purged WHERE project = :project AND kind = 'id'"))


def transcript_paths(db: Database) -> list[Path]:
    return [path_from_column(path) for (path,) in db.run("SELECT path FROM transcripts WHERE project = :project")]


def open_call_ids(db: Database, read_with_session: str | None = None) -> set[str]:
    """Returns the ids of the calls with no result yet: all, or those stored in one batch with a session's turns."""
    sql = """SELECT id FROM open_calls WHERE project = :project AND (:session IS NULL
             OR read_at IN (SELECT read_at FROM turns WHERE project = :project AND session = :session))"""
    return {id for (id,) in db.run(sql, session=read_with_session)}


def edited_paths(db: Database, session: str) -> list[str]:
    sql = "SELECT input FROM calls WHERE project = :project AND session = :session AND tool = :edit AND error IS NULL"
    return [path for (path,) in db.run(sql, session=session, edit=EDIT)]


def opened_markdown(db: Database) -> set[str]:
    """Returns the path, as written, of every read or edit of a markdown file."""
    sql = """SELECT DISTINCT input FROM calls WHERE project = :project AND error IS NULL
             AND tool IN (:read, :edit) AND input LIKE '%.md%'"""
    return {path for (text,) in db.run(sql, read=READ, edit=EDIT) for path in text.splitlines()}


def _our_spans(db: Database) -> dict[str, list[tuple[str, str]]]:
    """Returns, by session, the periods in which an agent was working on a dreamcheck command."""
    sql = """SELECT session, at, input FROM calls WHERE project = :project AND tool = :tool
             AND instr(input, 'dreamcheck') ORDER BY seq"""
    spans: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for session, at, command in db.run(sql, tool=SHELL):
        if "dream finish" in command:
            spans[session] = [(start, min(end, at)) for start, end in spans[session]]
        elif _OUR_COMMAND.search(command):
            spans[session].append((at, clock.iso((clock.parse(at) or 0) + _OUR_COMMAND_S)))
    return spans


def last_uses(db: Database, folder: Path) -> dict[str, str]:
    """Returns, by fact name, when a session last read or named it, other than while working on a dreamcheck command."""
    sql = """SELECT session, at, input FROM calls WHERE project = :project AND error IS NULL AND tool != :edit
             AND instr(input, :folder)
             UNION ALL SELECT session, at, text FROM turns WHERE project = :project
             AND (instr(text, '.md') OR instr(text, '[['))"""
    spans = _our_spans(db)
    last_used: dict[str, str] = {}
    for session, at, text in db.run(sql, edit=EDIT, folder=path_to_column(Path(folder.name))):
        if not any(start <= at <= end for start, end in spans.get(session, ())):
            for name in (file or link for file, link in _FACT_NAME.findall(text)):
                last_used[name] = max(at, last_used.get(name, ""))
    return last_used


def sessions_since(db: Database, start: str) -> int:
    """Counts the sessions since a time. Returns 0 if history does not reach back that far."""
    sql = """SELECT iif(min(at) <= :start, count(DISTINCT iif(at > :start, session, NULL)), 0)
             FROM turns WHERE project = :project"""
    return int(db.one(sql, start=start))
