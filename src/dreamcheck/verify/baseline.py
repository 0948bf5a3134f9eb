"""Findings that a repo has chosen to live with, so that only new ones fail its checks."""

from pathlib import Path

import msgspec

from dreamcheck.errors import DreamcheckError, NewerFormat
from dreamcheck.notes import textfile
from dreamcheck.verify.finding import Finding

NAME = ".dreamcheck-baseline.json"
FORMAT = 1


class Known(msgspec.Struct, frozen=True, order=True):
    """With no line, so that it still matches when the note is edited elsewhere."""

    file: str
    kind: str
    text: str


class _Version(msgspec.Struct):
    dreamcheck_format: int


class _Baseline(_Version):
    findings: list[Known]


def entry(finding: Finding, root: Path) -> Known | None:
    """None for a finding outside the repo, which has no place in a file that is committed."""
    path = Path(finding.file)
    return Known(path.relative_to(root).as_posix(), finding.kind, finding.text) if path.is_relative_to(root) else None


def read(path: Path, size_limit: int) -> set[Known]:
    file = textfile.read(path, size_limit)
    try:
        if file and (version := msgspec.json.decode(file.text, type=_Version).dreamcheck_format) > FORMAT:
            raise NewerFormat(path, version, FORMAT)
        return set(msgspec.json.decode(file.text, type=_Baseline).findings) if file else set()
    except (ValueError, RecursionError) as error:
        raise DreamcheckError(f"{path}: is not a baseline ({error})") from error


def encode(entries: set[Known]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(_Baseline(FORMAT, sorted(entries)))) + b"\n"
