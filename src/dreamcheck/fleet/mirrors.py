"""A project's copies of shared facts: which are missing, behind, edited or orphaned."""

from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from dreamcheck import clock, config
from dreamcheck.changes import edits, overlap, proposal, queue, tombstones
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Edit, Hold, Put
from dreamcheck.changes.proposal import Candidate, Proposal
from dreamcheck.fleet import identity, stacks
from dreamcheck.fleet.ties import local_tie
from dreamcheck.notes import fact, sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.verify.manifests import normal
from dreamcheck.verify.outcome import Outcome


class Held(Struct):
    name: str
    cause: str  # false, ceiling, clash, known or declined
    reason: str


def allows(settings: config.Fleet, root: Path, way: str) -> bool:
    """Whether a project takes part: `way` is give or take."""
    return bool(getattr(settings, way)) and not config.is_below(root, settings.skip)


def travelling_fields(source: Fact) -> dict[str, Any]:
    """Evidence stays behind: it quotes one project's files and sessions."""
    checked_by = source.get("checked_by")
    return {
        "type": source.type or None,
        **sharing.reach(source),
        **({"sensitivity": source.get("sensitivity")} if sharing.is_private(source) else {}),
        "modified": clock.now(),
        "verdict": source.get("verdict") or None,
        "checked_by": checked_by or None,
        "dreamcheck_format": fact.FORMAT,
    }


def put(path: Path, old: Fact | None, source: Fact, mirror_of: str = "", **fields: Any) -> Put:
    """The edit that gives a file the words of `source`."""
    seen = sharing.revision(old) if old else ""
    return Put(str(path), seen, source.description, source.note.body, travelling_fields(source) | fields, mirror_of)


def _why_false(shared: Fact, outcomes: list[Outcome]) -> str:
    """A name that this repo lacks may be a library's, and a preference may speak of a file that should not exist."""
    lacking = ("stale_command",) if shared.is_preference else ("stale_command", "stale_path")
    wrong = (o for o in outcomes if o.state == "false" or (o.state == "absent" and o.kind in lacking))
    return next((outcome.message for outcome in wrong), "")


