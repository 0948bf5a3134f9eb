"""Proposes to widen or narrow a fact's scope: project-local, stack-general or user-global."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dreamcheck import config, paths, redact
from dreamcheck.changes import edits, gate, proposal
from dreamcheck.changes.edits import Edit
from dreamcheck.changes.proposal import GateRejection, Proposal
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.fleet import projects, stacks
from dreamcheck.fleet.mirrors import MirrorPlanner, put_edit, revision_of, same_body
from dreamcheck.notes import fact, frontmatter, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.repo.manifests import normalize_name
from dreamcheck.similarity.statements import parse_statement, resembles
from dreamcheck.text import digest

KINDS = (proposal.PROMOTE, proposal.DEMOTE)


class Suggestion(Struct):
    """A fact that may be worth sharing, and where."""

    name: str
    description: str
    scope: Scope
    stacks: list[str]
    reason: str


def _tags(planner: MirrorPlanner, scope: Scope, requested: list[str], subject: Fact) -> list[str]:
    """Returns the stacks to share a fact with: the requested ones, or else those that its text mentions."""
    if scope != "stack-general":
        if requested:
            raise DreamcheckError("--stack goes with --scope stack-general")
        return []
    tags = list(dict.fromkeys(map(normalize_name, requested))) or stacks.named_in(subject.note.body, planner.stacks)
    if not tags:
        in_use = ", ".join(tag for tag in stacks.KNOWN_STACKS if tag in planner.stacks)
        raise DreamcheckError(f"say which stack with --stack: {in_use}, or any dependency that this project declares")
    if unknown := stacks.unknown(tags, planner.stacks):
        known = ", ".join(stacks.KNOWN_STACKS)
        raise DreamcheckError(f"unknown stack: {unknown[0]}; use one of {known}, or a dependency declared here")
    return tags


def _shared_original(planner: MirrorPlanner, local: Fact) -> Fact | None:
    """Returns the shared fact that this one is a copy of, or None. Raises GateRejection if another one conflicts."""
    store = planner.project.global_store
    ref = shared_fields.mirror_of(local.note.file.text)
    for shared in store.facts:
        if shared.name == ref or (shared.name == local.name and same_body(shared, local)):
            return shared
    for shared in store.facts:
        if shared.name.lower() == local.name.lower():
            raise GateRejection("duplicate", f"another shared fact is named {shared.name}; rename this one")
    try:
        gate.require_new_among(filter(planner.applies, planner.shared.values()), local)
    except GateRejection as error:
        if error.check == "contradiction":
            raise GateRejection(error.check, f"{error}; demote that first") from error
        raise
    return None


def _where(planner: MirrorPlanner, scope: Scope, tags: list[str]) -> str:
    who = f"with projects that use {' or '.join(tags)}" if scope == "stack-general" else "with every project"
    return f"{who} in the group {planner.project.group}" if planner.project.group else who


def _has_scope(shared: Fact, scope: Scope, tags: list[str]) -> bool:
    return shared_fields.scope(shared) == scope and sorted(shared_fields.stacks(shared)) == sorted(tags)


def _require_general(planner: MirrorPlanner, local: Fact, force: bool) -> list[str] | None:
    """Raises GateRejection if a fact is false or about this project. Returns the names that are only examples in it."""
    workspace, claims = planner.workspace, planner.claims([local])[local.path]
    if why := stacks.why_project_specific(workspace, local, []):  # No flag shares a secret or this project's folder.
        raise GateRejection("scope", f"{local.name} cannot be shared: {why}")
    gate.require_true(claims, gate.REWORDING)
    if not force and (why := stacks.why_project_specific(workspace, local, claims)):
        advice = "if that is only an example, `dreamcheck promote --force` shares the stored fact as it is"
        raise GateRejection("scope", f"{local.name} cannot be shared: {why}; {advice}")
    return [*local.get_list("examples"), *stacks.own_names(workspace, claims)] or None


def promotion(planner: MirrorPlanner, local: Fact, scope: Scope, requested: list[str], force: bool = False) -> Proposal:
    """Returns the proposal that writes a fact to the global store, and makes the local file its mirror."""
    project = planner.project
    if not planner.gives:
        raise GateRejection("scope", "this project shares nothing (fleet.give, fleet.skip)")
    if not fact.is_name(local.name):
        raise GateRejection("form", f"{local.name} cannot be a file name in every store; rename it")
    examples = _require_general(planner, local, force)
    tags = _tags(planner, scope, requested, local)
    if tags and set(tags).isdisjoint(planner.stacks):
        planner.workspace.notices.add(f"this project does not use {' or '.join(tags)}, so `gc` would archive its copy")
    shared = _shared_original(planner, local)
    source = local
    if shared and shared_fields.is_mirror(local) and shared_fields.has_pulled_wording(local, local):
        source = shared  # The mirror was not edited, so the shared text is at least as new.
    elif shared and not same_body(shared, local) and not shared_fields.has_pulled_wording(shared, local):
        reason = f"{local.name} has changed here and in the global store; `dreamcheck pull` offers a choice"
        raise GateRejection("duplicate", reason)
    path = shared.path if shared else project.global_dir / f"{local.name}.md"
    planned: list[Edit] = [
        put_edit(local.path, local, source, path.stem, scope=scope, stacks=tags or None, examples=examples),
        put_edit(path, shared, source, scope=scope, stacks=tags or None, examples=examples),
        planner.holder_edit(path),
    ]
    is_up_to_date = shared_fields.is_mirror(local) and revision_of(shared) == revision_of(local)
    if shared and is_up_to_date and _has_scope(shared, scope, tags):
        planned = []
    return planner.proposal(proposal.PROMOTE, local.name, f"share it {_where(planner, scope, tags)}", planned)


def demotion(planner: MirrorPlanner, shared: Fact, scope: Scope, requested: list[str]) -> Proposal:
    """Returns the proposal that narrows a shared fact. Other projects' `gc` then removes the mirrors it orphans."""
    project = planner.project
    mirror = planner.mirrors.get(shared.name)
    tags = _tags(planner, scope, requested, shared)
    planned: list[Edit] = []
    if scope == "stack-general":
        if not _has_scope(shared, scope, tags):
            planned.append(put_edit(shared.path, shared, shared, scope=scope, stacks=tags))
            if mirror and shared_fields.has_pulled_wording(mirror, mirror):
                planned.append(put_edit(mirror.path, mirror, shared, shared.name, scope=scope, stacks=tags))
        reason = f"share it only {_where(planner, scope, tags)}"
        return planner.proposal(proposal.DEMOTE, shared.name, reason, planned, scope)
    path = mirror.path if mirror else project.memory_dir / f"{shared.name}.md"
    own = project.store.by_path.get(path)
    if mirror or not path.exists():
        source = mirror if mirror and not shared_fields.has_pulled_wording(mirror, mirror) else shared
        planned.append(put_edit(path, mirror, source, scope=scope, stacks=None))
    elif not own or not same_body(own, shared):
        reason = f"another note here is named {shared.name}; demote it in a project that holds it"
        raise GateRejection("duplicate", reason)
    planned += edits.archive_edits(project, shared.note)
    return planner.proposal(proposal.DEMOTE, shared.name, "keep it in this project only", planned, scope)


