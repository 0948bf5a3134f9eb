"""Builds the proposal that fixes each kind of finding."""

import os
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.audit import links, merge, shrink
from dreamcheck.audit.statement_fixes import digests, is_safe_rename, restatements
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits import DropLink, Edit, MendLink, Point, Redact, Revise, Strike, Substitute
from dreamcheck.changes.proposal import Proposal
from dreamcheck.clients.claude.loading import index_load
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact, description_for, verdict_fields
from dreamcheck.notes.outline import Outline
from dreamcheck.notes.store import Store
from dreamcheck.text import digest
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules.evidence import closest_match
from dreamcheck.workspace import Workspace


def _id(workspace: Workspace, findings: list[Finding]) -> str:
    """Returns a fix's id. The same reference in two places is two proposals, told apart by the text around it."""
    project, first = workspace.project, findings[0]
    ids = sorted({finding.id for finding in findings if finding.file == first.file})
    note = None if Path(first.file) in project.store.by_path else project.read_note(Path(first.file))
    by_line = queue.id_for(workspace, *ids, note.lines[first.line - 1 : first.line] if note else "")
    if not first.statement or is_safe_rename(first):
        return by_line
    queued = queue.get(workspace.db, by_line)  # One that an earlier release queued keeps its id.
    if queued and queued.findings and queued.findings[0].statement in ("", first.statement):
        return by_line
    return queue.id_for(workspace, *ids, first.statement)


def _proposal(
    workspace: Workspace, findings: list[Finding], planned: list[Edit], value: int, advice: str = "", safe: bool = False
) -> Proposal:
    project, path = workspace.project, Path(findings[0].file)
    is_fact = path in project.store.by_path
    messages = list(dict.fromkeys(finding.message for finding in findings))
    more = f" (and {len(messages) - 1} more)" if len(messages) > 1 else ""
    is_loaded = any(project.is_always_loaded(Path(f.file)) or f.file == str(project.store.index_path) for f in findings)
    return Proposal(
        id=_id(workspace, findings),
        kind=findings[0].kind,
        name=path.stem if is_fact else f"{project.display_path(path)}:{findings[0].line}",
        reason=f"{messages[0]}{more}{f'; {advice}' if advice else ''}",
        value=value + 10 if is_loaded and findings[0].is_stale else value,
        edits=planned,
        safe=safe and path.is_relative_to(project.memory_dir),
        findings=findings,
    )


def _fact(workspace: Workspace, findings: list[Finding]) -> Fact | None:
    return workspace.project.store.by_path.get(Path(findings[0].file))


