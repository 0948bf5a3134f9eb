"""What is never kept: exchanges that the user marked, paths that they listed, and what they purged.

The part of a human's turn that they wrote themselves, as far as its form can tell.
"""

import re
from functools import lru_cache
from itertools import islice
from pathlib import Path

from dreamcheck.clients.base import Event, ToolCall, Turn
from dreamcheck.db.database import Database
from dreamcheck.notes import markdown

_MARKER = re.compile(r"\[(?:dreamcheck|historian):skip\]")
_START, _END = "marked", "unmarked"


def _pattern(path: str) -> str:
    """A path is found wherever it is written, in full or from the home folder. `*` stands for any part of one."""
    path = path.removeprefix(f"{Path.home()}/").removeprefix("~/").removeprefix("./")
    if not (inner := path.strip("*")):
        return ""
    # A name is matched whole, or `.env` would take `os.environ` with it.
    start = r"(?<!\w)" if re.match(r"[\w.]", path) else ""
    end = r"(?!\w)" if re.search(r"\w$", path) else ""
    return start + r"\S*".join(re.escape(part) for part in re.split(r"\*+", inner)) + end


class HistoryFilter:
    def __init__(self, db: Database, never_paths: list[str]) -> None:
        rows = db.run("SELECT kind, value FROM purged WHERE project = :project").fetchall()
        self._purged = {value for kind, value in rows if kind != "before"}
        self._before = max((value for kind, value in rows if kind == "before"), default="")
        patterns = [pattern for path in never_paths if (pattern := _pattern(path))]
        self._paths = re.compile("|".join(patterns), re.ASCII) if patterns else None
        self.is_skipping = False  # From a marked prompt until the next prompt.
        # A subagent has a transcript of its own, so the times at which marked exchanges start and end are kept.
        self._db, self._bounds = db, dict[str, list[tuple[str, str]]]()
        for kind, value in rows:
            if kind in (_START, _END):
                at, _, session = value.partition(" ")
                self._bounds.setdefault(session, []).append((at, kind))

    def _skip(self, prompt: Turn, is_marked: bool) -> None:
        if is_marked or prompt.session in self._bounds:
            kind = _START if is_marked else _END
            if is_marked != self._was_marked(prompt.session, prompt.at):
                self._bounds.setdefault(prompt.session, []).append((prompt.at, kind))
                self._db.insert("purged", [(self._db.project, kind, f"{prompt.at} {prompt.session}")])
        self.is_skipping = is_marked

    def _was_marked(self, session: str, at: str) -> bool:
        earlier = [bound for bound in self._bounds.get(session, ()) if bound[0] <= at]
        return bool(earlier) and max(earlier)[1] == _START

    def names_a_path(self, text: str | None) -> bool:
        return bool(self._paths and text and self._paths.search(text))

    def passes(self, event: Event) -> bool:
        if isinstance(event, ToolCall):
            return not (self.is_skipping or event.id in self._purged or self.names_a_path(event.input))
        if isinstance(event, Turn):
            is_marked = ":skip]" in event.text and bool(_MARKER.search(event.text))
            if event.form != "assistant":
                is_aside = event.form in ("interjected", "refusal")  # The agent is still at work on the same prompt.
                self._skip(event, is_marked or (is_aside and self.is_skipping))
            if is_marked or self.is_skipping or self.names_a_path(event.text):
                return False
        elif self.names_a_path(event.error) or (self._bounds and self._was_marked(event.session, event.at)):
            return False
        return not (event.uuid in self._purged or event.session in self._purged or event.at < self._before)


_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```.*?```|^\"\"\".*?^\"\"\"", re.S | re.M)
_NOT_PROSE = re.compile(
    r"\s*(?:[>❯⏺⎿│|$#]|//|\[?\d{2,4}[-:/]\d\d|\[[\w:. -]{1,30}\]|(?:ERROR|WARN\w*|INFO|DEBUG|FATAL|FAIL\w*|npm ERR!)\b"
    r"|(?:error|warning|fatal|hint|note|remote|panic):|[\w./-]{1,200}:\d+)|\t| {4}"
)
_OPENER = re.compile(
    r"(?:(?:no+|nope|yes|ok(?:ay)?|also|and|but|oh|hey|wait|actually|btw|by the way|fyi|again|note|important|correction"
    r"|one more thing|thanks|in general|as a rule|nein|übrigens|und)(?:\s*[,:;.!—–-]+\s*|\s+(?=\w))|please,? )*",
    re.I,
)
_PASSING = re.compile(
    r"\b(?:for now|for today|this time|right now|today|yet|until|maybe|perhaps|i (?:think|guess)|option|above|below)\b"
    r"|\b(?:this|that|these|those) (?!repo|project|codebase|team|machine)\w+"
    r"|\b(?:this|that|these|those|the (?:first|second|latter|former))\W*$"
    r"|^(?:\S+ ){1,3}(?:it|them)\b|[?？]\W*$|:$",
    re.I,
)
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")


def without_opener(sentence: str) -> str:
    """Without words such as "no," or "also, please", which only lead up to it."""
    return _OPENER.sub("", sentence, 1)


def is_temporary(sentence: str) -> bool:
    """Whether it leans on the conversation or limits itself to the task, and so means nothing next month."""
    return bool(_PASSING.search(sentence))


@lru_cache(maxsize=8)  # Ranking and rules each ask about the same turn.
def own_lines(text: str) -> tuple[str, ...]:
    """The lines outside code blocks, quotations and what looks like program output."""
    return tuple(line for line in _FENCED.sub("", text).splitlines() if line.strip() and not _NOT_PROSE.match(line))


def own_sentences(text: str, most: int | None = None) -> list[str]:
    lines = (_LIST_MARK.sub("", line) for line in own_lines(text))
    return list(islice((sentence.strip() for line in lines for _, sentence in markdown.sentences(line)), most))
