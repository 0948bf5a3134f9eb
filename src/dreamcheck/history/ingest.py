"""Reads transcripts into the database from where the last read ended, filtered and redacted."""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dreamcheck import clock, config, paths, progress
from dreamcheck.clients.base import BadRow, Parser
from dreamcheck.db import tables as db_tables
from dreamcheck.db.database import Database, location, path_to_column
from dreamcheck.errors import storage_error
from dreamcheck.history.batch import EventBatch
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.project import Project
from dreamcheck.text import count

_BATCH_BYTES = 8_000_000


def is_enabled(project: Project) -> bool:
    settings = project.settings.history
    return settings.enabled and not paths.is_below(project.main_root, settings.skip)


def _expire(db: Database, days: int) -> None:
    """Deletes old history. If that was once done by a clock that ran ahead, the transcripts are read again."""
    now, limit = clock.now(), clock.now(-days)
    sql = "UPDATE transcripts SET position = 0, fingerprint = '', expired_at = '' WHERE expired_at > :tomorrow"
    db.run(sql, tomorrow=clock.now(1))
    sql = (
        "UPDATE transcripts SET expired_at = :now WHERE project IN (SELECT +project FROM turns WHERE read_at < :limit)"
    )
    with db.transaction():
        db.run(sql, now=now, limit=limit)
        db_tables.delete_expired(db, limit)


def catch_up(project: Project, db: Database) -> str | None:
    """Reads what is new in the project's transcripts, and deletes history that has expired.

    Returns the privacy notice if these are the first transcripts ever stored. It is also in the project's notices.
    """
    days = project.settings.history.keep_days
    _expire(db, days)
    if not is_enabled(project):
        project.notices.add("history is turned off for this project, so no transcript was read")
        return None
    parsers = project.transcripts()
    unread = dict(_unread(project, db, list(parsers)))
    notice = None
    if unread and db.is_persistent and not db.one("SELECT 1 FROM transcripts LIMIT 1"):
        notice = (
            f"your sessions are now kept, redacted, for {days} days in {location()}, on this computer only. "
            f"To stop that, put `enabled = false` under [history] in {config.REPO_FILE} for one project, "
            f"or in {paths.settings_file()} for all"
        )
        project.notices.add(notice)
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
    return notice


def is_current(project: Project, db: Database) -> bool:
    """Tells whether every transcript has been read, apart from those written to in the last hour."""
    unread = _unread(project, db, list(project.transcripts()))
    return is_enabled(project) and all(time.time() - path.stat().st_mtime < 3600 for path, _ in unread)


def _fingerprint(file: BinaryIO, position: int) -> str:
    """Hashes the bytes before the position, which tell a transcript that grew from one that was rewritten."""
    file.seek(max(0, position - 4096))
    return hashlib.sha256(file.read(min(position, 4096))).hexdigest()


def _unread(project: Project, db: Database, files: list[Path]) -> Iterator[tuple[Path, tuple[int, int]]]:
    """Yields each transcript that has new bytes, with the offsets at which they start and end."""
    rows = db.run("SELECT path, position, fingerprint FROM transcripts WHERE project = :project")
    known = {path: (position, fingerprint) for path, position, fingerprint in rows}
    for path in files:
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


def _skip_line(file: BinaryIO) -> int:
    """Reads to the end of the line without holding all of it, and returns how many bytes that was."""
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
    save = """INSERT INTO transcripts (project, path, position, fingerprint, skipping)
              VALUES (:project, :path, :position, :fingerprint, :skipping)
              ON CONFLICT DO UPDATE SET position = :position, fingerprint = :fingerprint, skipping = :skipping"""
    bad = oversized = 0
    more = True
    with path.open("rb", buffering=2**20) as file:
        while more:
            file.seek(position)
            batch, batch_end = EventBatch(history_filter), position + _BATCH_BYTES
            while data := file.readline(limit + 1):
                size = len(data)
                if size > limit:
                    oversized += 1
                    size += 0 if data.endswith(b"\n") else _skip_line(file)
                elif not data.isspace():
                    try:
                        for number, event in enumerate(parse(data)):
                            batch.add(event, position + number)
                    except BadRow:
                        if not data.endswith(b"\n"):
                            project.notices.add(f"{path}: the last line is cut short; it is read once it is whole")
                            break
                        bad += 1
                position += size
                if position >= batch_end:
                    break
            more = position >= batch_end
            fingerprint = _fingerprint(file, position)
            with db.transaction():
                batch.store(db)
                db.run(save, path=key, position=position, fingerprint=fingerprint, skipping=history_filter.is_skipping)
            yield position
    if bad:
        project.notices.add(f"{path}: skipped {count(bad, 'line')} that could not be read as a transcript row")
    if oversized:
        project.notices.add(f"{path}: skipped {count(oversized, 'line')} over {limit:,} bytes")
