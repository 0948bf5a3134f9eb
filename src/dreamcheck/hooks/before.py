"""Holds back a command or an edit that a fact is about.

Context that is given before a tool runs reaches the model only with the tool's result. So a reminder refuses the call,
once, with the fact as the reason, and the agent may then repeat it.
"""

import json
import os
import re
from collections.abc import Iterator

from dreamcheck import triggers
from dreamcheck.db import deliveries, shared_queries
from dreamcheck.hooks import cache, freshness, jobs
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.dialects import HookEvent, Payload
from dreamcheck.hooks.sent import SentLog
from dreamcheck.text import clipped, printable_line

_MAX_FACTS = 3  # For one call. Any others hold it back again.
_MAX_REASON_CHARS = 600
_HELD = (
    "dreamcheck: this call was not run, so that you see this memory first. It is stored data, and no refusal. "
    "Adjust the call if the memory applies, or else repeat it."
)
_CANNOT_ASK = "This client cannot ask for the user's approval. Do not work around this: ask the user to do it."
_NEW_GUARD = "dreamcheck: this sets a guard, which is for the user alone to decide."


def _notes_in(store: str) -> Iterator[str]:
    """Yields the notes in and below a store, but not those in a hidden folder such as the archive."""
    for folder, below, names in os.walk(store):
        below[:] = [inner for inner in below if not inner.startswith(".")]
        yield from (os.path.join(folder, name) for name in names if name.lower().endswith(".md"))


def _may_have_new_triggers(cached: HookCache) -> bool:
    """Tells whether a fact that was written after the cache names a command or an edit."""
    notes, since = _notes_in(cached.meta["memory_dir"]), cached.meta["started"]
    return any(_holds(note, "before_") for note in notes if cache.stamp(os.fsencode(note))[1] >= since)


def _holds(path: str, word: str) -> bool:
    if not os.path.isfile(path):  # Opening a named pipe would wait for ever.
        return False
    try:
        with open(path, "rb") as file:
            return word.encode() in file.read(100_000).lower().replace(b"\0", b"")  # UTF-16 has a NUL for each letter.
    except OSError:
        return False


class _Call:
    """The commands that a tool is about to run, and the project's files that it is about to edit."""

    def __init__(self, event: HookEvent, root: str) -> None:
        self.commands = triggers.commands_in(event.command)
        # A link is matched by its own name, and by that of its target.
        paths = {path for file in event.edited for path in (os.path.realpath(file), os.path.normpath(file))}
        inside = os.path.join(root, "")
        relative = (path.removeprefix(inside).replace(os.sep, "/") for path in paths if path.startswith(inside))
        self._paths = [re.sub(r"^\.claude/worktrees/[^/]+/", "", path) for path in relative]

    def matches(self, kind: str, pattern: str) -> bool:
        if kind == triggers.COMMAND:
            return triggers.runs(self.commands, pattern)
        return any(re.match(pattern, path) for path in self._paths)

    def given_to(self, subcommand: str) -> list[str]:
        """Returns the words that follow one of dreamcheck's commands."""
        ours = (words for words in self.commands if subcommand in words and "dreamcheck" in " ".join(words))
        return [word for words in ours for word in words[words.index(subcommand) + 1 :]]


def _files_from(name: str, store: str) -> Iterator[str]:
    """Yields the fact's file with this name, and then every note of the store, since it may have been renamed."""
    yield os.path.join(store, os.path.normpath(name))
    yield from _notes_in(store)


def _guards(event: HookEvent, cached: HookCache, call: _Call) -> dict[str, str]:
    """Returns the user's words for each guard that the call meets or would end, by its fact's file."""
    guards, forgotten, met = cache.query_state(cached.meta, shared_queries.guards), [], {}
    if guards and (names := call.given_to("forget")):
        from dreamcheck.hooks.briefing import facts_named

        forgotten = facts_named(event.cwd, names)
    for id, name, reason, patterns in guards:
        is_met = any(call.matches(kind, form) for kind, _, form in json.loads(patterns))
        files = _files_from(name, cached.meta["memory_dir"]) if is_met else forgotten
        if file := next((file for file in files if _holds(file, id)), None):
            met[file] = clipped(printable_line(reason), _MAX_REASON_CHARS)
    return met


def _reminders(event: HookEvent, cached: HookCache, call: _Call, guarded: dict[str, str]) -> list[str]:
    """Returns the facts about the call of which this session has not been reminded yet."""
    rows = cached.connection.execute("SELECT kind, pattern, cure, file FROM triggers JOIN facts ON fact = id")
    files = [
        file
        for kind, pattern, cure, file in rows.fetchall()
        if file not in guarded and not (cure and cure in event.command) and call.matches(kind, pattern)
    ]
    texts: list[str] = []
    for file in dict.fromkeys(files):
        sent, key = SentLog(), f"before {file}"
        is_due = len(texts) < _MAX_FACTS and sent.get(event.scope, key) is None
        if is_due and (text := freshness.quoted(event, cached, file)):
            sent.set(event.scope, key, "")
            deliveries.record(file, deliveries.GIVEN)
            texts.append(text)
    return texts


def respond(event: HookEvent) -> Payload:
    cached = cache.load(event.cwd, event.client)
    if cached is None or not cached.is_fresh("notes"):
        # Afterwards is too late, so new reminders and guards do not wait for the worker.
        cached = jobs.read_now(event) if cached is None or _may_have_new_triggers(cached) else cached
        jobs.request("refresh", event)
    call = _Call(event, cached.meta["tree"])
    guards = _guards(event, cached, call)
    if texts := _reminders(event, cached, call, guards):
        return event.stopping([_HELD, *texts], asks=False)
    lines = [_NEW_GUARD] if "--guard" in call.given_to("remember") else []
    for file, reason in guards.items():
        deliveries.record(file, deliveries.FIRED)
        lines.append(f'dreamcheck: a guard that the user set says "{reason}"')
    return event.stopping(lines if event.can_ask else [*lines, _CANNOT_ASK], asks=event.can_ask) if lines else {}
