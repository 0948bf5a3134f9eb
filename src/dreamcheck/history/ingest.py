"""Reads transcripts into the database from where the last read ended, filtered and redacted."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from dreamcheck import clock, config, paths, progress
from dreamcheck.clients.base import BadRow, Client, UnreadableTranscript
from dreamcheck.db import tables as db_tables
from dreamcheck.db.database import Database, location, path_to_column
from dreamcheck.errors import storage_error
from dreamcheck.history.batch import EventBatch, note_credentials
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.project import Project
from dreamcheck.redact import MAX_KNOWN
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
    unread = list(_unread(project, db))
    notice = None
    if unread and db.is_persistent and not db.one("SELECT 1 FROM transcripts LIMIT 1"):
        notice = (
            f"your sessions are now kept, redacted, for {days} days in {location()}, on this computer only. "
            f"To stop that, put `enabled = false` under [history] in {config.REPO_FILE} for one project, "
            f"or in {paths.settings_file()} for all"
        )
        project.notices.add(notice)
    history_filter = HistoryFilter(db, project.settings.history.never_paths)
    done, total = 0, sum(part.end - part.start for part in unread)
    for part in unread:
        with _skipping_unreadable(project, part.path), db.relaxed_sync():
            for position in _read(project, db, part, history_filter):
                progress.report("Reading transcripts", done + min(position, part.end) - part.start, total)
        done += part.end - part.start
    return notice


def is_current(project: Project, db: Database) -> bool:
    """Tells whether every transcript has been read, apart from those written to in the last hour."""
    changes = (part.converted_at or part.path.stat().st_mtime for part in _unread(project, db))
    return is_enabled(project) and all(time.time() - changed_at < 3600 for changed_at in changes)


@contextmanager
def _skipping_unreadable(project: Project, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        project.notices.add(f"skipped {storage_error(error, path)}")
    except UnreadableTranscript as error:
        project.notices.add(f"skipped {error}")


def _fingerprint(file: BinaryIO, position: int) -> str:
    """Hashes the bytes before the position, which tell a transcript that grew from one that was rewritten."""
    file.seek(max(0, position - 4096))
    return hashlib.sha256(file.read(min(position, 4096))).hexdigest()


class _Unread(NamedTuple):
    """The bytes of a transcript that are new."""

    path: Path
    client: Client
    start: int
    end: int
    converted_at: float | None

    def fingerprint(self, file: BinaryIO, position: int, is_at_end: bool) -> str:
        """Adds the time of a converted transcript once it is read, so that it is not converted again."""
        return _fingerprint(file, position) + (f" {self.converted_at}" if self.converted_at and is_at_end else "")


def _unread(project: Project, db: Database) -> Iterator[_Unread]:
    rows = db.run("SELECT path, position, fingerprint FROM transcripts WHERE project = :project")
    known = {path: (position, fingerprint) for path, position, fingerprint in rows}
    for path, client in project.transcripts().items():
        position, fingerprint = known.get(path_to_column(path), (0, ""))
        with _skipping_unreadable(project, path):
            converted_at = client.converted_at(path)
            if fingerprint.endswith(f" {converted_at}"):
                continue
            with client.open(path) as file:
                start = position if fingerprint.startswith(_fingerprint(file, position)) else 0
                end = file.seek(0, 2)
            if end > start or converted_at:
                yield _Unread(path, client, start, end, converted_at)


def _skip_line(file: BinaryIO) -> int:
    """Reads to the end of the line without holding all of it, and returns how many bytes that was."""
    size = 0
    while data := file.readline(2**20):
        size += len(data)
        if data.endswith(b"\n"):
            break
    return size


def _credentials_in(file: BinaryIO, part: _Unread, rows: list[int]) -> dict[str, str]:
    """Reads again the rows that showed a credential. Only their places are stored, so that no trace of it is."""
    known: dict[str, str] = {}
    parse = part.client.parser(part.path)
    for position in rows:
        file.seek(position)
        with suppress(BadRow):
            for event in parse(file.readline()):
                note_credentials(event, known)
    return known


def _read(project: Project, db: Database, part: _Unread, history_filter: HistoryFilter) -> Iterator[int]:
    """Stores a transcript's events in batches, yielding the position after each."""
    path, position, parse = part.path, part.start, part.client.parser(part.path)
    limit, key = project.settings.limits.transcript_line_bytes, path_to_column(path)
    saved = "SELECT skipping, secret_rows FROM transcripts WHERE project = :project AND path = :path"
    skipping, rows = db.run(saved, path=key).fetchall()[0] if position else (False, "")
    history_filter.is_skipping, secret_rows = bool(skipping), [int(row) for row in rows.split()]
    save = """INSERT INTO transcripts (project, path, position, fingerprint, skipping, secret_rows)
              VALUES (:project, :path, :position, :fingerprint, :skipping, :rows) ON CONFLICT DO UPDATE
              SET position = :position, fingerprint = :fingerprint, skipping = :skipping, secret_rows = :rows"""
    bad = oversized = 0
    more = True
    with part.client.open(path) as file:
        known = _credentials_in(file, part, secret_rows)
        while more:
            file.seek(position)
            batch, batch_end = EventBatch(history_filter, known), position + _BATCH_BYTES
            while data := file.readline(limit + 1):
                size = len(data)
                if size > limit:
                    oversized += 1
                    size += 0 if data.endswith(b"\n") else _skip_line(file)
                elif not data.isspace():
                    try:
                        latest = next(reversed(known), None)
                        for number, event in enumerate(parse(data)):
                            batch.add(event, position + number)
                        if next(reversed(known), None) != latest:
                            secret_rows.append(position)
                    except BadRow:
                        if not data.endswith(b"\n"):
                            project.notices.add(f"{path}: the last line is cut short; it is read once it is whole")
                            break
                        bad += 1
                position += size
                if position >= batch_end:
                    break
            more = position >= batch_end
            fingerprint = part.fingerprint(file, position, is_at_end=not more)
            with db.transaction():
                batch.store(db)
                state = {"skipping": history_filter.is_skipping, "rows": " ".join(map(str, secret_rows[-MAX_KNOWN:]))}
                db.run(save, path=key, position=position, fingerprint=fingerprint, **state)
            yield position
    if bad:
        project.notices.add(f"{path}: skipped {count(bad, 'line')} that could not be read as a transcript row")
    if oversized:
        project.notices.add(f"{path}: skipped {count(oversized, 'line')} over {limit:,} bytes")
