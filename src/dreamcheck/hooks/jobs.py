"""Handing work to the one background process. A job is a file, which stays until it has been done."""

import json
import os
import sys
import time

from dreamcheck.hooks import cache

_SETTLING = 20  # Seconds in which a job that is already there is taken to have a worker.


def path(kind: str, cwd: str) -> str:
    return os.path.join(cache.folder(), f"{cache.key(cwd)}.{kind}.job")


def request(kind: str, cwd: str) -> None:
    job = path(kind, cwd)
    try:
        if kind == "refresh" and time.time() - os.stat(job).st_mtime < _SETTLING:
            return
    except FileNotFoundError:
        pass
    cache.make_folder()
    place = {name: os.environ.get(name) for name in cache.PLACE_VARIABLES}
    with open(f"{job}.{os.getpid()}", "w", encoding="utf-8") as file:
        json.dump({"kind": kind, "cwd": cwd, "environment": place}, file)
    os.replace(file.name, job)
    _start_worker()


def _start_worker() -> None:
    import subprocess

    # Detached, since the client kills a hook's process group as the session ends. -P keeps the project's
    # own folder off the import path.
    subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", "dreamcheck.hooks.worker"],
        cwd=cache.folder(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    ).returncode = 0  # Or Python would warn that it is still running.


def refreshed(cwd: str, old: cache.Cache | None) -> cache.Cache | None:
    """Asks for a new cache and waits a moment for it. None if it is not there in time."""
    deadline = time.monotonic() + (old.about["hooks"]["wait_ms"] if old else 500) / 1000
    earlier = old.about["built"] if old else None
    if old:
        old.close()
    request("refresh", cwd)
    while time.monotonic() < deadline:
        time.sleep(0.015)
        if new := cache.load(cwd):
            if new.about["built"] != earlier:
                return new
            new.close()
    return None
