"""Past dreams and changes."""

from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.changes import journal, writer
from dreamcheck.changes.journal import Change
from dreamcheck.dream import cycle_log
from dreamcheck.dream.record import Record
from dreamcheck.errors import DreamcheckError
from dreamcheck.models import ledger


class Log(Struct):
    cycles: list[Record]
    changes: list[Change]
    total_cycles: int
    total_changes: int
    notices: list[str]


def log(directory: Path, limit: int) -> Log:
    """The latest of each, newest first."""
    with opened(directory, "look") as context:
        cycles = cycle_log.read(context.project)[::-1]
        changes = [change for change in journal.changes(context.db)[::-1] if change.status != "undo"]
        return Log(cycles[:limit], changes[:limit], len(cycles), len(changes), context.notices)


def external(directory: Path, limit: int) -> Log:
    with opened(directory, "work") as context:
        writer.take_snapshot(context)
        changes = journal.external(context.db)[::-1]
        return Log([], changes[:limit], 0, len(changes), context.notices)


class Spending(Struct):
    calls: list[ledger.Call]
    total_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    unpriced_calls: int


def spending(directory: Path, limit: int) -> Spending:
    with opened(directory, "look") as context:
        calls = ledger.calls(context.db)
    read, written = sum(call.input_tokens for call in calls), sum(call.output_tokens for call in calls)
    unpriced = sum(call.cost_usd is None and call.input_tokens > 0 for call in calls)
    return Spending(calls[:limit], len(calls), read, written, sum(call.cost_usd or 0 for call in calls), unpriced)


def cycle(directory: Path, prefix: str) -> Record:
    with opened(directory, "look") as context:
        found = [record for record in cycle_log.read(context.project) if record.cycle_id.startswith(prefix)]
    if len(found) != 1:
        raise DreamcheckError(
            f"{prefix} {'fits several dreams' if found else 'is no dream'}; `dreamcheck log` shows the ids"
        )
    return found[0]


def record_in(text: str, where: str) -> Record:
    """The record in a file, or the last one in a log."""
    lines = text.strip().split("\n")
    is_log = len(lines) > 1 and lines[0].rstrip().endswith("}") and lines[-1].startswith("{")
    return cycle_log.parse(lines[-1] if is_log else text, where)
