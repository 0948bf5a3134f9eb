"""Turns Claude Code's transcript rows into events. Only what the human wrote becomes their turn."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from dreamcheck.clients.base import (
    EDIT,
    READ,
    SHELL,
    SUBAGENT,
    BadRow,
    Event,
    ToolCall,
    ToolResult,
    Turn,
    TurnForm,
    load_row,
)
from dreamcheck.text import digest


class _Input(Struct, gc=False):
    command: Any = None
    file_path: Any = None
    notebook_path: Any = None
    url: Any = None
    pattern: Any = None
    query: Any = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: _Input | str | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw(b'""')  # This is most of a transcript, so it is decoded only where it is needed.


class _Message(Struct, gc=False):
    content: str | list[_Block] = ""


class _Origin(Struct):
    kind: str = ""


class _Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: str | list[_Block] = ""
    command_mode: str = "prompt"
    origin: _Origin | None = None
    is_meta: bool = False


class Start(Struct, rename="camel"):
    """Where a session started."""

    cwd: str
    git_branch: str | None = None


class _Option(Struct):
    label: str = ""


class _Question(Struct):
    options: list[_Option] = []


class _Answers(Struct):
    questions: list[_Question] = []
    answers: dict[str, str] = {}


class _Row(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str = ""
    parent_uuid: str | UnsetType | None = UNSET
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
    tool_use_result: Raw = Raw(b"{}")
    operation: str = ""  # This and `content` are those of a `queue-operation`.
    content: Any = None


_ROW = msgspec.json.Decoder(_Row)
_CONTENT = msgspec.json.Decoder(str | list[_Block])
_CONVERSATION = ("user", "assistant", "attachment")
_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_TOOLS = {"Bash": SHELL, "PowerShell": SHELL, "Read": READ, "Task": SUBAGENT, "Agent": SUBAGENT}
_TOOLS |= dict.fromkeys(_EDIT_TOOLS, EDIT)
_QUESTION_TOOL = "AskUserQuestion"

# Text that the client writes in the user's role. Older versions do not mark it, so its first words identify it.
_CLIENT_TEXT = re.compile(
    r"<(?:local-command-|bash-|task-notification|teammate-message|user-prompt-submit-hook|command-name)"
    r"|\[Request interrupted|Operation stopped by hook|\w+ hook (?:feedback|error)|Implement the following plan:"
    r"|Another Claude session sent a message:|Caveat: The messages below|Base directory for this skill|Tool loaded\.$"
    r"|The user wants to clarify these questions"
)
# What another agent wrote, in the user's role: a message, or the result of a task in the background.
_REPORT = re.compile(
    r"(?:Another Claude session sent a message:|<teammate-message\b[^<>]*>|<task-notification>.*?<result>)"
    r"(.*?)(?:</teammate-message>|</result>|\Z)",
    re.S,
)
_SUMMARY = "This session is being continued from"
_NOT_TYPED = re.compile(r"<(pasted_content|system[-_]\w+|ide_\w+)\b[^<>]*>.*?(?:</\1\b[^<>]*>|\Z)", re.S)
_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.S)
_REFUSAL = "The user doesn't want to proceed"
_REASON = re.compile(r"the user said:\n(.*?)(?:\n\nNote: The user's next message.*)?\Z", re.S)


def start_of(line: bytes) -> Start | None:
    """Returns the working folder and branch that a row records."""
    try:
        start = msgspec.json.decode(line, type=Start)
    except (ValueError, RecursionError):
        return None
    return start if start.cwd else None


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


class Reader:
    """Parses one transcript's lines, in order."""

    def __init__(self) -> None:
        self._unused_results: set[str] = set()  # The open calls whose output need not be decoded.
        self._queue: list[_Row] = []
        self._delivered: list[_Row] = []

    def parse(self, line: bytes) -> list[Event]:
        row = _decode(line)
        if row and row.type == "queue-operation":
            self._follow_queue(row)
        if row is None or row.type not in _CONVERSATION or not row.uuid:
            return []
        if row.type == "attachment":
            if row.attachment and row.attachment.type == "queued_command":
                self._delivered.clear()  # This client writes such messages out, with who sent them.
            return list(_interjection(row))
        if row.message is None:
            raise BadRow
        content = row.message.content
        blocks = [] if isinstance(content, str) else content
        if row.type == "assistant":
            events = self._take_delivered() if self._delivered else []
            if not row.is_api_error_message and (reply := _text(content)):
                events += _turn(row, "assistant", reply)
            return events + [self._call(block) for block in blocks if block.type == "tool_use"]
        if results := [block for block in blocks if block.type == "tool_result"]:
            events = [event for block in results for event in self._result(row, block)]
            if len(blocks) > len(results) and not row.is_meta:  # A comment that was given with an approval.
                events += _turn(row, "interjected", _text(content))
            return events
        return list(_prompt(row, _text(content)))

    def _follow_queue(self, row: _Row) -> None:
        """Older clients record a message that was typed in mid-turn only as it enters and leaves their queue."""
        if row.operation == "enqueue":
            self._queue.append(row)
        elif row.operation == "popAll":  # The user took them back into the editor.
            self._queue.clear()
        elif self._queue:
            left = self._queue.pop(0)
            if row.operation == "remove" and row.content is None:  # After `dequeue`, it is the next prompt.
                self._delivered.append(msgspec.structs.replace(left, timestamp=row.timestamp))

    def _take_delivered(self) -> list[Event]:
        events: list[Event] = []
        for row in self._delivered:
            if isinstance(row.content, str) and not row.content.startswith(("/", "<", "{")):
                row.uuid = f"queued-{digest(row.timestamp, row.content)}"
                events += _turn(row, "interjected", row.content)
        self._delivered.clear()
        return events

    def _call(self, block: _Block) -> ToolCall:
        tool = _TOOLS.get(block.name, block.name)
        if tool not in (SHELL, SUBAGENT, _QUESTION_TOOL):
            self._unused_results.add(block.id)
        args = msgspec.structs.astuple(block.input) if isinstance(block.input, _Input) else ()
        return ToolCall(block.id, tool, next((value for value in args if isinstance(value, str)), ""))

    def _result(self, row: _Row, block: _Block) -> list[Event]:
        place = block.tool_use_id, row.uuid, row.session_id, row.timestamp
        is_unused = block.tool_use_id in self._unused_results
        self._unused_results.discard(block.tool_use_id)
        if is_unused and not block.is_error:
            return [ToolResult(*place, None)]
        try:
            text = _text(_CONTENT.decode(block.content))
        except ValueError:
            text = ""
        if not block.is_error:
            answers = _typed_answers(row) if '"="' in text[:2000] else ""
            return [ToolResult(*place, None, output=text), *_turn(row, "interjected", answers)]
        # A failing command's output starts with its exit code, so it cannot pass for a refusal.
        is_refusal = text.startswith(_REFUSAL)
        rejected = is_refusal or bool(row.user_feedback) or row.tool_denial_kind == "user-rejected"
        stopped = row.tool_denial_kind or "Sibling tool call errored" in text or text.startswith("[Request interrupted")
        reason = _REASON.search(text) if is_refusal else None
        result = ToolResult(*place, re.sub(r"</?tool_use_error>", "", text), not (rejected or stopped), rejected)
        # The words come first, since a marker in them also keeps the call out of history.
        return [*_turn(row, "refusal", row.user_feedback or (reason[1] if reason else "")), result]


