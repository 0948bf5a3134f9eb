"""The options that commands share, and the input and output that `-C` and `--json` control.

`--help` imports this module, so its functions import what they need when they are called.
"""

import io
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import click

from dreamcheck.cli.terminal import Screen

_Result = TypeVar("_Result")
_Extra = TypeVarTuple("_Extra")

TYPES = click.Choice(["user", "feedback", "project", "reference"])
LAYERS = click.Choice(["self", "ego", "shadow"])
DAYS = click.IntRange(1, 36_500)
_BACKENDS = click.Choice(["claude", "anthropic", "openai", "none"])
_OTHER_WORDS = {
    "check": "verify lint audit validate test scan",
    "fix": "prune clean cleanup repair tidy mend compact shrink dedupe",
    "install": "init setup",
    "list": "ls facts memories",
    "log": "history",
    "recall": "search find grep",
    "remember": "add save",
    "review": "pending proposals",
    "status": "info stats",
    "tokens": "cost",
    "why": "show explain",
}
_REMOVING = ("purge", "forget", "uninstall", "gc", "demote", "undo", "reject", "archive")
every_project = click.option("--all", "everywhere", is_flag=True, help="Include every known project of this fleet.")
verbose = click.option("--verbose", "-v", is_flag=True, help="Show each note, and the details of sessions and dreams.")
backend = click.option(
    "--backend", type=_BACKENDS, help="The model backend to use. Overrides the backend.name setting."
)
stacks = click.option(
    "--stack",
    "stacks",
    multiple=True,
    metavar="TAG",
    help="With --scope stack-general: a language or dependency that it applies to. May be repeated.",
)


def _store_in_context(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"dreamcheck.{parameter.name}"] = value


# An optional PROJECT argument, which is a folder.
in_project = click.argument("project", required=False, expose_value=False, callback=_store_in_context)


class CliCommand(click.Command):
    """A command with `-C` and `--json`, which work before or after its name."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        stored: dict[str, Any] = {"expose_value": False, "callback": _store_in_context}
        click.option("-C", "directory", metavar="DIR", help="Run as if started in this folder.", **stored)(self)
        click.option("--json", "json", is_flag=True, help="Print one JSON object and nothing else.", **stored)(self)


class CliGroup(CliCommand, click.Group):
    """A group that also runs without a subcommand. It and its subcommands have `-C` and `--json`."""

    command_class = CliCommand
    group_class = type

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, invoke_without_command=True, **settings)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word in self.commands or word.startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        meant = _command_meant(word, list(self.commands))
        raise click.UsageError(f"No such command {word!r}." + (f" Did you mean {meant!r}?" if meant else ""), ctx)


def _command_meant(word: str, names: list[str]) -> str | None:
    """Returns the command that a mistyped word, or another tool's word, stands for. It is never one that removes."""
    from difflib import get_close_matches

    meanings = {other: name for name in names for other in (name, *_OTHER_WORDS.get(name, "").split())}
    closest = get_close_matches(word.lower(), meanings, n=1, cutoff=0.7)
    return next((meanings[match] for match in closest if meanings[match] not in _REMOVING), None)


def directory() -> Path:
    """Returns the folder that `-C` and PROJECT choose."""
    meta = click.get_current_context().meta
    return Path(meta.get("dreamcheck.directory", "."), meta.get("dreamcheck.project", "."))


def directories(everywhere: bool) -> list[Path]:
    """Returns the chosen folder, or with `--all` the projects of its fleet."""
    from dreamcheck.changes.opening import known_projects
    from dreamcheck.project import Project

    if not everywhere:
        return [directory()]
    viewer = Project(directory())
    viewer.notices.clear()  # The command itself reports those that are about this project.
    roots = known_projects(viewer)
    Screen(errors=True).notices(viewer.notices)
    return roots


def read_input(name: str) -> str:
    """Returns the text of a file, or of standard input for "-"."""
    from dreamcheck.textfile import TextFile

    return TextFile.decode(sys.stdin.buffer.read() if name == "-" else (directory() / name).read_bytes()).text


def wants_json() -> bool:
    return "dreamcheck.json" in click.get_current_context().meta


def is_interactive() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and not wants_json())


def print_json(result: object, is_compact: bool = False) -> None:
    """Prints JSON in ASCII, which is valid in any encoding. Compact JSON is for a model, and is UTF-8."""
    import msgspec

    value = msgspec.to_builtins(result)
    if is_compact and not sys.stdout.isatty():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        print(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    else:
        print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_result(
    result: _Result,
    draw: Callable[[Screen, _Result, *_Extra], None],
    *extra: *_Extra,
    as_json: object = None,
    notices: Iterable[str] = (),
) -> None:
    """Prints a result as JSON, or its notices on standard error and then `draw(screen, result, *extra)`.

    `as_json` replaces the result in JSON output. `notices` is for a result that has no such field.
    """
    if wants_json():
        print_json(result if as_json is None else as_json)
        return
    Screen(errors=True).notices(dict.fromkeys(getattr(result, "notices", notices)))
    draw(Screen(), result, *extra)
