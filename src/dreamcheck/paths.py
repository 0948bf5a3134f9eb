import os
from pathlib import Path

import platformdirs


def cached_reports() -> list[Path]:
    """The reports in the cache folder."""
    return list(cache_dir().glob("report-*.html"))


VAULT_MEMORY = ".claude/memory"


def _own_folder(platform_default: Path) -> Path:
    chosen = os.environ.get("DREAMCHECK_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platform_default


def data_dir() -> Path:
    return _own_folder(platformdirs.user_data_path("dreamcheck", appauthor=False))


def cache_dir() -> Path:
    """`hooks.cache` works out the same folder without platformdirs."""
    default = platformdirs.user_cache_path("dreamcheck", appauthor=False, opinion=False)
    return data_dir() / "cache" if os.environ.get("DREAMCHECK_HOME") else default


def settings_file() -> Path:
    return _own_folder(platformdirs.user_config_path("dreamcheck", appauthor=False)) / "config.toml"


def is_below(root: Path, folders: list[str]) -> bool:
    return any(root.is_relative_to(Path(folder).expanduser().resolve()) for folder in folders)


def short_path(path: str | Path, base: Path | None = None) -> str:
    path = Path(path)
    if base and path.is_relative_to(base):
        return str(path.relative_to(base))
    return (
        f"~/{path.relative_to(Path.home())}"
        if path.is_relative_to(Path.home()) and len(Path.home().parts) > 1
        else str(path)
    )


BASELINE_FILE = ".dreamcheck-baseline.json"
