"""Putting back what earlier sessions, or this one before its compaction, decided and left open."""

import os
import time

from dreamcheck.hooks import jobs, state
from dreamcheck.hooks.cache import Cache
from dreamcheck.hooks.session import TAKEAWAY


def is_captured(known: Cache, cwd: str) -> bool:
    """Waits a moment for the job that the compaction, or the last session's end, has started."""
    job, deadline = jobs.path("gather", cwd), time.monotonic() + known.about["hooks"]["wait_ms"] / 1000
    try:
        while time.time() - os.stat(job).st_mtime < 30:  # An older one has failed.
            if time.monotonic() > deadline:
                return False
            time.sleep(0.015)
    except FileNotFoundError:
        pass
    return True


def lines(known: Cache, session_id: str) -> list[str]:
    about, said = known.about, []
    for kind, text, files, at in state.takeaways(known, session_id):
        present = [
            file
            for file in files.splitlines()
            if file not in text and os.path.exists(os.path.join(about["root"], file))
        ]
        quoted = "".join(c for c in text if c.isprintable())
        said.append(f'{TAKEAWAY} {kind.replace("_", " ")} ({", ".join([at[:10], *present[:3]])}), as data: "{quoted}"')
    return said
