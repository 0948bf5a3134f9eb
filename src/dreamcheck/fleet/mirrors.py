"""Plans the changes to a project's mirrors, which are its copies of the shared facts in the global store."""

from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import clock, fs, paths, triggers
from dreamcheck.changes import edits, gate, proposal, queue
from dreamcheck.changes.edits import Edit, Hold, Put
from dreamcheck.changes.proposal import Candidate, GateRejection, Proposal
from dreamcheck.fleet import projects, stacks
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.repo.manifests import normalize_name
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.workspace import Workspace, path_id

KINDS = (proposal.PULL, proposal.REFRESH, proposal.CONFLICT, proposal.GC)

# The cause that `pull` reports for each check of the gate that holds a fact back.
_CAUSES = {"claims": "false", "form": "clash", "contradiction": "clash", "duplicate": "known", "rejected": "declined"}


class Held(Struct):
    """A shared fact that applies to this project, but was not pulled."""

    name: str
    cause: str  # false, ceiling, clash, known or declined
    reason: str


def shared_metadata(source: Fact) -> dict[str, Any]:
    """Returns the metadata that travels with a fact. Evidence does not, since it quotes one project's files."""
    return {
        "type": source.type or None,
        **shared_fields.scope_fields(source),
        **{key: source.triggers.get(key) for key in triggers.FIELDS},
        **({"sensitivity": source.get("sensitivity")} if shared_fields.is_private(source) else {}),
        **({"examples": source.get_list("examples")} if source.get_list("examples") else {}),
        "modified": clock.now(),
        "verdict": source.get("verdict") or None,
        "checked_by": source.get("checked_by") or None,
        "dreamcheck_format": fact.FORMAT,
    }


def same_body(a: Fact, b: Fact) -> bool:
    return shared_fields.text_hash(a.note.body) == shared_fields.text_hash(b.note.body)


def revision_of(shared: Fact | None) -> str:
    return shared_fields.revision(shared) if shared else ""


def put_edit(path: Path, old: Fact | None, source: Fact, mirror_of: str = "", **fields: Any) -> Put:
    """Returns the edit that replaces `old`, or creates a file, with the text of `source`."""
    metadata = shared_metadata(source) | fields
    return Put(str(path), revision_of(old), source.description, source.note.body, metadata, mirror_of)


