"""The gate: the checks that a new or edited fact must pass, wherever it comes from.

`admit` asks whether a candidate is true: secrets, form, evidence and claims. `place` asks whether it is wanted:
duplicates, contradictions, earlier rejections and budget. Both run again when the user accepts. Text that is not a new
fact, such as a merge or a mirror, passes the same checks under another `Policy`.
"""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from msgspec.structs import asdict, replace

from dreamcheck import redact, triggers
from dreamcheck.changes import citations, plan, queue, repeats, since
from dreamcheck.changes.proposal import OPEN, PULL, Admitted, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.errors import DreamcheckError
from dreamcheck.history import queries
from dreamcheck.history.sentences import is_temporary, without_opener
from dreamcheck.notes import fact
from dreamcheck.notes.fact import PREFERENCES, Checker, Fact
from dreamcheck.notes.shared_fields import is_shared
from dreamcheck.similarity.context import line_stating
from dreamcheck.similarity.statements import is_opposite, is_same, parse_statement, resembles
from dreamcheck.text import clipped
from dreamcheck.verify import wording
from dreamcheck.verify.findings import KIND_TITLES
from dreamcheck.verify.rules import evidence
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.workspace import Workspace

_MAX_FACT_CHARS = 10_000
# Control and direction characters, which can hide text from the user who reviews it.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# A word that could be a secret: eight or more characters with a digit among them.
_LONG_WORD = re.compile(r"(?<!\w)(?=[A-Za-z_]*\d)\w{8,}")
# Words that give a reason, as in "Pin it because 2.0 drops Python 3.11".
_REASON = re.compile(r"\b(?:because|since|so that|otherwise|to avoid|due to|why)\b", re.I)


class Policy(NamedTuple):
    """The checks that depend on where a text comes from. Secrets and form are always checked."""

    tests_claims: bool = True
    # The kinds of reference that must exist in this repo. Any other may be a library's, or another project's.
    must_exist: Container[str] = ()
    must_exist_in_preference: Container[str] = ()
    may_replace: bool = False  # Whether it replaces a fact that it contradicts, instead of being rejected.
    may_be_long: bool = False
    excused: Container[tuple[str, str]] = ()  # The kind and text of each false claim that the old words held too.


# A preference may well name a library's function, but a path that it names should be there.
NEW_FACT = Policy(must_exist=KIND_TITLES, must_exist_in_preference=("stale_path",), may_replace=True)
# A shared fact that is pulled in. A preference may speak of a file that should not exist.
MIRROR = Policy(must_exist=("stale_command", "stale_path"), must_exist_in_preference=("stale_command",))
# New words for what the project holds already, or a fact that it keeps unverified: only a false claim stops them.
REWORDING = Policy()
# Text for the global store, which is about no one repo.
GLOBAL = Policy(tests_claims=False)
# A note that this project holds on another machine. It is not new, so it may be of any length.
SYNCED = Policy(tests_claims=False, may_be_long=True)


def cleaned(workspace: Workspace, text: str) -> str:
    """Returns a text without control characters and secrets, and adds a notice for each thing that it takes out."""
    if _CONTROL.search(text.replace("\r", "")):
        workspace.notices.add("left out control characters, which could hide words from a reader")
    text, secrets = redact.scan(_CONTROL.sub("", text))
    lines = text.split("\n")
    for kind, line, _ in secrets:
        before = lines[line - 1].partition(f"{redact.MARK}:{kind}]")[0][-40:].lstrip()
        place = f' after "{before.rstrip()}"' if before else ""
        workspace.notices.add(f"withheld a secret ({kind}){place}; the words around it are kept")
    return text.strip()


def _cleaned_line(workspace: Workspace, text: str) -> str:
    return cleaned(workspace, " ".join(cleaned(workspace, text).split()))  # Joining can put a value by its label.


