"""Events on their way into the database: sieved, redacted, and each call joined with its result."""

from dreamcheck import clock
from dreamcheck.agents.events import Call, Event, Result, Turn
from dreamcheck.history.sieve import Sieve
from dreamcheck.redact import redact
from dreamcheck.state.database import Database

_KEPT_TEXT, _KEPT_INPUT, _KEPT_ERROR = 20_000, 2_000, 1_500


def _kept(text: str, limit: int) -> str:
    """Redacts before it shortens, so that the cut cannot leave half a secret."""
    text = redact(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"


class Batch:
    def __init__(self, sieve: Sieve) -> None:
        self._sieve = sieve
        self._turns: list[tuple[str, ...]] = []
        self._open: dict[str, tuple[str, str]] = {}
        self._results: list[tuple[Result, tuple[str, str] | None]] = []

    def add(self, event: Event) -> None:
        passes = self._sieve.passes(event)
        if isinstance(event, Turn):
            if passes:
                self._turns.append((*event[:4], _kept(event.text, _KEPT_TEXT)))
        elif isinstance(event, Call):
            if passes:
                self._open[event.id] = (event.tool, _kept(event.input, _KEPT_INPUT))
        else:
            if event.error or not passes:
                event = event._replace(error=event.error and _kept(event.error, _KEPT_ERROR), ran=event.ran and passes)
            self._results.append((event, self._open.pop(event.call, None)))

    def _left_open(self, db: Database, id: str) -> tuple[str, str] | None:
        """A call that an earlier batch read."""
        rows = db.run("SELECT tool, input FROM open_calls WHERE project = :project AND id = :id", id=id).fetchall()
        db.run("DELETE FROM open_calls WHERE project = :project AND id = :id", id=id)
        return rows[0] if rows else None

    def store(self, db: Database) -> None:
        # A forked session copies rows with their ids, so what is already there is passed over.
        project, now = db.project, clock.now()
        ran = [
            (project, result.call, result.uuid, result.session, result.at, *call, result.error, now)
            for result, seen in self._results
            if (call := seen or self._left_open(db, result.call)) and result.ran
        ]
        db.insert("turns", [(None, project, *turn, now) for turn in self._turns])
        db.insert("calls", [(None, *row) for row in ran])
        db.insert("open_calls", [(project, id, *call, now) for id, call in self._open.items()])
