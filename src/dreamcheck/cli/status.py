"""The overview of a project."""

from pathlib import Path

import click

from dreamcheck.api import status as api_status
from dreamcheck.api.status import Status
from dreamcheck.audit.shrink import PRESSURES
from dreamcheck.cli import options, recall, vault
from dreamcheck.cli.terminal import Screen, gauge
from dreamcheck.paths import short_path
from dreamcheck.text import count, first_few

_GROUPS = {"user": "your own files", "project": "project files", "index": "auto-mem index"}


def _loaded(screen: Screen, status: Status) -> None:
    screen.heading("ALWAYS-LOADED", f"≈{sum(item.tokens for item in status.always_loaded)} tokens in every session")
    for kind, label in _GROUPS.items():
        files = [item for item in status.always_loaded if item.kind == kind]
        if not files:
            continue
        used = status.index.tokens if kind == "index" else sum(item.tokens for item in files)
        screen.line(label.ljust(16), *gauge(used, status.budgets[kind]), indent=4)
        for item in files if kind != "index" else ():
            screen.line((f"≈{item.tokens:<7} {short_path(item.path, Path(status.root))}", "dim"), indent=6, hang=9)
    if status.index.cut_lines:
        cut = (
            f"⚠ the client cuts {count(status.index.cut_lines, 'line')} of the index, from line"
            f" {status.index.first_cut_line}"
        )
        screen.line((cut, "red"), indent=4)
    if status.on_demand:
        screen.line(
            (f"read on demand only: {', '.join(Path(path).name for path in status.on_demand)}", "dim"), indent=4
        )
    screen.line()


def _show_status(screen: Screen, status: Status) -> None:
    screen.line((status.project, "bold"), ("  " + short_path(status.root), "dim"), wrap=False)
    screen.line()
    screen.row("MEMORY", short_path(status.memory_dir))
    screen.row(
        "",
        f"{count(status.facts, 'fact')} · {count(status.index.lines, 'index line')}"
        if status.facts
        else "no facts yet",
    )
    if status.mirrors:
        screen.row("SHARED", f"{status.mirrors} of them mirrored from the global store")
    if status.kin:
        screen.row("CLONES", ", ".join(map(short_path, status.kin)))
    folders = f" in {count(len(status.transcript_dirs), 'folder')}" if len(status.transcript_dirs) > 1 else ""
    screen.row("SESSIONS", f"{count(status.sessions, 'transcript')}{folders}")
    if status.sessions or status.search.turns:
        screen.row("RECALL", recall.index_summary(status.search))
    _loaded(screen, status)
    for client in status.other_clients:
        names = ", ".join(short_path(item.path, Path(status.root)) for item in client.always_loaded) or "nothing"
        screen.row(
            client.name.upper(),
            f"{count(client.sessions, 'transcript')} · loads {names}"
            f" (≈{sum(item.tokens for item in client.always_loaded)})",
        )
    if status.marker:
        at = f" at {status.marker.commit[:7]}" if status.marker.commit else ""
        screen.row("DREAMT", f"{status.marker.timestamp[:10]}{at} · {count(status.commits_since, 'commit')} since")
    else:
        screen.row("DREAMT", f"never · a first dream reads {count(status.commits_since, 'commit')}")
    screen.row("RIGOR", f"{status.rigor}, provisionally")
    if status.reverify:
        screen.row("REVERIFY", first_few(status.reverify, 3))
    if status.prune_pressure:
        screen.row("PRUNE", PRESSURES[status.prune_pressure], "; you chose to keep them all" if status.kept_all else "")
    if status.pending:
        screen.row("REVIEW", f"{count(status.pending, 'proposal')} waiting", ("   dreamcheck review", "dim"))
    if status.vault:
        vault.show_layers(screen, status.vault)
    if status.dream_due:
        screen.line()
        screen.line((f"A dream is due: {status.dream_due}. Run `dreamcheck dream`.", "dim"), indent=2)


def _show_statuses(screen: Screen, found: list[Status]) -> None:
    for number, one in enumerate(found):
        if number:
            screen.line()
        _show_status(screen, one)
    if not found:
        screen.line("No project is known yet; a dream makes one known.")


@click.command()
@options.every_project
@options.in_project
def status(everywhere: bool) -> None:
    """Show what is loaded, what it costs and whether a dream is due."""

    found = [api_status.status(directory=directory) for directory in options.directories(everywhere)]
    notices = [notice for result in found for notice in result.notices]
    options.show({"projects": found} if everywhere else found[0], lambda screen: _show_statuses(screen, found), notices)
