"""Runs a command line: finds the command, calls it, and turns a failure into a message and an exit status.

Only the module of the chosen command is imported, so `--help`, `--version` and a mistyped command load no feature.
"""

import errno
import importlib
import json
import os
import sys
from collections import UserDict
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from dreamcheck import __version__
from dreamcheck.cli import options, terminal
from dreamcheck.errors import DreamcheckError, storage_error
from dreamcheck.redact import redact

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# For each section of `--help`: each command's module in this package, and the first line of its help.
SECTIONS = {
    "Start here": {
        "status": ("status", "Show what is false, what it all costs and what to do next."),
        "check": ("check", "Check memory and instruction files against the repo."),
        "fix": ("fix", "Mend what is wrong, with one question for each cause."),
        "dream": ("dream", "Learn from sessions and commits, verify, and propose changes."),
        "review": ("review", "Accept or reject pending proposals."),
        "undo": ("log", "Reverse the latest change, or the change or dream with this ID."),
    },
    "Look": {
        "list": ("facts", "List the facts, each with its state."),
        "recall": ("recall", "Search facts and past sessions."),
        "why": ("facts", "Show a fact's origin, evidence, checks and history."),
        "log": ("log", "List past dreams and changes, or show one dream's dashboard."),
        "render": ("log", "Show the dashboard of a dream from its saved record."),
        "report": ("report", "Write an HTML page of notes, repairs, costs and dreams."),
    },
    "Add and remove": {
        "extract": ("dream", "Preview what the next dream would learn from."),
        "remember": ("facts", "Check one fact and store it."),
        "forget": ("facts", "Archive one fact, and do not learn it again."),
        "purge": ("admin", "Permanently erase what dreamcheck keeps of this project."),
    },
    "Patterns": {
        "consolidate": ("consolidate", "Merge similar facts, or turn a pattern into an identity fact."),
        "distill": ("distill", "Show the shell commands that your sessions repeat across days."),
        "vault": ("vault", "Keep insights and project memories for a markdown vault."),
    },
    "Sessions": {
        "sessions": ("sessions", "List past sessions, and what each decided or left open."),
        "brief": ("sessions", "Summarize the week: new facts, stale facts and token cost."),
    },
    "Fleet": {
        "pull": ("fleet", "Copy in the shared facts that apply to this project."),
        "promote": ("fleet", "Share one of this project's facts with other projects."),
        "demote": ("fleet", "Stop sharing a fact, and keep it in this project."),
        "gc": ("fleet", "List copies of shared facts that are gone or no longer apply."),
        "tokens": ("fleet", "Show what memory costs in each project, and in total."),
        "network": ("fleet", "Show which projects share which facts."),
        "snooze": ("fleet", "Pause the reminder that this project is behind."),
        "sync": ("fleet", "Exchange shared facts with a git remote."),
    },
    "Set up": {
        "demo": ("admin", "Run a real dream on a made-up project in a temporary folder."),
        "install": ("admin", "Register hooks, skills and the MCP server with a client."),
        "uninstall": ("admin", "Remove what install added. Your data stays."),
        "doctor": ("admin", "Check the installation, and explain what is wrong."),
        "config": ("admin", "Show the current settings, or change one."),
        "import": ("importing", "Import another memory tool's data, for review."),
        "mcp": ("admin", "Serve MCP on standard input and output."),
        "hook": ("admin", "Answer a client's hook payload on standard input."),
    },
}
_COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
_HELP_FLAGS = ["-h", "--help"]
_JSON_ONLY_COMMANDS = ("dream begin", "dream submit", "dream next", "dream around")


