"""Defines what an importer is given, and the batch that it fills with what it reads."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes.edits import Edit
from dreamcheck.changes.proposal import Candidate
from dreamcheck.clients.base import Turn
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.history.takeaways import Takeaway
from dreamcheck.notes import fact
from dreamcheck.notes.store import link_key
from dreamcheck.redact import redact
from dreamcheck.workspace import Workspace

FILTERED_OUT = "purged, marked to be skipped, or under history.never_paths"

_MAX_DESCRIPTION_CHARS, _MAX_TITLE_CHARS = 300, 60
_ULID = re.compile(r"\b[0-9A-HJKMNP-TV-Z]{26}\b", re.I)  # As in Onlooker's "Promoted from 01JNQ4Z8…".
_HEADING = re.compile(r"^ {0,3}#{1,6} .*\n?", re.M)


@dataclass(frozen=True)
class ImportRequest:
    workspace: Workspace
    history_filter: HistoryFilter
    journeys: tuple[str, ...] = ()
    domain: str = ""

    def wants_journey(self, name: str) -> bool:
        """Tells whether a journey is named like the project, or was given with `--journey`."""
        return link_key(name) in map(link_key, (self.workspace.project.name, *self.journeys))

    def may_keep(self, session: str, at: str, text: str) -> bool:
        """Tells whether history's filter lets a text from this session and time be kept."""
        return self.history_filter.passes(Turn("", session, at or clock.now(), "assistant", text))


class Cleanup(NamedTuple):
    """A fix to a fact that the other tool left in this project's own store."""

    fact: fact.Fact
    edits: list[Edit]
    reason: str
    id_text: str  # This feeds the proposal's id, by which a rejection is remembered. Never reword it.


class SourceLine(NamedTuple):
    text: str
    where: str


@dataclass
class ImportBatch:
    # Each fact is not redacted yet, since the gate recognises a secret by the words around it. With it comes its
    # identity: if that is set, the next import recognises the fact by it, and not by its text.
    facts: list[tuple[Candidate, str]] = field(default_factory=list)
    cleanups: list[Cleanup] = field(default_factory=list)
    takeaways: list[Takeaway] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    rejected_hashes: dict[str, str] = field(default_factory=dict)  # Each with the time of the rejection.
    cycles: list[SourceLine] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # How many items were left out, by reason.
    remarks: list[str] = field(default_factory=list)

    def add_fact(
        self,
        text: str,
        type: str,
        *,
        name: str = "",
        title: str = "",
        description: str = "",
        identity: str = "",
        session: str = "",
        journey: str = "",
        layer: str = "",
        **metadata: str,
    ) -> None:
        """Adds a fact. A name or description that is of no use in an index is derived afresh."""
        title = " ".join(title.split())
        if not is_useful_description(title):
            title = ""
        if not fact.is_name(name) or redact(name) != name:
            name = fact.name_for(redact(title)) if title else ""
        if not is_useful_description(description):
            description = description_of(text) or title or f"About {fact.name_for(redact(text))}"
        candidate = Candidate(
            text=text.strip(),
            type=next((known for known in fact.TYPES if known == type.strip().lower()), "project"),
            by="import",
            name=name,
            title=title if len(title) <= _MAX_TITLE_CHARS and title not in description else "",
            description=description,
            session=session,
            journey=journey,
            layer=layer,
            carried={key: value for key, value in metadata.items() if value},
        )
        self.facts.append((candidate, identity))


class Importer(NamedTuple):
    title: str
    locate: Callable[[ImportRequest, Path | None], list[Path]]  # Finds the data at a path, or else at its usual places.
    read: Callable[[ImportRequest, Path, ImportBatch], None]  # Fills the batch from one place that `locate` found.


def is_useful_description(text: str) -> bool:
    """Tells whether a text helps an agent decide to open a fact. An id or one word, such as "feedback", does not."""
    is_one_word = len(text.split()) < 2 and text.isascii()
    return not is_one_word and len(text) <= _MAX_DESCRIPTION_CHARS and not _ULID.search(text)


def description_of(text: str) -> str:
    """Returns the first sentence of prose, or "" if it is too long. It is not cut, since its end may reverse it."""
    prose = _HEADING.sub("", redact(text)).strip()
    first = re.split(r"\n\s*(?:[-*+] |\*\*)", prose)[0]
    description = fact.description_for(re.sub(r"^[-*+] ", "", first)) if first else ""
    return description if len(description) <= _MAX_DESCRIPTION_CHARS else ""
