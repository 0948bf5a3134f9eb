"""The checks that look at notes together, and how long what they find is kept."""

from dreamcheck.audit import checks, conflicts
from dreamcheck.changes import proposal, queue
from dreamcheck.changes.proposal import OPEN
from dreamcheck.verify import suppress
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.workspace import Workspace


def add_audit_findings(workspace: Workspace, checked: CheckRun, repo_only: bool = False) -> CheckRun:
    """With the findings of the cheap audit, for the notes that the survey has read."""
    project = workspace.project
    loose = [note for note in checked.notes if not note.path.is_relative_to(project.memory_dir)]
    found = [*conflicts.find_conflicts(project, repo_only), *checks.dead_rules(workspace, loose)]
    if not repo_only:
        found += checks.unused(workspace)
    if all(str(note.path) in checked.by_file for note in project.team_notes):
        found += checks.undocumented(workspace, loose)
    stale = {(finding.file, finding.line) for finding in checked.findings if finding.is_stale}
    return add_findings(checked, [f for f in found if f.kind != "duplicate" or (f.file, f.line) not in stale])


def add_findings(checked: CheckRun, found: list[Finding]) -> CheckRun:
    more = suppress.without_ignored([finding for finding in found if finding.file in checked.by_file], checked.notes)
    unique = {(f.file, f.line, f.kind, f.text): f for f in (*more, *checked.findings)}
    return checked.with_findings([unique[key] for key in sorted(unique)])


def apply_review_state(workspace: Workspace, checked: CheckRun) -> CheckRun:
    """With what a model found earlier, and without what the user has acknowledged."""
    holding = [
        found
        for found in queue.with_status(workspace.db, "acknowledged", *OPEN)
        if (found.is_deep or found.status == "acknowledged")
        and found.basis == proposal.basis_of(workspace.project, found.findings)
    ]
    hidden = {finding.id for found in holding if found.status == "acknowledged" for finding in found.findings}
    whole = add_findings(checked, [finding for found in holding for finding in found.findings if found.is_deep])
    return whole.with_findings([finding for finding in whole.findings if finding.id not in hidden])
