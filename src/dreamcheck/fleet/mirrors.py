"""What ties a fact to one project.

A project's copies of shared facts: which are missing, behind, edited or orphaned.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from dreamcheck import clock, config, paths, redact
from dreamcheck.changes import edits, gate, proposal, queue
from dreamcheck.changes.edits import Edit, Hold, Put
from dreamcheck.changes.proposal import Candidate, GateRejection, Proposal
from dreamcheck.fleet import projects, stacks
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.repo.manifests import is_manifest, normal
from dreamcheck.verify.findings import ClaimResult
from dreamcheck.verify.rules import symbol
from dreamcheck.workspace import Workspace, path_id

# What any project of a kind has, so that naming it ties a fact to none.
_CONVENTIONAL = re.compile(
    r"(?:\./)?(?:\.[\w.-]+|[A-Z][A-Z_]+(?:\.md)?|\w+file|\.github/workflows|src|tests?|docs|lib|node_modules"
    r"|(?:conftest|setup|manage|__init__)\.py|[\w.-]*(?:config|lock|compose)[\w.-]*|(?:tox|mypy|pytest)\.ini)/?"
)


def why_project_specific(workspace: Workspace, found: Fact, outcomes: list[ClaimResult]) -> str:
    """Why a fact cannot leave this project, or ""."""
    project, text = workspace.project, f"{found.description}\n{found.note.body}"
    if redact.MARK in text:
        return "it holds a secret or a personal detail, or the place of one"
    spelled_out = re.sub(r"(?:~|\$HOME)(?=/)", lambda _: str(Path.home().resolve()), text)
    if re.search(rf"{re.escape(str(project.main_root))}(?![\w-])", spelled_out):
        return "it names this project's folder"
    for outcome in (outcome for outcome in outcomes if outcome.state != "absent"):
        name = outcome.text
        is_own_file = outcome.kind == "stale_path" and not _CONVENTIONAL.fullmatch(name)
        if is_own_file and ("/" in name or not is_manifest(name)):
            return f"it names {name}, a file of this project"
        is_own_name = outcome.kind == symbol.KIND and symbol.homes(outcome.mention, workspace.verifier.view)
        if is_own_name or outcome.kind == "stale_commit":
            return f"it names {name}, which is this project's own"
    return ""


class Held(Struct):
    name: str
    cause: str  # false, ceiling, clash, known or declined
    reason: str


def allows(settings: config.FleetSettings, root: Path, way: str) -> bool:
    """Whether a project takes part: `way` is give or take."""
    return bool(getattr(settings, way)) and not paths.is_below(root, settings.skip)


def shared_metadata(source: Fact) -> dict[str, Any]:
    """Evidence stays behind: it quotes one project's files and sessions."""
    checked_by = source.get("checked_by")
    return {
        "type": source.type or None,
        **shared_fields.reach(source),
        **({"sensitivity": source.get("sensitivity")} if shared_fields.is_private(source) else {}),
        "modified": clock.now(),
        "verdict": source.get("verdict") or None,
        "checked_by": checked_by or None,
        "dreamcheck_format": fact.FORMAT,
    }


def put(path: Path, old: Fact | None, source: Fact, mirror_of: str = "", **fields: Any) -> Put:
    """The edit that gives a file the words of `source`."""
    seen = shared_fields.revision(old) if old else ""
    return Put(str(path), seen, source.description, source.note.body, shared_metadata(source) | fields, mirror_of)


# The cause that `pull` reports for each check of the gate that holds a fact back.
_HELD_CAUSES = {
    "claims": "false",
    "form": "clash",
    "contradiction": "clash",
    "duplicate": "known",
    "rejected": "declined",
}


