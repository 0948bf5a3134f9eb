"""Where Claude Code keeps its settings, and a project's memory and transcripts."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dreamcheck import textfile
from dreamcheck.clients.base import SessionFolder, project_root
from dreamcheck.clients.claude import transcript
from dreamcheck.errors import Notices, StorageError
from dreamcheck.git import Checkout
from dreamcheck.text import load_json

_MAX_SLUG_CHARS = 200
_COMMON_BRANCHES = ("HEAD", "main", "master", "trunk", "dev", "develop", "development", "staging", "gh-pages")


class SettingsLayer(NamedTuple):
    path: Path
    values: dict[str, Any]


class TranscriptFiles(NamedTuple):
    files: list[Path]  # Main transcripts, each followed by those of its subagents.
    folders: list[Path]
    namesakes: list[Path]  # Other projects whose path gives the same slug, and so the same store.


def config_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().resolve()


def env_is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on")


def load_settings(cwd: Path, checkout: Checkout | None, size_limit: int, notices: Notices) -> list[SettingsLayer]:
    """Reads the settings files that apply, strongest first.

    `settings.json` counts only in the folder where the client starts; the main checkout's
    `settings.local.json` counts in its subdirectories and worktrees too.
    """
    local = [cwd] if checkout is None else [checkout.main_root, cwd]
    paths = [folder / ".claude/settings.local.json" for folder in local]
    paths += [cwd / ".claude/settings.json", config_dir() / "settings.json"]
    layers = []
    for path in dict.fromkeys(paths):
        try:
            file = textfile.read(path, size_limit)
            values = load_json(file.text) if file and file.text.strip() else {}
        except StorageError as error:
            notices.add(f"skipped {error}")
        except ValueError as error:
            notices.add(f"skipped {path}: not valid JSON ({error})")
        else:
            layers.append(SettingsLayer(path, values if isinstance(values, dict) else {}))
    return layers


def lookup_setting(layers: list[SettingsLayer], *keys: str) -> list[Any]:
    """Returns the value at this path of keys in each layer that has one, strongest first."""
    values: list[Any] = [layer.values for layer in layers]
    for key in keys:
        values = [value[key] for value in values if isinstance(value, dict) and key in value]
    return values


def _plain_slug(path: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", str(path))


def slug(path: Path) -> str:
    """Returns the client's folder name for a path. It counts in UTF-16 units, as JavaScript does."""
    plain = _plain_slug(path)
    if len(plain) <= _MAX_SLUG_CHARS:
        return plain
    data, value = str(path).encode("utf-16-be", "surrogatepass"), 0
    for n in range(0, len(data), 2):
        value = (value * 31 + int.from_bytes(data[n : n + 2])) % 2**32
    value, digits = min(value, 2**32 - value), ""
    while value:
        value, digit = divmod(value, 36)
        digits = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + digits
    return f"{plain[:_MAX_SLUG_CHARS]}-{digits or 0}"


def _forced_name() -> str | None:
    name = os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME", "")
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else None


def project_folder(path: Path) -> Path:
    return config_dir() / "projects" / (_forced_name() or slug(path))


def memory_folder(root: Path, layers: list[SettingsLayer]) -> tuple[Path, Path | None]:
    """Returns the project's memory folder, and the settings file that moved it from its usual place, if one did."""
    for layer in layers:
        chosen = layer.values.get("autoMemoryDirectory")
        if isinstance(chosen, str) and "\0" not in chosen and (chosen.startswith("~/") or Path(chosen).is_absolute()):
            return Path(os.path.normpath(Path(chosen).expanduser())), layer.path
        if chosen is not None:
            break  # A relative value means the default folder, not the next layer's value.
    return project_folder(root) / "memory", None


def memory_is_enabled(layers: list[SettingsLayer]) -> bool:
    disabled = lookup_setting(layers, "autoMemoryEnabled")[:1] == [False]
    return not disabled and not env_is_on("CLAUDE_CODE_DISABLE_AUTO_MEMORY")


def _start(session: Path) -> transcript.Start | None:
    try:
        with session.open("rb") as file:
            lines = islice(iter(lambda: file.readline(2**22), b""), 100)
            return next(filter(None, map(transcript.start_of, lines)), None)
    except OSError:
        return None


def _was_in_a_worktree(place: SessionFolder, start: transcript.Start) -> bool:
    """Tells whether a folder that is gone was a worktree. Git forgets those, so its branch is the evidence."""
    branch = start.git_branch
    return bool(place.checkout and branch and branch not in _COMMON_BRANCHES and place.checkout.has_had(branch))


def _may_be_a_removed_worktree(place: SessionFolder, folder: Path) -> bool:
    """Tells whether a transcript folder belongs to a folder that is gone, and was beside the repo or named after it."""
    is_near = folder.name.startswith(f"{_plain_slug(place.root.parent)}-")
    if not (is_near or f"-{_plain_slug(Path(place.root.name))}-" in folder.name):
        return False
    start = next(filter(None, map(_start, folder.glob("*.jsonl"))), None)
    return start is not None and not os.path.isdir(start.cwd)  # noqa: PTH112 - unlike Path.is_dir, this never raises


def find_transcripts(place: SessionFolder) -> TranscriptFiles:
    """Finds the project's transcripts. Each folder in which a session started has its own transcript folder.

    Slugs are lossy (`shop/api` and `shop-api` have the same), so the folder that a transcript records
    decides whose it is.
    """
    root, trees = place.root, place.trees
    own = {project_folder(path) for path in (place.cwd, *trees)}
    pools_subfolders = place.checkout and not _forced_name()
    prefixes = tuple(f"{_plain_slug(tree)}-"[:_MAX_SLUG_CHARS] for tree in trees if pools_subfolders)
    result = TranscriptFiles([], [], [])
    for folder in sorted((config_dir() / "projects").glob("*")):
        is_below = folder in own or folder.name.startswith(prefixes)
        if not is_below and not (pools_subfolders and _may_be_a_removed_worktree(place, folder)):
            continue
        for session in sorted(folder.glob("*.jsonl")):
            recorded = _start(session)
            start = Path(recorded.cwd) if recorded else None
            if start and os.path.isdir(start):  # noqa: PTH112 - unlike Path.is_dir, this never raises
                owner = project_root(start.resolve())
                ours = owner == root or (folder in own and project_folder(start.resolve()) != folder)
                if owner != root and project_folder(owner) == project_folder(root) and owner not in result.namesakes:
                    result.namesakes.append(owner)
            else:
                ours = folder in own or bool(start and place.owns(start))
                ours = ours or bool(recorded and _was_in_a_worktree(place, recorded))
            if ours:
                result.files.extend([session, *sorted(session.with_suffix("").glob("subagents/**/*.jsonl"))])
                if folder not in result.folders:
                    result.folders.append(folder)
    return result
