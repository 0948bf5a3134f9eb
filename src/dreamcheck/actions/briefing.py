"""Everything that a hook may need to tell an agent, worked out ahead of the moment."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dreamcheck import clock, config
from dreamcheck.actions.opening import opened
from dreamcheck.agents import note_files
from dreamcheck.agents.project import Project
from dreamcheck.changes.context import Context
from dreamcheck.changes.proposal import CONFLICT
from dreamcheck.dream import marker
from dreamcheck.errors import count
from dreamcheck.fleet.mirrors import Standing
from dreamcheck.history import reading
from dreamcheck.notes import index, markdown, sharing
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import MARKER
from dreamcheck.notes.textfile import digest
from dreamcheck.search import excerpts
from dreamcheck.search import index as search_index
from dreamcheck.state import database
from dreamcheck.verify.finding import Finding
from dreamcheck.verify.verifier import Survey, Verifier

_LONGEST = 320  # Characters of a fact or a message, so that two fit into one tool call's budget.
_QUICK_STORE = 50  # With more facts than this, what is always loaded is checked and delivered first.
_SYMPTOM = 12  # A shorter code span would turn up in any error.


class Recallable(NamedTuple):
    file: str
    text: str
    quotes: list[tuple[str, str]]  # A file, and lines of it that the fact cites.
    symptoms: list[str]
    unloaded: str  # What a prompt can find it by. Empty if the agent has it from the start.


class Briefing(NamedTuple):
    about: dict[str, Any]
    problems: list[tuple[str, str, bool]]  # A note, what to say of it, and whether it is always loaded.
    facts: list[Recallable]
    notes: list[Path]  # It holds until one of these changes,
    code: list[Path]  # or one of these.
    is_whole: bool


def _line(text: str) -> str:
    return excerpts.clipped(excerpts.printable_line(text), _LONGEST)


def _warning(project: Project, finding: Finding) -> str | None:
    place = f"{project.shown(finding.file)}:{finding.line}"
    if finding.is_stale:
        return f"dreamcheck: {place} is out of date. {_line(finding.message)}."
    if finding.kind == "evidence_changed":
        return f"dreamcheck: {place} may be out of date: {_line(finding.message)}"
    return f"dreamcheck: {place}: {_line(finding.message)}." if finding.kind == "index_overflow" else None


def _distinct(findings: list[Finding]) -> list[Finding]:
    """A fact's cue, evidence and text often make the same claim."""
    first = {(finding.file, finding.message): finding for finding in reversed(findings)}
    return [finding for finding in findings if first[finding.file, finding.message] is finding]


def problems_of(cwd: str, file: str) -> list[str]:
    """What is wrong with one fact right now. Nothing, for a file that is no fact."""
    with closing(Project(Path(cwd))) as project:
        stores = (project.memory_dir, *note_files.subagent_stores(project.root))
        folder = next((folder for folder in stores if Path(file).is_relative_to(folder.resolve())), None)
        if folder is None or (folder == project.memory_dir and project.shares_store):
            return []
        findings = Verifier(project).survey_files([folder / Path(file).relative_to(folder.resolve())]).findings
        return [text for finding in _distinct(findings) if (text := _warning(project, finding))]


def _unloaded(fact: Fact, loaded: str) -> str:
    if fact.get("state") == "integrated" or " ".join(fact.note.body.split()).rstrip(".") in loaded:
        return ""
    return f"{fact.name}\n{fact.description}\n{fact.note.body}"


def _loaded_text(project: Project) -> str:
    file, cut = project.store.loaded_index, project.index_load.cut
    lines = file.text.split("\n")[: cut[0] - 1 if cut else None] if file else []
    return " ".join(" ".join([*lines, *(item.note.body for item in project.instructions)]).split())


def _recallable(project: Project, fact: Fact, loaded: str) -> Recallable:
    spans = (" ".join(span[2].split()) for span in markdown.CODE_SPAN.finditer(fact.note.body))
    return Recallable(
        str(fact.path),
        f'"{_line(fact.note.body)}" ({fact.path})',
        [(os.path.realpath(project.root / item.path), item.quote) for item in fact.evidence if item.kind == "file"],
        [
            *(s for s in spans if len(s) >= _SYMPTOM and " " in s),
            *(e.quote for e in fact.evidence if e.kind == "error" and len(e.quote) >= _SYMPTOM),
        ],
        _unloaded(fact, loaded),
    )


