"""What an importer is asked for, and what it brings back."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.agents.events import Turn
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import Candidate, Proposal
from dreamcheck.history.sieve import Sieve
from dreamcheck.history.takeaways import Takeaway
from dreamcheck.notes.store import link_key

WITHHELD = "purged, marked to be skipped, or under history.never_paths"


@dataclass(frozen=True)
class Request:
    context: Context
    sieve: Sieve
    stacks: Callable[[], frozenset[str]]  # Those that the project uses.
    journeys: tuple[str, ...] = ()
    domain: str = ""

    def wants_journey(self, name: str) -> bool:
        """The one that is named like the project, and those that the user named."""
        return link_key(name) in map(link_key, (self.context.project.name, *self.journeys))

    def lets_in(self, session: str, at: str, text: str) -> bool:
        """Whether something that stems from a session is one that history may keep."""
        return self.sieve.passes(Turn("", session, at or clock.now(), "assistant", text))


class Item(NamedTuple):
    candidate: Candidate  # As the source has it, since the gate tells a secret by the words around it.
    key: str = ""  # What tells it again, where its text may change by itself.


class Line(NamedTuple):
    text: str
    where: str


@dataclass
class Haul:
    items: list[Item] = field(default_factory=list)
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
