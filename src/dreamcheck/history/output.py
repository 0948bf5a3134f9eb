"""Picks out the lines of a command's output that report a failure. Nothing else of it is stored."""

import re

from ahocorasick_rs import AhoCorasick, MatchKind

_MAX_LINES, _MAX_LINE_CHARS = 12, 300
_MAX_SCANNED_CHARS = 6000  # From each end, where compilers and test runners put their verdicts.

# What a program prints only when something is wrong, whatever exit code a pipe into `tail` then leaves.
_FAILURE = re.compile(
    r"\s*(?:[\w./@\[\]()-]+\.\w+(?::\d+:\d+:? |:\d+: (?:error|warning)|\(\d+,\d+\): )\S"  # app.go:3:1: unused
    r"|\S+\.\w+:\d+ (?:error )?[A-Z]{1,4}\d{3}\b"  # README.md:3 MD040/fenced-code-language
    r"|\d+:\d+ +error "  # ESLint
    r"|(?:\[?[\w./@-]+\]?:? )?(?:error|fatal|panic|Error|ERROR|FATAL)(?:\[\w+\]| [A-Z]+\d+)?: \S"
    r"|(?:E +)?[\w.]+(?:Error|Exception)(?: \[\w+\])?: \S"
    r"|(?:--- FAIL:|FAILED|ERR_\w+|npm (?:ERR!|error)|✖|✗|⨯|×) +\S"
    r"|\S+:.{0,200}(?:command not found|No such file or directory|[Pp]ermission denied|no matches found"
    r"|\(HTTP [45]\d\d\)))"
)
# Each such line has one of these, or a position. Most output has neither, and is passed over at once.
_WORDS = AhoCorasick(
    "rror|ERR|fatal|FATAL|panic|Exception|FAIL|✖|✗|⨯|×|not found|No such|denied|no matches|(HTTP".split("|"),
    matchkind=MatchKind.LeftmostFirst,  # Only this kind is searched with SIMD, which is over ten times as fast.
)
_POSITION = re.compile(r":\d+(?::\d+:? | [A-Z]{1,4}\d{3})")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A command that only displays files or history shows errors that are not its own: "git log | head".
_DISPLAYS = re.compile(
    r"\s*(?:cd \S+ *(?:&&|;) *)?(?:cat|head|tail|sed|awk|grep|rg|jq|find|git (?:show|diff|log|grep|blame))\b[^;&]*$"
)


def failure_lines(command: str, output: str) -> list[str]:
    """Returns the first few lines that report a failure, whole. Of those that differ only in numbers, one is kept."""
    if len(output) > 2 * _MAX_SCANNED_CHARS:
        start, end = output[:_MAX_SCANNED_CHARS].rpartition("\n")[0], output[-_MAX_SCANNED_CHARS:].partition("\n")[2]
        output = f"{start}\n{end}"
    if not (_WORDS.find_matches_as_strings(output) or _POSITION.search(output)) or _DISPLAYS.match(command):
        return []
    lines = (line.strip() for line in _COLOUR.sub("", output).splitlines() if len(line) <= _MAX_LINE_CHARS)
    return list({re.sub(r"\d+", "", line): line for line in lines if _FAILURE.match(line)}.values())[:_MAX_LINES]
