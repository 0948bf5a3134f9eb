"""Plans a candidate's place among the existing notes: what it repeats or contradicts, and the edits that store it."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck import clock, triggers
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits import AddLine, Create, Edit, Point, Revise, Strike
from dreamcheck.changes.proposal import Admitted, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.clients.claude.loading import text_as_loaded
from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import fact, index
from dreamcheck.notes.fact import PREFERENCES, Fact
from dreamcheck.project import Project
from dreamcheck.similarity.context import line_stating
from dreamcheck.similarity.statements import is_opposite, is_same, parse_statement, resembles
from dreamcheck.text import digest, estimate_tokens, one_line
from dreamcheck.workspace import Workspace

# A number that the next commit may change, as in "the suite has 412 tests".
_DRIFTING_COUNT = re.compile(
    r"\b\d[\d,]*\+? (?:\w+ )?(?:tests|files|modules|lines|packages|functions|endpoints|commits)\b"
)
# What would break out of a plain line: a line break, a heading, a comment, a code fence or an `@import`.
_NOT_A_PLAIN_LINE = re.compile(r"\n|^(?:#|<!--|```)|(?<!\S)@\S")
_MAX_WARNINGS = 3  # Past this many, a fact that is only similar is not mentioned.
_SHOWN_CHARS = 800
_PROOF = {"user": "in your own words", "code": "confirmed by code", "model": "checked by a model", None: "unverified"}


def fact_states(text: str, fact: Fact) -> bool:
    """Tells whether a fact's description, or any of its sentences, says the same as a text."""
    if any(is_same(sentence, text) for _, sentence in fact.note.sentences):
        return bool(line_stating(text, fact.note))  # The description may repeat a sentence that the body takes back.
    return is_same(fact.description, text) or is_same(fact.statement, text)


class Contradictions(NamedTuple):
    """The facts and instructions that a candidate contradicts, sorted by what happens to them."""

    replaced: list[Fact]  # The candidate contradicts all that these facts say, so it takes their place.
    struck: list[tuple[Fact, int, str]]  # A fact that says more, and the line and sentence to take out of it.
    warnings: list[str]  # Messages about the contradictions and near-duplicates that the user has to judge.
    instructions: list[str]  # The contradicted lines of instruction files, as `file:line`.

    @property
    def facts(self) -> list[Fact]:
        return [*self.replaced, *(old for old, _, _ in self.struck)]


def find_contradictions(project: Project, candidate: Candidate) -> Contradictions:
    """Returns what a candidate contradicts. Raises GateRejection if one of those facts is newer than it."""
    named = [named_fact(project, candidate.supersedes, "supersedes: ")] if candidate.supersedes else []
    result = Contradictions(list(named), [], [], [])
    for old in project.store.facts:
        if old not in result.replaced:
            _compare_with_fact(candidate, old, result)
    for item in project.instructions:
        file = project.display_path(item.note.path)
        for line, text in item.note.sentences:
            if is_opposite(candidate.text, text, candidate.type in PREFERENCES):
                result.instructions.append(f"{file}:{line}")
                result.warnings.append(f'{file}:{line} says "{text}", and is always loaded; edit it')
            elif resembles(candidate.text, text):
                result.warnings.append(f"{file}:{line} says nearly the same, and is always loaded")
    said_at = clock.parse(candidate.said_at)
    for old in result.facts:
        if candidate.by != "user" and said_at and (old.stated_at or 0) > said_at:
            # A model may also replace a fact by an older, better wording of the same.
            if old not in named or is_opposite(candidate.text, old.statement, as_rules=True):
                raise GateRejection("duplicate", f"{old.name} is newer, and says otherwise")
            result.warnings.append(f"{old.name} is newer; accept this only if they agree")
    return result


def named_fact(project: Project, name: str, error_prefix: str = "") -> Fact:
    try:
        return project.store.find(name)
    except DreamcheckError as error:
        raise GateRejection("form", f"{error_prefix}{error}") from error


def _compare_with_fact(candidate: Candidate, old: Fact, result: Contradictions) -> None:
    """Adds a stored fact to the contradictions if the candidate opposes all of it or a part."""
    as_rules = candidate.type in PREFERENCES and old.is_preference
    opposed = [(line, text) for line, text in old.main_sentences if is_opposite(candidate.text, text, as_rules)]
    opposes_description = is_opposite(candidate.text, old.description, as_rules)
    if (opposes_description and len(old.main_sentences) <= 1) or (opposed and len(opposed) == len(old.main_sentences)):
        result.replaced.append(old)
    elif opposed and all(text in old.note.file.lines[line - 1] for line, text in opposed):
        result.struck.extend((old, line, text) for line, text in opposed)
    elif opposed or opposes_description:
        result.warnings.append(f"{old.name} says otherwise, among other things; reword or forget it")
    elif len(result.warnings) >= _MAX_WARNINGS:
        return
    elif parse_statement(candidate.text).differs_in_a_number(parse_statement(old.statement)):
        result.warnings.append(f"{old.name} differs from this only in a number; forget it if this replaces it")
    elif resembles(candidate.text, old.statement):
        result.warnings.append(f"{old.name} says nearly the same; keep only one of them if they mean the same")


