"""Reads a vault's notes and their tags, and works out which notes have changed since the last distillation."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from dreamcheck import progress, textfile
from dreamcheck.clients import registry
from dreamcheck.errors import storage_error
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.notes.frontmatter import Frontmatter
from dreamcheck.paths import VAULT_MEMORY
from dreamcheck.project import Project
from dreamcheck.redact import join_lines, redact
from dreamcheck.text import count, digest, load_json
from dreamcheck.textfile import TextFile, readable
from dreamcheck.vault.records import NoteState

_MAX_TYPE_CHARS = 60
_TYPE_KEYS = ("type", "types", "category", "categories")
_TEMPLATE_FOLDER = re.compile(r"[\W\d_]*templates?", re.I)  # `Templates`, `_templates`, `05 - Templates`
_INSTRUCTION_FILES = (*registry.instruction_names(), "MEMORY.md")
# The files under .obsidian, and the key in each, that name template folders and excluded files.
_EXCLUDING_SETTINGS = {
    "templates.json": "folder",
    "plugins/templater-obsidian/data.json": "templates_folder",
    "app.json": "userIgnoreFilters",
}

# A tag is anything but spaces and punctuation, since `\w` would miss emoji and the vowel signs of Indic scripts.
_TAG_NAME = (
    r"[^\s\x00-\x1f!-,.:-@\[-^`{-\x9f¡«»¿،؛؟।॥\u2000-\u200b\u200e-\u206f\u2e00-\u2e7f"
    r"\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20]{1,200}"
)
TAG = re.compile(f"#({_TAG_NAME})")
_LISTED_TAG = re.compile(f"#?({_TAG_NAME})")
_INLINE_TAG = re.compile(rf"(?<![^\s\u3001\u3002\uff0c])[*=~|]{{0,3}}#({_TAG_NAME})")  # `#a` and `**#a**`, not `C#`
_NOT_PROSE = re.compile(  # A `#` starts no tag in `[[Note #a]]`, `[x](y #a)`, `<b style="color: #fff">` or `$x #a$`.
    r"\[\[[^\[\]\n]{0,500}\]\]|\]\([^()\n]{0,2000}\)|<[A-Za-z!/][^<>]{0,2000}>|\$[^\s$][^$\n]{0,500}(?<=\S)\$(?!\d)"
)
_COMMENT = re.compile(r"%%.*?%%", re.S)
_TAGS_FIELD = re.compile(r"tags?\s*:(.*)", re.I)
_REDACTED = re.compile(r"\[redacted[^\]]*\]", re.I)


class Vault:
    """A folder of markdown notes, and the place of its memory files."""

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
        return textfile.read_or_skip(path, self.settings.limits.note_bytes, self.notices)

    def _excluded_paths(self) -> Iterator[Path]:
        for name, key in _EXCLUDING_SETTINGS.items():
            path = self.root / ".obsidian" / name
            file = self.read_or_skip(path)
            try:
                value = load_json(file.text).get(key) if file else None
            except (ValueError, AttributeError):
                self.notices.add(f"skipped {path}: is not a JSON object")
                continue
            yield from (self.root / text.strip("/") for text in _strings(value))

    def note_files(self) -> Iterator[Path]:
        """Yields the markdown files, apart from hidden and excluded ones, templates and instruction files."""
        excluded = set(self._excluded_paths())
        walk = os.walk(self.root, onerror=lambda error: self.notices.add(f"skipped {storage_error(error)}"))
        for top, folders, names in walk:
            here = Path(top)
            folders[:] = sorted(name for name in folders if _may_hold_notes(name) and here / name not in excluded)
            for name in folders:
                if (here / name).is_symlink():
                    self.notices.add(f"skipped {here / name}: is a link to a folder")
            paths = (here / name for name in sorted(names) if _is_note(name))
            yield from (path for path in paths if path not in excluded)


class VaultNote(NamedTuple):
    path: Path
    id: str
    top_folder: str
    state: NoteState

    @property
    def traits(self) -> set[str]:
        """Returns the keys of all that the note is evidence for: `tag:soup`, `type:recipe`, `folder:Kitchen`."""
        names = {"tag": self.state.tags, "type": self.state.types or [], "folder": [self.top_folder]}
        return {f"{kind}:{name}" for kind in names for name in names[kind] if name}


class VaultScan(NamedTuple):
    notes: list[VaultNote]
    changed: list[VaultNote]  # Those that were created, edited or moved.
    activity: int  # How many notes were changed or removed.
    states: dict[str, NoteState]  # What to store once these notes have been counted.


def find_root(project: Project, known: Container[Path]) -> Path:
    """Returns the nearest folder that is a known vault or holds `.obsidian`, or else the project's root."""
    above = project.place.folders[::-1] if project.checkout else [project.cwd, *project.cwd.parents]
    roots = (f for f in above if f in known or os.path.isdir(f / ".obsidian"))  # noqa: PTH112 - this never raises
    return next(roots, project.root)


