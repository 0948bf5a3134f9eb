"""The `status` command."""

from pathlib import Path

import click

from dreamcheck.api.status import Status, status
from dreamcheck.audit.shrink import PRESSURES
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, gauge
from dreamcheck.paths import short_path
from dreamcheck.text import count, first_few
from dreamcheck.vault.summary import VaultLayers

_GROUPS = {"user": "your own files", "project": "project files", "index": "auto-mem index"}


def _show_always_loaded(screen: Screen, result: Status) -> None:
    screen.heading("ALWAYS-LOADED", f"≈{sum(item.tokens for item in result.always_loaded)} tokens in every session")
    root = Path(result.root)
    for kind, label in _GROUPS.items():
        files = [item for item in result.always_loaded if item.kind == kind]
        if not files:
            continue
        used = result.index.tokens if kind == "index" else sum(item.tokens for item in files)
        screen.line(label.ljust(16), *gauge(used, result.budgets[kind]), indent=4)
        if kind != "index":
            for item in files:
                screen.line((f"≈{item.tokens:<7} {short_path(item.path, root)}", "dim"), indent=6, hang=9)
    if result.index.cut_lines:
        cut = f"{count(result.index.cut_lines, 'line')} of the index, from line {result.index.first_cut_line}"
        screen.line((f"⚠ the client cuts {cut}", "red"), indent=4)
    if result.on_demand:
        names = ", ".join(Path(path).name for path in result.on_demand)
        screen.line((f"read on demand only: {names}", "dim"), indent=4)
    screen.line()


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


def _show_status(screen: Screen, result: Status) -> None:
    from dreamcheck.cli.recall import index_summary  # It loads search, which JSON output does not need.

    screen.line((result.project, "bold"), ("  " + short_path(result.root), "dim"), wrap=False)
    screen.line()
    screen.row("MEMORY", short_path(result.memory_dir))
    sizes = f"{count(result.facts, 'fact')} · {count(result.index.lines, 'index line')}"
    screen.row("", sizes if result.facts else "no facts yet")
    if result.mirrors:
        screen.row("SHARED", f"{result.mirrors} of them mirrored from the global store")
    if result.kin:
        screen.row("CLONES", ", ".join(map(short_path, result.kin)))
    folders = f" in {count(len(result.transcript_dirs), 'folder')}" if len(result.transcript_dirs) > 1 else ""
    screen.row("SESSIONS", f"{count(result.sessions, 'transcript')}{folders}")
    if result.sessions or result.search.turns:
        screen.row("RECALL", index_summary(result.search))
    _show_always_loaded(screen, result)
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
    if result.pending:
        screen.row("REVIEW", f"{count(result.pending, 'proposal')} waiting", ("   dreamcheck review", "dim"))
    if result.vault:
        _show_vault(screen, result.vault)
    if result.dream_due:
        screen.line()
        screen.line((f"A dream is due: {result.dream_due}. Run `dreamcheck dream`.", "dim"), indent=2)


def _show_statuses(screen: Screen, results: list[Status]) -> None:
    for number, result in enumerate(results):
        if number:
            screen.line()
        _show_status(screen, result)
    if not results:
        screen.line("No project is known yet. Run `dreamcheck dream` in one first.")


@click.command("status", cls=options.CliCommand)
@options.every_project
@options.in_project
def status_command(everywhere: bool) -> None:
    """Show what is loaded, what it costs and whether a dream is due."""
    results = [status(directory=directory) for directory in options.directories(everywhere)]
    notices = [notice for result in results for notice in result.notices]
    as_json = {"projects": results} if everywhere else results[0]
    options.print_result(results, _show_statuses, as_json=as_json, notices=notices)
