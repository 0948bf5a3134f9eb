"""A memory file by its headings. The user writes in these files too, so they are only ever edited by line.

`insights.md`: a heading for each category, and below it one for each insight, with four bullets.

`project-<slug>.md`: one project's status, decisions, blockers, next actions and context.
"""

import datetime
import re
import unicodedata
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile, readable
from dreamcheck.vault.records import Written
from dreamcheck.vault.scan import Vault, clean, field

_HEADING = re.compile(r" {0,3}(#{1,3})[ \t]++(.{0,500}?)(?:[ \t]#++)?[ \t]*+$")


class Section(NamedTuple):
    level: int
    title: str
    start: int  # The line of its heading, from 0.
    end: int  # Where the next heading is, of whatever level.


def current_date() -> datetime.date:
    return datetime.datetime.now().astimezone().date()


def read_sections(file: TextFile) -> list[Section]:
    blocks = markdown.blocks(file.lines, frontmatter.parse(file.lines).end)
    starts = [block.line - 1 for block in blocks if block.kind == "heading" and not block.depth]
    found = [(n, match) for n in starts if (match := _HEADING.match(readable(file.lines[n])))]
    ends = [*(n for n, _ in found[1:]), len(file.lines)] if found else []
    return [Section(len(match[1]), match[2], n, end) for (n, match), end in zip(found, ends, strict=True)]


def span(file: TextFile, title: str) -> tuple[int, int] | None:
    """The lines below a second-level heading, its subsections included."""
    major = [section for section in read_sections(file) if section.level < 3]
    for n, section in enumerate(major):
        if section.level == 2 and section.title.lower() == title.lower():
            return section.start + 1, major[n + 1].start if n + 1 < len(major) else len(file.lines)
    return None


def is_placeholder(line: str) -> bool:
    return bool(re.fullmatch(r"(?:[-*+] +)?[_*]?\(.*\)[_*]?", line.strip()))


def appended(file: TextFile, title: str, new: list[str]) -> TextFile:
    """With lines at the end of a section, which is made if there is none."""
    lines = file.lines
    start, end = span(file, title) or (0, len(lines))
    if not start:
        new = [f"## {title}", "", *new]
    at = next((n + 1 for n in range(end - 1, start - 1, -1) if lines[n].strip()), start)
    goes_on = at > 0 and new[0].startswith("- ") and lines[at - 1].lstrip().startswith("- ")
    above = [""] if at > 0 and not goes_on else []
    below = [""] if at < len(lines) and lines[at].strip() else []
    return file.splice(at, at, [*above, *new, *below])


def stamped(file: TextFile, **fields: object) -> TextFile:
    """With today's date and these fields. One that the user took out stays out."""
    header = frontmatter.parse(file.lines)
    for key, value in {"updated": current_date(), **fields}.items():
        if not header.problem and header.fields.get(key, str(value)) != str(value):
            file = frontmatter.set_field(file, key, value)
    return file


# Confidence is counted in hundredths, so that steps of 0.05 add up exactly.
NEW, LESSON, SURFACED = 50, 60, 50

