"""What a vault's memory holds, redacted, for people and agents to read."""

from collections import Counter

from msgspec import Struct

from dreamcheck.db.database import Database
from dreamcheck.vault import formats, insights, projects, records, scan
from dreamcheck.vault.formats import NEW, SURFACED
from dreamcheck.vault.projects import VaultProject
from dreamcheck.vault.scan import Vault, clean

_TOP = 3


class Insight(Struct):
    key: str | None  # None for one of the user's own.
    category: str
    title: str
    observation: str
    confidence: float
    observations: int
    last_seen: str
    callout: str | None  # None where it is too weak to be surfaced.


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


class Layers(Struct):
    root: str
    notes: int
    session: SessionLayer
    working: WorkingLayer
    insights: InsightLayer
    projects: ProjectLayer
    distillation_due: str | None


def listed_insights(vault: Vault, record: records.Insights) -> list[Insight]:
    """By category, the surest first."""
    entries = formats.entries(vault.read_or_skip(vault.insights))
    keys = {entry.start: key for key, entry in insights.identified(entries, record.written, {}).items()}
    found = []
    for entry in entries:
        key, title, text = keys.get(entry.start), clean(entry.title), clean(entry.observation or entry.free_text)
        if entry.has_odd_confidence:
            vault.notices.add(
                f"{vault.insights}:{entry.start + 1}: the confidence is no number from 0 to 1; it is taken as 0.5"
            )
        confidence = NEW if entry.confidence is None else entry.confidence
        said = text or title
        stop = "" if said[-1:] in ".!?。" else "."
        callout = f"> **Pattern noticed:** {said}{stop} {insights.question(key or '')}"
        found.append(
            Insight(
                key and clean(key),
                clean(entry.category),
                title,
                text,
                confidence / 100,
                entry.observations,
                entry.last_seen,
                callout if confidence >= SURFACED else None,
            )
        )
    order = list(dict.fromkeys(insight.category for insight in found))
    return sorted(found, key=lambda insight: (order.index(insight.category), -insight.confidence))


def strongest(found: list[Insight]) -> list[Insight]:
    """The few that are worth raising, and one for each tag or project, so that they are no flood."""
    chosen: list[Insight] = []
    raised: set[str] = set()
    for insight in sorted(found, key=lambda one: (-one.confidence, not (one.key or "").startswith("pair:"))):
        subjects = set((insight.key or "").partition(":")[2].split())
        if insight.callout and raised.isdisjoint(subjects):
            chosen.append(insight)
            raised |= subjects
    return chosen[:_TOP]


def described(project: VaultProject) -> ProjectMemory:
    latest = project.latest
    titles = (formats.DECISIONS, formats.BLOCKERS, formats.NEXT, formats.CONTEXT)
    return ProjectMemory(
        project.name,
        project.status,
        project.note.source if project.note else None,
        str(latest.path) if latest else None,
        str(project.copies[-1].path) if project.is_archived and project.copies else None,
        latest.field("updated") or None if latest else None,
        *(latest.items(title) if latest else [] for title in titles),
    )


def _working(vault: Vault) -> WorkingLayer:
    path, limit = vault.root / "MEMORY.md", vault.settings.vault.working_lines
    file = vault.read_or_skip(path)
    lines = len(file.lines) if file else 0
    topics = [p for p in sorted(vault.memory.glob("*.md")) if p != vault.insights and not p.name.startswith("project-")]
    return WorkingLayer(str(path) if file else None, lines, limit, lines > limit, list(map(str, topics)))


def layers(vault: Vault, db: Database, transcripts: int) -> Layers:
    record = records.load(db, vault.root, records.Insights)
    notes, found = scan.scan_vault(vault, record.notes), listed_insights(vault, record)
    every = projects.gather(vault, notes.notes, records.load(db, vault.root, records.Projects))
    return Layers(
        str(vault.root),
        len(notes.notes),
        SessionLayer(transcripts),
        _working(vault),
        InsightLayer(len(found), dict(Counter(insight.category for insight in found)), strongest(found)),
        ProjectLayer(
            [described(p) for p in every if p.memory and not p.is_archived], sum(p.is_archived for p in every)
        ),
        scan.why_due(vault, notes),
    )
