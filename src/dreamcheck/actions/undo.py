"""Reversing a change."""

from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.changes import undo as reversal
from dreamcheck.changes.journal import Change


class Undone(Struct):
    undone: list[Change]
    notices: list[str]


def undo(directory: Path, id: str | None) -> Undone:
    with opened(directory, "work") as context:
        return Undone(reversal.undo(context, id), context.notices)
