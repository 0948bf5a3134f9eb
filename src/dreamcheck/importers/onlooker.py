"""Onlooker's chunks of past sessions, as turns that `recall` can find.

Onlooker: the archivist's artifacts, the librarian's proposals and tombstones, the historian's chunks.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import clock, progress
from dreamcheck.changes import tombstones
from dreamcheck.clients.base import Turn
from dreamcheck.db.database import path_from_column
from dreamcheck.history.takeaways import Kind, Takeaway
from dreamcheck.importers import base as importers_base
from dreamcheck.importers import readers
from dreamcheck.importers.base import (
    WITHHELD,
    ImportBatch,
    ImportedFact,
    ImportRequest,
    cue_for,
    is_useful_cue,
    new_cue,
    time_of,
)
from dreamcheck.project import Project
from dreamcheck.redact import join_lines, redact
from dreamcheck.text import clipped, digest

_OVERLAPS = range(1_000, 19, -1)
_CUTS_TRIED = 6


class _Chunk(Struct):
    body_redacted: str
    session_id: str | None = None
    chunk_index: int = 0
    created_at: str | None = None


def _parted(first: str, second: str) -> tuple[str, str]:
    """Two chunks without their overlap, parted where that cuts no secret in two."""
    size = next((n for n in _OVERLAPS if n <= len(second) and first.endswith(second[:n])), 0)
    if not size:
        return first, second
    whole, start = first + second[size:], len(first) - size
    gaps = [gap.end() for pattern in (r"\n", " ") for gap in re.finditer(pattern, second[:size])]
    for at in (start + gap for gap in gaps[:_CUTS_TRIED]):
        if redact(whole[:at]) + redact(whole[at:]) == redact(whole):
            return whole[:at], whole[at:]
    return "", whole


def _turns(session: str, chunks: list[_Chunk], written: str) -> Iterator[Turn]:
    texts = [chunk.body_redacted for chunk in chunks]
    for n in range(1, len(texts)):
        texts[n - 1], texts[n] = _parted(texts[n - 1], texts[n])
    for chunk, text in zip(chunks, texts, strict=True):
        if text.strip():
            id = f"onlooker-{digest(session, redact(chunk.body_redacted))}"
            # A chunk mixes both speakers, so none of it may count as the user's own words.
            yield Turn(id, session, time_of(chunk.created_at) or written, "assistant", text.strip())


def read_history(request: ImportRequest, folder: Path, found_data: ImportBatch) -> None:
    workspace = request.workspace
    transcripts = workspace.db.run("SELECT path FROM transcripts WHERE project = :project")
    known = {path_from_column(path).stem for (path,) in transcripts}
    paths = readers.list_folder(workspace, folder / "sessions", ".jsonl")
    for done, path in enumerate(paths):
        progress.report("Reading past sessions", done, len(paths))
        chunks = sorted(readers.read_rows(workspace, path, _Chunk), key=lambda chunk: chunk.chunk_index)
        if not chunks:
            continue
        session, written = redact(chunks[0].session_id or path.stem), clock.iso(path.stat().st_mtime)
        if session in known:  # History has it, or the user purged some of it there.
            found_data.left_out["chunks of sessions whose transcripts were read here"] += len(chunks)
            continue
        kept = [c for c in chunks if request.may_keep(session, time_of(c.created_at) or written, c.body_redacted)]
        found_data.left_out[WITHHELD] += len(chunks) - len(kept)
        found_data.turns += _turns(session, kept, written)


_PLUGINS = ("archivist", "librarian", "historian")
_DERIVED = ("curator", "cartographer", "scribe", "counsel")
_KINDS: dict[str, Kind] = {"decisions": "decision", "dead_ends": "dead_end", "open_questions": "open_question"}
_KEY, _HASH = re.compile(r"[0-9a-f]{12}"), re.compile(r"[0-9a-f]{16}")
_REMOTE = re.compile(r"(?:\w+://(?:[^/@]*@)?([^/:]+)(?::\d+)?/|[^/@:]+@([^/:]+):)(.+?)(?:\.git)?/?")
# The librarian's own test of what lasts, so that the same artifacts are offered as it would have offered.
_LASTING = re.compile(
    r"always|never|remember|from now on|every time|whenever|prefer|the reason|because|historically|legacy"
    r"|compliance|requirement",
    re.I,
)
_PASSING = re.compile(r"the test is failing|let me check|come back to this|working on it|investigating", re.I)
_SHORTEST_DETAIL, _LONGEST_TAKEAWAY = 40, 600


class _Artifact(Struct):
    summary: str
    id: str = ""
    detail: str | None = None
    files: list[str] | None = None
    session_id: str | None = None
    created_at: str | None = None


class _Pins(Struct):
    ids: list[str]


class _Proposed(Struct):
    body: str
    type: str | None = None
    title: str | None = None


class _Proposal(Struct):
    proposed: _Proposed
    status: str = "pending"
    created_at: str | None = None
    source_artifact_ids: list[str] | None = None
    source_session_ids: list[str | None] | None = None


class _Tombstone(Struct):
    body_hash: str = ""
    created_at: str | None = None


def _keys(project: Project) -> list[str]:
    """Onlooker hashes the remote's address as it is spelled, so each usual spelling is tried."""
    urls = [project.repo.origin] if project.checkout and project.repo and project.repo.origin else []
    if parts := urls and _REMOTE.fullmatch(urls[0]):
        host, path = parts[1] or parts[2], parts[3]
        starts = (f"https://{host}/", f"git@{host}:", f"ssh://git@{host}/")
        urls += [f"{start}{path}{end}" for start in starts for end in (".git", "")]
    names = dict.fromkeys([*(f"remote:{url}" for url in urls), f"root:{project.main_root}"])
    return [hashlib.sha256(os.fsencode(name)).hexdigest()[:12] for name in names]


