"""Makes signals of a call that failed or was rejected, with the agent's diagnosis and the call that then worked."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from dreamcheck.clients.base import EDIT, READ, SHELL
from dreamcheck.history.sentences import shortened
from dreamcheck.history.timeline import Entry
from dreamcheck.learn import findings, recurrence
from dreamcheck.learn.signals import Excerpt, Sighting, excerpt, sighting
from dreamcheck.repo import shell
from dreamcheck.text import clipped, one_line

LOOK_AHEAD = 30  # How many later entries may hold the fix.
_RETRY_WITHIN = 5  # A similar command any later than this many calls is new work.
_MAX_QUOTE_CHARS, _MAX_COMMAND_CHARS, _MAX_CAUSE_CHARS = 240, 100, 180
_DIAGNOSIS_WITHIN = 8  # Entries.
_MAX_CAUSES = 4
_ROUTINE_PENALTY = 8  # Such a failure is worth reading only once it has come in about ten sessions.
_ANY_FAILURE = frozenset(recurrence.terms("error failed failure fatal test file line code exit command run"))

# Programs that only surround the command that matters: "cd app && make | tail".
_INCIDENTAL = frozenset("cd echo printf sleep head tail cat grep wc sort tee true export set source ls".split())
# Errors that say that the call was wrong, not the code: "pytest: command not found".
_ENVIRONMENT = (
    "command not found|permission denied|no rule to make|missing script|unknown flag|unknown option|unknown command|"
    "unrecognized|not installed|no module named|connection refused|is not set|externally-managed|illegal option|"
    "invalid option"
).split("|")
_ERROR_WORDS = "error|fail|fatal|denied|not found|cannot|unknown|invalid|no such|no rule".split("|")

# The rule that a linter names after a position: "a.go:1:2: unused (errcheck)", "3:1  error  Unexpected any  no-any".
_LINT_RULE = re.compile(
    r":\d+:? +(?:error )?([A-Z]{1,4}\d{3}|lint/\S+)[ /]|\d:\d+:? +.*(?: \(|  | \[)([@a-z][\w/-]+)[)\]]?$"
)
# What differs between two sightings of one error: paths, positions, hashes and other numbers.
_VARYING = re.compile(r"[^\s'\"`]*(?:/|\.\w{1,4}[:(]\d)[^\s'\"`]*|\b[0-9a-f]{7,}\b|\d+")
_MISSING = re.compile(r"does not exist|not found|no such file", re.I)
# An agent that is writing code sees these all the time: a test that fails, or a name that it has yet to define.
_WORK_IN_PROGRESS = re.compile(
    r"FAIL|AssertionError|expect\(|[✗×]|\(typecheck\)|error TS\d|error\[E\d|undefined|not used|NameError|SyntaxError"
    r"|no new variables|redeclared|CONFLICT|merge failed"
)
# A runner's last word, which says that something failed but not what: 'script "test" exited with code 1'.
_VERDICT = re.compile(
    r"task failed|exited with code|exit (?:code|status) \d|ELIFECYCLE|\d+ problems?|\] Error \d|issues found"
    r"|^✖ .*(?::|\[FAILED\])$",
    re.I,
)
# The agent misused one of the client's own tools, which says nothing about the project.
_MISUSE = re.compile(r"InputValidationError|No such tool available|No task found")
_BLOCKED = re.compile(r"\bhook\b|denied|blocked", re.I)


class _Fix(NamedTuple):
    sentence: str = ""
    score: float = 0
    call: Entry | None = None  # The changed call that worked.


@lru_cache(maxsize=256)  # An agent runs the same few commands again and again.
def _main_command(line: str) -> tuple[str, ...]:
    commands = [command.words for command in shell.commands(line)]
    return next((words for words in commands if words[0] not in _INCIDENTAL), commands[-1] if commands else ("",))


def _short(text: str) -> str:
    return clipped(" ".join(text.split()), _MAX_QUOTE_CHARS)


def _mentioned(phrases: list[str], text: str) -> list[str]:
    return list(filter(text.lower().__contains__, phrases))


def _cause(error: str) -> str:
    lines = [line for line in error.splitlines() if line.strip() and not line.startswith("Exit code")]
    telling = _mentioned(_ENVIRONMENT, error) or _mentioned(_ERROR_WORDS, error)
    causes = [line for line in lines if _mentioned(telling, line)]
    return _short(" ".join(list(dict.fromkeys(causes or lines or [error]))[:2]))


def _causes(failure: Entry) -> dict[str, str]:
    """Returns the line that states each cause of a failure, under a key that is the same whenever it recurs."""
    error = failure.error or ""
    if _MISUSE.search(error) or (failure.tool == EDIT and not _BLOCKED.search(error[:200])):
        return {}  # Most edits fail because the text to replace is not there.
    if failure.tool != SHELL:
        if _MISSING.search(error) or failure.tool == READ:
            path = re.search(r"exist: (\S+?)\.?(?:\s|$)", error)
            return {"/".join(PurePath(path[1] if path else failure.text).parts[-2:]): _cause(error)}
        return {f"{failure.tool} {_VARYING.sub('', _cause(error))}": _cause(error)}
    causes: dict[str, str] = {}
    lines = failure.output.splitlines() or [_cause(error)]
    for line in [line for line in lines if not _VERDICT.search(line)] or lines[:1]:
        if rule := _LINT_RULE.search(line):
            key = rule[1] or rule[2]
        elif _VERDICT.search(line):
            key = " ".join(_job(_main_command(failure.text)))
        else:
            key = _VARYING.sub("", line)
        causes.setdefault(key[:100], _short(line))
    return causes


def _job(words: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the program and its subcommands, such as `gh pr diff`, without options and operands."""
    return (words[0], *[word for word in words[1:] if re.fullmatch(r"[a-z][a-z:-]*", word)][:2])


