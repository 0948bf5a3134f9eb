"""`insights.md`: a heading for each category, and below it one for each insight, with four bullets."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from dreamcheck.errors import Conflict
from dreamcheck.notes.textfile import TextFile, digest, readable
from dreamcheck.vault import sections
from dreamcheck.vault.ledger import Written

# Confidence is counted in hundredths, so that steps of 0.05 add up exactly.
NEW, LESSON, SURFACED = 50, 60, 50

_BULLET = re.compile(r"\s*[-*+]\s+\*\*(observations?|confidence|last seen)(?::\*\*|\*\*:)[ \t]*(.*)", re.I)
_NUMBER = re.compile(r"(?:0?[.,]\d{1,20}|1(?:[.,]0+)?|0)(?![\d%/]|[.,]\d)")
_TIMES = re.compile(r"(?<=observed )(\d{1,9}) times?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Entry:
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
        return match[0] if match else str(sections.today())

    def _with(self, label: str, old: re.Pattern[str] | str, new: str) -> "Entry":
        """Whatever else stands on the bullet's line stays."""
        lines = list(self.lines)
        if bullet := self._bullet(label):
            n, match = bullet
            lines[n] = lines[n][: match.start(2)] + re.sub(old, lambda _: new, match[2], count=1)
        return Entry(self.category, self.title, self.start, lines)

    def with_confidence(self, confidence: int) -> "Entry":
        return self._with("confidence", _NUMBER, str(confidence / 100))

    def with_observation(self, text: str) -> "Entry":
        return self._with("observation", ".+", text)

    def seen_again(self) -> "Entry":
        times, today = self.observations + 1, str(sections.today())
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
    def entry(self) -> Entry:
        today = sections.today()
        lines = [
            f"### {self.title}",
            f"- **Observation:** {self.observation}",
            f"- **Confidence:** {self.confidence / 100} (observed 1 time, last seen: {today})",
            "- **Observations:** 1",
            f"- **Last seen:** {today}",
        ]
        return Entry(self.category, self.title, 0, lines)


def entries(file: TextFile | None) -> list[Entry]:
    found, category = [], "Other"
    for section in sections.of(file) if file else ():
        if file and section.level == 3:
            found.append(Entry(category, section.title, section.start, file.lines[section.start : section.end]))
        else:
            category = section.title if section.level == 2 else "Other"
    return found


def extended(file: TextFile | None, arrivals: list[Arrival]) -> TextFile:
    """With new insights at the ends of their categories, and the header brought up to date."""
    if file is None or not file.raw.strip():
        file = TextFile(f"---\nupdated: {sections.today()}\nentry_count: 0\n---\n\n# Insights\n")
    total = len(entries(file)) + len(arrivals)
    for category in sorted({arrival.category for arrival in arrivals}):
        lines = [line for arrival in arrivals if arrival.category == category for line in ("", *arrival.entry.lines)]
        file = sections.appended(file, category, lines[1:])
    if len(entries(file)) != total:
        raise Conflict("insights.md: a code block or comment is never closed, and would hide new insights; close it")
    return sections.stamped(file, entry_count=total)
