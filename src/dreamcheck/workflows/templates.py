"""Reduces a command to a template, without what varies: `pytest -q tests/test_a.py -k login` is `pytest -k`.

Templates are stored. A change to these rules needs a migration that empties `call_steps`.
"""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from dreamcheck.redact import REDACTED_PATTERN, redact
from dreamcheck.repo import shell, tasks

_MAX_WORDS = 5
_CUT = "\n[…]\n"  # Where history left out the middle of a long command.

# These only look around, or make small moves between the real steps of a workflow.
_TRIVIAL_PROGRAMS = frozenset(
    """. : [ [[ alias awk base64 basename bat break cat cd chmod clear cmp column comm command continue cp cut date df
    diff dirname du echo egrep env eval exit export false fd file find grep head hexdump hostname id jq kill killall
    less ln ls lsof man md5 md5sum mkdir mktemp more mv nl od open paste pgrep pkill popd printenv printf ps pushd pwd
    read readlink realpath return rev rg rm rmdir sed seq set sha256sum shasum sleep sort source stat strings tac tail
    tee test touch tr trap tree true type uname uniq unset wait wc whereis which whoami xargs xxd yes yq
    apply_patch dreamcheck""".split()
)
_GIT_STEPS = frozenset("cherry-pick fetch lfs merge pull push rebase submodule subtree tag".split())
# With these tools, such a verb only looks around: `docker ps`, `gh pr view`.
_READ_ONLY_VERBS = frozenset(
    "checks describe diff doc env get help info inspect list logs ls ps show status version view".split()
)
_VERB_TOOLS = frozenset("brew docker gh glab go kubectl pip pip3 systemctl".split())
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(?:ba|z)?sh|tsx|ts-node")
_PREFIX_PROGRAMS = frozenset(("env", "nice", "nohup", "sudo", "time", "timeout", "exec"))
_OUTPUT_OPTIONS = frozenset("-v -vv -q -s --verbose --quiet --silent --color --no-color --no-pager".split())

_PROGRAM = re.compile(r"[\w./+-]{1,80}")
_VERB = re.compile(r"(?![0-9a-f]{7,}$)(?!.*\d{4})[a-z][a-z0-9:_-]{0,29}")  # `build:web`, but not a commit or a date
_MODULE = re.compile(r"[A-Za-z_][\w.]{0,59}")
_SCRIPT = re.compile(r"(?!/)[\w./-]{1,80}\.(?:py|sh|bash|[cm]?[jt]s|rb|pl|php)")
# A short option may have its value joined to it, and after -p that is often a password.
_OPTION = re.compile(r"--[a-z][a-z0-9-]{0,29}|-[A-Za-z]{1,3}|-(?!p)[a-z]{4,12}")


def from_line(line: str) -> list[list[str]]:
    """Returns the templates in a command line, grouped into runs: `a && b || c` is [[a, b], [c]]."""
    start, cut, _ = line.partition(_CUT)
    runs = shell.command_sequences(REDACTED_PATTERN.sub("$WITHHELD", start))
    if cut and runs:
        runs[-1] = runs[-1][:-1]  # The last command before the cut may be incomplete.
    templates = [list(filter(None, map(_from_words, run))) for run in runs]
    return [run for run in templates if run]


def _from_words(words: Sequence[str]) -> str:
    """Returns the template of one command, or "" for a trivial one."""
    words = _without_prefix(words)
    if not words or words[0] in _TRIVIAL_PROGRAMS or not _PROGRAM.fullmatch(words[0]):
        return ""
    words = [_program(words[0]), *words[1:]]
    inner = tasks.without_wrappers(words) if words[0] != "uvx" else words[1:] or words
    wrapper = [word for word in words[: max(0, len(words) - len(inner))] if _VERB.fullmatch(word)]
    if not wrapper:
        inner = words  # There was nothing to unwrap, and the attempt splits quoted text.
    kept = _significant_words([_program(inner[0]), *inner[1:]])
    return _without_secrets(" ".join([*wrapper, *kept[:_MAX_WORDS]])) if kept else ""


