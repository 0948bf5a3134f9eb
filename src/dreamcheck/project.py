"""A project as the client sees it from one folder."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from dreamcheck import config, git
from dreamcheck.clients.base import SessionFolder
from dreamcheck.clients.claude import loading, locations, transcript
from dreamcheck.clients.claude.loading import IndexLoad, index_load, injected
from dreamcheck.clients.registry import OTHERS, Parser
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.notes import note, store
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.text import estimate_tokens

# Memory that a team commits: the second store.
TEAM_FILES = ("AGENTS.md", "MEMORY.md")


class Project:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise DreamcheckError(f"{folder}: no such folder")
        self.notices = Notices()
        self.cwd = folder.resolve()
        self.checkout = git.find_checkout(self.cwd)
        self.place = SessionFolder(self.cwd, self.checkout)
        # Claims are tested in this work tree, while all of a repo's work trees share one store.
        self.root = self.checkout.root if self.checkout else self.cwd
        self.main_root = self.checkout.main_root if self.checkout else self.cwd
        self.settings = config.load(self.root, self.notices)
        self.config_dir = locations.config_dir()
        self.global_dir = self.config_dir / "memory"
        self.layers = locations.load_settings(self.cwd, self.checkout, self.settings.limits.note_bytes, self.notices)
        self.memory_dir, self._memory_chosen_in = locations.memory_folder(self.main_root, self.layers)
        self.memory_enabled = locations.memory_is_enabled(self.layers)

    @property
    def name(self) -> str:
        return self.main_root.name

    @cached_property
    def repo(self) -> git.Repo | None:
        """The repository, if git can read one. Its `head` is None before the first commit."""
        gap = "so no commit is read and history proves nothing"
        if self.checkout is None:
            self.notices.add(f"{self.root} is not a git repository, {gap}")
            return None
        try:
            repo = git.Repo(self.root)
        except git.GitError as error:
            self.notices.add(f"{error} Going on without it, {gap}")
            return None
        if repo.head is None:
            self.notices.add(f"{self.root} has no commits yet, so history proves nothing")
        return repo

    @property
    def head(self) -> str | None:
        return self.repo.head if self.repo else None

    @cached_property
    def store(self) -> Store:
        return store.load(self.memory_dir, self.settings.limits, self.notices)

    @cached_property
    def global_store(self) -> Store:
        return store.load(self.global_dir, self.settings.limits, self.notices)

    def store_at(self, path: Path) -> Store:
        return self.global_store if path.is_relative_to(self.global_dir) else self.store

    def is_client_store(self, path: Path) -> bool:
        """Whether a file lies in the global store, or in any project's store at its usual place."""
        path = Path(os.path.normpath(path))
        stores = (folder for folder in path.parents if folder.name == "memory")
        return any(f == self.global_dir or f.parent.parent == self.config_dir / "projects" for f in stores)

    @property
    def index_load(self) -> IndexLoad:
        return index_load(self.store.loaded_index, self.settings.cutoff)

    @property
    def loaded_tokens(self) -> int:
        """What every session pays."""
        own = sum(estimate_tokens(injected(item.note.file)) for item in self.instructions)
        return own + (self.index_load.loaded_tokens if self.memory_enabled else 0)

    @cached_property
    def instructions(self) -> list[loading.Instruction]:
        return loading.always_loaded(self.cwd, self.checkout, self.layers, self.settings.limits, self.notices)

    @cached_property
    def team_notes(self) -> list[Note]:
        return self._root_notes(TEAM_FILES)

    @cached_property
    def team_docs(self) -> list[Note]:
        """What the repo already tells its readers, which a fact need not repeat."""
        return [*self.team_notes, *self._root_notes(("CONTRIBUTING.md", "README.md"))]

    def _root_notes(self, names: tuple[str, ...]) -> list[Note]:
        return [found for name in names if (found := self.read_note(self.root / name))]

    @cached_property
    def sessions(self) -> locations.TranscriptFiles:
        return locations.sessions(self.place)

    def transcripts(self) -> dict[Path, Callable[[Path], Parser]]:
        """Every client's, each with the way to read it."""
        found: dict[Path, Callable[[Path], Parser]] = dict.fromkeys(self.sessions.files, lambda _: transcript.parse)
        for client in OTHERS.values():
            found |= dict.fromkeys(client.transcripts(self.place), client.parser)
        return found

    @cached_property
    def shares_store(self) -> bool:
        """Whether other projects use the same store, so that a fact in it may be about one of them."""
        if self._memory_chosen_in and self._memory_chosen_in.parent == self.config_dir:
            cause = f"all projects, by {self._memory_chosen_in}"
        elif self._memory_chosen_in is None and self.sessions.namesakes:
            cause = f"{', '.join(map(str, self.sessions.namesakes))}, whose path gives the same folder name"
        else:
            return False
        self.notices.add(f"{self.memory_dir} is shared with {cause}; its facts are not repaired against this repo")
        return True

    def use_own_store(self) -> None:
        """Sets aside any setting that moves the store out of the client's config folder."""
        self.memory_dir, self._memory_chosen_in = locations.memory_folder(self.main_root, [])
        self.reread()

    def read_note(self, path: Path) -> Note | None:
        return note.read_or_skip(path, self.settings.limits, self.notices)

    def is_always_loaded(self, path: Path) -> bool:
        return any(item.note.path.resolve() == path.resolve() for item in self.instructions)

    def reread(self) -> None:
        """Drops the notes read so far, after something may have changed them."""
        for name in ("store", "global_store", "instructions", "team_notes", "team_docs"):
            self.__dict__.pop(name, None)

    def close(self) -> None:
        if repo := self.__dict__.get("repo"):
            repo.blobs.close()

    def shown(self, path: Path | str) -> str:
        """A path as short as it can be said without doubt: in the store, in the repo, or whole."""
        path = Path(path)
        if path.is_relative_to(self.memory_dir):
            return f"memory/{path.relative_to(self.memory_dir).as_posix()}"
        if path.is_relative_to(self.global_dir):
            return f"global/{path.relative_to(self.global_dir).as_posix()}"
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def require_own_store(self) -> None:
        """The client lets a cloned repo point its memory anywhere. We read there, but never write."""
        source = self._memory_chosen_in
        if (
            source is None
            or source.parent == self.config_dir
            or self.memory_dir.resolve().is_relative_to(self.config_dir)
        ):
            return
        if source.name == "settings.local.json" and not self._is_committed(source):
            return
        raise DreamcheckError(
            f"{source}: a repo's settings may not aim writes at {self.memory_dir}; "
            "set autoMemoryDirectory in your own .claude/settings.local.json to allow it"
        )

    def _is_committed(self, path: Path) -> bool:
        checkout = git.find_checkout(path.resolve().parent)
        return checkout is not None and git.Repo(checkout.root).is_tracked(path.resolve())
