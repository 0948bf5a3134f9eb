"""Proposals that mend findings."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from dreamcheck.changes import edits, proposal, queue
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits import Edit, Point, Redact, Revise, Shelve, Substitute, Unpoint
from dreamcheck.changes.proposal import Proposal
from dreamcheck.notes import fact, index, sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import Store
from dreamcheck.notes.textfile import digest
from dreamcheck.verify import quotes
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey

_SHELF = "more-memories.md"


def propose(context: Context, survey: Survey) -> Iterator[Proposal]:
    """One proposal for each fact and way to mend it, and one for each line of any other note."""
    groups: dict[tuple[str, str, int | str], list[Finding]] = defaultdict(list)
    owners = _pointer_owners(context)
    for finding in survey.findings:
        if finding.branch_only:
            continue
        way = "rename" if finding.rewrite else "stale" if finding.is_stale else finding.kind
        is_fact = Path(finding.file) in context.project.store.by_path
        if finding.is_stale and _is_mirror(context, owners.get((finding.file, finding.line), finding.file)):
            way = "mirror"
        if way in ("orphaned_memory", "index_overflow") and not _can_mend(
            context, survey.store_of(Path(finding.file)), way
        ):
            continue
        if finding.is_stale and (owner := owners.get((finding.file, finding.line))):
            groups[way, owner, 0].append(finding)
        else:
            part = finding.text if way == "broken_index" else 0 if is_fact or way == "secret" else finding.line
            groups[way, finding.file, part].append(finding)
    for (way, file, _), findings in groups.items():
        # A fact's own findings go before those on its index line.
        findings.sort(key=lambda finding: finding.file != file)
        if way in _WAYS and (way in _STORE_WAYS or not _is_shared(context, Path(file))):
            yield _WAYS[way](context, findings, survey)


def _can_mend(context: Context, store: Store, way: str) -> bool:
    """A subagent's store lies in the repo, where no file is ever created."""
    return store.folder == context.project.memory_dir or (way == "orphaned_memory" and store.index is not None)


def _is_shared(context: Context, path: Path) -> bool:
    """Whether a fact may be about another repo, so that this one proves nothing against it."""
    return path.is_relative_to(context.project.memory_dir) and context.project.shares_store


def _is_mirror(context: Context, file: str) -> bool:
    found = context.project.store.by_path.get(Path(file))
    return found is not None and sharing.is_mirror(found)


def _pointer_owners(context: Context) -> dict[tuple[str, int], str]:
    """A cue repeats its fact's words, so the two are mended together."""
    store = context.project.store
    pointers = index.pointers(store.index) if store.index else []
    return {
        (str(store.index_path), p.line): str(path)
        for p in pointers
        if (path := store.folder / p.target) in store.by_path
    }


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
        value=value + 10 * (is_loaded and findings[0].is_stale),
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
    """Loses nothing: lines move behind a link. Preferences work only from the index, so they go last."""
    cutoff, listing = context.settings.cutoff, survey.by_file[findings[0].file]
    store = survey.store_of(listing.path)
    listed = [
        (p, found) for p in index.pointers(listing) if (found := store.by_path.get(listing.path.parent / p.target))
    ]
    # A tenth is left free, or the client's next line would be cut again.
    lines, units = len(listing.lines) - 0.9 * cutoff.lines, len(listing.file.raw) - 0.9 * cutoff.units
    moved: list[str] = []
    for pointer, _ in sorted(listed, key=lambda item: item[1].is_preference):
        if lines > 0 or units > 0 or len(moved) < 3:  # Fewer than three links would not be read as an index.
            moved.append(pointer.target)
            lines, units = lines - 1, units - len(listing.lines[pointer.line - 1])
    planned: list[Edit] = [Shelve(findings[0].file, tuple(moved), _SHELF)] if len(moved) >= 3 else []
    advice = f"move {len(moved)} older lines to {_SHELF}, which the index links to" if planned else "shorten it"
    return _proposal(context, findings, planned, proposal.URGENT - 1, advice)


# Findings of other kinds are reported, and have no edit that code could propose.
_STORE_WAYS = {
    "orphaned_memory": _orphan,
    "broken_index": _broken_pointer,
    "index_overflow": _overflow,
    "secret": _secret,
}
_WAYS = {
    "rename": _rename,
    "stale": _stale,
    "mirror": _false_mirror,
    "evidence_changed": _evidence_changed,
    **_STORE_WAYS,
}


class Offered(NamedTuple):
    current: list[Proposal]
    new: list[Proposal]


def offer(context: Context, survey: Survey, cycle: str) -> Offered:
    current = [replace(found, cycle=cycle) for found in propose(context, survey)]
    with context.db.transaction():
        return Offered(current, [found for found in current if queue.offer(context.db, found)])


def survey_all(context: Context) -> Survey:
    """Of the whole project, and of any other note that a waiting repair is for."""
    waiting = queue.with_status(context.db, *proposal.OPEN)
    return context.verifier.survey_project(also={Path(finding.file) for found in waiting for finding in found.findings})


def reconcile(context: Context, survey: Survey, cycle: str) -> list[Proposal]:
    """Makes the queue agree with `survey_all`. Returns the proposals that are new."""
    with context.db.transaction():
        current, new = offer(context, survey, cycle)
        ids = {found.id for found in current}
        for waiting in queue.with_status(context.db, *proposal.OPEN):
            if waiting.findings and waiting.id not in ids:
                queue.set_status(context.db, waiting, "closed")
    return new
