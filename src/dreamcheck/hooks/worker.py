"""The background process: it does the jobs that are waiting, and ends."""

import json
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import filelock

from dreamcheck.actions import briefing
from dreamcheck.actions.failures import log_traceback
from dreamcheck.actions.gather import gather, snapshot
from dreamcheck.actions.recall import index_words
from dreamcheck.errors import StorageError
from dreamcheck.hooks import cache
from dreamcheck.hooks.session import Told
from dreamcheck.search import words


def _save(cwd: str, found: briefing.Briefing, started: int) -> None:
    watched = {
        group: b"\0".join(map(os.fsencode, paths)) for group, paths in (("notes", found.notes), ("code", found.code))
    }
    stamps = {group: cache.stamp(paths) for group, paths in watched.items()}
    # What changed while it was being checked has to be checked again, and so has a first, partial answer.
    settled = {group: value for group, (value, latest) in stamps.items() if latest < started and found.is_whole}
    unloaded = {id: words.split(fact.unloaded) for id, fact in enumerate(found.facts) if fact.unloaded}
    sizes = [len(unloaded), sum(map(len, unloaded.values()))]
    about = found.about | {"built": time.time_ns(), "stamps": settled, "fact_words": sizes}
    staged = Path(f"{cache.location(cwd)}.new")
    staged.unlink(missing_ok=True)
    with closing(sqlite3.connect(staged)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {cache.SCHEMA} {words.TABLE}")
        with db:
            db.executemany("INSERT INTO meta VALUES (?, ?)", [("about", json.dumps(about)), *watched.items()])
            db.executemany("INSERT INTO problems VALUES (?, ?, ?)", found.problems)
            rows = ((id, " ".join(held)) for id, held in unloaded.items())
            db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)
            for id, fact in enumerate(found.facts):
                db.execute("INSERT INTO facts VALUES (?, ?, ?)", (id, fact.file, fact.text))
                db.executemany("INSERT INTO quotes VALUES (?, ?, ?)", ((*quote, id) for quote in fact.quotes))
                db.executemany("INSERT INTO symptoms VALUES (?, ?)", ((text, id) for text in fact.symptoms))
    staged.replace(cache.location(cwd))


def _do(job: Path) -> None:
    order = json.loads(job.read_text("utf-8"))
    for name in cache.PLACE_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in order["environment"].items() if value is not None})
    cwd = order["cwd"]
    if not Path(cwd).is_dir():
        return
    if order["kind"] == "gather" and (notice := gather(Path(cwd))):
        with closing(Told()) as told:
            told.set("user", "mail", f"dreamcheck: {notice}")
    # After gathering too, so that the next session starts from a cache that is ready.
    started = time.time_ns()
    for found in briefing.briefings(Path(cwd)):
        _save(cwd, found, started)
    with suppress(StorageError):  # A damaged database is for `doctor` to report, and must not keep the job alive.
        snapshot(Path(cwd))
        if order["kind"] == "gather":
            index_words(Path(cwd))


def _untried(folder: Path, tried: set[tuple[Path, int]]) -> list[tuple[Path, int]]:
    found = []
    for job in folder.glob("*.job"):
        with suppress(FileNotFoundError):
            found.append((job, job.stat().st_mtime_ns))
    # A session is waiting for a refresh.
    return sorted(set(found) - tried, key=lambda item: ".refresh." not in item[0].name)


def main() -> None:
    folder, tried = Path(cache.folder()), set[tuple[Path, int]]()
    # The jobs are listed again after the lock is let go: a worker that started meanwhile has given up.
    with suppress(filelock.Timeout):
        while _untried(folder, tried):
            with filelock.FileLock(folder / "worker.lock", timeout=0):
                while waiting := _untried(folder, tried):
                    job, asked = waiting[0]
                    tried.add(waiting[0])
                    try:
                        _do(job)
                    except json.JSONDecodeError:
                        pass  # A damaged job names nothing to do.
                    except Exception:  # noqa: BLE001 - the job stays for the next worker, and the others go on
                        log_traceback()
                        continue
                    if job.stat().st_mtime_ns == asked:
                        job.unlink()


if __name__ == "__main__":
    main()
