"""Says what has happened to a fact's code since the cache checked it, from the files that it rests on alone."""

import json
import os
import time

from dreamcheck import system
from dreamcheck.hooks import cache, jobs
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.dialects import HookEvent
from dreamcheck.hooks.sent import SentLog
from dreamcheck.text import first_few, printable_line

_MAX_FILE_BYTES = 5_000_000
# An agent at work changes code all the time, so checks are spaced out by this many seconds.
_AFTER_CHANGE_S, _AFTER_LOSS_S = 300, 60
_AWAITED = "awaited"  # The key for the notes whose check a session has yet to hear of.


class Drift:
    """The changes to the files that one note rests on."""

    def __init__(self, cached: HookCache, note: str) -> None:
        rows = cached.connection.execute("SELECT stamp, basis FROM notes WHERE file = ?", (note,)).fetchall()
        stamp, basis = rows[0] if rows else (None, "[]")
        # A note that was removed while the worker read it has the stamp of a missing file.
        self.is_same_note = os.path.exists(note) and stamp == cache.stamp(os.fsencode(note))[0]
        self.is_checked = self.is_same_note and cached.meta["is_checked"] and cached.has_judgments()
        self.changed: list[str] = []
        self.losses: list[str] = []  # Signs that it is now false.
        for name, was, words in json.loads(basis):
            path = os.path.join(cached.meta["tree"], name)
            if cache.stamp(os.fsencode(path))[0] == was:
                continue
            self.changed.append(name)
            if not system.exists_as_spelled(cached.meta["tree"], name):
                self.losses.append(f"{name} is gone")
            elif os.path.isfile(path) and (lost := _missing_words(path, words)):
                self.losses.append(f"{name} no longer has {first_few(lost, 2)}")

    @property
    def remark(self) -> str:
        """Returns what to say after the note's name, or "" if nothing has changed."""
        if self.losses:
            return printable_line(f"may be out of date: {first_few(self.losses, 2)}.")
        if self.changed:
            return printable_line(f"was last checked before a change to {first_few(self.changed, 2)}.")
        return "" if self.is_checked else "has not been checked yet."


def _missing_words(path: str, words: list[str]) -> list[str]:
    with open(path, "rb") as file:
        content = file.read(_MAX_FILE_BYTES).replace(b"\0", b"")  # UTF-16 has a NUL for each letter.
    return [word for word in words if not cache.has_word(content, word)]


def _check_if_due(event: HookEvent, cached: HookCache, sent: SentLog, *, has_losses: bool) -> None:
    key = (cached.meta["tree"], f"rechecked for {event.client}")
    is_urgent = has_losses and time.time() - float(sent.get(*key) or 0) > _AFTER_LOSS_S
    if is_urgent or time.time() - cached.meta["started"] / 1e9 > _AFTER_CHANGE_S:
        sent.set(*key, str(time.time()))
        jobs.request("refresh", event)


def assess(event: HookEvent, cached: HookCache, file: str) -> tuple[HookCache, Drift]:
    """Returns the drift of a note that is about to be used, and starts a check if one is due.

    If that check was quick, the cache that is returned is the new one.
    """
    note = os.path.realpath(file)
    drift = Drift(cached, note)
    if drift.losses and cached.is_quick:
        cached = jobs.fresh_cache(event, "findings") or cached
        drift = Drift(cached, note)
    if drift.changed:
        sent = SentLog()
        if drift.losses:
            sent.set(event.scope, _AWAITED, json.dumps([*json.loads(sent.get(event.scope, _AWAITED) or "[]"), note]))
        _check_if_due(event, cached, sent, has_losses=bool(drift.losses))
    return cached, drift


def awaited_warnings(event: HookEvent, sent: SentLog) -> list[str]:
    """Returns what a check has since found of the notes that the session was told may be out of date."""
    notes = json.loads(sent.get(event.scope, _AWAITED) or "[]")
    cached = cache.load(event.cwd, event.client) if notes else None
    if cached is None:
        return []
    drifts = {note: Drift(cached, note) for note in notes}
    open_notes = [note for note in drifts if drifts[note].losses]
    sent.set(event.scope, _AWAITED, json.dumps(open_notes))
    if open_notes:
        _check_if_due(event, cached, sent, has_losses=True)
    settled = (note for note in drifts if not drifts[note].remark)
    lines = [line for note in settled for line in cached.texts("SELECT text FROM warnings WHERE file = ?", note)]
    return sent.choose(event.scope, lines, cached.settings["tool_characters"], cached.settings["session_characters"])


def quoted(event: HookEvent, cached: HookCache, file: str) -> str | None:
    """Returns a fact's text with any doubt about it, or None if the fact is false or has changed."""
    cached, drift = assess(event, cached, file)
    for text in cached.texts("SELECT text FROM facts WHERE file = ?", file) if drift.is_same_note else ():
        if drift.remark:
            return f"{text} It {drift.remark}"
        return text if cached.is_fresh("findings") else f"{text} Other code has changed since it was checked."
    return None
