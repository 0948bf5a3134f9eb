"""For each kind of finding, the proposal that mends it."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.audit import merge, shrink
from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.edits import Edit, Point, Redact, Revise, Strike, Substitute, Unpoint
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import fact, index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.text import digest
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.rules.evidence import refreshed
from dreamcheck.workspace import Workspace


def _proposal(
    workspace: Workspace, findings: list[Finding], planned: list[Edit], value: int, advice: str = "", safe: bool = False
) -> Proposal:
    project, path = workspace.project, Path(findings[0].file)
    is_fact = path in project.store.by_path
    messages = list(dict.fromkeys(finding.message for finding in findings))
    more = f" (and {len(messages) - 1} more)" if len(messages) > 1 else ""
    is_loaded = any(project.is_always_loaded(Path(f.file)) or f.file == str(project.store.index_path) for f in findings)
    # The same reference on two lines of an instruction file is two proposals, told apart by their lines' text.
    note = None if is_fact else project.read_note(path)
    line = note.lines[findings[0].line - 1 : findings[0].line] if note else ""
    return Proposal(
        id=queue.id_for(workspace, *sorted({f.id for f in findings if f.file == str(path)}), line),
        kind=findings[0].kind,
        name=path.stem if is_fact else f"{project.shown(path)}:{findings[0].line}",
        reason=f"{messages[0]}{more}{f'; {advice}' if advice else ''}",
        value=value + 10 if is_loaded and findings[0].is_stale else value,
        edits=planned,
        safe=safe and path.is_relative_to(project.memory_dir),
        findings=findings,
    )


def _fact(workspace: Workspace, findings: list[Finding]) -> Fact | None:
    return workspace.project.store.by_path.get(Path(findings[0].file))


def _rename(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    pairs: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for finding in findings:
        pairs[finding.file, finding.line][finding.text] = new = finding.rewrite or finding.text
        if "#" in finding.text:  # A link's label often repeats its target, without the anchor.
            pairs[finding.file, finding.line][finding.text.partition("#")[0]] = new.partition("#")[0]
    planned: list[Edit] = [
        Substitute(file, line, digest(checked.by_file[file].file.lines[line - 1]), replacements)
        for (file, line), replacements in pairs.items()
    ]
    return _proposal(workspace, findings, planned, proposal.HIGH, safe=all(f.kind == "stale_path" for f in findings))


def _stale(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    """A fact with a false claim in every sentence can go. Anything else needs someone's words."""
    found = _fact(workspace, findings)
    is_all_it_says = found and found.points and all(any(f.text in point for f in findings) for _, point in found.points)
    if found and is_all_it_says and not found.is_preference and not any(f.replacement for f in findings):
        planned = edits.archive_edits(workspace.project, found.note)
        return _proposal(workspace, findings, planned, proposal.NORMAL, "archive the fact, or reword it")
    return _proposal(workspace, findings, [], proposal.WEAK, "it needs new wording")


