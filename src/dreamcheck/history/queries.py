"""Reading the stored history."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dreamcheck.agents.events import EDIT, READ, Turn
from dreamcheck.errors import DreamcheckError, ambiguous
from dreamcheck.state.database import Database, to_path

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
    return next(((Turn(*fields), to_path(root)) for *fields, root in db.run(sql, seq=seq).fetchall()), None)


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
