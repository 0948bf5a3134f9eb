"""Works out which statements nobody has settled: how many there are, and which of them are suspects."""

import re
from collections import defaultdict

from msgspec import Struct

from dreamcheck.notes import markdown, restate, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.note import Note
from dreamcheck.notes.statements import Statement
from dreamcheck.verify import procedures, suppress
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.suspect_cache import ranked_suspects
from dreamcheck.verify.suspects import Suspect, as_suspects, assess, describes_open_work
from dreamcheck.verify.tally import tallies
from dreamcheck.verify.verdicts import KIND, Place
from dreamcheck.workspace import Workspace

_LABEL = re.compile(r"[^\d`]{0,30}[:：]\**")  # It only leads into a list: "**Key files:**".


class StatementCounts(Struct, frozen=True):
    """How many statements need a model to judge them, and how many of those have no verdict."""

    total: int = 0
    unjudged: int = 0


def checkable(workspace: Workspace, run: CheckRun) -> dict[Place, list[ClaimResult]]:
    """Returns the statements that may say something about this project's code, each with the rules' results."""
    claims = _claims_by_place(run)
    dead_links = {(finding.file, finding.line) for finding in run.findings if finding.kind == "broken_index"}
    return {
        (note.path, statement): claims[note.path, statement]
        for note in run.notes
        if _is_about_this_project(workspace, note)
        for statement in note.statements
        if _needs_judgment(note, statement, claims[note.path, statement])
        and (str(note.path), statement.line) not in dead_links  # Code repairs that line first.
        and not suppress.is_ignored(note, statement.line, KIND)
    }


def settled_by_code(run: CheckRun) -> list[Place]:
    """Returns the statements that say no more than rules have found true, such as a bare entry of a drawn tree."""
    return [
        (path, statement)
        for (path, statement), claims in _claims_by_place(run).items()
        if all(claim.state == "holds" for claim in claims) and not _has_words(_without_claims(statement, claims))
    ]


def _claims_by_place(run: CheckRun) -> dict[Place, list[ClaimResult]]:
    claims = defaultdict(list)
    for claim in run.claims:
        claims[claim.mention.source.note.path, claim.mention.statement].append(claim)
    return claims


def _without_claims(statement: Statement, claims: list[ClaimResult]) -> str:
    text = statement.joined
    for claim in claims:
        text = text.replace(claim.text, "")
    return text


def _has_words(text: str) -> bool:
    return bool(re.search(r"[^\W\d]{3}|[^\W\x00-\x7f]", text))


def _is_about_this_project(workspace: Workspace, note: Note) -> bool:
    project = workspace.project
    if note.path.is_relative_to(project.memory_dir):
        return not project.shares_store and not shared_fields.is_mirror(Fact(note))
    return not procedures.is_published(note.path, workspace.project.root)


def _needs_judgment(note: Note, statement: Statement, claims: list[ClaimResult]) -> bool:
    if any(claim.state == "false" and claim.rewrite for claim in claims):
        return False  # Code knows the repair, and what is then left is a new statement.
    if any(claim.state != "holds" for claim in claims):
        return True
    text = _without_claims(statement, claims)
    if not _has_words(text) or _LABEL.fullmatch(statement.joined):
        return False
    if Fact(note).is_preference:  # What the user wants is not for the code to say, unlike a name in it or its reason.
        return bool(claims) or statement.is_reason
    if statement.kind == "heading":  # "Tests (153)" and a long "Rename to X in progress" say something.
        return bool(re.search(r"\D \W?\d|[a-z][A-Z]|`", text)) or (describes_open_work(text) and text.count(" ") > 5)
    if statement.kind == "row":
        return not restate.is_table_header(note, statement)
    return bool(claims) or not (statement.kind == "line" and text.startswith("#"))


def count_statements(workspace: Workspace, run: CheckRun) -> StatementCounts:
    places = checkable(workspace, run)
    return StatementCounts(len(places), len(places.keys() - workspace.verifier.verdicts.standing(run.notes).keys()))


def facts_to_judge(workspace: Workspace) -> list[Fact]:
    """Returns the facts with a statement that has no verdict, oldest first. It runs no rule, so it is quick."""
    facts = [fact for fact in workspace.project.store.facts if _is_about_this_project(workspace, fact.note)]
    judged = workspace.verifier.verdicts.standing(fact.note for fact in facts)

    def is_open(note: Note, statement: Statement) -> bool:
        # Rules may have settled a command, a tree's entry or a bare name, and then no model is asked.
        has_prose = statement.kind != "line" and _has_words(markdown.CODE_SPAN.sub("", statement.joined))
        is_asked = has_prose and _needs_judgment(note, statement, [])
        return is_asked and (note.path, statement) not in judged and not suppress.is_ignored(note, statement.line, KIND)

    open_facts = [fact for fact in facts if any(is_open(fact.note, statement) for statement in fact.note.statements)]
    return sorted(open_facts, key=lambda fact: fact.note.mtime)


def suspects(workspace: Workspace, run: CheckRun, since: str | None = None) -> list[Suspect]:
    """Returns the suspects, likeliest first. With `since`, they are those that the changes since then have touched."""
    verifier = workspace.verifier
    settled = {place for place, verdict in verifier.verdicts.standing(run.notes).items() if verdict.outcome != "unsure"}
    settled |= {(path, item) for path, tally in tallies(run.notes, run.findings).items() for item in tally.false}
    unsettled = {place: claims for place, claims in checkable(workspace, run).items() if place not in settled}
    if since is None:
        return ranked_suspects(run, unsettled, verifier.view)
    base = suppress.branch_point(since, verifier.view)[1]
    return as_suspects([item for item in assess(run, unsettled, verifier.view, base) if item.is_touched])