class Standing:
    """How a project stands to the global store. It holds until either changes."""

    def __init__(self, context: Context) -> None:
        self.context, self.project = context, context.project
        self.shared = {f.name: f for f in self.project.global_store.facts if sharing.is_shared(f)}
        self.mirrors = {ref: f for f in self.project.store.facts if (ref := sharing.mirror_of(f.note.file.text))}
        self.takes = allows(context.settings.fleet, self.project.main_root, "take")
        self.gives = allows(context.settings.fleet, self.project.main_root, "give")
        self.held: list[Held] = []

    @cached_property
    def stacks(self) -> frozenset[str]:
        return stacks.of(self.context.verifier.world)

    @cached_property
    def holder(self) -> sharing.Holder:
        return identity.holder(self.context)

    def applies(self, shared: Fact) -> bool:
        one_of = sharing.stacks(shared)
        needed, barred = sharing.conditions(shared).values()
        if not all(map(self._uses, needed)) or any(map(self._uses, barred)):
            return False
        return sharing.scope(shared) == "user-global" or any(map(self._uses, one_of or needed))

    def _uses(self, tag: str) -> bool:
        return normal(tag) in self.stacks

    def hold(self, path: Path, holds: bool = True) -> Hold:
        return Hold(str(path), self.holder.id, self.holder.name, holds)

    def proposal(self, kind: str, name: str, reason: str, planned: list[Edit], *state: object) -> Proposal:
        """A rejection holds for as long as `state` is the same."""
        id = queue.id_for(self.context, kind, name, *state)
        return Proposal(id=id, kind=kind, name=name, reason=reason, value=proposal.NORMAL, edits=planned)

    @cached_property
    def _wanted(self) -> list[Fact]:
        # A store that several projects use would carry one's stack into the others.
        everywhere_only = bool(self.shared) and self.project.shares_store
        wanted = (f for f in self.shared.values() if sharing.scope(f) == "user-global" or not everywhere_only)
        return sorted(filter(self.applies, wanted), key=lambda f: (not f.is_preference, f.name)) if self.takes else []

    @cached_property
    def pulls(self) -> list[Proposal]:
        """Mirrors to add or refresh, and conflicts. What is left out goes into `held`."""
        behind = [
            f
            for f in self._wanted
            if f.name not in self.mirrors or sharing.revision(f) != sharing.revision(self.mirrors[f.name])
        ]
        claims, cutoff = self.context.verifier.test_facts(behind), self.context.settings.cutoff
        load, share = self.project.index_load, self.context.settings.fleet.ceiling / 100
        lines, units = share * cutoff.lines - load.lines, share * cutoff.units - 4 * load.tokens
        found = []
        for shared in behind:
            mirror = self.mirrors.get(shared.name)
            made = self._update(shared, mirror) if mirror else self._add(shared)
            is_new = not Path(made.files[0]).exists()
            if queue.is_rejected(self.context.db, made.id):
                self.held.append(Held(shared.name, "declined", "you rejected it here"))
            elif made.kind != proposal.CONFLICT and (wrong := _why_false(shared, claims[shared.path])):
                self.held.append(Held(shared.name, "false", f"it is not true here: {wrong}"))
            elif made.kind == proposal.PULL and (held := self._obstacle(shared)):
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
        ours, by_path = self.holder, sharing.Holder(self.project.name, identity.path_id(self.project))
        renames, planned = identity.has_one_name(self.context), list[Edit]()
        for shared in held:
            listed = sharing.holders(shared)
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
        where = f"for {', '.join(sharing.stacks(shared))}" if sharing.scope(shared) == "stack-general" else "everywhere"
        reason = f'"{fact.cue_for(shared.statement)}" (shared {where})'
        made = self.proposal(
            proposal.PULL, shared.name, reason, [put(path, own, shared, shared.name), self.hold(shared.path)]
        )
        made.safe, made.wording = shared.get("verdict") != "unverified", shared.note.body
        return made

    def _obstacle(self, shared: Fact) -> Held | None:
        project, text = self.project, shared.statement
        if not fact.is_name(shared.name):
            return Held(shared.name, "clash", "its file name cannot be used in every store; rename it")
        if own := self._namesake(shared):
            is_copy = sharing.wording(own)[0] == sharing.wording(shared)[0]
            return None if is_copy else Held(shared.name, "clash", "another fact of this project has that name")
        if (project.memory_dir / f"{shared.name}.md").exists():
            return Held(shared.name, "clash", "another note of this project has that name")
        if stone := next(iter(tombstones.matching(self.context.db, text)), None):
            return Held(shared.name, "declined", f"you {stone.cause} it here on {stone.at[:10]}")
        for item in project.instructions:
            if overlap.line_saying(text, item.note):
                return Held(shared.name, "known", f"{project.shown(item.note.path)} already says this")
        kind: fact.FactType = "feedback" if shared.is_preference else "project"
        clashes = overlap.clashes(project, Candidate(text=text, type=kind, by="user"))
        opposed = [*clashes.replaced, *(old for old, _, _ in clashes.struck)]
        if places := [old.name for old in opposed] + clashes.instructions:
            return Held(shared.name, "clash", f"{places[0]} says otherwise here")
        for old in project.store.facts:
            if overlap.fact_says(text, old):
                return Held(shared.name, "known", f"already remembered as {old.name}")
        return None

    def _update(self, shared: Fact, mirror: Fact) -> Proposal:
        take = put(mirror.path, mirror, shared, shared.name)
        state = sharing.revision(shared), sharing.revision(mirror)
        is_same = sharing.wording(mirror) == sharing.wording(shared)
        if is_same or sharing.is_as_pulled(mirror, mirror):
            reason = "the shared fact has changed"
            made = self.proposal(proposal.REFRESH, shared.name, reason, [take, self.hold(shared.path)], *state)
            made.safe = shared.get("verdict") != "unverified"
            return made
        is_ahead = sharing.is_as_pulled(shared, mirror) and self.gives
        if is_ahead and (
            tie := local_tie(self.context, mirror, self.context.verifier.test_facts([mirror])[mirror.path])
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
        both = sharing.reach(shared)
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
            if mirror.get("global_ref_body") and not sharing.is_as_pulled(mirror, mirror):
                kept = put(mirror.path, mirror, mirror, scope="project-local", stacks=None)
                reason = f"{why}, but its mirror was edited here; accept to keep it as this project's own"
                found.append(self.proposal(proposal.CONFLICT, name, reason, [kept, *release], kept.seen))
            else:
                planned = [*edits.archiving(project, mirror.note), *release]
                found.append(self.proposal(proposal.GC, name, f"an orphaned mirror: {why}", planned))
        return found
