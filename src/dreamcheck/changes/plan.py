"""What is already written that says the same as a candidate, or the opposite.

The edits that put a candidate into the store, or into one of the team's files.
"""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from dreamcheck import clock
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits import AddLine, Create, Edit, Point, Revise, Strike
from dreamcheck.changes.proposal import Admitted, Candidate, GateRejection, Proposal, Rigor
from dreamcheck.clients.claude.loading import injected
from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import fact, index
from dreamcheck.notes.fact import PREFERENCES, Fact
from dreamcheck.notes.note import Note
from dreamcheck.project import Project
from dreamcheck.similarity.statements import is_opposite, is_same, parse_statement
from dreamcheck.text import digest, estimate_tokens
from dreamcheck.workspace import Workspace


def line_stating(text: str, note: Note) -> int | None:
    return next((line for line, sentence in note.sentences if is_same(sentence, text)), None)


def fact_states(text: str, fact: Fact) -> bool:
    return is_same(fact.description, text) or is_same(fact.statement, text) or bool(line_stating(text, fact.note))


class Contradictions(NamedTuple):
    replaced: list[Fact]  # The candidate contradicts all that these say.
    struck: list[tuple[Fact, int, str]]  # One sentence, with its line, of a fact that says more.
    doubts: list[str]  # Those that stay as they are, in words for the user.
    instructions: list[str]  # Those of them that are in instruction files, as `file:line`.

    @property
    def places(self) -> list[str]:
        """Names each fact and line of instructions that the candidate contradicts."""
        return [*(old.name for old in self.replaced), *(old.name for old, _, _ in self.struck), *self.instructions]


def find_contradictions(project: Project, candidate: Candidate) -> Contradictions:
    new, found = parse_statement(candidate.text), Contradictions([], [], [], [])
    try:
        found.replaced.extend([project.store.find(candidate.supersedes)] if candidate.supersedes else [])
    except DreamcheckError as error:
        raise GateRejection("form", f"supersedes: {error}") from error
    is_rule = candidate.type in PREFERENCES
    for old in (stored for stored in project.store.facts if stored not in found.replaced):
        as_rules = is_rule and old.is_preference
        opposed = [(line, text) for line, text in old.points if is_opposite(candidate.text, text, as_rules)]
        by_its_cue = is_opposite(candidate.text, old.description, as_rules)
        if (by_its_cue and len(old.points) <= 1) or (opposed and len(opposed) == len(old.points)):
            found.replaced.append(old)
        elif opposed and all(text in old.note.file.lines[line - 1] for line, text in opposed):
            found.struck.extend((old, line, text) for line, text in opposed)
        elif opposed or by_its_cue:
            found.doubts.append(f"{old.name} says otherwise, among other things; reword or forget it")
        elif new.differs_in_a_number(parse_statement(old.statement)) and len(found.doubts) < 3:
            found.doubts.append(f"{old.name} differs from this only in a number; forget it if this replaces it")
    for note in (item.note for item in project.instructions):
        for line, text in note.sentences:
            if is_opposite(candidate.text, text, is_rule):
                found.instructions.append(f"{project.shown(note.path)}:{line}")
                found.doubts.append(f'{found.instructions[-1]} says "{text}", and is always loaded; edit it')
    said = clock.parse(candidate.said_at)
    for old in (*found.replaced, *(struck for struck, _, _ in found.struck)):
        if candidate.by != "user" and said and (old.stated_at or 0) > said:
            raise GateRejection("duplicate", f"{old.name} is newer, and says otherwise")
    return found


_DRIFTING_COUNT = re.compile(
    r"\b\d[\d,]*\+? (?:\w+ )?(?:tests|files|modules|lines|packages|functions|endpoints|commits)\b"
)
_PROOF = {
    "user": "in your own words",
    "code": "confirmed by code",
    "model": "a model judged that its quotes support it",
    None: "unverified",
}


def _proposal(
    workspace: Workspace, candidate: Admitted, name: str, planned: list[Edit], note: str, replaces: bool
) -> Proposal:
    proof = _PROOF[candidate.checked_by]
    if candidate.needs_review and candidate.by == "rules":
        proof = "from a headless prompt, which a program may have written"
    is_proved = candidate.checked_by in ("user", "code") and not candidate.needs_review
    value = proposal.HIGH if is_proved else proposal.NORMAL if candidate.checked_by else proposal.LOW
    value += 15 * replaces
    if candidate.origin:  # Behind what this project's own sessions gave, and not so weak that it expires.
        proof, value = f"from {candidate.origin}; {proof}", proposal.WEAK
    return Proposal(
        id=queue.id_for(workspace, candidate.target, candidate.text, *(e.turn for e in candidate.evidence[:1])),
        kind=proposal.CORRECTION if replaces else proposal.NEW_FACT,
        name=name,
        reason=f'"{fact.description_for(candidate.text)}" ({"; ".join(filter(None, (proof, note)))})',
        value=value,
        edits=planned,
        safe=is_proved and not replaces and candidate.target == "memory" and not candidate.takeaway,
        candidate=candidate,
    )


def free_name(workspace: Workspace, candidate: Candidate, corrected: list[Fact]) -> str:
    store = workspace.project.store
    # File names differ only by more than case, as they must on macOS and Windows.
    taken = {path.stem.lower() for path in (*store.unread, *(note.path for note in store.notes))}
    taken -= {old.name.lower() for old in corrected if old.name == candidate.name}
    if candidate.by == "user" and candidate.name.lower() in taken:
        raise GateRejection(
            "duplicate", f"a fact named {candidate.name} exists; choose another name, or forget that one first"
        )
    base = candidate.name or fact.name_for(candidate.text)
    return next(name for n in count(1) if (name := base if n == 1 else f"{base}-{n}").lower() not in taken)


