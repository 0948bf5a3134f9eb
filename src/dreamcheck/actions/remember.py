"""Keeping one fact on the user's word."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.changes import decisions, edits, gate, journal, queue, writer
from dreamcheck.changes.edits import Archive
from dreamcheck.changes.proposal import Candidate
from dreamcheck.errors import DreamcheckError
from dreamcheck.fleet import scopes
from dreamcheck.fleet.mirrors import Standing
from dreamcheck.gather import rules
from dreamcheck.notes import fact, sharing
from dreamcheck.notes.fact import Evidence, Fact


class Remembered(Struct):
    name: str
    file: str
    type: str
    scope: str
    verdict: str
    checked_by: str | None
    supersedes: list[str]
    change: str
    notices: list[str]


def citation(written: str) -> Evidence:
    match = re.fullmatch(r"(.+):L?(\d+(?:-\d+)?)", written)
    if match is None:
        raise DreamcheckError(f"cite lines as PATH:12 or PATH:12-20, not {written}")
    return Evidence(kind="file", path=match[1], lines=match[2])


def remember(
    text: str,
    *,
    type: str | None = None,
    name: str | None = None,
    description: str | None = None,
    cite: Iterable[str] = (),
    unverified: bool = False,
    scope: str = "project-local",
    stacks: Iterable[str] = (),
    journey: str | None = None,
    layer: str | None = None,
    directory: str | Path = ".",
) -> Remembered:
    """Sends one fact through the gate and stores it. Raises DreamcheckError if the gate refuses it.

    The caller vouches for the fact, unless `unverified` is set. `cite` takes `PATH:LINES` from the repo's root.
    """
    chosen = next((known for known in fact.TYPES if known == (type or rules.type_of(text))), None)
    if chosen is None:
        raise DreamcheckError(f"the type {type} is none of {', '.join(fact.TYPES)}")
    shared = next((known for known in sharing.SHARED if known == scope), None)
    tags = [stacks] if isinstance(stacks, str) else list(stacks)
    if shared is None and (scope != "project-local" or tags):
        raise DreamcheckError(
            f"the scope is project-local, {' or '.join(sharing.SHARED)}, and only stack-general takes stacks"
        )
    if layer not in (None, "self", "ego", "shadow"):
        raise DreamcheckError(f"the layer {layer} is none of self, ego, shadow")
    if not text.strip():
        raise DreamcheckError("there is no text to remember")
    candidate = Candidate(
        text=text,
        type=chosen,
        by="user",
        name=(name or "").removesuffix(".md"),
        description=description or "",
        evidence=[citation(written) for written in ([cite] if isinstance(cite, str) else cite)],
        unverified=unverified,
        journey=journey or "",
        layer=layer or "",
    )
    with opened(directory, "work") as context, writer.locked(context):
        candidate = gate.screen(context, candidate)
        proposal = gate.place(context, candidate)
        proposal.id = queue.id_for(context, journal.new_id())
        if shared:
            path = context.project.memory_dir / f"{proposal.name}.md"
            new = Fact.of(path, edits.drafted(context.project, proposal.edits).expect(path))
            proposal.edits += scopes.promotion(Standing(context), new, shared, tags).edits
        change = decisions.apply(context, proposal, journal.new_id())
        return Remembered(
            name=proposal.name,
            file=str(context.project.memory_dir / f"{proposal.name}.md"),
            type=chosen,
            scope=scope,
            verdict="confirmed" if candidate.checked_by else "unverified",
            checked_by=candidate.checked_by,
            supersedes=[edit.path.stem for edit in proposal.edits if isinstance(edit, Archive)],
            change=change.id,
            notices=context.notices,
        )
