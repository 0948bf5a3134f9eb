"""Moving a fact up or down the cascade: project-local, stack-general, user-global."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dreamcheck import config, redact
from dreamcheck.changes import edits, gate, proposal
from dreamcheck.changes.edits import Edit
from dreamcheck.changes.proposal import GateRejection, Proposal
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.fleet import projects, stacks
from dreamcheck.fleet.mirrors import MirrorPlanner, allows, put, why_project_specific
from dreamcheck.notes import fact, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.shared_fields import Scope
from dreamcheck.repo.manifests import normal
from dreamcheck.similarity.statements import parse_statement, resembles
from dreamcheck.text import digest


def _tags(standing: MirrorPlanner, scope: Scope, wanted: list[str], found: Fact) -> list[str]:
    if scope == "user-global":
        if wanted:
            raise DreamcheckError("--stack goes with --scope stack-general")
        return []
    tags = list(dict.fromkeys(map(normal, wanted))) or stacks.named_in(found.note.body, standing.stacks)
    if not tags:
        in_use = ", ".join(tag for tag in stacks.NAMED if tag in standing.stacks)
        raise DreamcheckError(f"say which stack with --stack: {in_use}, or any dependency that this project declares")
    for tag in tags:
        if tag not in standing.stacks and tag not in stacks.NAMED:
            raise DreamcheckError(
                f"{tag} is neither a known stack ({', '.join(stacks.NAMED)}) nor a dependency declared here"
            )
    return tags


def _canonical_for(standing: MirrorPlanner, found: Fact) -> Fact | None:
    """The shared fact that this one is already. Raises Turned if the global store stands in its way."""
    store, ref = standing.project.global_store, shared_fields.mirror_of(found.note.file.text)
    for shared in store.facts:
        is_copy = shared.name == found.name and shared_fields.wording(shared)[0] == shared_fields.wording(found)[0]
        if shared.name == ref or is_copy:
            return shared
    for shared in store.facts:
        if shared.name.lower() == found.name.lower():
            raise GateRejection("duplicate", f"another shared fact is named {shared.name}; rename this one")
    gate.require_new_among(filter(standing.applies, standing.shared.values()), found)
    return None


def _where(scope: Scope, tags: list[str]) -> str:
    return f"with projects that use {' or '.join(tags)}" if scope == "stack-general" else "with every project"


def promotion(standing: MirrorPlanner, found: Fact, scope: Scope, wanted: list[str]) -> Proposal:
    """The fact goes to the global store, and stays here as its mirror."""
    project = standing.project
    if not standing.gives:
        raise GateRejection("scope", "this project shares nothing (fleet.give, fleet.skip)")
    if not fact.is_name(found.name):
        raise GateRejection("form", f"{found.name} cannot be a file name in every store; rename it")
    outcomes = standing.workspace.verifier.test_facts([found])[found.path]
    gate.require_true(outcomes, gate.REWORDING)
    if tie := why_project_specific(standing.workspace, found, outcomes):
        raise GateRejection("scope", f"{found.name} cannot be shared: {tie}")
    tags, shared = _tags(standing, scope, wanted, found), _canonical_for(standing, found)
    is_behind = shared and shared_fields.is_mirror(found) and shared_fields.is_as_pulled(found, found)
    is_ahead = (
        not shared
        or shared_fields.wording(shared)[0] == shared_fields.wording(found)[0]
        or shared_fields.is_as_pulled(shared, found)
    )
    if not (is_behind or is_ahead):
        raise GateRejection(
            "duplicate", f"{found.name} has changed here and in the global store; `dreamcheck pull` offers a choice"
        )
    words = shared if shared and is_behind else found
    path = shared.path if shared else project.global_dir / f"{found.name}.md"
    planned: list[Edit] = [
        put(found.path, found, words, path.stem, scope=scope, stacks=tags or None),
        put(path, shared, words, scope=scope, stacks=tags or None),
        standing.hold(path),
    ]
    if shared and shared_fields.is_mirror(found) and shared_fields.revision(shared) == shared_fields.revision(found):
        is_as_asked = (shared_fields.scope(shared), sorted(shared_fields.stacks(shared))) == (scope, sorted(tags))
        planned = [] if is_as_asked else planned
    return standing.proposal(proposal.PROMOTE, found.name, f"share it {_where(scope, tags)}", planned)


def demotion(standing: MirrorPlanner, shared: Fact, scope: Scope, wanted: list[str]) -> Proposal:
    """Other projects' mirrors become orphans, which their own `gc` collects."""
    project, mirror = standing.project, standing.mirrors.get(shared.name)
    if scope == "stack-general":
        tags = _tags(standing, scope, wanted, shared)
        planned: list[Edit] = [put(shared.path, shared, shared, scope=scope, stacks=tags)]
        if mirror and shared_fields.is_as_pulled(mirror, mirror):
            planned.append(put(mirror.path, mirror, shared, shared.name, scope=scope, stacks=tags))
        if (shared_fields.scope(shared), sorted(shared_fields.stacks(shared))) == (scope, sorted(tags)):
            planned = []
        reason = f"share it only {_where(scope, tags)}"
    else:
        if wanted:
            raise DreamcheckError("--stack goes with --scope stack-general")
        path = mirror.path if mirror else project.memory_dir / f"{shared.name}.md"
        own = project.store.by_path.get(path)
        if (
            not mirror
            and path.exists()
            and not (own and shared_fields.wording(own)[0] == shared_fields.wording(shared)[0])
        ):
            raise GateRejection(
                "duplicate", f"another note here is named {shared.name}; demote it in a project that holds it"
            )
        words = mirror if mirror and not shared_fields.is_as_pulled(mirror, mirror) else shared
        kept = [put(path, mirror, words, scope=scope, stacks=None)] if mirror or not path.exists() else []
        planned, reason = [*kept, *edits.archive_edits(project, shared.note)], "keep it in this project only"
    return standing.proposal(proposal.DEMOTE, shared.name, reason, planned, scope)


