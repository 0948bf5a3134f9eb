"""The checks that look at notes together, and how long what they find is kept."""

from dreamcheck.changes import basis, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import OPEN
from dreamcheck.curate import clashes, coverage, reach
from dreamcheck.verify import ignores
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey


def extended(context: Context, survey: Survey, repo_only: bool = False) -> Survey:
    """With the findings of the cheap audit, for the notes that the survey has read."""
    project = context.project
    loose = [note for note in survey.notes if not note.path.is_relative_to(project.memory_dir)]
    found = [*clashes.findings(project, repo_only), *coverage.dead_rules(context, loose)]
    if not repo_only:
        found += reach.unused(context)
    if all(str(note.path) in survey.by_file for note in project.team_notes):
        found += coverage.undocumented(context, loose)
    stale = {(finding.file, finding.line) for finding in survey.findings if finding.is_stale}
    return with_more(survey, [f for f in found if f.kind != "duplicate" or (f.file, f.line) not in stale])


def with_more(survey: Survey, found: list[Finding]) -> Survey:
    more = ignores.without_ignored([finding for finding in found if finding.file in survey.by_file], survey.notes)
    unique = {(f.file, f.line, f.kind, f.text): f for f in (*more, *survey.findings)}
    return survey.with_findings([unique[key] for key in sorted(unique)])


def as_the_queue_has_it(context: Context, survey: Survey) -> Survey:
    """With what a model found earlier, and without what the user has acknowledged."""
    holding = [
        found
        for found in queue.with_status(context.db, "acknowledged", *OPEN)
        if (found.is_deep or found.status == "acknowledged")
        and found.basis == basis.of(context.project, found.findings)
    ]
    hidden = {finding.id for found in holding if found.status == "acknowledged" for finding in found.findings}
    whole = with_more(survey, [finding for found in holding for finding in found.findings if found.is_deep])
    return whole.with_findings([finding for finding in whole.findings if finding.id not in hidden])