def fact_proposal(
    workspace: Workspace, candidate: Admitted, name: str, planned: list[Edit], remarks: list[str], replaces: bool
) -> Proposal:
    proof = _PROOF[candidate.checked_by]
    if candidate.needs_review and candidate.by == "rules":
        proof = "from a headless prompt, which a program may have written"
    if candidate.agent_quotes and not candidate.user_quotes:
        proof = f"the agent's finding; {proof}"
    elif candidate.user_quotes and candidate.checked_by != "user":
        proof = f"from what you said{' and the agent found' if candidate.agent_quotes else ''}; {proof}"
    if candidate.sessions > 1:
        proof = f"{proof}; the like came up in {candidate.sessions} sessions"
    if candidate.description and (candidate.by == "model" or candidate.repeats):
        remarks = [f'loads as "{candidate.description}"', *remarks]
    is_proved = candidate.checked_by in ("user", "code") and not candidate.needs_review
    value = proposal.NORMAL if candidate.checked_by else proposal.LOW
    if is_proved:
        value = proposal.HIGH
    value += min(candidate.sessions, 10) if candidate.sessions > 1 else 0
    if replaces:
        value += 15  # A wrong fact does harm in every session, so its correction goes before new facts.
    if candidate.origin:  # An import goes after what this project's sessions gave, and does not expire.
        proof, value = f"from {candidate.origin}; {proof}", proposal.WEAK
    # The user has yet to read what a model wrote, so all of it is shown.
    shown = one_line(candidate.body, _SHOWN_CHARS) if candidate.by == "model" else fact.description_for(candidate.text)
    return Proposal(
        id=queue.id_for(workspace, candidate.target, candidate.text, *(e.turn for e in candidate.evidence[:1])),
        kind=proposal.CORRECTION if replaces else proposal.NEW_FACT,
        name=name,
        reason=f'"{shown}" ({"; ".join([proof, *remarks])})',
        value=value,
        edits=planned,
        safe=is_proved and not replaces and candidate.target == "memory" and not candidate.takeaway,
        candidate=candidate,
    )


def free_name(workspace: Workspace, candidate: Candidate, corrected: list[Fact]) -> str:
    """Returns a file name that no note has. A name that the user chose is never changed."""
    store = workspace.project.store
    # Names are compared in lower case, since macOS and Windows take `A.md` and `a.md` for one file.
    taken = {path.stem.lower() for path in (store.index_path, *store.unread, *(note.path for note in store.notes))}
    taken -= {old.name.lower() for old in corrected if old.name == candidate.name}
    if candidate.by == "user" and candidate.name.lower() in taken:
        raise GateRejection("duplicate", f"a fact named {candidate.name} exists; choose another name, or forget it")
    base = candidate.name or fact.name_for(candidate.text)
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if name.lower() not in taken)


def fact_file(workspace: Workspace, candidate: Admitted, contradictions: Contradictions, doc: str | None) -> Proposal:
    """Returns the proposal to store a candidate as a fact. If a `doc` of the repo says it, the fact points there."""
    project, store, corrected = workspace.project, workspace.project.store, contradictions.replaced
    name = free_name(workspace, candidate, corrected)
    description = candidate.description or fact.description_for(candidate.text)
    metadata = {
        "type": "reference" if doc else candidate.type,
        "scope": candidate.scope,
        "stacks": candidate.stacks,
        "journey": candidate.journey,
        "layer": candidate.layer,
        "originSessionId": next((item.session for item in candidate.evidence if item.session), candidate.session),
        "supersedes": [old.name for old in corrected],
        **fact.verdict_fields(candidate.checked_by, candidate.evidence),
        "imported_from": candidate.origin,
        **candidate.triggers,
        **candidate.carried,
    }
    body = f"See {doc}, which says this for the whole team." if doc else candidate.body
    index_text = description if candidate.checked_by else f"{description} (unverified)"
    remarks = [f"replaces {old.name}" for old in corrected]
    if doc:
        index_text += f" See {doc}."
        remarks.append(f"points to {doc}")
    line = index.pointer_line(f"{name}.md", candidate.title or name, index_text)
    planned = [edit for old in corrected for edit in edits.archive_edits(project, old.note, name)]
    planned += _strike_edits(workspace, candidate, contradictions)
    planned.append(Create(str(store.folder / f"{name}.md"), fact.new_fact_text(name, description, metadata, body)))
    planned.append(Point(str(store.index_path), index.normalize_target(f"{name}.md"), line, must_load=True))
    details = [f'takes "{sentence}" out of {old.name}' for old, _, sentence in contradictions.struck]
    details += [*contradictions.warnings, *trigger_details(candidate)]
    result = fact_proposal(workspace, candidate, name, planned, remarks + details, replaces=bool(contradictions.facts))
    return replace(result, details=details, safe=result.safe and not details)