def _may_hold_notes(folder: str) -> bool:
    return not (folder.startswith(".") or folder == "node_modules" or _TEMPLATE_FOLDER.fullmatch(folder))


def _is_note(name: str) -> bool:
    return name.lower().endswith(".md") and not name.startswith(".") and name not in _INSTRUCTION_FILES


def _strings(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def _types(value: Any) -> Iterator[str]:
    """Yields the names in a property such as `categories: ["[[Books]]", "[[Lists/Projects|work]]"]`."""
    for item in value if isinstance(value, list) else []:
        yield from _types(item)  # YAML reads an unquoted `[[Books]]` as a list in a list.
    if isinstance(value, str) and not _REDACTED.search(value):
        for name in [link.rpartition("/")[2] for link in markdown.WIKI_LINK.findall(value)] or [value]:
            if 0 < len(name) <= _MAX_TYPE_CHARS:
                yield clean(name).lower()


def clean(text: str) -> str:
    """Returns a text or a file name on one line, without secrets or control characters."""
    return join_lines(redact(re.sub(r"[\x00-\x08\x0e-\x1f\x7f]", "", readable(text))))


def text_field(parsed: Frontmatter, key: str) -> str:
    """Returns a frontmatter field as clean text, or "". Obsidian may have made the value a list of one."""
    value = parsed.fields.get(key)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return clean(value) if isinstance(value, str) else ""


def normalize_tag(tag: str) -> str:
    """Returns the form in which Obsidian compares tags: `#Docker` and `#docker` are one tag."""
    return unicodedata.normalize("NFC", tag).lower().strip("/")


def _frontmatter_tags(lines: list[str], parsed: Frontmatter) -> Iterator[str]:
    texts = [text for key, value in parsed.fields.items() if key.lower() in ("tags", "tag") for text in _strings(value)]
    for word in re.split(r"[,\s]+", " ".join(_REDACTED.sub("", text) for text in texts)):
        if match := _LISTED_TAG.fullmatch(word):
            yield match[1]
    # YAML takes an unquoted `#a` for a comment, which is not what `tags: #a #b` means.
    is_in_tags = False
    for line in lines[: parsed.end]:
        field = _TAGS_FIELD.match(line)
        is_in_tags = bool(field) or (is_in_tags and line.lstrip().startswith("- "))
        value = (field[1] if field else line).lstrip(" \t-[")
        if is_in_tags and TAG.match(value):
            yield from TAG.findall(value)


def _body_tags(lines: list[str], parsed: Frontmatter) -> list[str]:
    if not any(_INLINE_TAG.search(line) for line in lines[parsed.end :]):
        return []  # Parsing the blocks is most of what reading a note costs.
    blocks = markdown.blocks(lines, parsed.end)
    prose = "\n".join(markdown.without_code(block.text, ".") for block in blocks if block.kind in ("text", "row"))
    return _INLINE_TAG.findall(_NOT_PROSE.sub(".", _COMMENT.sub(" ", prose)))


def tags_of(lines: list[str], parsed: Frontmatter) -> list[str]:
    """Returns a note's tags, from its frontmatter and its prose, normalised and sorted."""
    tags = set(map(normalize_tag, [*_frontmatter_tags(lines, parsed), *_body_tags(lines, parsed)]))
    return sorted(tag for tag in tags if tag.strip("-_/") and not tag.isdigit())


def _read_state(vault: Vault, path: Path, stored: NoteState | None) -> NoteState | None:
    """Returns a note's current state. The file is opened only if its size or one of its times has changed."""
    try:
        status = path.stat()
    except OSError as error:
        vault.notices.add(f"skipped {storage_error(error, path)}")
        return None
    stat_digest = digest(status.st_mtime_ns, status.st_ctime_ns, status.st_size, length=10)
    is_current = stored and stored.types is not None and stored.stat_digest == stat_digest
    file = None if is_current else vault.read_or_skip(path)
    if file is None:
        return stored
    if stored and stored.types is not None and stored.content_digest == digest(file.text):
        return replace(stored, stat_digest=stat_digest)
    lines = redact(file.text).split("\n")
    parsed = frontmatter.parse(lines, vault.settings.limits.nesting)
    if parsed.problem:
        vault.notices.add(f"{path}:{parsed.problem_line}: {parsed.problem}, so some of its tags may be missed")
    types = sorted(set(_types([value for key, value in parsed.fields.items() if key.lower() in _TYPE_KEYS])))
    return NoteState(stat_digest, digest(file.text), digest(path.name), tags_of(lines, parsed), "", types=types)


def _read_notes(vault: Vault, known: dict[str, NoteState]) -> Iterator[VaultNote]:
    paths = list(vault.note_files())
    clean_name = cache(clean)  # Thousands of notes share a few folders.
    for done, path in enumerate(paths):
        progress.report("Reading notes", done, len(paths))
        relative = unicodedata.normalize("NFC", "/".join(path.parts[len(vault.root.parts) :]))
        id = digest(relative)
        folder = relative.partition("/")[0] if "/" in relative else ""
        if state := _read_state(vault, path, known.get(id)):
            yield VaultNote(path, id, clean_name(folder), state)


def scan_vault(vault: Vault, known: dict[str, NoteState] | None) -> VaultScan:
    """Reads the notes and compares them with their known states. A note that was moved is not new evidence."""
    known = known or {}
    notes = list(_read_notes(vault, known))
    present = {note.id for note in notes}
    gone = {id: state for id, state in known.items() if id not in present}
    gone_by_digest = defaultdict(list)
    for id, state in gone.items():
        gone_by_digest[state.content_digest].append(id)
        gone_by_digest[state.name_digest].append(id)

    def state_before_move(note: VaultNote) -> NoteState | None:
        for ids in (gone_by_digest[note.state.content_digest], gone_by_digest[note.state.name_digest]):
            while ids:
                if earlier := gone.pop(ids.pop(), None):
                    return earlier
        return None

    changed, states = [], {}
    for n, note in enumerate(notes):
        stored = known.get(note.id)
        earlier = stored or state_before_move(note)
        counted = earlier.counted if earlier else []
        notes[n] = note._replace(state=replace(note.state, counted=counted, is_gone=False))
        states[note.id] = replace(note.state, counted=sorted(note.traits.union(counted)), is_gone=False)
        if stored is None or stored.is_gone or stored.content_digest != note.state.content_digest:
            changed.append(notes[n])
    removed = sum(not state.is_gone for state in gone.values())
    # A removed note keeps its state, so that it is not new evidence if it comes back from the trash.
    states |= {id: replace(state, is_gone=True) for id, state in gone.items()}
    return VaultScan(notes, changed, len(changed) + removed, states)


def why_due(vault: Vault, scanned: VaultScan) -> str | None:
    """Returns the reason why a distillation is due, if one is."""
    if scanned.activity >= vault.settings.vault.due_notes:
        return f"{count(scanned.activity, 'note')} changed"
    for tag, notes in Counter(tag for note in scanned.changed for tag in note.state.tags).most_common(1):
        if notes >= vault.settings.vault.due_cluster:
            return f"{count(notes, 'changed note')} with #{tag}"
    return None
