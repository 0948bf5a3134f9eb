"""The vault's notes, redacted as they are read, and what has happened to them since the last distillation."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck import progress
from dreamcheck.errors import count, storage_error
from dreamcheck.notes import frontmatter
from dreamcheck.notes.frontmatter import Header
from dreamcheck.notes.textfile import TextFile, digest, readable
from dreamcheck.redact import joined, redact
from dreamcheck.vault import tags
from dreamcheck.vault.layout import Vault
from dreamcheck.vault.ledger import Seen


def clean(text: str) -> str:
    """Fit to be written: on one line, and without secrets or control characters."""
    return joined(redact(re.sub(r"[\x00-\x08\x0e-\x1f\x7f]", "", readable(text))))


def field(header: Header, key: str) -> str:
    """Obsidian's properties turn a single value into a list of one."""
    value = header.fields.get(key)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return clean(value) if isinstance(value, str) else ""


class VaultNote(NamedTuple):
    path: Path
    id: str
    folder: str  # The one at the top of the vault.
    seen: Seen

    @property
    def traits(self) -> set[str]:
        named = (("type", self.seen.type), ("folder", self.folder))
        return {f"tag:{tag}" for tag in self.seen.tags} | {f"{kind}:{name}" for kind, name in named if name}


@dataclass
class Survey:
    notes: list[VaultNote]
    changed: list[VaultNote]  # Made, edited or moved.
    removed: int
    record: dict[str, Seen]  # What the ledger holds once all of this has counted.

    @property
    def activity(self) -> int:
        return len(self.changed) + self.removed


def _parsed(vault: Vault, path: Path, file: TextFile, stamp: str) -> Seen:
    lines = redact(file.text).split("\n")
    header = frontmatter.parse(lines, vault.settings.limits.nesting)
    if header.problem:
        vault.notices.add(f"{path}:{header.problem_line}: {header.problem}, so some of its tags may be missed")
    type = field(header, "type").strip("[]").lower()
    is_name = len(type) <= 60 and "redacted" not in type
    return Seen(stamp, digest(file.text), digest(path.name), tags.of(lines, header), type if is_name else "")


def _read(vault: Vault, known: dict[str, Seen]) -> Iterator[VaultNote]:
    """Only a file with another size or time is opened."""
    paths, folders = list(vault.note_files()), dict[str, str]()
    for done, path in enumerate(paths):
        progress.report("Reading notes", done, len(paths))
        relative = unicodedata.normalize("NFC", "/".join(path.parts[len(vault.root.parts) :]))
        id, top = digest(relative), relative.partition("/")[0] if "/" in relative else ""
        seen = known.get(id)
        try:
            status = path.stat()
        except OSError as error:
            vault.notices.add(f"skipped {storage_error(error, path)}")
            continue
        stamp = digest(status.st_mtime_ns, status.st_ctime_ns, status.st_size, length=10)
        if (seen is None or seen.stamp != stamp) and (file := vault.read_or_skip(path)):
            is_same = seen and seen.content == digest(file.text)
            seen = replace(seen, stamp=stamp) if seen and is_same else _parsed(vault, path, file, stamp)
        if seen:
            if top not in folders:
                folders[top] = clean(top)
            yield VaultNote(path, id, folders[top], seen)


def take(vault: Vault, known: dict[str, Seen] | None) -> Survey:
    known = known or {}
    found = list(_read(vault, known))
    present = {note.id for note in found}
    gone = {id: seen for id, seen in known.items() if id not in present}
    by_likeness = defaultdict(list)
    for id, seen in gone.items():
        by_likeness[seen.content].append(id)
        by_likeness[seen.name].append(id)

    def moved(note: VaultNote) -> Seen | None:
        """A note that was moved or renamed is still the same piece of evidence."""
        for ids in (by_likeness[note.seen.content], by_likeness[note.seen.name]):
            while ids:
                if earlier := gone.pop(ids.pop(), None):
                    return earlier
        return None

    survey = Survey([], [], 0, {})
    for read in found:
        here = known.get(read.id)
        earlier = here or moved(read)
        note = read._replace(seen=replace(read.seen, counted=earlier.counted if earlier else [], is_gone=False))
        survey.notes.append(note)
        survey.record[note.id] = replace(note.seen, counted=sorted(note.traits.union(note.seen.counted)))
        if here is None or here.is_gone or here.content != note.seen.content:
            survey.changed.append(note)
    survey.removed = sum(not seen.is_gone for seen in gone.values())
    # One that comes back from the trash is no new evidence either.
    survey.record |= {id: replace(seen, is_gone=True) for id, seen in gone.items()}
    return survey


def why_due(vault: Vault, survey: Survey) -> str | None:
    settings = vault.settings.vault
    if survey.activity >= settings.due_notes:
        return f"{count(survey.activity, 'note')} changed"
    shared = Counter(tag for note in survey.changed for tag in note.seen.tags).most_common(1)
    return next((f"{count(n, 'changed note')} with #{tag}" for tag, n in shared if n >= settings.due_cluster), None)
