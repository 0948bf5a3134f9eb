"""Safe file operations: atomic replacement, private files and locks.

A file is replaced by staging the new bytes beside it and renaming, so a reader or a crash never meets half of it.
Only a file that would lose its owner or a hard link in that way is overwritten in place.
"""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from dreamcheck import paths, system
from dreamcheck.errors import Conflict, StorageError, storage_error
from dreamcheck.text import digest

_LOCK_TIMEOUT_S = 60


class ConcurrentWrite(Conflict):
    """The client, or another program that takes no lock of ours, wrote a file before we could replace it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: another program keeps changing it")


def staging_path(path: Path) -> Path:
    """Returns where a file's new bytes wait. The name is hidden and not markdown, so no client reads it."""
    return path.with_name(f".dreamcheck-{digest(path.name)}.tmp")


def read(path: Path) -> bytes | None:
    """Returns a file's bytes, or None if there is no such file."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def broken_link(path: Path) -> str:
    """Returns a message if the path leads through a link to nothing, as to a drive that is not mounted, or else ""."""
    for link in takewhile(lambda part: not os.path.exists(part), (path, *path.parents)):  # noqa: PTH110 - never raises
        if os.path.islink(link):  # noqa: PTH114
            return f"{link}: is a link to {link.readlink()}, which is missing or offline"
    return ""


def require_reachable(path: Path) -> None:
    """Raises StorageError if writing there would create a stand-in for something that is offline."""
    if problem := broken_link(path):
        raise StorageError(f"{problem}; bring that back, or remove the link")


def require_writable(path: Path) -> None:
    """Raises StorageError if the file is read-only. A rename would get around its permissions."""
    if path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        raise storage_error(OSError(errno.EACCES, os.strerror(errno.EACCES)), path)


def stage(path: Path, content: bytes, mtime: int | None = None, mode: int | None = None) -> None:
    """Writes a file's new bytes to disk beside it, for `publish` to put in place."""
    staged = staging_path(path)
    try:
        new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
        nearest = (path if path.exists() else path.parents[len(new_folders)]).stat()
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.unlink(missing_ok=True)
        with staged.open("xb") as file:
            if mode is not None:
                staged.chmod(mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if mtime is not None:
            os.utime(staged, ns=(mtime, mtime))
        # A file keeps its owner. What root creates goes to the owner of the folder.
        if sys.platform != "win32" and (path.exists() or os.geteuid() == 0):
            for created in (staged, *new_folders):
                with suppress(OSError):
                    os.chown(created, nearest.st_uid, nearest.st_gid)
    except OSError as error:
        unstage(path)
        raise storage_error(error, path) from error


def unstage(path: Path) -> None:
    with suppress(OSError):
        staging_path(path).unlink()


def _needs_overwriting(path: Path) -> bool:
    """Tells whether renaming the staged file over this one would break a hard link, or change its owner or group."""
    if not path.is_file() or path.is_symlink():
        return False
    old, new = path.stat(), staging_path(path).stat()
    return old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid)


def _overwrite(path: Path) -> None:
    staged = staging_path(path)
    content, mtime = staged.read_bytes(), staged.stat().st_mtime_ns
    staged.unlink()  # This frees the space, and tells a roll-back that the file may have been touched.
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())
    with suppress(PermissionError):  # Only its owner may set a file's time.
        os.utime(path, ns=(mtime, mtime))


def is_half_overwritten(current: bytes, before: bytes, after: bytes) -> bool:
    """Tells whether a file starts with its new bytes and goes on with its old ones."""
    written = len(os.path.commonprefix([current, after]))  # noqa: RUF071 - these are no paths
    return written > 0 and len(current) >= len(before) > 0 and current[written:] == before[written:]


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def publish(path: Path, remove: bool = False) -> None:
    """Puts the staged file in place, or removes the file. Raises ConcurrentWrite if it changes while that waits."""
    seen = _version(path)

    def attempt() -> None:
        if _version(path) != seen:  # The program that had it open was writing to it.
            raise ConcurrentWrite(path)
        if remove:
            path.unlink(missing_ok=True)
        elif _needs_overwriting(path):
            _overwrite(path)
        else:
            staging_path(path).replace(path)

    try:
        system.when_free(attempt)
    except OSError as error:
        raise storage_error(error, path) from error
    with suppress(OSError):  # Windows cannot open a folder, and does not need this.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def keeping_appends(path: Path) -> Iterator[bytes | None]:
    """Yields a file's bytes to a block that replaces it, and carries over what another program appends meanwhile."""
    if os.name == "nt" or not path.exists():  # Windows does not replace a file that is open.
        yield read(path)
        return
    with path.open("rb") as old:
        seen = old.read()
        yield seen
        old.seek(0)
        now = old.read()
        has_grown = now != seen and now.startswith(seen)
        if has_grown and path.exists() and not os.path.samestat(path.stat(), os.fstat(old.fileno())):
            with path.open("ab") as new:
                new.write(now[len(seen) :])


def write(path: Path, content: bytes | None, mtime: int | None = None, mode: int | None = None) -> None:
    """Replaces a file atomically, or removes it if `content` is None."""
    require_writable(path)
    if content is not None:
        stage(path, content, mtime, mode)
    try:
        publish(path, remove=content is None)
    finally:
        unstage(path)


def remove_empty_folders(path: Path, depth: int) -> None:
    """Removes up to `depth` folders above a file, and stops at the first that is not empty."""
    with suppress(OSError):
        for folder in path.parents[:depth]:
            if folder.exists():
                folder.rmdir()


def create_private(path: Path) -> None:
    """Creates an empty file that only its owner can read, unless it exists. SQLite would let others read it."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)


def erase_cache(path: Path) -> None:
    """Deletes a database that can be rebuilt, with its journal."""
    try:
        for suffix in ("-journal", ""):
            system.when_free(partial(Path(f"{path}{suffix}").unlink, missing_ok=True))
    except OSError as error:
        raise storage_error(error) from error


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Excludes other dreamcheck processes. The system releases it when its holder dies."""
    import filelock

    path = paths.data_dir() / f"{name}.lock"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path, timeout=_LOCK_TIMEOUT_S, mode=0o600):
            yield
    except filelock.Timeout as error:
        raise StorageError(f"{path}: another dreamcheck has held this for {_LOCK_TIMEOUT_S} seconds") from error
