"""One entry point for every event. Whatever goes wrong, it prints nothing and exits with 0."""

import json
import os
import sys
import time

from dreamcheck.hooks import cache, events, jobs
from dreamcheck.hooks.cache import Cache
from dreamcheck.hooks.sent import SentLog

Payload = dict[str, object]

_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_OWED = "owed"  # The start of the session could not wait for its check.


def _text(values: object, key: str) -> str:
    value = values.get(key) if isinstance(values, dict) else None
    return value if isinstance(value, str) else ""


def _review_line(known: Cache, told: SentLog) -> list[str]:
    """Said once, and again only when something new waits."""
    project, ids = known.about["memory_dir"], cache.waiting(known)
    if set(ids) <= set((told.get(project, "review") or "").split()):
        return []
    told.set(project, "review", " ".join(ids))
    return [
        f"dreamcheck: {len(ids)} memory proposal{'s await' if len(ids) > 1 else ' awaits'} review; the review"
        " skill or `dreamcheck review` shows them."
    ]


def _beacon(known: Cache, told: SentLog) -> list[str]:
    """Said once, and again only when more is behind or a snooze has ended."""
    project, beacon = known.about["memory_dir"], known.about.get("beacon")
    if not beacon or time.time() < beacon["after"] or told.get(project, "beacon") == beacon["state"]:
        return []
    told.set(project, "beacon", beacon["state"])
    return [beacon["line"]] if beacon["line"] else []


def _greeting(cwd: str, session: str, told: SentLog, room: str) -> tuple[list[str], list[str]]:
    """For the model, and for the user."""
    known = events.current(cwd, "notes", "code")
    is_whole = known is not None and events.is_captured(known, cwd)
    if not is_whole or told.get(session, _OWED):
        told.set(session, _OWED, None if is_whole else "yes")
    if known is None:
        return [], []
    review, budgets = [*_review_line(known, told), *_beacon(known, told)], known.about["hooks"]
    lines = told.choose(
        session,
        [*events.stale_loaded_notes(known), *review, *events.lines(known, session.partition("/")[0])],
        budgets[room],
        budgets["session_characters"],
    )
    if mail := told.get("user", "mail"):
        told.set("user", "mail", None)
    return lines, [*review, *filter(None, [mail])]


def _about_tool(payload: Payload, cwd: str) -> tuple[Cache | None, list[str]]:
    tool, given = _text(payload, "tool_name"), payload.get("tool_input")
    path = os.path.realpath(os.path.join(cwd, _text(given, "file_path") or _text(given, "notebook_path")))
    if payload["hook_event_name"] == "PostToolUseFailure":
        known = events.current(cwd, "notes") if tool == "Bash" and not payload.get("is_interrupt") else None
        return known, events.on_failure(known, _text(given, "command"), _text(payload, "error")) if known else []
    if tool == "Read" and path.endswith(".md"):
        known = cache.load(cwd)
        return known, events.on_read(known, cwd, path)
    known = events.current(cwd, "notes") if tool in _EDITS and not path.endswith("MEMORY.md") else None
    return known, events.on_edit(known, path, _text(given, "old_string")) if known else []


def _respond(payload: Payload) -> Payload:
    event = _text(payload, "hook_event_name")
    # The payload's folder follows the agent's `cd`, while memory is that of the folder where it started.
    cwd = os.environ.get("CLAUDE_PROJECT_DIR") or _text(payload, "cwd")
    session = f"{_text(payload, 'session_id')}/{_text(payload, 'agent_id')}"
    lines, messages = list[str](), list[str]()
    if not os.path.isdir(cwd):
        return {}
    if event in ("PreCompact", "SessionEnd"):
        jobs.request("gather", cwd)
    elif event in ("SessionStart", "UserPromptSubmit"):
        told = SentLog()
        if payload.get("source") == "compact":
            told.start_over(session)
        if event == "SessionStart":
            lines, messages = _greeting(cwd, session, told, "start_characters")
        elif told.get(session, _OWED):
            lines, messages = _greeting(cwd, session, told, "tool_characters")
        if event == "UserPromptSubmit" and not lines:
            from dreamcheck.hooks import prompt

            lines = prompt.respond(cwd, _text(payload, "prompt"), _text(payload, "session_id"), told, session)
    elif event in ("PostToolUse", "PostToolUseFailure"):
        known, lines = _about_tool(payload, cwd)
        file = _text(payload.get("tool_input"), "file_path")
        if known and event == "PostToolUse" and file.startswith(known.about["memory_dir"] + os.sep):
            SentLog().set(session, file, "")  # The agent has this fact now, so no prompt need bring it.
        budgets = known.about["hooks"] if known else {"tool_characters": 800, "session_characters": 8000}
        lines = lines and SentLog().choose(session, lines, budgets["tool_characters"], budgets["session_characters"])
    context = {"hookEventName": event, "additionalContext": "\n".join(lines)}
    answer: Payload = {"hookSpecificOutput": lines and context, "systemMessage": "\n".join(messages)}
    return {key: value for key, value in answer.items() if value}


def run() -> None:
    try:
        payload = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        if isinstance(payload, dict) and (answer := _respond(payload)):
            print(json.dumps(answer), flush=True)
    except (ValueError, RecursionError, KeyboardInterrupt):
        pass  # Not a payload.
    except Exception:  # noqa: BLE001 - a hook fails open
        from dreamcheck.errorlog import log_traceback

        log_traceback()
