"""The `vault` commands, for the insights and project memories of a markdown vault."""

from itertools import groupby

import click

from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.paths import short_path
from dreamcheck.text import count, one_line
from dreamcheck.vault import api as vault_api
from dreamcheck.vault.api import InsightsResult, ProjectsResult
from dreamcheck.vault.formats import BLOCKERS, CONTEXT, DECISIONS, NEXT
from dreamcheck.vault.projects import ProjectUpdate
from dreamcheck.vault.summary import ProjectMemory

_STATUSES = click.Choice(["active", "on-hold", "blocked", "completed"])


def _show_categories(screen: Screen, result: InsightsResult) -> None:
    for category, insights in groupby(result.insights, lambda insight: insight.category):
        screen.heading(category)
        for insight in insights:
            confidence = (f"{insight.confidence:.2f}  ", "green" if insight.callout else "dim")
            seen = f"   observed {count(insight.observations, 'time')}, last on {insight.last_seen}"
            screen.line(confidence, insight.title, (seen, "dim"), indent=4, hang=6)
            if insight.observation:
                screen.line(one_line(insight.observation, 400), indent=10)


def _show_insights(screen: Screen, result: InsightsResult) -> None:
    if result.distilled:
        counts = f"{result.added} new, {result.reinforced} reinforced, {result.decayed} decayed, {result.pruned} pruned"
        screen.line(("Distilled insights: ", "green"), f"{counts}. Total: {result.total}")
        screen.undo_hint(result.change)
    elif result.insights:
        screen.line((count(result.total, "insight"), "bold"), (f"  {short_path(result.file)}", "dim"), wrap=False)
        _show_categories(screen, result)
    if not result.insights:
        hint = "A pattern needs at least three notes." if result.distilled else "`--distill` looks for them."
        screen.line(f"No insights from {count(result.notes, 'note')}. {'' if result.due else hint}")
    for callout in result.callouts:
        screen.line()
        screen.line(("> Pattern noticed:", "cyan"), callout.partition(":**")[2], hang=2)
    if result.due:
        screen.line()
        screen.line((f"Distillation is due: {result.due}. Run `dreamcheck vault insights --distill`.", "dim"))


def _summary(project: ProjectMemory) -> str:
    if project.file is None:
        return "no memory"
    sizes = (("decision", project.decisions), ("blocker", project.blockers), ("next action", project.next_actions))
    parts = [count(len(items), noun) for noun, items in sizes if items]
    return " · ".join([f"updated {project.updated}", *parts] if project.updated else parts)


def _show_details(screen: Screen, project: ProjectMemory) -> None:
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


def _show_project_changes(screen: Screen, result: ProjectsResult, in_full: bool) -> None:
    for verb, names in (("Created", result.created), ("Updated", result.updated), ("Archived", result.archived)):
        if names:
            lessons = f", with {count(result.lessons, 'lesson')}" if verb == "Archived" else ""
            screen.line((f"{verb} ", "green"), f"the memory of {', '.join(names)}{lessons}.")
    screen.undo_hint(result.change)
    if result.projects:
        screen.line("" if result.change else "Nothing to change.\n")
    _show_projects(screen, result, in_full)


def _show_projects(screen: Screen, result: ProjectsResult, in_full: bool) -> None:
    if not result.projects:
        screen.line("No projects. A project is a note with `type: project` in its frontmatter.")
        return
    width = min(40, max(len(project.name) for project in result.projects))
    for project in result.projects:
        screen.line((project.name.ljust(width), "bold"), f"  {project.status:<10} ", (_summary(project), "dim"))
        if in_full:
            _show_details(screen, project)
    if any(project.file is None and project.status != "completed" for project in result.projects):
        screen.line()
        hint = "`dreamcheck vault projects update` creates a memory once its note is edited, or now with a NAME."
        screen.line((hint, "dim"))


@click.group(cls=options.CliGroup)
@click.pass_context
def vault(context: click.Context) -> None:
    """Keep insights and project memories for a markdown vault."""
    if context.invoked_subcommand is None:
        context.invoke(insights)


@vault.command()
@click.option("--distill", is_flag=True, help="First update the insights from the notes.")
@options.in_project
def insights(distill: bool) -> None:
    """Show the patterns in the vault's tags, folders and types."""
    with working("Reading notes"):
        result = (vault_api.distill if distill else vault_api.list_insights)(options.directory())
    options.print_result(result, _show_insights)


@vault.group()
@click.pass_context
def projects(context: click.Context) -> None:
    """Keep one memory for each project note. By default, lists them."""
    if context.invoked_subcommand is None:
        context.invoke(list_projects, name=None)


@projects.command("list")
@click.argument("name", required=False)
def list_projects(name: str | None) -> None:
    """List the projects, or show all that is remembered of one."""
    with working("Reading notes"):
        result = vault_api.list_projects(options.directory(), name)
    options.print_result(result, _show_projects, name is not None)


@projects.command()
@click.argument("name", required=False)
@click.option("--status", type=_STATUSES, help="`completed` also archives it.")
@click.option("--decision", multiple=True, metavar="TEXT", help="Record a decision.")
@click.option("--blocker", multiple=True, metavar="TEXT", help="Record a blocker.")
@click.option("--next", multiple=True, metavar="TEXT", help="Record a next action.")
@click.option("--context", multiple=True, metavar="TEXT", help="Record background information.")
@click.option("--resolve", multiple=True, metavar="TEXT", help="Remove the blocker or next action with these words.")
def update(name: str | None, status: str | None, resolve: tuple[str, ...], **texts: tuple[str, ...]) -> None:
    """Record something about a project. Each TEXT option may be repeated.

    With no NAME, creates a memory for each project that has been worked on, and archives the completed ones.
    """
    titles = {"decision": DECISIONS, "blocker": BLOCKERS, "next": NEXT, "context": CONTEXT}
    additions = tuple((title, text) for key, title in titles.items() for text in texts[key])
    change = ProjectUpdate(status, additions, resolve)
    if name is None and any(change):
        raise click.UsageError("These options need the NAME of a project.")
    with working("Reading notes"):
        if name is None:
            result = vault_api.update_all_projects(options.directory())
        else:
            result = vault_api.update_project(options.directory(), name, change)
    options.print_result(result, _show_project_changes, name is not None)


@projects.command()
@click.argument("name")
def archive(name: str) -> None:
    """Archive a project's memory, and keep its lessons."""
    with working("Reading notes"):
        result = vault_api.archive_project(options.directory(), name)
    options.print_result(result, _show_project_changes, True)
