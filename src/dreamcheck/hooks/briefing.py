"""Works out, ahead of time, everything that a hook may need to tell an agent."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dreamcheck import clock, config, paths
from dreamcheck.audit.findings import CheckScope, CurrentFindings, current_findings
from dreamcheck.changes import marker
from dreamcheck.changes.opening import Mode, open_workspace
from dreamcheck.changes.proposal import CONFLICT
from dreamcheck.clients import registry
from dreamcheck.clients.claude.loading import PROJECT_PATHS
from dreamcheck.db import database, shared_queries
from dreamcheck.hooks import cache
from dreamcheck.notes import index, markdown, shared_fields
from dreamcheck.notes.fact import Fact
from dreamcheck.notes.store import MARKER
from dreamcheck.project import Project
from dreamcheck.text import clipped, count, digest, printable_line
from dreamcheck.textfile import TextFile
from dreamcheck.verify.engine import CheckRun
from dreamcheck.verify.findings import Finding
from dreamcheck.verify.tally import Tally, tallies
from dreamcheck.workspace import Workspace

_MAX_LINE_CHARS = 320  # Of a fact or a message, so that two fit into one tool call's budget.
_MAX_QUICK_FACTS = 50  # With more facts than this, what is always loaded is checked and delivered first.
_MIN_SYMPTOM_CHARS = 12  # A shorter code span, such as `not found`, would turn up in any error.


class CachedFact(NamedTuple):
    """A fact that a hook may show, with what makes it relevant."""

    file: str
    text: str
    quotes: list[tuple[str, str, str]]  # A file, its encoding, and lines of it that the fact cites.
    symptoms: list[str]  # Texts that may turn up in an error.
    searchable: str  # What a prompt can find it by. It is empty if the agent has the fact from the start.


class Briefing(NamedTuple):
    """The content of one cache file."""

    meta: dict[str, Any]
    warnings: list[tuple[str, str, bool]]  # A note, what to say of it, and whether it is always loaded.
    facts: list[CachedFact]
    watched: dict[str, list[Path]]  # By group, the paths whose change outdates it. A partial briefing has no groups.


def briefings(directory: Path) -> Iterator[Briefing]:
    """Yields the project's briefing. For a large store, a partial one comes first."""
    with open_workspace(directory, Mode.READ) as workspace:
        project = workspace.project
        own = [item.note.path for item in project.instructions if item.owner == "project"]
        loaded = [path for path in own if path.is_relative_to(project.root) and path.suffix == ".md"]
        store = [project.memory_dir, project.memory_dir / index.NAME] if project.memory_enabled else []
        if store and len(list(project.memory_dir.glob("*.md"))) > _MAX_QUICK_FACTS:
            yield _briefing(workspace, CheckScope([*loaded, project.memory_dir / index.NAME], depth="notes"))
        yield _briefing(workspace, CheckScope([*loaded, *store], depth="stores"))


def warnings_for(cwd: str, file: str) -> list[str]:
    """Checks one fact now, and returns its warnings. A file that is not in a store has none."""
    with open_workspace(cwd, Mode.READ) as workspace:
        project = workspace.project
        for folder in (project.memory_dir, *registry.subagent_stores(project.root)):
            if Path(file).is_relative_to(folder.resolve()):
                scope = CheckScope([folder / Path(file).relative_to(folder.resolve())], depth="notes")
                return [text for _, text in _warnings(project, current_findings(workspace, scope))]
    return []


def _briefing(workspace: Workspace, scope: CheckScope) -> Briefing:
    from dreamcheck.history import ingest  # A hook that checks one fact must not wait for these to load.
    from dreamcheck.search import index as search_index

    project = workspace.project
    meta: dict[str, Any] = {
        "root": str(project.main_root),
        "memory_dir": str(project.memory_dir),
        "database": str(database.location()),
        "search": str(search_index.location()) if ingest.is_enabled(project) else None,
        "pull_reminder": None,
        "hooks": msgspec.to_builtins(project.settings.hooks),
    }
    # This is read first, so that a decision during the check outdates it.
    meta["acknowledged"] = cache.query_state(meta, shared_queries.judgments)
    current = current_findings(workspace, scope)
    loaded = {str(item.note.path) for item in project.instructions} | {str(project.memory_dir / index.NAME)}
    warnings = [(os.path.realpath(file), text, file in loaded) for file, text in _warnings(project, current)]
    if scope.depth == "notes":
        return Briefing(meta, warnings, [], {})
    meta["pull_reminder"] = _pull_reminder(workspace)
    # Hiding a finding does not make its statement true, so that is still not shown.
    stale = tallies(current.run.notes, [f for f in current.run.findings if not _may_hold_elsewhere(project, f)])
    facts = [_without_false(fact, stale.get(fact.path)) for fact in project.store.facts if project.memory_enabled]
    in_context = _loaded_text(project) if facts else ""
    watched = {"notes": _watched_notes(project, current.run), "findings": _watched_code(workspace, current.run)}
    return Briefing(meta, warnings, [_cached_fact(workspace, fact, in_context) for fact in facts if fact], watched)


def _without_false(fact: Fact, statements: Tally | None) -> Fact | None:
    """Returns a fact with only its other statements, or None if what is left merely explains the false ones."""
    if statements is None:
        return fact
    if fact.main_sentences and set(fact.main_sentences) <= {(s.line, s.joined) for s in statements.false}:
        return None
    front = fact.note.lines[: fact.note.frontmatter.end]
    lead = f"({count(len(statements.false), 'false statement')} left out)"
    lines = [*front, lead, *(statement.joined for statement in statements.others)]
    return Fact.from_file(fact.path, TextFile("\n".join(lines))) if statements.others else None