def _hides_the_failure(failure: Entry, retry: Entry) -> bool:
    """Tells whether a retry only filters the same command's output, or runs other tests than those that failed."""
    before, after = (call.text.partition("|")[0].replace("2>&1", "").split() for call in (failure, retry))
    if before == after:
        return "|" in retry.text
    failed = _main_command(failure.text)
    operands = {word for word in failed if "/" in word and not word.startswith("-")}
    return "test" in " ".join(_job(failed)) and not operands <= set(_main_command(retry.text))


def _shell_fix(failure: Entry, later: list[Entry]) -> _Fix:
    """Returns what fixed a command."""
    failed = _main_command(failure.text)
    edited: dict[str, None] = {}
    was_wrong = _mentioned(_ENVIRONMENT, failure.error or failure.output)
    for distance, call in enumerate(later):
        if call.error is None and call.tool == EDIT:
            edited[PurePath(call.text).name] = None
        if call.failed or call.rejected or call.tool != SHELL:
            continue
        if failed[0] not in call.text and failed[-1] not in call.text:
            continue  # This test is far cheaper than parsing the command.
        words = _main_command(call.text)
        if edited and words == failed:
            return _Fix(f"It passed after edits to {', '.join(list(edited)[:3])}.", 0.5)
        if call.text == failure.text:
            return _Fix("It passed when run again.", 0.5)
        if _hides_the_failure(failure, call):
            continue
        # A retry is the same job with other options, the same arguments through another program, or the same
        # program just after it called the usage wrong. A part of the failed line that passes fixes nothing.
        same_arguments = len(failed) > 1 and words[1 - len(failed) :] == failed[1:]
        corrects_usage = was_wrong and distance < 2 and words[0] == failed[0]
        is_retry = _job(words) == _job(failed) or same_arguments or corrects_usage
        if is_retry and not edited and distance < _RETRY_WITHIN and call.text not in failure.text:
            return _Fix(f"Then `{_short(call.text)}` worked.", 2.0 if was_wrong else 1.0, call)
    return _Fix()


def _file_fix(failure: Entry, later: list[Entry]) -> _Fix:
    for call in later:
        if call.failed or call.rejected or call.tool != failure.tool:
            continue
        if call.text == failure.text:
            return _Fix("It worked when tried again.", 0.1)
        if PurePath(call.text).name == PurePath(failure.text).name:
            return _Fix(f"Then `{_short(call.text)}` worked.", 1.0, call)
    return _Fix()


def call_excerpt(call: Entry, outcome: str = "", limit: int = _MAX_COMMAND_CHARS) -> Excerpt:
    text = one_line(call.text, limit)
    shown = f"$ {text}" if call.tool == SHELL else f"{call.tool} {text}"
    return excerpt(call, f"{shown}\n{call.error if call.rejected else outcome}".strip())


def _diagnosis(cause: str, after: list[Entry]) -> list[Excerpt]:
    """Returns what the agent made of a failure, if it spoke of it soon afterwards."""
    about = set(recurrence.terms(_VARYING.sub("", cause))) - _ANY_FAILURE
    replies = [entry for entry in after[:_DIAGNOSIS_WITHIN] if entry.speaker == "agent"]
    for reply in replies[:3]:
        if passage := findings.passage_about(about, reply.text, 1 if reply is after[0] else 2):
            return [excerpt(reply, passage)]
    return []


def _rejection(call: Entry) -> Sighting:
    key = " ".join(_job(_main_command(call.text)))
    shown = call_excerpt(call)
    return sighting("rejection", call, (key, call.session, "rejected"), shown.text, 1.0, key, [shown])


def sightings(call: Entry, after: list[Entry]) -> Iterator[Sighting]:
    """Yields a signal for each cause of a failure. A cause makes one signal in a session, however often it comes."""
    if call.rejected:
        if call.tool == SHELL:  # Without the user's words, which are a signal of their own, an edit says nothing.
            yield _rejection(call)
        return
    causes = list(_causes(call).items())[:_MAX_CAUSES]
    if not causes:
        return
    later = [entry for entry in after if entry.form == "call"]
    fix = (_shell_fix if call.tool == SHELL else _file_fix)(call, later)
    tool = f"The {call.tool} tool" + (f" on `{_short(call.text)}`" if call.text else "")
    what = f"`{_short(call.text)}`" if call.tool == SHELL else tool
    for key, cause in causes:
        diagnosis = _diagnosis(cause, after)
        score = fix.score + 0.5 * len(diagnosis) + (1.5 if _mentioned(_ENVIRONMENT, cause) else 0.5)
        score -= _ROUTINE_PENALTY * bool(_WORK_IN_PROGRESS.search(cause) or _VERDICT.search(cause))
        excerpts = [
            call_excerpt(call, shortened(cause, _MAX_CAUSE_CHARS)),
            *diagnosis,
            *([call_excerpt(fix.call, "It worked.", _MAX_CAUSE_CHARS)] if fix.call else []),
        ]
        text = f"{what} failed: {cause}\n{fix.sentence}".strip()
        yield sighting("failure", call, (key, call.session), text, score, key, excerpts)
