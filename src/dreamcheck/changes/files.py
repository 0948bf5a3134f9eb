"""Replacing files so that a reader, or a crash, meets the old bytes or the new and nothing between."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dreamcheck.errors import storage_error
from dreamcheck.notes.textfile import digest


def staging_path(path: Path) -> Path:
    """Hidden and not markdown, so no client reads it. Only the holder of the writer's lock uses it."""
    return path.with_name(f".dreamcheck-{digest(path.name)}.tmp")


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def require_writable(path: Path) -> None:
    """A rename would get around a file's own permissions."""
    if path.exists() and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        raise storage_error(OSError(errno.EACCES, os.strerror(errno.EACCES)), path)


def stage(path: Path, content: bytes, mtime: int | None = None, mode: int | None = None) -> None:
    staged = staging_path(path)
    try:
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
    except OSError as error:
        unstage(path)
        raise storage_error(error, path) from error


def unstage(path: Path) -> None:
    with suppress(OSError):
        staging_path(path).unlink()


def publish(path: Path, remove: bool = False) -> None:
    """Puts the staged file in place, or removes the file."""
    try:
        if remove:
            path.unlink(missing_ok=True)
        else:
            staging_path(path).replace(path)
    except OSError as error:
        raise storage_error(error, path) from error
    with suppress(OSError):  # Windows cannot open a folder, and does not need this.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def watched(path: Path) -> Iterator[bytes | None]:
    """The file's bytes, for a block that replaces it. What another program appends meanwhile is carried over."""
    if os.name == "nt" or not path.exists():  # Windows does not replace a file that is open.
        yield read(path)
        return
    with path.open("rb") as old:
        seen = old.read()
        yield seen
        old.seek(0)
        now = old.read()
        if (
            now != seen
            and now.startswith(seen)
            and path.exists()
            and not os.path.samestat(path.stat(), os.fstat(old.fileno()))
        ):
            with path.open("ab") as new:
                new.write(now[len(seen) :])


def write(path: Path, content: bytes | None, mtime: int | None = None, mode: int | None = None) -> None:
    require_writable(path)
    if content is not None:
        stage(path, content, mtime, mode)
    publish(path, remove=content is None)


def remove_empty_folders(path: Path, depth: int) -> None:
    with suppress(OSError):
        for folder in path.parents[:depth]:
            if folder.exists():
                folder.rmdir()
