"""The `Client` base class, and the types in which every client describes itself."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from dreamcheck.clients.entries import ConfigEntry
from dreamcheck.git import Checkout, find_checkout
from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.text import decode

SHELL, READ, EDIT, SUBAGENT = "shell", "read", "edit", "subagent"
_IMPORT = re.compile(r"(?<!\S)@(\S+\.md)\b")
_STRING_OR_COMMENT = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.S)

# Who spoke, and how. The first five are the user. `interjected` words came while the agent was at work: a queued
# message, a typed answer to its question, or a comment on an approval. A `headless` prompt came without a terminal,
# so a program may have written it. A `summary` is written at a compaction, and a `report` by another agent.
TurnForm = Literal["typed", "interjected", "refusal", "command", "headless", "assistant", "summary", "report"]


class Turn(NamedTuple):
    uuid: str
    session: str
    at: str
    form: TurnForm
    text: str
    parent: str = ""  # The row that a prompt follows. A later prompt with the same parent takes this one's place.


class ToolCall(NamedTuple):
    id: str
    tool: str  # SHELL, READ, EDIT, SUBAGENT, or the client's own name for any other tool.
    input: str  # The command, path or query.


class ToolResult(NamedTuple):
    call: str
    uuid: str
    session: str
    at: str
    error: str | None
    ran: bool = True  # False for a call that was refused or cancelled.
    rejected: bool = False  # True if it did not run because the user said no.
    output: str = ""  # What a SHELL or SUBAGENT call returned, if that is not in `error`.


class Rewind(NamedTuple):
    """The user took back the end of a session: from the turn `since` on, or else the last so many `prompts`."""

    session: str
    since: str = ""
    prompts: int = 0


Event = Turn | ToolCall | ToolResult | Rewind
Parser = Callable[[bytes], list[Event]]
NoteReader = Callable[[Path], str | None]


class BadRow(ValueError):
    """A line that is not a transcript row."""


class UnreadableTranscript(Exception):
    """A whole transcript cannot be read. The message names it, and says why."""


class LoadedFile(NamedTuple):
    """The part of a file that a client puts into every session."""

    path: Path
    text: str
    is_cut: bool = False


class SessionFolder(NamedTuple):
    """The folder in which a session runs, and the git checkout around it."""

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
        """Returns the folders from the work tree's root down to `cwd`."""
        top = self.checkout.root if self.checkout else self.cwd
        return [folder for folder in (*reversed(self.cwd.parents), self.cwd) if folder.is_relative_to(top)]

    def owns(self, folder: Path) -> bool:
        """Tells whether a session that started in a folder, which may be gone by now, was in this project."""
        if os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            return project_root(folder.resolve()) == self.root
        return self.checkout is not None and any(folder.is_relative_to(tree) for tree in self.trees)

    def started(self, header: dict[str, Any]) -> bool:
        """Tells whether a transcript's header gives a folder of this project as its `cwd`."""
        return isinstance(header.get("cwd"), str) and self.owns(Path(header["cwd"]))


