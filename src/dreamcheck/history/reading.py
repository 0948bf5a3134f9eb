"""Streaming transcripts into the database from where the last read ended."""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dreamcheck import clock, config, progress
from dreamcheck.agents.clients import Parser
from dreamcheck.agents.events import BadRow, Call, Event, Turn
from dreamcheck.agents.project import Project
from dreamcheck.errors import count, storage_error
from dreamcheck.redact import redact
from dreamcheck.state.database import Database, location, to_text

FIRST_NOTICE = "your sessions are now kept"

_BATCH_BYTES = 16_000_000
_KEPT_TEXT, _KEPT_INPUT, _KEPT_ERROR = 20_000, 2_000, 1_500
_AGED_TABLES = ("turns", "calls", "open_calls", "signals")


class _Line(NamedTuple):
    data: bytes | None  # None for one over the size limit.
    end: int


def is_enabled(project: Project) -> bool:
    settings = project.settings.history
    return settings.enabled and not config.is_below(project.main_root, settings.skip)


def catch_up(project: Project, db: Database) -> None:
    """Reads what is new in the project's transcripts, and drops what has been kept long enough."""
    days = project.settings.history.keep_days
    for table in _AGED_TABLES:
        db.run(f"DELETE FROM {table} WHERE read_at < :limit", limit=clock.now(-days))
    if not is_enabled(project):
        project.notices.add("history is turned off for this project, so no transcript was read")
        return
    parsers = project.transcripts()
    unread = dict(_unread(project, db, list(parsers)))
    if unread and db.is_kept and not db.one("SELECT 1 FROM transcripts LIMIT 1"):
        project.notices.add(
            f"{FIRST_NOTICE}, redacted, for {days} days in {location()}, on this computer only. "
            f"To stop that, put `enabled = false` under [history] in {config.REPO_FILE} for one project, "
            f"or in {config.user_file()} for all"
        )
    done, total = 0, sum(size - start for start, size in unread.values())
    for path, (start, size) in unread.items():
        try:
            for position in _read(project, db, path, start, parsers[path](path)):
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
        position, fingerprint = known.get(to_text(path), (0, ""))
        try:
            with path.open("rb") as file:
                start = position if _fingerprint(file, position) == fingerprint else 0
                size = file.seek(0, 2)
        except OSError as error:
            project.notices.add(f"skipped {storage_error(error, path)}")
            continue
        if size > start:
            yield path, (start, size)


def _lines(file: BinaryIO, limit: int) -> Iterator[_Line]:
    while data := file.readline(limit + 1):
        if len(data) <= limit:
            yield _Line(data, file.tell())
            continue
        while data and not data.endswith(b"\n"):
            data = file.readline(2**20)
        yield _Line(None, file.tell())


def _read(project: Project, db: Database, path: Path, position: int, parse: Parser) -> Iterator[int]:
    """Stores a transcript's events in batches, yielding the position after each."""
    limit = project.settings.limits.transcript_line_bytes
    bad = oversized = 0
    more = True
    with path.open("rb", buffering=2**20) as file:
        while more:
            file.seek(position)
            more, batch_end, now = False, position + _BATCH_BYTES, clock.now()
            with db.transaction():
                for data, end in _lines(file, limit):
                    oversized += data is None
                    try:
                        for event in parse(data) if data and not data.isspace() else ():
                            _store(db, event, now)
                    except BadRow:
                        if data and not data.endswith(b"\n"):
                            project.notices.add(f"{path}: the last line is cut short; it is read once it is whole")
                            break
                        bad += 1
                    position = end
                    if more := position >= batch_end:
                        break
                db.run(
                    "REPLACE INTO transcripts VALUES (:project, :path, :position, :fingerprint)",
                    path=to_text(path),
                    position=position,
                    fingerprint=_fingerprint(file, position),
                )
            yield position
    if bad:
        project.notices.add(f"{path}: skipped {count(bad, 'line')} that could not be read as a transcript row")
    if oversized:
        project.notices.add(f"{path}: skipped {count(oversized, 'line')} over {limit:,} bytes")


def _kept(text: str, limit: int) -> str:
    """Redacts before it shortens, so that the cut cannot leave half a secret."""
    text = redact(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[…]\n{text[-limit // 2 :]}"


def _store(db: Database, event: Event, now: str) -> None:
    # A forked session copies rows with their ids, so what is already there is passed over.
    if isinstance(event, Turn):
        db.run(
            "INSERT OR IGNORE INTO turns VALUES (NULL, :project, :uuid, :session, :at, :form, :text, :now)",
            **event._replace(text=_kept(event.text, _KEPT_TEXT))._asdict(),
            now=now,
        )
    elif isinstance(event, Call):
        db.run(
            "INSERT OR IGNORE INTO open_calls VALUES (:project, :id, :tool, :input, :now)",
            **event._replace(input=_kept(event.input, _KEPT_INPUT))._asdict(),
            now=now,
        )
    else:
        if event.ran:
            db.run(
                "INSERT OR IGNORE INTO calls SELECT NULL, project, id, :uuid, :session, :at, tool, input, :error, :now"
                " FROM open_calls WHERE project = :project AND id = :call",
                **event._replace(error=event.error and _kept(event.error, _KEPT_ERROR))._asdict(),
                now=now,
            )
        db.run("DELETE FROM open_calls WHERE project = :project AND id = :call", call=event.call)
