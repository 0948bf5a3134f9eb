"""The commands that set dreamcheck up and clean up after it. Each imports its slow modules only when it runs."""

from __future__ import annotations

import json
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dreamcheck.admin import install, settings
from dreamcheck.cli import options
from dreamcheck.cli.terminal import Screen, working
from dreamcheck.clients import registry
from dreamcheck.paths import short_path
from dreamcheck.text import count

if TYPE_CHECKING:
    from dreamcheck.admin.demo import Demo
    from dreamcheck.admin.doctor import Diagnosis
    from dreamcheck.admin.purge import PurgeResult

_SIGNS = {"ok": ("✓ ", "green"), "note": ("· ", "yellow"), "problem": ("✗ ", "red")}
_client = click.argument("client", required=False, type=click.Choice([*registry.installable(), install.PATH_LINK]))
_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first in a terminal.")
_dry_run = click.option("--dry-run", is_flag=True, help="Only show what would change.")


def _show_install_plan(screen: Screen, items: list[install.InstallChange], adding: bool) -> None:
    for file, group in groupby(items, key=lambda item: item.file):
        screen.line((short_path(file), "bold"), wrap=False)
        for item in group:
            screen.line(("+ " if adding else "- ", "green" if adding else "red"), item.what, indent=2)
            if adding:
                for line in item.text.splitlines():
                    screen.line((line, "dim"), indent=6, wrap=False)


def _show_installed(screen: Screen, result: install.InstallResult, client: str | None) -> None:
    if not result.applied:
        screen.line("Nothing was changed." if result.changes else "There is nothing to do.")
    else:
        screen.line("Done." if client == install.PATH_LINK else "Done. It takes effect in the client's next session.")


def _show_diagnosis(screen: Screen, result: Diagnosis) -> None:
    for item in result.checks:
        screen.line(_SIGNS[item.state], (f"{item.name:<10}", "bold"), item.detail, hang=12)
        if item.remedy:
            screen.line((item.remedy, "dim"), indent=12)


def _show_settings(screen: Screen, result: settings.EffectiveSettings) -> None:
    if len(result.settings) > 1:
        screen.line((f"# Yours are in {short_path(result.file)}", "dim"), wrap=False)
    for key, value in result.settings.items():
        screen.line(f"{key} = {json.dumps(value, ensure_ascii=False)}", wrap=False)


def _show_demo(screen: Screen, result: Demo) -> None:
    from dreamcheck.cli.check import show_finding
    from dreamcheck.cli.dashboard import show_dashboard

    def step(text: str) -> None:
        screen.line()
        screen.line((text, "bold cyan"))

    screen.line("A made-up shop in a temporary folder, with two remembered facts. Your own memory is not touched.")
    step("In one session, the user said:")
    screen.quote(result.said)
    step("$ dreamcheck check")
    for finding in result.findings:
        show_finding(screen, finding, f"memory/{Path(finding.file).name}")
    step("$ dreamcheck dream --yes")
    show_dashboard(screen, result.record)
    step("The memory now:")
    for name, text in result.notes.items():
        screen.line((f"memory/{name}", "bold"), indent=2)
        screen.quote(text.rstrip().split("\n"))
    step("And afterwards:")
    files = f"{result.secret_copies} of the {result.files_searched} files of the memory and of dreamcheck's own data"
    screen.line(_SIGNS["problem" if result.secret_copies else "ok"], f"The password is in {files}.", indent=2, hang=2)
    restored = "put every note back as it was" if result.undo_restored else "did not restore the notes"
    screen.line(_SIGNS["ok" if result.undo_restored else "problem"], f"`dreamcheck undo` {restored}.", indent=2, hang=2)
    screen.line()
    screen.line("In your own project, try `dreamcheck status` and `dreamcheck dream --dry-run`. They change nothing.")


def _show_purge_plan(screen: Screen, result: PurgeResult) -> None:
    counts = [f"entries of the {noun}" if noun == "cycle log" else count(n, noun) for noun, n in result.found.items()]
    screen.line((f"To erase in {short_path(result.project)}: ", "bold"), ", ".join(counts), hang=2)
    for path in result.archived_facts:
        screen.line(f"the archived fact {short_path(path)}", indent=2)


def _show_purged(screen: Screen, result: PurgeResult) -> None:
    if result.erased:
        screen.line(("Erased. ", "green"), "The clients' transcripts stay, but this is not read from them again.")
    elif result.found or result.archived_facts:
        screen.line("Nothing was erased. To erase without being asked, add --force.")
    else:
        screen.line("There is nothing to erase.")
    if result.facts:
        screen.line("These notes match too, and stay. Edit or forget them, then purge again:")
        for path in result.facts:
            screen.line(short_path(path), indent=2)


