"""Where each client looks for instructions and memory inside a repo."""

import re
from collections.abc import Iterable
from pathlib import Path

from dreamcheck.notes.note import Note

# Paths that may stand below any folder of the repo.
_INSTRUCTIONS = {
    "Claude Code": r"CLAUDE(?:\.local)?\.md|\.claude/rules/.+\.md",
    "Codex": r"AGENTS(?:\.override)?\.md",
    "Gemini CLI": r"GEMINI\.md",
    "Cursor": r"\.cursorrules|\.cursor/rules/.+\.mdc?",
    "Copilot": r"\.github/copilot-instructions\.md|\.github/instructions/.+\.instructions\.md",
}
_ANY = re.compile(rf"(?:^|/)(?:{'|'.join(_INSTRUCTIONS.values())})$")

# These are often ignored by git, so they are looked for on disk.
_PRIVATE_NOTES = (".serena/memories/**/*.md", "AGENTS.override.md", "CLAUDE.local.md")
_SUBAGENT_STORES = (".claude/agent-memory/*/", ".claude/agent-memory-local/*/")

_SCOPE_KEYS = ("paths", "globs", "applyTo")  # Claude Code's, Cursor's and Copilot's.


def instruction_files(root: Path, listed: Iterable[str]) -> list[Path]:
    """`listed` is the repo's files, from its root."""
    private = (path for pattern in _PRIVATE_NOTES for path in root.glob(pattern))
    return sorted({*(root / path for path in listed if _ANY.search(path)), *private})


def subagent_stores(root: Path) -> list[Path]:
    return sorted(folder for pattern in _SUBAGENT_STORES for folder in root.glob(pattern))


def scope(rule: Note, keys: Iterable[str] = _SCOPE_KEYS) -> list[str]:
    """The globs of the files that a rule is about."""
    globs: list[str] = []
    for value in map(rule.header.fields.get, keys):
        written = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else value
        globs += (item.strip() for item in (written if isinstance(written, list) else ()) if isinstance(item, str))
    return [glob for glob in globs if glob not in ("", "**")]