class MirrorPlanner:
    """How a project stands to the global store. It holds until either changes."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.project = workspace, workspace.project
        self.shared = {f.name: f for f in self.project.global_store.facts if shared_fields.is_shared(f)}
        self.mirrors = {ref: f for f in self.project.store.facts if (ref := shared_fields.mirror_of(f.note.file.text))}
        self.takes = allows(workspace.settings.fleet, self.project.main_root, "take")
        self.gives = allows(workspace.settings.fleet, self.project.main_root, "give")
        self.held: list[Held] = []

    @cached_property
    def stacks(self) -> frozenset[str]:
        return stacks.detect_stacks(self.workspace.verifier.view)

    @cached_property
    def holder(self) -> shared_fields.Holder:
        return projects.holder(self.workspace)

    def applies(self, shared: Fact) -> bool:
        one_of = shared_fields.stacks(shared)
        needed, barred = shared_fields.conditions(shared).values()
        if not all(map(self._uses, needed)) or any(map(self._uses, barred)):
            return False
        return shared_fields.scope(shared) == "user-global" or any(map(self._uses, one_of or needed))

    def _uses(self, tag: str) -> bool:
        return normal(tag) in self.stacks

    def hold(self, path: Path, holds: bool = True) -> Hold:
        return Hold(str(path), self.holder.id, self.holder.name, holds)

    def proposal(self, kind: str, name: str, reason: str, planned: list[Edit], *state: object) -> Proposal:
        """A rejection holds for as long as `state` is the same."""
        id = queue.id_for(self.workspace, kind, name, *state)
        return Proposal(id=id, kind=kind, name=name, reason=reason, value=proposal.NORMAL, edits=planned)

    @cached_property
    def _wanted(self) -> list[Fact]:
        # A store that several projects use would carry one's stack into the others.
        everywhere_only = bool(self.shared) and self.project.shares_store
        wanted = (f for f in self.shared.values() if shared_fields.scope(f) == "user-global" or not everywhere_only)
        return sorted(filter(self.applies, wanted), key=lambda f: (not f.is_preference, f.name)) if self.takes else []

    @cached_property
    def pulls(self) -> list[Proposal]:
        """Mirrors to add or refresh, and conflicts. What is left out goes into `held`."""
        behind = [
            f
            for f in self._wanted
            if f.name not in self.mirrors or shared_fields.revision(f) != shared_fields.revision(self.mirrors[f.name])
        ]
        claims, cutoff = self.workspace.verifier.test_facts(behind), self.workspace.settings.cutoff
        load, share = self.project.index_load, self.workspace.settings.fleet.ceiling / 100
        lines, units = share * cutoff.lines - load.lines, share * cutoff.units - 4 * load.tokens
        found = []
        for shared in behind:
            mirror = self.mirrors.get(shared.name)
            made = self._update(shared, mirror) if mirror else self._add(shared)
            is_new = not Path(made.files[0]).exists()
            if queue.is_rejected(self.workspace.db, made.id):
                self.held.append(Held(shared.name, "declined", "you rejected it here"))
            elif held := self._held_by_gate(shared, made.kind, claims[shared.path]):
                self.held.append(held)
            elif is_new and (lines < 1 or units <= len(made.added_lines[0])):
                reason = f"the index would pass {share:.0%} of the client's cut-off (fleet.ceiling)"
                self.held.append(Held(shared.name, "ceiling", reason))
            else:
                found.append(made)
                if is_new:
                    lines, units = lines - 1, units - len(made.added_lines[0]) - 1
        return found

    def unrecorded(self) -> list[Edit]:
        """Provenance that is missing or out of date for mirrors that are here, as after a rename."""
        held = [f for f in self._wanted if f.name in self.mirrors and not f.note.header.problem]
        if not held:
            return []
        ours, by_path = self.holder, shared_fields.Holder(self.project.name, path_id(self.project))
        renames, planned = projects.has_one_name(self.workspace), list[Edit]()
        for shared in held:
            listed = shared_fields.holders(shared)
            if by_path != ours and by_path in listed:  # From before it took over its old store, and its old id.
                planned.append(Hold(str(shared.path), by_path.id, by_path.name, holds=False))
            if not any(h == ours or (h.id == ours.id and not renames) for h in listed):
                planned.append(self.hold(shared.path))
        return planned

    def _namesake(self, shared: Fact) -> Fact | None:
        return next((f for f in self.project.store.facts if f.name.lower() == shared.name.lower()), None)

    def _add(self, shared: Fact) -> Proposal:
        own = self._namesake(shared)
        path = own.path if own else self.project.memory_dir / f"{shared.name}.md"
        where = (
            f"for {', '.join(shared_fields.stacks(shared))}"
            if shared_fields.scope(shared) == "stack-general"
            else "everywhere"
        )
        reason = f'"{fact.description_for(shared.statement)}" (shared {where})'
        made = self.proposal(
            proposal.PULL, shared.name, reason, [put(path, own, shared, shared.name), self.hold(shared.path)]
        )
        made.safe, made.wording = shared.get("verdict") != "unverified", shared.note.body
        return made

    def _held_by_gate(self, shared: Fact, kind: str, claims: list[ClaimResult]) -> Held | None:
        """Returns why the gate holds a mirror back, or None. The user decides a conflict, so that is never held."""
        try:
            if kind != proposal.CONFLICT:
                gate.require_true(claims, gate.MIRROR, shared.is_preference)
            if kind == proposal.PULL:
                self._require_new(shared)
        except GateRejection as error:
            return Held(shared.name, _HELD_CAUSES[error.check], str(error))
        return None

    def _require_new(self, shared: Fact) -> None:
        """Raises GateRejection if the fact's name or statement is in use here. An exact copy becomes its mirror."""
        if not fact.is_name(shared.name):
            raise GateRejection("form", "its file name cannot be used in every store; rename it")
        own = self._namesake(shared)
        if own and shared_fields.wording(own)[0] == shared_fields.wording(shared)[0]:
            return
        if own or (self.project.memory_dir / f"{shared.name}.md").exists():
            raise GateRejection("form", f"another {'fact' if own else 'note'} of this project has that name")
        kind: fact.FactType = "feedback" if shared.is_preference else "project"
        gate.require_new(self.workspace, Candidate(text=shared.statement, type=kind, by="import"), gate.MIRROR)

    def _update(self, shared: Fact, mirror: Fact) -> Proposal:
        take = put(mirror.path, mirror, shared, shared.name)
        state = shared_fields.revision(shared), shared_fields.revision(mirror)
        is_same = shared_fields.wording(mirror) == shared_fields.wording(shared)
        if is_same or shared_fields.is_as_pulled(mirror, mirror):
            reason = "the shared fact has changed"
            made = self.proposal(proposal.REFRESH, shared.name, reason, [take, self.hold(shared.path)], *state)
            made.safe = shared.get("verdict") != "unverified"
            return made
        is_ahead = shared_fields.is_as_pulled(shared, mirror) and self.gives
        if is_ahead and (
            tie := why_project_specific(
                self.workspace, mirror, self.workspace.verifier.test_facts([mirror])[mirror.path]
            )
        ):
            winner = shared
            reason = (
                f"the edit of its mirror cannot be shared: {tie}; accept to take it back, or reject to keep it here"
            )
        elif is_ahead:
            winner, reason = mirror, "its mirror was edited here; accept to share the edit, or reject to keep it here"
        else:
            winner = shared
            reason = "its mirror and the shared fact differ; accept to take the shared words, or reject to keep yours"
        both = shared_fields.reach(shared)
        planned: list[Edit] = [put(mirror.path, mirror, winner, shared.name, **both)]
        planned += [put(shared.path, shared, winner, **both)] if self.gives else []
        made = self.proposal(proposal.CONFLICT, shared.name, reason, planned, *state)
        made.wording, made.value = winner.note.body, proposal.HIGH
        return made

    def orphans(self) -> list[Proposal]:
        """For mirrors whose shared fact is gone, or no longer applies here."""
        project, found = self.project, []
        if self.mirrors and not project.global_dir.is_dir():
            project.notices.add(f"there is no {project.global_dir}, so no mirror is taken for an orphan")
            return []
        unreadable = {p.stem for p in project.global_store.unread}
        unreadable |= {f.name for f in project.global_store.facts if f.note.header.problem}
        for name, mirror in self.mirrors.items():
            shared = self.shared.get(name)
            if name in unreadable or (shared and self.takes and (project.shares_store or self.applies(shared))):
                continue
            why = "the shared fact is gone" if shared is None else "this project takes no shared facts"
            why = "it is shared for stacks that this project does not use" if shared and self.takes else why
            release = [self.hold(shared.path, holds=False)] if shared else []
            if mirror.get("global_ref_body") and not shared_fields.is_as_pulled(mirror, mirror):
                kept = put(mirror.path, mirror, mirror, scope="project-local", stacks=None)
                reason = f"{why}, but its mirror was edited here; accept to keep it as this project's own"
                found.append(self.proposal(proposal.CONFLICT, name, reason, [kept, *release], kept.seen))
            else:
                planned = [*edits.archive_edits(project, mirror.note), *release]
                found.append(self.proposal(proposal.GC, name, f"an orphaned mirror: {why}", planned))
        return found
