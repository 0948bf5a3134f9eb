"""What every command shares: `-C`, `--json`, and showing a result."""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from dreamcheck.changes.opening import known_projects
from dreamcheck.cli.terminal import Screen
from dreamcheck.textfile import TextFile

Command = TypeVar("Command", bound=Callable[..., Any])


def _keep(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"dreamcheck.{parameter.name}"] = value


def shared(command: Command) -> Command:
    """These work before or after any command's name."""
    kept: dict[str, Any] = {"expose_value": False, "callback": _keep}
    click.option("--json", "json", is_flag=True, help="Print one JSON object and nothing else.", **kept)(command)
    click.option("-C", "directory", metavar="DIR", help="Work as if started in this folder.", **kept)(command)
    return command


def in_project(command: Command) -> Command:
    click.argument("project", required=False, expose_value=False, callback=_keep)(command)
    return shared(command)


every_project = click.option("--all", "everywhere", is_flag=True, help="For every project that dreamcheck knows.")
TYPES = click.Choice(["user", "feedback", "project", "reference"])
LAYERS = click.Choice(["self", "ego", "shadow"])
backend = click.option(
    "--backend",
    type=click.Choice(["claude", "anthropic", "openai", "none"]),
    help="The model that judges, in place of backend.name.",
)
stacks = click.option(
    "--stack",
    "stacks",
    multiple=True,
    metavar="TAG",
    help="With stack-general: a stack or a dependency. May be repeated.",
)


def directory() -> Path:
    meta = click.get_current_context().meta
    return Path(meta.get("dreamcheck.directory", ".")) / str(meta.get("dreamcheck.project", "."))


def directories(everywhere: bool) -> list[Path]:

    return known_projects() if everywhere else [directory()]


def read_input(name: str) -> str:
    """A file's text, or for "-" that of standard input."""

    return TextFile.decode(sys.stdin.buffer.read() if name == "-" else (directory() / name).read_bytes()).text


def wants_json() -> bool:
    return "dreamcheck.json" in click.get_current_context().meta


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not wants_json())


def print_json(result: object) -> None:
    # ASCII only, so that it is valid in whatever encoding standard output has.
    print(json.dumps(msgspec.to_builtins(result), indent=2 if sys.stdout.isatty() else None))


def show(result: object, draw: Callable[["Screen"], None], notices: Iterable[str] = ()) -> None:
    if wants_json():
        print_json(result)
        return

    Screen(errors=True).notices(dict.fromkeys(notices))
    draw(Screen())
