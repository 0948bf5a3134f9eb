"""`project-<slug>.md`: one project's status, decisions, blockers, next actions and context."""

import re
import unicodedata
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import frontmatter
from dreamcheck.notes.textfile import TextFile, digest
from dreamcheck.vault import sections
from dreamcheck.vault.layout import Vault
from dreamcheck.vault.survey import clean, field

STATUS, DECISIONS, BLOCKERS, NEXT, CONTEXT = "Current Status", "Key Decisions", "Blockers", "Next Actions", "Context"
ACTIVE, COMPLETED, ARCHIVED = "active", "completed", "archived"

_NOTHING = "(none yet)"
_MARKER = re.compile(r"(?:[-*+]|\d{1,3}[.)])\s+(\[.\]\s+)?")
_SOURCE = re.compile(r"\**(?:source|project)(?: note)?\**:\**\s*(?:\[\[.*\]\]|.*\.md`?)$|\[\[[^\]]*\]\]$", re.I)


def slug_of(name: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", name.lower()) if not unicodedata.combining(c))
    return re.sub(r"[^a-z0-9]+", "-", letters)[:80].strip("-")


def free_slug(name: str, source: str, taken: Container[str]) -> str:
    """A name in another script, or one that two notes share, gets a digest."""
    slug = slug_of(name)
    while not slug or slug in taken:
        slug = f"{slug}-{digest(source, length=6)}".lstrip("-")
    return slug


def status_of(text: str) -> str:
    status = re.sub(r"[\s_]+", "-", text.lower())[:40]
    return COMPLETED if status in ("complete", "done", "finished", ARCHIVED) else status


@dataclass(frozen=True)
class Memory:
    slug: str
    path: Path
    file: TextFile

    @cached_property
    def _header(self) -> frontmatter.Header:
        return frontmatter.parse(self.file.lines)

    def field(self, key: str) -> str:
        return field(self._header, key)

    @property
    def name(self) -> str:
        return self.field("project") or self.slug

    @property
    def status(self) -> str:
        return self.field("status").lower() or ACTIVE

    def _used_lines(self, title: str) -> list[int]:
        return [n for n in range(*sections.span(self.file, title) or (0, 0)) if self.file.lines[n].strip()]

    def _items(self, title: str) -> Iterator[tuple[int, int, str]]:
        """Each with its lines. A ticked box is no longer an open item."""
        lines, used = self.file.lines, self._used_lines(title)
        starts = [n for n in used if n - 1 not in used or not lines[n][0].isspace() or _MARKER.match(lines[n].strip())]
        for start in starts:
            end = start + 1
            while end in used and end not in starts:
                end += 1
            text = clean("\n".join(lines[start:end]))
            marker = _MARKER.match(text)
            is_ticked = title in (BLOCKERS, NEXT) and marker and (marker[1] or "").lower().startswith("[x]")
            is_furniture = sections.is_placeholder(text) or re.match(r"#+ |<!--|```|---", text)
            item = text[marker.end() :] if marker else text
            if not (is_ticked or is_furniture or _SOURCE.match(item)):
                yield start, end, item

    def items(self, title: str) -> list[str]:
        return [text for _, _, text in self._items(title)]

    def with_field(self, key: str, value: object) -> "Memory":
        try:
            return replace(self, file=frontmatter.set_field(self.file, key, value))
        except Conflict as error:
            raise Conflict(f"{self.path}: {error}") from error

    def with_status(self, status: str) -> "Memory":
        """The section's first line follows if it only gives the status. The user's own words stay below."""
        if status == self.status:
            return self
        file = self.file
        if used := self._used_lines(STATUS):
            line = file.lines[used[0]]
            bare = re.fullmatch(rf"(\W*(?:status\W*)?){re.escape(self.status)}(\W*)", line, re.I)
            kept = [] if bare or sections.is_placeholder(line) else ["", line]
            file = file.splice(used[0], used[0] + 1, [f"{bare[1]}{status}{bare[2]}" if bare else status, *kept])
        return replace(self, file=file).with_field("status", status)

    def with_item(self, title: str, text: str) -> "Memory":
        used = self._used_lines(title)
        if text.lower() in map(str.lower, self.items(title)) or f"- {text}" in (self.file.lines[n] for n in used):
            return self
        if len(used) == 1 and sections.is_placeholder(self.file.lines[used[0]]):
            return replace(self, file=self.file.splice(used[0], used[0] + 1, [f"- {text}"]))
        return replace(self, file=sections.appended(self.file, title, [f"- {text}"]))

    def without_item(self, text: str) -> "Memory":
        """Without the one blocker or next action that holds these words."""
        every = [(title, *item) for title in (BLOCKERS, NEXT) for item in self._items(title)]
        found = [item for item in every if text.lower() == item[3].lower()]
        found = found[:1] or [item for item in every if text.lower() in item[3].lower()]
        if len(found) != 1:
            fits = f"fits {len(found)} blockers and next actions" if found else "is no blocker or next action"
            raise DreamcheckError(f'"{text}" {fits} of {self.name}')
        title, start, end, _ = found[0]
        is_last = len(self._used_lines(title)) == end - start
        return replace(self, file=self.file.splice(start, end, [_NOTHING] if is_last else []))


def new(vault: Vault, slug: str, name: str, source: str, status: str) -> Memory:
    today = sections.today()
    header = frontmatter.dump({"project": name, "source": source, "status": status})
    lines = ["---", *header, f"created: {today}", f"updated: {today}", "---", "", f"# Project Memory: {name}"]
    bodies = {STATUS: status, DECISIONS: _NOTHING, BLOCKERS: _NOTHING, NEXT: _NOTHING}
    for title, body in (bodies | {CONTEXT: f"Source: [[{source.rpartition('.')[0]}]]"}).items():
        lines += ["", f"## {title}", "", body]
    return Memory(slug, vault.memory / f"project-{slug}.md", TextFile("\n".join(lines) + "\n"))


def in_folder(vault: Vault, folder: Path) -> list[Memory]:
    """A project's later archived copies are `project-<slug>.2.md` and so on."""
    paths = sorted(folder.glob("project-*.md"), key=lambda path: (len(path.name), path.name))
    named = ((re.fullmatch(r"project-([a-z0-9-]*)(?:\.\d+)?\.md", path.name), path) for path in paths)
    return [Memory(name[1], path, file) for name, path in named if name and (file := vault.read_or_skip(path))]
