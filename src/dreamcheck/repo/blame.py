"""Dates the lines of committed notes. A line that was moved, even from another note, keeps its first commit."""

from dreamcheck.repo.history import CommitRef, GitHistory
from dreamcheck.repo.memo import kept, shared
from dreamcheck.text import digest

_MIN_MOVED_CHARS = 30  # A shorter line may leave one file and appear in another by chance.
_MAX_SOURCES, _MAX_MOVES = 30, 3


def line_commit(history: GitHistory, path: str, text: str) -> CommitRef | None:
    """Returns the commit that wrote a line of a file, without its subject, or None if the line is not committed."""
    line = digest(text.strip())  # The text itself is not stored, since it may hold a secret.
    commit = _blame(history, path, "HEAD").get(line)
    # git's own search for moved lines reads every file of each commit, which takes several times as long.
    for _ in range(_MAX_MOVES):
        source = _moved_from(history, commit.commit, line) if commit else None
        earlier = _blame(history, source, f"{commit.commit}^").get(line) if commit and source else None
        if earlier is None:
            break
        commit = earlier
    return commit


@kept
def _blame(history: GitHistory, path: str, revision: str) -> dict[str, CommitRef]:
    """Returns the commit of each line, by its digest. Only a commit to the file changes that."""
    history.objects()
    if history.repo is None or not history.revisions_of(path):
        return {}
    with history.memo.apart():
        lines = history.repo.blame(path, revision)
    return {digest(text): CommitRef(sha, float(time)) for text, (sha, time) in lines.items()}


@kept
def _moved_from(history: GitHistory, commit: str, line: str) -> str | None:
    return _removed_lines(history, commit).get(line)


@shared
def _removed_lines(history: GitHistory, commit: str) -> dict[str, str]:
    """Returns the Markdown file out of which a commit took each line, by the line's digest."""
    edits = history.edited_by(CommitRef(commit, 0)).items()
    removed: dict[str, str] = {}
    for path, edit in [(path, edit) for path, edit in edits if edit.before and path.endswith(".md")][:_MAX_SOURCES]:
        old, new = (set((history.read(blob) or b"").splitlines()) for blob in (edit.before, edit.after))
        lines = (line.decode(errors="replace").strip() for line in old - new)
        removed |= {digest(line): path for line in lines if len(line) >= _MIN_MOVED_CHARS}
    return removed
