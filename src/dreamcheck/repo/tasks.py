"""Task runners: how each is called, and which tasks its manifest declares."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dreamcheck.repo import manifests
from dreamcheck.repo.manifests import table
from dreamcheck.textfile import TextFile

ANY = "*"  # Among a manifest's tasks, a glob stands for those that it does not list by name.
_FOLDER_OPTIONS = ("-C", "--dir", "--cwd", "--prefix")
_PACKAGE_OPTIONS = ("--filter", "-F", "--workspace")
_NODE_BUILT_INS = frozenset(
    "add audit bin cache ci config create dedupe deploy dlx doctor env exec fetch i import info init install link list"
    " login ls outdated pack patch prune publish rebuild remove rm root run setup store unlink up update"
    " upgrade version why workspaces x".split()
)
_CARGO_BUILT_INS = frozenset(
    "add b bench build c check clean clippy d doc fix fmt init install new publish r run t test tree update".split()
)
_WRAPPERS = re.compile(
    r"(?:(?:uv|poetry|pdm|hatch|pipenv|rye) run|bundle exec|mise (?:exec|x) --|npx|time|sudo"
    r"|python3? -m(?= (?:tox|poe)\b))(?: --?\S+)* "
)


class Invocation(NamedTuple):
    task: str
    folder: str = ""
    package: str = ""  # The workspace package that it is aimed at, or ANY.
    explicit: bool = True  # False where the word could also be a program or a built-in.
    more: tuple[str, ...] = ()  # Further tasks in the same call.


class Runner(NamedTuple):
    noun: str
    manifests: tuple[str, ...]
    parse: Callable[[Sequence[str]], Invocation | None]
    tasks: Callable[[str, bytes], set[str]]
    includes: str = ""  # A pattern for other files that may declare its tasks.


def _split(words: Sequence[str], valued: Sequence[str] = ()) -> tuple[dict[str, str], list[str]]:
    """Returns the options and the operands. `valued` names the options that take a value."""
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


def _keys(*keys: str) -> Callable[[str, bytes], set[str]]:
    def tasks(path: str, content: bytes) -> set[str]:
        document = manifests.parse(path, content)
        return {ANY} if document is None else set(table(document, *keys))

    return tasks


def _node(words: Sequence[str]) -> Invocation | None:
    program = words[0]
    by_package = (*_PACKAGE_OPTIONS, *(["-w"] if program == "npm" else []))
    options, operands = _split(words[1:], (*_FOLDER_OPTIONS, *by_package))
    is_recursive = options.keys() & {"-w", "-r", "--recursive", "--workspaces"}
    package = _first(options, *by_package) or (ANY if is_recursive else "")
    if operands[:1] == ["workspace"]:
        package, operands = "".join(operands[1:2]), operands[2:]
    call = Invocation("", _first(options, *_FOLDER_OPTIONS), package)
    if "--if-present" in options or not operands:
        return None
    if operands[0] in ("run", "run-script") and len(operands) > 1:
        # yarn and bun also run programs this way, but no program has a colon in its name.
        return call._replace(task=operands[1], explicit=program in ("npm", "pnpm") or ":" in operands[1])
    if program == "npm" and operands[0] in ("test", "start"):
        return call._replace(task=operands[0], explicit=operands[0] == "test")
    if program == "npm" or operands[0] in _NODE_BUILT_INS or (program == "bun" and operands[0] in ("test", "build")):
        return None
    return call._replace(task=operands[0], explicit=":" in operands[0])


def _make(words: Sequence[str]) -> Invocation | None:
    options, operands = _split(words[1:], ("-C", "--directory", "-f", "--file"))
    operands = [operand for operand in operands if not operand.isdecimal()]
    if not operands or options.keys() & {"-f", "--file"}:
        return None
    return Invocation(operands[0], _first(options, "-C", "--directory"), more=tuple(operands[1:]))


def _make_targets(_: str, content: bytes) -> set[str]:
    text = TextFile.decode(content).text.replace("\\\n", " ")
    rules = re.findall(r"^([^\s#:=][^#:=\n]*):(?!:?=)", text, re.M)
    targets = {re.sub(r"%|\$[({].*[)}]", ANY, target) for rule in rules for target in rule.split()}
    # With `include $(FILES)`, a `.DEFAULT` rule or a `%:` rule, any word may be a target.
    is_open = re.search(r"^%\s*:|^-?include\s.*\$|^\.DEFAULT\s*:|^\$\((?:eval|foreach)\b", text, re.M)
    # A target that is only a variable is nearly always a file to build, such as a tool.
    named = {target for target in targets if target.strip(ANY)}
    return named | {ANY} if is_open else named


def _just(words: Sequence[str]) -> Invocation | None:
    return Invocation(words[1].partition("::")[0]) if len(words) > 1 else None


def _recipes(_: str, content: bytes) -> set[str]:
    text = TextFile.decode(content).text
    recipes = set(re.findall(r"^@?([\w-]++)[^\n:]*:(?!=)", text, re.M))
    recipes.update(re.findall(r"^(?:alias|mod\??) +([\w-]+)", text, re.M))
    return recipes | {ANY} if re.search(r"^set fallback", text, re.M) else recipes


def _mise(words: Sequence[str]) -> Invocation | None:
    options, operands = _split(words[1:], ("-C", "--cd"))
    is_run = operands[:1] in (["run"], ["r"]) and len(operands) > 1
    # Tasks can also be scripts in several folders, or come from the user's own config.
    return Invocation(operands[1], _first(options, "-C", "--cd"), explicit=False) if is_run else None


def _aliased_tasks(path: str, content: bytes) -> set[str]:
    tasks = table(manifests.parse(path, content), "tasks")
    aliases = (table(task).get("alias") or table(task).get("aliases", []) for task in tasks.values())
    return {*tasks, *(str(name) for alias in aliases for name in (alias if isinstance(alias, list) else [alias]))}


def _poe(words: Sequence[str]) -> Invocation | None:
    options, operands = _split(words[1:], ("-C", "--directory"))
    return Invocation(operands[0], _first(options, "-C", "--directory")) if operands else None


def _poe_tasks(path: str, content: bytes) -> set[str]:
    document = manifests.parse(path, content)
    poe = table(document, "tool", "poe") or table(document)
    return {*table(poe, "tasks"), *([ANY] if document is None or "include" in poe else [])}


def _tox(words: Sequence[str]) -> Invocation | None:
    given = _first(_split(words[1:], ("-e",))[0], "-e").split(",")
    own = [name for name in given if name and not re.match(r"(?:py|pypy)[\d.]*(?:-|$)|ALL$", name)]
    return Invocation(own[0], more=tuple(own[1:])) if own else None


def _tox_environments(path: str, content: bytes) -> set[str]:
    """Takes every word of the configuration for the start of a name, since factors combine: `lint-py312`."""
    text = TextFile.decode(content).text
    if path.endswith(".toml"):
        document = manifests.parse(path, content)
        text = str(table(document, "tool", "tox") if path.endswith("pyproject.toml") else document)
    else:
        text = " ".join(re.findall(r"^\[testenv:.*|^env_?list.*(?:\n[ \t].*)*|^[ \t]+[\w,!{}-]+:", text, re.M))
    return {name for word in re.findall(r"\w+", text) for name in (word, f"{word}-{ANY}")}


def _task(words: Sequence[str]) -> Invocation | None:
    options, operands = _split(words[1:], ("-d", "--dir"))
    return Invocation(operands[0], _first(options, "-d", "--dir"), explicit=False) if operands else None


def _cargo(words: Sequence[str]) -> Invocation | None:
    operands = [word for word in _split(words[1:])[1] if not word.startswith("+")]
    return Invocation(operands[0], explicit=False) if operands and operands[0] not in _CARGO_BUILT_INS else None


def _program(words: Sequence[str]) -> Invocation:
    return Invocation(words[0], explicit=False)


def _programs(path: str, content: bytes) -> set[str]:
    document = manifests.parse(path, content)
    if document is None:
        return {ANY}
    own = [str(document.get("name", "")).rpartition("/")[2]] if isinstance(document.get("bin"), str) else []
    python = {*table(document, "project", "scripts"), *table(document, "tool", "poetry", "scripts")}
    return {*python, *table(document, "bin"), *own}


_MISE_FILES = ("mise.toml", ".mise.toml", ".config/mise.toml", ".mise/config.toml")
_NODE = Runner("script", ("package.json",), _node, _keys("scripts"))

RUNNERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _NODE),
    "make": Runner("target", ("GNUmakefile", "Makefile", "makefile"), _make, _make_targets, r"\.ma?k$|Makefile\.\w+$"),
    "just": Runner("recipe", ("justfile", "Justfile", ".justfile"), _just, _recipes, r"\.just$"),
    "mise": Runner("task", _MISE_FILES, _mise, _aliased_tasks),
    "task": Runner("task", ("Taskfile.yml", "Taskfile.yaml"), _task, _aliased_tasks, r"(?i)taskfile.*\.ya?ml$"),
    "poe": Runner("poe task", ("pyproject.toml", "poe_tasks.toml"), _poe, _poe_tasks),
    "tox": Runner("tox environment", ("tox.ini", "tox.toml", "pyproject.toml"), _tox, _tox_environments),
    "cargo": Runner("alias", (".cargo/config.toml", ".cargo/config"), _cargo, _keys("alias")),
}

# Any other first word may be one of the project's own console scripts.
PROGRAM = Runner("console script", ("pyproject.toml", "package.json"), _program, _programs)


def without_wrappers(words: Sequence[str]) -> list[str]:
    """Returns the command inside `uv run` and the like."""
    line = " ".join(words)
    while wrapper := _WRAPPERS.match(line):
        line = line[wrapper.end() :]
    return line.split(" ")
