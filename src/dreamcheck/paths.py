"""Where dreamcheck keeps its own files. Hooks import this, so `pathlib` and `platformdirs` are imported on use."""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from platformdirs import PlatformDirsABC

BASELINE_FILE = ".dreamcheck-baseline.json"  # In a repo's root.
VAULT_MEMORY = ".claude/memory"  # In a vault's root.


def _chosen_home() -> str:
    """Returns the folder that DREAMCHECK_HOME names for all of dreamcheck's files, or ""."""
    chosen = os.environ.get("DREAMCHECK_HOME")
    return os.path.abspath(os.path.expanduser(chosen)) if chosen else ""


def _platform_dirs() -> PlatformDirsABC:
    import platformdirs

    return platformdirs.PlatformDirs("dreamcheck", appauthor=False, opinion=False)


def _path(*parts: str | Path) -> Path:
    import pathlib

    return pathlib.Path(*parts)


def data_dir() -> Path:
    return _path(_chosen_home() or _platform_dirs().user_data_dir)


def settings_file() -> Path:
    return _path(_chosen_home() or _platform_dirs().user_config_dir, "config.toml")


def cache_dir() -> Path:
    return data_dir() / "cache" if _chosen_home() else _path(_platform_dirs().user_cache_dir)


def cache_dir_for_hooks() -> str:
    """Returns `cache_dir()` without importing platformdirs, which takes longer than a whole hook.

    The answer is saved in the Python environment, and used for as long as the user's home and the variables that
    can move a cache folder stay the same.
    """
    if home := _chosen_home():
        return os.path.join(home, "cache")
    variables = {name: os.environ[name] for name in os.environ if "CACHE_HOME" in name or "APPDATA" in name}
    inputs = [os.path.expanduser("~"), variables]
    saved = os.path.join(sys.prefix, "dreamcheck-cache-dir.json")
    try:
        with open(saved, "rb") as file:
            saved_inputs, folder = json.load(file)
        if saved_inputs == inputs:
            return str(folder)
    except (OSError, ValueError, TypeError):
        pass  # It is missing, or another hook is writing it.
    folder = str(cache_dir())
    try:
        with open(saved, "w", encoding="ascii") as new:
            json.dump([inputs, folder], new)
    except OSError:
        pass  # The environment is read-only.
    return str(folder)


def cached_reports() -> list[Path]:
    return list(cache_dir().glob("report-*.html"))


def real(folder: str) -> str:
    """Returns the place of a folder that a setting names."""
    return os.path.realpath(os.path.expanduser(folder))


def is_below(root: Path, folders: list[str]) -> bool:
    """Tells whether `root` is in or below one of the folders that a setting lists."""
    return any(root.is_relative_to(real(folder)) for folder in folders)


def short_path(path: str | Path, base: Path | None = None) -> str:
    """Returns a path for display: relative to `base` if it is inside, or else with `~` for the home folder."""
    path = _path(path)
    if base and path.is_relative_to(base):
        return path.relative_to(base).as_posix()
    if path.is_relative_to(path.home()) and len(path.home().parts) > 1:
        return f"~/{path.relative_to(path.home()).as_posix()}"
    return str(path) if path.is_absolute() else path.as_posix()
