"""Where a vault starts, which of its files are notes, and where its memory is.

A note's tags, in each of the ways that Obsidian lets one write them.

The vault's notes, redacted as they are read, and what has happened to them since the last distillation.
"""

import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from dreamcheck import progress, textfile
from dreamcheck.errors import StorageError, storage_error
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.frontmatter import Frontmatter
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.project import Project
from dreamcheck.redact import join_lines, redact
from dreamcheck.text import count, digest
from dreamcheck.textfile import TextFile, readable
from dreamcheck.vault.records import Seen

_TEMPLATES = re.compile(r"[\W\d_]*templates?", re.I)  # Also `_templates` and `05 - Templates`.
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "MEMORY.md")
_LEFT_OUT = (
    ("templates.json", "folder"),
    ("plugins/templater-obsidian/data.json", "templates_folder"),
    ("app.json", "userIgnoreFilters"),
)


def root_of(project: Project, known: Container[Path]) -> Path:
    """The nearest folder that is marked as a vault, or else the project's root."""
    above = project.place.folders[::-1] if project.checkout else [project.cwd, *project.cwd.parents]
    marked = (f for f in above if f in known or os.path.isdir(f / ".obsidian"))  # noqa: PTH112 - this never raises
    return next(marked, project.root)


class Vault:
    def __init__(self, project: Project, root: Path) -> None:
        self.root = root
        self.settings = project.settings
        self.notices = project.notices
        self.memory = root / VAULT_MEMORY
        self.archive = self.memory / "archive"
        self.insights = self.memory / "insights.md"

    def read(self, path: Path) -> TextFile | None:
        return textfile.read(path, self.settings.limits.note_bytes)

    def read_or_skip(self, path: Path) -> TextFile | None:
        try:
            return self.read(path)
        except StorageError as error:
            self.notices.add(f"skipped {error}")
            return None

    def _left_out(self) -> Iterator[Path]:
        """The template folders and excluded files that Obsidian's own settings name."""
        for name, key in _LEFT_OUT:
            path = self.root / ".obsidian" / name
            file = self.read_or_skip(path)
            try:
                value = json.loads(file.text).get(key) if file else None
            except (ValueError, AttributeError, RecursionError):
                self.notices.add(f"skipped {path}: is not a JSON object")
                continue
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, str):
                    yield self.root / item.strip("/")

    def note_files(self) -> Iterator[Path]:
        left_out = set(self._left_out())
        for top, folders, names in os.walk(
            self.root, onerror=lambda error: self.notices.add(f"skipped {storage_error(error)}")
        ):
            here = Path(top)
            folders[:] = sorted(
                name
                for name in folders
                if not (name[0] == "." or name == "node_modules" or _TEMPLATES.fullmatch(name))
                and here / name not in left_out
            )
            for link in (here / name for name in folders if (here / name).is_symlink()):
                self.notices.add(f"skipped {link}: is a link to a folder")
            for name in sorted(names):
                is_note = name.lower().endswith(".md") and name[0] != "." and name not in _INSTRUCTIONS
                if is_note and (path := here / name) not in left_out:
                    yield path


# Whatever is no space or punctuation, since `\w` would miss emoji and the vowel signs of Indic scripts.
_NAME = (
    r"[^\s\x00-\x1f!-,.:-@\[-^`{-\x9f¡«»¿،؛؟।॥\u2000-\u200b\u200e-\u206f\u2e00-\u2e7f"
    r"\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20]{1,200}"
)
TAG = re.compile(f"#({_NAME})")
_WHOLE = re.compile(f"#?({_NAME})")
_INLINE = re.compile(rf"(?<![^\s\u3001\u3002\uff0c])[*=~|]{{0,3}}#({_NAME})")
_NOT_PROSE = re.compile(
    r"\[\[[^\[\]\n]{0,500}\]\]|\]\([^()\n]{0,2000}\)|<[A-Za-z!/][^<>]{0,2000}>|\$[^\s$][^$\n]{0,500}(?<=\S)\$(?!\d)"
)
_COMMENT = re.compile(r"%%.*?%%", re.S)
_FIELD = re.compile(r"tags?\s*:(.*)", re.I)
_REDACTED = re.compile(r"\[redacted[^\]]*\]", re.I)


def normalize_tag(tag: str) -> str:
    """Obsidian takes `#Docker` and `#docker` for one tag."""
    return unicodedata.normalize("NFC", tag).lower().strip("/")


