"""Leaves out the findings that a user does not want: by an ignore comment, by a baseline, or by `--since`."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import cache
from itertools import takewhile
from pathlib import Path

import msgspec

from dreamcheck import textfile
from dreamcheck.errors import DreamcheckError, NewerFormat
from dreamcheck.notes import markdown
from dreamcheck.notes.note import Note
from dreamcheck.repo.view import RepoView
from dreamcheck.textfile import TextFile
from dreamcheck.verify import procedures, rules, wording
from dreamcheck.verify.findings import KIND_TITLES, Finding, report
from dreamcheck.verify.rules.base import ClaimResult, Problem
from dreamcheck.verify.rules.path import KIND as PATH_KIND

BASELINE_FORMAT = 1

_COMMENT = re.compile(r"(?:<!--|#) *dreamcheck: *ignore(?P<extent>-file|-start|-end)?(?P<remark>.*?)(?:-->|$)")


def without_ignored(findings: list[Finding], notes: list[Note]) -> list[Finding]:
    """Returns the findings that no ignore comment covers."""
    ignored = {str(note.path): list(_ignored(note)) for note in notes if "dreamcheck:" in note.file.raw}
    return [f for f in findings if not any(f.line in at and f.kind in kinds for at, kinds in ignored.get(f.file, ()))]


def is_ignored(note: Note, line: int, kind: str) -> bool:
    return "dreamcheck:" in note.file.raw and any(line in at and kind in kinds for at, kinds in _ignored(note))


def _ignored(note: Note) -> Iterator[tuple[range, Collection[str]]]:
    """Yields the lines that each comment covers, with the kinds that it silences there."""
    end = len(note.lines) + 1
    matches = enumerate((_COMMENT.search(markdown.without_code(line)) for line in note.lines), 1)
    comments = {number: comment for number, comment in matches if comment}
    for number, comment in comments.items():
        kinds = _silenced_kinds(comment["remark"])
        if comment["extent"] == "-file":
            yield range(1, end), kinds
        elif comment["extent"] == "-start":
            ends = (n for n, other in comments.items() if n > number and other["extent"] == "-end")
            yield range(number, next(ends, end)), kinds
        elif not comment["extent"]:
            is_alone = not comment.string[: comment.start()].strip()
            yield range(number, _end_of_what_follows(note, number) if is_alone else number + 1), kinds


def _end_of_what_follows(note: Note, line: int) -> int:
    """Returns the line after the next block, or after the next line for a comment that is inside a block."""
    for block in note.blocks:
        last = block.line + block.text.count("\n")
        if block.line > line:
            return last + 1
        if block.kind != "html" and last > line:
            break
    return line + 2


def _silenced_kinds(remark: str) -> Collection[str]:
    """Reads what follows `ignore`: kinds, a reason in free text, or kinds and then a reason."""
    words = re.findall(r"\w[\w-]*", remark)
    named = list(takewhile(_is_meant_as_kind, words))
    # After punctuation a reason may start with any word: "ignore: unused since May".
    if named and (named == words or re.match(r"[ ,]+\w", remark)):
        return {word.lower().removesuffix("s") for word in named}
    if len(words) != 1:
        return KIND_TITLES
    # One unknown word is a kind that was cut short ("dupe", "stale"), or else perhaps a reason ("legacy").
    if any(kind.startswith(words[0][:3].lower()) for kind in KIND_TITLES):
        return ()
    return {kind.name for kind in rules.KINDS.values() if not kind.is_sensitive}


def _is_meant_as_kind(word: str) -> bool:
    """Tells whether a word is a kind or a slip for one, such as `secert` or `stale_file`. `used` is not `unused`."""
    similar = get_close_matches(word.lower(), KIND_TITLES, cutoff=0.8)
    return bool(re.match("[a-z]+_[a-z]", word)) or any(abs(len(kind) - len(word)) <= 1 for kind in similar)


class BaselineEntry(msgspec.Struct, frozen=True, order=True):
    """A finding that a repo lives with. It has no line, so that it still matches after edits elsewhere."""

    file: str
    kind: str
    text: str


class _Version(msgspec.Struct):
    dreamcheck_format: int


class _Baseline(_Version):
    findings: list[BaselineEntry]


def baseline_entry(finding: Finding, root: Path) -> BaselineEntry | None:
    """Returns a finding's entry, or None if it is outside the repo and so has no place in a committed file."""
    path = Path(finding.file)
    if not path.is_relative_to(root):
        return None
    return BaselineEntry(path.relative_to(root).as_posix(), finding.kind, finding.text)


