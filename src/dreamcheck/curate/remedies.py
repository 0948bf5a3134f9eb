"""For each kind of finding, the proposal that mends it."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Edit, Point, Redact, Revise, Strike, Substitute, Unpoint
from dreamcheck.changes.proposal import Proposal
from dreamcheck.curate import fitting, merging
from dreamcheck.notes import fact, index, markdown, sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.textfile import digest
from dreamcheck.verify import quotes
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey


def _proposal(
    context: Context,
    findings: list[Finding],
    planned: list[Edit],
    value: int,
    advice: str = "",
    safe: bool = False,
) -> Proposal:
    project, path = context.project, Path(findings[0].file)
    is_fact = path in project.store.by_path
    messages = list(dict.fromkeys(finding.message for finding in findings))
    more = f" (and {len(messages) - 1} more)" if len(messages) > 1 else ""
    is_loaded = any(project.is_always_loaded(Path(f.file)) or f.file == str(project.store.index_path) for f in findings)
    # The same reference on two lines of an instruction file is two proposals, told apart by their lines' text.
    note = None if is_fact else project.read_note(path)
    line = note.lines[findings[0].line - 1 : findings[0].line] if note else ""
    return Proposal(
        id=queue.id_for(context, *sorted({f.id for f in findings if f.file == str(path)}), line),
        kind=findings[0].kind,
        name=path.stem if is_fact else f"{project.shown(path)}:{findings[0].line}",
        reason=f"{messages[0]}{more}{f'; {advice}' if advice else ''}",
        value=value + 10 if is_loaded and findings[0].is_stale else value,
        edits=planned,
        safe=safe and path.is_relative_to(project.memory_dir),
        findings=findings,
    )


def _fact(context: Context, findings: list[Finding]) -> Fact | None:
    return context.project.store.by_path.get(Path(findings[0].file))


def _rename(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    pairs: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for finding in findings:
        pairs[finding.file, finding.line][finding.text] = new = finding.rewrite or finding.text
        if "#" in finding.text:  # A link's label often repeats its target, without the anchor.
            pairs[finding.file, finding.line][finding.text.partition("#")[0]] = new.partition("#")[0]
    planned: list[Edit] = [
        Substitute(file, line, digest(survey.by_file[file].file.lines[line - 1]), replacements)
        for (file, line), replacements in pairs.items()
    ]
    return _proposal(context, findings, planned, proposal.HIGH, safe=all(f.kind == "stale_path" for f in findings))


def _stale(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    """A fact with a false claim in every sentence can go. Anything else needs someone's words."""
    found = _fact(context, findings)
    is_all_it_says = found and found.points and all(any(f.text in point for f in findings) for _, point in found.points)
    if found and is_all_it_says and not found.is_preference and not any(f.replacement for f in findings):
        planned = edits.archiving(context.project, found.note)
        return _proposal(context, findings, planned, proposal.NORMAL, "archive the fact, or reword it")
    return _proposal(context, findings, [], proposal.WEAK, "it needs new wording")


