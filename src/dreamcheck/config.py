"""The settings, and reading and writing their files. A setting's comment is its line in the manual."""

import difflib
import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct, field

from dreamcheck import fs, paths, textfile
from dreamcheck.errors import DreamcheckError, Notices, storage_error

Positive = Annotated[int, msgspec.Meta(gt=0, le=10**10)]
Days = Annotated[int, msgspec.Meta(gt=0, le=36_500)]
Folder = Annotated[str, msgspec.Meta(pattern=r"^(?:[~/\\]|[A-Za-z]:)")]
GroupName = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}\Z")]  # It becomes a folder's name.


class BudgetSettings(Struct):
    index: Positive = 1500  # Token budget for the index.
    claude_md: Positive = 4000  # Token budget for all of the project's instruction files that always load.
    global_claude_md: Positive = 4000  # Token budget for your global instruction files; only advisory.


class Cutoff(Struct):
    lines: Positive = 200  # Lines after which the client cuts off the index.
    units: Positive = 25_000  # Characters (UTF-16 units) after which the client cuts off the index.


class RigorSettings(Struct):
    substantial: Positive = 3  # The magnitude of new material from which a dream's rigor is SUBSTANTIAL.
    heavy: Positive = 8  # The magnitude from which it is HEAVY.


class DreamSettings(Struct):
    first_commits: Positive = 20  # Commits that a project's first dream reads.
    due_commits: Positive = 10  # New commits after which `status` says that a dream is due.
    due_days: Days = 7  # Days after which any new commit or session makes a dream due.
    packet_signals: Positive = 100  # Episodes that a dream gives a model; up to four times as many if worth reading.
    packet_facts: Positive = 5  # Most pages of statements that one dream asks a model to check.
    narrate: bool = True  # Whether the dream skill adds a line of narration to each phase.


class PruneSettings(Struct):
    facts: Positive = 40  # The number of facts from which a dream proposes pruning.
    keep_for: Positive = 10  # After "keep them all", how many more facts it takes to be asked again.


class ReviewSettings(Struct):
    limit: Positive = 7  # Proposals that a review offers at a time.
    defer_days: Days = 7  # Days until a deferred proposal is offered again.
    expire_days: Days = 30  # Days until a low-value proposal expires.


class HistorySettings(Struct):
    enabled: bool = True  # Whether transcripts are read at all.
    keep_days: Days = 180  # Days that turns, tool calls and signals are kept after they were read.
    skip: list[str] = []  # Projects in or below these folders keep no history.
    never_paths: list[str] = []  # A turn or tool call that names one of these paths is not kept.


class CheckSettings(Struct):
    url_hosts: list[str] = []  # Hosts that `check --urls` may contact, such as `"*.example.org"`.
    commits: Positive = 20_000  # Most commits that are searched for the change that broke a claim.
    search_bytes: Positive = 60_000_000  # Most bytes of earlier code that one search for a missing name reads.


class BackendSettings(Struct):
    # The [backend](backends.md) of `dream`: `claude`, `anthropic` or `openai`.
    name: Literal["none", "claude", "anthropic", "openai"] = "none"
    model: str = ""  # The model that the backend uses.
    base_url: str = ""  # Another address for `anthropic` or `openai`.
    api_key_env: str = ""  # The environment variable that holds the API key, if not the usual one.
    timeout: Positive = 120  # Seconds that one call may take.
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2  # Retries after a temporary failure.
    max_calls: Positive = 20  # Most calls in one run, retries included.
    # Dollars for a million input tokens, where the provider states no cost.
    input_price: Annotated[float, msgspec.Meta(ge=0)] = 0
    output_price: Annotated[float, msgspec.Meta(ge=0)] = 0  # Dollars for a million output tokens.


class SemanticSettings(Struct):
    # The [embedding model](#comparing-by-meaning): an id on the Hugging Face hub, or a folder.
    model: Annotated[str, msgspec.Meta(min_length=1)] = "Xenova/all-MiniLM-L6-v2"