def _typed_answers(row: _Row) -> str:
    """Returns what the user typed in answer to the agent's questions. An option's label is the agent's wording."""
    try:
        asked = msgspec.json.decode(row.tool_use_result, type=_Answers)
    except ValueError:
        return ""
    labels = sorted((option.label for question in asked.questions for option in question.options), key=len)
    chosen = rf"(?:^|, )(?:{'|'.join(map(re.escape, reversed(labels)))})(?=, |$)"
    return "\n".join(filter(None, (re.sub(rf"^(?:{chosen})+(?:, )?", "", answer) for answer in asked.answers.values())))


def _turn(row: _Row, form: TurnForm, text: str) -> Iterator[Turn]:
    text = _NOT_TYPED.sub("", text).strip()
    if text and not row.is_sidechain and not _CLIENT_TEXT.match(text):
        is_prompt = form in ("typed", "command") and row.parent_uuid is not UNSET
        parent = str(row.parent_uuid or row.session_id) if is_prompt else ""
        yield Turn(row.uuid, row.session_id, row.timestamp, form, text, parent)


def _by_human(origin: _Origin | None) -> bool:
    return origin is None or origin.kind == "human"


def _prompt(row: _Row, text: str) -> Iterator[Turn]:
    if row.is_compact_summary or text.startswith(_SUMMARY):
        yield from _turn(row, "summary", text)
    elif report := _REPORT.match(text):
        yield from _turn(row, "report", report[1])
    elif row.is_meta or row.plan_content or not _by_human(row.origin):
        return
    elif text.startswith("<command-message>") or (row.origin and text.startswith("<command-name>")):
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
