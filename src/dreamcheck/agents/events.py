"""What a transcript holds, in terms that are the same for every client."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

# Who spoke, and how. A `headless` prompt came without a terminal, so a program may have written it.
Form = Literal["typed", "interjected", "refusal", "command", "headless", "assistant"]

SHELL, READ, EDIT = "shell", "read", "edit"


class Turn(NamedTuple):
    uuid: str
    session: str
    at: str
    form: Form
    text: str


class Call(NamedTuple):
    id: str
    tool: str  # One of the names above, or the client's own for any other tool.
    input: str  # The command, path or query.


class Result(NamedTuple):
    call: str
    uuid: str
    session: str
    at: str
    error: str | None
    ran: bool = True  # False for a call that was refused or cancelled.


Event = Turn | Call | Result


class Loaded(NamedTuple):
    """A file that a client puts into every session, as far as it does."""

    path: Path
    text: str
    is_cut: bool = False


class BadRow(ValueError):
    """A line that is not a transcript row."""


def loads(data: bytes) -> Any:
    """JSON, even with a stray byte or what JavaScript writes and no database takes, such as half an emoji."""
    value = json.loads(data.decode("utf-8-sig", errors="replace"), parse_constant=lambda _: None)
    if b"\\ud" in data or b"\\uD" in data:
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value