class HookSettings(Struct):
    start_characters: Positive = 2400  # Most characters that the agent is told as a session starts.
    tool_characters: Positive = 800  # Most characters with one prompt, or after one tool call.
    session_characters: Positive = 8000  # Most characters from all hooks between compactions, besides reminders.
    wait_ms: Positive = 500  # Milliseconds that a hook waits for a new check, unless the last took longer.
    prompt_facts: bool = True  # Whether a prompt may [bring up a fact](recall.md#at-a-prompt).
    prompt_excerpts: bool = False  # Whether a prompt may bring up an excerpt of an earlier session.
    prompt_cooldown: Annotated[int, msgspec.Meta(ge=0, le=10**10)] = 60  # Seconds until a prompt may do so again.
    reminders: bool = True  # Whether a command or edit is [held back once](reminders.md) for a fact about it.
    index_characters: Positive = 6000  # Most characters of the index for a client that does not load it itself.
    gather: bool = True  # Whether new facts are proposed when a session ends or is compacted.
    auto_accept: bool = False  # Whether those of these proposals that are safe are applied without review.
    takeaways: Annotated[int, msgspec.Meta(ge=0, le=100)] = 8  # Most takeaways that a session starts with.
    takeaway_days: Days = 7  # Days that an unpinned takeaway is offered to new sessions.
    use_backend: bool = False  # Whether the backend reads a session as it ends or is compacted.


class FleetSettings(Struct):
    give: bool = True  # Whether a project shares facts, and counts when another learns the same.
    take: bool = True  # Whether a project gets mirrors of shared facts.
    skip: list[str] = []  # Projects in or below these folders neither share nor get facts.
    # How full the index may be, in percent of the client's cut-off, before pulls are held back.
    ceiling: Annotated[int, msgspec.Meta(gt=0, le=100)] = 60
    snooze_days: Days = 7  # Days that `snooze` silences the reminder to pull.
    remote: str = ""  # The git remote that `sync` uses.
    own_remotes: list[str] = []  # Remotes whose changes need no review.
    # The [group](fleet.md#keep-customers-apart) of the projects in or below each folder.
    group: dict[Folder, GroupName] = {}
    group_remotes: dict[GroupName, str] = {}  # The git remote that `sync` uses in each group.
    project_remotes: dict[Folder, str] = {}  # The remote that gets each project's own store. `sync --project` sets it.

    def group_of(self, root: Path) -> str:
        """Returns a project's group, or "" if it has none. The innermost folder decides."""
        around = [folder for folder in self.group if paths.is_below(root, [folder])]
        return self.group[max(around, key=lambda folder: len(paths.real(folder)))] if around else ""

    def remote_of(self, group: str) -> str:
        return self.group_remotes.get(group, "") if group else self.remote


class AuditSettings(Struct):
    grace_days: Annotated[int, msgspec.Meta(ge=0, le=36_500)] = 14  # Days until a passed deadline is reported.
    unused_days: Days = 30  # Days that a fact may go unread before it is reported as unused.
    sweep_days: Days = 7  # Days between sweeps, in which a model compares the stored facts.
    pairs: Positive = 50  # Most pairs of notes that one sweep compares.
    reasons: Positive = 10  # Most "Why:" lines that a model is asked about again, only because they are old.
    similarity: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.65  # How alike two notes must be to be compared.
    # Globs, such as `"skills/*/"`, for things that the instructions should name. A repo may set it.
    documented: list[str] = []


class DistillSettings(Struct):
    window_days: Days = 30  # How many days of commands are searched for [workflows](workflows.md).
    # On how many days a workflow must have run to be proposed as a skill; at least 2.
    days: Annotated[int, msgspec.Meta(ge=2, le=36_500)] = 3


class VaultSettings(Struct):
    due_notes: Positive = 10  # Changed notes at which [a distillation](vault.md) is due.
    due_cluster: Positive = 3  # Changed notes with the same tag at which a distillation is due.
    working_lines: Positive = 50  # `status` warns if a vault's `MEMORY.md` has more lines.


