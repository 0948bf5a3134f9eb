"""The instruction files that Claude Code loads at the start of a session, in its order."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from dreamcheck.agents import note_files
from dreamcheck.agents.claude import settings
from dreamcheck.agents.claude.injection import injected
from dreamcheck.config import Limits
from dreamcheck.errors import Notices
from dreamcheck.git import Checkout
from dreamcheck.notes import markdown, note
from dreamcheck.notes.note import Note

_IMPORT = re.compile(r"(?<![^\s*\[])@((?:[^\s\\*\]]|\\ )+)")
_NOT_TEXT = re.compile(r"\.(?:png|jpe?g|gif|webp|ico|pdf|zip|gz|mp[34]|woff2?|exe|so)$", re.I)
_IMPORT_HOPS = 4
_MAIN_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")

Owner = Literal["user", "project"]


class Instruction(NamedTuple):
    note: Note
    owner: Owner
    imported: bool = False


class _Loader:
    def __init__(self, cwd: Path, layers: list[settings.Layer], limits: Limits, notices: Notices) -> None:
        self.cwd, self.limits, self.notices = cwd, limits, notices
        lists = [value for value in settings.lookup(layers, "claudeMdExcludes") if isinstance(value, list)]
        self.excludes = [pattern for patterns in lists for pattern in patterns if isinstance(pattern, str)]
        self.loaded: dict[str, Instruction] = {}

    def exists(self, path: Path) -> bool:
        return os.path.isfile(path) and not (self.excludes and self._is_excluded(path))  # noqa: PTH113

    def _is_excluded(self, path: Path) -> bool:
        from wcmatch import glob

        return glob.globmatch(path, self.excludes, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE)

    def add(self, path: Path, owner: Owner, hops: int = 0, is_rule: bool = False) -> None:
        if not self.exists(path) or (real := os.path.realpath(path)) in self.loaded:
            return
        found = note.read_or_skip(path, self.limits, self.notices)
        # A rule with `paths:` loads only once such a file is touched.
        if found is None or (is_rule and note_files.scope(found, ["paths"])):
            return
        self.loaded[real] = Instruction(found, owner, imported=hops > 0)
        if hops < _IMPORT_HOPS:
            for _, written in markdown.find_in_prose(_IMPORT, found.blocks):
                self._import(written[1], Path(real).parent, owner, hops + 1)

    def _import(self, written: str, folder: Path, owner: Owner, hops: int) -> None:
        name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;")
        path = Path(os.path.normpath(Path.home() / name[2:] if name.startswith("~/") else folder / name))
        if not self.exists(path) or _NOT_TEXT.search(name):
            return
        if owner == "project" and not path.resolve().is_relative_to(self.cwd):
            self.notices.add(
                f"not counted: the client loads the import {path} only after approval, as it is outside {self.cwd}"
            )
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

    def says_something(self, path: Path) -> bool:
        found = note.read_or_skip(path, self.limits, self.notices) if self.exists(path) else None
        return bool(found and injected(found.file))


def always_loaded(
    cwd: Path, checkout: Checkout | None, layers: list[settings.Layer], limits: Limits, notices: Notices
) -> list[Instruction]:
    if settings.is_on("CLAUDE_CODE_DISABLE_CLAUDE_MDS"):
        return []
    loader, config = _Loader(cwd, layers, limits, notices), settings.config_dir()
    loader.add(config / "CLAUDE.md", "user")
    loader.add_rules(config / "rules", "user")

    folders = [*reversed(cwd.parents), cwd]
    if checkout and checkout.root != checkout.main_root:
        # A worktree inside the main checkout has its own copy of that one's files.
        folders = [f for f in folders if f.is_relative_to(checkout.root) or not f.is_relative_to(checkout.main_root)]
    own_files = (folder / name for folder in folders for name in (*_MAIN_FILES, "CLAUDE.local.md"))
    has_own = any(loader.says_something(path) for path in own_files if path != config / "CLAUDE.md")
    mode = settings.lookup(layers, "pluginConfigs", "agents-md@builtin", "options", "instructionFiles")
    use_fallback = not has_own or mode[:1] == ["claude-md-and-agents-md"]
    for folder in folders:
        for name in (*_MAIN_FILES, *(_FALLBACK_FILES if use_fallback else ())):
            loader.add(folder / name, "project")
        loader.add_rules(folder / ".claude/rules", "project")
        loader.add(folder / "CLAUDE.local.md", "project")
    return list(loader.loaded.values())
