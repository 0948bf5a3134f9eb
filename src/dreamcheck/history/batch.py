"""Stores a transcript's events, filtered and redacted."""

from dreamcheck import clock
from dreamcheck.clients.base import SHELL, SUBAGENT, Event, Rewind, ToolCall, ToolResult, Turn
from dreamcheck.db import projects
from dreamcheck.db.database import Database
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.history.output import failure_lines
from dreamcheck.redact import redact

_MAX_TURN_CHARS, _MAX_INPUT_CHARS, _MAX_ERROR_CHARS = 20_000, 2_000, 1_500
_REJECTED = "The user rejected this call."
_IN_SESSION = "project = :project AND session = :session"
# A forked session copies rows with their ids, so a row that exists is kept. Those of release 0.1 are completed.
_COMPLETE = "UPDATE SET position = excluded.position, {0} = excluded.{0} WHERE position IS NULL"


def _scrub(text: str, limit: int, known: dict[str, str]) -> str:
    """Redacts and then shortens a text. In that order, the cut cannot leave half a secret."""
    text = redact(text, known)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"


def note_credentials(event: Event, known: dict[str, str]) -> None:
    """Adds the credentials in an event's words, input or error to those that are known."""
    if isinstance(event, Turn):
        redact(event.text, known)
    elif isinstance(event, ToolCall):
        redact(event.input, known)
    elif isinstance(event, ToolResult) and event.error:
        redact(event.error, known)


class EventBatch:
    """Events that are stored in one transaction, with each tool call joined to its result."""

    def __init__(self, history_filter: HistoryFilter, known: dict[str, str]) -> None:
        self._filter = history_filter
        self._known = known  # The credentials that the session has shown so far, so that their echoes go too.
        self._turns: list[tuple[str | int, ...]] = []
        self._reports: list[tuple[str | int, ...]] = []
        self._open: dict[str, tuple[str, str]] = {}
        self._results: list[tuple[ToolResult, tuple[str, str] | None, int]] = []
        self._rewinds: list[tuple[Rewind | Turn, int]] = []

    def add(self, event: Event, position: int) -> None:
        """Takes the transcript's next event. The position is any number that grows along the transcript."""
        if isinstance(event, Rewind):
            self._rewinds.append((event, position))
        elif isinstance(event, ToolCall):
            if self._filter.passes(event):
                self._open[event.id] = (event.tool, _scrub(event.input, _MAX_INPUT_CHARS, self._known))
        elif isinstance(event, ToolResult):
            if not self._filter.passes(event):
                event = event._replace(ran=False, rejected=False)
            note_credentials(event, self._known)
            self._results.append((event, self._open.pop(event.call, None), position))
        elif event.form in ("summary", "report"):
            self._add_report(event, position)
        else:
            if event.parent:
                self._rewinds.append((event, position))
            if self._filter.passes(event):
                text = _scrub(event.text, _MAX_TURN_CHARS, self._known)
                self._turns.append((*event[:4], text, event.parent, position))

    def _add_report(self, report: Turn, position: int) -> None:
        if report.text and self._filter.passes_report(report):
            self._reports.append((*report[:4], _scrub(report.text, _MAX_TURN_CHARS, self._known), position))

    def _take_open_call(self, db: Database, id: str) -> tuple[str, str] | None:
        """Removes and returns the tool and input of a call that an earlier batch read."""
        rows = db.run("SELECT tool, input FROM open_calls WHERE project = :project AND id = :id", id=id).fetchall()
        db.run("DELETE FROM open_calls WHERE project = :project AND id = :id", id=id)
        return rows[0] if rows else None

    def _kept_output(self, result: ToolResult, command: str) -> str:
        whole = result.error or result.output
        if not failure_lines(command, whole) or not self._filter.passes_output(result.at, whole):
            return ""
        whole = redact(whole, self._known)  # A secret's label may be on a line that is dropped.
        return "\n".join(failure_lines(command, whole))

    def store(self, db: Database) -> None:
        calls: list[tuple[object, ...]] = []
        for result, opened, position in self._results:
            call = opened or self._take_open_call(db, result.call)
            if not call or not (result.ran or result.rejected):
                continue
            error = (
                _REJECTED if result.rejected else result.error and _scrub(result.error, _MAX_ERROR_CHARS, self._known)
            )
            output = self._kept_output(result, call[1]) if call[0] == SHELL and result.ran else ""
            calls.append((*result[:4], *call, error, output, result.rejected, position))
            if call[0] == SUBAGENT:
                self._add_report(Turn(*result[1:4], "report", result.output), position)
        stamp = db.project, clock.now()

        def insert(table: str, rows: list[tuple[object, ...]], columns: str, otherwise: str = "NOTHING") -> None:
            db.insert(table, [stamp + row for row in rows], f"project, read_at, {columns}", otherwise)

        insert("turns", [*self._turns], "uuid, session, at, form, text, parent, position", _COMPLETE.format("parent"))
        call_columns = "id, uuid, session, at, tool, input, error, output, rejected, position"
        insert("calls", calls, call_columns, _COMPLETE.format("output"))
        insert("reports", [*self._reports], "uuid, session, at, form, text, position")
        insert("open_calls", [(id, *call) for id, call in self._open.items()], "id, tool, input")
        for rewind, position in self._rewinds:
            _withdraw(db, rewind, position)


def _withdraw(db: Database, cause: Rewind | Turn, position: int) -> None:
    """Marks the turns that a rewind, or a prompt in the place of an earlier one, takes back."""
    if isinstance(cause, Turn):
        where = "parent = :parent AND parent != '' AND uuid != :uuid AND NOT withdrawn"
        where += " AND NOT EXISTS (SELECT 1 FROM turns WHERE project = :project AND uuid = :uuid AND position < :end)"
        first = f"SELECT min(position) FROM turns WHERE {_IN_SESSION} AND position < :end AND {where}"
    elif cause.since:
        first = f"SELECT position FROM turns WHERE {_IN_SESSION} AND uuid = :since"
    else:
        # A turn counts until the rewind that withdraws it, so reading a rewind again withdraws nothing more.
        first = f"""SELECT min(position) FROM (SELECT position FROM turns WHERE {_IN_SESSION} AND position < :end
                    AND form IN ('typed', 'command', 'headless') AND (NOT withdrawn OR withdrawn >= :end)
                    ORDER BY position DESC LIMIT :prompts)"""
    if (start := db.one(first, end=position, **cause._asdict())) is None:
        return
    taken_back = f"{_IN_SESSION} AND position >= :start AND position < :end AND NOT withdrawn"
    values = {"session": cause.session, "start": start, "end": position}
    # What was already gathered from those turns is gathered again, and so dropped.
    earliest = f"SELECT min(seq) - 1 FROM turns WHERE {taken_back}"
    if (seq := db.one(earliest, **values)) is not None:
        projects.go_back(db, "gathered_turn", seq)
    db.run(f"UPDATE turns SET withdrawn = :end WHERE {taken_back}", **values)
