"""Bringing the stored signals up to date with history."""

from msgspec.structs import replace

from dreamcheck.agents.events import Turn
from dreamcheck.changes.context import Context
from dreamcheck.gather import failures, ranking, rules, signals
from dreamcheck.gather.signals import Signal
from dreamcheck.history import queries, reading
from dreamcheck.notes.textfile import digest
from dreamcheck.state import projects

RULE_BONUS = 10


def _of_turn(turn: Turn) -> Signal:
    signal = Signal(
        id=digest(turn.uuid, length=10),
        source="human",
        text=turn.text,
        session_id=turn.session,
        turn=turn.uuid,
        at=turn.at,
        score=ranking.score(turn),
    )
    return replace(signal, score=signal.score + RULE_BONUS) if rules.candidates(signal) else signal


def collect(context: Context, commits: list[Signal]) -> None:
    db = context.db
    reading.catch_up(context.project, db)
    with db.transaction():
        last_turn, last_call = projects.position(db, "gathered_turn"), projects.position(db, "gathered_call")
        for seq, turn in queries.human_turns(db, last_turn):
            last_turn = seq
            if ranking.is_acknowledgement(turn.text):
                continue
            signals.add(db, _of_turn(turn))
        for failure in queries.failures(db, last_call):
            signals.add(db, failures.signal(failure, queries.calls_after(db, failure, failures.LOOK_AHEAD)))
        for signal in commits:
            signals.add(db, signal)
        projects.advance(db, "gathered_turn", last_turn)
        projects.advance(db, "gathered_call", queries.last_call(db))