class _LazyCommands(UserDict[str, Any]):
    """Commands by name. Listing the names imports nothing, and looking one up imports its module."""

    def __getitem__(self, name: str) -> click.Command:
        module_name, _ = self.data[name]
        members = vars(importlib.import_module(f"dreamcheck.cli.{module_name}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == name)


class _MainGroup(options.CliGroup):
    """A group that describes its commands from `SECTIONS`, without importing them."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<11}", summary) for name, (_, summary) in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [name for name in sorted(_COMMANDS) if name.startswith(incomplete)]
        flags = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=_COMMANDS[name][1]) for name in names), *flags]


@click.group(cls=_MainGroup, commands=_LazyCommands(_COMMANDS), context_settings={"help_option_names": _HELP_FLAGS})
@click.version_option(__version__, message="dreamcheck %(version)s")
@options.verbose
@click.pass_context
def main(context: click.Context, verbose: bool) -> None:
    """Memory for coding agents that is checked against the code. With no command, shows the status."""
    if context.invoked_subcommand is None:
        context.invoke(main.commands["status"], verbose=verbose)
    elif verbose:
        raise click.UsageError("--verbose goes after the command's name.")


def run(arguments: list[str]) -> int:
    """Runs a command line and returns its exit status. Every error ends here."""
    terminal.prepare_output()
    try:
        status = main.main(arguments, "dreamcheck", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        return _fail(arguments, "usage", _usage_message(error), 2)
    except (click.Abort, KeyboardInterrupt):
        return _fail(arguments, "interrupted", "interrupted; no change was left half done", 130)
    except DreamcheckError as error:
        return _fail(arguments, error.kind, str(error), error.exit_status)
    except OSError as error:
        is_closed_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
        if isinstance(error, BrokenPipeError) or is_closed_on_windows:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Otherwise Python complains as it exits.
            return 0
        return _fail(arguments, "storage", str(storage_error(error)), 2)
    except Exception as error:  # noqa: BLE001 - this is the boundary
        from dreamcheck import errorlog

        where = f"is in {errorlog.location()}" if errorlog.log_traceback() else "could not be saved"
        return _fail(arguments, "internal", f"internal error ({type(error).__name__}); the traceback {where}", 3)


def _usage_message(error: click.ClickException) -> str:
    message = " ".join(error.format_message().split()).replace("valid integer range", "whole number")
    if not message.endswith((".", "?", "?)")):
        message += "."
    if isinstance(error, click.UsageError) and error.ctx:
        message += f" See `{error.ctx.command_path} --help`."
    return message


def _fail(arguments: list[str], kind: str, message: str, status: int) -> int:
    message = "".join(c if c.isprintable() else " " for c in redact(message))
    if _asks_for_json(arguments):
        print(json.dumps({"error": {"kind": kind, "message": message}}))
    else:
        print(f"dreamcheck: {'refused: ' if kind == 'refused' else ''}{message}", file=sys.stderr)
    return status


def _asks_for_json(arguments: list[str]) -> bool:
    """Tells whether a command line asks for JSON, even one that click rejected before it reached `--json`."""
    command: click.Command = main
    path = []
    while True:
        values, rest = _parse_leniently(command, arguments)
        if values.get("json") is True or values.get("output_format") == "json":
            return True
        if not rest or not isinstance(command, click.Group):
            return False
        name, *arguments = rest
        # A word that names no command is skipped. So is a command that cannot be imported, which is the error to print.
        with suppress(Exception):
            command = command.commands[name]
            path.append(name)
        if " ".join(path) in _JSON_ONLY_COMMANDS:
            return True


def _parse_leniently(command: click.Command, arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Returns the values of `--json` and of a command's options that take one, and the other arguments."""
    with_values = [option for option in command.params if isinstance(option, click.Option) and not option.is_flag]
    probe = click.Command(None, params=[click.Option(["--json"], is_flag=True), *with_values], add_help_option=False)
    probe.allow_interspersed_args = command.allow_interspersed_args
    context = click.Context(probe, resilient_parsing=True, ignore_unknown_options=True)
    values, rest, _ = probe.make_parser(context).parse_args(list(arguments))
    return values, rest
