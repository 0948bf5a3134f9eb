"""The background process: it does the jobs that are waiting, writes the hooks' caches, and ends."""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import filelock

from dreamcheck import paths
from dreamcheck.api.learn import gather, snapshot
from dreamcheck.errorlog import log_traceback
from dreamcheck.errors import StorageError
from dreamcheck.hooks import cache
from dreamcheck.hooks.briefing import Briefing, briefings
from dreamcheck.hooks.sent import PENDING_NOTICE, SentLog
from dreamcheck.search.api import index_words
from dreamcheck.similarity import tokens

Request = tuple[Path, int]  # A job's file and its time, which changes when the job is asked for again.


def _save(cwd: str, briefing: Briefing, started: int) -> None:
    """Writes a briefing as the working folder's cache."""
    watched = {group: b"\0".join(map(os.fsencode, briefing.watched.get(group, []))) for group in ("notes", "findings")}
    stamps = {group: cache.stamp(watched[group]) for group in briefing.watched}
    # A group without a stamp is never fresh, so what changed during the check is checked again.
    settled = {group: value for group, (value, latest) in stamps.items() if latest < started}
    words = {id: tokens.split(fact.searchable) for id, fact in enumerate(briefing.facts) if fact.searchable}
    sizes = [len(words), sum(map(len, words.values()))]
    meta = briefing.meta | {"built": time.time_ns(), "stamps": settled, "fact_words": sizes}
    staged = Path(f"{cache.location(cwd)}.new")
    staged.unlink(missing_ok=True)
    with closing(sqlite3.connect(staged)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {cache.SCHEMA} {tokens.TABLE}")
        with db:
            db.executemany("INSERT INTO meta VALUES (?, ?)", [("meta", json.dumps(meta)), *watched.items()])
            db.executemany("INSERT INTO warnings VALUES (?, ?, ?)", briefing.warnings)
            db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", ((id, " ".join(words[id])) for id in words))
            for id, fact in enumerate(briefing.facts):
                db.execute("INSERT INTO facts VALUES (?, ?, ?)", (id, fact.file, fact.text))
                db.executemany("INSERT INTO quotes VALUES (?, ?, ?, ?)", ((*quote, id) for quote in fact.quotes))
                db.executemany("INSERT INTO symptoms VALUES (?, ?)", ((text, id) for text in fact.symptoms))
    staged.replace(cache.location(cwd))


def _run_job(file: Path) -> None:
    job = json.loads(file.read_text("utf-8"))
    for name in cache.STORE_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in job["environment"].items() if value is not None})
    directory = Path(job["cwd"])
    if not directory.is_dir():
        return
    notice = gather(directory) if job["kind"] == "gather" else None
    if notice:
        with closing(SentLog()) as sent:
            sent.set(*PENDING_NOTICE, f"dreamcheck: {notice}")
    # The cache is written after gathering too, so that it is ready for the next session.
    started = time.time_ns()
    for briefing in briefings(directory):
        _save(job["cwd"], briefing, started)
    with suppress(StorageError):  # A damaged database is for `doctor` to report, and must not keep the job alive.
        snapshot(directory)
        if job["kind"] == "gather":
            index_words(directory)


def _untried(folder: Path, tried: set[Request]) -> list[Request]:
    """Returns the jobs that this worker has not tried. Refreshes come first, since a session is waiting for them."""
    requests = set()
    for job in folder.glob("*.job"):
        with suppress(FileNotFoundError):
            requests.add((job, job.stat().st_mtime_ns))
    return sorted(requests - tried, key=lambda request: ".refresh." not in request[0].name)


def main() -> None:
    folder = Path(paths.cache_dir_for_hooks())
    tried: set[Request] = set()
    # The jobs are listed again after the lock is released, since a worker that started meanwhile has given up.
    with suppress(filelock.Timeout):
        while _untried(folder, tried):
            with filelock.FileLock(folder / "worker.lock", timeout=0):
                while waiting := _untried(folder, tried):
                    job, requested_at = waiting[0]
                    tried.add(waiting[0])
                    try:
                        _run_job(job)
                    except json.JSONDecodeError:
                        pass  # A damaged job names nothing to do.
                    except Exception:  # noqa: BLE001 - the job stays for the next worker, and the others go on
                        log_traceback()
                        continue
                    if job.stat().st_mtime_ns == requested_at:
                        job.unlink()


if __name__ == "__main__":
    main()
