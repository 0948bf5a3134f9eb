"""The one entry point for every event. Whatever goes wrong, it prints nothing and exits with 0."""

import json
import os
import sys
import time

from dreamcheck.db import shared_queries
from dreamcheck.hooks import cache, events, jobs
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.sent import PENDING_NOTICE, SentLog

Payload = dict[str, object]

_EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_DEFAULT_BUDGETS = {"tool_characters": 800, "session_characters": 8000}  # Until the first cache has the settings.
# Keys in the log of what was sent.
_DEFERRED = "owed"  # The session's start could not wait for its check, so the next prompt brings the result.
_REMINDER = "beacon"  # The state of the last reminder to pull.


def _text(values: object, key: str) -> str:
    value = values.get(key) if isinstance(values, dict) else None
    return value if isinstance(value, str) else ""


def _replaced_texts(tool_input: object) -> list[str]:
    """Returns the old text of each edit in a tool's input. A tool that writes a whole file or cell gives none."""
    edits = tool_input.get("edits") if isinstance(tool_input, dict) else None
    return [_text(edit, "old_string") for edit in [tool_input, *(edits if isinstance(edits, list) else [])]]


def _review_reminder(cached: HookCache, sent: SentLog) -> list[str]:
    """Returns the line on waiting proposals, if one of them has not been announced yet."""
    project = cached.meta["memory_dir"]
    ids = cache.query_state(cached.meta, shared_queries.waiting_proposal_ids)
    if set(ids) <= set((sent.get(project, "review") or "").split()):
        return []
    sent.set(project, "review", " ".join(ids))
    waiting = "1 memory proposal awaits" if len(ids) == 1 else f"{len(ids)} memory proposals await"
    return [f"dreamcheck: {waiting} review; the review skill or `dreamcheck review` shows them."]


def _pull_reminder(cached: HookCache, sent: SentLog) -> list[str]:
    """Returns the line on missing shared facts, if they have changed or a snooze has ended since it was last sent."""
    project, reminder = cached.meta["memory_dir"], cached.meta["pull_reminder"]
    if not reminder or time.time() < reminder["after"] or sent.get(project, _REMINDER) == reminder["state"]:
        return []
    sent.set(project, _REMINDER, reminder["state"])
    return [reminder["line"]] if reminder["line"] else []


def _greeting(cwd: str, scope: str, sent: SentLog, budget_name: str) -> tuple[list[str], list[str]]:
    """Returns the lines with which a session starts: those for the model, and those for the user."""
    cached = jobs.fresh_cache(cwd, "notes", "findings")
    is_complete = cached is not None and jobs.wait_for_gather(cwd, cached.settings["wait_ms"])
    if not is_complete or sent.get(scope, _DEFERRED):
        sent.set(scope, _DEFERRED, None if is_complete else "yes")
    if cached is None:
        return [], []
    reminders = [*_review_reminder(cached, sent), *_pull_reminder(cached, sent)]
    warnings = cached.texts("SELECT text FROM warnings WHERE is_loaded = 1 LIMIT 50")
    lines = [*warnings, *reminders, *events.takeaways(cached, scope.partition("/")[0])]
    lines = sent.choose(scope, lines, cached.settings[budget_name], cached.settings["session_characters"])
    if notice := sent.get(*PENDING_NOTICE):
        sent.set(*PENDING_NOTICE, None)
        return lines, [*reminders, notice]
    return lines, reminders


def _on_start_or_prompt(payload: Payload, cwd: str, scope: str) -> tuple[list[str], list[str]]:
    sent = SentLog()
    if payload.get("source") == "compact":
        sent.reset(scope)
    if payload["hook_event_name"] == "SessionStart":
        return _greeting(cwd, scope, sent, "start_characters")
    lines, messages = _greeting(cwd, scope, sent, "tool_characters") if sent.get(scope, _DEFERRED) else ([], [])
    if not lines:
        from dreamcheck.hooks import prompt

        lines = prompt.respond(cwd, _text(payload, "prompt"), _text(payload, "session_id"), sent, scope)
    return lines, messages


def _on_tool(payload: Payload, cwd: str, scope: str) -> list[str]:
    tool, tool_input = _text(payload, "tool_name"), payload.get("tool_input")
    file = _text(tool_input, "file_path") or _text(tool_input, "notebook_path")
    path = os.path.realpath(os.path.join(cwd, file))
    cached, lines = None, []
    if payload["hook_event_name"] == "PostToolUseFailure":
        if tool == "Bash" and not payload.get("is_interrupt"):
            cached = jobs.fresh_cache(cwd, "notes")
            lines = events.on_failure(cached, _text(tool_input, "command"), _text(payload, "error")) if cached else []
    elif tool == "Read" and path.endswith(".md"):
        cached = cache.load(cwd)
        lines = events.on_read(cached, cwd, path)
    elif tool in _EDIT_TOOLS and not path.endswith("MEMORY.md"):
        cached = jobs.fresh_cache(cwd, "notes")
        lines = events.on_edit(cached, path, _replaced_texts(tool_input)) if cached else []
    if cached and file.startswith(cached.meta["memory_dir"] + os.sep):
        SentLog().set(scope, file, "")  # The agent has this fact now, so no prompt need bring it.
    if not lines:
        return []
    budgets = cached.settings if cached else _DEFAULT_BUDGETS
    return SentLog().choose(scope, lines, budgets["tool_characters"], budgets["session_characters"])


def _respond(payload: Payload) -> Payload:
    event = _text(payload, "hook_event_name")
    # The payload's folder follows the agent's `cd`, while memory is that of the folder where it started.
    cwd = os.environ.get("CLAUDE_PROJECT_DIR") or _text(payload, "cwd")
    scope = f"{_text(payload, 'session_id')}/{_text(payload, 'agent_id')}"
    if not os.path.isdir(cwd):
        return {}
    lines, messages = list[str](), list[str]()
    if event in ("PreCompact", "SessionEnd"):
        jobs.request("gather", cwd)
    elif event in ("SessionStart", "UserPromptSubmit"):
        lines, messages = _on_start_or_prompt(payload, cwd, scope)
    elif event in ("PostToolUse", "PostToolUseFailure"):
        lines = _on_tool(payload, cwd, scope)
    answer: Payload = {}
    if lines:
        answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": "\n".join(lines)}
    if messages:
        answer["systemMessage"] = "\n".join(messages)
    return answer


def run() -> None:
    """Reads an event from standard input, and prints the answer if there is one."""
    try:
        payload = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        if answer := _respond(payload):
            print(json.dumps(answer), flush=True)
    except (ValueError, RecursionError, KeyboardInterrupt):
        pass  # The input is not an event.
    except Exception:  # noqa: BLE001 - a hook fails open
        from dreamcheck.errorlog import log_traceback

        log_traceback()