def _gives(root: Path) -> bool:
    try:
        fleet = config.load(root, Notices()).fleet
    except DreamcheckError:
        return False  # Its settings cannot be read, so it may have opted out.
    return fleet.give and not paths.is_below(root, fleet.skip)


def _learned_elsewhere(planner: MirrorPlanner) -> Iterator[tuple[str, str]]:
    """Yields the project name and first paragraph of each fact of the other projects that share facts."""
    clones = projects.other_clones(planner.workspace)
    for member in projects.members(planner.workspace):
        if member.folder == planner.project.memory_dir or member.root in clones:
            continue
        if member.root and not (member.root.is_dir() and _gives(member.root)):
            continue
        for stored in member.facts:
            if not stored.mirror_of:
                yield member.name, frontmatter.body_of(stored.text).partition("\n\n")[0].partition("\n**")[0][:1000]


def _twins(planner: MirrorPlanner, own: list[Fact]) -> dict[Path, str]:
    """Maps each fact that another project has also learned to the name of that project."""
    by_word: dict[str, list[Fact]] = {}
    for local in own:
        for word in parse_statement(local.statement).words:
            by_word.setdefault(word, []).append(local)
    twins: dict[Path, str] = {}
    for name, theirs in _learned_elsewhere(planner):
        # Only the facts that contain one of its two rarest words are compared in full.
        rarest = sorted((by_word[word] for word in parse_statement(theirs).words if word in by_word), key=len)[:2]
        twins |= {f.path: name for facts in rarest for f in facts if resembles(f.statement, theirs)}
    return twins