def read_baseline(path: Path, size_limit: int) -> set[BaselineEntry]:
    file = textfile.read(path, size_limit)
    if file is None:
        return set()
    try:
        version = msgspec.json.decode(file.text, type=_Version).dreamcheck_format
        if version > BASELINE_FORMAT:
            raise NewerFormat(path, version, BASELINE_FORMAT)
        return set(msgspec.json.decode(file.text, type=_Baseline).findings)
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{path}: is not a baseline ({error})") from error


def encode_baseline(entries: set[BaselineEntry]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_Baseline(BASELINE_FORMAT, sorted(entries)))) + b"\n"


def branch_point(revision: str, view: RepoView) -> tuple[str, str]:
    """Returns the commit that `--since` names, and the latest one that it shares with HEAD."""
    repo, head = view.history.repo, view.history.head
    if repo is None:
        raise DreamcheckError("--since needs a git repository with commits")
    start = repo.text("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1, 128))
    base = start and repo.text("merge-base", start, head, ok=(0, 1))
    if not base:
        cause = "shares no history with HEAD" if start else "is not a commit of this repository"
        hint = "; fetch more of it, as this clone is shallow" if repo.shallow else ""
        raise DreamcheckError(f"{revision} {cause}{hint}")
    return start, base


def unknown_paths(claims: list[ClaimResult], notes: list[Note], root: Path) -> list[Finding]:
    """Returns findings for paths that git never had. Only `--since` reports them, where a branch adds one."""
    findings = []
    for claim in (claim for claim in claims if claim.state == "absent" and claim.kind == PATH_KIND):
        mention, note = claim.mention, claim.mention.source.note
        # In another language it may be a file to create, and a skill may speak of any project.
        is_plain = wording.is_english(mention.statement.text) and not wording.is_narrative(
            mention.before, mention.after
        )
        if is_plain and mention.form != "prose" and not procedures.is_procedure(note.path, root):
            findings.append(report(Problem(claim.kind, note.path, mention.line, claim.text, claim.message), note))
    return without_ignored(findings, notes)


def findings_since(findings: list[Finding], notes: list[Note], revision: str, view: RepoView) -> list[Finding]:
    """Returns the findings that an edit since a revision caused, or that are on a line written since then."""
    repo, (start, base) = view.history.repo, branch_point(revision, view)
    assert repo
    commits = set(repo.text("rev-list", view.history.head, f"^{start}", "--").split())
    by_path = {str(note.path): note for note in notes}

    @cache
    def earlier_notes() -> str:
        changed = repo.fields("diff-index", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=DMT", base)
        contents = (repo.blobs.read(f"{base}:{path}") for path in changed if path.endswith((".md", ".mdc", "rules")))
        return "\n".join(TextFile.decode(content).text for content in contents if content)

    def is_newly_written(finding: Finding) -> bool:
        path = view.tree.listed_path(Path(finding.file))
        if path is None:
            return False
        # A note that is new here may be an old one under another name.
        content = repo.blobs.read(f"{base}:{path}")
        before = earlier_notes() if content is None else TextFile.decode(content).text
        # A line that was only reworded around a reference that was already false is not this branch's doing.
        line = by_path[finding.file].file.text.split("\n")[finding.line - 1]
        return (finding.text if finding.is_stale else line) not in before

    kept = [f for f in findings if f.commit in commits or f.uncommitted or is_newly_written(f)]
    return sorted(kept, key=lambda finding: (finding.file, finding.line))
