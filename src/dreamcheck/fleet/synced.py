"""The stores that `sync` exchanges: where each lies on the remote, which of its facts travel, and in what form."""

import re
from pathlib import Path
from typing import Any

from dreamcheck import clock
from dreamcheck.changes import gate, guards
from dreamcheck.changes.edits import Put, Receive
from dreamcheck.changes.proposal import GateRejection
from dreamcheck.errors import DreamcheckError
from dreamcheck.fleet import projects
from dreamcheck.fleet.mirrors import shared_metadata
from dreamcheck.notes import fact, index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.shared_fields import Holder
from dreamcheck.notes.store import TOPIC_PREFIX, Store
from dreamcheck.text import count, digest
from dreamcheck.workspace import Workspace, remote_id

# What a project's fact takes along, besides what a shared one does.
_OWN_FIELDS = ("journey", "layer", "key", "state", "tension", "status", "domain", "imported_from")


class SharedStore:
    """The global store of a project's fleet."""

    is_global = True
    noun = "shared fact"
    policy = gate.GLOBAL

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._project = workspace, workspace.project
        self.remote_folder = f"groups/{self._project.group}/" if self._project.group else ""

    @property
    def store(self) -> Store:
        return self._project.global_store

    def name_of(self, path: Path) -> str:
        return path.stem

    def facts(self) -> list[Fact]:
        """Returns the local facts that are meant to travel."""
        return list(filter(self.belongs, self.store.facts))

    def belongs(self, candidate: Fact) -> bool:
        return shared_fields.is_shared(candidate)

    def holders(self, shared: Fact | None) -> set[Holder]:
        """Returns a fact's holders, without any whose name is a path or has control characters."""
        holders = shared_fields.holders(shared) if shared else set()
        return {holder for holder in holders if re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", holder.name + holder.id)}

    def exported(self, source: Fact, holders: set[Holder]) -> str:
        """Returns the text that leaves the machine. It has no evidence, session or path."""
        fields = shared_metadata(source) | shared_fields.holder_fields(holders) | {"modified": None}
        return fact.new_fact_text(source.name, source.description, fields, source.note.body)

    def arrival(self, theirs: Fact, put: Put) -> Put:
        """Returns the edit that writes a fact of the remote here, given that of its words."""
        return put

    def require_no_review(self, ours: Fact | None, theirs: Fact | None) -> None:
        """Raises GateRejection if this kind of store has a reason of its own to let the user decide on a change."""


class OwnStore(SharedStore):
    """A project's own store, without its mirrors. Each machine keeps its own index, and a fact brings its line."""

    is_global = False
    noun = "project fact"
    policy = gate.SYNCED

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._project.require_own_store()
        if self._project.shares_store or projects.projects_sharing_store(workspace):
            raise DreamcheckError(f"{self._project.memory_dir}: other projects use this store too, so it is not synced")
        self.remote_folder += f"projects/{self._identity()}/"

    def _identity(self) -> str:
        """Returns what the project is known by on every machine. A path would not do: many projects are at /app."""
        project = self._project
        if origin := remote_id(project):
            return origin
        if not (project.repo and project.head):
            raise DreamcheckError(f"{project.root}: has no git remote or commit by which another machine could know it")
        first = project.repo.text("rev-list", "--max-parents=0", "--first-parent", project.head, "--")
        return digest(first, project.name, length=8)  # Projects that began as copies of one template share a commit.

    @property
    def store(self) -> Store:
        return self._project.store

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.store.folder).with_suffix("").as_posix()

    def facts(self) -> list[Fact]:
        """Returns the project's own facts and its hand-written lists of links. What only an index says is named."""
        lists = [note for note in self.store.sub_indexes if not note.path.name.startswith(TOPIC_PREFIX)]
        for note in self.store.indexes:
            prose = [line for line in note.body.split("\n") if re.match(r"(?!#).*\w", line)]
            if note not in lists and (left := sum(not markdown.LINK.search(line) for line in prose)):
                self._workspace.notices.add(f"{note.path.name} has {count(left, 'line')} of its own, which stay here")
        return [own for own in (*self.store.facts, *map(Fact, lists)) if not shared_fields.is_mirror(own)]

    def belongs(self, candidate: Fact) -> bool:
        return bool(candidate.note.frontmatter.end)

    def holders(self, shared: Fact | None) -> set[Holder]:
        return set()

    def exported(self, source: Fact, holders: set[Holder]) -> str:
        fields = shared_metadata(source) | {key: source.get(key) for key in _OWN_FIELDS}
        fields["modified"] = clock.iso(source.written_at)
        if listing := self.store.listing(source.path):
            title, cue = index.title_and_cue(*listing)
            fields |= {"index_title": title, "index_cue": "" if cue == source.description else cue}
        return fact.new_fact_text(source.get("name") or source.name, source.description, fields, source.note.body)

    def arrival(self, theirs: Fact, put: Put) -> Put:
        def text(key: str) -> str:
            return gate.cleaned(self._workspace, theirs.get(key))

        fields: dict[str, Any] = put.metadata | {key: text(key) or None for key in _OWN_FIELDS}
        fields["modified"] = clock.past(theirs.get("modified")) or clock.now()
        name, title, cue = text("name"), text("index_title") or theirs.name, text("index_cue")
        target = self.store.target(put.path)
        return Receive(put.file, put.seen, put.description, put.body, fields, "", (), name, target, title, cue)

    def require_no_review(self, ours: Fact | None, theirs: Fact | None) -> None:
        if ours and guards.is_guarded(self._workspace.db, ours):
            raise GateRejection("guard", "you set a guard with it here")
        if theirs:
            gate.require_true(self._workspace.verifier.check_text(theirs.note.body), gate.REWORDING)
