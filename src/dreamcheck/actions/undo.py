"""Reversing a change."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, journal, writer
from dreamcheck.changes import undo as reversal
from dreamcheck.changes.journal import Change
from dreamcheck.curate import removals


class Undone(Struct):
    undone: list[Change]
    notices: list[str]


def undo(directory: Path, id: str | None) -> Undone:
    with opened(directory, "work") as context:
        named = [c for c in journal.external(context.db) if c.id.startswith(id)] if id and len(id) > 3 else []
        for change in named:
            with writer.locked(context):
                if change.status == "external" and (restoring := removals.restoring(context, change)):
                    # With its index line, which a plain reversal would leave out.
                    decisions.apply(context, replace(restoring, reason="you restored it"), journal.new_id())
                    journal.set_status(context.db, change, "reverted")
                    return Undone([change], context.notices)
        return Undone(reversal.undo(context, id), context.notices)
