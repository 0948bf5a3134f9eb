"""Whether the notes that a finding is about are still as they were."""

from collections.abc import Iterable
from pathlib import Path

from dreamcheck.agents.project import Project
from dreamcheck.notes import sharing
from dreamcheck.notes.textfile import digest
from dreamcheck.verify.finding import Finding, Place


def _state(project: Project, place: Finding | Place) -> object:
    if found := project.store.by_path.get(Path(place.file)):
        return sharing.revision(found)
    note = project.read_note(Path(place.file))
    return note is not None and "".join(place.text.split()) in note.squeezed


def of(project: Project, findings: Iterable[Finding]) -> str:
    """It changes with a fact's words. In any other note only the quoted words count."""
    places = [place for finding in findings for place in (finding, finding.other) if place]
    return digest(*sorted({f"{place.file} {_state(project, place)}" for place in places}))
