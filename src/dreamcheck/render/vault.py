"""A vault's insights, projects and layers of memory."""

from itertools import groupby
from pathlib import Path

from dreamcheck.actions.vault import Insights, Projects
from dreamcheck.errors import count
from dreamcheck.render.screen import Screen, one_line, short_path
from dreamcheck.vault.overview import Layers, ProjectMemory


def _due(screen: Screen, reason: str | None, indent: int = 0) -> None:
    if reason:
        screen.line()
        screen.line(
            (f"Distillation is due: {reason}. Run `dreamcheck vault insights --distill`.", "dim"), indent=indent
        )


def _undo(screen: Screen, change: str | None) -> None:
    if change:
        screen.line((f"`dreamcheck undo {change}` takes this back.", "dim"))


def insights(screen: Screen, result: Insights) -> None:
    if result.distilled:
        screen.line(
            ("Distilled insights: ", "green"),
            f"{result.added} new, {result.reinforced} reinforced, {result.decayed} decayed, {result.pruned} pruned."
            f" Total: {result.total}",
        )
        _undo(screen, result.change)
    elif result.insights:
        screen.line((count(result.total, "insight"), "bold"), (f"  {short_path(result.file)}", "dim"), wrap=False)
    if not result.insights:
        hint = "A pattern takes three notes." if result.distilled else "`--distill` looks for them."
        screen.line(f"No insights from {count(result.notes, 'note')}. {'' if result.due else hint}")
    for category, some in groupby(() if result.distilled else result.insights, lambda insight: insight.category):
        screen.heading(category)
        for insight in some:
            screen.line(
                (f"{insight.confidence:.2f}  ", "green" if insight.callout else "dim"),
                insight.title,
                (f"   observed {count(insight.observations, 'time')}, last on {insight.last_seen}", "dim"),
                indent=4,
                hang=6,
            )
            if insight.observation:
                screen.line(one_line(insight.observation, 400), indent=10)
    for callout in result.callouts:
        screen.line()
        screen.line(("> Pattern noticed:", "cyan"), callout.partition(":**")[2], hang=2)
    _due(screen, result.due)


def _summary(project: ProjectMemory) -> str:
    if project.file is None:
        return "no memory"
    sizes = (("decision", project.decisions), ("blocker", project.blockers), ("next action", project.next_actions))
    parts = [count(len(items), noun) for noun, items in sizes if items]
    return " · ".join([f"updated {project.updated}", *parts] if project.updated else parts)


def _in_full(screen: Screen, project: ProjectMemory) -> None:
    for label, items in (
        ("NOTE", [project.source or "not found"]),
        ("MEMORY", [short_path(path) for path in dict.fromkeys((project.file, project.archived_as)) if path]),
        ("DECIDED", project.decisions),
        ("BLOCKERS", project.blockers),
        ("NEXT", project.next_actions),
        ("CONTEXT", project.context),
    ):
        for n, item in enumerate(items):
            screen.row("" if n else label, item)


def projects(screen: Screen, result: Projects, in_full: bool, wrote: bool) -> None:
    for verb, names in (("Created", result.created), ("Updated", result.updated), ("Archived", result.archived)):
        if names:
            lessons = f", with {count(result.lessons, 'lesson')}" if verb == "Archived" else ""
            screen.line((f"{verb} ", "green"), f"the memory of {', '.join(names)}{lessons}.")
    _undo(screen, result.change)
    if not result.projects:
        screen.line("No projects. A project is a note with `type: project` in its header.")
        return
    if wrote:
        screen.line("" if result.change else "Nothing to change.\n")
    width = min(40, max(len(project.name) for project in result.projects))
    for project in result.projects:
        screen.line((project.name.ljust(width), "bold"), f"  {project.status:<10} ", (_summary(project), "dim"))
        if in_full:
            _in_full(screen, project)
    if any(project.file is None and project.status != "completed" for project in result.projects):
        screen.line()
        hint = "`dreamcheck vault projects update` makes a memory once its note is worked on, or at once with a NAME."
        screen.line((hint, "dim"))


def layers(screen: Screen, found: Layers) -> None:
    def layer(label: str, text: str) -> None:
        screen.line(label.ljust(16), text, indent=4, hang=16)

    working, kept = found.working, found.projects
    screen.heading("VAULT", count(found.notes, "note"))
    layer("1 session", f"in context · {count(found.session.transcripts, 'transcript')}")
    size = f"MEMORY.md, {working.lines}/{working.limit} lines" if working.file else "no MEMORY.md"
    topics = ", ".join(Path(path).name for path in working.topic_files)
    layer("2 working", f"{size} · {topics}" if topics else size)
    if working.over_limit:
        screen.line((f"⚠ working memory is over {working.limit} lines; move detail to topic files", "red"), indent=20)
    layer("3 insights", " · ".join(f"{n} in {name}" for name, n in found.insights.categories.items()) or "none yet")
    for insight in found.insights.top:
        screen.line((f"{insight.confidence:.2f}  {insight.title}", "dim"), indent=20, hang=6)
    parts = [f"{project.name} ({project.status})" for project in kept.active]
    if kept.archived:
        parts.append(f"{kept.archived} archived")
    layer("4 projects", " · ".join(parts) or "none yet")
    _due(screen, found.distillation_due, indent=2)
