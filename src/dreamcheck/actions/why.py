"""Where a fact came from, and what holds of it now."""

from pathlib import Path

from msgspec import Struct

from dreamcheck import clock
from dreamcheck.actions.opening import opened
from dreamcheck.agents.project import Project
from dreamcheck.changes import journal
from dreamcheck.changes.journal import Change
from dreamcheck.history import usage
from dreamcheck.notes.fact import Evidence, Fact
from dreamcheck.notes.store import NoSuchFact, Store
from dreamcheck.verify import quotes
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import verdict


class Tested(Struct):
    text: str
    line: int
    holds: bool


class Account(Struct, kw_only=True):
    name: str
    file: str
    type: str
    description: str
    text: str
    archived: bool
    superseded_by: str | None
    verdict: str
    checked_by: str | None
    session_id: str | None
    written: str
    last_read: str | None
    evidence: list[Evidence]
    claims: list[Tested]
    findings: list[Finding]
    history: list[Change]
    notices: list[str]


def _find(project: Project, name: str) -> Fact:
    """A fact in use, or else one in the archive."""
    try:
        return project.store.find(name, by_prefix=True)
    except NoSuchFact:
        archived = [Fact(note) for path in project.store.archived() if (note := project.read_note(path))]
        return Store(project.memory_dir, None, archived, [], []).find(name, by_prefix=True)


def why(directory: Path, name: str) -> Account:
    with opened(directory, "look") as context:
        project = context.project
        found = _find(project, name)
        survey = context.verifier.survey_files([found.path])
        state = verdict(found, survey.findings)
        return Account(
            name=found.name,
            file=str(found.path),
            type=found.type,
            description=found.description,
            text=found.note.body,
            archived=found.path not in project.store.by_path,
            superseded_by=found.get("superseded_by") or None,
            verdict=state,
            checked_by=found.get("checked_by") if state == "confirmed" else None,
            session_id=found.get("originSessionId") or None,
            written=clock.iso(found.written_at),
            last_read=usage.last_uses(context.db, project.memory_dir).get(found.name),
            evidence=quotes.where_they_stand(found, context.verifier.world),
            claims=[Tested(o.text, o.mention.line, o.state == "holds") for o in survey.outcomes if o.state != "absent"],
            findings=survey.findings,
            history=journal.touching(context.db, found.path),
            notices=project.notices,
        )
