"""Hands work to the one background process. A job is a file, which stays until it has been done."""

import json
import os
import sqlite3
import sys
import time

from dreamcheck import system
from dreamcheck.hooks import cache
from dreamcheck.hooks.cache import HookCache
from dreamcheck.hooks.dialects import HookEvent

_RECENT_JOB_S = 20  # A job that is newer than this is assumed to have a worker.
_FAILED_JOB_S = 30  # A job that is older than this is assumed to have failed.
_DEFAULT_WAIT_MS = 500  # Until the first cache says what `hooks.wait_ms` is.
_POLL_S = 0.015
_LARGE_INDEX_BYTES = 100_000  # About 1,000 files. The first check of such a repo would outlast that wait.


def _is_waiting(job: str, max_age: float) -> bool:
    try:
        return time.time() - os.stat(job).st_mtime < max_age
    except FileNotFoundError:
        return False


def request(kind: str, event: HookEvent) -> None:
    """Queues a "refresh" or "gather" job for the event's folder and client, and starts a worker."""
    job = cache.location(event.cwd, event.client, f"{kind}.job")
    if kind == "refresh" and _is_waiting(job, _RECENT_JOB_S):
        return
    folder = cache.make_folder()
    environment = {name: os.environ.get(name) for name in cache.STORE_VARIABLES}
    with open(f"{job}.{os.getpid()}", "w", encoding="utf-8") as file:
        json.dump({"kind": kind, "cwd": event.cwd, "client": event.client, "environment": environment}, file)
    system.when_free(lambda: os.replace(file.name, job))
    import subprocess  # A hook whose cache is fresh must not wait for this to load.

    # The worker is detached, since the client kills a hook's process group as the session ends. -P keeps the
    # project's own folder off the import path. On Windows it gets a hidden console, since with none each git that it
    # starts would open a window.
    subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", "dreamcheck.hooks.worker"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ).returncode = 0  # Or Python would warn that it is still running.


def _is_large(cwd: str) -> bool:
    index = os.path.join(cwd, ".git", "index")
    return os.path.exists(index) and os.path.getsize(index) > _LARGE_INDEX_BYTES


def fresh_cache(event: HookEvent, *groups: str) -> HookCache | None:
    """Returns the latest cache. If these groups are out of date it asks for a check, and waits if that is quick."""
    cached = cache.load(event.cwd, event.client)
    if cached and cached.is_fresh(*groups):
        return cached
    request("refresh", event)
    is_slow = not cached.is_quick if cached else event.name == "SessionStart" and _is_large(event.cwd)
    if is_slow:
        return cached
    deadline = time.monotonic() + (cached.settings["wait_ms"] if cached else _DEFAULT_WAIT_MS) / 1000
    seen = cached and cached.meta["built"]
    while time.monotonic() < deadline:
        time.sleep(_POLL_S)
        if (cached := cache.load(event.cwd, event.client)) and cached.meta["built"] != seen:
            if cached.is_fresh(*groups):
                break
            seen = cached.meta["built"]
        request("refresh", event)  # The job that was under way may have begun before the change.
    return cached


def read_now(event: HookEvent) -> HookCache:
    """Returns a cache in memory with the notes as they are now, unchecked. It takes many times as long as a hook."""
    from dreamcheck.hooks import briefing

    connection = sqlite3.connect(":memory:")
    briefing.write(connection, briefing.unchecked(event.cwd, event.client))
    return HookCache(connection)


def wait_for_gather(event: HookEvent, wait_ms: int) -> bool:
    """Waits for the job that a compaction or the last session's end has started. Returns False if it still runs."""
    job = cache.location(event.cwd, event.client, "gather.job")
    deadline = time.monotonic() + wait_ms / 1000
    while _is_waiting(job, _FAILED_JOB_S):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True
