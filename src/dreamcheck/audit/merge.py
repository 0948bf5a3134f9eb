"""Finds clusters of facts that may be one, and proposes a merge, an identity update or a tension for each."""

import re
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from dreamcheck import clock, triggers
from dreamcheck.audit import conflicts
from dreamcheck.changes import edits, plan, proposal, queue
from dreamcheck.changes.edits import Edit, Extend, Mark, Put, Relink
from dreamcheck.changes.proposal import OPEN, Candidate, GateRejection, Proposal
from dreamcheck.notes import fact, index, markdown, roles, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import link_key
from dreamcheck.similarity import pairs
from dreamcheck.similarity.statements import canonical_form
from dreamcheck.text import count
from dreamcheck.workspace import Workspace

_MIN_IDENTITY_SOURCES = 3
_MAX_ITEM_CHARS = 300  # An identity item loads in every session.
_MAX_COMPARED_CHARS = 1000
_RULE_ALLOWANCE = 0.15


class ClusterFilter(NamedTuple):
    """Which facts a scan looks at, and how many clusters it returns."""

    journey: str | None = None
    layer: str | None = None
    limit: int = 5
    threshold: float = 0.75


class ClusterScan(NamedTuple):
    method: str
    facts: int
    proposals: list[Proposal]
    waiting: int  # Clusters beyond the limit.


def _proposal(
    workspace: Workspace, kind: str, sources: list[Fact], reason: str, planned: list[Edit], text: str, target: str
) -> Proposal:
    paths = sorted(str(source.path) for source in sources)
    return Proposal(
        id=queue.id_for(workspace, "cluster", kind == proposal.OBSERVATION, *paths),
        kind=kind,
        name=target or count(len(sources), "fact"),
        reason=reason,
        value=proposal.NORMAL,
        edits=planned,
        wording=text,
        sources=paths,
        target=target,
    )


def _marks(sources: list[Fact], **fields: str) -> list[Edit]:
    return [Mark(str(source.path), shared_fields.revision(source), fields) for source in sources]


def _fullest(sources: list[Fact]) -> Fact:
    return max(sources, key=lambda source: (len(source.main_sentences), len(source.note.body), source.name))


def are_plain_duplicates(sources: list[Fact]) -> bool:
    """Tells whether code can prove that the fullest of these facts says all that the others say."""
    return all(conflicts.repeats(source, _fullest(sources)) for source in sources)


def _joined(sources: list[Fact]) -> str:
    """Returns the fullest text, followed by each paragraph of the others that adds a sentence."""
    paragraphs = _fullest(sources).note.body.split("\n\n")
    for paragraph in (part for source in sources for part in source.note.body.split("\n\n")):
        known = {canonical_form(text) for part in paragraphs for _, text in markdown.sentences(part)}
        if any(canonical_form(text) not in known for _, text in markdown.sentences(paragraph)):
            paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _merged_fields(sources: list[Fact], checked_by: str) -> dict[str, Any]:
    """Returns the merged fact's fields. A preference stays one, and it is confirmed only if every source was."""
    ordered = sorted(sources, key=lambda source: not source.is_preference)
    inherited = ("type", "journey", "layer", "originSessionId")
    first = {key: next((source.get(key) for source in ordered if source.get(key)), "") for key in inherited}
    evidence = list(dict.fromkeys(item for source in sources for item in source.evidence))
    fields = first | {
        "scope": "project-local",
        "supersedes": sorted({name for source in sources for name in source.get_list("supersedes")}),
        **{key: sorted({item for source in sources for item in source.get_list(key)}) for key in triggers.FIELDS},
        "merged_from": [source.name for source in sources],
        "modified": clock.now(),
        "evidence": [*(item for source in sources for item in source.foreign_evidence), *to_builtins(evidence)],
        "dreamcheck_format": fact.FORMAT,
    }
    if checked_by and all(source.get("checked_by") for source in sources):
        return fields | {"verdict": "confirmed", "checked_by": checked_by}
    return fields | ({"verdict": "unverified"} if any(s.get("verdict") == "unverified" for s in sources) else {})