def trigger_details(candidate: Candidate) -> list[str]:
    return [f"reminds the agent before {triggers.describe(candidate.triggers)}"] if candidate.triggers else []


def joined_triggers(old: Fact, candidate: Candidate) -> triggers.Triggers:
    return {key: list(dict.fromkeys([*old.get_list(key), *items])) for key, items in candidate.triggers.items()}


def _strike_edits(workspace: Workspace, candidate: Candidate, contradictions: Contradictions) -> Iterator[Edit]:
    """Yields the edits that take contradicted sentences out of facts that say more."""
    for old, line, sentence in contradictions.struck:
        if is_opposite(candidate.text, old.description, as_rules=True) or sentence in old.description:
            description = fact.description_for(" ".join(text for _, text in old.main_sentences if text != sentence))
            yield Revise(str(old.path), "", {}, description=description)
            yield from index_line_edits(workspace, old, description)
        yield Strike(str(old.path), line, digest(old.note.file.lines[line - 1]), sentence)


def index_line_edits(workspace: Workspace, old: Fact, description: str) -> Iterator[Edit]:
    store = workspace.project.store
    target = store.target(old.path)
    if description and store.index and any(pointer.target == target for pointer in index.pointers(store.index)):
        yield Point(str(store.index_path), target, index.pointer_line(target, old.get("name") or old.name, description))


def revision(workspace: Workspace, candidate: Admitted) -> Proposal:
    """Returns the proposal to reword a stored fact, or to confirm it again as it is."""
    old = named_fact(workspace.project, candidate.revises)
    description = "" if candidate.description == old.description else candidate.description
    body = "" if candidate.body == old.note.body else candidate.body
    # What the user said stays as the fact's origin; quotes of files are replaced by the present ones.
    evidence = list(dict.fromkeys([*(item for item in old.evidence if item.kind != "file"), *candidate.evidence]))
    fields = fact.verdict_fields(candidate.checked_by, evidence) | joined_triggers(old, candidate)
    planned: list[Edit] = [Revise(str(old.path), old.note.file.digest, fields, description, body)]
    planned += index_line_edits(workspace, old, description)
    details = trigger_details(candidate)
    if body:
        return fact_proposal(workspace, candidate, old.name, planned, [f"rewords {old.name}", *details], replaces=True)
    confirmation = fact_proposal(workspace, candidate, old.name, planned, ["still holds", *details], replaces=True)
    return replace(confirmation, kind=proposal.REVERIFY, value=proposal.LOW)


def team_line(workspace: Workspace, candidate: Admitted, rigor: Rigor | None) -> Proposal:
    """Returns the proposal to add a candidate as one line to a file that the team shares."""
    project, name = workspace.project, candidate.target
    path = project.root / name
    if not path.is_file():
        raise GateRejection("form", f"the repo has no {name}, and none is ever created")
    if candidate.why or _NOT_A_PLAIN_LINE.search(candidate.text):
        raise GateRejection("form", f"{name} takes one plain line, with no heading, import or separate why")
    if _DRIFTING_COUNT.search(candidate.text):
        raise GateRejection("form", f"a count would drift, so it has no place in {name}")
    text = candidate.text if candidate.checked_by else f"{candidate.text} (unverified)"
    edit = AddLine(str(path), text, candidate.section)
    try:
        after = edits.draft_edits(project, [edit]).expect(path)
    except Conflict as error:
        raise GateRejection("form", str(error)) from error
    if project.is_always_loaded(path):
        sources = len({item.source for item in candidate.evidence})
        if rigor in ("SUBSTANTIAL", "HEAVY") and sources < 2:
            reason = f"at {rigor} rigor a line that is always loaded needs two sources, and this has {sources}"
            raise GateRejection("evidence", reason)
        budget = workspace.settings.budget.claude_md
        if estimate_tokens(text_as_loaded(after)) > budget:
            raise GateRejection("budget", f"{name} would be over its budget of {budget:,} tokens")
    return fact_proposal(workspace, candidate, name, [edit], [f"one line for {name}"], replaces=False)
