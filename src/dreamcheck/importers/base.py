"""What an importer is asked for, and what it brings back.

Another tool's words as a candidate, with a name and a cue that are of use in an index.

Proposals about facts that another tool left in this project's own store.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck import clock, redact
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits import Edit, Put
from dreamcheck.changes.proposal import Candidate, Proposal
from dreamcheck.clients.base import Turn
from dreamcheck.history.filters import HistoryFilter
from dreamcheck.history.takeaways import Takeaway
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact, FactType
from dreamcheck.notes.store import link_key
from dreamcheck.workspace import Workspace

WITHHELD = "purged, marked to be skipped, or under history.never_paths"


@dataclass(frozen=True)
class ImportRequest:
    workspace: Workspace
    history_filter: HistoryFilter
    stacks: Callable[[], frozenset[str]]  # Those that the project uses.
    journeys: tuple[str, ...] = ()
    domain: str = ""

    def wants_journey(self, name: str) -> bool:
        """The one that is named like the project, and those that the user named."""
        return link_key(name) in map(link_key, (self.workspace.project.name, *self.journeys))

    def may_keep(self, session: str, at: str, text: str) -> bool:
        """Whether something that stems from a session is one that history may keep."""
        return self.history_filter.passes(Turn("", session, at or clock.now(), "assistant", text))


class ImportedFact(NamedTuple):
    candidate: Candidate  # As the source has it, since the gate tells a secret by the words around it.
    key: str = ""  # What tells it again, where its text may change by itself.


class Line(NamedTuple):
    text: str
    where: str


@dataclass
class ImportBatch:
    items: list[ImportedFact] = field(default_factory=list)
    tidyings: list[Proposal] = field(default_factory=list)  # Of facts that the tool left in this project's store.
    takeaways: list[Takeaway] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)  # Of rejected texts, each with its time.
    cycles: list[Line] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # How many, by reason.
    remarks: list[str] = field(default_factory=list)


def time_of(text: object) -> str:
    """A source's time as ours are written, or "". One that is still to come would never age."""
    seconds = clock.parse(text)
    return clock.iso(seconds) if seconds and 0 < seconds < (clock.parse(clock.now(1)) or 0) else ""


_PART = 9_000  # The gate takes 10,000 characters.
_LONGEST_CUE, _LONGEST_TITLE = 300, 60
_ID = re.compile(r"\b[0-9A-HJKMNP-TV-Z]{26}\b", re.I)
_HEADING = re.compile(r"^ {0,3}#{1,6} .*\n?", re.M)


def fact_type(text: str) -> FactType:
    return next((known for known in fact.TYPES if known == text.strip().lower()), "project")


def is_useful_cue(cue: str) -> bool:
    """An id or a bare type tells the agent nothing about when to open the fact."""
    is_terse = len(cue.split()) < 2 and cue.isascii()
    return not is_terse and len(cue) <= _LONGEST_CUE and not _ID.search(cue)


def cue_for(text: str) -> str:
    """From the first prose. A sentence that is too long to load is not cut, since its end may reverse it."""
    prose = _HEADING.sub("", redact.redact(text)).strip()
    first = re.split(r"\n\s*(?:[-*+] |\*\*)", prose)[0]
    cue = fact.description_for(re.sub(r"^[-*+] ", "", first)) if first else ""
    return cue if len(cue) <= _LONGEST_CUE else ""


def candidate(text: str, type: str, *, name: str = "", title: str = "", cue: str = "", **carried: str) -> Candidate:
    title = " ".join(title.split())
    if not fact.is_name(name) or redact.redact(name) != name:
        name = fact.name_for(redact.redact(title)) if is_useful_cue(title) else ""
    if not is_useful_cue(cue):
        cue = cue_for(text) or (title if is_useful_cue(title) else f"About {fact.name_for(redact.redact(text))}")
    return Candidate(
        text=text.strip(),
        type=fact_type(type),
        by="import",
        name=name,
        title=title if len(title) <= _LONGEST_TITLE and is_useful_cue(title) and title not in cue else "",
        description=cue,
        carried={key: value for key, value in carried.items() if value},
    )


def parts(whole: Candidate) -> Iterator[Candidate]:
    """A long text as several facts, parted between paragraphs. It is redacted first, so that no secret is parted."""
    if len(whole.text) <= _PART:
        yield whole
        return
    texts = [""]
    for paragraph in redact.redact(whole.text).split("\n\n"):
        if texts[-1] and len(texts[-1]) + len(paragraph) > _PART:
            texts.append("")
        texts[-1] += f"{paragraph}\n\n"
    yield replace(whole, text=texts[0].strip())
    for number, text in enumerate(texts[1:], 2):
        name, cue = whole.name and f"{whole.name}-{number}", cue_for(text) or whole.description
        yield replace(whole, text=text.strip(), name=name, description=cue)


def _proposal(workspace: Workspace, found: Fact, reason: str, planned: list[Edit]) -> Proposal:
    return Proposal(
        id=queue.id_for(workspace, proposal.TIDY, found.path, shared_fields.revision(found), reason),
        kind=proposal.TIDY,
        name=found.name,
        reason=reason,
        value=proposal.WEAK,
        edits=planned,
    )


def new_cue(workspace: Workspace, found: Fact, cue: str) -> Proposal:
    planned = edits.description_edits(workspace.project, found, found.get("name") or found.name, cue)
    return _proposal(workspace, found, f'its cue says nothing of it; make that "{cue}"', planned)


def retirement(workspace: Workspace, found: Fact, status: str) -> Proposal:
    reason = f"consolidate-memory has it as {status}, and its file is still in the store; archive it"
    return _proposal(workspace, found, reason, edits.archive_edits(workspace.project, found.note))


def ownership(workspace: Workspace, found: Fact, fields: dict[str, str]) -> Proposal:
    """The global store has no domains, so here such a copy would be an orphan, or be offered to every project."""
    fields = fields | {"scope": "project-local"}
    put = Put(str(found.path), shared_fields.revision(found), found.description, found.note.body, fields)
    return _proposal(workspace, found, f"a copy from the domain {fields['domain']}; make it this project's own", [put])
