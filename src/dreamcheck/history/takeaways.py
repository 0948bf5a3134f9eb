"""Stores what a session decided, ruled out or left open, so that it outlasts a compaction."""

from typing import Literal

import msgspec

from dreamcheck import clock
from dreamcheck.db.database import Database

Kind = Literal["decision", "dead_end", "open_question", "trade_off", "constraint"]


class Takeaway(msgspec.Struct):
    id: str
    session: str
    turn: str
    at: str
    kind: Kind
    text: str
    files: list[str]
    speaker: str  # `user`, `agent`, or `model` for a backend's summary.
    pinned: bool = False


_COLUMNS = ", ".join(Takeaway.__struct_fields__)


def add(db: Database, takeaways: list[Takeaway]) -> None:
    for t in takeaways:
        fields = t.id, t.session, t.turn, t.at, t.kind, t.text, "\n".join(t.files), t.speaker, t.pinned
        db.insert("takeaways", [(db.project, *fields, False, clock.now())], f"project, {_COLUMNS}, offered, read_at")


def _select(db: Database, where: str, **values: object) -> list[Takeaway]:
    rows = db.run(f"SELECT {_COLUMNS} FROM takeaways WHERE project = :project AND {where} ORDER BY at, rowid", **values)
    return [
        Takeaway(id, session, turn, at, kind, text, files.splitlines(), speaker, bool(pinned))
        for id, session, turn, at, kind, text, files, speaker, pinned in rows
    ]


def for_session(db: Database, session: str) -> list[Takeaway]:
    return _select(db, "session = :session", session=session)


def with_id_prefix(db: Database, prefix: str) -> list[Takeaway]:
    return _select(db, "instr(id, :prefix) = 1", prefix=prefix)


def take_unoffered(db: Database) -> list[Takeaway]:
    """Returns the takeaways that have not been considered as facts yet, and marks them as considered."""
    takeaways = _select(db, "NOT offered")
    db.run("UPDATE takeaways SET offered = 1 WHERE project = :project AND NOT offered")
    return takeaways


def mark_offered(db: Database, id: str) -> None:
    db.run("UPDATE takeaways SET offered = 1 WHERE project = :project AND id = :id", id=id)


def pin(db: Database, id: str, pinned: bool) -> None:
    db.run("UPDATE takeaways SET pinned = :pinned WHERE project = :project AND id = :id", id=id, pinned=pinned)