def _learned_elsewhere(standing: MirrorPlanner) -> Iterator[tuple[str, str]]:
    project, kin = standing.project, projects.other_clones(standing.workspace)
    for member in projects.members(standing.workspace):
        if member.folder == project.memory_dir or member.root in kin or (member.root and not member.root.is_dir()):
            continue
        try:
            if member.root and not allows(config.load(member.root, Notices()).fleet, member.root, "give"):
                continue
        except DreamcheckError:
            continue  # Its settings cannot be read, so it may have opted out.
        for holding in (holding for holding in member.facts if not holding.mirror_of):
            yield (
                member.name,
                shared_fields.without_frontmatter(holding.text).partition("\n\n")[0].partition("\n**")[0][:1000],
            )


def _twins(standing: MirrorPlanner, own: list[Fact]) -> dict[Path, str]:
    """For each fact that another project has learned too, that project."""
    by_word: dict[str, list[Fact]] = {}
    for found in own:
        for word in parse_statement(found.statement).words:
            by_word.setdefault(word, []).append(found)
    twins: dict[Path, str] = {}
    for name, theirs in _learned_elsewhere(standing) if own else ():
        rarest = sorted((by_word[word] for word in parse_statement(theirs).words if word in by_word), key=len)[:2]
        twins |= {f.path: name for facts in rarest for f in facts if resembles(f.statement, theirs)}
    return twins


def promotions(standing: MirrorPlanner) -> Iterator[Proposal]:
    own = (
        [found for found in standing.project.store.facts if not shared_fields.is_mirror(found)]
        if standing.gives
        else []
    )
    twins = _twins(standing, own)
    # An imported fact may belong to a domain, and the global store has none to keep it in.
    for found in (f for f in own if (f.path in twins and not f.get("domain")) or shared_fields.is_shared(f)):
        scope, tags, why = (
            shared_fields.scope(found),
            shared_fields.stacks(found),
            "it is marked as one that generalises",
        )
        if scope == "project-local":
            tags, why = stacks.named_in(found.note.body, standing.stacks), f"{twins[found.path]} has learned the same"
            scope = "stack-general" if tags else "user-global"
        if found.name in standing.shared:
            continue
        try:
            made = promotion(standing, found, scope, tags if scope == "stack-general" else [])
        except DreamcheckError as error:
            if shared_fields.is_shared(found):
                standing.project.notices.add(f"{found.name} stays in this project: {error}")
        else:
            yield replace(made, reason=f"{why}; {made.reason}")


def demotions(standing: MirrorPlanner) -> Iterator[Proposal]:
    """For shared facts that this project holds, and that claim more ground than their words allow."""
    held = [shared for name, shared in standing.shared.items() if name in standing.mirrors and standing.gives]
    claims = standing.workspace.verifier.test_facts(held)
    for shared in held:
        if (
            tie := why_project_specific(standing.workspace, shared, claims[shared.path])
        ) and redact.MARK not in shared.note.body:
            made = demotion(standing, shared, "project-local", [])
            yield replace(made, reason=f"{tie}; {made.reason}")
        elif shared_fields.scope(shared) == "user-global" and shared.type != "user":
            tags = stacks.named_in(shared.statement, standing.stacks)
            # Once rejected, it is not asked again by the next project that holds the fact.
            id = digest(proposal.DEMOTE, shared.path, shared_fields.revision(shared), length=8)
            if tags:
                made = demotion(standing, shared, "stack-general", tags)
                yield replace(made, id=id, reason=f"it depends on {', '.join(tags)}; {made.reason}")
