"""The edits that put a candidate into the store, or into one of the team's files."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from dreamcheck.agents.claude.injection import injected
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import AddLine, Create, Edit, Point, Revise, Strike
from dreamcheck.changes.overlap import Clashes
from dreamcheck.changes.proposal import Candidate, Proposal, Rigor, Turned
from dreamcheck.errors import Conflict, DreamcheckError
from dreamcheck.notes import fact, index, textfile
from dreamcheck.notes.fact import Fact
from dreamcheck.search.gist import gist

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
    context: Context, candidate: Candidate, name: str, planned: list[Edit], note: str, replaces: bool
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
        id=queue.id_for(context, candidate.target, candidate.text, *(e.turn for e in candidate.evidence[:1])),
        kind=proposal.CORRECTION if replaces else proposal.NEW_FACT,
        name=name,
        reason=f'"{fact.cue_for(candidate.text)}" ({"; ".join(filter(None, (proof, note)))})',
        value=value,
        edits=planned,
        safe=is_proved and not replaces and candidate.target == "memory" and not candidate.takeaway,
        candidate=candidate,
    )


def free_name(context: Context, candidate: Candidate, corrected: list[Fact]) -> str:
    store = context.project.store
    # File names differ only by more than case, as they must on macOS and Windows.
    taken = {path.stem.lower() for path in (*store.unread, *(note.path for note in store.notes))}
    taken -= {old.name.lower() for old in corrected if old.name == candidate.name}
    if candidate.by == "user" and candidate.name.lower() in taken:
        raise Turned(
            "duplicate",
            f"a fact named {candidate.name} exists; choose another name, or forget that one first",
        )
    base = candidate.name or fact.name_for(candidate.text)
    return next(name for n in count(1) if (name := base if n == 1 else f"{base}-{n}").lower() not in taken)


def fact_file(context: Context, candidate: Candidate, clashes: Clashes, documented_in: str | None) -> Proposal:
    project, store, corrected = context.project, context.project.store, clashes.replaced
    name = free_name(context, candidate, corrected)
    cue = candidate.description or fact.cue_for(candidate.text)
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
        f"{name}.md",
        candidate.title or name,
        f"{loaded_cue} See {documented_in}." if documented_in else loaded_cue,
    )
    planned = [edit for old in corrected for edit in edits.archiving(project, old.note, name)]
    planned += _strikes(context, candidate, clashes)
    planned.append(Create(str(store.folder / f"{name}.md"), fact.compose(name, cue, metadata, body)))
    planned.append(Point(str(store.index_path), index.normal(f"{name}.md"), line, must_load=True))
    details = [*(f'takes "{sentence}" out of {old.name}' for old, _, sentence in clashes.struck), *clashes.doubts]
    notes = [
        *(f"replaces {old.name}" for old in corrected),
        *([f"points to {documented_in}"] if documented_in else []),
        *details,
    ]
    made = _proposal(context, candidate, name, planned, "; ".join(notes), replaces=bool(corrected or clashes.struck))
    made.details, made.safe = details, made.safe and not details
    return made


def _strikes(context: Context, candidate: Candidate, clashes: Clashes) -> Iterator[Edit]:
    for old, line, sentence in clashes.struck:
        if gist(candidate.text).opposes(gist(old.description), as_rules=True) or sentence in old.description:
            cue = fact.cue_for(" ".join(text for _, text in old.points if text != sentence))
            yield Revise(str(old.path), "", {}, description=cue)
            yield from _new_cue(context, old, cue)
        yield Strike(str(old.path), line, textfile.digest(old.note.file.lines[line - 1]), sentence)


def _new_cue(context: Context, old: Fact, cue: str) -> Iterator[Edit]:
    store = context.project.store
    target = store.target(old.path)
    if cue and store.index and any(pointer.target == target for pointer in index.pointers(store.index)):
        yield Point(str(store.index_path), target, index.pointer_line(target, old.get("name") or old.name, cue))


def revision(context: Context, candidate: Candidate) -> Proposal:
    store = context.project.store
    try:
        old = store.find(candidate.revises)
    except DreamcheckError as error:
        raise Turned("form", str(error)) from error
    cue = "" if candidate.description == old.description else candidate.description
    body = "" if candidate.body == old.note.body else candidate.body
    # What the user said stays as the fact's origin; quotes of files are replaced by the present ones.
    evidence = list(dict.fromkeys([*(item for item in old.evidence if item.kind != "file"), *candidate.evidence]))
    planned: list[Edit] = [
        Revise(str(old.path), old.note.file.digest, fact.stamp(candidate.checked_by, evidence), cue, body)
    ]
    planned += _new_cue(context, old, cue)
    made = _proposal(
        context, candidate, old.name, planned, f"rewords {old.name}" if body else "still holds", replaces=True
    )
    if not body:
        made.kind, made.value = proposal.REVERIFY, proposal.LOW
    return made


def team_line(context: Context, candidate: Candidate, rigor: Rigor | None) -> Proposal:
    project = context.project
    path: Path = project.root / candidate.target
    if not path.is_file():
        raise Turned("form", f"the repo has no {candidate.target}, and none is ever created")
    if (
        "\n" in candidate.text
        or candidate.why
        or re.match(r"#|<!--|```", candidate.text)
        or re.search(r"(?<!\S)@\S", candidate.text)
    ):
        raise Turned("form", f"{candidate.target} takes one plain line, with no heading, import or separate why")
    if _DRIFTING_COUNT.search(candidate.text):
        raise Turned("form", f"a count would drift, so it has no place in {candidate.target}")
    line = AddLine(
        str(path),
        candidate.text if candidate.checked_by else f"{candidate.text} (unverified)",
        candidate.section,
    )
    try:
        after = edits.drafted(project, [line]).expect(path)
    except Conflict as error:
        raise Turned("form", str(error)) from error
    if project.is_always_loaded(path):
        sources = len({item.source for item in candidate.evidence})
        if rigor in ("SUBSTANTIAL", "HEAVY") and sources < 2:
            raise Turned(
                "evidence",
                f"at {rigor} rigor a line that is always loaded needs two sources, and this has {sources}",
            )
        if textfile.tokens(injected(after)) > context.settings.budget.claude_md:
            raise Turned(
                "budget",
                f"{candidate.target} would be over its budget of {context.settings.budget.claude_md:,} tokens",
            )
    return _proposal(context, candidate, candidate.target, [line], f"one line for {candidate.target}", replaces=False)
