"""Imports from Onlooker: the archivist's artifacts, the librarian's proposals, and the historian's chunks."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, progress
from dreamcheck.changes import edits, gate, queue
from dreamcheck.clients.base import Turn
from dreamcheck.history import ingest, queries
from dreamcheck.history.takeaways import Kind, Takeaway
from dreamcheck.importers import readers
from dreamcheck.importers.base import (
    FILTERED_OUT,
    Cleanup,
    ImportBatch,
    Importer,
    ImportRequest,
    description_of,
    is_useful_description,
)
from dreamcheck.project import Project
from dreamcheck.redact import join_lines, redact
from dreamcheck.text import clipped, digest

_PLUGINS = ("archivist", "librarian", "historian")
_REPORT_PLUGINS = ("curator", "cartographer", "scribe", "counsel")
_KINDS: dict[str, Kind] = {"decisions": "decision", "dead_ends": "dead_end", "open_questions": "open_question"}
_PROJECT_KEY, _BODY_HASH = re.compile(r"[0-9a-f]{12}"), re.compile(r"[0-9a-f]{16}")
_REMOTE = re.compile(r"(?:\w+://(?:[^/@]*@)?([^/:]+)(?::\d+)?/|[^/@:]+@([^/:]+):)(.+?)(?:\.git)?/?")
# These are the librarian's own words for what lasts, so that the import offers the artifacts that it would have.
_DURABLE = re.compile(
    r"always|never|remember|from now on|every time|whenever|prefer|the reason|because|historically|legacy"
    r"|compliance|requirement",
    re.I,
)
_TEMPORARY = re.compile(r"the test is failing|let me check|come back to this|working on it|investigating", re.I)
_MIN_DETAIL_CHARS, _MAX_TAKEAWAY_CHARS = 40, 600
_OVERLAP_CHARS = range(1_000, 19, -1)  # A chunk starts with the end of the one before. The longest overlap wins.
_MAX_CUTS_TRIED = 6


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


class _Chunk(Struct):
    body_redacted: str
    session_id: str | None = None
    chunk_index: int = 0
    created_at: str | None = None


def _project_keys(project: Project) -> list[str]:
    """Returns the keys that the project may have. Onlooker hashes the remote's URL, so each usual spelling is tried."""
    origin = project.repo.origin if project.checkout and project.repo else None
    urls = [origin] if origin else []
    if parts := _REMOTE.fullmatch(origin or ""):
        host, path = parts[1] or parts[2], parts[3]
        starts = (f"https://{host}/", f"git@{host}:", f"ssh://git@{host}/")
        urls += [f"{start}{path}{end}" for start in starts for end in (".git", "")]
    names = dict.fromkeys([*(f"remote:{url}" for url in urls), f"root:{project.main_root}"])
    return [hashlib.sha256(os.fsencode(name)).hexdigest()[:12] for name in names]


def _is_project_folder(path: Path) -> bool:
    return path.parent.name in _PLUGINS and bool(_PROJECT_KEY.fullmatch(path.name))


def locate(request: ImportRequest, path: Path | None) -> list[Path]:
    if path is None:
        path = Path(os.path.expanduser(os.environ.get("ONLOOKER_DIR") or "~/.onlooker"))  # noqa: PTH111 - never raises
    if _is_project_folder(path):
        return [path]
    roots = [path, path / ".onlooker"]
    if path.name in _PLUGINS:
        roots.append(path.parent)
    return [root for root in roots if any((root / plugin).is_dir() for plugin in _PLUGINS)][:1]


def read(request: ImportRequest, path: Path, batch: ImportBatch) -> None:
    workspace = request.workspace
    ingest.catch_up(workspace.project, workspace.db)  # A transcript is better than the chunks that were made of it.
    root, keys = path, _project_keys(workspace.project)
    if _is_project_folder(path):
        root, keys = path.parents[1], [path.name]
    present = {folder.name for plugin in _PLUGINS for folder in readers.list_folder(workspace, root / plugin)}
    batch.left_out["other projects, not opened"] += len(set(filter(_PROJECT_KEY.fullmatch, present)) - set(keys))
    keys = [key for key in keys if key in present]
    if not keys:
        batch.remarks.append(f"Nothing here is for this project. If it moved, give its folder in {root / _PLUGINS[0]}.")
    for key in keys:
        _read_tombstones(request, root / "librarian" / key, batch)
    proposed = {id for key in keys for id in _read_proposals(request, root / "librarian" / key, batch)}
    for key in keys:
        _read_artifacts(request, root / "archivist" / key, proposed, batch)
        _read_history(request, root / "historian" / key, batch)
    if unread := [plugin for plugin in _REPORT_PLUGINS if any((root / plugin / key).is_dir() for key in keys)]:
        batch.remarks.append(f"Reports of {', '.join(unread)} are not read: `check` and `brief` make their own.")
    batch.cleanups += _description_fixes(workspace.project)


def _description_fixes(project: Project) -> Iterator[Cleanup]:
    """Yields a fix for each fact that the librarian described only by an id or a type."""
    for fact in project.store.facts:
        if fact.get("source") != "librarian" or fact.note.frontmatter.problem:
            continue
        description = description_of(fact.note.body)
        if description and not is_useful_description(fact.description):
            planned = edits.description_edits(project, fact, fact.get("name") or fact.name, description)
            reason = f'its description does not say what it is about; change that to "{description}"'
            yield Cleanup(fact, planned, reason, id_text=f'its cue says nothing of it; make that "{description}"')


