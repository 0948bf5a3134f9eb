"""What a change does to the context that every session pays for."""

from pathlib import Path
from typing import NamedTuple

from dreamcheck.agents.claude.injection import IndexLoad, index_load, injected
from dreamcheck.changes.draft import Draft
from dreamcheck.notes import index, textfile
from dreamcheck.notes.textfile import TextFile


class Cost(NamedTuple):
    tokens: int  # More, or fewer, in every session.
    index_before: IndexLoad
    index_after: IndexLoad

    @property
    def cuts_more(self) -> bool:
        return len(self.index_after.cut) > len(self.index_before.cut)

    def exceeds(self, budget: int) -> bool:
        return self.index_after.tokens > max(budget, self.index_before.tokens)


def of(draft: Draft, files: list[str]) -> Cost:
    def size(file: TextFile | None) -> int:
        return textfile.tokens(injected(file)) if file else 0

    project = draft.project
    path = project.memory_dir / index.NAME
    before, after = (index_load(file, project.settings.cutoff) for file in (draft.original(path), draft.read(path)))
    loaded = [file for file in map(Path, files) if project.is_always_loaded(file)]
    tokens = after.tokens - before.tokens + sum(size(draft.read(f)) - size(draft.original(f)) for f in loaded)
    return Cost(tokens, before, after)