def fact_file(
    workspace: Workspace, candidate: Admitted, clashes: Contradictions, documented_in: str | None
) -> Proposal:
    project, store, corrected = workspace.project, workspace.project.store, clashes.replaced
    name = free_name(workspace, candidate, corrected)
    cue = candidate.description or fact.description_for(candidate.text)
    metadata = {
        "type": "reference" if documented_in else candidate.type,
        "scope": candidate.scope,
        "stacks": candidate.stacks,
        "journey": candidate.journey,
        "layer": candidate.layer,
        "originSessionId": next((item.session for item in candidate.evidence if item.session), candidate.session),
        "supersedes": [old.name for old in corrected],
        **fact.stamp(candidate.checked_by, candidate.evidence),
        "imported_from": candidate.origin,
        **candidate.carried,
    }
    body = f"See {documented_in}, which says this for the whole team." if documented_in else candidate.body
    loaded_cue = cue if candidate.checked_by else f"{cue} (unverified)"
    line = index.pointer_line(
        f"{name}.md", candidate.title or name, f"{loaded_cue} See {documented_in}." if documented_in else loaded_cue
    )
    planned = [edit for old in corrected for edit in edits.archive_edits(project, old.note, name)]
    planned += _strikes(workspace, candidate, clashes)
    planned.append(Create(str(store.folder / f"{name}.md"), fact.compose(name, cue, metadata, body)))
    planned.append(Point(str(store.index_path), index.normal(f"{name}.md"), line, must_load=True))
    details = [*(f'takes "{sentence}" out of {old.name}' for old, _, sentence in clashes.struck), *clashes.doubts]
    notes = [
        *(f"replaces {old.name}" for old in corrected),
        *([f"points to {documented_in}"] if documented_in else []),
        *details,
    ]
    made = _proposal(workspace, candidate, name, planned, "; ".join(notes), replaces=bool(corrected or clashes.struck))
    made.details, made.safe = details, made.safe and not details
    return made


def _strikes(workspace: Workspace, candidate: Candidate, clashes: Contradictions) -> Iterator[Edit]:
    for old, line, sentence in clashes.struck:
        if is_opposite(candidate.text, old.description, as_rules=True) or sentence in old.description:
            cue = fact.description_for(" ".join(text for _, text in old.points if text != sentence))
            yield Revise(str(old.path), "", {}, description=cue)
            yield from _new_cue(workspace, old, cue)
        yield Strike(str(old.path), line, digest(old.note.file.lines[line - 1]), sentence)


def _new_cue(workspace: Workspace, old: Fact, cue: str) -> Iterator[Edit]:
    store = workspace.project.store
    target = store.target(old.path)
    if cue and store.index and any(pointer.target == target for pointer in index.pointers(store.index)):
        yield Point(str(store.index_path), target, index.pointer_line(target, old.get("name") or old.name, cue))


def revision(workspace: Workspace, candidate: Admitted) -> Proposal:
    store = workspace.project.store
    try:
        old = store.find(candidate.revises)
    except DreamcheckError as error:
        raise GateRejection("form", str(error)) from error
    cue = "" if candidate.description == old.description else candidate.description
    body = "" if candidate.body == old.note.body else candidate.body
    # What the user said stays as the fact's origin; quotes of files are replaced by the present ones.
    evidence = list(dict.fromkeys([*(item for item in old.evidence if item.kind != "file"), *candidate.evidence]))
    planned: list[Edit] = [
        Revise(str(old.path), old.note.file.digest, fact.stamp(candidate.checked_by, evidence), cue, body)
    ]
    planned += _new_cue(workspace, old, cue)
    made = _proposal(
        workspace, candidate, old.name, planned, f"rewords {old.name}" if body else "still holds", replaces=True
    )
    if not body:
        made.kind, made.value = proposal.REVERIFY, proposal.LOW
    return made


def team_line(workspace: Workspace, candidate: Admitted, rigor: Rigor | None) -> Proposal:
    project = workspace.project
    path: Path = project.root / candidate.target
    if not path.is_file():
        raise GateRejection("form", f"the repo has no {candidate.target}, and none is ever created")
    if (
        "\n" in candidate.text
        or candidate.why
        or re.match(r"#|<!--|```", candidate.text)
        or re.search(r"(?<!\S)@\S", candidate.text)
    ):
        raise GateRejection("form", f"{candidate.target} takes one plain line, with no heading, import or separate why")
    if _DRIFTING_COUNT.search(candidate.text):
        raise GateRejection("form", f"a count would drift, so it has no place in {candidate.target}")
    line = AddLine(
        str(path), candidate.text if candidate.checked_by else f"{candidate.text} (unverified)", candidate.section
    )
    try:
        after = edits.draft_edits(project, [line]).expect(path)
    except Conflict as error:
        raise GateRejection("form", str(error)) from error
    if project.is_always_loaded(path):
        sources = len({item.source for item in candidate.evidence})
        if rigor in ("SUBSTANTIAL", "HEAVY") and sources < 2:
            raise GateRejection(
                "evidence", f"at {rigor} rigor a line that is always loaded needs two sources, and this has {sources}"
            )
        if estimate_tokens(injected(after)) > workspace.settings.budget.claude_md:
            raise GateRejection(
                "budget",
                f"{candidate.target} would be over its budget of {workspace.settings.budget.claude_md:,} tokens",
            )
    return _proposal(workspace, candidate, candidate.target, [line], f"one line for {candidate.target}", replaces=False)
