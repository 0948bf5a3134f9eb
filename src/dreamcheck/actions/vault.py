"""A vault's insights and project memories."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from dreamcheck.actions.opening import opened
from dreamcheck.changes import journal, writer
from dreamcheck.changes.context import Context
from dreamcheck.changes.edits.vault import Rewrite, drafted
from dreamcheck.errors import DreamcheckError, count
from dreamcheck.history import reading
from dreamcheck.redact import redact
from dreamcheck.vault import distilling, layout, ledger, overview, projects, survey
from dreamcheck.vault.layout import Vault
from dreamcheck.vault.overview import Insight, Layers, ProjectMemory
from dreamcheck.vault.projects import Plan, Update
from dreamcheck.vault.survey import Survey, clean

_NOTABLE = 0.8  # A reinforcement is worth raising from here on.


class Insights(Struct, kw_only=True):
    file: str
    notes: int
    distilled: bool = False
    added: int = 0
    reinforced: int = 0
    decayed: int = 0
    pruned: int = 0
    total: int
    insights: list[Insight]
    callouts: list[str]
    due: str | None = None
    change: str | None = None
    notices: list[str]


class Projects(Struct, kw_only=True):
    projects: list[ProjectMemory]
    created: list[str] = []
    updated: list[str] = []
    archived: list[str] = []
    lessons: int = 0
    change: str | None = None
    notices: list[str]


@contextmanager
def _entered(directory: Path) -> Iterator[tuple[Context, Vault]]:
    with opened(directory, "look") as context:
        project = context.project
        root = layout.root_of(project, ledger.known_vaults(context.db))
    if Vault(project, root).memory.resolve().is_relative_to(project.config_dir.resolve()):
        raise DreamcheckError(f"{root}: is no vault, since its .claude folder is the client's own; name one with -C")
    with opened(root, "work") as context:
        yield context, Vault(context.project, root)
        context.notices[:] = map(redact, context.notices)  # They name notes.


def _surveyed(context: Context, vault: Vault, writes: bool) -> tuple[Survey, ledger.Insights]:
    """Also makes the vault known, unless the user only looked at a folder that does not seem to be one."""
    db, root = context.db, vault.root
    record = ledger.load(db, root, ledger.Insights)
    found = survey.take(vault, record.notes)
    is_vault = writes or (root / ".obsidian").is_dir() or any(n.seen.tags or n.seen.type for n in found.notes)
    with db.transaction():
        if is_vault and ledger.load(db, root, ledger.Projects).notes is None:
            ledger.save(db, root, projects.baseline(projects.gather(vault, found.notes, ledger.Projects())))
    return found, record


def _apply(
    context: Context, vault: Vault, edits: list[Rewrite], summary: str, *records: ledger.Insights | ledger.Projects
) -> str | None:
    """The records are saved in the transaction that completes the change. Returns the change's id."""

    def save(change: str) -> None:
        for record in records:
            ledger.save(context.db, vault.root, record, change)

    if not edits:
        save("")
        return None
    return writer.commit(
        context,
        lambda: drafted(context.project, vault.root, edits),
        summary,
        journal.new_id(),
        then=lambda change: save(change.id),
    ).id


def _callouts(found: list[Insight]) -> list[str]:
    return [insight.callout for insight in overview.strongest(found) if insight.callout]


def insights(directory: Path) -> Insights:
    with _entered(directory) as (context, vault):
        found, record = _surveyed(context, vault, writes=False)
        listed = overview.listed_insights(vault, record)
        return Insights(
            file=str(vault.insights),
            notes=len(found.notes),
            total=len(listed),
            insights=listed,
            callouts=_callouts(listed),
            due=survey.why_due(vault, found),
            notices=context.notices,
        )


