"""Keeps each note's suspects until the note, its open statements or any of the code or its history changes."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from dreamcheck.repo.view import RepoView
from dreamcheck.text import digest
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.suspects import Suspect, as_suspects, assess, rank
from dreamcheck.verify.verdicts import Place

_NAME = "suspects"


class _Ranked(Struct):
    key: str
    notices: list[str]
    suspects: list[tuple[float, Suspect]] = []  # Each with its score.


def ranked_suspects(run: CheckRun, claims: dict[Place, list[ClaimResult]], view: RepoView) -> list[Suspect]:
    """Returns the suspects among some statements, likeliest first. Only notes that need it are ranked again."""
    keys = _keys(run, claims, view)
    stored = view.memo.files.load(_NAME, dict[str, _Ranked]) or {}
    outdated = {path for path, key in keys.items() if digest(path) not in stored or stored[digest(path)].key != key}
    stored = {digest(path): stored[digest(path)] for path in keys.keys() - outdated}
    if outdated:
        with view.memo.apart() as trace:
            assessed = assess(run, {place: found for place, found in claims.items() if place[0] in outdated}, view)
            scored = [(item, suspect) for item in assessed for suspect in as_suspects([item])]
        stored |= {digest(path): _Ranked(keys[path], trace.notices) for path in outdated}
        for item, suspect in scored:
            stored[digest(item.note.path)].suspects.append((item.score, suspect))
        # A path that is not valid UTF-8 cannot be stored.
        if all(os.fspath(path).isprintable() for path in keys):
            view.memo.files.save(_NAME, stored)
    for notice in (notice for ranked in stored.values() for notice in ranked.notices):
        view.notices.add(notice)
    every = [(path, score, suspect) for path in keys for score, suspect in stored[digest(path)].suspects]
    return [suspect for *_, suspect in sorted(every, key=lambda row: rank(row[0], row[1], view))]


def _keys(run: CheckRun, claims: dict[Place, list[ClaimResult]], view: RepoView) -> dict[Path, str]:
    """Returns a digest of all that each note's suspects rest on."""
    said = defaultdict(list)
    for (path, statement), results in claims.items():
        said[path].append((statement.line, statement.joined, [(r.state, r.message, *r.found_in) for r in results]))
    code = digest(view.history.head, view.history.objects(), view.tree.code_version()) if said else ""
    notes = (run.by_file[str(path)] for path in said)
    return {note.path: digest(code, note.file.text, note.mtime, said[note.path]) for note in notes}
