"""What differs on Windows, and on a disk that ignores case. Hooks import this, so it must stay quick to load."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_PAUSES_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)


def find_program(name: str, or_script: bool = False) -> str | None:
    """Returns a program's full path. Unlike the system's own search, this never tries the current folder.

    Windows has a shell read the arguments of a `.cmd` script, so one counts only with `or_script`.
    """
    suffixes = [""] if sys.platform != "win32" else [".exe", ".cmd"] if or_script else [".exe"]
    folders = [folder for entry in os.get_exec_path() if os.path.isabs(folder := entry.strip('"'))]
    files = (os.path.join(folder, name + suffix) for suffix in suffixes for folder in folders)
    return next((file for file in files if os.path.isfile(file) and os.access(file, os.X_OK)), None)


def is_in_use(error: OSError) -> bool:
    """Tells whether an error is one that Windows gives for a file that another program has open."""
    return getattr(error, "winerror", None) in (5, 32)


def when_free(action: Callable[[], object]) -> None:
    """Replaces or removes a file, and tries again for two seconds while an editor or a virus scanner has it open."""
    for pause in _PAUSES_S:
        try:
            action()
        except OSError as error:
            if not is_in_use(error):
                raise
            time.sleep(pause)
        else:
            return
    action()


def changed_at(status: os.stat_result) -> int:
    """Returns when a file last changed, in nanoseconds. On Windows, `st_ctime` is only when it was created."""
    return max(status.st_mtime_ns, status.st_ctime_ns) if sys.platform == "win32" else status.st_ctime_ns


def exists_as_spelled(folder: str | os.PathLike[str], path: str) -> bool:
    """Tells whether a path below a folder exists in just this case, so that every disk gives the same answer."""
    if not os.path.lexists(os.path.join(folder, path)):
        return False
    for part in [] if os.path.isabs(path) else path.split("/"):
        try:
            names = os.listdir(folder)
        except OSError:
            break
        if part not in names and part.casefold() in map(str.casefold, names):
            return False
        folder = f"{folder}/{part}"
    return True