def distill(directory: Path) -> Insights:
    with _entered(directory) as (context, vault), writer.locked(context):
        found, record = _surveyed(context, vault, writes=True)
        done = distilling.distill(vault, found, record)
        added, reinforced, decayed, pruned = map(len, (done.added, done.reinforced, done.decayed, done.pruned))
        summary = f"insights: {added} new, {reinforced} reinforced, {decayed} decayed, {pruned} pruned"
        change = _apply(context, vault, done.edits, summary, done.record)
        listed = overview.listed_insights(vault, done.record)
        news = [i for i in listed if i.key in done.added or (i.key in done.reinforced and i.confidence >= _NOTABLE)]
        return Insights(
            file=str(vault.insights),
            notes=len(found.notes),
            distilled=True,
            added=added,
            reinforced=reinforced,
            decayed=decayed,
            pruned=pruned,
            total=len(listed),
            insights=listed,
            callouts=_callouts(news),
            change=change,
            notices=context.notices,
        )


def _listed(context: Context, vault: Vault, found: Survey, name: str | None) -> list[ProjectMemory]:
    every = projects.gather(vault, found.notes, ledger.load(context.db, vault.root, ledger.Projects))
    return list(map(overview.described, every if name is None else [projects.find(every, name)]))


def list_projects(directory: Path, name: str | None) -> Projects:
    with _entered(directory) as (context, vault):
        found, _ = _surveyed(context, vault, writes=False)
        return Projects(projects=_listed(context, vault, found, name), notices=context.notices)


def _change_projects(directory: Path, name: str | None, step: Callable[[Context, Vault, Plan], None]) -> Projects:
    with _entered(directory) as (context, vault), writer.locked(context):
        found, record = _surveyed(context, vault, writes=True)
        plan = Plan(vault, found.notes, ledger.load(context.db, vault.root, ledger.Projects))
        step(context, vault, plan)
        edits = plan.edits(record.written)
        names = {
            "created": [project.name for project in plan.made],
            "updated": [p.name for p in plan.changed if p not in plan.made and p not in plan.archived],
            "archived": [project.name for project in plan.archived],
        }
        parts = [f"{verb} {', '.join(some)}" for verb, some in names.items() if some]
        records: list[ledger.Insights | ledger.Projects] = [plan.record]
        if plan.lessons:
            parts.append(count(len(plan.lessons), "lesson"))
            record.written |= {lesson.key: lesson.entry.as_written() for lesson in plan.lessons}
            records.append(record)
        change = _apply(context, vault, edits, f"project memory: {'; '.join(parts)}", *records)
        return Projects(
            projects=_listed(context, vault, found, name),
            created=names["created"],
            updated=names["updated"],
            archived=names["archived"],
            lessons=len(plan.lessons),
            change=change,
            notices=context.notices,
        )


def catch_up(directory: Path) -> Projects:
    """Makes a memory for each project that has been worked on, and archives those that are completed."""

    def step(context: Context, vault: Vault, plan: Plan) -> None:
        reading.catch_up(context.project, context.db)
        plan.catch_up(projects.opened_in_sessions(context.db, vault))

    return _change_projects(directory, None, step)


def update(directory: Path, name: str, given: Update) -> Projects:
    texts = [*given.resolved, *(text for _, text in given.items)]
    if not all(map(clean, texts)):
        raise DreamcheckError("an option has no text to record")
    items = tuple((title, clean(text)) for title, text in given.items)
    cleaned = Update(given.status, items, tuple(map(clean, given.resolved)))

    def step(context: Context, _: Vault, plan: Plan) -> None:
        if any(redact(text) != text for text in texts):
            context.notices.add("a secret was left out")
        plan.update(projects.find(plan.projects, name), cleaned)

    return _change_projects(directory, name, step)


def archive(directory: Path, name: str) -> Projects:
    return _change_projects(directory, name, lambda _, __, plan: plan.archive(projects.find(plan.projects, name)))


def layers(context: Context, transcripts: int) -> Layers | None:
    """For `status`. None outside a vault."""
    known = ledger.known_vaults(context.db)
    vault = Vault(context.project, layout.root_of(context.project, known))
    is_taken_over = vault.memory != context.project.global_dir and vault.insights.is_file()
    return overview.layers(vault, context.db, transcripts) if vault.root in known or is_taken_over else None
