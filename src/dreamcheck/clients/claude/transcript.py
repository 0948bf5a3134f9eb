"""Turns Claude Code's transcript rows into events. Only what the human wrote becomes their turn."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from dreamcheck.clients.base import EDIT, READ, SHELL, BadRow, Event, ToolCall, ToolResult, Turn, TurnForm, load_row


class _Input(Struct):
    command: Any = None
    file_path: Any = None
    notebook_path: Any = None
    url: Any = None
    pattern: Any = None
    query: Any = None


class _Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: _Input | str | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw(b'""')  # This is most of a transcript, so it is decoded only for a failure.


class _Message(Struct):
    content: str | list[_Block] = ""


class _Origin(Struct):
    kind: str = ""


class _Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: str | list[_Block] = ""
    command_mode: str = "prompt"
    origin: _Origin | None = None
    is_meta: bool = False


class _Location(Struct):
    cwd: Any = None


class _Row(Struct, rename="camel"):
    type: str = ""
    uuid: str = ""
    session_id: str = ""
    timestamp: str = ""
    message: _Message | None = None
    attachment: _Attachment | None = None
    origin: _Origin | None = None
    prompt_source: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    plan_content: str | None = None
    user_feedback: str | None = None
    tool_denial_kind: str | None = None


_ROW = msgspec.json.Decoder(_Row)
_CONVERSATION = ("user", "assistant", "attachment")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_TOOLS = {"Bash": SHELL, "PowerShell": SHELL, "Read": READ} | dict.fromkeys(_EDIT_TOOLS, EDIT)

# Text that the client writes in the user's role. Older versions do not mark it, so its first words identify it.
_CLIENT_TEXT = re.compile(
    r"<(?:local-command-|bash-|task-notification|teammate-message|user-prompt-submit-hook|command-name)"
    r"|\[Request interrupted|Operation stopped by hook|\w+ hook (?:feedback|error)|Implement the following plan:"
    r"|This session is being continued from|Caveat: The messages below|Base directory for this skill"
)
_NOT_TYPED = re.compile(r"<(pasted_content|system-reminder|ide_\w+)\b[^<>]*>.*?(?:</\1\b[^<>]*>|\Z)", re.S)
_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.S)
_REFUSAL = "The user doesn't want to proceed"
_REASON = re.compile(r"the user said:\n(.*?)(?:\n\nNote: The user's next message.*)?\Z", re.S)


def folder_of(line: bytes) -> str | None:
    """Returns the working folder that a row records."""
    try:
        cwd = msgspec.json.decode(line, type=_Location).cwd
    except (ValueError, RecursionError):
        return None
    return cwd if isinstance(cwd, str) else None


def _decode(line: bytes) -> _Row | None:
    try:
        return _ROW.decode(line)
    except (ValueError, RecursionError):
        pass  # The row may only need cleaning, or be of a type whose fields have other shapes.
    try:
        row = load_row(line)
        if isinstance(row, dict) and row.get("type") not in _CONVERSATION:
            return None
        return _ROW.decode(json.dumps(row))
    except (ValueError, RecursionError) as error:
        raise BadRow from error


def _text(content: str | list[_Block]) -> str:
    return content if isinstance(content, str) else "\n".join(b.text for b in content if b.type == "text")


def parse(line: bytes) -> list[Event]:
    row = _decode(line)
    if row is None or row.type not in _CONVERSATION or not row.uuid:
        return []
    if row.type == "attachment":
        return list(_interjection(row))
    if row.message is None:
        raise BadRow
    content = row.message.content
    blocks = [] if isinstance(content, str) else content
    if len(blocks) == 1:  # Nearly every row is one tool call or result, so those get a short cut.
        only = blocks[0]
        if only.type == "tool_use" and row.type == "assistant":
            return [_call(only)]
        if only.type == "tool_result" and not only.is_error:
            return [ToolResult(only.tool_use_id, row.uuid, row.session_id, row.timestamp, None)]
    if row.type == "assistant":
        reply = "" if row.is_api_error_message else _text(content)
        return [*_turn(row, "assistant", reply), *(_call(block) for block in blocks if block.type == "tool_use")]
    if results := [block for block in blocks if block.type == "tool_result"]:
        return [event for block in results for event in _result(row, block)]
    return list(_prompt(row, _text(content)))


def _turn(row: _Row, form: TurnForm, text: str) -> Iterator[Turn]:
    text = _NOT_TYPED.sub("", text).strip()
    if text and not row.is_sidechain and not _CLIENT_TEXT.match(text):
        yield Turn(row.uuid, row.session_id, row.timestamp, form, text)


def _by_human(origin: _Origin | None) -> bool:
    return origin is None or origin.kind == "human"


def _prompt(row: _Row, text: str) -> Iterator[Turn]:
    if row.is_meta or row.is_compact_summary or row.plan_content or not _by_human(row.origin):
        return
    if text.startswith("<command-message>") or (row.origin and text.startswith("<command-name>")):
        if arguments := _ARGUMENTS.search(text):
            yield from _turn(row, "command", arguments[1])
    else:
        yield from _turn(row, "headless" if row.prompt_source == "sdk" and not row.origin else "typed", text)


def _interjection(row: _Row) -> Iterator[Turn]:
    item = row.attachment
    if item is None or item.is_meta or not _by_human(item.origin):
        return
    if item.type == "queued_command" and item.command_mode == "prompt":
        yield from _turn(row, "interjected", _text(item.prompt))


def _call(block: _Block) -> ToolCall:
    args = msgspec.structs.astuple(block.input) if isinstance(block.input, _Input) else ()
    return ToolCall(block.id, _TOOLS.get(block.name, block.name), next((v for v in args if isinstance(v, str)), ""))


def _result(row: _Row, block: _Block) -> Iterator[Event]:
    error, ran = None, True
    if block.is_error:
        try:
            error = _text(msgspec.json.decode(block.content, type=str | list[_Block]))
        except ValueError:
            error = ""
        refused = bool(row.tool_denial_kind or row.user_feedback) or error.startswith(_REFUSAL)
        ran = not refused and "Sibling tool call errored" not in error and not error.startswith("[Request interrupted")
        # A failing command's output starts with its exit code, so it cannot pass for a refusal.
        reason = _REASON.search(error) if error.startswith(_REFUSAL) else None
        yield from _turn(row, "refusal", row.user_feedback or (reason[1] if reason else ""))
        error = re.sub(r"</?tool_use_error>", "", error)
    yield ToolResult(block.tool_use_id, row.uuid, row.session_id, row.timestamp, error, ran)
