"""The `status` command."""

from pathlib import Path

import click

from dreamcheck.api.status import Checked, NextStep, Status, checked_status, status
from dreamcheck.audit.shrink import PRESSURES
from dreamcheck.audit.summary import Counts
from dreamcheck.cli import options
from dreamcheck.cli.terminal import STATE_STYLES, Screen, gauge, working
from dreamcheck.clients.claude.loading import Cost
from dreamcheck.paths import short_path
from dreamcheck.text import count, first_few
from dreamcheck.vault.summary import VaultLayers
from dreamcheck.verify.findings import KIND_TITLES

_GROUPS = {"user": "your own files", "project": "project files", "index": "auto-mem index"}
_COLUMNS = {"false": "FALSE", "suspect": "SUSPECT", "checked": "CHECKED", "unchecked": "NOT CHECKED"}
_MAX_NOTES, _MAX_PROBLEMS = 5, 3
_NAME_WIDTH = 41
# For each step: what to type or say, and what it does.
_STEPS: dict[NextStep, tuple[str, str]] = {
    "fix": ("dreamcheck fix", "mends what is wrong, and asks before each change"),
    "review": ("dreamcheck review", "goes through the proposals that wait"),
    "judge": ('Say "check my memory" to your agent', "it reads what code cannot prove"),
    "dream": ("dreamcheck dream", "learns from your sessions and commits"),
    "check": ("dreamcheck check", "shows the problems that are left to you"),
    "none": ("Nothing to do", ""),
}


def _show_counts(screen: Screen, name: str, counts: list[Counts], style: str = "") -> None:
    """Prints a row of the table, with the sums of some notes."""
    from rich.cells import set_cell_size

    cells = []
    for state, title in _COLUMNS.items():
        number = sum(getattr(item, state) for item in counts)
        cells.append((f"{number:,}".rjust(len(title) + 2), STATE_STYLES.get(state, "") if number else "dim"))
    screen.line((set_cell_size(name, _NAME_WIDTH - 2), style), *cells, indent=2, wrap=False)


def _show_notes(screen: Screen, checked: Checked, verbose: bool) -> None:
    notes = [note for note in checked.notes if note.counts.statements]
    listed = notes if verbose or len(notes) <= _MAX_NOTES + 1 else notes[:_MAX_NOTES]
    titles = "".join(f"  {title}" for title in _COLUMNS.values())
    legend = "* loads in every session" if any(note.always_loaded for note in listed) else ""
    screen.line((legend.ljust(_NAME_WIDTH - 2) + titles, "dim"), indent=2, wrap=False)
    for note in listed:
        name = short_path(note.name)
        name = name if len(name) <= _NAME_WIDTH - 4 else f"{name[:14]}…{name[19 - _NAME_WIDTH :]}"
        _show_counts(screen, f"{'*' if note.always_loaded else ' '} {name}", [note.counts])
    if rest := [note.counts for note in notes[len(listed) :]]:
        _show_counts(screen, f"  {count(len(rest), 'other note')}", rest, "dim")


def _show_checked(screen: Screen, checked: Checked, verbose: bool) -> None:
    total = checked.total
    screen.line((total.headline if checked.notes else "No memory or instruction file yet.", "bold"), indent=2)
    if total.suspect:
        screen.line(("A suspect deserves a reading; most are true. `check --suspects` lists them.", "dim"), indent=2)
    if total.statements:
        screen.line()
        _show_notes(screen, checked, verbose)
    screen.line()
    problems = [(KIND_TITLES.get(kind, kind), number) for kind, number in total.problems.items()]
    if not verbose and len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS - 1 :] = [("Others", sum(number for _, number in problems[_MAX_PROBLEMS - 1 :]))]
    for row, (title, number) in enumerate(problems):
        screen.row("" if row else "PROBLEMS", f"{title} ({number:,})")


def _show_cost(screen: Screen, result: Status, verbose: bool) -> None:
    cost = Cost(result.always_loaded)
    screen.row("COST", f"≈{cost.total:,} tokens in every session")
    for kind, label in _GROUPS.items():
        if cost.of(kind):
            screen.row("", label.ljust(16), *gauge(cost.of(kind), result.budgets[kind]))
        for item in (item for item in cost.files if verbose and item.kind == kind):
            screen.row("", (f"  ≈{item.tokens:<7,} {short_path(item.path, Path(result.root))}", "dim"))
    if result.index.cut_lines:
        cut = f"{count(result.index.cut_lines, 'line')} of the index, from line {result.index.first_cut_line}"
        screen.row("", (f"⚠ the client cuts {cut}", "red"))


