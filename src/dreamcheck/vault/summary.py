"""Describes what a vault's memory holds, with secrets redacted, for `vault` and `status` to show."""

from collections import Counter

from msgspec import Struct

from dreamcheck.db.database import Database
from dreamcheck.vault import formats, insights, projects, records
from dreamcheck.vault.projects import VaultProject
from dreamcheck.vault.scan import Vault, clean, scan_vault, why_due

_MAX_CALLOUTS = 3


class Insight(Struct):
    key: str | None  # None for an insight that the user wrote.
    category: str
    title: str
    observation: str
    confidence: float
    observations: int
    last_seen: str
    callout: str | None  # None if the confidence is too low to bring the insight up.


class ProjectMemory(Struct):
    name: str
    status: str
    source: str | None
    file: str | None  # None until the note is worked on.
    archived_as: str | None
    updated: str | None
    decisions: list[str]
    blockers: list[str]
    next_actions: list[str]
    context: list[str]


class SessionLayer(Struct):
    transcripts: int


class WorkingLayer(Struct):
    file: str | None
    lines: int
    limit: int
    over_limit: bool
    topic_files: list[str]


class InsightLayer(Struct):
    count: int
    categories: dict[str, int]
    top: list[Insight]


class ProjectLayer(Struct):
    active: list[ProjectMemory]
    archived: int


class VaultLayers(Struct):
    """A vault's four layers of memory: sessions, MEMORY.md, insights and projects."""

    root: str
    notes: int
    session: SessionLayer
    working: WorkingLayer
    insights: InsightLayer
    projects: ProjectLayer
    distillation_due: str | None


def list_insights(vault: Vault, record: records.InsightsRecord) -> list[Insight]:
    """Returns the insights by category, the most confident first."""
    entries = formats.read_insights(vault.read_or_skip(vault.insights))
    keys = {entry.start: key for key, entry in insights.match_entries(entries, record.written, {}).items()}
    listed = []
    for entry in entries:
        if entry.has_invalid_confidence:
            vault.notices.add(f"{vault.insights}:{entry.start + 1}: the confidence must be from 0 to 1; using 0.5")
        confidence = formats.NEW_CONFIDENCE if entry.confidence is None else entry.confidence
        key, title, text = keys.get(entry.start, ""), clean(entry.title), clean(entry.observation or entry.free_text)
        callout = insights.callout(key, text or title) if confidence >= formats.MIN_CALLOUT_CONFIDENCE else None
        evidence = (confidence / 100, entry.observations, entry.last_seen)
        listed.append(Insight(clean(key) or None, clean(entry.category), title, text, *evidence, callout))
    categories = list(dict.fromkeys(insight.category for insight in listed))
    return sorted(listed, key=lambda insight: (categories.index(insight.category), -insight.confidence))


def strongest(listed: list[Insight]) -> list[Insight]:
    """Returns the few insights that are worth bringing up, with at most one for each tag or project."""
    chosen: list[Insight] = []
    covered: set[str] = set()
    for insight in sorted(listed, key=lambda each: (-each.confidence, not (each.key or "").startswith("pair:"))):
        subjects = set((insight.key or "").partition(":")[2].split())
        if insight.callout and covered.isdisjoint(subjects):
            chosen.append(insight)
            covered |= subjects
    return chosen[:_MAX_CALLOUTS]


def describe_project(project: VaultProject) -> ProjectMemory:
    source = project.note.source if project.note else None
    if not (memory := project.latest):
        return ProjectMemory(project.name, project.status, source, None, None, None, [], [], [], [])
    copy = str(project.copies[-1].path) if project.is_archived and project.copies else None
    updated = memory.field("updated") or None
    sections = map(memory.items, (formats.DECISIONS, formats.BLOCKERS, formats.NEXT, formats.CONTEXT))
    return ProjectMemory(project.name, project.status, source, str(memory.path), copy, updated, *sections)


def _working_layer(vault: Vault) -> WorkingLayer:
    path, limit = vault.root / "MEMORY.md", vault.settings.vault.working_lines
    file = vault.read_or_skip(path)
    lines = len(file.lines) if file else 0
    topics = [p for p in sorted(vault.memory.glob("*.md")) if p != vault.insights and not p.name.startswith("project-")]
    return WorkingLayer(str(path) if file else None, lines, limit, lines > limit, list(map(str, topics)))


def describe_layers(vault: Vault, db: Database, transcripts: int) -> VaultLayers:
    record = records.load(db, vault.root, records.InsightsRecord)
    scanned = scan_vault(vault, record.notes)
    listed = list_insights(vault, record)
    all_projects = projects.read_projects(vault, scanned.notes, records.load(db, vault.root, records.ProjectsRecord))
    active = [describe_project(project) for project in all_projects if project.memory and not project.is_archived]
    insight_layer = InsightLayer(len(listed), dict(Counter(insight.category for insight in listed)), strongest(listed))
    project_layer = ProjectLayer(active, archived=sum(project.is_archived for project in all_projects))
    layers = SessionLayer(transcripts), _working_layer(vault), insight_layer, project_layer
    return VaultLayers(str(vault.root), len(scanned.notes), *layers, why_due(vault, scanned))
