"""Comments with which a note's author silences findings.

Findings that a repo has chosen to live with, so that only new ones fail its checks.

Telling what a branch broke from what was broken before it.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec

from dreamcheck import textfile
from dreamcheck.errors import DreamcheckError, NewerFormat
from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.repo import manifests
from dreamcheck.repo.view import RepoView
from dreamcheck.verify.findings import Finding

_COMMENT = re.compile(r"(?:<!--|#) *dreamcheck: *ignore(-file|-start|-end)?((?:[ ,]+[a-z]+_[a-z]+|[ ,]+secret)*)")


def _silenced(note: Note) -> Iterator[tuple[range, list[str]]]:
    """Lines, each with the kinds that are silenced on them. No kinds means all."""
    last = len(note.lines) + 1
    comments = [(n, m) for n, line in enumerate(note.lines, 1) if (m := _COMMENT.search(markdown.without_code(line)))]
    for number, comment in comments:
        kinds = re.findall(r"\w+", comment[2])
        if comment[1] == "-file":
            yield range(1, last), kinds
        elif comment[1] == "-start":
            yield range(number, next((n for n, m in comments if n > number and m[1] == "-end"), last)), kinds
        elif not comment[1] and comment.string[: comment.start()].strip():
            yield range(number, number + 1), kinds
        elif not comment[1]:  # Alone on its line, it is about what follows.
            block = next(
                (
                    b
                    for b in note.blocks
                    if b.line > number or (b.kind != "html" and b.line + b.text.count("\n") > number)
                ),
                None,
            )
            is_whole = block is not None and block.line > number
            yield range(number, block.line + block.text.count("\n") + 1 if block and is_whole else number + 2), kinds


def without_ignored(findings: list[Finding], notes: list[Note]) -> list[Finding]:
    silenced = {str(note.path): list(_silenced(note)) for note in notes if "dreamcheck:" in note.file.raw}
    return [
        finding
        for finding in findings
        if not any(
            finding.line in lines and finding.kind in (kinds or [finding.kind])
            for lines, kinds in silenced.get(finding.file, ())
        )
    ]


BASELINE_FORMAT = 1


class BaselineEntry(msgspec.Struct, frozen=True, order=True):
    """With no line, so that it still matches when the note is edited elsewhere."""

    file: str
    kind: str
    text: str


class _Version(msgspec.Struct):
    dreamcheck_format: int


class _Baseline(_Version):
    findings: list[BaselineEntry]


def baseline_entry(finding: Finding, root: Path) -> BaselineEntry | None:
    """None for a finding outside the repo, which has no place in a file that is committed."""
    path = Path(finding.file)
    return (
        BaselineEntry(path.relative_to(root).as_posix(), finding.kind, finding.text)
        if path.is_relative_to(root)
        else None
    )


def read_baseline(path: Path, size_limit: int) -> set[BaselineEntry]:
    file = textfile.read(path, size_limit)
    try:
        if file and (version := msgspec.json.decode(file.text, type=_Version).dreamcheck_format) > BASELINE_FORMAT:
            raise NewerFormat(path, version, BASELINE_FORMAT)
        return set(msgspec.json.decode(file.text, type=_Baseline).findings) if file else set()
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{path}: is not a baseline ({error})") from error


def encode_baseline(entries: set[BaselineEntry]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_Baseline(BASELINE_FORMAT, sorted(entries)))) + b"\n"


def new_findings(findings: list[Finding], notes: list[Note], revision: str, view: RepoView) -> list[Finding]:
    """Those that a commit since the revision caused, or an uncommitted edit, or that are on a line written since."""
    past = view.past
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
            manifests.decode_text(repo.blobs.read(f"{base}:{p}"))
            for p in changed
            if p.endswith((".md", ".mdc", "rules"))
        )

    def is_newly_written(finding: Finding) -> bool:
        file = Path(finding.file).resolve()
        path = file.relative_to(repo.root).as_posix() if file.is_relative_to(repo.root) else ""
        if path not in view.tree.paths.files:
            return False
        # A note that is new here may be an old one under another name.
        own = repo.blobs.read(f"{base}:{path}")
        before = manifests.decode_text(own) if own is not None else earlier_notes()
        # A line that was only reworded around a reference that was already false is not this branch's doing.
        line = by_path[finding.file].file.text.split("\n")[finding.line - 1]
        return (finding.text if finding.is_stale else line) not in before

    return [
        finding for finding in findings if finding.commit in commits or finding.uncommitted or is_newly_written(finding)
    ]