def _show_vault(screen: Screen, layers: VaultLayers) -> None:
    def layer(label: str, text: str) -> None:
        screen.line(label.ljust(16), text, indent=4, hang=16)

    working, projects = layers.working, layers.projects
    screen.heading("VAULT", count(layers.notes, "note"))
    layer("1 session", f"in context · {count(layers.session.transcripts, 'transcript')}")
    size = f"MEMORY.md, {working.lines}/{working.limit} lines" if working.file else "no MEMORY.md"
    topics = ", ".join(Path(path).name for path in working.topic_files)
    layer("2 working", f"{size} · {topics}" if topics else size)
    if working.over_limit:
        screen.line((f"⚠ working memory is over {working.limit} lines; move detail to topic files", "red"), indent=20)
    layer("3 insights", " · ".join(f"{n} in {name}" for name, n in layers.insights.categories.items()) or "none yet")
    for insight in layers.insights.top:
        screen.line((f"{insight.confidence:.2f}  {insight.title}", "dim"), indent=20, hang=6)
    parts = [f"{project.name} ({project.status})" for project in projects.active]
    if projects.archived:
        parts.append(f"{projects.archived} archived")
    layer("4 projects", " · ".join(parts) or "none yet")
    if layers.distillation_due:
        screen.line()
        advice = f"Distillation is due: {layers.distillation_due}. Run `dreamcheck vault insights --distill`."
        screen.line((advice, "dim"), indent=2)


def _show_details(screen: Screen, result: Status) -> None:
    from dreamcheck.cli.recall import index_summary  # It loads search, which JSON output does not need.

    if result.on_demand:
        screen.row("", (f"read on demand only: {', '.join(Path(path).name for path in result.on_demand)}", "dim"))
    screen.row("MEMORY", short_path(result.memory_dir))
    screen.row("", f"{count(result.facts, 'fact')} · {count(result.index.lines, 'index line')}")
    if result.mirrors:
        screen.row("SHARED", f"{result.mirrors} of them mirrored from the global store")
    if result.kin:
        screen.row("CLONES", ", ".join(map(short_path, result.kin)))
    folders = f" in {count(len(result.transcript_dirs), 'folder')}" if len(result.transcript_dirs) > 1 else ""
    screen.row("SESSIONS", f"{count(result.sessions, 'transcript')}{folders}")
    if result.sessions or result.search.turns:
        screen.row("RECALL", index_summary(result.search))
    for client in result.other_clients:
        names = ", ".join(short_path(item.path, Path(result.root)) for item in client.always_loaded) or "nothing"
        tokens = sum(item.tokens for item in client.always_loaded)
        screen.row(client.name.upper(), f"{count(client.sessions, 'transcript')} · loads {names} (≈{tokens})")
    if result.marker:
        at = f" at {result.marker.commit[:7]}" if result.marker.commit else ""
        screen.row("DREAMT", f"{result.marker.timestamp[:10]}{at} · {count(result.commits_since, 'commit')} since")
    else:
        screen.row("DREAMT", f"never · a first dream reads {count(result.commits_since, 'commit')}")
    screen.row("RIGOR", f"{result.rigor} (estimate for the next dream)")
    if result.reverify:
        screen.row("RECHECK", first_few(result.reverify, 3))
    if result.prune_pressure:
        screen.row("PRUNE", PRESSURES[result.prune_pressure], "; you chose to keep them all" if result.kept_all else "")


def _show_status(screen: Screen, result: Status, verbose: bool) -> None:
    facts = f"  {count(result.facts, 'fact')}" if result.facts else "  no facts yet"
    screen.line((result.project, "bold"), facts, ("  " + short_path(result.root), "dim"), wrap=False)
    if result.checked:
        screen.line()
        _show_checked(screen, result.checked, verbose)
    _show_cost(screen, result, verbose)
    if verbose:
        _show_details(screen, result)
    if result.pending:
        screen.row("REVIEW", f"{count(result.pending, 'proposal')} waiting")
    step = result.checked.next_step if result.checked else None
    if result.dream_due and (verbose or step in ("dream", None)):
        screen.row("DREAM", f"A dream is due: {result.dream_due}")
    if result.vault:
        _show_vault(screen, result.vault)
    if step:
        action, effect = _STEPS[step]
        screen.line()
        screen.row("NEXT", (action, "bold cyan"), (f"  {effect}", "dim"))


def _show_statuses(screen: Screen, results: list[Status], verbose: bool) -> None:
    for number, result in enumerate(results):
        if number:
            screen.line()
        _show_status(screen, result, verbose)
    if not results:
        screen.line("No project is known yet. Run `dreamcheck` in one first.")


@click.command("status", cls=options.CliCommand)
@options.verbose
@options.every_project
@options.in_project
def status_command(verbose: bool, everywhere: bool) -> None:
    """Show what is false, what it all costs and what to do next.

    With --all it checks no note, and shows each project's cost and what waits there.
    """
    with working("Checking"):
        results = [status(directory=d) if everywhere else checked_status(d) for d in options.directories(everywhere)]
    notices = [notice for result in results for notice in result.notices]
    as_json = {"projects": results} if everywhere else results[0]
    options.print_result(results, _show_statuses, verbose, as_json=as_json, notices=notices)
