"""What Claude Code loads at the start of a session: which files, which of their lines, and how much of the index."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from dreamcheck.clients.base import rule_globs
from dreamcheck.clients.claude import ClaudeCode, locations
from dreamcheck.config import Cutoff, Limits
from dreamcheck.errors import Notices
from dreamcheck.git import Checkout
from dreamcheck.notes import markdown, note
from dreamcheck.notes.frontmatter import parse
from dreamcheck.notes.note import Note
from dreamcheck.text import estimate_tokens
from dreamcheck.textfile import TextFile

_COMMENT = re.compile(r"<!--.*?-->", re.S)
_IMPORT = re.compile(r"(?<![^\s*\[])@((?:[^\s\\*\]]|\\ )+)")  # "@docs/a.md" or "**@a.md**", but not "me@a.md".
_NOT_TEXT = re.compile(r"\.(?:png|jpe?g|gif|webp|ico|pdf|zip|gz|mp[34]|woff2?|exe|so)$", re.I)
_MAX_IMPORT_HOPS = 4
_MAIN_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")
PROJECT_PATHS = (*_MAIN_FILES, *_FALLBACK_FILES, ".claude/rules", "CLAUDE.local.md")  # All that may load from a folder.

Owner = Literal["user", "project"]


class Instruction(NamedTuple):
    note: Note
    owner: Owner
    imported: bool = False


class IndexLoad(NamedTuple):
    lines: int
    bytes: int
    tokens: int  # Its size, cut or not.
    loaded_tokens: int  # Its cost.
    cut: list[int]  # The lines of the file that the model never sees, or sees only the start of.


class LoadedCost(Struct):
    path: str
    tokens: int
    kind: str  # user, project or index


class Cost(NamedTuple):
    """The tokens that reach the model at the start of every session. What the client cuts off costs nothing."""

    files: list[LoadedCost]

    @property
    def total(self) -> int:
        return sum(file.tokens for file in self.files)

    def of(self, kind: str) -> int:
        return sum(file.tokens for file in self.files if file.kind == kind)


def _injected_lines(file: TextFile) -> list[tuple[int, str]]:
    """Returns the numbered lines that are left without frontmatter, block comments and outer whitespace."""
    plain = file.text.split("\n")
    skip = parse(plain).end
    # A carriage return counts toward the client's limit, so it is put back.
    stored = file.raw.split("\n")
    lines = dict(enumerate(stored if len(stored) == len(plain) else plain, 1))
    for number in range(1, skip + 1):
        del lines[number]
    blocks = markdown.blocks(plain, skip) if "<!--" in file.raw else []
    for block in blocks:
        if block.kind == "html" and not block.depth and block.text.lstrip().startswith("<!--") and "-->" in block.text:
            after = block.line + block.text.count("\n") + 1
            for number in range(block.line, after):
                lines.pop(number, None)
            if rest := _COMMENT.sub("", block.text).strip():
                lines[block.line] = rest
                continue
            while after in lines and not lines[after].strip():  # The blank lines after it go with it.
                del lines[after]
                after += 1
    kept = sorted(lines.items())
    filled = [n for n, (_, line) in enumerate(kept) if line.strip()]
    if not filled:
        return []
    kept = kept[filled[0] : filled[-1] + 1]
    kept[0] = (kept[0][0], kept[0][1].lstrip())
    kept[-1] = (kept[-1][0], kept[-1][1].rstrip())
    return kept


def text_as_loaded(file: TextFile) -> str:
    """Returns the part of a file's text that reaches the model."""
    return "\n".join(line for _, line in _injected_lines(file))


def index_load(file: TextFile | None, cutoff: Cutoff) -> IndexLoad:
    """Measures an index, and finds where the client cuts it: after so many lines or UTF-16 units."""
    lines = _injected_lines(file) if file else []
    whole = "\n".join(line for _, line in lines)
    fitting, units = 0, -1
    for _, line in lines[: cutoff.lines]:
        units += 1 + len(line.encode("utf-16-le", "replace")) // 2
        if units > cutoff.units:
            break
        fitting += 1
    loaded = "\n".join(line for _, line in lines[:fitting]) or whole[: cutoff.units]
    cut = [number for number, line in lines[fitting:] if line.strip()]
    size = len(whole.encode(errors="replace"))
    return IndexLoad(len(lines), size, estimate_tokens(whole), estimate_tokens(loaded), cut)


