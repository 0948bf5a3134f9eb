"""The commands that read the journal and the cycle log, or step back through them: `log`, `render` and `undo`."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.audit import reconcile
from dreamcheck.changes import journal, review
from dreamcheck.changes import undo as reversal
from dreamcheck.changes.external import removed_facts
from dreamcheck.changes.journal import Change
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import take_snapshot, transaction
from dreamcheck.dream import record
from dreamcheck.dream.record import Record
from dreamcheck.errors import DreamcheckError
from dreamcheck.llm import client


class Log(Struct):
    cycles: list[Record]
    changes: list[Change]
    total_cycles: int
    total_changes: int
    notices: list[str]


def log(directory: Path, limit: int) -> Log:
    """Returns the latest dreams and changes, newest first."""
    with open_workspace(directory, Mode.READ) as workspace:
        cycles = record.read_log(workspace.project)[::-1]
        changes = [change for change in journal.changes(workspace.db)[::-1] if change.status != "undo"]
        return Log(cycles[:limit], changes[:limit], len(cycles), len(changes), workspace.notices)


def external(directory: Path, limit: int) -> Log:
    """Returns the latest changes that other programs made to the store, newest first."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        take_snapshot(workspace)
        changes = journal.external(workspace.db)[::-1]
        return Log([], changes[:limit], 0, len(changes), workspace.notices)


class Spending(Struct):
    calls: list[client.ModelCall]
    total_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    unpriced_calls: int


def spending(directory: Path, limit: int) -> Spending:
    """Returns the latest calls to a model, and the totals of all calls."""
    with open_workspace(directory, Mode.READ) as workspace:
        calls = client.logged_calls(workspace.db)
    read, written = sum(call.input_tokens for call in calls), sum(call.output_tokens for call in calls)
    unpriced = sum(call.cost_usd is None and call.input_tokens > 0 for call in calls)
    return Spending(calls[:limit], len(calls), read, written, sum(call.cost_usd or 0 for call in calls), unpriced)


def cycle(directory: Path, prefix: str) -> Record:
    """Returns the record of the dream whose id starts with a prefix."""
    with open_workspace(directory, Mode.READ) as workspace:
        matching = [dream for dream in record.read_log(workspace.project) if dream.cycle_id.startswith(prefix)]
    if len(matching) != 1:
        problem = "ambiguous" if matching else "unknown"
        raise DreamcheckError(f"{problem} dream id: {prefix}; `dreamcheck log` shows the ids")
    return matching[0]


def parse_record_file(text: str, where: str) -> Record:
    """Returns the record in a file, or the last one if the file is a cycle log."""
    lines = text.strip().split("\n")
    is_log = len(lines) > 1 and lines[0].rstrip().endswith("}") and lines[-1].startswith("{")
    return record.parse_record(lines[-1] if is_log else text, where)


class Undone(Struct):
    undone: list[Change]
    notices: list[str]


def undo(directory: Path, id: str | None) -> Undone:
    """Undoes the change or dream with this id, or without one the latest."""
    with open_workspace(directory, Mode.WRITE) as workspace:
        removals = [r for r in removed_facts(workspace.db) if r.change.id.startswith(id)] if id and len(id) > 3 else []
        for removal in removals:
            with transaction(workspace) as tx:
                # This restores the fact's index line too, which a plain reversal would leave out.
                if restoring := reconcile.restore_proposal(workspace, removal):
                    review.apply(tx, replace(restoring, reason="you restored it"), journal.new_id())
                    journal.set_status(workspace.db, removal.change, "reverted")
                    return Undone([removal.change], workspace.notices)
        return Undone(reversal.undo(workspace, id), workspace.notices)
