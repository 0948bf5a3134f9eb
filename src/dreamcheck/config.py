"""Settings, and the folders where dreamcheck keeps its own files. A setting's comment is its line in the manual."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomlkit
from msgspec import Struct, field
from tomlkit.exceptions import TOMLKitError

from dreamcheck import fs, paths, textfile
from dreamcheck.errors import DreamcheckError, Notices, storage_error
from dreamcheck.paths import settings_file

Positive = Annotated[int, msgspec.Meta(gt=0, le=10**10)]
Days = Annotated[int, msgspec.Meta(gt=0, le=36_500)]


class BudgetSettings(Struct):
    index: Positive = 1500  # Tokens for the index.
    claude_md: Positive = 4000  # Tokens for the project's instruction files that always load, together.
    global_claude_md: Positive = 4000  # The same for your own; only advisory.


class Cutoff(Struct):
    lines: Positive = 200  # Where the client cuts the index, in lines.
    units: Positive = 25_000  # And in UTF-16 units.


class RigorSettings(Struct):
    substantial: Positive = 3  # The magnitude at which SUBSTANTIAL begins.
    heavy: Positive = 8  # And HEAVY.


class DreamSettings(Struct):
    first_commits: Positive = 20  # Commits to read where there is no marker.
    due_commits: Positive = 10  # New commits after which `status` says that a dream is due.
    due_days: Days = 7  # Days after which any new commit or session makes one due.
    packet_signals: Positive = 100  # Most signals in a packet.
    packet_facts: Positive = 5  # Most stored facts to re-check in a packet.
    narrate: bool = True  # Whether the dream skill adds a line of narration to each phase.


class PruneSettings(Struct):
    facts: Positive = 40  # Facts at which prune pressure begins.
    keep_for: Positive = 10  # How many more facts "keep them all" holds for.


class ReviewSettings(Struct):
    limit: Positive = 7  # Proposals that a review offers.
    defer_days: Days = 7  # How long a deferral lasts.
    expire_days: Days = 30  # How long a weak proposal waits.


class HistorySettings(Struct):
    enabled: bool = True  # Whether transcripts are read at all.
    keep_days: Days = 180  # How long turns, calls and signals are kept after they were read.
    skip: list[str] = []  # Projects in or below these folders keep no history.
    never_paths: list[str] = []  # A turn or call that names one of these is not kept.


class CheckSettings(Struct):
    url_hosts: list[str] = []  # Hosts that `check --urls` may contact, such as `"*.example.org"`.
    commits: Positive = 20_000  # Most commits that are read for proof.
    search_bytes: Positive = 60_000_000  # Most bytes of earlier code that one search for a missing name reads.


class BackendSettings(Struct):
    # The [back end](backends.md) of `dream`: `claude`, `anthropic` or `openai`.
    name: Literal["none", "claude", "anthropic", "openai"] = "none"
    model: str = ""  # Its model.
    base_url: str = ""  # Another address for `anthropic` or `openai`.
    api_key_env: str = ""  # The variable that holds its key, if not the usual one.
    timeout: Positive = 120  # Seconds for one call.
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2  # Further tries after a failure that may pass.
    max_calls: Positive = 20  # Most calls in one run, retries included.
    # Dollars for a million input tokens, where the provider states no cost.
    input_price: Annotated[float, msgspec.Meta(ge=0)] = 0
    output_price: Annotated[float, msgspec.Meta(ge=0)] = 0  # And for output tokens.


class SemanticSettings(Struct):
    # The [embedding model](#comparing-by-meaning): an id on the Hugging Face hub, or a folder.
    model: Annotated[str, msgspec.Meta(min_length=1)] = "Xenova/all-MiniLM-L6-v2"


class HookSettings(Struct):
    start_characters: Positive = 2400  # Most that the agent is told as a session starts.
    tool_characters: Positive = 800  # And with one prompt, or after one tool call.
    session_characters: Positive = 8000  # And by all hooks together, between compactions.
    wait_ms: Positive = 500  # How long a hook waits for a new check.
    prompt_facts: bool = True  # Whether a prompt may [bring up a fact](recall.md#at-a-prompt).
    prompt_excerpts: bool = False  # Whether it may bring up an excerpt of an earlier session.
    prompt_cooldown: Annotated[int, msgspec.Meta(ge=0, le=10**10)] = 60  # Seconds of silence after either.
    gather: bool = True  # Whether a session's end and compaction queue candidates.
    auto_accept: bool = False  # Whether the safe ones among them are applied without review.
    takeaways: Annotated[int, msgspec.Meta(ge=0, le=100)] = 8  # Most takeaways that a session starts with.
    takeaway_days: Days = 7  # How old an unpinned one may be.
    use_backend: bool = False  # Whether the back end reads a session as it ends or is compacted.


class FleetSettings(Struct):
    give: bool = True  # Whether a project shares facts, and counts when another learns the same.
    take: bool = True  # Whether it gets mirrors.
    skip: list[str] = []  # Projects in or below these folders do neither.
    # The percentage of the client's cut-off at which pulls are held.
    ceiling: Annotated[int, msgspec.Meta(gt=0, le=100)] = 60
    snooze_days: Days = 7  # How long `snooze` lasts.
    remote: str = ""  # Where `sync` goes.
    own_remotes: list[str] = []  # Remotes whose changes need no review.


class AuditSettings(Struct):
    grace_days: Annotated[int, msgspec.Meta(ge=0, le=36_500)] = 14  # How long after a deadline it becomes a finding.
    unused_days: Days = 30  # How long a fact may go unread.
    sweep_days: Days = 7  # Days between a model's sweeps.
    pairs: Positive = 50  # Most pairs in one sweep.
    reasons: Positive = 10  # Most facts whose reason it tests.
    similarity: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.65  # How alike two notes must be to make a pair.
    # Globs, such as `"skills/*/"`, for things that the instructions should name. A repo may set it.
    documented: list[str] = []


class DistillSettings(Struct):
    window_days: Days = 30  # How many days of commands are searched for [workflows](workflows.md).
    # On how many days one must have run to be proposed as a skill; at least 2.
    days: Annotated[int, msgspec.Meta(ge=2, le=36_500)] = 3


class VaultSettings(Struct):
    due_notes: Positive = 10  # Changed notes at which [a distillation](vault.md) is due.
    due_cluster: Positive = 3  # The same, for changed notes that share a tag.
    working_lines: Positive = 50  # `status` warns of a longer `MEMORY.md` in a vault.


class Limits(Struct):
    note_bytes: Positive = 5_000_000  # A larger note is skipped, and that is said.
    facts: Positive = 50_000  # A larger store is refused.
    transcript_line_bytes: Positive = 64_000_000  # A longer line is skipped, and that is said.
    nesting: Annotated[int, msgspec.Meta(gt=0, le=200)] = 100  # A deeper YAML header is a finding.


class Settings(Struct):
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    cutoff: Cutoff = field(default_factory=Cutoff)
    rigor: RigorSettings = field(default_factory=RigorSettings)
    dream: DreamSettings = field(default_factory=DreamSettings)
    prune: PruneSettings = field(default_factory=PruneSettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    check: CheckSettings = field(default_factory=CheckSettings)
    backend: BackendSettings = field(default_factory=BackendSettings)
    semantic: SemanticSettings = field(default_factory=SemanticSettings)
    hooks: HookSettings = field(default_factory=HookSettings)
    audit: AuditSettings = field(default_factory=AuditSettings)
    fleet: FleetSettings = field(default_factory=FleetSettings)
    distill: DistillSettings = field(default_factory=DistillSettings)
    vault: VaultSettings = field(default_factory=VaultSettings)
    limits: Limits = field(default_factory=Limits)


REPO_FILE = ".dreamcheck.toml"

# Anyone can commit a settings file, so a repo gets a say only where it can do no harm.
_REPO_SECTIONS = ("budget", "rigor", "dream", "prune")
_REPO_MAY_TURN_OFF = ("history.enabled", "fleet.give", "fleet.take")

_LARGEST = 1_000_000
_DEEP_KEY = re.compile(r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""", re.M)