class _Loader:
    def __init__(self, cwd: Path, layers: list[locations.SettingsLayer], limits: Limits, notices: Notices) -> None:
        self.cwd, self.limits, self.notices = cwd, limits, notices
        lists = [value for value in locations.lookup_setting(layers, "claudeMdExcludes") if isinstance(value, list)]
        self.excludes = [pattern for patterns in lists for pattern in patterns if isinstance(pattern, str)]
        self.loaded: dict[str, Instruction] = {}

    def exists(self, path: Path) -> bool:
        return os.path.isfile(path) and not (self.excludes and self._is_excluded(path))  # noqa: PTH113

    def _is_excluded(self, path: Path) -> bool:
        from wcmatch import glob

        return glob.globmatch(path, self.excludes, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE)

    def add(self, path: Path, owner: Owner, hops: int = 0, is_rule: bool = False) -> None:
        if not self.exists(path):
            return
        real = os.path.realpath(path)
        source = None if real in self.loaded else note.read_or_skip(path, self.limits, self.notices)
        # A rule with `paths:` loads only once such a file is touched.
        if source is None or (is_rule and rule_globs(source, ClaudeCode.scope_key)):
            return
        self.loaded[real] = Instruction(source, owner, imported=hops > 0)
        if hops < _MAX_IMPORT_HOPS:
            for _, written in markdown.find_in_prose(_IMPORT, source.blocks):
                self._import(written[1], Path(real).parent, owner, hops + 1)

    def _import(self, written: str, folder: Path, owner: Owner, hops: int) -> None:
        name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;")
        path = Path(os.path.normpath(Path.home() / name[2:] if name.startswith("~/") else folder / name))
        if not self.exists(path) or _NOT_TEXT.search(name):
            return
        if owner == "project" and not path.resolve().is_relative_to(self.cwd):
            self.notices.add(f"not counted: the import {path} is outside {self.cwd}, so it loads only after approval")
        else:
            self.add(path, owner, hops)

    def add_rules(self, folder: Path, owner: Owner) -> None:
        if not os.path.isdir(folder):  # noqa: PTH112 - unlike Path.is_dir, this never raises
            return
        from wcmatch import glob

        for name in sorted(glob.glob("**/*.md", root_dir=folder, flags=glob.GLOBSTAR | glob.FOLLOW | glob.DOTGLOB)):
            # A link out of the project needs approval, as an import does.
            if owner == "user" or (folder / name).resolve().is_relative_to(folder.parent.parent):
                self.add(folder / name, owner, is_rule=True)

    def has_content(self, path: Path) -> bool:
        source = note.read_or_skip(path, self.limits, self.notices) if self.exists(path) else None
        return bool(source and text_as_loaded(source.file))


def always_loaded(
    cwd: Path, checkout: Checkout | None, layers: list[locations.SettingsLayer], limits: Limits, notices: Notices
) -> list[Instruction]:
    """Returns the instruction files that every session in `cwd` starts with, in the client's order."""
    if locations.env_is_on("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
        return []
    loader, config = _Loader(cwd, layers, limits, notices), locations.config_dir()
    loader.add(config / "CLAUDE.md", "user")
    loader.add_rules(config / "rules", "user")

    folders = [*reversed(cwd.parents), cwd]
    if checkout and checkout.root != checkout.main_root:
        # A worktree inside the main checkout has its own copy of that one's files.
        folders = [f for f in folders if f.is_relative_to(checkout.root) or not f.is_relative_to(checkout.main_root)]
    own_files = (folder / name for folder in folders for name in (*_MAIN_FILES, "CLAUDE.local.md"))
    has_own = any(loader.has_content(path) for path in own_files if path != config / "CLAUDE.md")
    mode = locations.lookup_setting(layers, "pluginConfigs", "agents-md@builtin", "options", "instructionFiles")
    use_fallback = not has_own or mode[:1] == ["claude-md-and-agents-md"]
    names = _MAIN_FILES + _FALLBACK_FILES if use_fallback else _MAIN_FILES
    for folder in folders:
        for name in names:
            loader.add(folder / name, "project")
        loader.add_rules(folder / ".claude/rules", "project")
        loader.add(folder / "CLAUDE.local.md", "project")
    return list(loader.loaded.values())