def admit_text(workspace: Workspace, text: str, policy: Policy) -> str:
    """Returns a text without its secrets, or raises GateRejection. It is for words that are not a new fact."""
    text = cleaned(workspace, text)
    _require_substance(text)
    if not policy.may_be_long:
        _require_length(text)
    if policy.tests_claims:
        require_true(workspace.verifier.check_text(text), policy)
    return text


def _require_substance(text: str) -> None:
    if not re.search(r"\w", redact.REDACTED_PATTERN.sub("", text)):
        raise GateRejection("secrets" if redact.MARK in text else "form", "there is nothing in it that can be kept")


def _require_length(text: str) -> None:
    if len(text) > _MAX_FACT_CHARS:
        raise GateRejection("form", f"a fact holds at most {_MAX_FACT_CHARS:,} characters")


def require_true(results: list[ClaimResult], policy: Policy, is_preference: bool = False, hint: str = "") -> None:
    """Raises GateRejection if a claim is false, or names something that the policy requires and the repo lacks."""
    for result in results:
        if result.state == "false" and (result.kind, result.text) not in policy.excused:
            statement = result.mention.statement.joined
            is_all = all(other.joined == statement for other in result.mention.source.note.statements)
            subject = "it" if is_all else f'its statement "{clipped(statement, 120)}"'
            raise GateRejection("claims", f"{subject} is not true of the repo: {result.message}")
    must_exist = policy.must_exist_in_preference if is_preference else policy.must_exist
    for result in results:
        if result.kind in must_exist and (result.state == "absent" or _is_gone_unexplained(result)):
            raise GateRejection("claims", f"{result.message}{hint}")


def false_claims(workspace: Workspace, text: str) -> set[tuple[str, str]]:
    """Returns the kind and text of each false claim, in the form in which a policy excuses them."""
    return {(result.kind, result.text) for result in workspace.verifier.check_text(text) if result.state == "false"}


def _is_gone_unexplained(result: ClaimResult) -> bool:
    """Tells whether a thing is gone, and only the language of the sentence kept the rules from calling it false."""
    mention = result.mention
    is_explained = mention.is_said_to_go or (result.rewrite and result.rewrite in mention.statement.text)
    is_readable = wording.is_english(f"{mention.before} {mention.after}")
    return result.state == "doubtful" and bool(result.breakage.by) and not (is_explained or is_readable)


def admit(workspace: Workspace, candidate: Candidate, excused: Container[tuple[str, str]] = ()) -> Admitted:
    """Returns the candidate without secrets, with checked evidence and who confirmed it, or raises GateRejection."""
    if candidate.repeats:  # What its evidence has to support is the stored statement.
        stored = plan.named_fact(workspace.project, candidate.repeats, "repeats: ")
        candidate = replace(candidate, text=stored.statement, why="")
    candidate = _without_secrets(workspace, candidate)
    if candidate.by == "import":  # Another tool's verdict proves nothing, and it kept no quote of the user's.
        candidate = replace(candidate, unverified=True)
    _require_substance(candidate.text)
    if not candidate.revises:
        _require_length(candidate.body)
    if candidate.name and (not fact.is_name(candidate.name) or redact.redact(candidate.name) != candidate.name):
        raise GateRejection("form", "a name takes only letters, digits and ._-, and cannot be a secret or MEMORY")
    if problem := triggers.problem(candidate.triggers):
        raise GateRejection("form", problem)
    try:
        cited = list(dict.fromkeys(citations.verify_citation(workspace, item) for item in candidate.evidence))
    except DreamcheckError as error:
        raise GateRejection("evidence", str(error)) from error
    if candidate.type in PREFERENCES:  # The agent's words may support a project fact, but not a preference.
        cited = [item for item in cited if item.kind != "agent"]
    admitted = replace(Admitted(**asdict(candidate)), evidence=cited)
    if admitted.by not in ("user", "import") and admitted.type in PREFERENCES and not admitted.user_quotes:
        raise GateRejection("evidence", "a preference needs a quote of the user's own words")
    results = _test_claims(workspace, admitted, excused)
    checked_by = _confirmed_by(workspace, admitted, results)
    is_all_proved = checked_by == "code" and not _adds_words(admitted, admitted.description)
    if checked_by and not is_all_proved and _needs_judgment(workspace, admitted, results):
        checked_by = None
    if admitted.by == "model":
        _require_more_than_its_source(admitted)
    return replace(admitted, checked_by=checked_by, needs_review=_needs_review(workspace, admitted))