class Client:
    """A coding agent. A subclass sets `name` and `title`, and overrides only what dreamcheck supports for it."""

    name: str  # On the command line, in JSON and in receipts. In capitals, it starts its environment variables.
    title: str  # In messages.
    instruction_names: tuple[str, ...] = ()  # Its general instruction files, in any folder of a repo.
    rule_patterns: tuple[str, ...] = ()  # Regexes for the paths of its other instruction files, below any folder.
    scope_key = ""  # The frontmatter key that limits a rule to certain files.
    private_notes: tuple[str, ...] = ()  # Globs from the repo's root, for notes that git often ignores.
    subagent_stores: tuple[str, ...] = ()  # Globs from the repo's root.
    skill_folders: tuple[str, ...] = ()  # Folders in the repo's root that hold `skills/`, `commands/` or `prompts/`.
    procedure_folders: tuple[str, ...] = ("skills", "commands", "prompts", "agents")  # Those of them that are checked.
    can_install = False  # Whether it has `config_entries`.
    install_notice = ""  # What the user has left to do after `install`.

    def home(self) -> Path:
        """Returns its config folder. The client counts as present if that exists."""
        return Path.home() / f".{self.name}"

    def transcripts(self, place: SessionFolder) -> list[Path]:
        """Returns the transcripts of its sessions in the project."""
        return []

    def converted_at(self, path: Path) -> float | None:
        """Returns when a transcript last changed, if `open` has to convert it. It is opened again only after that."""
        return None

    def open(self, path: Path) -> BinaryIO:
        """Returns a transcript as JSON lines, or raises OSError or UnreadableTranscript."""
        return path.open("rb", buffering=2**20)

    def own_memory(self, place: SessionFolder) -> list[Path]:
        """Returns the notes outside the repo that it writes for itself, and that may be about the project."""
        return []

    def part_about(self, place: SessionFolder, memory: Note) -> Note:
        """Returns one of those notes with the lines about other projects left blank."""
        return memory

    def parser(self, path: Path) -> Parser:
        """Returns a function that turns one line of this transcript into events, or raises BadRow."""
        return lambda line: []

    def loaded(self, place: SessionFolder, read: NoteReader) -> list[LoadedFile] | None:
        """Returns what it loads into every session, or None to stay out of the other clients that `status` lists."""
        return None

    def hook_command(self, command: list[str]) -> list[str]:
        return [*command, "hook", "--client", self.name]

    def config_entries(self, command: list[str]) -> list[ConfigEntry]:
        """Returns what `install` adds to its files, given the command line that runs dreamcheck."""
        return []


def project_root(folder: Path) -> Path:
    return SessionFolder(folder, find_checkout(folder)).root


def rule_globs(rule: Note, key: str) -> list[str]:
    """Returns the globs under a frontmatter key, which holds a list or a string such as "docs/**, *.{ts,tsx}"."""
    value = rule.frontmatter.fields.get(key)
    items = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip() not in ("", "**")]


def load_row(data: bytes) -> Any:
    """Parses JSON that a client wrote. It replaces what no database takes: a stray byte, NaN or half an emoji."""
    value = json.loads(data.decode("utf-8-sig", errors="replace"), parse_constant=lambda _: None)
    if b"\\ud" in data or b"\\uD" in data:
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def row_parser(read_events: Callable[[Any], Iterable[Event]]) -> Parser:
    """Returns a parser for JSON lines. `read_events` may index a row freely, since any other shape raises BadRow."""

    def parse(line: bytes) -> list[Event]:
        try:
            return list(read_events(load_row(line)))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise BadRow from error

    return parse


def blank_comments(text: str) -> str:
    """Puts spaces in place of the comments in JSON text, so that all else keeps its position."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)


def read_object(path: Path, *keys: str) -> dict[str, Any]:
    """Returns the object at these keys of a JSON file, or of a .jsonl file's first row. On any fault it is empty."""
    try:
        with path.open("rb") as file:
            data = file.readline(2**22) if path.suffix == ".jsonl" else file.read(2**24)
        try:
            value = load_row(data)
        except ValueError:  # Settings may have comments, a comma after the last item, or another encoding.
            value = load_row(re.sub(r",(?=\s*[\]}])", "", blank_comments(decode(data))).encode())
        for key in keys:
            value = value[key]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def outcome(id: str, session: str, at: str, output: str, has_failed: bool, ran: bool = True) -> ToolResult:
    """Returns the result of the call with this id."""
    return ToolResult(id, id, session, at, output if has_failed else None, ran, output="" if has_failed else output)


def rejection(id: str, session: str, at: str, words: str = "") -> Iterator[Event]:
    """Yields the events for a call to which the user said no, perhaps with words of their own."""
    yield ToolResult(id, id, session, at, None, ran=False, rejected=True)
    if words.strip():
        yield Turn(id, session, at, "refusal", words.strip())


def read_files(paths: Iterable[Path], read: NoteReader) -> list[LoadedFile]:
    return [LoadedFile(path, text) for path in paths if (text := read(path))]


def read_with_imports(paths: list[Path], read: NoteReader) -> list[LoadedFile]:
    """Returns these files, and then those that they import, as with "@./docs/style.md"."""
    files, pending = [], list(paths)
    for path in pending:
        if text := read(path):
            files.append(LoadedFile(path, text))
            for name in _IMPORT.findall(markdown.without_code(text)):
                imported = Path(os.path.normpath(path.parent / name))
                if imported not in pending:
                    pending.append(imported)
    return files
