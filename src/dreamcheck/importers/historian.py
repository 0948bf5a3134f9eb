"""Onlooker's chunks of past sessions, as turns that `recall` can find."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from dreamcheck import clock, progress
from dreamcheck.agents.events import Turn
from dreamcheck.importers import files
from dreamcheck.importers.haul import WITHHELD, Haul, Request, time_of
from dreamcheck.notes.textfile import digest
from dreamcheck.redact import redact
from dreamcheck.state.database import to_path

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


def read(request: Request, folder: Path, haul: Haul) -> None:
    context = request.context
    transcripts = context.db.run("SELECT path FROM transcripts WHERE project = :project")
    known = {to_path(path).stem for (path,) in transcripts}
    paths = files.listed(context, folder / "sessions", ".jsonl")
    for done, path in enumerate(paths):
        progress.report("Reading past sessions", done, len(paths))
        chunks = sorted(files.rows(context, path, _Chunk), key=lambda chunk: chunk.chunk_index)
        if not chunks:
            continue
        session, written = redact(chunks[0].session_id or path.stem), clock.iso(path.stat().st_mtime)
        if session in known:  # History has it, or the user purged some of it there.
            haul.left_out["chunks of sessions whose transcripts were read here"] += len(chunks)
            continue
        kept = [c for c in chunks if request.lets_in(session, time_of(c.created_at) or written, c.body_redacted)]
        haul.left_out[WITHHELD] += len(chunks) - len(kept)
        haul.turns += _turns(session, kept, written)
