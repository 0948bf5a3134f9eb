"""A project as its clients see it from one folder: its settings, repo, notes and transcripts."""

import os
from functools import cached_property
from pathlib import Path

from dreamcheck import config, fs, git
from dreamcheck.clients import registry
from dreamcheck.clients.base import Client, SessionFolder
from dreamcheck.clients.claude import ClaudeCode, loading, locations
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.notes import index, note, store
from dreamcheck.notes.note import Note
from dreamcheck.notes.store import Store
from dreamcheck.text import digest, estimate_tokens, first_few
from dreamcheck.textfile import TextFile

# The files in which a team commits shared memory to its repo.
TEAM_FILES = ("AGENTS.md", "MEMORY.md")


class Project:
    """One project for the length of one command. Its repo, notes and transcripts are read on first use."""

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
        # A group has a global store of its own, and its projects never open another.
        self.group = self.settings.fleet.group_of(self.main_root)
        self.global_dir = self.config_dir / (f"memory-groups/{self.group}" if self.group else "memory")
        self.fleet_id = -int(digest(self.group, length=12), 16) if self.group else 0  # Its fleet's id in the database.
        self.layers = locations.load_settings(self.cwd, self.checkout, self.settings.limits.note_bytes, self.notices)
        self.memory_dir, self._memory_chosen_in = locations.memory_folder(self.main_root, self.layers)
        self.memory_enabled = locations.memory_is_enabled(self.layers)
        self.no_history_notice: str | None = None  # The notice that `repo` added, if it found no commits to read.
        self._opened_repo: git.Repo | None = None
        self.reread()  # This starts the caches of notes, empty.

    def reread(self) -> None:
        """Drops the notes read so far, after something may have changed them."""
        self._stores: dict[Path, Store] = {}
        self._notes_by_name: dict[str, Note | None] = {}
        self._instructions: list[loading.Instruction] | None = None

    @property
    def name(self) -> str:
        return self.main_root.name

    def is_in_fleet(self, root: Path | None) -> bool:
        """Tells whether another project is in the same group, or like this in none. An unknown one may be in any."""
        fleet = self.settings.fleet
        return fleet.group_of(root) == self.group if root else not fleet.group

    @cached_property
    def repo(self) -> git.Repo | None:
        """Returns the repository, if git can read one. Its `head` is None before the first commit."""
        cause = f"{self.root} is not a git repository"
        if self.checkout:
            try:
                self._opened_repo = git.Repo(self.root)
                cause = "" if self._opened_repo.head else f"{self.root} has no commits yet"
            except git.GitError as error:
                cause = f"{error} Going on without git"
        if cause:
            self.no_history_notice = f"{cause}, so there is no history to check notes against"
            self.notices.add(self.no_history_notice)
        return self._opened_repo

    @property
    def head(self) -> str | None:
        return self.repo.head if self.repo else None

    @property
    def store(self) -> Store:
        return self._load_store(self.memory_dir)

    @property
    def global_store(self) -> Store:
        return self._load_store(self.global_dir)

    def _load_store(self, folder: Path) -> Store:
        if folder not in self._stores:
            self._stores[folder] = store.load(folder, self.settings.limits, self.notices)
        return self._stores[folder]

    @property
    def unloaded_notice(self) -> str:
        """Names the facts in the global store that reach no project for want of a scope, or returns ""."""
        names = [fact.name for fact in self.global_store.facts if not fact.get("scope")]
        if not names or self.memory_dir.resolve() == self.global_dir.resolve():
            return ""
        cure = "add `scope: user-global` to the frontmatter of each that is for all projects, and run `dreamcheck pull`"
        return f"these facts in {self.global_dir} have no scope, and are not loaded: {first_few(names, 5)}; {cure}"

    def store_at(self, path: Path) -> Store:
        return self.global_store if path.is_relative_to(self.global_dir) else self.store

    def is_client_store(self, path: Path) -> bool:
        """Tells whether a file lies in the global store, or in any project's store at its usual place."""
        path = Path(os.path.normpath(path))
        stores = (folder for folder in path.parents if folder.name == "memory")
        return self.global_dir in path.parents or any(f.parent.parent == self.config_dir / "projects" for f in stores)

    @property
    def index_load(self) -> loading.IndexLoad:
        return loading.index_load(self.store.loaded_index, self.settings.cutoff)

    @property
    def cost(self) -> loading.Cost:
        """Returns what every session starts with: the instruction files, and as much of the index as loads."""
        return self.cost_with(self.store.loaded_index)

    def cost_with(self, index_file: TextFile | None) -> loading.Cost:
        """Returns the cost with this index. It does not read the store."""
        files = [
            loading.LoadedCost(str(note.path), estimate_tokens(loading.text_as_loaded(note.file)), owner)
            for note, owner, _ in self.instructions
        ]
        if index_file and self.memory_enabled:
            tokens = loading.index_load(index_file, self.settings.cutoff).loaded_tokens
            files.append(loading.LoadedCost(str(self.memory_dir / index.NAME), tokens, "index"))
        return loading.Cost(files)

    @property
    def instructions(self) -> list[loading.Instruction]:
        if self._instructions is None:
            limits = self.settings.limits
            self._instructions = loading.always_loaded(self.cwd, self.checkout, self.layers, limits, self.notices)
        return self._instructions

    @property
    def team_notes(self) -> list[Note]:
        return self._root_notes(*TEAM_FILES)

    @property
    def team_docs(self) -> list[Note]:
        """Returns what the repo already tells its readers, which a fact need not repeat."""
        return self._root_notes(*TEAM_FILES, "CONTRIBUTING.md", "README.md")

    def _root_notes(self, *names: str) -> list[Note]:
        notes = self._notes_by_name
        notes.update({name: self.read_note(self.root / name) for name in names if name not in notes})
        return list(filter(None, map(notes.get, names)))

    @cached_property
    def sessions(self) -> locations.TranscriptFiles:
        return locations.find_transcripts(self.place)

    def transcripts(self) -> dict[Path, Client]:
        """Maps each transcript of every client to that client."""
        clients: dict[Path, Client] = {}
        for client in registry.CLIENTS:
            # `sessions` holds Claude Code's already, and finding them again would open every file.
            files = self.sessions.files if isinstance(client, ClaudeCode) else client.transcripts(self.place)
            clients |= dict.fromkeys(files, client)
        return clients

    @cached_property
    def shares_store(self) -> bool:
        """Tells whether other projects use the same store, so that a fact in it may be about one of them."""
        if self._memory_chosen_in and self._memory_chosen_in.parent == self.config_dir:
            cause = f"all projects, by {self._memory_chosen_in}"
        elif self._memory_chosen_in is None and self.sessions.namesakes:
            cause = f"{', '.join(map(str, self.sessions.namesakes))}, whose path gives the same folder name"
        else:
            return False
        self.notices.add(f"{self.memory_dir} is shared with {cause}; its facts are not repaired against this repo")
        return True

    def use_own_store(self) -> None:
        """Ignores any setting that moves the store out of the client's config folder."""
        self.memory_dir, self._memory_chosen_in = locations.memory_folder(self.main_root, [])
        self.reread()

    def read_note(self, path: Path) -> Note | None:
        """Returns a note, or None. Of another client's own memory it returns only what is about this project."""
        found = note.read_or_skip(path, self.settings.limits, self.notices)
        client = self.other_memory.get(path)
        return client.part_about(self.place, found) if found and client else found

    @cached_property
    def other_memory(self) -> dict[Path, Client]:
        """Maps each note that another client keeps for itself, outside the repo, to that client."""
        return {path: client for client in registry.CLIENTS for path in client.own_memory(self.place)}

    def is_always_loaded(self, path: Path) -> bool:
        return any(item.note.path.resolve() == path.resolve() for item in self.instructions)

    def close(self) -> None:
        if self._opened_repo:
            self._opened_repo.blobs.close()

    def display_path(self, path: Path | str) -> str:
        """Shortens a path for messages: relative to its store or to the repo, or else whole."""
        path = Path(path)
        if path.is_relative_to(self.memory_dir):
            return f"memory/{path.relative_to(self.memory_dir).as_posix()}"
        if path.is_relative_to(self.global_dir):
            return f"global/{path.relative_to(self.global_dir).as_posix()}"
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def require_own_store(self) -> None:
        """Raises if the store is offline, or a cloned repo's settings moved it: then we only read there."""
        fs.require_reachable(self.memory_dir)
        source = self._memory_chosen_in
        if source is None or source.parent == self.config_dir:
            return
        if self.memory_dir.resolve().is_relative_to(self.config_dir):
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
