"""What a change does to the context that every session pays for."""

from pathlib import Path
from typing import NamedTuple

from dreamcheck.agents.claude.injection import IndexLoad, index_load, injected
from dreamcheck.changes.draft import Draft
from dreamcheck.notes import index, textfile
from dreamcheck.notes.note import Note
from dreamcheck.notes.textfile import TextFile


class Cost(NamedTuple):
    tokens: int  # More, or fewer, in every session.
    index_before: IndexLoad
    index_after: IndexLoad
    newly_cut: list[str]  # The facts whose lines would load no more, or not at all.

    def exceeds(self, budget: int) -> bool:
        return self.index_after.tokens > max(budget, self.index_before.tokens)


def _cut_targets(path: Path, file: TextFile | None, load: IndexLoad) -> set[str]:
    pointers = index.pointers(Note.of(path, file, 0)) if file and load.cut else []
    return {pointer.target for pointer in pointers if pointer.line >= load.cut[0]}


def of(draft: Draft, files: list[str]) -> Cost:
    def size(file: TextFile | None) -> int:
        return textfile.tokens(injected(file)) if file else 0

    project = draft.project
    path = project.memory_dir / index.NAME
    before, after = (
        index_load(file, project.settings.cutoff)
        for file in (draft.original(path) or project.store.loaded_index, draft.read(path) or project.store.loaded_index)
    )
    loaded = [file for file in map(Path, files) if project.is_always_loaded(file)]
    tokens = after.tokens - before.tokens + sum(size(draft.read(f)) - size(draft.original(f)) for f in loaded)
    newly_cut = _cut_targets(path, draft.read(path), after) - _cut_targets(path, draft.original(path), before)
    return Cost(tokens, before, after, sorted(newly_cut))
