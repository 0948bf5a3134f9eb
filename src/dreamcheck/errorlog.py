"""Keeping the traceback of a failure that nobody is there to see."""

import traceback
from pathlib import Path

from dreamcheck import clock, fs, paths
from dreamcheck.redact import redact

_LARGEST = 1_000_000


def location() -> Path:
    return paths.data_dir() / "error.log"


def log_traceback() -> bool:
    """Of the exception that is being handled. False if it could not be written."""
    path = location()
    try:
        fs.create_private(path)
        with path.open("w" if path.stat().st_size > _LARGEST else "a", encoding="utf-8") as file:
            file.write(f"{clock.now()}\n{redact(traceback.format_exc())}\n")
    except OSError:
        return False
    return True
