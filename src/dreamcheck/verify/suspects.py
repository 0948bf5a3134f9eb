"""Ranks statements by how likely they are to be false, where code can prove nothing."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import get_args

from msgspec import Struct

from dreamcheck import clock, progress
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.redact import redact
from dreamcheck.repo.view import RepoView
from dreamcheck.text import one_line
from dreamcheck.verify import procedures
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.related import CodeLine, CodeSearch, Fate, Query, Related, terms
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.verdicts import Place

_OPEN_WORK = re.compile(
    r"^\[ \]|[🚧⏳]|\b(?:to-?dos?|to do|not yet|yet to|planned|pending|remaining|next(?![.\w]| ?js)|upcoming"
    r"|in progress|wip|bugs?|fixme|(?<!github )issues?(?! (?:track|templ|numb|#))"
    r"|problems?|missing|current(?:ly)?|temporar\w+|workarounds?|stubs?|deferred"
    r"|roadmap|for now|still|being|must be \w+ed|needs?|future|offen|geplant|noch nicht"
    r"|pendientes?|pendentes?|à faire)\b"
    r"|未(?:完|実|实|対|解)|待(?:办|做|修|完)|課題|予定|計画|计划|問題|问题|문제|예정|할 일|задач|проблем",
    re.I,
)
# A word that is set off as code or as a name: `retry`, retryCount, HMAC, "Open Terminal", 1.5, and Redis in a sentence.
_NAME = re.compile(
    r'`[^`]+`|"[^"]+"|\b\w*[a-z][A-Z]\w*|\b\w+_\w+|\b\w+(?=\()|\b[A-Z]{3,}\b|\d[\d.]+|(?<=\w )[A-Z]\w+', re.A
)
_IDENTIFIER = re.compile(r"[a-z][A-Z]|\w_\w", re.A)  # Any other word may be absent from the code and still be right.
_NUMBER = re.compile(r"(?<![\w/.-])v?\d", re.A)
_LINES_WEIGHED, _QUOTED_CHARS = 5, 70
_CLOSE_MATCH = 0.4  # A line with this share of a statement's words is about the same thing.
# Any edit of a short definition may matter. One of a large class or file must be large, or a close match.
_SHORT_LINES, _MUCH_EDITED = 60, 0.1

# How much each sign counts. docs/benchmarks.md says where the weights come from.
_WEIGHTS = {
    "removed": 1.9,
    "replaced": 0.9,
    "added": 0.4,
    "edited": 0.6,
    "lost_name": 0.8,
    "new_words": 0.7,
    "unknown_name": 0.3,
    "doubt": 1.6,
    "open_work": 1.6,
    "number": 1.3,
    "list": 1.0,
    "command_or_entry": -0.9,
}
_LISTED = 0.5  # A statement that scores less is no suspect, unless the code that it names has changed.
_LIKELY = 2  # About two in five statements that score this much are false.
_SECTION_WEIGHT = 0.8  # One refactor falsifies its neighbours too, so code removed around a statement also counts.


class Suspect(Struct, frozen=True):
    """A statement that code could not prove false, but that deserves a reading."""

    file: str
    line: int
    end_line: int
    text: str
    reason: str


def describes_open_work(text: str) -> bool:
    return bool(_OPEN_WORK.search(text))


@dataclass
class Assessment:
    """A statement with the code that it speaks of. The higher its score, the likelier it is to be false."""

    note: Note
    statement: Statement
    claims: list[ClaimResult]
    related: Related
    search: CodeSearch
    query: Query
    is_procedure: bool  # Whether it is in a skill or command, whose steps and checklists are not open work.
    score: float = 0

    @property
    def place(self) -> Place:
        return self.note.path, self.statement

    @property
    def is_likely(self) -> bool:
        return self.score >= _LIKELY

    @property
    def doubts(self) -> list[str]:
        """What the rules have against it. That a thing is gone is nothing against a line which says so."""
        against = (c for c in self.claims if c.state != "holds" and (c.found_in or not c.mention.is_said_to_go))
        return list(dict.fromkeys(claim.message for claim in against))

    @cached_property
    def is_open_work(self) -> bool:
        statement = self.statement
        texts = (statement.text, statement.heading, *statement.parents)
        return not self.is_procedure and any(map(describes_open_work, texts))

    @cached_property
    def unknown_identifiers(self) -> list[str]:
        """The names in it that are written as code, and that the code had neither then nor now."""
        unknown = (name for term, name in self.names.items() if term in self.related.unknown and term.isascii())
        return [name for name in unknown if _IDENTIFIER.search(name)]

    @cached_property
    def names(self) -> dict[str, str]:
        """Each name in it, as written, by its terms."""
        return {term: name.strip('`"') for name in _NAME.findall(self.statement.joined) for term in sorted(terms(name))}

    @cached_property
    def signs(self) -> dict[str, float]:
        """Measures each sign that it may be false, from 0 to 1."""
        related, text = self.related, self.statement.text
        lines = related.lines[:_LINES_WEIGHED]
        best = {fate: max((x.score for x in related.lines if x.fate == fate), default=0) for fate in get_args(Fate)}
        top = max(best.values()) or 1
        return {
            "removed": sum(x.score for x in lines if x.fate == "removed") / (sum(x.score for x in lines) or 1),
            "replaced": max(0, best["removed"] - max(best["kept"], best["added"])) / top,
            "added": max(0, best["added"] - max(best["kept"], best["removed"])) / top,
            "edited": max((item.share for item in related.edited), default=0) ** 0.5,
            "lost_name": not related.lost.isdisjoint(self.names),
            "new_words": min(len(related.gained), 2) / 2,
            "unknown_name": any(term.isascii() and term in self.names for term in related.unknown),
            "doubt": bool(self.doubts),
            "open_work": self.is_open_work,
            "number": bool(_NUMBER.search(text)),
            "list": min(text.count(",") + text.count("、"), 3) / 3,
            "command_or_entry": self.statement.kind == "line",
        }

    def reason(self) -> str:
        """Says why it is a suspect, or returns "" if it is none."""
        if self.doubts:
            return "; ".join(self.doubts[:2])
        change = self._change()
        if self.is_open_work:
            return f"it describes open work, and {change}" if change else "it describes open work"
        if change:
            return change
        unknown = self.unknown_identifiers
        return f"the code has no name {unknown[0]}, and had none when this was written" if unknown else ""

    def _change(self) -> str:
        """Describes the change of the code that bears most on it."""
        removed, added = self._changed_line("removed"), self._changed_line("added")
        line = (added or removed) if self.is_open_work else removed
        is_close = line is not None and line.score >= _CLOSE_MATCH * self.related.full_score
        if self.related.edited and not is_close:
            edited = self.related.edited[0]
            return f"{edited.name} changed {self._when(edited.lines[0])}"
        lost = [name for term, name in self.names.items() if term in self.related.lost]
        if lost and not is_close:
            return f"{lost[0]}, or a part of that name, has left the code since this was written"
        line = line or added
        if line is None:
            return ""
        shown = one_line(redact(evidence.file_text(line.content)), _QUOTED_CHARS)
        return f"`{shown}` {'left' if line.fate == 'removed' else 'came into'} {line.file.path} {self._when(line)}"

    def _changed_line(self, fate: Fate) -> CodeLine | None:
        return next((line for line in self.related.lines[:_LINES_WEIGHED] if line.fate == fate), None)

    def _when(self, line: CodeLine) -> str:
        commit = self.search.changes.commit_of(line.file.path, line.content, line.fate == "removed", self.query.since)
        return f"in {commit}" if commit else "after this was written"

    @property
    def is_suspect(self) -> bool:
        if self.doubts or self._names_changed_code:
            return True
        return self.is_likely if self.is_procedure else self.score >= _LISTED or bool(self.unknown_identifiers)

    @property
    def is_touched(self) -> bool:
        """Whether a definition that it names has changed, or the line that is most like it and much like it."""
        related, fates = self.related, ("removed", "added") if self.is_open_work else ("removed",)
        close = _CLOSE_MATCH * related.full_score
        return self._names_changed_code or any(x.fate in fates and x.score >= close for x in related.lines[:2])

    @property
    def _names_changed_code(self) -> bool:
        close, edited = _CLOSE_MATCH * self.related.full_score, self.related.edited
        matters = (e.size <= _SHORT_LINES or e.share >= _MUCH_EDITED or e.lines[0].score >= close for e in edited)
        return bool(self.signs["lost_name"]) or any(matters)


def assess(run: CheckRun, claims: dict[Place, list[ClaimResult]], view: RepoView, base: str = "") -> list[Assessment]:
    """Returns some statements of a run, given with the rules' results for each, the likeliest to be false first.

    The code is compared with that of each statement's date, or with the commit `base` if that is later.
    """
    if not claims:
        return []
    queries = {}
    for path, statement in claims:
        note = run.by_file[str(path)]
        since = base if base and not _is_newer(note, statement, base, view) else _written_at(note, statement, view)
        files = tuple(dict.fromkeys(file for claim in claims[path, statement] for file in claim.found_in))
        names = frozenset(re.findall(r"[A-Za-z_]\w{2,}", " ".join(_NAME.findall(statement.text)), re.A))
        context = " ".join((statement.heading, *statement.parents))
        queries[path, statement] = Query(statement.text, context, since, files, names)
    search, assessed = CodeSearch(view, queries.values()), []
    sections = defaultdict(list)
    for done, ((path, statement), query) in enumerate(queries.items()):
        progress.report("Ranking statements", done, len(queries))
        note, is_procedure = run.by_file[str(path)], procedures.is_procedure(path, view.tree.root)
        item = Assessment(note, statement, claims[path, statement], search.related(query), search, query, is_procedure)
        assessed.append(item)
        sections[path, statement.heading].append(item)
    for section in sections.values():
        removed = sum(item.signs["removed"] for item in section)
        for item in section:
            around = (removed - item.signs["removed"]) / len(section)
            item.score = sum(_WEIGHTS[sign] * size for sign, size in item.signs.items()) + _SECTION_WEIGHT * around
    return sorted(assessed, key=lambda item: rank(item.note.path, item.score, view))


def rank(note: Path, score: float, view: RepoView) -> tuple[bool, float]:
    """Returns a statement's sort key. A skill or command comes last: it is seldom read, and little of it is on code."""
    return procedures.is_procedure(note, view.tree.root), -score


def _written_at(note: Note, statement: Statement, view: RepoView) -> float:
    """Returns a statement's date. Code that was committed together with it is no later change."""
    saved, committed = Fact(note).written_at, view.line_time(note, statement.line)
    return saved if committed is None or saved < committed - clock.DAY else committed


def _is_newer(note: Note, statement: Statement, commit: str, view: RepoView) -> bool:
    """Tells whether a statement in a file of the repo was written after a commit."""
    path, repo = view.tree.listed_path(note.path), view.history.repo
    return bool(path and repo) and statement.joined not in _squeezed(repo and repo.blobs.read(f"{commit}:{path}"))


@lru_cache(maxsize=4)
def _squeezed(content: bytes | None) -> str:
    return " ".join(evidence.file_text(content).split())


def as_suspects(assessed: list[Assessment]) -> list[Suspect]:
    reasons = ((item, item.reason()) for item in assessed if item.is_suspect)
    return [
        Suspect(str(item.note.path), item.statement.line, item.statement.end_line, item.statement.joined, reason)
        for item, reason in reasons
        if reason
    ]
