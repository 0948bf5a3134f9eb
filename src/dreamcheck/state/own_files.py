"""Making and removing the files in dreamcheck's data folder, which only their owner may read."""

from pathlib import Path

from dreamcheck.errors import storage_error


def create(path: Path) -> None:
    """Empty, unless it is there. Left to SQLite or `open`, it would be readable by others."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)


def erase_cache(path: Path) -> None:
    """A database that can be made again, with its journal."""
    try:
        for suffix in ("-journal", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
    except OSError as error:
        raise storage_error(error) from error
