"""A vault's insights, projects and layers of memory.

`vault`: insights and project memories of a markdown vault.
"""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.paths import short_path
from dreamcheck.text import count, one_line
from dreamcheck.vault import api as vault_api
from dreamcheck.vault.api import InsightsResult, ProjectsResult
from dreamcheck.vault.formats import BLOCKERS, CONTEXT, DECISIONS, NEXT
from dreamcheck.vault.projects import Update
from dreamcheck.vault.summary import Layers, ProjectMemory


def _due(screen: Screen, reason: str | None, indent: int = 0) -> None:
    if reason:
        screen.line()
        screen.line(
            (f"Distillation is due: {reason}. Run `dreamcheck vault insights --distill`.", "dim"), indent=indent
        )


def _undo(screen: Screen, change: str | None) -> None:
    if change:
        screen.line((f"`dreamcheck undo {change}` takes this back.", "dim"))


def _show_insights(screen: Screen, result: InsightsResult) -> None:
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


def _show_projects(screen: Screen, result: ProjectsResult, in_full: bool, wrote: bool) -> None:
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


def show_layers(screen: Screen, found: Layers) -> None:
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


@click.group(invoke_without_command=True)
@options.shared
@click.pass_context
def vault(context: click.Context) -> None:
    """Keep insights and project memories for a markdown vault."""
    if context.invoked_subcommand is None:
        context.invoke(insights)


@vault.command()
@click.option("--distill", is_flag=True, help="First bring them up to date with the notes.")
@options.in_project
def insights(distill: bool) -> None:
    """Show the patterns in the vault's tags, folders and types."""

    with working("Reading notes"):
        result = (vault_api.distill if distill else vault_api.insights)(options.directory())
    options.show(result, lambda screen: _show_insights(screen, result), result.notices)


@vault.group(invoke_without_command=True)
@options.shared
@click.pass_context
def projects(context: click.Context) -> None:
    """Keep one memory for each project note. Alone, lists them."""
    if context.invoked_subcommand is None:
        context.invoke(list_projects, name=None)


def _show(action: Callable[[], "ProjectsResult"], name: str | None, writes: bool = True) -> None:

    with working("Reading notes"):
        result = action()
    options.show(result, lambda screen: _show_projects(screen, result, name is not None, writes), result.notices)


@projects.command("list")
@click.argument("name", required=False)
@options.shared
def list_projects(name: str | None) -> None:
    """List the projects, or show all that is remembered of one."""

    _show(lambda: vault_api.list_projects(options.directory(), name), name, writes=False)


@projects.command()
@click.argument("name", required=False)
@click.option(
    "--status", type=click.Choice(["active", "on-hold", "blocked", "completed"]), help="Completed archives it."
)
@click.option("--decision", multiple=True, metavar="TEXT", help="Record a decision.")
@click.option("--blocker", multiple=True, metavar="TEXT", help="Record a blocker.")
@click.option("--next", multiple=True, metavar="TEXT", help="Record a next action.")
@click.option("--context", multiple=True, metavar="TEXT", help="Record background.")
@click.option("--resolve", multiple=True, metavar="TEXT", help="Remove the blocker or next action with these words.")
@options.shared
def update(name: str | None, status: str | None, resolve: tuple[str, ...], **texts: tuple[str, ...]) -> None:
    """Record something about a project. Each TEXT option may be repeated.

    With no NAME, makes a memory for each project that has been worked on, and archives the completed ones.
    """

    titles = {"decision": DECISIONS, "blocker": BLOCKERS, "next": NEXT, "context": CONTEXT}
    given = Update(status, tuple((title, text) for key, title in titles.items() for text in texts[key]), resolve)
    if name is None and any(given):
        raise click.UsageError("Name the project that this is about.")
    folder = options.directory()
    _show(lambda: vault_api.catch_up(folder) if name is None else vault_api.update(folder, name, given), name)


@projects.command()
@click.argument("name")
@options.shared
def archive(name: str) -> None:
    """Archive a project's memory, and make lessons of it."""

    _show(lambda: vault_api.archive(options.directory(), name), name)