def _false_mirror(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    """It may be true in other projects, so its words are left alone."""
    found = _fact(context, findings)
    planned = edits.archiving(context.project, found.note) if found else []
    return _proposal(context, findings, planned, proposal.NORMAL, "this shared fact is false here, so drop its mirror")


def _evidence_changed(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    found = Fact(survey.by_file[findings[0].file])
    evidence = [now for item in found.evidence if (now := quotes.refreshed(item, context.verifier.world))]
    planned: list[Edit] = [Revise(str(found.path), found.note.file.digest, fact.stamp("user", evidence))]
    return _proposal(
        context, findings, planned, proposal.NORMAL, "accept to vouch that the fact still holds, or reword it"
    )


def _orphan(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    found = Fact(survey.by_file[findings[0].file])
    store = survey.store_of(found.path)
    planned: list[Edit] = [Point(str(store.index_path), store.target(found.path), store.pointer_line(found))]
    # A line made from a damaged, false or secret-bearing fact is not one to load unseen.
    is_sound = not found.note.header.problem and not found.note.secrets
    is_sound = is_sound and all(o.state != "false" for o in context.verifier.test_text(store.pointer_line(found)))
    return _proposal(context, findings, planned, proposal.NORMAL, safe=is_sound)


def _broken_pointer(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    finding = findings[0]
    target = next(p.target for p in index.pointers(survey.by_file[finding.file]) if p.written == finding.text)
    return _proposal(context, findings, [Unpoint(finding.file, target)], proposal.NORMAL, "drop its line")


def _secret(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    note = survey.by_file[findings[0].file]
    return _proposal(context, findings, [Redact(str(note.path), note.file.digest)], proposal.URGENT)


def _overflow(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    plan = fitting.propose(context)
    return (
        replace(plan, findings=findings)
        if plan
        else _proposal(context, findings, [], proposal.URGENT - 1, "shorten it")
    )


def _says_one_thing(found: Fact) -> bool:
    """Reasons fall with what they explain. Any other sentence, and any code or table, may outlast it."""
    stated = list(markdown.sentences(found.statement))
    return len(found.points) == len(stated) == 1 and all(b.kind in ("text", "heading") for b in found.note.blocks)


def _lapsed(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    found = _fact(context, findings)
    is_all_it_says = found and (findings[0].kind != "date_decayed" or _says_one_thing(found))
    value = proposal.LOW if findings[0].kind == "unused" else proposal.NORMAL
    if found and is_all_it_says:
        return _proposal(
            context, findings, edits.archiving(context.project, found.note), value, "archive it, or keep it"
        )
    return _proposal(context, findings, [], proposal.WEAK, "it needs new wording")


def _without_sentence(context: Context, finding: Finding) -> list[Edit]:
    """None for an item with others below it, which would fall to the item before."""
    note = context.project.read_note(Path(finding.file))
    line, *after = note.file.lines[finding.line - 1 :] if note else [""]
    below = next((text for text in after if text.strip()), "")
    is_parent = len(below) - len(below.lstrip()) > len(line) - len(line.lstrip())
    is_removable = finding.text in line and not is_parent
    return [Strike(finding.file, finding.line, digest(line), finding.text)] if is_removable else []


def _clash(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    """A duplicate or a contradiction, which is found in the lesser of two notes."""
    project, finding, found = context.project, findings[0], _fact(context, findings)
    other = Path(finding.other.file if finding.other else "")
    winner, is_duplicate = project.store.by_path.get(other), finding.kind == "duplicate"
    if (
        found
        and winner
        and is_duplicate
        and not sharing.is_mirror(winner)
        and merging.are_plain_duplicates([found, winner])
    ):
        made = merging.merge(
            context, sorted([found, winner], key=lambda f: f.path), f"{found.name}: {finding.message}; merge them"
        )
        return replace(made, kind=finding.kind, findings=findings)
    if found and (is_duplicate or len(found.points) <= 1):
        planned = edits.archiving(project, found.note, winner.name if winner else "")
        return _proposal(
            context, findings, planned, proposal.NORMAL if is_duplicate else proposal.HIGH, "archive this one"
        )
    # A rule in the repo is the whole team's, so your own files are no reason to take it out.
    is_removable = (
        finding.text not in found.description if found else is_duplicate and other.is_relative_to(project.root)
    )
    planned = _without_sentence(context, finding) if is_removable else []
    advice = "take that sentence out" if planned else "reword one of them, or acknowledge it"
    return _proposal(context, findings, planned, proposal.LOW if is_duplicate else proposal.NORMAL, advice)


def _weak_cue(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    found = Fact(survey.by_file[findings[0].file])
    planned = edits.new_cue(context.project, found, found.name, fact.cue_for(found.statement))
    return _proposal(context, findings, planned, proposal.LOW, "use its first sentence")


def _for_the_user(context: Context, findings: list[Finding], survey: Survey) -> Proposal:
    return _proposal(context, findings, [], proposal.LOW, "edit the file, or acknowledge it")


# Findings of other kinds are reported, and have no edit that code could propose.
STORE_WAYS = {
    "orphaned_memory": _orphan,
    "broken_index": _broken_pointer,
    "index_overflow": _overflow,
    "secret": _secret,
}
WAYS = {
    "rename": _rename,
    "stale": _stale,
    "mirror": _false_mirror,
    "evidence_changed": _evidence_changed,
    "weak_cue": _weak_cue,
    **dict.fromkeys(("date_decayed", "unused", "lapsed_reason"), _lapsed),
    **dict.fromkeys(("duplicate", "contradiction"), _clash),
    **dict.fromkeys(("dead_rule", "undocumented"), _for_the_user),
    **STORE_WAYS,
}