def _watched_notes(project: Project, survey: Survey) -> list[Path]:
    """A folder's own time changes when a file comes or goes in it."""
    notes = [*(note.path for note in survey.notes), *project.store.unread]
    shared = [project.global_dir, project.memory_dir / MARKER, *(note.path for note in project.global_store.notes)]
    settings = [config.user_file(), project.root / config.REPO_FILE, *(layer.path for layer in project.layers)]
    return list(
        dict.fromkeys(
            [
                project.memory_dir,
                *notes,
                *(path.parent for path in notes if path.is_relative_to(project.memory_dir)),
                *settings,
                *shared,
            ]
        )
    )


def _watched_code(project: Project, verifier: Verifier, survey: Survey) -> list[Path]:
    names = {path for outcome in survey.outcomes for path in outcome.found_in}
    names |= {item.path for fact in project.store.facts for item in fact.evidence if item.kind == "file"}
    if survey.outcomes:
        names |= verifier.world.code.witnesses | verifier.world.tree.touched
    if any(map(sharing.stacks, project.global_store.facts)):
        names |= {".", *verifier.world.manifests.contents}
    could_load = (
        folder / name
        for folder in project.place.folders
        for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules")
    )
    return [
        *(project.checkout.head_files() if project.checkout else ()),
        *could_load,
        *(project.root / name for name in names),
    ]


def _beacon(context: Context) -> dict[str, Any]:
    """Silent for a project that keeps no memory, and about what a pull would not bring."""
    project = context.project
    is_used = project.memory_enabled and (project.store.facts or project.store.index)
    behind = [found for found in Standing(context).pulls if found.kind != CONFLICT] if is_used else []
    missing = count(len(behind), "shared fact")
    line = f"dreamcheck: this project's memory is {missing} behind; `dreamcheck pull` or a dream catches up."
    until = behind and clock.parse(marker.read(project).beacon_snooze_until)
    return {
        "line": line if behind else "",
        "state": digest(until, *(found.id for found in behind)),
        "after": until or 0,
    }


def _briefing(context: Context, survey: Survey, is_whole: bool) -> Briefing:
    project, verifier = context.project, context.verifier
    loaded = {str(item.note.path) for item in project.instructions} | {str(project.memory_dir / index.NAME)}
    # A fact in a store that other projects share may be true of one of them.
    doubted = project.memory_dir if project.shares_store else None
    findings = [f for f in survey.findings if not (doubted and Path(f.file).is_relative_to(doubted))]
    findings.sort(key=lambda finding: (finding.branch_only, not finding.replacement))
    stale = {finding.file for finding in findings if finding.is_stale}
    about = {
        "root": str(project.main_root),
        "memory_dir": str(project.memory_dir),
        "database": str(database.location()),
        "search": str(search_index.location()) if reading.is_enabled(project) else None,
        "beacon": _beacon(context) if is_whole else None,
        "hooks": msgspec.to_builtins(project.settings.hooks),
    }
    facts = [fact for store in survey.stores for fact in store.facts if str(fact.path) not in stale]
    in_context = _loaded_text(project) if facts else ""
    return Briefing(
        about,
        [
            (os.path.realpath(f.file), text, f.file in loaded)
            for f in _distinct(findings)
            if (text := _warning(project, f))
        ],
        [_recallable(project, fact, in_context) for fact in facts],
        _watched_notes(project, survey) if is_whole else [],
        _watched_code(project, verifier, survey) if is_whole else [],
        is_whole,
    )


def briefings(directory: Path) -> Iterator[Briefing]:
    """For a large store a partial one first, and then the whole."""
    with opened(directory, "look") as context:
        project, verifier = context.project, context.verifier
        loaded = [
            i.note
            for i in project.instructions
            if i.owner == "project" and i.note.path.is_relative_to(project.root) and i.note.path.suffix == ".md"
        ]
        if project.memory_enabled and len(list(project.memory_dir.glob("*.md"))) > _QUICK_STORE:
            first = verifier.survey_files([*(note.path for note in loaded), project.memory_dir / index.NAME])
            yield _briefing(context, first, is_whole=False)
        whole = verifier.survey(loaded, [project.store] if project.memory_enabled else [])
        yield _briefing(context, whole, is_whole=True)
