"""Claude Code's config folder and its layers of settings."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from dreamcheck.errors import Notices, StorageError
from dreamcheck.git import Checkout
from dreamcheck.notes import nested, textfile


class Layer(NamedTuple):
    path: Path
    values: dict[str, Any]


def config_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().resolve()


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on")


def load(cwd: Path, checkout: Checkout | None, size_limit: int, notices: Notices) -> list[Layer]:
    """The settings files that apply, strongest first.

    `settings.json` counts only in the folder where the client starts; the main checkout's
    `settings.local.json` counts in its subdirectories and worktrees too.
    """
    local = [cwd] if checkout is None else [checkout.main_root, cwd]
    paths = [
        *(f / ".claude/settings.local.json" for f in local),
        cwd / ".claude/settings.json",
        config_dir() / "settings.json",
    ]
    layers = []
    for path in dict.fromkeys(paths):
        try:
            file = textfile.read(path, size_limit)
            values = nested.loads(file.text) if file and file.text.strip() else {}
        except StorageError as error:
            notices.add(f"skipped {error}")
        except (ValueError, RecursionError) as error:
            notices.add(f"skipped {path}: not valid JSON ({error})")
        else:
            layers.append(Layer(path, values if isinstance(values, dict) else {}))
    return layers


def layer_with(layers: list[Layer], key: str) -> Layer | None:
    return next((layer for layer in layers if layer.values.get(key) is not None), None)


def lookup(layers: list[Layer], *keys: str) -> list[Any]:
    """The value at this path of keys in each layer that has one, strongest first."""
    found: list[Any] = [layer.values for layer in layers]
    for key in keys:
        found = [value[key] for value in found if isinstance(value, dict) and key in value]
    return found