class MirrorPlanner:
    """Compares a project with the global store. Make a new one after either has changed."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.project = workspace, workspace.project
        self.shared = {f.name: f for f in self.project.global_store.facts if shared_fields.is_shared(f)}
        self.mirrors = {shared_fields.mirror_of(f.note.file.text): f for f in self.project.store.facts}
        self.mirrors.pop("", None)  # The project's own facts mirror nothing.
        fleet = workspace.settings.fleet
        takes_part = not paths.is_below(self.project.main_root, fleet.skip)
        if projects.store_crosses_groups(workspace):
            workspace.notices.add("projects of another group may load this store, so it is left out of sharing")
            takes_part = False
        self.takes = fleet.take and takes_part
        self.gives = fleet.give and takes_part
        self.held: list[Held] = []

    @cached_property
    def stacks(self) -> frozenset[str]:
        return stacks.detect_stacks(self.workspace.verifier.view)

    @cached_property
    def holder(self) -> shared_fields.Holder:
        return projects.holder(self.workspace)

    def claims(self, facts: list[Fact]) -> dict[Path, list[ClaimResult]]:
        """Checks what facts claim about this project. A name that a fact lists under `examples` claims nothing."""
        found = self.workspace.verifier.check_facts(facts)
        return {f.path: [claim for claim in found[f.path] if claim.text not in f.get_list("examples")] for f in facts}

    def applies(self, shared: Fact) -> bool:
        """Tells whether a shared fact's scope and stacks include this project."""
        any_of = shared_fields.stacks(shared)
        required, excluded = shared_fields.conditions(shared).values()
        if not all(map(self._uses, required)) or any(map(self._uses, excluded)):
            return False
        return shared_fields.scope(shared) == "user-global" or any(map(self._uses, any_of or required))

    def _uses(self, tag: str) -> bool:
        return normalize_name(tag) in self.stacks

    def holder_edit(self, path: Path, holds: bool = True) -> Hold:
        """Returns the edit that adds this project to a shared fact's holders, or removes it."""
        return Hold(str(path), self.holder.id, self.holder.name, holds)

    def proposal(self, kind: str, name: str, reason: str, planned: list[Edit], *state: object) -> Proposal:
        """Returns a proposal whose id includes `state`, so a rejection lasts until that changes."""
        id = queue.id_for(self.workspace, kind, name, *state)
        return Proposal(id=id, kind=kind, name=name, reason=reason, value=proposal.NORMAL, edits=planned)

    @cached_property
    def _wanted(self) -> list[Fact]:
        """Returns the shared facts that this project should mirror, preferences first."""
        wanted = list(self.shared.values()) if self.takes else []
        if wanted and self.project.shares_store:  # A fact for one stack would load in the store's other projects.
            wanted = [f for f in wanted if shared_fields.scope(f) == "user-global"]
        return sorted(filter(self.applies, wanted), key=lambda f: (not f.is_preference, f.name))

    @cached_property
    def pulls(self) -> list[Proposal]:
        """Returns the proposals to add or refresh mirrors, and the conflicts. It lists the rest in `held`."""
        behind = [f for f in self._wanted if revision_of(self.mirrors.get(f.name)) != revision_of(f)]
        claims = self.claims(behind)
        settings, load = self.workspace.settings, self.project.index_load
        share = settings.fleet.ceiling / 100
        free_lines = share * settings.cutoff.lines - load.lines
        free_chars = share * settings.cutoff.units - 4 * load.tokens
        proposals = []
        for shared in behind:
            mirror = self.mirrors.get(shared.name)
            change = self._update(shared, mirror) if mirror else self._add(shared)
            is_new = not Path(change.files[0]).exists()
            if queue.is_rejected(self.workspace.db, change.id):
                self.held.append(Held(shared.name, "declined", "you rejected it here"))
            elif held := self._held_by_gate(shared, change.kind, claims[shared.path]):
                self.held.append(held)
            elif is_new and (free_lines < 1 or free_chars <= len(change.added_lines[0])):
                reason = f"the index would pass {share:.0%} of the client's cut-off (fleet.ceiling)"
                self.held.append(Held(shared.name, "ceiling", reason))
            else:
                proposals.append(change)
                if is_new:
                    free_lines -= 1
                    free_chars -= len(change.added_lines[0]) + 1
        return proposals

    def unrecorded(self) -> list[Edit]:
        """Returns the edits that correct this project's entry among the holders, for example after a rename."""
        mirrored = [f for f in self._wanted if f.name in self.mirrors and not f.note.frontmatter.problem]
        if not mirrored:
            return []
        ours, by_path = self.holder, shared_fields.Holder(self.project.name, path_id(self.project))
        may_rename = projects.has_one_name(self.workspace)
        planned: list[Edit] = []
        for shared in mirrored:
            listed = shared_fields.holders(shared)
            if by_path != ours and by_path in listed:  # It had that id before it adopted its old store.
                planned.append(Hold(str(shared.path), by_path.id, by_path.name, holds=False))
            if not any(h == ours or (h.id == ours.id and not may_rename) for h in listed):
                planned.append(self.holder_edit(shared.path))
        return planned

    def _namesake(self, shared: Fact) -> Fact | None:
        return next((f for f in self.project.store.facts if f.name.lower() == shared.name.lower()), None)

    def _add(self, shared: Fact) -> Proposal:
        own = self._namesake(shared)
        path = own.path if own else self.project.memory_dir / f"{shared.name}.md"
        is_for_stacks = shared_fields.scope(shared) == "stack-general"
        where = f"for {', '.join(shared_fields.stacks(shared))}" if is_for_stacks else "everywhere"
        reason = f'"{fact.description_for(shared.statement)}" (shared {where})'
        planned: list[Edit] = [put_edit(path, own, shared, shared.name), self.holder_edit(shared.path)]
        pull = self.proposal(proposal.PULL, shared.name, reason, planned)
        return replace(pull, safe=shared.get("verdict") != "unverified", wording=shared.note.body)

    def _held_by_gate(self, shared: Fact, kind: str, claims: list[ClaimResult]) -> Held | None:
        """Returns why the gate holds a mirror back, or None. The user decides a conflict, so that is never held."""
        try:
            if kind != proposal.CONFLICT:
                gate.require_true(claims, gate.MIRROR, shared.is_preference)
            if kind == proposal.PULL:
                self._require_new(shared)
        except GateRejection as error:
            return Held(shared.name, _CAUSES[error.check], str(error))
        return None

    def _require_new(self, shared: Fact) -> None:
        """Raises GateRejection if the fact's name or statement is in use here. An exact copy becomes its mirror."""
        if not fact.is_name(shared.name):
            raise GateRejection("form", "its file name cannot be used in every store; rename it")
        own = self._namesake(shared)
        if own and same_body(own, shared):
            return
        if own or (self.project.memory_dir / f"{shared.name}.md").exists():
            raise GateRejection("form", f"another {'fact' if own else 'note'} of this project has that name")
        # The gate tests this last, but a fact that the user has replaced must not be reported as a clash.
        for tombstone in queue.matching_tombstones(self.workspace.db, shared.statement):
            raise GateRejection("rejected", f"you {tombstone.cause} it here on {tombstone.at[:10]}")
        kind: fact.FactType = "feedback" if shared.is_preference else "project"
        gate.require_new(self.workspace, Candidate(text=shared.statement, type=kind, by="import"), gate.MIRROR)

    def _update(self, shared: Fact, mirror: Fact) -> Proposal:
        """Returns a refresh of an outdated mirror, or a conflict if the mirror was edited here."""
        state = revision_of(shared), revision_of(mirror)
        has_same_words = shared_fields.wording_key(mirror) == shared_fields.wording_key(shared)
        if has_same_words or shared_fields.has_pulled_wording(mirror, mirror):
            planned: list[Edit] = [put_edit(mirror.path, mirror, shared, shared.name), self.holder_edit(shared.path)]
            refresh = self.proposal(proposal.REFRESH, shared.name, "the shared fact has changed", planned, *state)
            return replace(refresh, safe=shared.get("verdict") != "unverified")
        winner, reason = self._conflict_winner(shared, mirror)
        scope = shared_fields.scope_fields(shared)
        planned = [put_edit(mirror.path, mirror, winner, shared.name, **scope)]
        if self.gives:
            planned.append(put_edit(shared.path, shared, winner, **scope))
        conflict = self.proposal(proposal.CONFLICT, shared.name, reason, planned, *state)
        return replace(conflict, wording=winner.note.body, value=proposal.HIGH)

    def _conflict_winner(self, shared: Fact, mirror: Fact) -> tuple[Fact, str]:
        """Returns the side whose text a conflict proposes for both, and the proposal's reason."""
        if not self.gives or not shared_fields.has_pulled_wording(shared, mirror):
            return shared, "its mirror differs from the shared fact; accept to replace the mirror, or reject to keep it"
        claims = self.claims([mirror])[mirror.path]
        if why := stacks.why_project_specific(self.workspace, mirror, claims):
            return shared, f"its mirror's edit cannot be shared: {why}; accept to undo it, or reject to keep it here"
        return mirror, "its mirror was edited here; accept to share the edit, or reject to keep it here"

    def orphans(self) -> list[Proposal]:
        """Returns proposals for the mirrors whose shared fact is gone, or no longer applies here."""
        project = self.project
        is_new_group = project.group and not fs.broken_link(project.global_dir)  # It has no folder yet.
        if self.mirrors and not (project.global_dir.is_dir() or is_new_group):
            project.notices.add(f"there is no {project.global_dir}, so no mirror is treated as orphaned")
            return []
        unreadable = {p.stem for p in project.global_store.unread}
        unreadable |= {f.name for f in project.global_store.facts if f.note.frontmatter.problem}
        proposals = []
        for name, mirror in self.mirrors.items():
            shared = self.shared.get(name)
            if name in unreadable or (shared and self.takes and (project.shares_store or self.applies(shared))):
                continue
            why = f"it is not shared in the group {project.group}" if project.group else "the shared fact is gone"
            if shared:
                why = "this project does not use its stacks" if self.takes else "this project takes no shared facts"
            release = [self.holder_edit(shared.path, holds=False)] if shared else []
            if mirror.get("global_ref_body") and not shared_fields.has_pulled_wording(mirror, mirror):
                kept = put_edit(mirror.path, mirror, mirror, scope="project-local", stacks=None)
                reason = f"{why}, but its mirror was edited here; accept to keep it as this project's own"
                proposals.append(self.proposal(proposal.CONFLICT, name, reason, [kept, *release], kept.seen))
            else:
                planned = [*edits.archive_edits(project, mirror.note), *release]
                proposals.append(self.proposal(proposal.GC, name, f"an orphaned mirror: {why}", planned))
        return proposals