def _written(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    words = (w for item in items if isinstance(item, str) for w in re.split(r"[,\s]+", _REDACTED.sub("", item)))
    return [match[1] for word in words if (match := _WHOLE.fullmatch(word))]


def _in_header(lines: list[str], header: Frontmatter) -> list[str]:
    found = [tag for key, value in header.fields.items() if key.lower() in ("tags", "tag") for tag in _written(value)]
    # YAML takes an unquoted `#a` for a comment, which is not what `tags: #a #b` means.
    is_inside = False
    for line in lines[: header.end]:
        field = _FIELD.match(line)
        is_inside = bool(field) or (is_inside and line.lstrip().startswith("- "))
        value = (field[1] if field else line).lstrip(" \t-[")
        if is_inside and TAG.match(value):
            found += TAG.findall(value)
    return found


def _in_body(lines: list[str], header: Frontmatter) -> list[str]:
    if not any(_INLINE.search(line) for line in lines[header.end :]):
        return []  # Parsing the blocks is most of what reading a note costs.
    blocks = markdown.blocks(lines, header.end)
    prose = "\n".join(markdown.without_code(block.text, ".") for block in blocks if block.kind in ("text", "row"))
    return _INLINE.findall(_NOT_PROSE.sub(".", _COMMENT.sub(" ", prose)))


def tags_of(lines: list[str], header: Frontmatter) -> list[str]:
    found = set(map(normalize_tag, [*_in_header(lines, header), *_in_body(lines, header)]))
    return sorted(tag for tag in found if tag.strip("-_/") and not tag.isdigit())


def clean(text: str) -> str:
    """Fit to be written: on one line, and without secrets or control characters."""
    return join_lines(redact(re.sub(r"[\x00-\x08\x0e-\x1f\x7f]", "", readable(text))))


def field(header: Frontmatter, key: str) -> str:
    """Obsidian's properties turn a single value into a list of one."""
    value = header.fields.get(key)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return clean(value) if isinstance(value, str) else ""


class VaultNote(NamedTuple):
    path: Path
    id: str
    folder: str  # The one at the top of the vault.
    seen: Seen

    @property
    def traits(self) -> set[str]:
        named = (("type", self.seen.type), ("folder", self.folder))
        return {f"tag:{tag}" for tag in self.seen.tags} | {f"{kind}:{name}" for kind, name in named if name}


@dataclass
class VaultScan:
    notes: list[VaultNote]
    changed: list[VaultNote]  # Made, edited or moved.
    removed: int
    record: dict[str, Seen]  # What the ledger holds once all of this has counted.

    @property
    def activity(self) -> int:
        return len(self.changed) + self.removed


def _parsed(vault: Vault, path: Path, file: TextFile, stamp: str) -> Seen:
    lines = redact(file.text).split("\n")
    header = frontmatter.parse(lines, vault.settings.limits.nesting)
    if header.problem:
        vault.notices.add(f"{path}:{header.problem_line}: {header.problem}, so some of its tags may be missed")
    type = field(header, "type").strip("[]").lower()
    is_name = len(type) <= 60 and "redacted" not in type
    return Seen(stamp, digest(file.text), digest(path.name), tags_of(lines, header), type if is_name else "")


def _read(vault: Vault, known: dict[str, Seen]) -> Iterator[VaultNote]:
    """Only a file with another size or time is opened."""
    paths, folders = list(vault.note_files()), dict[str, str]()
    for done, path in enumerate(paths):
        progress.report("Reading notes", done, len(paths))
        relative = unicodedata.normalize("NFC", "/".join(path.parts[len(vault.root.parts) :]))
        id, top = digest(relative), relative.partition("/")[0] if "/" in relative else ""
        seen = known.get(id)
        try:
            status = path.stat()
        except OSError as error:
            vault.notices.add(f"skipped {storage_error(error, path)}")
            continue
        stamp = digest(status.st_mtime_ns, status.st_ctime_ns, status.st_size, length=10)
        if (seen is None or seen.stamp != stamp) and (file := vault.read_or_skip(path)):
            is_same = seen and seen.content == digest(file.text)
            seen = replace(seen, stamp=stamp) if seen and is_same else _parsed(vault, path, file, stamp)
        if seen:
            if top not in folders:
                folders[top] = clean(top)
            yield VaultNote(path, id, folders[top], seen)


def scan_vault(vault: Vault, known: dict[str, Seen] | None) -> VaultScan:
    known = known or {}
    found = list(_read(vault, known))
    present = {note.id for note in found}
    gone = {id: seen for id, seen in known.items() if id not in present}
    by_likeness = defaultdict(list)
    for id, seen in gone.items():
        by_likeness[seen.content].append(id)
        by_likeness[seen.name].append(id)

    def moved(note: VaultNote) -> Seen | None:
        """A note that was moved or renamed is still the same piece of evidence."""
        for ids in (by_likeness[note.seen.content], by_likeness[note.seen.name]):
            while ids:
                if earlier := gone.pop(ids.pop(), None):
                    return earlier
        return None

    checked = VaultScan([], [], 0, {})
    for read in found:
        here = known.get(read.id)
        earlier = here or moved(read)
        note = read._replace(seen=replace(read.seen, counted=earlier.counted if earlier else [], is_gone=False))
        checked.notes.append(note)
        checked.record[note.id] = replace(note.seen, counted=sorted(note.traits.union(note.seen.counted)))
        if here is None or here.is_gone or here.content != note.seen.content:
            checked.changed.append(note)
    checked.removed = sum(not seen.is_gone for seen in gone.values())
    # One that comes back from the trash is no new evidence either.
    checked.record |= {id: replace(seen, is_gone=True) for id, seen in gone.items()}
    return checked


def why_due(vault: Vault, checked: VaultScan) -> str | None:
    settings = vault.settings.vault
    if checked.activity >= settings.due_notes:
        return f"{count(checked.activity, 'note')} changed"
    shared = Counter(tag for note in checked.changed for tag in note.seen.tags).most_common(1)
    return next((f"{count(n, 'changed note')} with #{tag}" for tag, n in shared if n >= settings.due_cluster), None)
