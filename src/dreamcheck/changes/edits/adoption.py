"""Moving the store that a renamed project left behind into its present one."""

from itertools import count
from pathlib import Path

from dreamcheck.changes.draft import Draft
from dreamcheck.changes.edits.base import FileEdit
from dreamcheck.errors import Conflict
from dreamcheck.notes import index, sharing, store
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.textfile import TextFile


class Adopt(FileEdit, frozen=True):
    """`file` is the old index. A note whose name is taken here gets a number."""

    def apply(self, draft: Draft) -> None:
        project = draft.project
        old = store.load(self.path.parent, project.settings.limits, project.notices)
        if not old.facts:
            raise Conflict(f"{old.folder}: holds no facts any more")
        lines = list(old.loaded_index.lines) if old.loaded_index else []
        for path in (*(note.path for note in old.notes if note is not old.index), *old.archived()):
            wanted = project.memory_dir / path.relative_to(old.folder)
            if path in old.by_path and self._is_copy(old.by_path[path], project.store.by_path.get(wanted)):
                wanted = project.memory_dir / store.ARCHIVE / path.name
                lines = [line for line in lines if f"({path.name})" not in line]
            target = self._move(draft, path, wanted)
            if target.name != path.name and path.parent.name != store.ARCHIVE:
                lines = [line.replace(f"({path.name})", f"({target.name})") for line in lines]
        self._join(draft, index.NAME, project.store.loaded_index, lines, at_top=False)
        if log := draft.read(old.folder / store.CYCLE_LOG):
            self._join(draft, store.CYCLE_LOG, None, log.lines, at_top=True)

    def _is_copy(self, old: Fact, here: Fact | None) -> bool:
        return here is not None and sharing.revision(here) == sharing.revision(old)

    def _move(self, draft: Draft, source: Path, wanted: Path) -> Path:
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        target = next(path for path in names if draft.read(path) in (None, draft.read(source)))
        draft.move(source, target)
        return target

    def _join(self, draft: Draft, name: str, default: TextFile | None, lines: list[str], at_top: bool) -> None:
        path = draft.project.memory_dir / name
        file = draft.read(path) or default or TextFile()
        present = set(file.lines)
        at = 0 if at_top else len(file.lines)
        draft.write(path, file.splice(at, at, [line for line in lines if line not in present]))
        draft.write(self.path.with_name(name), None)
