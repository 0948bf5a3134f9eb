"""The one place where a failure becomes a message and an exit status."""

import codecs
import io
import json
import os
import sys

import click

from dreamcheck.cli.main import main
from dreamcheck.errors import DreamcheckError, storage_error
from dreamcheck.redact import redact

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
    from dreamcheck.actions import failures

    return (
        f"the traceback is in {failures.location()}" if failures.log_traceback() else "the traceback could not be saved"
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