def _false_mirror(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    """It may be true in other projects, so its words are left alone."""
    found = _fact(workspace, findings)
    planned = edits.archive_edits(workspace.project, found.note) if found else []
    return _proposal(
        workspace, findings, planned, proposal.NORMAL, "this shared fact is false here, so drop its mirror"
    )


def _evidence_changed(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    found = Fact(checked.by_file[findings[0].file])
    evidence = [now for item in found.evidence if (now := refreshed(item, workspace.verifier.view))]
    planned: list[Edit] = [Revise(str(found.path), found.note.file.digest, fact.stamp("user", evidence))]
    return _proposal(
        workspace, findings, planned, proposal.NORMAL, "accept to vouch that the fact still holds, or reword it"
    )


def _orphan(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    found = Fact(checked.by_file[findings[0].file])
    store = checked.store_of(found.path)
    planned: list[Edit] = [Point(str(store.index_path), store.target(found.path), store.pointer_line(found))]
    # A line made from a damaged, false or secret-bearing fact is not one to load unseen.
    is_sound = not found.note.header.problem and not found.note.secrets
    is_sound = is_sound and all(o.state != "false" for o in workspace.verifier.test_text(store.pointer_line(found)))
    return _proposal(workspace, findings, planned, proposal.NORMAL, safe=is_sound)


def _broken_pointer(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    finding = findings[0]
    target = next(p.target for p in index.pointers(checked.by_file[finding.file]) if p.written == finding.text)
    return _proposal(workspace, findings, [Unpoint(finding.file, target)], proposal.NORMAL, "drop its line")


def _secret(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    note = checked.by_file[findings[0].file]
    return _proposal(workspace, findings, [Redact(str(note.path), note.file.digest)], proposal.URGENT)


def _overflow(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    plan = shrink.fit_proposal(workspace)
    return (
        replace(plan, findings=findings)
        if plan
        else _proposal(workspace, findings, [], proposal.URGENT - 1, "shorten it")
    )


def _says_one_thing(found: Fact) -> bool:
    """Reasons fall with what they explain. Any other sentence, and any code or table, may outlast it."""
    stated = list(markdown.sentences(found.statement))
    return len(found.points) == len(stated) == 1 and all(b.kind in ("text", "heading") for b in found.note.blocks)


def _lapsed(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    found = _fact(workspace, findings)
    is_all_it_says = found and (findings[0].kind != "date_decayed" or _says_one_thing(found))
    value = proposal.LOW if findings[0].kind == "unused" else proposal.NORMAL
    if found and is_all_it_says:
        return _proposal(
            workspace, findings, edits.archive_edits(workspace.project, found.note), value, "archive it, or keep it"
        )
    return _proposal(workspace, findings, [], proposal.WEAK, "it needs new wording")


def _without_sentence(workspace: Workspace, finding: Finding) -> list[Edit]:
    """None for an item with others below it, which would fall to the item before."""
    note = workspace.project.read_note(Path(finding.file))
    line, *after = note.file.lines[finding.line - 1 :] if note else [""]
    below = next((text for text in after if text.strip()), "")
    is_parent = len(below) - len(below.lstrip()) > len(line) - len(line.lstrip())
    is_removable = finding.text in line and not is_parent
    return [Strike(finding.file, finding.line, digest(line), finding.text)] if is_removable else []


def _clash(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    """A duplicate or a contradiction, which is found in the lesser of two notes."""
    project, finding, found = workspace.project, findings[0], _fact(workspace, findings)
    other = Path(finding.other.file if finding.other else "")
    winner, is_duplicate = project.store.by_path.get(other), finding.kind == "duplicate"
    if (
        found
        and winner
        and is_duplicate
        and not shared_fields.is_mirror(winner)
        and merge.are_plain_duplicates([found, winner])
    ):
        made = merge.merge(
            workspace, sorted([found, winner], key=lambda f: f.path), f"{found.name}: {finding.message}; merge them"
        )
        return replace(made, kind=finding.kind, findings=findings)
    if found and (is_duplicate or len(found.points) <= 1):
        planned = edits.archive_edits(project, found.note, winner.name if winner else "")
        return _proposal(
            workspace, findings, planned, proposal.NORMAL if is_duplicate else proposal.HIGH, "archive this one"
        )
    # A rule in the repo is the whole team's, so your own files are no reason to take it out.
    is_removable = (
        finding.text not in found.description if found else is_duplicate and other.is_relative_to(project.root)
    )
    planned = _without_sentence(workspace, finding) if is_removable else []
    advice = "take that sentence out" if planned else "reword one of them, or acknowledge it"
    return _proposal(workspace, findings, planned, proposal.LOW if is_duplicate else proposal.NORMAL, advice)


def _weak_cue(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    found = Fact(checked.by_file[findings[0].file])
    planned = edits.description_edits(workspace.project, found, found.name, fact.description_for(found.statement))
    return _proposal(workspace, findings, planned, proposal.LOW, "use its first sentence")


def _for_the_user(workspace: Workspace, findings: list[Finding], checked: CheckRun) -> Proposal:
    return _proposal(workspace, findings, [], proposal.LOW, "edit the file, or acknowledge it")


# Findings of other kinds are reported, and have no edit that code could propose.
STORE_FIXERS = {
    "orphaned_memory": _orphan,
    "broken_index": _broken_pointer,
    "index_overflow": _overflow,
    "secret": _secret,
}
FIXERS = {
    "rename": _rename,
    "stale": _stale,
    "mirror": _false_mirror,
    "evidence_changed": _evidence_changed,
    "weak_cue": _weak_cue,
    **dict.fromkeys(("date_decayed", "unused", "lapsed_reason"), _lapsed),
    **dict.fromkeys(("duplicate", "contradiction"), _clash),
    **dict.fromkeys(("dead_rule", "undocumented"), _for_the_user),
    **STORE_FIXERS,
}