_BULLET = re.compile(r"\s*[-*+]\s+\*\*(observations?|confidence|last seen)(?::\*\*|\*\*:)[ \t]*(.*)", re.I)
_NUMBER = re.compile(r"(?:0?[.,]\d{1,20}|1(?:[.,]0+)?|0)(?![\d%/]|[.,]\d)")
_TIMES = re.compile(r"(?<=observed )(\d{1,9}) times?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class InsightEntry:
    category: str
    title: str
    start: int
    lines: list[str]  # From its heading to the next one.

    def _bullet(self, label: str) -> tuple[int, re.Match[str]] | None:
        matches = ((n, _BULLET.match(line)) for n, line in enumerate(self.lines))
        return next(((n, match) for n, match in matches if match and match[1].lower() == label), None)

    def _value(self, label: str) -> str:
        bullet = self._bullet(label)
        return readable(bullet[1][2]).strip() if bullet else ""

    @property
    def free_text(self) -> str:
        return readable(" ".join(line.strip() for line in self.lines[1:] if line.strip() and not _BULLET.match(line)))

    @property
    def observation(self) -> str:
        return self._value("observation")

    @property
    def confidence(self) -> int | None:
        number = _NUMBER.match(self._value("confidence"))
        return round(float(number[0].replace(",", ".")) * 100) if number else None

    @property
    def has_odd_confidence(self) -> bool:
        return self.confidence is None and bool(self._value("confidence"))

    @property
    def observations(self) -> int:
        match = re.match(r"(\d{1,9})", self._value("observations")) or _TIMES.search(self._value("confidence"))
        return int(match[1]) if match else 1

    @property
    def last_seen(self) -> str:
        match = _DATE.search(self._value("last seen")) or _DATE.search(self._value("confidence"))
        return match[0] if match else str(current_date())

    def _with(self, label: str, old: re.Pattern[str] | str, new: str) -> "InsightEntry":
        """Whatever else stands on the bullet's line stays."""
        lines = list(self.lines)
        if bullet := self._bullet(label):
            n, match = bullet
            lines[n] = lines[n][: match.start(2)] + re.sub(old, lambda _: new, match[2], count=1)
        return InsightEntry(self.category, self.title, self.start, lines)

    def with_confidence(self, confidence: int) -> "InsightEntry":
        return self._with("confidence", _NUMBER, str(confidence / 100))

    def with_observation(self, text: str) -> "InsightEntry":
        return self._with("observation", ".+", text)

    def seen_again(self) -> "InsightEntry":
        times, today = self.observations + 1, str(current_date())
        entry = self._with("confidence", _TIMES, f"{times} times")._with("confidence", _DATE, today)
        return entry._with("observations", r"^\d+", str(times))._with("last seen", _DATE, today)

    def as_written(self, is_our_wording: bool = True, is_edited: bool = False) -> Written:
        text = digest(*(line.strip() for line in self.lines if line.strip()))
        return Written(digest(self.title), digest(self.observation), text, self.confidence, is_our_wording, is_edited)


class Arrival(NamedTuple):
    key: str
    category: str
    title: str
    observation: str
    confidence: int

    @property
    def entry(self) -> InsightEntry:
        today = current_date()
        lines = [
            f"### {self.title}",
            f"- **Observation:** {self.observation}",
            f"- **Confidence:** {self.confidence / 100} (observed 1 time, last seen: {today})",
            "- **Observations:** 1",
            f"- **Last seen:** {today}",
        ]
        return InsightEntry(self.category, self.title, 0, lines)


def entries(file: TextFile | None) -> list[InsightEntry]:
    found, category = [], "Other"
    for section in read_sections(file) if file else ():
        if file and section.level == 3:
            found.append(InsightEntry(category, section.title, section.start, file.lines[section.start : section.end]))
        else:
            category = section.title if section.level == 2 else "Other"
    return found


def extended(file: TextFile | None, arrivals: list[Arrival]) -> TextFile:
    """With new insights at the ends of their categories, and the header brought up to date."""
    if file is None or not file.raw.strip():
        file = TextFile(f"---\nupdated: {current_date()}\nentry_count: 0\n---\n\n# Insights\n")
    total = len(entries(file)) + len(arrivals)
    for category in sorted({arrival.category for arrival in arrivals}):
        lines = [line for arrival in arrivals if arrival.category == category for line in ("", *arrival.entry.lines)]
        file = appended(file, category, lines[1:])
    if len(entries(file)) != total:
        raise Conflict("insights.md: a code block or comment is never closed, and would hide new insights; close it")
    return stamped(file, entry_count=total)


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
    def _header(self) -> frontmatter.Frontmatter:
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
        return [n for n in range(*span(self.file, title) or (0, 0)) if self.file.lines[n].strip()]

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
            is_furniture = is_placeholder(text) or re.match(r"#+ |<!--|```|---", text)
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
            kept = [] if bare or is_placeholder(line) else ["", line]
            file = file.splice(used[0], used[0] + 1, [f"{bare[1]}{status}{bare[2]}" if bare else status, *kept])
        return replace(self, file=file).with_field("status", status)

    def with_item(self, title: str, text: str) -> "Memory":
        used = self._used_lines(title)
        if text.lower() in map(str.lower, self.items(title)) or f"- {text}" in (self.file.lines[n] for n in used):
            return self
        if len(used) == 1 and is_placeholder(self.file.lines[used[0]]):
            return replace(self, file=self.file.splice(used[0], used[0] + 1, [f"- {text}"]))
        return replace(self, file=appended(self.file, title, [f"- {text}"]))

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


def new_memory(vault: Vault, slug: str, name: str, source: str, status: str) -> Memory:
    today = current_date()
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
