"""Onlooker: the archivist's artifacts, the librarian's proposals and tombstones, the historian's chunks."""

import hashlib
import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import clock, redact
from dreamcheck.agents.project import Project
from dreamcheck.changes import tombstones
from dreamcheck.history.takeaways import Kind, Takeaway
from dreamcheck.importers import files, historian, tidying, wording
from dreamcheck.importers.haul import WITHHELD, Haul, Item, Request, time_of
from dreamcheck.notes.textfile import digest
from dreamcheck.search.excerpts import clipped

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


def locate(request: Request, path: Path | None) -> list[Path]:
    if path is None:
        path = Path(os.path.expanduser(os.environ.get("ONLOOKER_DIR") or "~/.onlooker"))  # noqa: PTH111 - never raises
    if _is_one_project(path):
        return [path]
    roots = (path, path / ".onlooker", *[path.parent] * (path.name in _PLUGINS))
    return [root for root in roots if any((root / plugin).is_dir() for plugin in _PLUGINS)][:1]


def read(request: Request, path: Path, haul: Haul) -> None:
    context = request.context
    root, keys = (path.parents[1], [path.name]) if _is_one_project(path) else (path, _keys(context.project))
    present = {folder.name for plugin in _PLUGINS for folder in files.listed(context, root / plugin)}
    if others := len(set(filter(_KEY.fullmatch, present)) - set(keys)):
        haul.left_out["other projects, not opened"] += others
    keys = [key for key in keys if key in present]
    if not keys:
        haul.remarks.append(f"Nothing is of this project. If it has moved, give its folder in {root / _PLUGINS[0]}.")
    for key in keys:
        _read_tombstones(request, root / "librarian" / key, haul)
    judged = {id for key in keys for id in _read_proposals(request, root / "librarian" / key, haul)}
    for key in keys:
        _read_artifacts(request, root / "archivist" / key, judged, haul)
        historian.read(request, root / "historian" / key, haul)
    if derived := [plugin for plugin in _DERIVED if any((root / plugin / key).is_dir() for key in keys)]:
        haul.remarks.append(f"Reports of {', '.join(derived)} are not read: `check` and `brief` make theirs afresh.")
    for found in context.project.store.facts:
        is_bare = found.get("source") == "librarian" and not wording.is_useful_cue(found.description)
        if is_bare and not found.note.header.problem and (cue := wording.cue_for(found.note.body)):
            haul.tidyings.append(tidying.new_cue(context, found, cue))


def _read_tombstones(request: Request, folder: Path, haul: Haul) -> None:
    for path, stone in files.records(request.context, folder / "tombstones", _Tombstone):
        if _HASH.fullmatch(hashed := (stone.body_hash or path.stem).lower()):
            haul.hashes[hashed] = time_of(stone.created_at) or clock.now()
        else:
            request.context.notices.add(
                f"skipped {path}: its hash is not of 16 hex digits; is it from a newer version?"
            )


def _read_proposals(request: Request, folder: Path, haul: Haul) -> set[str]:
    """Returns the artifacts that they were made of."""
    judged: set[str] = set()
    for _, found in files.records(request.context, folder / "proposals", _Proposal):
        judged.update(found.source_artifact_ids or ())
        body, at = found.proposed.body, time_of(found.created_at)
        sessions = [redact.redact(id) for id in found.source_session_ids or () if id] or [""]
        if not all(request.lets_in(session, at, body) for session in sessions):
            haul.left_out[WITHHELD] += 1
        elif found.status == "rejected" or tombstones.hash_of(body) in haul.hashes:
            haul.rejected.append(body)
            haul.left_out["rejected there"] += 1
        elif found.status == "pending":
            candidate = wording.candidate(
                body, found.proposed.type or "", title=found.proposed.title or "", modified=at
            )
            haul.items.append(Item(replace(candidate, session=sessions[0])))
        else:  # An accepted one is in the store, unless the user has deleted it since.
            haul.left_out["accepted there" if found.status == "accepted" else "of a status that is not known"] += 1
    return judged


def _read_artifacts(request: Request, folder: Path, judged: set[str], haul: Haul) -> None:
    pins = files.record(request.context, folder / "pinned.json", _Pins) or _Pins([])
    for name, kind in _KINDS.items():
        for path, found in files.records(request.context, folder / name, _Artifact):
            id, session = found.id or path.stem, redact.redact(found.session_id or "onlooker")
            at = time_of(found.created_at) or clock.iso(path.stat().st_mtime)
            summary, detail = found.summary.strip(), (found.detail or "").strip()
            stop = "" if not detail or re.search(r"[.!?:]$", summary) else "."
            text = f"{summary}{stop} {detail}".strip()
            if not request.lets_in(session, at, " ".join([text, *(found.files or ())])):
                haul.left_out[WITHHELD] += 1
                continue
            short = clipped(redact.joined(redact.redact(text)), _LONGEST_TAKEAWAY)
            is_pinned = id in pins.ids
            haul.takeaways.append(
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
                candidate = wording.candidate(lead + text, "project", title=summary, modified=at)
                haul.items.append(Item(replace(candidate, session=(found.session_id and session) or "")))
