"""The three things that can become of a cluster of facts.

Finding groups of facts that may be one.
"""

import re
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dreamcheck import clock
from dreamcheck.audit import conflicts
from dreamcheck.changes import edits, plan, proposal, queue
from dreamcheck.changes.edits import Edit, Extend, Mark, Put, Relink
from dreamcheck.changes.proposal import OPEN, Candidate, GateRejection, Proposal
from dreamcheck.notes import fact, index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import link_key
from dreamcheck.similarity import pairs
from dreamcheck.similarity.statements import wording
from dreamcheck.text import count
from dreamcheck.workspace import Workspace

IDENTITY_LAYERS = ("self", "ego")
_FEWEST_FOR_IDENTITY = 3
_LONGEST_ITEM = 300  # It loads in every session.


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
    return max(sources, key=lambda source: (len(source.points), len(source.note.body), source.name))


def are_plain_duplicates(sources: list[Fact]) -> bool:
    said = [text for _, text in _fullest(sources).points]
    return all(conflicts.is_repeated_in(source, said) for source in sources)


def joined(sources: list[Fact]) -> str:
    """The fullest text, and each paragraph of the others that says more."""
    paragraphs = [_fullest(sources).note.body]
    for paragraph in (part for source in sources for part in source.note.body.split("\n\n")):
        said = {wording(s) for part in paragraphs for piece in part.split("\n\n") for _, s in markdown.sentences(piece)}
        if not all(wording(text) in said for _, text in markdown.sentences(paragraph)):
            paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def _merged_fields(sources: list[Fact], checked_by: str) -> dict[str, Any]:
    """A preference or a correction among them stays one. The sum is confirmed only if every source was."""
    ordered = sorted(sources, key=lambda source: not source.is_preference)
    first = {
        key: next(filter(None, (s.get(key) for s in ordered)), "")
        for key in ("type", "journey", "layer", "originSessionId")
    }
    evidence = list(dict.fromkeys(item for source in sources for item in source.evidence))
    fields = first | {
        "scope": "project-local",
        "supersedes": sorted({name for source in sources for name in source.names("supersedes")}),
        "merged_from": [source.name for source in sources],
        "modified": clock.now(),
        "evidence": [*(item for source in sources for item in source.foreign_evidence), *msgspec.to_builtins(evidence)],
        "dreamcheck_format": fact.FORMAT,
    }
    if checked_by and all(source.get("checked_by") for source in sources):
        return fields | {"verdict": "confirmed", "checked_by": checked_by}
    return fields | ({"verdict": "unverified"} if any(s.get("verdict") == "unverified" for s in sources) else {})


def merge(workspace: Workspace, sources: list[Fact], reason: str, text: str = "", description: str = "") -> Proposal:
    """Without a text, it joins theirs, and needs the user's wording unless they say the same."""
    project, fullest = workspace.project, _fullest(sources)
    is_plain = not text and are_plain_duplicates(sources)
    body, keys = text or joined(sources), {link_key(source.name) for source in sources}
    name = plan.free_name(workspace, Candidate(text=body, type="project", by="model"), [])
    path = project.memory_dir / f"{name}.md"
    links = [
        m[0]
        for s in sources
        for m in markdown.WIKI_LINK.finditer(markdown.without_code(s.note.body))
        if link_key(m[1]) not in keys
    ]
    links += [m[0] for s in sources for m in markdown.LINK.finditer(s.note.body) if link_key(m[2] or m[3]) not in keys]
    inherited = fullest.get("checked_by") if is_plain else ""
    fields = _merged_fields(sources, "model" if text else inherited)
    cue = description or (fullest.description if is_plain else "") or fact.description_for(body)
    planned = _marks(sources, state="integrated")
    for source in sources:
        planned += [edits.Archive(str(source.path), "", name), *edits.archive_edits(project, source.note)[1:]]
    planned.append(Put(str(path), "", cue, body, fields, links=tuple(dict.fromkeys(links))))
    for other in (other for other in project.store.facts if other not in sources and "]" in other.note.body):
        named = [
            *markdown.WIKI_LINK.findall(other.note.body),
            *(pointer.target for pointer in index.pointers(other.note)),
        ]
        if not keys.isdisjoint(map(link_key, named)) and not shared_fields.is_mirror(other):
            planned.append(Relink(str(other.path), tuple(sorted(keys)), name))
    planned.append(Relink(str(path), tuple(sorted(keys)), name))
    made = _proposal(workspace, proposal.MERGE, sources, reason, planned, body, name)
    made.needs_wording = not (text or is_plain)
    made.value = proposal.LOW if made.needs_wording else made.value
    return made


def _item(workspace: Workspace, layer: str, key: str, text: str) -> Extend:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", key):
        raise GateRejection("form", "a key takes lower-case letters, digits and dashes")
    if len(text) > _LONGEST_ITEM:
        raise GateRejection(
            "budget", f"an item of identity loads in every session, so it holds at most {_LONGEST_ITEM} characters"
        )
    return Extend(str(workspace.project.memory_dir / f"identity-{layer}-{key}.md"), text, layer, key)


