"""Task runners: how each is called, and which tasks its manifest declares."""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Invocation(NamedTuple):
    task: str
    folder: str = ""
    anywhere: bool = False  # Aimed at some or all packages of a workspace.
    explicit: bool = True  # False where the word could also be a program or a built-in.


class Runner(NamedTuple):
    noun: str
    manifests: tuple[str, ...]
    parse: Callable[[Sequence[str]], Invocation | None]
    tasks: Callable[[str], set[str]]
    is_open: Callable[[str], bool] = lambda _: False  # Whether it may have tasks that it does not list.


def split(words: Sequence[str], valued: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Options and operands. `valued` names the options that take a value."""
    options, operands, rest = {}, [], iter(words)
    for word in rest:
        if word == "--":
            break
        name, has_value, value = word.partition("=")
        if word.startswith("-"):
            options[name] = value if has_value or name not in valued else next(rest, "")
        elif not has_value:
            operands.append(word)
    return options, operands


def _first(options: dict[str, str], *names: str) -> str:
    return next((options[name] for name in names if name in options), "")


_FOLDER_OPTIONS = ("-C", "--dir", "--cwd", "--prefix")
_WORKSPACE_OPTIONS = ("--filter", "-F", "--workspace")
_NODE_BUILT_INS = frozenset(
    (
        "add audit bin cache ci config create dedupe deploy dlx doctor env exec fetch i import info init install"
        " link list login ls outdated pack patch prune publish rebuild remove rm root setup store unlink up"
        " update upgrade version why workspace workspaces x"
    ).split()
)


def _node(words: Sequence[str]) -> Invocation | None:
    program = words[0]
    valued = (*_FOLDER_OPTIONS, *_WORKSPACE_OPTIONS, *(["-w"] if program == "npm" else []))
    options, operands = split(words[1:], valued)
    folder = _first(options, *_FOLDER_OPTIONS)
    anywhere = bool(options.keys() & {*_WORKSPACE_OPTIONS, "-w", "-r", "--recursive", "--workspaces"})
    if "--if-present" in options or not operands:
        return None
    if operands[0] in ("run", "run-script") and len(operands) > 1:
        return Invocation(operands[1], folder, anywhere, explicit=program in ("npm", "pnpm"))
    if program == "npm":
        return Invocation("test", folder, anywhere) if operands[0] == "test" else None
    if operands[0] in _NODE_BUILT_INS or (program == "bun" and operands[0] in ("test", "build")):
        return None
    return Invocation(operands[0], folder, anywhere, explicit=False)


def _scripts(text: str) -> set[str] | None:
    try:
        return set(json.loads(text).get("scripts", ()))
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None


def _make(words: Sequence[str]) -> Invocation | None:
    options, operands = split(words[1:], ("-C", "--directory", "-f", "--file", "-j"))
    if not operands or options.keys() & {"-f", "--file"}:
        return None
    return Invocation(operands[0], _first(options, "-C", "--directory"))


def _make_targets(text: str) -> set[str]:
    rules = re.findall(r"^([^\s#:=][^#:=\n]*):(?!:?=)", text.replace("\\\n", " "), re.M)
    return {target for rule in rules for target in rule.split()}


def _make_is_open(text: str) -> bool:
    return bool(
        re.search(r"^-?include\s|^[^\s#:=]*(?:%|\$[({])[^\s#:=.]*\s*:(?!=)|^\.DEFAULT\s*:|\$\(eval\b", text, re.M)
    )


def _just(words: Sequence[str]) -> Invocation | None:
    return Invocation(words[1]) if len(words) > 1 else None


def _recipes(text: str) -> set[str]:
    return {
        *re.findall(r"^@?([\w-]+)[^\n:]*:(?!=)", text, re.M),
        *re.findall(r"^(?:alias|mod\??) +([\w-]+)", text, re.M),
    }


_NODE = Runner(
    "script",
    ("package.json",),
    _node,
    lambda text: _scripts(text) or set(),
    lambda text: _scripts(text) is None,
)

RUNNERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _NODE),
    "make": Runner("target", ("GNUmakefile", "Makefile", "makefile"), _make, _make_targets, _make_is_open),
    "just": Runner("recipe", ("justfile", "Justfile", ".justfile"), _just, _recipes, lambda text: "import" in text),
}
