"""A session's turns, tool calls and reports in the order in which they happened, without what the user took back."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dreamcheck.clients.base import TurnForm
from dreamcheck.db.database import Database
from dreamcheck.errors import DreamcheckError, ambiguous

Speaker = Literal["user", "agent", "tool", "summary", "report", "commit"]
_SPEAKERS: dict[str, Speaker] = {"assistant": "agent", "call": "tool", "summary": "summary", "report": "report"}

_COUNTED = ("turn", "call", "report")
_ENTRIES = """
    SELECT uuid, session, at, coalesce(position, 0) AS position, form, text, '', NULL, '', 0, seq FROM turns
    WHERE project = :project AND NOT withdrawn AND {0}
    UNION ALL SELECT uuid, session, at, coalesce(position, 0), 'call', input, tool, error, output, rejected, seq
    FROM calls WHERE project = :project AND {0}
    UNION ALL SELECT uuid, session, at, position, form, text, '', NULL, '', 0, seq FROM reports
    WHERE project = :project AND {0}
    ORDER BY at {1}, position {1}, seq {1} LIMIT :limit"""


class Entry(NamedTuple):
    turn: str
    session: str
    at: str
    position: int
    form: TurnForm | Literal["call"]
    text: str  # For a call, its command, path or query.
    tool: str
    error: str | None
    output: str  # The lines of a command's output that report a failure, whether or not the client flagged it.
    rejected: bool
    seq: int

    @property
    def speaker(self) -> Speaker:
        return _SPEAKERS.get(self.form, "user")

    @property
    def failed(self) -> bool:
        return not self.rejected and (self.error is not None or bool(self.output))

    @property
    def citable(self) -> str:
        return "\n".join(filter(None, (self.text, self.error, self.output)))


def _select(db: Database, where: str, order: str = "ASC", limit: int = -1, **values: object) -> Iterator[Entry]:
    return map(Entry._make, db.run(_ENTRIES.format(where, order), limit=limit, **values))


def _ids_starting_with(db: Database, prefix: str) -> list[str]:
    """Returns the ids that start with a prefix, or only the id that equals it."""
    ids = {entry.turn for entry in _select(db, "uuid >= :prefix AND uuid < :prefix || char(1114111)", prefix=prefix)}
    return [prefix] if prefix in ids else sorted(ids)


def short_id(db: Database, turn: str) -> str:
    """Returns a start of an id that no other turn's has."""
    return next((turn[:size] for size in (8, 13) if _ids_starting_with(db, turn[:size]) in ([], [turn])), turn)


def find(db: Database, prefix: str) -> list[Entry]:
    """Returns what is stored under the one id that starts with a prefix.

    A rejected call shares its id with the user's reason.
    """
    ids = _ids_starting_with(db, prefix) if prefix else []
    if len(ids) > 1:
        raise ambiguous(prefix, ids)
    if not ids:
        raise DreamcheckError(f"no turn {prefix} is in this project's history")
    return list(_select(db, "uuid = :turn", turn=ids[0]))


def starting_at(db: Database, session: str, at: str, position: int = 0, limit: int = -1) -> Iterator[Entry]:
    where = "session = :session AND (at, coalesce(position, 0)) >= (:at, :position)"
    return _select(db, where, limit=limit, session=session, at=at, position=position)


def leading_up_to(db: Database, session: str, at: str, position: int, limit: int) -> list[Entry]:
    where = "session = :session AND (at, coalesce(position, 0)) < (:at, :position)"
    return list(_select(db, where, "DESC", limit, session=session, at=at, position=position))[::-1]


def around(db: Database, own: list[Entry], before: int, after: int) -> list[Entry]:
    """Returns the entries of one turn, with those on either side of them."""
    place = own[0].session, own[0].at, own[0].position
    return [*leading_up_to(db, *place, before), *starting_at(db, *place, len(own) + after)]


def news(db: Database, turn: int, call: int, report: int) -> list[tuple[str, str]]:
    """Returns each session with rows after these sequence numbers, and the time of the first, earliest first."""
    rows = (f"SELECT session, at FROM {name}s WHERE +project = :project AND seq > :{name}" for name in _COUNTED)
    sql = f"SELECT session, min(at) AS first FROM ({' UNION ALL '.join(rows)}) GROUP BY session ORDER BY first"
    return db.run(sql, turn=turn, call=call, report=report).fetchall()


def ends(db: Database) -> list[int]:
    """Returns the sequence numbers of the newest turn, call and report of any project."""
    return [db.one(f"SELECT max(seq) FROM {name}s") or 0 for name in _COUNTED]


def withdrawn_turns(db: Database, session: str) -> list[str]:
    sql = "SELECT uuid FROM turns WHERE project = :project AND session = :session AND withdrawn"
    return [uuid for (uuid,) in db.run(sql, session=session)]
