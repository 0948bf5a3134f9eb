"""Settings, and the folders where dreamcheck keeps its own files."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Struct, field

from dreamcheck.errors import DreamcheckError, Notices, storage_error

Positive = Annotated[int, msgspec.Meta(gt=0, le=10**10)]
Days = Annotated[int, msgspec.Meta(gt=0, le=36_500)]


class Budget(Struct):
    index: Positive = 1500
    claude_md: Positive = 4000
    global_claude_md: Positive = 4000


class Cutoff(Struct):
    lines: Positive = 200
    units: Positive = 25_000


class Rigor(Struct):
    substantial: Positive = 3
    heavy: Positive = 8


class Dream(Struct):
    first_commits: Positive = 20
    due_commits: Positive = 10
    due_days: Days = 7
    packet_signals: Positive = 100
    packet_facts: Positive = 5
    narrate: bool = True


class Prune(Struct):
    facts: Positive = 40
    keep_for: Positive = 10


class Review(Struct):
    limit: Positive = 7
    defer_days: Days = 7
    expire_days: Days = 30


class History(Struct):
    enabled: bool = True
    keep_days: Days = 180
    skip: list[str] = []
    never_paths: list[str] = []


class Check(Struct):
    url_hosts: list[str] = []
    commits: Positive = 20_000
    search_bytes: Positive = 60_000_000


class Backend(Struct):
    name: Literal["none", "claude", "anthropic", "openai"] = "none"
    model: str = ""
    base_url: str = ""
    api_key_env: str = ""
    timeout: Positive = 120
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2
    max_calls: Positive = 20
    input_price: Annotated[float, msgspec.Meta(ge=0)] = 0
    output_price: Annotated[float, msgspec.Meta(ge=0)] = 0


class Semantic(Struct):
    model: Annotated[str, msgspec.Meta(min_length=1)] = "Xenova/all-MiniLM-L6-v2"


class Hooks(Struct):
    start_characters: Positive = 2400
    tool_characters: Positive = 800
    session_characters: Positive = 8000
    wait_ms: Positive = 500
    prompt_facts: bool = True
    prompt_excerpts: bool = False
    prompt_cooldown: Annotated[int, msgspec.Meta(ge=0, le=10**10)] = 60
    gather: bool = True
    auto_accept: bool = False
    takeaways: Annotated[int, msgspec.Meta(ge=0, le=100)] = 8
    takeaway_days: Days = 7
    use_backend: bool = False


class Fleet(Struct):
    give: bool = True
    take: bool = True
    skip: list[str] = []
    ceiling: Annotated[int, msgspec.Meta(gt=0, le=100)] = 60
    snooze_days: Days = 7
    remote: str = ""
    own_remotes: list[str] = []


class Audit(Struct):
    grace_days: Annotated[int, msgspec.Meta(ge=0, le=36_500)] = 14
    unused_days: Days = 30
    sweep_days: Days = 7
    pairs: Positive = 50
    reasons: Positive = 10
    similarity: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.65
    documented: list[str] = []


class Distill(Struct):
    window_days: Days = 30
    days: Annotated[int, msgspec.Meta(ge=2, le=36_500)] = 3


class Vault(Struct):
    due_notes: Positive = 10
    due_cluster: Positive = 3
    working_lines: Positive = 50


class Limits(Struct):
    note_bytes: Positive = 5_000_000
    facts: Positive = 50_000
    transcript_line_bytes: Positive = 64_000_000
    nesting: Annotated[int, msgspec.Meta(gt=0, le=200)] = 100


class Settings(Struct):
    budget: Budget = field(default_factory=Budget)
    cutoff: Cutoff = field(default_factory=Cutoff)
    rigor: Rigor = field(default_factory=Rigor)
    dream: Dream = field(default_factory=Dream)
    prune: Prune = field(default_factory=Prune)
    review: Review = field(default_factory=Review)
    history: History = field(default_factory=History)
    check: Check = field(default_factory=Check)
    backend: Backend = field(default_factory=Backend)
    semantic: Semantic = field(default_factory=Semantic)
    hooks: Hooks = field(default_factory=Hooks)
    audit: Audit = field(default_factory=Audit)
    fleet: Fleet = field(default_factory=Fleet)
    distill: Distill = field(default_factory=Distill)
    vault: Vault = field(default_factory=Vault)
    limits: Limits = field(default_factory=Limits)


REPO_FILE = ".dreamcheck.toml"

# Anyone can commit a settings file, so a repo gets a say only where it can do no harm.
_REPO_SECTIONS = ("budget", "rigor", "dream", "prune")
_REPO_MAY_TURN_OFF = ("history.enabled", "fleet.give", "fleet.take")


def _own_folder(platform_default: Path) -> Path:
    chosen = os.environ.get("DREAMCHECK_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platform_default


def data_dir() -> Path:
    return _own_folder(platformdirs.user_data_path("dreamcheck", appauthor=False))


def cache_dir() -> Path:
    """`hooks.cache` works out the same folder without platformdirs."""
    default = platformdirs.user_cache_path("dreamcheck", appauthor=False, opinion=False)
    return data_dir() / "cache" if os.environ.get("DREAMCHECK_HOME") else default


def user_file() -> Path:
    return _own_folder(platformdirs.user_config_path("dreamcheck", appauthor=False)) / "config.toml"


def is_below(root: Path, folders: list[str]) -> bool:
    return any(root.is_relative_to(Path(folder).expanduser().resolve()) for folder in folders)


def as_values(settings: Settings) -> dict[str, Any]:
    return _flatten(msgspec.to_builtins(settings))


def nearest(key: str) -> str:
    import difflib

    return difflib.get_close_matches(key, keys(), n=1, cutoff=0)[0]


def keys() -> list[str]:
    return list(as_values(Settings()))


def load(root: Path, notices: Notices) -> Settings:
    """The defaults, under the user's file, under what the repo's file may set."""
    values = _read(user_file(), notices)
    for key, value in _read(root / REPO_FILE, notices).items():
        if (
            key.partition(".")[0] in _REPO_SECTIONS
            or key == "audit.documented"
            or (key in _REPO_MAY_TURN_OFF and value is False)
        ):
            values[key] = value
        else:
            notices.add(f"{root / REPO_FILE}: ignored {key}, which only {user_file()} can set")
    return from_values(values)


def from_values(values: dict[str, Any]) -> Settings:
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        sections.setdefault(section, {})[name] = value
    return msgspec.convert(sections, Settings)


def _flatten(table: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for section, values in table.items():
        if isinstance(values, dict):
            flat.update({f"{section}.{name}": value for name, value in values.items()})
        else:
            flat[section] = values
    return flat


def _read(path: Path, notices: Notices) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise storage_error(error) from error
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    known = keys()
    try:
        values = _flatten(tomllib.loads(data.decode(encoding, errors="replace")))
        for key in [key for key in values if key not in known]:
            notices.add(f"{path}: ignored the unknown setting {key}; the nearest is {nearest(key)}")
            del values[key]
        from_values(values)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise DreamcheckError(f"{path}: {str(error).replace('$.', '')}") from error
    return values
