"""The log of unexpected failures, with secrets taken out."""

import traceback
from pathlib import Path

from dreamcheck import clock, fs, paths
from dreamcheck.redact import redact

_MAX_LOG_BYTES = 1_000_000  # A larger log is started again.


def location() -> Path:
    return paths.data_dir() / "error.log"


def log_traceback() -> bool:
    """Appends the traceback of the exception that is being handled. Returns whether it could be written."""
    path = location()
    try:
        fs.create_private(path)
        with path.open("w" if path.stat().st_size > _MAX_LOG_BYTES else "a", encoding="utf-8") as file:
            file.write(f"{clock.now()}\n{redact(traceback.format_exc())}\n")
    except OSError:
        return False
    return True
