"""The background process: it does the jobs that are waiting, writes the hooks' caches, and ends."""

import gc
import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import filelock

from dreamcheck import paths, system
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.transaction import take_snapshot
from dreamcheck.errorlog import log_traceback
from dreamcheck.errors import StorageError
from dreamcheck.hooks import briefing, cache
from dreamcheck.hooks.sent import PENDING_NOTICE, SentLog

Request = tuple[Path, int]  # A job's file and its time, which changes when the job is asked for again.


def _save(file: Path, result: briefing.Briefing) -> None:
    staged = Path(f"{file}.new")
    staged.unlink(missing_ok=True)
    with closing(sqlite3.connect(staged)) as db:
        briefing.write(db, result)
    system.when_free(lambda: staged.replace(file))


def _snapshot(directory: Path) -> None:
    """Records what other programs have done to the store, if the project has one."""
    with open_workspace(directory, Mode.READ) as workspace:
        if not workspace.project.memory_enabled or not workspace.project.memory_dir.is_dir():
            return
    with open_workspace(directory, Mode.WRITE) as workspace:
        take_snapshot(workspace)


def _gather(directory: Path) -> None:
    from dreamcheck.api.learn import gather  # It is slow to import, and a refresh does without it.

    if notice := gather(directory):
        with closing(SentLog()) as sent:
            sent.set(*PENDING_NOTICE, f"dreamcheck: {notice}")


def _run_job(file: Path) -> None:
    job = json.loads(file.read_text("utf-8"))
    for name in cache.STORE_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in job["environment"].items() if value is not None})
    directory = Path(job["cwd"])
    if not directory.is_dir():
        return
    cwd, client = job["cwd"], job.get("client", "claude")
    location = Path(cache.location(cwd, client))
    if old := cache.load(cwd, client):
        old.close()
    else:  # The first check is the slow one, and facts are given meanwhile.
        _save(location, briefing.unchecked(cwd, client))
    if job["kind"] == "gather":
        _gather(directory)
    # The cache is written after gathering too, so that it is ready for the next session.
    _save(location, briefing.checked(cwd, client))
    with suppress(StorageError):  # A damaged database is for `doctor` to report, and must not keep the job alive.
        _snapshot(directory)
        if job["kind"] == "gather":
            from dreamcheck.search.api import index_words

            index_words(directory)


def _untried(folder: Path, tried: set[Request]) -> list[Request]:
    """Returns the jobs that this worker has not tried. Refreshes come first, since a session is waiting for them."""
    requests = set()
    for job in folder.glob("*.job"):
        with suppress(FileNotFoundError):
            requests.add((job, job.stat().st_mtime_ns))
    return sorted(requests - tried, key=lambda request: ".refresh." not in request[0].name)


def main() -> None:
    gc.set_threshold(200_000)  # A check makes many small objects that live to its end.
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
                        system.when_free(job.unlink)


if __name__ == "__main__":
    main()
    gc.freeze()
