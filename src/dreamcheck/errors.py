"""Expected failures, and the notices that say what a run skipped or assumed."""

import errno
import os
from collections.abc import Iterable
from itertools import islice

from dreamcheck import system


class DreamcheckError(Exception):
    """A failure that the user can act on. Its message is one line that names the cause."""

    kind = "input"
    exit_status = 2


class Refused(DreamcheckError):
    """A fact, proposal or undo was rejected, and nothing changed."""

    kind = "refused"
    exit_status = 1


class Conflict(Refused):
    """A file is no longer what an edit was planned against."""

    kind = "conflict"


class StorageError(DreamcheckError):
    """A file or the database could not be read or written."""

    kind = "storage"


class NewerFormat(DreamcheckError):
    """Stored data comes from a later release, and is left alone."""

    kind = "newer_format"

    def __init__(self, where: object, version: object, known: int) -> None:
        super().__init__(f"{where}: has format {version}, and this dreamcheck reads up to {known}; upgrade it")


def storage_error(error: OSError, path: object = None) -> StorageError:
    """Returns an error for the user that names the file and the cause."""
    causes = {errno.ENOSPC: "the disk is full", errno.EROFS: "the file system is read-only"}
    cause = causes.get(error.errno or 0) or (error.strerror or str(error)).lower()
    if system.is_in_use(error):
        cause = "another program has it open, or access to it is denied"
    where = path or (os.fsdecode(error.filename) if isinstance(error.filename, str | bytes) else None)
    return StorageError(f"{where}: {cause}" if where else cause)


class Notices(list[str]):
    """Messages about what a run skipped or assumed. Each is kept once, however often it is added."""

    def add(self, message: object) -> None:
        if str(message) not in self:
            self.append(str(message))


def ambiguous(given: str, choices: Iterable[str]) -> DreamcheckError:
    """Returns the error for a name or id that matches several things."""
    return DreamcheckError(f"{given} could be any of: {', '.join(islice(choices, 8))}")
