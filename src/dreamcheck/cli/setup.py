"""Commands for getting started."""

import click

from dreamcheck.cli import options
from dreamcheck.cli.options import Command


@click.command()
@options.shared
def demo() -> None:
    """Run a real dream on a made-up project in a temporary folder."""
    from dreamcheck.actions.demo import demo
    from dreamcheck.render import demo as view

    result = demo()
    options.show(result, lambda screen: view.demo(screen, result))


def _register(adding: bool, client: str | None, yes: bool, dry_run: bool) -> None:
    from dreamcheck.actions import install as actions
    from dreamcheck.render import setup
    from dreamcheck.render.screen import Screen

    def consent(items: list[actions.Item]) -> bool:
        if not options.wants_json():
            setup.plan(Screen(), items, adding)
        return not dry_run and (yes or not options.is_interactive() or click.confirm("Go ahead?", default=True))

    result = (actions.install if adding else actions.uninstall)(client, consent)
    options.show(result, lambda screen: setup.registered(screen, result, client), result.notices)


def _registering(command: Command) -> Command:
    options.shared(command)
    click.option("--dry-run", is_flag=True, help="Only show what would change.")(command)
    click.option("--yes", "-y", is_flag=True, help="Do not ask first in a terminal.")(command)
    return click.argument("client", required=False, type=click.Choice(["claude", "codex", "gemini", "cursor", "path"]))(
        command
    )


@click.command()
@_registering
def install(client: str | None, yes: bool, dry_run: bool) -> None:
    """Register hooks, skills and the MCP server with a client.

    With no client, for each that is found. `path` links dreamcheck into ~/.local/bin.
    """
    _register(True, client, yes, dry_run)


@click.command()
@_registering
def uninstall(client: str | None, yes: bool, dry_run: bool) -> None:
    """Take back what install added. Your data stays."""
    _register(False, client, yes, dry_run)


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild a damaged database from what it yields and from its backup.")
@click.option("--self-test", is_flag=True, help="Try dreamcheck's promises on a scratch copy of your store.")
@click.option("--shareable", metavar="FILE", help="Look for this project's secrets, paths, names and words in a text.")
@options.in_project
def doctor(repair: bool, self_test: bool, shareable: str | None) -> int:
    """Explain what is in use, and what is wrong."""
    from dreamcheck.actions import doctor
    from dreamcheck.actions import self_test as trial
    from dreamcheck.actions import shareable as screening
    from dreamcheck.render import setup
    from dreamcheck.render.progress import working

    if repair + self_test + bool(shareable) > 1:
        raise click.UsageError("Give one of --repair, --self-test and --shareable.")
    with working("Examining"):
        if shareable:
            result = screening.shareable(options.directory(), options.read_input(shareable))
        elif self_test:
            result = trial.self_test(options.directory())
        else:
            result = doctor.repair() if repair else doctor.doctor(options.directory())
    options.show(result, lambda screen: setup.diagnosis(screen, result))
    return int(any(check.state == "problem" for check in result.checks))


@click.command()
@click.argument("key", required=False)
@click.argument("value", required=False)
@options.shared
def config(key: str | None, value: str | None) -> None:
    """Show the settings in force, or set one of yours."""
    from dreamcheck.actions.settings import settings
    from dreamcheck.render import setup

    result = settings(options.directory(), key, value)
    options.show(result, lambda screen: setup.settings(screen, result), result.notices)


def _started_by_a_client(name: str, help: str) -> click.Command:
    """The entry point runs these before the command line loads. They are here to be listed and explained."""

    def complain() -> None:
        raise click.UsageError(f"`{name}` takes no options; run it in the project's folder.")

    return click.Command(name, callback=complain, help=help)


mcp = _started_by_a_client("mcp", "Serve MCP on standard input and output.")
hook = _started_by_a_client("hook", "Answer a client's hook payload on standard input.")