def _is_one_project(path: Path) -> bool:
    return path.parent.name in _PLUGINS and bool(_KEY.fullmatch(path.name))


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path is None:
        path = Path(os.path.expanduser(os.environ.get("ONLOOKER_DIR") or "~/.onlooker"))  # noqa: PTH111 - never raises
    if _is_one_project(path):
        return [path]
    roots = (path, path / ".onlooker", *[path.parent] * (path.name in _PLUGINS))
    return [root for root in roots if any((root / plugin).is_dir() for plugin in _PLUGINS)][:1]


def read(request: ImportRequest, path: Path, found_data: ImportBatch) -> None:
    workspace = request.workspace
    root, keys = (path.parents[1], [path.name]) if _is_one_project(path) else (path, _keys(workspace.project))
    present = {folder.name for plugin in _PLUGINS for folder in readers.list_folder(workspace, root / plugin)}
    if others := len(set(filter(_KEY.fullmatch, present)) - set(keys)):
        found_data.left_out["other projects, not opened"] += others
    keys = [key for key in keys if key in present]
    if not keys:
        found_data.remarks.append(
            f"Nothing is of this project. If it has moved, give its folder in {root / _PLUGINS[0]}."
        )
    for key in keys:
        _read_tombstones(request, root / "librarian" / key, found_data)
    judged = {id for key in keys for id in _read_proposals(request, root / "librarian" / key, found_data)}
    for key in keys:
        _read_artifacts(request, root / "archivist" / key, judged, found_data)
        read_history(request, root / "historian" / key, found_data)
    if derived := [plugin for plugin in _DERIVED if any((root / plugin / key).is_dir() for key in keys)]:
        found_data.remarks.append(
            f"Reports of {', '.join(derived)} are not read: `check` and `brief` make theirs afresh."
        )
    for found in workspace.project.store.facts:
        is_bare = found.get("source") == "librarian" and not is_useful_cue(found.description)
        if is_bare and not found.note.header.problem and (cue := cue_for(found.note.body)):
            found_data.tidyings.append(new_cue(workspace, found, cue))


def _read_tombstones(request: ImportRequest, folder: Path, found_data: ImportBatch) -> None:
    for path, stone in readers.read_records(request.workspace, folder / "tombstones", _Tombstone):
        if _HASH.fullmatch(hashed := (stone.body_hash or path.stem).lower()):
            found_data.hashes[hashed] = time_of(stone.created_at) or clock.now()
        else:
            request.workspace.notices.add(
                f"skipped {path}: its hash is not of 16 hex digits; is it from a newer version?"
            )


def _read_proposals(request: ImportRequest, folder: Path, found_data: ImportBatch) -> set[str]:
    """Returns the artifacts that they were made of."""
    judged: set[str] = set()
    for _, found in readers.read_records(request.workspace, folder / "proposals", _Proposal):
        judged.update(found.source_artifact_ids or ())
        body, at = found.proposed.body, time_of(found.created_at)
        sessions = [redact(id) for id in found.source_session_ids or () if id] or [""]
        if not all(request.may_keep(session, at, body) for session in sessions):
            found_data.left_out[WITHHELD] += 1
        elif found.status == "rejected" or tombstones.hash_of(body) in found_data.hashes:
            found_data.rejected.append(body)
            found_data.left_out["rejected there"] += 1
        elif found.status == "pending":
            candidate = importers_base.candidate(
                body, found.proposed.type or "", title=found.proposed.title or "", modified=at
            )
            found_data.items.append(ImportedFact(replace(candidate, session=sessions[0])))
        else:  # An accepted one is in the store, unless the user has deleted it since.
            found_data.left_out[
                "accepted there" if found.status == "accepted" else "of a status that is not known"
            ] += 1
    return judged


def _read_artifacts(request: ImportRequest, folder: Path, judged: set[str], found_data: ImportBatch) -> None:
    pins = readers.read_record(request.workspace, folder / "pinned.json", _Pins) or _Pins([])
    for name, kind in _KINDS.items():
        for path, found in readers.read_records(request.workspace, folder / name, _Artifact):
            id, session = found.id or path.stem, redact(found.session_id or "onlooker")
            at = time_of(found.created_at) or clock.iso(path.stat().st_mtime)
            summary, detail = found.summary.strip(), (found.detail or "").strip()
            stop = "" if not detail or re.search(r"[.!?:]$", summary) else "."
            text = f"{summary}{stop} {detail}".strip()
            if not request.may_keep(session, at, " ".join([text, *(found.files or ())])):
                found_data.left_out[WITHHELD] += 1
                continue
            short = clipped(join_lines(redact(text)), _LONGEST_TAKEAWAY)
            is_pinned = id in pins.ids
            found_data.takeaways.append(
                Takeaway(
                    digest(session, short, length=8),
                    session,
                    "",
                    at,
                    kind,
                    short,
                    found.files or [],
                    "model",
                    is_pinned,
                )
            )
            is_lasting = len(detail) >= _SHORTEST_DETAIL and _LASTING.search(text) and not _PASSING.search(text)
            if is_lasting and kind != "open_question" and id not in judged:
                lead = "Dead end: " * (kind == "dead_end")
                candidate = importers_base.candidate(lead + text, "project", title=summary, modified=at)
                found_data.items.append(ImportedFact(replace(candidate, session=(found.session_id and session) or "")))