@lru_cache(maxsize=4096)
def _without_secrets(template: str) -> str:
    """Redacts a template again, since dropping words can put a value next to its label."""
    return REDACTED_PATTERN.sub("", redact(template)).strip()


def _without_prefix(words: Sequence[str]) -> Sequence[str]:
    """Drops a prefix with its arguments, such as `sudo -u web` or `timeout 60`."""
    while words and words[0] in _PREFIX_PROGRAMS:
        words = words[1:]
        while words and re.match(r"-|\d|\w+=", words[0]):
            words = words[2 if words[0] == "-u" else 1 :]
    return words


def _program(word: str) -> str:
    """Keeps the path of a project's own script, and drops that of an installed program such as `.venv/bin/pytest`."""
    is_installed = word.startswith("/") or re.search(r"(?:venv|node_modules)/", word)
    return posixpath.basename(word) if is_installed else word


def _significant_words(words: list[str]) -> list[str]:
    """Returns the program, its first verbs and the names of its options, or nothing for a trivial command."""
    program, *rest = words
    if posixpath.basename(program) in _TRIVIAL_PROGRAMS or not _PROGRAM.fullmatch(program):
        return []
    if "--help" in rest or "--version" in rest:
        return []
    head = [program]
    if _INTERPRETER.fullmatch(program):
        while rest and rest[0] in ("-u", "-e", "-x", "-B") and program.startswith(("python", "bash", "sh")):
            rest = rest[1:]
        module = rest[1] if len(rest) > 1 and rest[0] == "-m" else ""
        if _MODULE.fullmatch(module) and module not in (*_TRIVIAL_PROGRAMS, "json.tool"):
            head, rest = [program, *rest[:2]], rest[2:]
        elif rest and _SCRIPT.fullmatch(rest[0]):
            head, rest = [program, rest[0]], rest[1:]
        else:
            return []  # This is throwaway code, as in `python -c`.
    runner = tasks.RUNNERS.get(program)
    call = runner.parse(words) if runner else None
    verbs, options = _verbs_and_options(rest, call.task if call else "")
    if program == "git":
        return ["git", verbs[0], *options] if verbs and verbs[0] in _GIT_STEPS else []
    if program in _VERB_TOOLS and {*verbs[:2]} & _READ_ONLY_VERBS and words[:2] != ["go", "get"]:
        return []
    return [*head, *verbs[:3], *options]


def _verbs_and_options(words: list[str], task: str) -> tuple[list[str], list[str]]:
    verbs, options = [], set()
    may_be_value = False  # The word after an option may be its value, and then is not a verb.
    for word in words:
        if word == "--":
            break
        name, has_value, _ = word.partition("=")
        if word.startswith("-"):
            may_be_value = not has_value and name not in _OUTPUT_OPTIONS
            if name not in _OUTPUT_OPTIONS and name != "-C" and _OPTION.fullmatch(name):
                options.add(name)
            continue
        if _VERB.fullmatch(word) and (word == task or not may_be_value):
            verbs.append(word)
        may_be_value = False
    return verbs, sorted(options)


def job(template: str) -> str:
    """Returns what a template does, however it is started: `uv run python -m pytest -x` is `pytest`."""
    words = tasks.without_wrappers(template.split(" "))
    runner = tasks.RUNNERS.get(words[0])
    call = runner.parse(words) if runner and words[0] != "cargo" else None
    if call:
        return task_job(call.task)
    words = [word for word in words if not word.startswith("-")]
    if len(words) > 1 and _INTERPRETER.fullmatch(words[0]):
        words = words[1:]
    return " ".join(words).removeprefix("./")


def task_job(name: str) -> str:
    return f"task {name}"


def options(template: str) -> set[str]:
    return {word for word in template.split(" ") if word.startswith("-") and word != "-m"}