def _without_secrets(workspace: Workspace, candidate: Candidate) -> Candidate:
    """Redacts every field of a candidate, and puts each but its text on one line."""
    names = ("title", "description", "why", "section", "journey")
    fields = {name: _cleaned_line(workspace, getattr(candidate, name)) for name in names}
    carried = {key: _cleaned_line(workspace, value) for key, value in candidate.carried.items()}
    lists = {key: [cleaned(workspace, item) for item in items] for key, items in candidate.triggers.items()}
    redacted = replace(candidate, text=cleaned(workspace, candidate.text), carried=carried, **fields, **lists)
    # A secret is recognised by its label ("password: ..."), so a copy of it in another field would go unnoticed.
    secrets = set(_LONG_WORD.findall(candidate.text)) - set(_LONG_WORD.findall(redact.redact(candidate.text)))
    other_fields = f"{redacted.name} {redacted.title} {redacted.description} {redacted.why}".lower()
    if any(secret.lower() in other_fields for secret in secrets):
        raise GateRejection("secrets", "its name, description or reason repeats a secret from its text")
    return redacted


def readmit(workspace: Workspace, candidate: Admitted) -> Admitted:
    """Repeats the checks that depend on the work tree, which may have changed while the proposal waited.

    Returns the candidate, without its confirmation by code if that no longer holds.
    """
    results = _test_claims(workspace, candidate)
    for item in candidate.evidence:
        if item.kind == "file" and not evidence.relocated(item, workspace.verifier.view):
            raise GateRejection("evidence", f"the lines quoted from {item.path} have changed")
    if candidate.checked_by == "code":
        return replace(candidate, checked_by=_confirmed_by(workspace, candidate, results))
    return candidate


def _test_claims(
    workspace: Workspace, candidate: Candidate, excused: Container[tuple[str, str]] = ()
) -> list[ClaimResult]:
    results = workspace.verifier.check_text(f"{candidate.body}\n\n{candidate.description}")
    policy = REWORDING if candidate.unverified or candidate.by == "rules" else NEW_FACT
    hint = "; --unverified keeps it anyway" if candidate.by == "user" and not candidate.revises else ""
    if candidate.by == "model":
        hint = "; if it is a library's or a tool's, quote the call or the agent's words that name it"
    # A trap is often about a name from outside the repo. If the agent met it, a model judges it in place of the rules.
    met = " ".join(item.quote for item in candidate.agent_quotes)
    tested = [result for result in results if not (result.state == "absent" and result.text.rstrip("()") in met)]
    require_true(
        tested, policy._replace(excused=excused), candidate.type in PREFERENCES or bool(candidate.revises), hint
    )
    return results


def _require_more_than_its_source(candidate: Candidate) -> None:
    """Rejects a fact that only repeats the commit or the lines that it cites."""
    if candidate.why or _REASON.search(candidate.text) or candidate.revises:
        return
    for item in candidate.evidence:
        if item.kind in ("commit", "file") and resembles(item.quote, candidate.text):
            raise GateRejection("recorded", f"{item.citation} already says this; a fact should add the reason why")


def _is_verbatim(quote: str, text: str) -> bool:
    """Tells whether a text is the user's own, word for word. Any rewording can turn "for now" into a rule."""
    quoted, written = (re.findall(r"\w+", without_opener(words).lower()) for words in (quote, text))
    return quoted == written and not quote.endswith("?")


