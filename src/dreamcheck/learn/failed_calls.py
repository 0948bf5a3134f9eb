"""Makes a signal of a failed tool call, with the later call that fixed it."""

import re
from pathlib import PurePath

from dreamcheck.clients.base import EDIT, SHELL
from dreamcheck.history.queries import FinishedCall
from dreamcheck.learn.signals import Signal
from dreamcheck.repo import shell
from dreamcheck.text import clipped, digest

LOOK_AHEAD = 20  # How many later calls may hold the fix.
_RETRY_WITHIN = 5  # A similar command any later than this many calls is new work.
_MAX_QUOTE_CHARS = 240

# Programs that only surround the command that matters: "cd app && make | tail".
_INCIDENTAL = frozenset("cd echo printf sleep head tail cat grep wc sort tee true export set source ls".split())
# Errors that say that the call was wrong, not the code: "pytest: command not found".
_ENVIRONMENT = re.compile(
    r"command not found|permission denied|no rule to make|missing script|unknown (?:flag|option|command)|unrecognized"
    r"|not installed|no module named|connection refused|is not set|externally.managed|illegal option|invalid option",
    re.I,
)
_ERROR_WORD = re.compile(r"error|fail|fatal|denied|not found|cannot|unknown|invalid|no such|no rule", re.I)


def _main_command(line: str) -> tuple[str, ...]:
    commands = [command.words for command in shell.commands(line)]
    return next((words for words in commands if words[0] not in _INCIDENTAL), commands[-1] if commands else ("",))


def _short(text: str) -> str:
    return clipped(" ".join(text.split()), _MAX_QUOTE_CHARS)


def _cause(error: str) -> str:
    lines = [line for line in error.splitlines() if line.strip() and not line.startswith("Exit code")]
    causes = list(filter(_ENVIRONMENT.search, lines)) or list(filter(_ERROR_WORD.search, lines))
    return _short(" ".join((causes or lines or [error])[:2]))


def _job(words: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the program and its subcommands, such as `gh pr diff`, without options and operands."""
    return (words[0], *[word for word in words[1:] if re.fullmatch(r"[a-z][a-z:-]*", word)][:2])


def _shell_fix(failure: FinishedCall, later: list[FinishedCall]) -> tuple[str, float]:
    """Returns a sentence on what fixed a command, and its score."""
    failed = _main_command(failure.input)
    edited: dict[str, None] = {}
    was_wrong = _ENVIRONMENT.search(failure.error or "")
    for distance, call in enumerate(later):
        if call.error is None and call.tool == EDIT:
            edited[PurePath(call.input).name] = None
        if call.error is not None or call.tool != SHELL:
            continue
        if failed[0] not in call.input and failed[-1] not in call.input:
            continue  # This test is far cheaper than parsing the command.
        words = _main_command(call.input)
        if edited and words == failed:
            return f"It passed after edits to {', '.join(list(edited)[:3])}.", 0.5
        if call.input == failure.input:
            return "It passed when run again.", 0.5
        # A retry is the same job with other options, the same arguments through another program, or the same
        # program just after it called the usage wrong. A part of the failed line that passes fixes nothing.
        same_arguments = len(failed) > 1 and words[1 - len(failed) :] == failed[1:]
        corrects_usage = was_wrong and distance < 2 and words[0] == failed[0]
        is_retry = _job(words) == _job(failed) or same_arguments or corrects_usage
        if is_retry and not edited and distance < _RETRY_WITHIN and call.input not in failure.input:
            return f"Then `{_short(call.input)}` worked.", 2.0 if was_wrong else 1.0
    return "", 0.0


def _file_fix(failure: FinishedCall, later: list[FinishedCall]) -> tuple[str, float]:
    for call in later:
        if call.error is not None or call.tool != failure.tool:
            continue
        if call.input == failure.input:
            return "It worked when tried again.", 0.1
        if PurePath(call.input).name == PurePath(failure.input).name:
            return f"Then `{_short(call.input)}` worked.", 1.0
    return "", 0.0


def to_signal(failure: FinishedCall, later: list[FinishedCall]) -> Signal:
    cause = _cause(failure.error or "")
    command: tuple[str, ...] | str = ""
    if failure.tool == SHELL:
        fix, score = _shell_fix(failure, later)
        score += 1.5 if _ENVIRONMENT.search(cause) else 0.5
        what, command = f"`{_short(failure.input)}`", _main_command(failure.input)[:2]
    else:
        fix, score = _file_fix(failure, later)
        what = f"The {failure.tool} tool" + (f" on `{_short(failure.input)}`" if failure.input else "")
    return Signal(
        # The same failure gets the same id each time, and so makes one signal.
        id=digest(failure.tool, command, re.sub(r"\d+", "", cause), length=10),
        source="error",
        text=f"{what} failed: {cause}\n{fix}".strip(),
        session_id=failure.session,
        turn=failure.uuid,
        at=failure.at,
        score=score,
    )
