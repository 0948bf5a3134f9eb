"""The one entry point for every event. Whatever goes wrong with one, it prints nothing and exits with 0."""

import json
import os
import sys
import time

from dreamcheck.db import deliveries, shared_queries
from dreamcheck.hooks import cache, events, freshness, jobs
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.dialects import CLIENTS, HookEvent, Payload
from dreamcheck.hooks.sent import PENDING_NOTICE, SentLog

_DEFAULT_BUDGETS = {"tool_characters": 800, "session_characters": 8000}  # Until the first cache has the settings.
_DEFERRED = "owed"  # The key for the time of a session's start, if a later event has to bring its check's result.


def _review_reminder(cached: HookCache, sent: SentLog) -> list[str]:
    """Returns the line on waiting proposals, if one of them has not been announced yet."""
    project = cached.meta["memory_dir"]
    ids = cache.query_state(cached.meta, shared_queries.waiting_proposal_ids, cached.meta["fleet"])
    if set(ids) <= set((sent.get(project, "review") or "").split()):
        return []
    sent.set(project, "review", " ".join(ids))
    waiting = "1 memory proposal awaits" if len(ids) == 1 else f"{len(ids)} memory proposals await"
    return [f"dreamcheck: {waiting} review; the review skill or `dreamcheck review` shows them."]


def _shared_reminders(cached: HookCache, sent: SentLog) -> list[str]:
    """Returns the lines on the global store that have changed, or whose snooze has ended, since they were last sent."""
    project, lines = cached.meta["memory_dir"], []
    for key, (line, state, after) in cached.meta["reminders"].items():
        if time.time() >= after and sent.get(project, key) != state:
            sent.set(project, key, state)
            lines += [line] if line else []
    return lines


def _greeting(event: HookEvent, sent: SentLog, since: int) -> tuple[list[str], list[str]]:
    """Returns the lines with which a session starts, for the model and for the user, once its check is ready."""

    def is_ready(cached: HookCache) -> bool:
        return cached.meta["is_checked"] and (cached.meta["started"] > since or cached.is_fresh("notes", "findings"))

    cached = cache.load(event.cwd, event.client)
    if cached is None or not is_ready(cached):
        cached = jobs.fresh_cache(event, "notes", "findings")
        if cached is None or not is_ready(cached):
            sent.set(event.scope, _DEFERRED, str(since))
            return [], []
    is_complete = jobs.wait_for_gather(event, 0 if event.name.startswith("PostTool") else cached.settings["wait_ms"])
    if not is_complete or sent.get(event.scope, _DEFERRED):
        sent.set(event.scope, _DEFERRED, None if is_complete else str(since))
    reminders = [*_review_reminder(cached, sent), *_shared_reminders(cached, sent)]
    warnings = cached.texts("SELECT text FROM warnings WHERE is_loaded = 1 LIMIT 50")
    lines = [*warnings, *reminders, *events.takeaways(cached, event.session)]
    lines = sent.choose(event.scope, lines, cached.settings["start_characters"], cached.settings["session_characters"])
    if notice := sent.get(*PENDING_NOTICE):
        sent.set(*PENDING_NOTICE, None)
        return lines, [*reminders, notice]
    return lines, reminders


def _on_start(event: HookEvent, sent: SentLog) -> Payload:
    if event.source == "compact":
        sent.reset(event.scope)
    lines, messages = _greeting(event, sent, time.time_ns())
    if event.client != "claude":  # Only Claude Code loads the index itself.
        cached = cache.load(event.cwd, event.client)
        lines = [*(cached if cached and cached.is_fresh("notes") else jobs.read_now(event)).meta["index"], *lines]
    return event.telling(lines, messages)


def _on_tool(event: HookEvent, sent: SentLog) -> list[str]:
    read = [path for path in event.read if path.lower().endswith(".md")]
    edited = [path for path in event.edited if not path.endswith("MEMORY.md")]
    if not (read or edited or event.has_failed or event.output):
        return []
    cached = jobs.fresh_cache(event, "notes")
    facts: dict[str, str] = {}  # The file of each fact that is given, by its line.
    if cached:
        facts = events.on_failure(event, cached) | events.on_edit(event, cached, edited)
        for path in (*read, *edited):
            if path.startswith(cached.meta["memory_dir"] + os.sep):
                sent.set(event.scope, path, "")  # The agent has this fact now, so no prompt need bring it.
    warnings = [line for path in read for line in events.on_read(event, cached, os.path.realpath(path))]
    budgets = cached.settings if cached else _DEFAULT_BUDGETS
    lines = sent.choose(event.scope, [*warnings, *facts], budgets["tool_characters"], budgets["session_characters"])
    for line in facts.keys() & lines:
        deliveries.record(facts[line], deliveries.GIVEN)
    return lines


def _respond(event: HookEvent) -> Payload:
    if not os.path.isdir(event.cwd):
        return {}
    if event.name in ("PreCompact", "SessionEnd"):
        jobs.request("gather", event)
    elif event.name == "SessionStart":
        return _on_start(event, SentLog())
    elif event.name == "PreToolUse" and (event.command or event.edited):
        from dreamcheck.hooks import before

        return before.respond(event)
    elif event.name in ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure"):
        sent = SentLog()
        since = sent.get(event.scope, _DEFERRED) or ""
        lines, messages = _greeting(event, sent, int(since)) if since.isdigit() else ([], [])
        lines += freshness.awaited_warnings(event, sent)
        if event.name != "UserPromptSubmit":
            return event.telling([*lines, *_on_tool(event, sent)], messages)
        from dreamcheck.hooks import prompt

        return event.telling([*lines, *prompt.respond(event, sent)], messages)
    return {}


def run(options: list[str]) -> None:
    """Reads an event from standard input, and prints the answer if there is one."""
    option, _, client = "=".join(options or ["--client=claude"]).partition("=")
    if option != "--client" or client not in CLIENTS:
        # This exits with 1, since the usual 2 would make a client block the prompt or the tool.
        sys.exit(f"dreamcheck: `hook` takes only --client, with one of {', '.join(CLIENTS)}")
    try:
        payload = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        if isinstance(payload, dict) and (answer := _respond(HookEvent(client, payload))):
            print(json.dumps(answer), flush=True)
    except (ValueError, RecursionError, KeyboardInterrupt):
        pass  # The input is not an event.
    except Exception:  # noqa: BLE001 - a hook fails open
        from dreamcheck.errorlog import log_traceback

        log_traceback()
