"""The one gate. Each new or edited fact passes the same checks, whatever proposed it.

`screen` asks whether it is true: secrets, evidence, claims. `place` asks whether it is wanted:
duplicates, earlier rejections, budget. Both run again when the user accepts.

From a candidate to its place in the queue, beside the candidates that already wait there.
"""

import re
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck import redact
from dreamcheck.changes import citations, plan, queue, tombstones
from dreamcheck.changes.proposal import OPEN, PULL, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries
from dreamcheck.history.filters import is_temporary, without_opener
from dreamcheck.notes import fact
from dreamcheck.notes.fact import PREFERENCES, Checker, Evidence
from dreamcheck.similarity.statements import parse_statement
from dreamcheck.verify.findings import ClaimResult
from dreamcheck.verify.rules import evidence
from dreamcheck.workspace import Workspace

_LONGEST = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LONG_WORD = re.compile(r"(?<!\w)(?=[A-Za-z_]*\d)\w{8,}")
_REASON = re.compile(r"\b(?:because|since|so that|otherwise|to avoid|due to|why)\b", re.I)


def cleaned(workspace: Workspace, text: str) -> str:
    text, secrets = redact.scan(_CONTROL.sub("", text))
    for secret in secrets:
        workspace.notices.add(f"withheld a secret ({secret.kind}); the words around it are kept")
    return text.strip()


def screened_text(workspace: Workspace, text: str) -> str:
    """The checks that need no repo."""
    text = cleaned(workspace, text)
    _require_substance(text)
    if len(text) > _LONGEST:
        raise GateRejection("form", f"a fact holds at most {_LONGEST:,} characters")
    return text


def _require_substance(text: str) -> None:
    if not re.search(r"\w", redact.WITHHELD.sub("", text)):
        raise GateRejection("secrets" if redact.MARK in text else "form", "there is nothing in it that can be kept")


def require_true(workspace: Workspace, text: str) -> list[ClaimResult]:
    outcomes = workspace.verifier.test_text(text)
    for outcome in outcomes:
        if outcome.state == "false":
            raise GateRejection("claims", f"it is not true of the repo: {outcome.message}")
    return outcomes


def screen(workspace: Workspace, candidate: Candidate) -> Candidate:
    """The candidate without secrets, with its evidence checked and with who confirmed it."""
    withheld = set(_LONG_WORD.findall(candidate.text)) - set(_LONG_WORD.findall(redact.redact(candidate.text)))
    labels = ("title", "description", "why", "section", "journey")
    one_line = {k: redact.join_lines(cleaned(workspace, getattr(candidate, k))) for k in labels}
    candidate = replace(candidate, text=cleaned(workspace, candidate.text), **one_line)
    if candidate.by == "import":  # Another tool's word proves nothing, and it kept no quote of the user's.
        carried = {key: redact.join_lines(cleaned(workspace, value)) for key, value in candidate.carried.items()}
        candidate = replace(candidate, unverified=True, carried=carried)
    # A secret is told by its label, which a name or a cue that repeats it does not have.
    beside = f"{candidate.name} {candidate.title} {candidate.description} {candidate.why}".lower()
    if any(word.lower() in beside for word in withheld):
        raise GateRejection("secrets", "its name, cue or reason repeats a secret from its text")
    _require_substance(candidate.text)
    if len(candidate.body) > _LONGEST and not candidate.revises:
        raise GateRejection("form", f"a fact holds at most {_LONGEST:,} characters")
    if candidate.name and (not fact.is_name(candidate.name) or redact.redact(candidate.name) != candidate.name):
        raise GateRejection(
            "form", "a name takes letters, digits, dots, dashes and underscores, and is no secret or MEMORY"
        )
    try:
        evidence = list(dict.fromkeys(citations.verify_citation(workspace, item) for item in candidate.evidence))
    except DreamcheckError as error:
        raise GateRejection("evidence", str(error)) from error
    candidate = replace(candidate, evidence=evidence)
    if candidate.by not in ("user", "import") and candidate.type in fact.PREFERENCES and not _user_quotes(candidate):
        raise GateRejection("evidence", "a preference needs a quote of the user's own words")
    outcomes = _test_claims(workspace, candidate)
    if candidate.by == "model":
        _require_more_than_its_source(candidate)
    return replace(
        candidate, checked_by=_checker(workspace, candidate, outcomes), needs_review=_needs_review(workspace, candidate)
    )


def rescreen(workspace: Workspace, candidate: Candidate) -> None:
    """The repo may have moved while a proposal waited. What the user said, and commits, cannot have."""
    _test_claims(workspace, candidate)
    for item in candidate.evidence:
        if item.kind == "file" and not evidence.followed(item, workspace.verifier.view):
            raise GateRejection("evidence", f"the lines quoted from {item.path} have changed")


def _user_quotes(candidate: Candidate) -> list[Evidence]:
    return [item for item in candidate.evidence if item.kind == "user"]


def _test_claims(workspace: Workspace, candidate: Candidate) -> list[ClaimResult]:
    outcomes = require_true(workspace, f"{candidate.body}\n\n{candidate.description}")
    absent = [outcome for outcome in outcomes if outcome.state == "absent"]
    # A preference may well name a library's function, but a path that it names should be there.
    if candidate.type in fact.PREFERENCES or candidate.revises:
        absent = [outcome for outcome in absent if outcome.kind == "stale_path"]
    if absent and not candidate.unverified and candidate.by != "rules":
        hint = "; --unverified keeps it anyway" if candidate.by == "user" and not candidate.revises else ""
        raise GateRejection("claims", f"{absent[0].message}{hint}")
    return outcomes


