"""The supported clients. To add one, write a module with a `Client` subclass and list it here."""

import re
from collections.abc import Iterable
from pathlib import Path

from dreamcheck.clients import claude, codex, copilot, cursor, gemini, opencode, others
from dreamcheck.clients.base import Client, rule_globs
from dreamcheck.notes.note import Note

CLIENTS: list[Client] = [
    claude.ClaudeCode(),
    codex.Codex(),
    gemini.GeminiCli(),
    cursor.Cursor(),
    copilot.Copilot(),
    opencode.OpenCode(),
    others.Others(),
]


def installable() -> dict[str, Client]:
    return {client.name: client for client in CLIENTS if client.can_install}


def instruction_names() -> list[str]:
    """Returns the names of the general instruction files, such as "AGENTS.md"."""
    return list(dict.fromkeys(name for client in CLIENTS for name in client.instruction_names))


def _instruction_pattern() -> re.Pattern[str]:
    patterns = [*map(re.escape, instruction_names()), *(rule for client in CLIENTS for rule in client.rule_patterns)]
    return re.compile(rf"(?:^|/)(?:{'|'.join(patterns)})$")


def instruction_files(root: Path, repo_files: Iterable[str]) -> list[Path]:
    """Returns the instruction files among `repo_files`, which are relative to `root`, and the private notes on disk."""
    private = (path for client in CLIENTS for glob in client.private_notes for path in root.glob(glob))
    return sorted({*(root / path for path in filter(_instruction_pattern().search, repo_files)), *private})


def miscased_files(root: Path, repo_files: Iterable[str]) -> dict[Path, Path]:
    """Returns the files that would be instruction files in another letter case, by the names that clients look for.

    Below the root only the extension counts, since `docs/agents.md` is more likely a page about agents.
    """
    names = {name.lower(): name for name in instruction_names()}
    usual = {
        path: names.get(path.lower()) or re.sub(r"\.\w+$", lambda end: end[0].lower(), path) for path in repo_files
    }
    others = {name: path for path, name in usual.items() if name != path}
    return {root / name: root / others[name] for name in filter(_instruction_pattern().search, others)}


def subagent_stores(root: Path) -> list[Path]:
    return sorted(folder for client in CLIENTS for glob in client.subagent_stores for folder in root.glob(glob))


def skill_folders(root: Path) -> list[Path]:
    return [root / name for client in CLIENTS for name in client.skill_folders]


def procedure_folders() -> list[str]:
    """Returns the folders of skills, commands, prompts and agents, such as `.claude/skills`."""
    return [f"{top}/{name}" for client in CLIENTS for top in client.skill_folders for name in client.procedure_folders]


def scope_globs(rule: Note) -> list[str]:
    """Returns the globs of the files that a rule is limited to, under any client's key."""
    keys = dict.fromkeys(client.scope_key for client in CLIENTS if client.scope_key)
    return [glob for key in keys for glob in rule_globs(rule, key)]
