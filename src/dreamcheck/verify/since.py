"""Telling what a branch broke from what was broken before it."""

from functools import cache
from pathlib import Path

from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.note import Note
from dreamcheck.verify import documents
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.world import World


def new_findings(findings: list[Finding], notes: list[Note], revision: str, world: World) -> list[Finding]:
    """Those that a commit since the revision caused, or an uncommitted edit, or that are on a line written since."""
    past = world.past
    if past is None:
        raise DreamcheckError("--since needs a git repository with commits")
    repo = past.repo
    start = repo.text("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1, 128))
    base = start and repo.text("merge-base", start, past.head, ok=(0, 1))
    if not base:
        cause = "shares no history with HEAD" if start else "is not a commit of this repository"
        raise DreamcheckError(f"{revision} {cause}{'; fetch more of it, as this clone is shallow' * repo.shallow}")
    commits = set(repo.text("rev-list", past.head, f"^{start}", "--").split())
    by_path = {str(note.path): note for note in notes}

    @cache
    def earlier_notes() -> str:
        changed = repo.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=DMT", base)
        return "\n".join(
            documents.text(repo.blobs.read(f"{base}:{p}")) for p in changed if p.endswith((".md", ".mdc", "rules"))
        )

    def is_newly_written(finding: Finding) -> bool:
        file = Path(finding.file).resolve()
        path = file.relative_to(repo.root).as_posix() if file.is_relative_to(repo.root) else ""
        if path not in world.tree.paths.files:
            return False
        # A note that is new here may be an old one under another name.
        own = repo.blobs.read(f"{base}:{path}")
        before = documents.text(own) if own is not None else earlier_notes()
        # A line that was only reworded around a reference that was already false is not this branch's doing.
        line = by_path[finding.file].file.text.split("\n")[finding.line - 1]
        return (finding.text if finding.is_stale else line) not in before

    return [
        finding for finding in findings if finding.commit in commits or finding.uncommitted or is_newly_written(finding)
    ]