def _require_more_than_its_source(candidate: Candidate) -> None:
    if candidate.why or _REASON.search(candidate.text) or candidate.revises:
        return
    for item in candidate.evidence:
        if item.kind in ("commit", "file") and parse_statement(item.quote).covers(parse_statement(candidate.text)):
            raise GateRejection(
                "recorded", f"{item.citation} already says this; a fact about it should add the reason why"
            )


def _says_the_same(quote: str, text: str) -> bool:
    """Word for word. The least rewording can turn "push to main for now" into a rule."""
    said, written = (re.findall(r"\w+", without_opener(words).lower()) for words in (quote, text))
    return said == written and not quote.endswith("?")


def _checker(workspace: Workspace, candidate: Candidate, outcomes: list[ClaimResult]) -> Checker | None:
    if candidate.unverified:
        return None
    if workspace.verifier.proves(candidate.body, [outcome for outcome in outcomes if outcome.text in candidate.body]):
        return "code"
    spoken = f"{candidate.text} {candidate.why}"
    if candidate.by != "model" or any(_says_the_same(item.quote, spoken) for item in _user_quotes(candidate)):
        return "user"
    return None


def _needs_review(workspace: Workspace, candidate: Candidate) -> bool:
    """Whether some of what would load may not be the human's, however well the statement is proved."""
    turns = [queries.human_turn(workspace.db, item.turn) for item in _user_quotes(candidate)]
    if turns and all(turn and turn.form == "headless" for turn in turns):
        return True
    added = (
        parse_statement(f"{candidate.description}, {candidate.name.replace('-', ' ')}").words
        - parse_statement(candidate.text).words
    )
    return candidate.by == "model" and (
        bool(added) or any(is_temporary(item.quote) for item in _user_quotes(candidate))
    )


def place(workspace: Workspace, candidate: Candidate, rigor: Rigor | None = None) -> Proposal:
    """The proposal that would put a screened candidate where it belongs."""
    project = workspace.project
    if candidate.revises:
        return plan.revision(workspace, candidate)
    for item in project.instructions:
        if line := plan.line_stating(candidate.text, item.note):
            raise GateRejection(
                "duplicate", f"{project.shown(item.note.path)}:{line} already says this, and is always loaded"
            )
    clashes = plan.find_contradictions(project, candidate)
    for old in project.store.facts if candidate.target == "memory" else ():
        if plan.fact_states(candidate.text, old) and old not in clashes.replaced:
            raise GateRejection("duplicate", f"already remembered as {old.name}")
    for stone in tombstones.matching(workspace.db, candidate.text):
        if candidate.by != "user":
            raise GateRejection("rejected", f'you {stone.cause} "{stone.text}" on {stone.at[:10]}')
        workspace.notices.add(f"you {stone.cause} this on {stone.at[:10]}; asking for it now overrides that")
    documented = (f"`{project.shown(n.path)}`" for n in project.team_docs if plan.line_stating(candidate.text, n))
    where = next(documented, None)
    if candidate.target == "memory":
        return plan.fact_file(workspace, candidate, clashes, where)
    if where:
        raise GateRejection("duplicate", f"{where} already says this")
    return plan.team_line(workspace, candidate, rigor)


class Intake(NamedTuple):
    proposal: Proposal
    is_new: bool


def propose(workspace: Workspace, candidate: Candidate, cycle: str, rigor: Rigor | None) -> Intake:
    """Raises Turned if the gate does."""
    candidate = screen(workspace, candidate)
    new = parse_statement(candidate.text)
    for waiting in queue.with_status(workspace.db, *OPEN) if not candidate.revises else ():
        old = waiting.candidate
        if waiting.kind == PULL and parse_statement(fact.description_for(waiting.wording)).covers(new):
            raise GateRejection("duplicate", f"the shared fact {waiting.name} says this, and waits to be pulled")
        if old is None or old.revises:
            continue
        if old.target == candidate.target and (old.text == candidate.text or parse_statement(old.text).covers(new)):
            if old.checked_by or not candidate.checked_by:
                return Intake(_reinforced(workspace, waiting, old, candidate), is_new=False)
            waiting.reason = "the same has been proposed again, with proof"
            queue.set_status(workspace.db, waiting, "closed")
        elif candidate.said_at and old.said_at and new.opposes(parse_statement(old.text), old.type in PREFERENCES):
            if old.said_at > candidate.said_at:
                raise GateRejection("duplicate", f'later you said "{old.text}"')
            waiting.reason = f'later you said "{candidate.text}"'
            queue.set_status(workspace.db, waiting, "closed")
    proposal = place(workspace, candidate, rigor)
    proposal.cycle = cycle
    return Intake(proposal, queue.offer(workspace.db, proposal))


def _reinforced(workspace: Workspace, waiting: Proposal, old: Candidate, again: Candidate) -> Proposal:
    """Adds what another source says to a waiting proposal. A source counts once."""
    known = {item.source for item in old.evidence}
    added = [item for item in again.evidence if item.source not in known]
    needs_review = old.needs_review and (again.needs_review or old.by == "model")
    if added or needs_review != old.needs_review:
        evidence = [*old.evidence[:2], *added][:3] if added else old.evidence
        merged = place(workspace, replace(old, evidence=evidence, needs_review=needs_review), waiting.rigor)
        queue.offer(workspace.db, replace(merged, id=waiting.id))
    return queue.get(workspace.db, waiting.id) or waiting