def _outside_links(sources: list[Fact], keys: set[str]) -> tuple[str, ...]:
    """Returns the links from these facts to any others."""
    bodies = [source.note.body for source in sources]
    wiki = [(m[0], m[1]) for body in bodies for m in markdown.WIKI_LINK.finditer(markdown.without_code(body))]
    inline = [(m[0], m[2] or m[3]) for body in bodies for m in markdown.LINK.finditer(body)]
    return tuple(dict.fromkeys(link for link, target in wiki + inline if link_key(target) not in keys))


def merge(workspace: Workspace, sources: list[Fact], reason: str, text: str = "", description: str = "") -> Proposal:
    """Proposes one fact in place of several. Without a text, it needs the user's wording unless they say the same."""
    project, fullest = workspace.project, _fullest(sources)
    is_plain = not text and are_plain_duplicates(sources)
    body = text or _joined(sources)
    keys = {link_key(source.name) for source in sources}
    name = plan.free_name(workspace, Candidate(text=body, type="project", by="model"), [])
    path = str(project.memory_dir / f"{name}.md")
    inherited = fullest.get("checked_by") if is_plain else ""
    fields = _merged_fields(sources, "model" if text else inherited)
    description = description or (fullest.description if is_plain else "") or fact.description_for(body)
    planned = _marks(sources, state="integrated")
    for source in sources:
        planned += [edits.Archive(str(source.path), "", name), *edits.archive_edits(project, source.note)[1:]]
    planned.append(Put(path, "", description, body, fields, links=_outside_links(sources, keys)))
    for other in project.store.facts:
        if other in sources or "]" not in other.note.body or shared_fields.is_mirror(other):
            continue
        targets = markdown.WIKI_LINK.findall(other.note.body) + [p.target for p in index.pointers(other.note)]
        if not keys.isdisjoint(map(link_key, targets)):
            planned.append(Relink(str(other.path), tuple(sorted(keys)), name))
    planned.append(Relink(path, tuple(sorted(keys)), name))
    merged = _proposal(workspace, proposal.MERGE, sources, reason, planned, body, name)
    return merged if text or is_plain else replace(merged, needs_wording=True, value=proposal.LOW)


def _identity_item(workspace: Workspace, layer: str, key: str, text: str) -> Extend:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", key):
        raise GateRejection("form", "a key takes lower-case letters, digits and dashes")
    if len(text) > _MAX_ITEM_CHARS:
        raise GateRejection("budget", f"it loads in every session, so shorten it to {_MAX_ITEM_CHARS} characters")
    return Extend(str(workspace.project.memory_dir / f"identity-{layer}-{key}.md"), text, layer, key)


def identity_update(workspace: Workspace, sources: list[Fact], reason: str, text: str, target: str) -> Proposal:
    """Proposes to add what several facts show to an identity fact, such as `ego/behavior`."""
    layer, _, key = target.partition("/")
    if layer not in ("self", "ego") or not key:
        raise GateRejection("form", f"unknown target: {target or '(empty)'}; use self/KEY or ego/KEY, like ego/habits")
    if len(sources) < _MIN_IDENTITY_SOURCES:
        raise GateRejection("evidence", f"identity needs {_MIN_IDENTITY_SOURCES} sources, and this has {len(sources)}")
    planned = [_identity_item(workspace, layer, key, text), *_marks(sources, state="acknowledged")]
    return _proposal(workspace, proposal.IDENTITY, sources, reason, planned, text, target)


def shadow_candidate(workspace: Workspace, sources: list[Fact], reason: str, text: str) -> Proposal:
    """Proposes to mark facts as showing a tension, which may later become an observation."""
    _identity_item(workspace, "shadow", "observations", text)  # This rejects a text that could not become one.
    planned = _marks(sources, state="candidate", tension=text)
    return _proposal(workspace, proposal.SHADOW, sources, reason, planned, text, "")


def observation_proposals(workspace: Workspace) -> list[Proposal]:
    """Proposes one observation for each tension that facts are marked with."""
    groups: dict[str, list[Fact]] = {}
    for source in workspace.project.store.facts:
        if source.get("state") == "candidate":
            groups.setdefault(source.get("tension"), []).append(source)
    proposals = []
    for tension, sources in groups.items():
        text = (tension or " ".join(source.statement for source in sources))[:_MAX_ITEM_CHARS]
        planned = [_identity_item(workspace, "shadow", "observations", text), *_marks(sources, state="acknowledged")]
        reason = f"a tension in {count(len(sources), 'fact')}, to be kept in view"
        observation = _proposal(workspace, proposal.OBSERVATION, sources, reason, planned, text, "shadow/observations")
        observation.needs_wording = not tension
        proposals.append(observation)
    return proposals