def _read_tombstones(request: ImportRequest, folder: Path, batch: ImportBatch) -> None:
    for path, tombstone in readers.read_json_files(request.workspace, folder / "tombstones", _Tombstone):
        hashed = (tombstone.body_hash or path.stem).lower()
        if _BODY_HASH.fullmatch(hashed):
            batch.rejected_hashes[hashed] = clock.past(tombstone.created_at) or clock.now()
        else:
            request.workspace.notices.add(f"skipped {path}: its hash is not 16 hex digits; is it from a newer version?")


def _read_proposals(request: ImportRequest, folder: Path, batch: ImportBatch) -> set[str]:
    """Adds the pending proposals as facts. Returns the ids of the artifacts that any proposal was made from."""
    artifact_ids: set[str] = set()
    for _, proposal in readers.read_json_files(request.workspace, folder / "proposals", _Proposal):
        artifact_ids.update(proposal.source_artifact_ids or ())
        body, at = proposal.proposed.body, clock.past(proposal.created_at)
        sessions = [redact(id) for id in proposal.source_session_ids or () if id] or [""]
        if not all(request.may_keep(session, at, body) for session in sessions):
            batch.left_out[FILTERED_OUT] += 1
        elif proposal.status == "rejected" or queue.tombstone_hash(body) in batch.rejected_hashes:
            batch.rejected.append(body)
            batch.left_out["rejected there"] += 1
        elif proposal.status == "pending":
            title = proposal.proposed.title or ""
            batch.add_fact(body, proposal.proposed.type or "", title=title, session=sessions[0], modified=at)
        elif proposal.status == "accepted":  # It is in the store already, unless the user has deleted it since.
            batch.left_out["accepted there"] += 1
        else:
            batch.left_out["of a status that is not known"] += 1
    return artifact_ids


def _read_artifacts(request: ImportRequest, folder: Path, proposed: set[str], batch: ImportBatch) -> None:
    """Adds each artifact as a takeaway, and also as a fact if it is durable and was not `proposed` there."""
    pins = readers.read_json(request.workspace, folder / "pinned.json", _Pins) or _Pins([])
    for name, kind in _KINDS.items():
        for path, artifact in readers.read_json_files(request.workspace, folder / name, _Artifact):
            id, session = artifact.id or path.stem, redact(artifact.session_id or "onlooker")
            at = clock.past(artifact.created_at) or clock.iso(path.stat().st_mtime)
            summary, detail = artifact.summary.strip(), (artifact.detail or "").strip()
            full_stop = "" if not detail or re.search(r"[.!?:]$", summary) else "."
            text = f"{summary}{full_stop} {detail}".strip()
            if not request.may_keep(session, at, " ".join([text, *(artifact.files or ())])):
                batch.left_out[FILTERED_OUT] += 1
                continue
            short = clipped(join_lines(gate.cleaned(request.workspace, text)), _MAX_TAKEAWAY_CHARS)
            takeaway_id, files = digest(session, short, length=8), artifact.files or []
            batch.takeaways.append(Takeaway(takeaway_id, session, "", at, kind, short, files, "model", id in pins.ids))
            is_durable = len(detail) >= _MIN_DETAIL_CHARS and _DURABLE.search(text) and not _TEMPORARY.search(text)
            if is_durable and kind != "open_question" and id not in proposed:
                statement = f"Dead end: {text}" if kind == "dead_end" else text
                source_session = session if artifact.session_id else ""
                batch.add_fact(statement, "project", title=summary, session=source_session, modified=at)


def _remove_overlap(first: str, second: str) -> tuple[str, str]:
    """Returns two chunks without their overlap, split at a place that cuts no secret in two."""
    size = next((n for n in _OVERLAP_CHARS if n <= len(second) and first.endswith(second[:n])), 0)
    if not size:
        return first, second
    whole, start = first + second[size:], len(first) - size
    gaps = [gap.end() for pattern in (r"\n", " ") for gap in re.finditer(pattern, second[:size])]
    for at in (start + gap for gap in gaps[:_MAX_CUTS_TRIED]):
        if redact(whole[:at]) + redact(whole[at:]) == redact(whole):
            return whole[:at], whole[at:]
    return "", whole


def _turns(session: str, chunks: list[_Chunk], file_time: str) -> Iterator[Turn]:
    texts = [chunk.body_redacted for chunk in chunks]
    for n in range(1, len(texts)):
        texts[n - 1], texts[n] = _remove_overlap(texts[n - 1], texts[n])
    for chunk, text in zip(chunks, texts, strict=True):
        if text.strip():
            id = f"onlooker-{digest(session, redact(chunk.body_redacted))}"
            # A chunk mixes both speakers, so none of it may count as the user's own words.
            yield Turn(id, session, clock.past(chunk.created_at) or file_time, "assistant", text.strip())


def _read_history(request: ImportRequest, folder: Path, batch: ImportBatch) -> None:
    """Adds the chunks of past sessions as turns that `recall` can find."""
    workspace = request.workspace
    known = {path.stem for path in queries.transcript_paths(workspace.db)}
    paths = readers.list_folder(workspace, folder / "sessions", ".jsonl")
    for done, path in enumerate(paths):
        progress.report("Reading past sessions", done, len(paths))
        chunks = sorted(readers.read_json_lines(workspace, path, _Chunk), key=lambda chunk: chunk.chunk_index)
        if not chunks:
            continue
        session, file_time = redact(chunks[0].session_id or path.stem), clock.iso(path.stat().st_mtime)
        if session in known:  # History has the session already, and the user may have purged some of it there.
            batch.left_out["chunks of sessions whose transcripts were read here"] += len(chunks)
            continue
        kept = [c for c in chunks if request.may_keep(session, clock.past(c.created_at) or file_time, c.body_redacted)]
        batch.left_out[FILTERED_OUT] += len(chunks) - len(kept)
        batch.turns += _turns(session, kept, file_time)


IMPORTER = Importer("Onlooker", locate, read)