def _rename(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    pairs: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for finding in findings:
        new = finding.rewrite or finding.text
        pairs[finding.file, finding.line][finding.text] = new
        if "#" in finding.text:  # A link's label often repeats its target, without the anchor.
            pairs[finding.file, finding.line][finding.text.partition("#")[0]] = new.partition("#")[0]
    planned: list[Edit] = [
        Substitute(file, line, digests(run.by_file[file].file.lines[line - 1], file, run), replacements)
        for (file, line), replacements in pairs.items()
    ]
    fact = _fact(workspace, findings)
    is_safe = all(map(is_safe_rename, findings)) and not (fact and shared_fields.is_mirror(fact))
    return _proposal(workspace, findings, planned, proposal.HIGH, safe=is_safe)


def _false_statement(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    planned = restatements(findings, run)
    if not planned:
        return _proposal(workspace, findings, [], proposal.WEAK, "it needs new wording")
    advice = "strike that out" if "~~" in planned[0].text else "remove this statement"
    if any(finding.correction for finding in findings):
        advice = "take a model's correction"
    return _proposal(workspace, findings, [*planned], proposal.NORMAL, f"{advice}, or reword it")


def _false_fact(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    """Archives a fact whose every statement is false. A preference, or a fact on what has moved, needs new wording."""
    fact = _fact(workspace, findings)
    if fact and not fact.is_preference and not any(f.replacement for f in findings):
        planned = edits.archive_edits(workspace.project, fact.note)
        return _proposal(workspace, findings, planned, proposal.NORMAL, "archive the fact, or reword it")
    return _proposal(workspace, findings, [], proposal.WEAK, "it needs new wording")


def _false_mirror(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    """Drops the mirror and leaves the shared fact alone, since it may be true in other projects."""
    fact = _fact(workspace, findings)
    planned = edits.archive_edits(workspace.project, fact.note) if fact else []
    return _proposal(workspace, findings, planned, proposal.NORMAL, "this shared fact is false here; drop its mirror")


def _evidence_changed(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    fact = Fact(run.by_file[findings[0].file])
    evidence = list(filter(None, (closest_match(item, workspace.verifier.view) for item in fact.evidence)))
    planned: list[Edit] = [Revise(str(fact.path), fact.note.file.digest, verdict_fields("user", evidence))]
    return _proposal(workspace, findings, planned, proposal.NORMAL, "accept if the fact still holds, or reword it")


def _section_for(store: Store, fact: Fact) -> str:
    """Returns the heading for a fact's index line: the one for its type, or a new one. A plain list needs none."""
    has_headings = store.index and any(block.kind == "heading" for block in store.index.blocks)
    outline = Outline(store.index) if store.index and has_headings else None
    if outline is None or not outline.headings:
        return ""
    for heading in outline.headings:
        if fact.type and heading.text.lower() in (fact.type, f"{fact.type}s"):
            return heading.text
    types = defaultdict(list)
    for line, other in store.listed:
        if above := outline.above(line - 1):
            types[above[-1].text].append(other.type)
    # The last section is taken only if it is a list of all sorts, such as "See also".
    last = outline.headings[-1].text
    return last if len(set(types[last])) > 1 else fact.type.capitalize() or "Other"


def _orphan(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    fact = Fact(run.by_file[findings[0].file])
    store = run.store_of(fact.path)
    edit = Point(
        str(store.index_path), store.target(fact.path), store.pointer_line(fact), True, _section_for(store, fact)
    )
    # In a full index the line either never loads or pushes another out, so it is never safe.
    grown = store.index.file.splice(0, 0, [edit.line]) if store.index else None
    if index_load(grown, workspace.settings.cutoff).cut:
        return _proposal(workspace, findings, [edit], proposal.NORMAL, "the index is full, so make room first")
    # A line made from a damaged, false or secret-bearing fact must be reviewed before it loads.
    is_sound = not fact.note.frontmatter.problem and not fact.note.secrets
    is_sound = is_sound and all(o.state != "false" for o in workspace.verifier.check_text(store.pointer_line(fact)))
    return _proposal(workspace, findings, [edit], proposal.NORMAL, safe=is_sound)


def _dead_target(finding: Finding, run: CheckRun) -> str:
    return next(p.target for p in index.pointers(run.by_file[finding.file]) if p.written == finding.text)


def _relinked(workspace: Workspace, finding: Finding, run: CheckRun) -> MendLink:
    """Returns the edit that points a dead link at the fact that it meant, or else leaves only its words."""
    path, wiki = Path(finding.file), markdown.WIKI_LINK.fullmatch(finding.text)
    meant = links.fact_meant(workspace.project, run.store_of(path), wiki[1] if wiki else _dead_target(finding, run))
    target = Path(os.path.relpath(meant.path, path.parent)).as_posix() if meant and meant.path != path else ""
    return MendLink(finding.file, finding.text, target)


def _dangling_link(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    fact, edit = _fact(workspace, findings), _relinked(workspace, findings[0], run)
    if fact and shared_fields.is_mirror(fact):
        return _proposal(workspace, findings, [], proposal.LOW, "edit the shared fact, or acknowledge it")
    advice = f"link to {edit.target}" if edit.target else "keep its words without the link"
    return _proposal(workspace, findings, [edit], proposal.WEAK, advice)


def _broken_pointer(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    finding, relink = findings[0], _relinked(workspace, findings[0], run)
    if relink.target and all(p.target != relink.target for p in index.pointers(run.by_file[finding.file])):
        is_same_name = relink.target.casefold() == _dead_target(finding, run).casefold()
        return _proposal(workspace, findings, [relink], proposal.NORMAL, f"link to {relink.target}", safe=is_same_name)
    edit = DropLink(finding.file, _dead_target(finding, run))
    return _proposal(workspace, findings, [edit], proposal.NORMAL, "drop the link")


def _superseded(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    note = run.by_file[findings[0].file]
    planned = edits.archive_edits(workspace.project, note, findings[0].replacement or "")
    return _proposal(workspace, findings, planned, proposal.NORMAL, "archive it")


def _secret(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    note = run.by_file[findings[0].file]
    return _proposal(workspace, findings, [Redact(str(note.path), note.file.digest)], proposal.URGENT)


def fit_index(workspace: Workspace, run: CheckRun) -> Proposal | None:
    """Proposes to shrink the index if it is too long. A dead link that the user has chosen to keep is not dropped."""
    index_file = str(workspace.project.store.index_path)
    dead = set()
    for finding in run.findings:
        if finding.kind == "broken_index" and finding.file == index_file:
            fix = _broken_pointer(workspace, [finding], run)
            is_kept = (queue.get(workspace.db, fix.id) or fix).status in ("rejected", "acknowledged", "deferred")
            if isinstance(fix.edits[0], DropLink) and not is_kept:
                dead.add(_dead_target(finding, run))
    return shrink.fit_proposal(workspace, dead)


def _overflow(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    if plan := fit_index(workspace, run):
        return replace(plan, findings=findings)
    return _proposal(workspace, findings, [], proposal.URGENT - 1, "shorten it")


def _says_one_thing(fact: Fact) -> bool:
    """Tells whether a fact is one sentence and its reasons. Any other sentence, code or table may outlast a date."""
    stated = list(markdown.sentences(fact.statement))
    return len(fact.main_sentences) == len(stated) == 1 and all(b.kind in ("text", "heading") for b in fact.note.blocks)


def _lapsed(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    fact = _fact(workspace, findings)
    if fact and (findings[0].kind != "date_decayed" or _says_one_thing(fact)):
        value = proposal.LOW if findings[0].kind == "unused" else proposal.NORMAL
        planned = edits.archive_edits(workspace.project, fact.note)
        return _proposal(workspace, findings, planned, value, "archive it, or keep it")
    return _proposal(workspace, findings, [], proposal.WEAK, "it needs new wording")


def _without_sentence(workspace: Workspace, finding: Finding) -> list[Edit]:
    """Returns the edit that removes a sentence. A list item with children gets none, since they would be orphaned."""
    note = workspace.project.read_note(Path(finding.file))
    line, *after = note.file.lines[finding.line - 1 :] if note else [""]
    below = next((text for text in after if text.strip()), "")
    is_parent = len(below) - len(below.lstrip()) > len(line) - len(line.lstrip())
    is_removable = finding.text in line and not is_parent
    return [Strike(finding.file, finding.line, digest(line), finding.text)] if is_removable else []


def _conflict(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    """Fixes a duplicate or a contradiction in the note that has the lower precedence."""
    project, finding = workspace.project, findings[0]
    fact = _fact(workspace, findings)
    other = Path(finding.other.file if finding.other else "")
    winner = project.store.by_path.get(other)
    is_duplicate = finding.kind == "duplicate"
    if fact and winner and is_duplicate and not shared_fields.is_mirror(winner):
        sources = sorted([fact, winner], key=lambda source: source.path)
        if merge.are_plain_duplicates(sources):
            merged = merge.merge(workspace, sources, f"{fact.name}: {finding.message}; merge them")
            return replace(merged, kind=finding.kind, findings=findings)
    if fact and (is_duplicate or len(fact.main_sentences) <= 1):
        planned = edits.archive_edits(project, fact.note, winner.name if winner else "")
        value = proposal.NORMAL if is_duplicate else proposal.HIGH
        return _proposal(workspace, findings, planned, value, "archive this one")
    # A rule in the repo is the whole team's, so the user's own files are no reason to take it out.
    is_repeated_in_repo = is_duplicate and other.is_relative_to(project.root)
    is_removable = finding.text not in fact.description if fact else is_repeated_in_repo
    planned = _without_sentence(workspace, finding) if is_removable else []
    advice = "take that sentence out" if planned else "reword one of them, or acknowledge it"
    return _proposal(workspace, findings, planned, proposal.LOW if is_duplicate else proposal.NORMAL, advice)


def _weak_description(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    fact = Fact(run.by_file[findings[0].file])
    planned = edits.description_edits(workspace.project, fact, fact.name, description_for(fact.statement))
    return _proposal(workspace, findings, planned, proposal.LOW, "use its first sentence")


def _for_the_user(workspace: Workspace, findings: list[Finding], run: CheckRun) -> Proposal:
    return _proposal(workspace, findings, [], proposal.LOW, "edit the file, or acknowledge it")


# These fix the store itself, whatever the repo holds.
STORE_FIXERS = {
    "orphaned_memory": _orphan,
    "broken_index": _broken_pointer,
    "dangling_link": _dangling_link,
    "superseded": _superseded,
    "index_overflow": _overflow,
    "secret": _secret,
}
# Findings of other kinds are only reported, since code has no edit to propose for them.
FIXERS = {
    **dict.fromkeys(("rename", "replacement"), _rename),
    "statement": _false_statement,
    "fact": _false_fact,
    "mirror": _false_mirror,
    "evidence_changed": _evidence_changed,
    "weak_cue": _weak_description,
    **dict.fromkeys(("date_decayed", "unused", "lapsed_reason"), _lapsed),
    **dict.fromkeys(("duplicate", "contradiction"), _conflict),
    **dict.fromkeys(("dead_rule", "undocumented"), _for_the_user),
    **STORE_FIXERS,
}