class Limits(Struct):
    note_bytes: Positive = 5_000_000  # A larger note is skipped, with a notice.
    facts: Positive = 50_000  # A store with more facts is refused.
    transcript_line_bytes: Positive = 64_000_000  # A longer transcript line is skipped, with a notice.
    nesting: Annotated[int, msgspec.Meta(gt=0, le=200)] = 100  # Frontmatter that nests deeper is reported.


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

# Anyone can commit a settings file, so a repo may set only what can do no harm.
_REPO_SECTIONS = ("budget", "rigor", "dream", "prune")
_REPO_MAY_TURN_OFF = ("history.enabled", "fleet.give", "fleet.take")

_MAX_FILE_BYTES = 1_000_000
# A key like `a.b.c...` with 100 parts. For these, tomllib needs memory by the square of the depth.
_DEEP_KEY = re.compile(r"""(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""", re.M)


def as_values(settings: Settings) -> dict[str, Any]:
    """Returns the settings by their dotted keys, such as "budget.index"."""
    return _flatten(msgspec.to_builtins(settings))


def nearest_key(key: str) -> str:
    return difflib.get_close_matches(key.lower(), keys(), n=1, cutoff=0)[0]


def keys() -> list[str]:
    return list(as_values(Settings()))


def _repo_may_set(key: str, value: object) -> bool:
    if key in _REPO_MAY_TURN_OFF:
        return value is False
    return key.partition(".")[0] in _REPO_SECTIONS or key == "audit.documented"


def load(root: Path, notices: Notices) -> Settings:
    """Returns the defaults, overridden by the user's file and then by what the repo's file may set."""
    return from_values(_read(paths.settings_file(), notices) | _read(root / REPO_FILE, notices, is_repos=True))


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
    """Parses TOML. Raises ValueError or RecursionError if it is invalid or nests too deep."""
    if _DEEP_KEY.search(text):
        raise ValueError("a key nests more than 100 deep")
    return tomllib.loads(text, parse_float=parse_float)


def _read(path: Path, notices: Notices, is_repos: bool = False) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise storage_error(error) from error
    if len(data) > _MAX_FILE_BYTES:
        raise DreamcheckError(f"{path}: is over the limit of {_MAX_FILE_BYTES:,} bytes for settings")
    known = keys()
    try:
        values = _flatten(parse_toml(textfile.TextFile.decode(data).text))
        for key in [key for key in values if key not in known]:
            notices.add(f"{path}: ignored the unknown setting {key}; the nearest is {nearest_key(key)}")
            del values[key]
        for key in [key for key in values if is_repos and not _repo_may_set(key, values[key])]:
            notices.add(f"{path}: ignored {key}, which only {paths.settings_file()} can set")
            del values[key]
        from_values(values)
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{path}: {str(error).replace('$.', '')}") from error
    return values


def write_setting(key: str, value: object) -> object:
    """Sets one value in the user's file, and returns the value that it had.

    The other values are not validated, so that a bad one can be fixed with this.
    """
    import tomlkit  # It is slow to import, and few commands write settings.

    path = paths.settings_file().resolve()
    section, _, name = key.partition(".")
    with fs.lock("settings"):
        file = textfile.read(path, 10 * _MAX_FILE_BYTES, is_fixed=True) or textfile.TextFile()
        try:
            document = tomlkit.parse(file.raw)
        except tomlkit.exceptions.TOMLKitError as error:
            raise DreamcheckError(f"{path}: {error}") from error
        table = document.setdefault(section, tomlkit.table())
        if not isinstance(table, dict):
            raise DreamcheckError(f"{path}: {section} is not a table")
        before = table.get(name)
        table[name] = value
        text = tomlkit.dumps(document)
        if file.raw.count("\r\n") == file.raw.count("\n") > 0:  # tomlkit ends each new line with a bare "\n".
            text = re.sub(r"\r?\n", "\r\n", text)
        mode = path.stat().st_mode & 0o7777 if path.exists() else 0o600
        fs.write(path, replace(file, raw=text).encode(), mode=mode)
    return before
