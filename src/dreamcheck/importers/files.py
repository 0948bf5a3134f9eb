"""Reading another tool's files. One that cannot be read is a notice, and the rest goes on."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from dreamcheck import progress
from dreamcheck.changes.context import Context
from dreamcheck.errors import StorageError, count, storage_error
from dreamcheck.importers.haul import Line
from dreamcheck.notes import textfile
from dreamcheck.notes.textfile import TextFile

T = TypeVar("T")

_LARGEST_LOG = 200_000_000


def listed(context: Context, folder: Path, suffix: str = "") -> list[Path]:
    try:
        paths = sorted(p for p in folder.iterdir() if p.name.lower().endswith(suffix) and p.name[0] != ".")
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        context.notices.add(f"skipped {storage_error(error, folder)}")
        return []
    if len(paths) > (limit := context.settings.limits.facts):
        context.notices.add(f"{folder}: holds more than {limit:,} files (limits.facts), and only the last are read")
    return paths[-limit:]


def text(context: Context, path: Path) -> TextFile | None:
    try:
        return textfile.read(path, context.settings.limits.note_bytes)
    except StorageError as error:
        context.notices.add(f"skipped {error}")
        return None


def record(context: Context, path: Path, shape: type[T]) -> T | None:
    file = text(context, path)
    try:
        return msgspec.json.decode(file.text, type=shape, strict=False) if file else None
    except (ValueError, RecursionError) as error:
        context.notices.add(f"skipped {path}: is damaged, or from a newer version ({error})")
        return None


def records(context: Context, folder: Path, shape: type[T]) -> Iterator[tuple[Path, T]]:
    paths = listed(context, folder, ".json")
    for done, path in enumerate(paths):
        progress.report(f"Reading {folder.name}", done, len(paths))
        if (found := record(context, path, shape)) is not None:
            yield path, found


def lines(context: Context, path: Path) -> Iterator[Line]:
    try:
        if path.is_file() and path.stat().st_size > _LARGEST_LOG:
            raise StorageError(f"{path}: is over {_LARGEST_LOG:,} bytes")
        file = textfile.read(path, _LARGEST_LOG)
    except StorageError as error:
        context.notices.add(f"skipped {error}")
        return
    for number, line in enumerate(io.StringIO(file.text if file else ""), 1):
        if line.strip():
            yield Line(line, f"{path}:{number}")


def rows(context: Context, path: Path, shape: type[T]) -> Iterator[T]:
    """The records of a JSON Lines file."""
    problems = []
    for line in lines(context, path):
        try:
            yield msgspec.json.decode(line.text, type=shape, strict=False)
        except (ValueError, RecursionError) as error:
            problems.append(str(error))
    if problems:
        context.notices.add(f"{path}: skipped {count(len(problems), 'line')}, damaged or newer ({problems[0]})")