def _confirmed_by(workspace: Workspace, candidate: Candidate, results: list[ClaimResult]) -> Checker | None:
    """Returns who has confirmed the whole statement, or None if it is unverified."""
    if candidate.unverified:
        return None
    if workspace.verifier.confirms(candidate.body, [result for result in results if result.text in candidate.body]):
        return "code"
    return "user" if is_users_own(candidate) else None


def is_users_own(candidate: Candidate) -> bool:
    spoken = f"{candidate.text} {candidate.why}"
    return candidate.by != "model" or any(_is_verbatim(item.quote, spoken) for item in candidate.user_quotes)


def _adds_words(candidate: Candidate, label: str) -> bool:
    return not parse_statement(label).words <= parse_statement(candidate.text).words


def _needs_judgment(workspace: Workspace, candidate: Candidate, results: list[ClaimResult]) -> bool:
    """Tells whether words from a session must wait for a model: they may have been true only when they were said.

    Rules have no model at hand, so their candidate waits only if its code has changed.
    """
    if candidate.by == "rules" and (results or candidate.type not in PREFERENCES):
        return any(item.is_touched for item in since.code_about(workspace, [candidate])[0])
    if candidate.by != "model":
        return False
    if _adds_words(candidate, candidate.description) or any(since.later_words(workspace, [candidate])):
        return True
    return any(item.doubts or item.related.lines for item in since.code_about(workspace, [candidate])[0])


def _needs_review(workspace: Workspace, candidate: Candidate) -> bool:
    """Tells whether some of what would load may not be the user's, however well the statement is proved."""
    quotes = candidate.user_quotes
    turns = [queries.human_turn(workspace.db, quote.turn) for quote in quotes]
    if turns and all(turn and turn.form == "headless" for turn in turns):
        return True  # A program may have written such a prompt.
    if candidate.by != "model":
        return False
    if candidate.agent_quotes:
        return True  # A web page or a program's output may have led the agent to it.
    adds_words = _adds_words(candidate, f"{candidate.description}, {candidate.name.replace('-', ' ')}")
    return adds_words or any(is_temporary(quote.quote) for quote in quotes)


def require_new(workspace: Workspace, candidate: Candidate, policy: Policy) -> plan.Contradictions:
    """Raises GateRejection if the project holds this statement already, or the user has rejected it.

    Returns what it contradicts, which is nothing unless the policy lets it replace facts.
    """
    project = workspace.project
    for item in () if candidate.triggers else project.instructions:  # A reminder is for a rule that was not followed.
        if line := line_stating(candidate.text, item.note):
            where = f"{project.display_path(item.note.path)}:{line}"
            raise GateRejection("duplicate", f"{where} already says this, and is always loaded")
    contradictions = plan.find_contradictions(project, candidate)
    places = [old.name for old in contradictions.facts] + contradictions.instructions
    if places and not policy.may_replace:
        raise GateRejection("contradiction", f"{places[0]} says otherwise here")
    if candidate.target == "memory":
        for old in project.store.facts:
            if plan.fact_states(candidate.text, old) and old not in contradictions.replaced:
                raise GateRejection("duplicate", f"already remembered as {old.name}")
    for tombstone in queue.matching_tombstones(workspace.db, candidate.text):
        if candidate.by != "user":
            raise GateRejection("rejected", f'you {tombstone.cause} "{tombstone.text}" on {tombstone.at[:10]}')
        workspace.notices.add(f"you {tombstone.cause} this on {tombstone.at[:10]}; asking for it now overrides that")
    return contradictions


def require_new_among(facts: Iterable[Fact], new: Fact) -> None:
    """Raises GateRejection if one of a store's facts says the same as a new one, or the opposite."""
    for old in facts:
        held = "shared" if is_shared(old) else "stored"
        if plan.fact_states(new.statement, old):
            raise GateRejection("duplicate", f"it is already {held} as {old.name}")
        if is_opposite(new.statement, old.statement, new.is_preference and old.is_preference):
            raise GateRejection("contradiction", f"the {held} fact {old.name} says otherwise")


