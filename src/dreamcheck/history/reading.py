"""Streaming transcripts into the database from where the last read ended."""

import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dreamcheck import clock, config, progress
from dreamcheck.agents.clients import Parser
from dreamcheck.agents.events import BadRow
from dreamcheck.agents.project import Project
from dreamcheck.errors import count, storage_error
from dreamcheck.history.batch import Batch
from dreamcheck.history.sieve import Sieve
from dreamcheck.state.database import Database, location, to_text

FIRST_NOTICE = "your sessions are now kept"

_BATCH_BYTES = 8_000_000
_AGED_TABLES = ("turns", "calls", "open_calls", "signals")


def is_enabled(project: Project) -> bool:
    settings = project.settings.history
    return settings.enabled and not config.is_below(project.main_root, settings.skip)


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
    if unread and db.is_kept and not db.one("SELECT 1 FROM transcripts LIMIT 1"):
        project.notices.add(
            f"{FIRST_NOTICE}, redacted, for {days} days in {location()}, on this computer only. "
            f"To stop that, put `enabled = false` under [history] in {config.REPO_FILE} for one project, "
            f"or in {config.user_file()} for all"
        )
    sieve = Sieve(db, project.settings.history.never_paths)
    done, total = 0, sum(size - start for start, size in unread.values())
    for path, (start, size) in unread.items():
        try:
            with db.unhurried():
                for position in _read(project, db, path, start, parsers[path](path), sieve):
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


def _rest_of_line(file: BinaryIO) -> int:
    size = 0
    while data := file.readline(2**20):
        size += len(data)
        if data.endswith(b"\n"):
            break
    return size


def _read(project: Project, db: Database, path: Path, position: int, parse: Parser, sieve: Sieve) -> Iterator[int]:
    """Stores a transcript's events in batches, yielding the position after each."""
    limit, key = project.settings.limits.transcript_line_bytes, to_text(path)
    skipping = "SELECT skipping FROM transcripts WHERE project = :project AND path = :path"
    sieve.is_skipping = bool(position and db.one(skipping, path=key))
    bad = oversized = 0
    more = True
    with path.open("rb", buffering=2**20) as file:
        while more:
            file.seek(position)
            more, batch_end, batch = False, position + _BATCH_BYTES, Batch(sieve)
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
                    skipping=sieve.is_skipping,
                )
            yield position
    if bad:
        project.notices.add(f"{path}: skipped {count(bad, 'line')} that could not be read as a transcript row")
    if oversized:
        project.notices.add(f"{path}: skipped {count(oversized, 'line')} over {limit:,} bytes")
