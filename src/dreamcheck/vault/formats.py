"""Reads and edits a vault's memory files. The user writes in them too, so they are only ever edited by line.

`insights.md` has a heading for each category, and below that a heading and four bullets for each insight.
`project-<slug>.md` has a section each for a project's status, decisions, blockers, next actions and context.
"""

import datetime
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import frontmatter, markdown
from dreamcheck.text import digest
from dreamcheck.textfile import TextFile
from dreamcheck.vault.records import WrittenInsight
from dreamcheck.vault.scan import Vault, clean, text_field

# Confidence is counted in hundredths, so that steps of 0.05 add up exactly.
NEW_CONFIDENCE, LESSON_CONFIDENCE, MIN_CALLOUT_CONFIDENCE = 50, 60, 50
STATUS, DECISIONS, BLOCKERS, NEXT, CONTEXT = "Current Status", "Key Decisions", "Blockers", "Next Actions", "Context"
ACTIVE, COMPLETED, ARCHIVED = "active", "completed", "archived"
LESSONS = "Project Lessons"  # The category of the insights that come from archived projects.

_HEADING = re.compile(r" {0,3}(#{1,3})[ \t]++(.{0,500}?)(?:[ \t]#++)?[ \t]*+$")
_BULLET = re.compile(r"\s*[-*+]\s+\*\*(observations?|confidence|last seen)(?::\*\*|\*\*:)[ \t]*(.*)", re.I)
_CONFIDENCE = re.compile(r"(?:0?[.,]\d{1,20}|1(?:[.,]0+)?|0)(?![\d%/]|[.,]\d)")  # `0.7` or `1`, not `70%` or `1/2`
_TIMES_OBSERVED = re.compile(r"(?<=observed )(\d{1,9}) times?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NONE_YET = "(none yet)"
_PLACEHOLDER = re.compile(r"\s*(?:[-*+] +)?[_*]?\(.*\)[_*]?\s*$")  # `(none yet)`, `- _(No decisions)_`
_LIST_MARKER = re.compile(r"(?:[-*+]|\d{1,3}[.)])\s+(\[.\]\s+)?")  # `- `, `1. `, `- [x] `
_MARKUP = re.compile(r"#+ |<!--|```|---")
# The link back to the project's note, as in `Source: [[Plan]]`.
_SOURCE_LINK = re.compile(r"\**(?:source|project)(?: note)?\**:\**\s*(?:\[\[.*\]\]|.*\.md`?)$|\[\[[^\]]*\]\]$", re.I)


class _Section(NamedTuple):
    level: int
    title: str
    start: int  # The line of its heading, from 0.
    end: int  # The line of the next heading, of any level.


@dataclass(frozen=True)
class InsightEntry:
    """One insight as `insights.md` has it: the lines from its heading to the next heading."""

    category: str
    title: str
    start: int
    lines: list[str]

    def _bullets(self, label: str) -> Iterator[tuple[int, re.Match[str]]]:
        for n, line in enumerate(self.lines):
            match = _BULLET.match(line)
            if match and match[1].lower() == label:
                yield n, match

    def _value(self, label: str) -> str:
        return next((match[2].strip() for _, match in self._bullets(label)), "")

    @property
    def free_text(self) -> str:
        return " ".join(line.strip() for line in self.lines[1:] if line.strip() and not _BULLET.match(line))

    @property
    def observation(self) -> str:
        return self._value("observation")

    @property
    def confidence(self) -> int | None:
        number = _CONFIDENCE.match(self._value("confidence"))
        return round(float(number[0].replace(",", ".")) * 100) if number else None

    @property
    def has_invalid_confidence(self) -> bool:
        return self.confidence is None and bool(self._value("confidence"))

    @property
    def observations(self) -> int:
        match = re.match(r"(\d{1,9})", self._value("observations")) or _TIMES_OBSERVED.search(self._value("confidence"))
        return int(match[1]) if match else 1

    @property
    def last_seen(self) -> str:
        match = _DATE.search(self._value("last seen")) or _DATE.search(self._value("confidence"))
        return match[0] if match else str(today())

    def _edited(self, label: str, old: re.Pattern[str] | str, new: str) -> "InsightEntry":
        """Returns a copy with `old` replaced once in the first bullet with this label. The rest of that line stays."""
        for n, match in self._bullets(label):
            line = self.lines[n][: match.start(2)] + re.sub(old, lambda _: new, match[2], count=1)
            return replace(self, lines=[*self.lines[:n], line, *self.lines[n + 1 :]])
        return self

    def with_confidence(self, confidence: int) -> "InsightEntry":
        return self._edited("confidence", _CONFIDENCE, str(confidence / 100))

    def with_observation(self, text: str) -> "InsightEntry":
        return self._edited("observation", ".+", text)

    def seen_again(self) -> "InsightEntry":
        times, date = self.observations + 1, str(today())
        entry = self._edited("confidence", _TIMES_OBSERVED, f"{times} times")._edited("confidence", _DATE, date)
        return entry._edited("observations", r"^\d+", str(times))._edited("last seen", _DATE, date)

    def as_written(self, is_our_wording: bool = True, is_edited: bool = False) -> WrittenInsight:
        lines = digest(*(line.strip() for line in self.lines if line.strip()))
        title, observation = digest(self.title), digest(self.observation)
        return WrittenInsight(title, observation, lines, self.confidence, is_our_wording, is_edited)


class NewInsight(NamedTuple):
    """An insight that is about to be added."""

    key: str
    category: str
    title: str
    observation: str
    confidence: int

    @property
    def entry(self) -> InsightEntry:
        lines = [
            f"### {self.title}",
            f"- **Observation:** {self.observation}",
            f"- **Confidence:** {self.confidence / 100} (observed 1 time, last seen: {today()})",
            "- **Observations:** 1",
            f"- **Last seen:** {today()}",
        ]
        return InsightEntry(self.category, self.title, 0, lines)


@dataclass(frozen=True)
class ProjectMemoryFile:
    """A project's memory file. Each edit returns a new one."""

    slug: str
    path: Path
    file: TextFile

    @cached_property
    def _frontmatter(self) -> frontmatter.Frontmatter:
        return frontmatter.parse(self.file.lines)

    def field(self, key: str) -> str:
        return text_field(self._frontmatter, key)

    @property
    def name(self) -> str:
        return self.field("project") or self.slug

    @property
    def status(self) -> str:
        return self.field("status").lower() or ACTIVE

    def _filled_lines(self, title: str) -> list[int]:
        return [n for n in _section_body(self.file, title) or () if self.file.lines[n].strip()]

    def _items(self, title: str) -> Iterator[tuple[int, int, str]]:
        """Yields the start, end and text of each item of a section. A ticked blocker or action is left out."""
        lines, filled = self.file.lines, self._filled_lines(title)
        indented = {n for n in filled if lines[n][0].isspace() and not _LIST_MARKER.match(lines[n].strip())}
        for start in (n for n in filled if n not in indented or n - 1 not in filled):
            end = start + 1
            while end in indented:
                end += 1
            text = clean("\n".join(lines[start:end]))
            marker = _LIST_MARKER.match(text)
            item = text[marker.end() :] if marker else text
            is_ticked = title in (BLOCKERS, NEXT) and marker and "[x]" in marker[0].lower()
            if not (is_ticked or _PLACEHOLDER.match(text) or _MARKUP.match(text) or _SOURCE_LINK.match(item)):
                yield start, end, item

    def items(self, title: str) -> list[str]:
        return [text for _, _, text in self._items(title)]

    def with_field(self, key: str, value: object) -> "ProjectMemoryFile":
        try:
            return replace(self, file=frontmatter.set_field(self.file, key, value))
        except Conflict as error:
            raise Conflict(f"{self.path}: {error}") from error

    def with_status(self, status: str) -> "ProjectMemoryFile":
        """Sets the status in the frontmatter and at the top of its section. The user's own words there stay below."""
        if status == self.status:
            return self
        file = self.file
        if filled := self._filled_lines(STATUS):
            line = file.lines[filled[0]]
            if only_status := re.fullmatch(rf"(\W*(?:status\W*)?){re.escape(self.status)}(\W*)", line, re.I):
                new = [f"{only_status[1]}{status}{only_status[2]}"]
            else:
                new = [status] if _PLACEHOLDER.match(line) else [status, "", line]
            file = file.splice(filled[0], filled[0] + 1, new)
        return replace(self, file=file).with_field("status", status)

    def with_item(self, title: str, text: str) -> "ProjectMemoryFile":
        filled = self._filled_lines(title)
        if text.lower() in map(str.lower, self.items(title)) or f"- {text}" in (self.file.lines[n] for n in filled):
            return self
        if len(filled) == 1 and _PLACEHOLDER.match(self.file.lines[filled[0]]):
            return replace(self, file=self.file.splice(filled[0], filled[0] + 1, [f"- {text}"]))
        return replace(self, file=_append_to_section(self.file, title, [f"- {text}"]))

    def without_item(self, text: str) -> "ProjectMemoryFile":
        """Removes the one blocker or next action that holds this text. An exact match comes first."""
        items = [(title, start, end, item) for title in (BLOCKERS, NEXT) for start, end, item in self._items(title)]
        matches = [item for item in items if text.lower() == item[-1].lower()][:1]
        matches = matches or [item for item in items if text.lower() in item[-1].lower()]
        if not matches:
            raise DreamcheckError(f'no blocker or next action of {self.name} holds "{text}"')
        if len(matches) > 1:
            raise DreamcheckError(f'"{text}" fits {len(matches)} blockers and next actions of {self.name}; quote more')
        title, start, end, _ = matches[0]
        is_last = len(self._filled_lines(title)) == end - start
        return replace(self, file=self.file.splice(start, end, [_NONE_YET] if is_last else []))


def today() -> datetime.date:
    return datetime.datetime.now().astimezone().date()


def _sections(file: TextFile) -> list[_Section]:
    blocks = markdown.blocks(file.lines, frontmatter.parse(file.lines).end)
    starts = [block.line - 1 for block in blocks if block.kind == "heading" and not block.depth]
    headings = {n: match for n in starts if (match := _HEADING.match(file.lines[n]))}
    spans = pairwise([*headings, len(file.lines)])
    return [_Section(len(headings[start][1]), headings[start][2], start, end) for start, end in spans]


def _section_body(file: TextFile, title: str) -> range | None:
    """Returns the lines below the second-level heading with this title, its subsections included."""
    major = [section for section in _sections(file) if section.level < 3]
    for n, section in enumerate(major):
        if section.level == 2 and section.title.lower() == title.lower():
            return range(section.start + 1, major[n + 1].start if n + 1 < len(major) else len(file.lines))
    return None


def _append_to_section(file: TextFile, title: str, new: list[str]) -> TextFile:
    """Adds lines after the last filled line of a section. A missing section is added at the end of the file."""
    lines, body = file.lines, _section_body(file, title)
    if body is None:
        body = range(len(lines))
        new = [f"## {title}", "", *new]
    at = next((n + 1 for n in reversed(body) if lines[n].strip()), body.start)
    continues_list = at > 0 and new[0].startswith("- ") and lines[at - 1].lstrip().startswith("- ")
    above = [""] if at > 0 and not continues_list else []
    below = [""] if at < len(lines) and lines[at].strip() else []
    return file.splice(at, at, [*above, *new, *below])


def mark_updated(file: TextFile, **fields: object) -> TextFile:
    """Sets `updated` to today, and these other fields. A field that the user took out stays out."""
    parsed = frontmatter.parse(file.lines)
    for key, value in {"updated": today(), **fields}.items():
        if not parsed.problem and key in parsed.fields and parsed.fields[key] != str(value):
            file = frontmatter.set_field(file, key, value)
    return file


def read_insights(file: TextFile | None) -> list[InsightEntry]:
    """Returns the insights of an `insights.md`."""
    file = file or TextFile()
    insights, category = [], "Other"
    for level, title, start, end in _sections(file):
        if level == 3:
            insights.append(InsightEntry(category, title, start, file.lines[start:end]))
        else:
            category = title if level == 2 else "Other"
    return insights


def add_insights(file: TextFile | None, additions: list[NewInsight]) -> TextFile:
    """Adds insights at the ends of their categories, and brings the frontmatter up to date."""
    if file is None or not file.raw.strip():
        file = TextFile(f"---\nupdated: {today()}\nentry_count: 0\n---\n\n# Insights\n")
    total = len(read_insights(file)) + len(additions)
    for category in sorted({new.category for new in additions}):
        lines = [line for new in additions if new.category == category for line in ("", *new.entry.lines)]
        file = _append_to_section(file, category, lines[1:])
    if len(read_insights(file)) != total:
        raise Conflict("insights.md: a code block or comment is never closed, and would hide new insights; close it")
    return mark_updated(file, entry_count=total)


def slug_of(name: str) -> str:
    """Returns a name in lower-case ASCII for a file name. It is empty for a name in another script."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", name.lower()) if not unicodedata.combining(c))
    return re.sub(r"[^a-z0-9]+", "-", letters)[:80].strip("-")


def normalize_status(text: str) -> str:
    """Returns a status in its usual spelling: "On hold" is "on-hold", and "Done" is "completed"."""
    status = re.sub(r"[\s_]+", "-", text.strip("[]").lower())[:40]
    return COMPLETED if status in ("complete", "done", "finished", ARCHIVED) else status


def new_memory(vault: Vault, slug: str, name: str, source: str, status: str) -> ProjectMemoryFile:
    fields = frontmatter.dump({"project": name, "source": source, "status": status})
    lines = ["---", *fields, f"created: {today()}", f"updated: {today()}", "---", "", f"# Project Memory: {name}"]
    bodies = {STATUS: status, CONTEXT: f"Source: [[{source.rpartition('.')[0]}]]"}
    for title in (STATUS, DECISIONS, BLOCKERS, NEXT, CONTEXT):
        lines += ["", f"## {title}", "", bodies.get(title, _NONE_YET)]
    return ProjectMemoryFile(slug, vault.memory / f"project-{slug}.md", TextFile("\n".join(lines) + "\n"))


def read_memories(vault: Vault, folder: Path) -> Iterator[ProjectMemoryFile]:
    """Yields the project memories in a folder. Later archived copies, such as `project-<slug>.2.md`, come later."""
    for path in sorted(folder.glob("project-*.md"), key=lambda path: (len(path.name), path.name)):
        name = re.fullmatch(r"project-([a-z0-9-]*)(?:\.\d+)?\.md", path.name)
        file = vault.read_or_skip(path) if name else None
        if name and file:
            yield ProjectMemoryFile(name[1], path, file)