def place(workspace: Workspace, candidate: Admitted, rigor: Rigor | None = None) -> Proposal:
    """Returns the proposal that would put a candidate where it belongs, or raises GateRejection."""
    project = workspace.project
    if candidate.revises:
        return plan.revision(workspace, candidate)
    if repetition := repeats.proposal_for(workspace, candidate):
        return repetition
    contradictions = require_new(workspace, candidate, NEW_FACT)
    docs = [doc for doc in project.team_docs if line_stating(candidate.text, doc) and not candidate.triggers]
    where = f"`{project.display_path(docs[0].path)}`" if docs else None
    if candidate.target == "memory":
        return plan.fact_file(workspace, candidate, contradictions, where)
    if where:
        raise GateRejection("duplicate", f"{where} already says this")
    return plan.team_line(workspace, candidate, rigor)


def waiting_duplicate(candidate: Admitted, waiting: Iterable[Proposal]) -> Proposal | None:
    """Returns the waiting proposal that adds the same statement to the same place, if there is one."""
    for proposal in waiting:
        old = proposal.candidate
        if old and not old.revises and old.target == candidate.target and is_same(old.text, candidate.text):
            return proposal
    return None


def _close_contradicted(workspace: Workspace, candidate: Admitted, waiting: list[Proposal]) -> None:
    """Keeps the later of two opposite things that the user said: closes a proposal, or rejects the candidate."""
    for proposal in waiting:
        old = proposal.candidate
        if old is None or old.revises or not (old.said_at and candidate.said_at):
            continue
        if not is_opposite(candidate.text, old.text, old.type in PREFERENCES):
            continue
        if old.said_at > candidate.said_at:
            raise GateRejection("duplicate", f'later you said "{old.text}"')
        proposal.reason = f'later you said "{candidate.text}"'
        queue.set_status(workspace.db, proposal, "closed")


def propose(workspace: Workspace, unchecked: Candidate, cycle: str, rigor: Rigor | None) -> tuple[Proposal, bool]:
    """Admits a candidate and queues its proposal, or adds its evidence to one that waits. Raises GateRejection.

    Returns the proposal, and whether it is new to the user.
    """
    candidate = admit(workspace, unchecked)
    waiting = [] if candidate.revises else queue.with_status(workspace.db, *OPEN)
    for pull in waiting:
        if pull.kind == PULL and is_same(fact.description_for(pull.wording), candidate.text):
            raise GateRejection("duplicate", f"the shared fact {pull.name} says this, and waits to be pulled")
    _close_contradicted(workspace, candidate, waiting)
    same = waiting_duplicate(candidate, waiting)
    if same and same.candidate:
        if (same.candidate.checked_by or not candidate.checked_by) and not candidate.repeats:
            return _add_evidence(workspace, same, same.candidate, candidate), False
        same.reason = "the same has been proposed again, with proof or a better cue"
        queue.set_status(workspace.db, same, "closed")
    proposal = place(workspace, candidate, rigor)
    proposal.cycle = cycle
    return proposal, queue.offer(workspace.db, proposal)


def _add_evidence(workspace: Workspace, waiting: Proposal, old: Admitted, again: Admitted) -> Proposal:
    """Adds what another source says to a waiting proposal. A source counts once."""
    known = {item.source for item in old.evidence}
    added = [item for item in again.evidence if item.source not in known]
    needs_review = old.needs_review and (again.needs_review or old.by == "model")
    if added or needs_review != old.needs_review or (again.triggers and not old.triggers):
        old = old if old.triggers else replace(old, **again.triggers)
        evidence = [*old.evidence[:2], *added][:3] if added else old.evidence
        merged = place(workspace, replace(old, evidence=evidence, needs_review=needs_review), waiting.rigor)
        queue.offer(workspace.db, replace(merged, id=waiting.id))
    return queue.get(workspace.db, waiting.id) or waiting
