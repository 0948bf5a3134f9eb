"""Events on their way into the database: sieved, redacted, and each call joined with its result.

Streaming transcripts into the database from where the last read ended.
"""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dreamcheck import clock, config, paths, progress
from dreamcheck.clients.base import BadRow, Event, ToolCall, ToolResult, Turn
from dreamcheck.clients.registry import Parser
from dreamcheck.db.database import Database, location, path_to_column
from dreamcheck.errors import storage_error
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.project import Project
from dreamcheck.redact import redact
from dreamcheck.text import count

_KEPT_TEXT, _KEPT_INPUT, _KEPT_ERROR = 20_000, 2_000, 1_500


def _kept(text: str, limit: int) -> str:
    """Redacts before it shortens, so that the cut cannot leave half a secret."""
    text = redact(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"


class EventBatch:
    def __init__(self, history_filter: HistoryFilter) -> None:
        self._history_filter = history_filter
        self._turns: list[tuple[str, ...]] = []
        self._open: dict[str, tuple[str, str]] = {}
        self._results: list[tuple[ToolResult, tuple[str, str] | None]] = []

    def add(self, event: Event) -> None:
        passes = self._history_filter.passes(event)
        if isinstance(event, Turn):
            if passes:
                self._turns.append((*event[:4], _kept(event.text, _KEPT_TEXT)))
        elif isinstance(event, ToolCall):
            if passes:
                self._open[event.id] = (event.tool, _kept(event.input, _KEPT_INPUT))
        else:
            if event.error or not passes:
                event = event._replace(error=event.error and _kept(event.error, _KEPT_ERROR), ran=event.ran and passes)
            self._results.append((event, self._open.pop(event.call, None)))

    def _left_open(self, db: Database, id: str) -> tuple[str, str] | None:
        """A call that an earlier batch read."""
        rows = db.run("SELECT tool, input FROM open_calls WHERE project = :project AND id = :id", id=id).fetchall()
        db.run("DELETE FROM open_calls WHERE project = :project AND id = :id", id=id)
        return rows[0] if rows else None

    def store(self, db: Database) -> None:
        # A forked session copies rows with their ids, so what is already there is passed over.
        project, now = db.project, clock.now()
        ran = [
            (project, result.call, result.uuid, result.session, result.at, *call, result.error, now)
            for result, seen in self._results
            if (call := seen or self._left_open(db, result.call)) and result.ran
        ]
        db.insert("turns", [(None, project, *turn, now) for turn in self._turns])
        db.insert("calls", [(None, *row) for row in ran])
        db.insert("open_calls", [(project, id, *call, now) for id, call in self._open.items()])


FIRST_NOTICE = "your sessions are now kept"

_BATCH_BYTES = 8_000_000
_AGED_TABLES = ("turns", "calls", "open_calls", "signals")


def is_enabled(project: Project) -> bool:
    settings = project.settings.history
    return settings.enabled and not paths.is_below(project.main_root, settings.skip)


def catch_up(project: Project, db: Database) -> None:
    """Reads what is new in the project's transcripts, and drops what has been kept long enough."""
    days = project.settings.history.keep_days
    for table in _AGED_TABLES:
        db.run(f"DELETE FROM {table} WHERE read_at < :limit", limit=clock.now(-days))
    db.run("DELETE FROM takeaways WHERE read_at < :limit AND NOT pinned", limit=clock.now(-days))
    if not is_enabled(project):
        project.notices.add("history is turned off for this project, so no transcript was read")
        return
    parsers = project.transcripts()
    unread = dict(_unread(project, db, list(parsers)))
    if unread and db.is_persistent and not db.one("SELECT 1 FROM transcripts LIMIT 1"):
        project.notices.add(
            f"{FIRST_NOTICE}, redacted, for {days} days in {location()}, on this computer only. "
            f"To stop that, put `enabled = false` under [history] in {config.REPO_FILE} for one project, "
            f"or in {paths.settings_file()} for all"
        )
    history_filter = HistoryFilter(db, project.settings.history.never_paths)
    done, total = 0, sum(size - start for start, size in unread.values())
    for path, (start, size) in unread.items():
        try:
            with db.relaxed_sync():
                for position in _read(project, db, path, start, parsers[path](path), history_filter):
                    progress.report("Reading transcripts", done + min(position, size) - start, total)
        except OSError as error:
            project.notices.add(f"skipped {storage_error(error, path)}")
        done += size - start


def is_current(project: Project, db: Database) -> bool:
    """Whether all has been read but the sessions that are going on."""
    unread = _unread(project, db, list(project.transcripts()))
    return is_enabled(project) and all(time.time() - path.stat().st_mtime < 3600 for path, _ in unread)


def _fingerprint(file: BinaryIO, position: int) -> str:
    """Tells a transcript that grew from one that was written anew, by the bytes before the position."""
    file.seek(max(0, position - 4096))
    return hashlib.sha256(file.read(min(position, 4096))).hexdigest()


def _unread(project: Project, db: Database, paths: list[Path]) -> Iterator[tuple[Path, tuple[int, int]]]:
    known = {
        row[0]: row[1:]
        for row in db.run("SELECT path, position, fingerprint FROM transcripts WHERE project = :project")
    }
    for path in paths:
        position, fingerprint = known.get(path_to_column(path), (0, ""))
        try:
            with path.open("rb") as file:
                start = position if _fingerprint(file, position) == fingerprint else 0
                size = file.seek(0, 2)
        except OSError as error:
            project.notices.add(f"skipped {storage_error(error, path)}")
            continue
        if size > start:
            yield path, (start, size)


def _rest_of_line(file: BinaryIO) -> int:
    size = 0
    while data := file.readline(2**20):
        size += len(data)
        if data.endswith(b"\n"):
            break
    return size


def _read(
    project: Project, db: Database, path: Path, position: int, parse: Parser, history_filter: HistoryFilter
) -> Iterator[int]:
    """Stores a transcript's events in batches, yielding the position after each."""
    limit, key = project.settings.limits.transcript_line_bytes, path_to_column(path)
    skipping = "SELECT skipping FROM transcripts WHERE project = :project AND path = :path"
    history_filter.is_skipping = bool(position and db.one(skipping, path=key))
    bad = oversized = 0
    more = True
    with path.open("rb", buffering=2**20) as file:
        while more:
            file.seek(position)
            more, batch_end, batch = False, position + _BATCH_BYTES, EventBatch(history_filter)
            while data := file.readline(limit + 1):
                size = len(data)
                if size > limit:
                    oversized, size = oversized + 1, size + (0 if data.endswith(b"\n") else _rest_of_line(file))
                elif not data.isspace():
                    try:
                        for event in parse(data):
                            batch.add(event)
                    except BadRow:
                        if not data.endswith(b"\n"):
                            project.notices.add(f"{path}: the last line is cut short; it is read once it is whole")
                            break
                        bad += 1
                position += size
                if more := position >= batch_end:
                    break
            with db.transaction():
                batch.store(db)
                db.run(
                    "REPLACE INTO transcripts VALUES (:project, :path, :position, :fingerprint, :skipping)",
                    path=key,
                    position=position,
                    fingerprint=_fingerprint(file, position),
                    skipping=history_filter.is_skipping,
                )
            yield position
    if bad:
        project.notices.add(f"{path}: skipped {count(bad, 'line')} that could not be read as a transcript row")
    if oversized:
        project.notices.add(f"{path}: skipped {count(oversized, 'line')} over {limit:,} bytes")