def as_values(settings: Settings) -> dict[str, Any]:
    return _flatten(msgspec.to_builtins(settings))


def nearest_key(key: str) -> str:
    import difflib

    return difflib.get_close_matches(key, keys(), n=1, cutoff=0)[0]


def keys() -> list[str]:
    return list(as_values(Settings()))


def load(root: Path, notices: Notices) -> Settings:
    """The defaults, under the user's file, under what the repo's file may set."""
    values = _read(settings_file(), notices)
    for key, value in _read(root / REPO_FILE, notices).items():
        if (
            key.partition(".")[0] in _REPO_SECTIONS
            or key == "audit.documented"
            or (key in _REPO_MAY_TURN_OFF and value is False)
        ):
            values[key] = value
        else:
            notices.add(f"{root / REPO_FILE}: ignored {key}, which only {settings_file()} can set")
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


def parse_toml(text: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """Raises ValueError or RecursionError. For a dotted key, tomllib needs memory by the square of its depth."""
    if _DEEP_KEY.search(text):
        raise ValueError("a key nests more than 100 deep")
    return tomllib.loads(text, parse_float=parse_float)


def _read(path: Path, notices: Notices) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise storage_error(error) from error
    if len(data) > _LARGEST:
        raise DreamcheckError(f"{path}: is over the limit of {_LARGEST:,} bytes for settings")
    known = keys()
    try:
        values = _flatten(parse_toml(textfile.TextFile.decode(data).text))
        for key in [key for key in values if key not in known]:
            notices.add(f"{path}: ignored the unknown setting {key}; the nearest is {nearest_key(key)}")
            del values[key]
        from_values(values)
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{path}: {str(error).replace('$.', '')}") from error
    return values


def write_setting(key: str, value: object) -> object:
    """Returns the value that the file had. Nothing else in it need be valid, so a bad value can be mended."""
    path, (section, _, name) = paths.settings_file().resolve(), key.partition(".")
    with fs.lock("settings"):
        old = textfile.read(path, 10**7)
        file = old or textfile.TextFile()
        try:
            document = tomlkit.parse(file.raw)
            table = document.setdefault(section, tomlkit.table())
            before, table[name] = table.get(name), value
        except (TOMLKitError, AttributeError) as error:
            cause = error if isinstance(error, TOMLKitError) else f"{section} is not a table"
            raise DreamcheckError(f"{path}: {cause}") from error
        text = tomlkit.dumps(document)
        if "\r\n" in file.raw and "\n" not in file.raw.replace("\r\n", ""):
            text = re.sub(r"\r?\n", "\r\n", text)
        fs.write(path, replace(file, raw=text).encode(), mode=path.stat().st_mode & 0o7777 if old else 0o600)
    return before