@click.command("demo", cls=options.CliCommand)
def demo_command() -> None:
    """Run a real dream on a made-up project in a temporary folder."""
    from dreamcheck.admin.demo import run_demo

    options.print_result(run_demo(), _show_demo)


def _change_registration(adding: bool, client: str | None, yes: bool, dry_run: bool) -> None:
    def consent(items: list[install.InstallChange]) -> bool:
        if not options.wants_json():
            _show_install_plan(Screen(), items, adding)
        return not dry_run and (yes or not options.is_interactive() or click.confirm("Go ahead?", default=True))

    result = (install.install if adding else install.uninstall)(client, consent)
    options.print_result(result, _show_installed, client)


@click.command("install", cls=options.CliCommand)
@_client
@_yes
@_dry_run
def install_command(client: str | None, yes: bool, dry_run: bool) -> None:
    """Register hooks, skills and the MCP server with a client.

    With no client named, it registers with each one that it finds. `path` links dreamcheck into ~/.local/bin.
    """
    _change_registration(True, client, yes, dry_run)


@click.command("uninstall", cls=options.CliCommand)
@_client
@_yes
@_dry_run
def uninstall_command(client: str | None, yes: bool, dry_run: bool) -> None:
    """Remove what install added. Your data stays."""
    _change_registration(False, client, yes, dry_run)


@click.command("doctor", cls=options.CliCommand)
@click.option("--repair", is_flag=True, help="Rebuild a damaged database from its readable rows and its backup.")
@click.option("--self-test", is_flag=True, help="Test dreamcheck on a temporary copy of your store.")
@click.option("--shareable", metavar="FILE", help="Search a text for this project's secrets, paths, names and quotes.")
@options.in_project
def doctor_command(repair: bool, self_test: bool, shareable: str | None) -> int:
    """Check the installation, and explain what is wrong."""
    from dreamcheck.admin import doctor, selftest
    from dreamcheck.admin.shareable import check_shareable

    if repair + self_test + bool(shareable) > 1:
        raise click.UsageError("Give one of --repair, --self-test and --shareable.")
    with working("Examining"):
        if shareable:
            result = check_shareable(options.directory(), options.read_input(shareable))
        elif self_test:
            result = selftest.self_test(options.directory())
        else:
            result = doctor.repair_database() if repair else doctor.diagnose(options.directory())
    options.print_result(result, _show_diagnosis)
    return int(any(item.state == "problem" for item in result.checks))


@click.command("config", cls=options.CliCommand)
@click.argument("key", required=False)
@click.argument("value", required=False)
def config_command(key: str | None, value: str | None) -> None:
    """Show the current settings, or change one."""
    options.print_result(settings.show_or_set(options.directory(), key, value), _show_settings)


def _placeholder(name: str, help: str) -> click.Command:
    """Returns a placeholder for `--help`. The entry point runs the real command before the command line loads."""

    def complain() -> None:
        raise click.UsageError(f"`{name}` takes no options; run it in the project's folder.")

    return click.Command(name, callback=complain, help=help)


mcp_command = _placeholder("mcp", "Serve MCP on standard input and output.")
hook_command = _placeholder("hook", "Answer a client's hook payload on standard input.")
hook_command.params.append(click.Option(["--client"], metavar="NAME", help="The client that sends it, if not claude."))


@click.command("purge", cls=options.CliCommand)
@click.option("--session", metavar="ID", help="Everything that came from one session.")
@click.option("--before", metavar="DATE", help="Everything from before this date, in UTC.")
@click.option("--pattern", metavar="TEXT", help="Everything that contains this text, in any letter case.")
@click.option("--all", "everything", is_flag=True, help="All of this project's history, queue and journal.")
@click.option("--force", is_flag=True, help="Do not ask first.")
def purge_command(session: str | None, before: str | None, pattern: str | None, everything: bool, force: bool) -> int:
    """Permanently erase what dreamcheck keeps of this project.

    It shows what it found, and asks. Facts in use are listed and stay. Exits with 1 if you say no.
    """
    from dreamcheck.admin.purge import purge

    if sum(given is not None for given in (session, before, pattern)) + everything != 1:
        raise click.UsageError("Give one of --session, --before, --pattern and --all.")

    def consent(plan: PurgeResult) -> bool:
        if options.wants_json():
            return force
        _show_purge_plan(Screen(), plan)
        try:
            return force or click.confirm("Erase this? It cannot be undone")
        except click.Abort:
            click.echo()
            return False

    result = purge(options.directory(), session, before, pattern, consent)
    options.print_result(result, _show_purged)
    return int(bool(result.found or result.archived_facts) and not result.erased)