def _line(text: str) -> str:
    return clipped(printable_line(text), _MAX_LINE_CHARS)


def _may_hold_elsewhere(project: Project, finding: Finding) -> bool:
    """Tells whether the finding is in a store that other projects share, so that the fact may be true of them."""
    return project.shares_store and Path(finding.file).is_relative_to(project.memory_dir)


def _warnings(project: Project, current: CurrentFindings) -> Iterator[tuple[str, str]]:
    """Yields the file and the warning for each finding that is worth interrupting an agent for."""
    findings = sorted(current.reported, key=lambda finding: (finding.branch_only, not finding.replacement))
    uncounted = tallies(current.run.notes, current.run.findings)
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in findings:  # A fact's description, evidence and text often make the same claim.
        if not _may_hold_elsewhere(project, finding):
            distinct.setdefault((finding.file, finding.message), finding)
    for (file, message), finding in distinct.items():
        lead = f"dreamcheck: {project.display_path(file)}:{finding.line}"
        if finding.is_stale:
            statements = uncounted.pop(Path(file), None)  # The first warning tells how much of the note is left.
            extent = f" In that note, {statements}." if statements and statements.others else ""
            # A model's reason need not name what it is about.
            said = f' "{_line(finding.statement)}":' if finding.checked_by == "model" else ""
            yield file, f"{lead} is out of date.{said} {_line(message)}.{extent}"
        elif finding.kind == "evidence_changed":
            yield file, f"{lead} may be out of date: {_line(message)}"
        elif finding.kind == "index_overflow":
            yield file, f"{lead}: {_line(message)}."


def _loaded_text(project: Project) -> str:
    """Returns, on one line, the text that every session starts with."""
    file, cut = project.store.loaded_index, project.index_load.cut
    lines = file.text.split("\n")[: cut[0] - 1 if cut else None] if file else []
    return " ".join(" ".join([*lines, *(item.note.body for item in project.instructions)]).split())


def _cached_fact(workspace: Workspace, fact: Fact, loaded_text: str) -> CachedFact:
    body = fact.note.body
    quotes = []
    for item in fact.evidence:
        if item.kind == "file":
            encoding = TextFile.decode(workspace.verifier.view.tree.read(item.path) or b"").encoding
            quotes.append((os.path.realpath(workspace.project.root / item.path), encoding, item.quote))
    spans = [" ".join(span[2].split()) for span in markdown.CODE_SPAN.finditer(body)]
    errors = [item.quote for item in fact.evidence if item.kind == "error"]
    symptoms = [text for text in [*(span for span in spans if " " in span), *errors] if len(text) >= _MIN_SYMPTOM_CHARS]
    is_loaded = fact.get("state") == "integrated" or " ".join(body.split()).rstrip(".") in loaded_text
    searchable = "" if is_loaded else f"{fact.name}\n{fact.description}\n{body}"
    return CachedFact(str(fact.path), f'"{_line(body)}" ({fact.path})', quotes, symptoms, searchable)


def _watched_notes(project: Project, run: CheckRun) -> list[Path]:
    """Returns the notes and settings, and the stores' folders, whose own time changes when a file comes or goes."""
    notes = [*(note.path for note in run.notes), *project.store.unread]
    folders = [project.memory_dir, *(path.parent for path in notes if path.is_relative_to(project.memory_dir))]
    shared = [project.global_dir, project.memory_dir / MARKER, *(note.path for note in project.global_store.notes)]
    settings = [paths.settings_file(), project.root / config.REPO_FILE, *(layer.path for layer in project.layers)]
    return list(dict.fromkeys([*folders, *notes, *settings, *shared]))


def _watched_code(workspace: Workspace, run: CheckRun) -> list[Path]:
    """Returns the files besides the notes that the findings depend on."""
    project, view = workspace.project, workspace.verifier.view
    names = {paths.BASELINE_FILE, *(path for outcome in run.claims for path in outcome.found_in)}
    names |= {item.path for fact in project.store.facts for item in fact.evidence if item.kind == "file"}
    if run.claims:
        names |= view.tree.files_read | view.tree.maybe_edited
    if any(map(shared_fields.stacks, project.global_store.facts)):
        names |= {".", *view.manifests.contents}
    could_load = [folder / name for folder in project.place.folders for name in PROJECT_PATHS]
    heads = project.checkout.head_files() if project.checkout else []
    return [*heads, *could_load, *(project.root / name for name in names)]


def _pull_reminder(workspace: Workspace) -> dict[str, Any]:
    """Returns the line on the shared facts that a pull would bring. It is empty for a project that keeps no memory."""
    from dreamcheck.fleet.mirrors import MirrorPlanner

    project = workspace.project
    is_used = project.memory_enabled and (project.store.facts or project.store.index)
    behind = [pull for pull in MirrorPlanner(workspace).pulls if pull.kind != CONFLICT] if is_used else []
    missing = count(len(behind), "shared fact")
    line = f"dreamcheck: this project's memory is {missing} behind; `dreamcheck pull` or a dream catches up."
    until = behind and clock.parse(marker.read(project).beacon_snooze_until)
    return {"line": line if behind else "", "state": digest(until, *(pull.id for pull in behind)), "after": until or 0}
