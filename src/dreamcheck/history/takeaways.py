"""What a session decided, ruled out or left open. These are kept so that they outlast a compaction."""

from typing import Literal

import msgspec

from dreamcheck import clock
from dreamcheck.state.database import Database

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


def select(db: Database, where: str, **values: object) -> list[Takeaway]:
    columns = ", ".join(Takeaway.__struct_fields__)
    rows = db.run(f"SELECT {columns} FROM takeaways WHERE project = :project AND {where} ORDER BY at, rowid", **values)
    return [
        Takeaway(id, session, turn, at, kind, text, files.splitlines(), speaker, bool(pinned))
        for id, session, turn, at, kind, text, files, speaker, pinned in rows
    ]


def pin(db: Database, id: str, pinned: bool) -> None:
    db.run("UPDATE takeaways SET pinned = :pinned WHERE project = :project AND id = :id", id=id, pinned=pinned)