def suggestions(planner: MirrorPlanner, guess: bool = False) -> Iterator[tuple[Suggestion, Proposal]]:
    """Yields each fact that is marked as shared, or that another project has also learned, with its promotion.

    With `guess`, those are followed by preferences, and by facts that name a stack and nothing of this project.
    """
    own = [local for local in planner.project.store.facts if not shared_fields.is_mirror(local)]
    if not own or not planner.gives:
        return
    twins = _twins(planner, own)
    for local in sorted(own, key=lambda f: not (shared_fields.is_shared(f) or f.path in twins)):
        scope, tags = shared_fields.scope(local), shared_fields.stacks(local)
        if scope == "project-local":
            tags = stacks.named_in(local.note.body, planner.stacks)
            scope = "stack-general" if tags else "user-global"
        tags = tags if scope == "stack-general" else []
        why = _why_shared(local, twins.get(local.path, ""), tags, guess)
        if local.name in planner.shared or not why:
            continue
        try:
            change = promotion(planner, local, scope, tags)
        except DreamcheckError as error:
            if shared_fields.is_shared(local):
                planner.project.notices.add(f"{local.name} stays in this project: {error}")
        else:
            description = local.description or fact.description_for(local.statement)
            yield Suggestion(local.name, description, scope, tags, why), change


def _why_shared(local: Fact, twin: str, tags: list[str], guess: bool) -> str:
    if shared_fields.is_shared(local):
        return "it is marked as useful beyond this project"
    if local.get("domain"):  # It was imported from one, and the global store has none to keep it in.
        return ""
    if twin:
        return f"{twin} has learned the same"
    if not guess or shared_fields.is_private(local):
        return ""
    if local.is_preference:
        return "it is a preference, and names no file of this project"
    return f"it is about {', '.join(tags)}, and names no file of this project" if tags else ""


def promotions(planner: MirrorPlanner) -> Iterator[Proposal]:
    return (replace(change, reason=f"{item.reason}; {change.reason}") for item, change in suggestions(planner))


def demotions(planner: MirrorPlanner) -> Iterator[Proposal]:
    """Yields a demotion for each mirrored fact whose text is about one project, or needs a certain stack."""
    held = [shared for name, shared in planner.shared.items() if name in planner.mirrors and planner.gives]
    claims = planner.claims(held)
    for shared in held:
        why = stacks.why_project_specific(planner.workspace, shared, claims[shared.path])
        if why and redact.MARK not in shared.note.body:
            change = demotion(planner, shared, "project-local", [])
            yield replace(change, reason=f"{why}; {change.reason}")
        elif shared_fields.scope(shared) == "user-global" and shared.type != "user":
            tags = stacks.named_in(shared.statement, planner.stacks)
            if tags:
                # The id names no project, so that a rejection in one project holds in all.
                id = digest(proposal.DEMOTE, shared.path, revision_of(shared), length=8)
                change = demotion(planner, shared, "stack-general", tags)
                yield replace(change, id=id, reason=f"it depends on {', '.join(tags)}; {change.reason}")
