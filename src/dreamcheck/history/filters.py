"""Decides what is never stored: exchanges that the user marked, paths that they listed, and what they purged."""

import re
from collections.abc import Iterable
from pathlib import Path

from dreamcheck.clients.base import ToolCall, ToolResult, Turn
from dreamcheck.db.database import Database

_MARKER = re.compile(r"\[(?:dreamcheck|historian):skip\]")
_START, _END = "marked", "unmarked"


def block(db: Database, kind: str, values: Iterable[str]) -> None:
    """Records what must not be read again. The kind is `id`, `session`, `before`, or a bound of a marked exchange."""
    db.insert("purged", [(db.project, kind, value) for value in values if value], "project, kind, value")


def _path_pattern(path: str) -> str:
    """Returns a regex that finds a path written in full or from the home folder. `*` stands for any part of it."""
    path = path.replace("\\", "/").removeprefix(f"{Path.home().as_posix()}/").removeprefix("~/").removeprefix("./")
    inner = path.strip("*")
    if not inner:
        return ""
    # A name is matched whole, or `.env` would also match `os.environ`.
    start = r"(?<!\w)" if re.match(r"[\w.]", path) else ""
    end = r"(?!\w)" if re.search(r"\w$", path) else ""
    pattern = r"\S*".join(re.escape(part) for part in re.split(r"\*+", inner))
    return start + pattern.replace("/", r"[/\\]{1,2}") + end  # Windows' backslash is doubled in a quoted string.


class HistoryFilter:
    """Tells which events may be stored. It must see each transcript's events in order."""

    def __init__(self, db: Database, never_paths: list[str]) -> None:
        self._db = db
        rows = db.run("SELECT kind, value FROM purged WHERE project = :project").fetchall()
        self._purged = {value for kind, value in rows if kind != "before"}
        self._before = max((value for kind, value in rows if kind == "before"), default="")
        # What release 0.1 did not store escaped its purges, so it stays out if it is older than this.
        self._reread = max((value for kind, value in rows if kind == "reread"), default="")
        patterns = list(filter(None, map(_path_pattern, never_paths)))
        self._paths = re.compile("|".join(patterns), re.ASCII) if patterns else None
        self.is_skipping = False  # True from a marked prompt until the next prompt.
        # A subagent has a transcript of its own, so the times at which marked exchanges start and end are kept.
        self._bounds: dict[str, list[tuple[str, str]]] = {}
        for kind, value in rows:
            if kind in (_START, _END):
                at, _, session = value.partition(" ")
                self._bounds.setdefault(session, []).append((at, kind))

    def _set_skipping(self, prompt: Turn, is_marked: bool) -> None:
        if is_marked != self._was_marked(prompt.session, prompt.at):
            kind = _START if is_marked else _END
            self._bounds.setdefault(prompt.session, []).append((prompt.at, kind))
            block(self._db, kind, [f"{prompt.at} {prompt.session}"])
        self.is_skipping = is_marked

    def _was_marked(self, session: str, at: str) -> bool:
        earlier = [bound for bound in self._bounds.get(session, ()) if bound[0] <= at]
        return bool(earlier) and max(earlier)[1] == _START

    def _has_listed_path(self, text: str | None) -> bool:
        return bool(self._paths and text and self._paths.search(text))

    def passes(self, event: Turn | ToolCall | ToolResult) -> bool:
        if isinstance(event, ToolCall):
            return not (self.is_skipping or event.id in self._purged or self._has_listed_path(event.input))
        if isinstance(event, Turn):
            is_marked = ":skip]" in event.text and bool(_MARKER.search(event.text))
            if event.form != "assistant":
                is_aside = event.form in ("interjected", "refusal")  # The agent is still at work on the same prompt.
                self._set_skipping(event, is_marked or (is_aside and self.is_skipping))
            if is_marked or self.is_skipping or self._has_listed_path(event.text):
                return False
        elif self._has_listed_path(event.error) or (self._bounds and self._was_marked(event.session, event.at)):
            return False
        is_new_kind = event.form == "interjected" if isinstance(event, Turn) else event.rejected
        return not (self._is_purged(event) or (is_new_kind and event.at < self._reread))

    def passes_output(self, at: str, text: str) -> bool:
        return at >= self._reread and not self._has_listed_path(text)

    def passes_report(self, report: Turn) -> bool:
        """Tells whether a report may be stored. A summary retells the session, with any exchange that was marked."""
        retells_marked = report.form == "summary" and report.session in self._bounds
        if retells_marked or self._was_marked(report.session, report.at) or _MARKER.search(report.text):
            return False
        return self.passes_output(report.at, report.text) and not self._is_purged(report)

    def _is_purged(self, event: Turn | ToolResult) -> bool:
        return event.uuid in self._purged or event.session in self._purged or event.at < self._before