def sources_of(workspace: Workspace, cluster: Proposal) -> list[Fact] | None:
    """Returns the facts that a proposal was made from, or None if one of them is gone."""
    by_path = workspace.project.store.by_path
    sources = [by_path[Path(path)] for path in cluster.sources if Path(path) in by_path]
    return sources if len(sources) == len(cluster.sources) else None


def _is_eligible(fact: Fact, wanted: ClusterFilter) -> bool:
    """Tells whether a fact may join a cluster. A mirror would come back, and an identity fact is itself a result."""
    for key, value in (("journey", wanted.journey), ("layer", wanted.layer)):
        if value is not None and fact.get(key).lower() != value.lower():
            return False
    if fact.get("state") in ("integrated", "candidate") or fact.get("key") or fact.note.frontmatter.problem:
        return False
    return not shared_fields.is_mirror(fact) and not fact.path.is_symlink()


def close_outdated(workspace: Workspace) -> None:
    """Closes each open proposal of which a source fact has changed or gone."""
    for waiting in queue.with_status(workspace.db, *OPEN):
        seen = {edit.file: getattr(edit, "seen", "") for edit in reversed(waiting.edits)}
        sources = sources_of(workspace, waiting)
        if sources is None or any(seen.get(str(source.path)) != shared_fields.revision(source) for source in sources):
            queue.set_status(workspace.db, waiting, "closed")


def _similar(workspace: Workspace, facts: dict[str, Fact], threshold: float) -> pairs.Similar:
    """Returns the pairs of facts that are alike. Records of different days never are."""

    def find(texts: dict[str, str], least: float) -> pairs.Similar:
        shortened = {path: text[:_MAX_COMPARED_CHARS] for path, text in texts.items()}
        return pairs.find_pairs(shortened, least, workspace.settings, workspace.notices)

    method, found = find({path: fact.statement or fact.description for path, fact in facts.items()}, threshold)
    rules = {path: fact for path, fact in facts.items() if fact.is_preference}
    if len(rules) > 1 and threshold <= ClusterFilter().threshold:
        # A rule is short, so one that is put in other words keeps few of them. Its description may keep more.
        found += find({path: rule.statement for path, rule in rules.items()}, threshold - _RULE_ALLOWANCE).pairs
        described = {path: rule.description for path, rule in rules.items() if len(rule.description.split()) > 3}
        found += find(described, threshold).pairs
    apart = roles.are_of_different_days
    return pairs.Similar(method, [pair for pair in found if not apart(facts[pair.a], facts[pair.b])])


def scan(workspace: Workspace, wanted: ClusterFilter) -> ClusterScan:
    """Proposes a merge for each new cluster. Pairs that were proposed before are left out, so they crowd out none."""
    close_outdated(workspace)
    waiting = queue.with_status(workspace.db, *OPEN)
    decided = queue.with_status(workspace.db, "rejected", "accepted", "expired")
    busy = {path for earlier in waiting for path in earlier.sources}
    settled = {frozenset(two) for earlier in waiting + decided for two in combinations(earlier.sources, 2)}
    # Two facts that are known to contradict each other have a proposal already, and are not one fact.
    contradictions = [f for earlier in waiting for f in earlier.findings if f.kind == "contradiction"]
    settled |= {frozenset((f.file, f.other.file)) for f in contradictions if f.other}
    facts = {str(fact.path): fact for fact in workspace.project.store.facts if _is_eligible(fact, wanted)}
    free = {path: source for path, source in facts.items() if path not in busy}
    similar = _similar(workspace, free, wanted.threshold)
    groups = pairs.clusters([pair for pair in similar.pairs if frozenset(pair[:2]) not in settled])
    proposals = []
    for group in groups[: wanted.limit]:
        sources = [facts[path] for path in group]
        is_plain = are_plain_duplicates(sources)
        reason = "these say the same" if is_plain else "these are alike; give the merged text with --content"
        proposals.append(merge(workspace, sources, reason))
    return ClusterScan(similar.method, len(facts), proposals, len(groups) - len(proposals))
