"""The command groups. Each command imports its action only when it runs, to keep every start quick.

The one place where a failure becomes a message and an exit status.

Commands that only read.
"""

import codecs
import importlib
import io
import json
import os
import sys

import click

from dreamcheck import __version__, errorlog
from dreamcheck.cli import options
from dreamcheck.errors import DreamcheckError, storage_error
from dreamcheck.redact import redact

# For each section of `--help`: a command's name and the module in this package that defines it.
SECTIONS = {
    "Look": {
        "status": "status",
        "check": "check",
        "recall": "recall",
        "why": "facts",
        "log": "log",
        "render": "log",
        "report": "report",
    },
    "Consolidate": {
        "dream": "dream",
        "extract": "dream",
        "remember": "facts",
        "review": "review",
        "undo": "log",
        "forget": "facts",
        "purge": "admin",
    },
    "Patterns": {"consolidate": "consolidate", "distill": "distill", "vault": "vault"},
    "Sessions": {"sessions": "sessions", "brief": "sessions"},
    "Fleet": dict.fromkeys(("pull", "promote", "demote", "gc", "tokens", "network", "snooze", "sync"), "fleet"),
    "Set up": {
        "demo": "admin",
        "install": "admin",
        "uninstall": "admin",
        "doctor": "admin",
        "config": "admin",
        "import": "importing",
        "mcp": "admin",
        "hook": "admin",
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


def load_command(name: str) -> click.Command:
    """Imports the module that defines a command, and returns the command."""
    module = importlib.import_module(f"dreamcheck.cli.{_MODULES[name]}")
    return next(found for found in vars(module).values() if isinstance(found, click.Command) and found.name == name)


class _LazyGroup(click.Group):
    """A group that imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in _MODULES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<11}", load_command(name).get_short_help_str(64)) for name in names])


@click.group(cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@options.shared
@click.version_option(__version__, message="dreamcheck %(version)s")
@click.pass_context
def main(context: click.Context) -> None:
    """Memory for coding agents that is checked against the code. With no command, shows the status."""
    if context.invoked_subcommand is None:
        context.invoke(load_command("status"))


_ASCII = dict(
    zip(
        "≈✓✗⚠✦━█░·→↑↓│…—•",
        ("~", "ok", "x", "!", "*", "=", "#", ".", "-", "->", "^", "v", "|", "...", "-", "*"),
        strict=True,
    )
)


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(_ASCII.get(character, "?") for character in error.object[error.start : error.end]), error.end


def _wants_json(arguments: list[str]) -> bool:
    joined = f" {' '.join(arguments[: arguments.index('--')] if '--' in arguments else arguments)} "
    asks = (" --json ", " --format json ", " --format=json ", " dream begin ", " dream submit ")
    return any(ask in joined for ask in asks)


def _fail(arguments: list[str], kind: str, message: str, status: int) -> int:
    message = "".join(c if c.isprintable() else " " for c in redact(message))
    if _wants_json(arguments):
        print(json.dumps({"error": {"kind": kind, "message": message}}))
    else:
        lead = "refused: " if kind == "refused" else ""
        print(f"dreamcheck: {lead}{message}", file=sys.stderr)
    return status


def _log_traceback() -> str:

    return (
        f"the traceback is in {errorlog.location()}" if errorlog.log_traceback() else "the traceback could not be saved"
    )


def run(arguments: list[str]) -> int:
    codecs.register_error("dreamcheck", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="dreamcheck")
    try:
        status = main.main(arguments, "dreamcheck", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        context = error.ctx if isinstance(error, click.UsageError) else None
        hint = f" See `{context.command_path} --help`." if context else ""
        message = " ".join(error.format_message().split()).replace("valid integer range", "whole number")
        return _fail(arguments, "usage", f"{message}{'' if message.endswith(('.', '?', '?)')) else '.'}{hint}", 2)
    except (click.Abort, KeyboardInterrupt):
        return _fail(arguments, "interrupted", "interrupted; every change is whole or absent", 130)
    except DreamcheckError as error:
        return _fail(arguments, error.kind, str(error), error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains as it exits.
        return 0
    except OSError as error:
        return _fail(arguments, "storage", str(storage_error(error)), 2)
    except Exception as error:  # noqa: BLE001 - this is the boundary
        return _fail(arguments, "internal", f"internal error ({type(error).__name__}); {_log_traceback()}", 3)
