"""The data that moves through the gate and the queue: candidates and proposals. Their fields are stored as JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from dreamcheck import triggers
from dreamcheck.changes.edits import Edit, Extend, Point, Put
from dreamcheck.errors import Refused
from dreamcheck.notes import shared_fields
from dreamcheck.notes.fact import Checker, Evidence, FactType
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.project import Project
from dreamcheck.text import digest
from dreamcheck.verify.findings import Finding, Location

Rigor = Literal["LIGHT", "SUBSTANTIAL", "HEAVY"]
Target = Literal["memory", "AGENTS.md", "MEMORY.md", "CLAUDE.md"]

# A proposal is `closed` when its cause goes away, and reopens if that returns. It is `expired` when it has waited
# too long. An `acknowledged` one hides its findings.
Status = Literal["pending", "deferred", "accepted", "rejected", "acknowledged", "closed", "expired"]
OPEN: tuple[Status, ...] = ("pending", "deferred")

NEW_FACT, CORRECTION, REVERIFY, PRUNE, FORGET = "new_fact", "correction", "reverify", "prune", "forget"
PULL, REFRESH, CONFLICT, GC, PROMOTE, DEMOTE = "pull", "refresh", "conflict", "gc", "promote", "demote"
ADOPT, SYNC, REMOVED = "adopt", "sync", "removed"
MERGE, IDENTITY, SHADOW, OBSERVATION = "merge", "identity_update", "shadow_candidate", "shadow_observation"
SKILL, TIDY, REWORD, TRIM = "skill", "tidy", "reword", "trim"
KINDS = (
    *(NEW_FACT, CORRECTION, REVERIFY, PRUNE, FORGET, PULL, REFRESH, CONFLICT, GC, PROMOTE, DEMOTE),
    *(ADOPT, SYNC, REMOVED, MERGE, IDENTITY, SHADOW, OBSERVATION, SKILL, TIDY, REWORD, TRIM),
)

# A proposal's value. A review offers the highest first, and one below WEAK expires if nobody looks at it.
URGENT, HIGH, NORMAL, WEAK, LOW = 90, 70, 50, 40, 20


class GateRejection(Refused):
    """The gate rejected a candidate. `check` names the check that it failed."""

    def __init__(self, check: str, reason: str) -> None:
        super().__init__(reason)
        self.check = check


class Candidate(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A fact that might be remembered. Nothing about it has been checked yet."""

    text: str
    type: FactType
    by: Literal["rules", "model", "user", "import"]
    name: str = ""
    title: str = ""
    description: str = ""
    why: str = ""  # The reason for it, which becomes its **Why:** paragraph.
    evidence: list[Evidence] = []
    target: Target = "memory"
    section: str = ""  # For a team file: the heading to add it under.
    scope: Scope = "project-local"  # With any other, the fact is stored here and its promotion is proposed.
    stacks: list[str] = []
    takeaway: str = ""  # The id of the takeaway that it comes from. That was said for one task and may not last.
    session: str = ""
    journey: str = ""
    layer: str = ""
    supersedes: str = ""  # A fact that this one replaces.
    revises: str = ""  # A fact that this is a new wording of.
    repeats: str = ""  # A fact that says the same, and that gets this evidence.
    sessions: int = 0  # In how many sessions its episode happened.
    unverified: bool = False  # The user wants it kept without vouching for it.
    origin: str = ""  # The tool that it is imported from.
    carried: dict[str, str] = {}  # The `metadata` fields that it brings from there.
    before_command: list[str] = []  # The commands before which the agent is reminded of it.
    before_edit: list[str] = []  # The same for edits, as globs.

    @property
    def triggers(self) -> triggers.Triggers:
        return {key: getattr(self, key) for key in triggers.FIELDS if getattr(self, key)}

    @property
    def user_quotes(self) -> list[Evidence]:
        return [item for item in self.evidence if item.kind == "user"]

    @property
    def agent_quotes(self) -> list[Evidence]:
        """The quotes of what an agent said, or of its tool calls."""
        return [item for item in self.evidence if item.kind in ("agent", "call", "error")]

    @property
    def said_at(self) -> str:
        """When the user last said it, or "" if it quotes no user."""
        return max((item.at for item in self.user_quotes), default="")

    @property
    def body(self) -> str:
        return f"{self.text}\n\n**Why:** {self.why}" if self.why else self.text


class Admitted(Candidate, frozen=True, kw_only=True):
    """A candidate that has passed `gate.admit`. No other kind can be stored or queued."""

    checked_by: Checker | None = None
    needs_review: bool = False  # Some of what would load may not be the user's own words.


class Proposal(Struct, omit_defaults=True, kw_only=True):
    """A change that waits for a decision: its reason, its evidence and its edits."""

    id: str
    kind: str  # One of the names above, or the kind of the finding that it fixes.
    name: str  # The name of the fact or file that it is about.
    reason: str
    value: int
    details: list[str] = []
    edits: list[Edit] = []
    safe: bool = False  # Whether `--yes` may accept it.
    candidate: Admitted | None = None
    findings: list[Finding] = []
    forgets: str = ""  # A statement that is not to be learned again once this is accepted.
    declines: str = ""  # A statement that is not to be learned again once this is rejected.
    wording: str = ""  # The text that its `Put` edits write, if the user may choose another.
    needs_wording: bool = False  # The user or a model must give the text before it can be accepted.
    sources: list[str] = []  # The facts that it consolidates.
    target: str = ""  # Where the consolidated text goes: a fact's name, or a layer and key.
    basis: str = ""  # A digest of the notes that its findings are about. An edit of them reopens it.
    is_deep: bool = False  # A plain check cannot find it again, so it stays open until its basis changes.
    is_global: bool = False  # It concerns only the global store, so every project offers it and one decides it.
    steps: list[str] = []  # The command templates that a skill packages.
    quoted_turn: str = ""  # The tool call that a skill's command is from, so that a purge of that call erases it too.
    is_judged: bool = False  # A model has judged that skill.
    by_model: bool = False  # A model chose or worded its edits, so it is never accepted unseen.
    rigor: Rigor | None = None
    cycle: str = ""  # The dream or run that queued it. Empty for one that a command applied at once.
    status: Status = "pending"
    since: str = ""  # When it took this status; for a deferred one, when it returns.
    was_undone: bool = False
    skipped_at: str = ""  # When the user last skipped it in a review.

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*(edit.file for edit in self.edits), *(f.file for f in self.findings)]))

    @property
    def added_lines(self) -> list[str]:
        """The index lines that it writes."""
        return [e.text if isinstance(e, Extend) else e.line for e in self.edits if isinstance(e, Point | Put | Extend)]

    @property
    def is_safe(self) -> bool:
        return self.safe and not self.was_undone


def _version(project: Project, place: Finding | Location) -> object:
    if fact := project.store.by_path.get(Path(place.file)):
        # The repair of one statement does not reopen the decision on another.
        statement = place.statement if isinstance(place, Finding) and not place.rewrite else ""
        is_one_of_several = len(fact.note.sentences) > 1 and any(s.joined == statement for s in fact.note.statements)
        return statement if is_one_of_several else shared_fields.revision(fact)
    note = project.read_note(Path(place.file))
    return note is not None and "".join(place.text.split()) in note.squeezed


def basis_of(project: Project, findings: Iterable[Finding]) -> str:
    """Returns a digest of the notes that findings are about: a fact's words, or the quoted words of any other note."""
    places = [place for finding in findings for place in (finding, finding.other) if place]
    return digest(*sorted({f"{place.file} {_version(project, place)}" for place in places}))
