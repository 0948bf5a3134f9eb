"""Hands work to the one background process. A job is a file, which stays until it has been done."""

import json
import os
import sys
import time

from dreamcheck.hooks import cache
from dreamcheck.hooks.cache import HookCache

_RECENT_JOB_S = 20  # A job that is newer than this is assumed to have a worker.
_FAILED_JOB_S = 30  # A job that is older than this is assumed to have failed.
_DEFAULT_WAIT_MS = 500  # Until the first cache says what `hooks.wait_ms` is.
_POLL_S = 0.015


def _is_waiting(job: str, max_age: float) -> bool:
    try:
        return time.time() - os.stat(job).st_mtime < max_age
    except FileNotFoundError:
        return False


def request(kind: str, cwd: str) -> None:
    """Queues a "refresh" or "gather" job for a working folder, and starts a worker."""
    job = cache.location(cwd, f"{kind}.job")
    if kind == "refresh" and _is_waiting(job, _RECENT_JOB_S):
        return
    folder = cache.make_folder()
    environment = {name: os.environ.get(name) for name in cache.STORE_VARIABLES}
    with open(f"{job}.{os.getpid()}", "w", encoding="utf-8") as file:
        json.dump({"kind": kind, "cwd": cwd, "environment": environment}, file)
    os.replace(file.name, job)
    import subprocess  # A hook whose cache is fresh must not wait for this to load.

    # The worker is detached, since the client kills a hook's process group as the session ends. -P keeps the
    # project's own folder off the import path.
    subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", "dreamcheck.hooks.worker"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    ).returncode = 0  # Or Python would warn that it is still running.


def fresh_cache(cwd: str, *groups: str) -> HookCache | None:
    """Returns a cache in which these groups are up to date, or None if the worker does not write one in time."""
    old = cache.load(cwd)
    if old and old.is_fresh(*groups):
        return old
    deadline = time.monotonic() + (old.settings["wait_ms"] if old else _DEFAULT_WAIT_MS) / 1000
    if old:
        old.close()
    request("refresh", cwd)
    while time.monotonic() < deadline:
        time.sleep(_POLL_S)
        if new := cache.load(cwd):
            if not old or new.meta["built"] != old.meta["built"]:
                return new
            new.close()
    return None


def wait_for_gather(cwd: str, wait_ms: int) -> bool:
    """Waits for the job that a compaction or the last session's end has started. Returns False if it still runs."""
    job = cache.location(cwd, "gather.job")
    deadline = time.monotonic() + wait_ms / 1000
    while _is_waiting(job, _FAILED_JOB_S):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True
