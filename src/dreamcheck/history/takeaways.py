"""What a session decided, ruled out or left open. These are kept so that they outlast a compaction."""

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
    speaker: str  # user, agent, or model for a back end's summary
    pinned: bool = False


def add(db: Database, found: list[Takeaway]) -> None:
    rows = [
        (
            db.project,
            *msgspec.structs.astuple(one)[:6],
            "\n".join(one.files),
            one.speaker,
            one.pinned,
            False,
            clock.now(),
        )
        for one in found
    ]
    db.insert("takeaways", rows)


def _select(db: Database, where: str, **values: object) -> list[Takeaway]:
    columns = ", ".join(Takeaway.__struct_fields__)
    rows = db.run(f"SELECT {columns} FROM takeaways WHERE project = :project AND {where} ORDER BY at, rowid", **values)
    return [
        Takeaway(id, session, turn, at, kind, text, files.splitlines(), speaker, bool(pinned))
        for id, session, turn, at, kind, text, files, speaker, pinned in rows
    ]


def of_session(db: Database, session: str) -> list[Takeaway]:
    return _select(db, "session = :session", session=session)


def starting_with(db: Database, prefix: str) -> list[Takeaway]:
    return _select(db, "instr(id, :prefix) = 1", prefix=prefix)


def take_unoffered(db: Database) -> list[Takeaway]:
    """Those that have not been weighed as facts. From now on they have."""
    found = _select(db, "NOT offered")
    db.run("UPDATE takeaways SET offered = 1 WHERE project = :project AND NOT offered")
    return found


def mark_offered(db: Database, id: str) -> None:
    db.run("UPDATE takeaways SET offered = 1 WHERE project = :project AND id = :id", id=id)


def pin(db: Database, id: str, pinned: bool) -> None:
    db.run("UPDATE takeaways SET pinned = :pinned WHERE project = :project AND id = :id", id=id, pinned=pinned)