def identity_update(workspace: Workspace, sources: list[Fact], reason: str, text: str, target: str) -> Proposal:
    layer, _, key = target.partition("/")
    if layer not in IDENTITY_LAYERS or not key:
        raise GateRejection(
            "form", f"the target is self/KEY or ego/KEY, such as ego/behavior, and not {target or 'empty'}"
        )
    if len(sources) < _FEWEST_FOR_IDENTITY:
        raise GateRejection("evidence", f"identity needs {_FEWEST_FOR_IDENTITY} sources, and this has {len(sources)}")
    planned = [_item(workspace, layer, key, text), *_marks(sources, state="acknowledged")]
    return _proposal(workspace, proposal.IDENTITY, sources, reason, planned, text, target)


def shadow_candidate(workspace: Workspace, sources: list[Fact], reason: str, text: str) -> Proposal:
    _item(workspace, "shadow", "observations", text)  # It must be able to become one.
    return _proposal(
        workspace, proposal.SHADOW, sources, reason, _marks(sources, state="candidate", tension=text), text, ""
    )


def observations(workspace: Workspace) -> list[Proposal]:
    """One for each tension that candidates stand for."""
    groups: dict[str, list[Fact]] = {}
    for found in (found for found in workspace.project.store.facts if found.get("state") == "candidate"):
        groups.setdefault(found.get("tension"), []).append(found)
    made = []
    for tension, sources in groups.items():
        text = (tension or " ".join(source.statement for source in sources))[:_LONGEST_ITEM]
        planned = [_item(workspace, "shadow", "observations", text), *_marks(sources, state="acknowledged")]
        reason = f"a tension in {count(len(sources), 'fact')}, to be kept in view"
        made.append(_proposal(workspace, proposal.OBSERVATION, sources, reason, planned, text, "shadow/observations"))
        made[-1].needs_wording = not tension
    return made


_EMBEDDED = 1000  # Characters of a fact.


class ClusterFilter(NamedTuple):
    journey: str | None = None
    layer: str | None = None
    limit: int = 5
    threshold: float = 0.75


class ClusterScan(NamedTuple):
    method: str
    facts: int
    proposals: list[Proposal]
    waiting: int  # Clusters beyond the limit.


def sources_of(workspace: Workspace, found: Proposal) -> list[Fact] | None:
    """None once one of them is gone."""
    sources = [fact for path in found.sources if (fact := workspace.project.store.by_path.get(Path(path)))]
    return sources if len(sources) == len(found.sources) else None


def _is_eligible(fact: Fact, wanted: ClusterFilter) -> bool:
    """A mirror would come back, and an identity fact is itself the result."""
    matches = all(
        value is None or fact.get(key).lower() == value.lower()
        for key, value in (("journey", wanted.journey), ("layer", wanted.layer))
    )
    is_free = (
        fact.get("state") not in ("integrated", "candidate") and not fact.get("key") and not fact.note.header.problem
    )
    return matches and is_free and not shared_fields.is_mirror(fact) and not fact.path.is_symlink()


def close_outdated(workspace: Workspace) -> None:
    for waiting in (found for found in queue.with_status(workspace.db, *OPEN) if found.sources):
        seen = {edit.file: getattr(edit, "seen", "") for edit in reversed(waiting.edits)}
        sources = sources_of(workspace, waiting)
        if sources is None or any(seen.get(str(source.path)) != shared_fields.revision(source) for source in sources):
            queue.set_status(workspace.db, waiting, "closed")


def scan(workspace: Workspace, wanted: ClusterFilter) -> ClusterScan:
    """What has been proposed or decided is taken out before clustering, so that it crowds out nothing."""
    close_outdated(workspace)
    earlier = [
        found for found in queue.with_status(workspace.db, *OPEN, "rejected", "accepted", "expired") if found.sources
    ]
    busy = {path for found in earlier if found.status in OPEN for path in found.sources}
    settled = {frozenset(two) for found in earlier for two in combinations(found.sources, 2)}
    # Two facts that are known to contradict each other have a proposal already, and are not one fact.
    waiting = queue.with_status(workspace.db, *OPEN)
    clashing = (f for found in waiting for f in found.findings if f.kind == "contradiction")
    settled |= {frozenset((f.file, f.other.file)) for f in clashing if f.other}
    facts = {str(fact.path): fact for fact in workspace.project.store.facts if _is_eligible(fact, wanted)}
    texts = {path: (fact.statement or fact.description)[:_EMBEDDED] for path, fact in facts.items() if path not in busy}
    alike = pairs.pairs(texts, wanted.threshold, workspace.settings, workspace.notices)
    groups = pairs.clusters([pair for pair in alike.pairs if frozenset(pair[:2]) not in settled])
    made = []
    for sources in ([facts[path] for path in group] for group in groups[: wanted.limit]):
        is_plain = are_plain_duplicates(sources)
        made.append(
            merge(
                workspace,
                sources,
                "these say the same" if is_plain else "these are alike; word their sum with --content",
            )
        )
    return ClusterScan(alike.method, len(facts), made, len(groups) - len(made))
