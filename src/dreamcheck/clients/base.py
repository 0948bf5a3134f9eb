"""What a transcript holds, in terms that are the same for every client.

Where a session runs, and which other folders belong to the same project.
"""

import json
import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from dreamcheck.git import Checkout, find_checkout

# Who spoke, and how. A `headless` prompt came without a terminal, so a program may have written it.
Form = Literal["typed", "interjected", "refusal", "command", "headless", "assistant"]

SHELL, READ, EDIT = "shell", "read", "edit"


class Turn(NamedTuple):
    uuid: str
    session: str
    at: str
    form: Form
    text: str


class ToolCall(NamedTuple):
    id: str
    tool: str  # One of the names above, or the client's own for any other tool.
    input: str  # The command, path or query.


class ToolResult(NamedTuple):
    call: str
    uuid: str
    session: str
    at: str
    error: str | None
    ran: bool = True  # False for a call that was refused or cancelled.


Event = Turn | ToolCall | ToolResult


class LoadedFile(NamedTuple):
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


def project_root(folder: Path) -> Path:
    checkout = find_checkout(folder)
    return checkout.main_root if checkout else folder


class SessionFolder(NamedTuple):
    cwd: Path
    checkout: Checkout | None

    @property
    def root(self) -> Path:
        return self.checkout.main_root if self.checkout else self.cwd

    @property
    def trees(self) -> list[Path]:
        return self.checkout.worktrees() if self.checkout else [self.cwd]

    @property
    def folders(self) -> list[Path]:
        """From the work tree's root down to here."""
        top = self.checkout.root if self.checkout else self.cwd
        return [folder for folder in (*reversed(self.cwd.parents), self.cwd) if folder.is_relative_to(top)]

    def owns(self, folder: Path) -> bool:
        """Whether a session that started in a folder, which may be gone by now, was in this project."""
        if os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            return project_root(folder.resolve()) == self.root
        return self.checkout is not None and any(folder.is_relative_to(tree) for tree in self.trees)
