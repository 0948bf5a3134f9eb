"""Tells whether a command or an edit is one that a fact is about. Hooks import this, so it parses the shell itself."""

import re
from collections.abc import Iterator
from itertools import islice

Triggers = dict[str, list[str]]  # Commands and globs, under the names of these two fields of a fact.
COMMAND, EDIT = FIELDS = ("before_command", "before_edit")

_HERE_DOCUMENT = r"(?<!<)<<-?[ \t]*['\"\\]?([A-Za-z_][\w-]{0,80}+)[^\n]{0,500}+\n"
_MAX_HERE_DOCUMENTS = 50
_QUOTED = r"""'([^']*)'?|"((?>(?:\\.|[^"\\]++)*))"?|\\(.)"""
# A comment, a redirection's sign, the end of a command, or a word. A quote that is never closed runs to the end.
_TOKEN = rf"""#[^\n]*|(?P<sign>&?\d*[<>]+&?)|(?P<end>[;&|()`\n])|(?P<word>(?>(?:{_QUOTED}|[^\s;&|()`<>'"\\]++)+))"""
# What may stand before the program: `sudo -E timeout 60 git push`, `then make`.
_WRAPPERS = "sudo|env|time|timeout|nice|nohup|exec|command|xargs"
_PREFIX = rf"\w+=.*|-.*|\d+[smh]?|{_WRAPPERS}|if|then|elif|else|while|until|do|[!{{]"
# These run the program or script that follows: `npx prisma`, `bash deploy.sh`, `uv run alembic`.
_LAUNCHER = (
    r"(?:(?:ba|z)?sh|source|\.|python[\d.]*|node|ruby|npx|bunx|uvx"
    r"|(?:npm|pnpm|yarn|bundle|uv|poetry|pipenv|pdm) (?:exec|dlx|run)|pnpm|yarn) "
)
_TAKES_A_VALUE = ("-u", "-g", "-C", "-I", "-v")  # As in `sudo -u deploy`, and `command -v git`, which runs nothing.


def _without_here_documents(line: str) -> str:
    start = 0
    for _ in range(_MAX_HERE_DOCUMENTS):
        opening = re.compile(_HERE_DOCUMENT).search(line, start)
        if opening is None:
            break
        start = opening.end()
        if closing := re.compile(rf"^[ \t]*{opening[1]}\r?$", re.M).search(line, start):
            line = line[:start] + line[closing.end() :]
    return line


def _from_program(words: list[str]) -> list[str]:
    """Returns a command from its program's name on. The variables that it sets first are moved to its end."""
    for at, word in enumerate(words):
        if not re.fullmatch(_PREFIX, word, re.S) and not (at and words[at - 1] in _TAKES_A_VALUE):
            return [word.rpartition("/")[2], *words[at + 1 :], *(earlier for earlier in words[:at] if "=" in earlier)]
    return []


def commands_in(line: str) -> list[list[str]]:
    """Returns the words of each command in a chain, from its program's name on. A quoted string is one word."""
    commands: list[list[str]] = [[]]
    is_redirected = False
    for token in re.finditer(_TOKEN, _without_here_documents(line).replace("\\\n", ""), re.S):
        if token["end"]:
            commands.append([])
        elif token["word"] and not is_redirected:
            commands[-1].append(re.sub(_QUOTED, r"\1\2\3", token["word"], flags=re.S))
        is_redirected = bool(token["sign"])
    return list(filter(None, map(_from_program, commands)))


def _has_subcommand(arguments: list[str], subcommand: str) -> bool:
    """Tells whether only options and their values come before it, as in `git -C web push` or `make V=1 fw`."""
    may_be_value = False
    for word in arguments:
        if word == subcommand:
            return True
        if not (may_be_value or word.startswith("-") or "=" in word):
            return False
        may_be_value = bool(re.fullmatch(r"-[A-Za-z]|--(?!no-)[\w-]+", word))
    return False


def _has_word(arguments: list[str], word: str) -> bool:
    """Tells whether a word is present. `--tag=x` counts as `--tag`, and `-fr` or `-r -f` as `-rf`."""
    if any(given == word or given.startswith(f"{word}=") for given in arguments):
        return True
    letters = "".join(given for given in arguments if re.fullmatch(r"-[A-Za-z]{1,4}", given))
    return bool(re.fullmatch(r"-[A-Za-z]{1,4}", word)) and set(word) <= set(letters)


def _with_launched(commands: list[list[str]]) -> Iterator[list[str]]:
    """Yields each command, and the one that it launches."""
    for command in commands:
        yield command
        if launcher := re.match(_LAUNCHER, " ".join(command[:3])):
            yield from filter(None, [_from_program(command[launcher[0].count(" ") :])])


def runs(commands: list[list[str]], wanted: str) -> bool:
    """Tells whether the wanted program and subcommand lead one of the commands, which also has the other words."""
    for program, *words in islice(commands_in(wanted), 1):
        for arguments in (command[1:] for command in _with_launched(commands) if command[0] == program):
            # The goals of `make` may stand in any order.
            has_none = not words or words[0].startswith("-") or "=" in words[0] or program == "make"
            leads = has_none or _has_subcommand(arguments, words[0])
            if leads and all(_has_word(arguments, word) for word in words):
                return True
    return False


def _glob_pattern(written: str) -> str:
    """Returns a regex for the paths that a glob names, or that lie below those. One with no slash counts anywhere."""
    from wcmatch import glob

    path = written.rstrip("/")
    path = path.removeprefix("./").lstrip("/") if "/" in path else f"**/{path}"
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    return "|".join(glob.translate([path, f"{path}/**"], flags=flags, limit=0)[0])


def patterns(triggers: Triggers) -> list[tuple[str, str, str]]:
    """Returns the field of each command and glob, how it is written, and the form in which a hook matches it."""
    commands = [(COMMAND, command, command) for command in triggers.get(COMMAND, ())]
    return [*commands, *((EDIT, glob, _glob_pattern(glob)) for glob in triggers.get(EDIT, ()))]


def problem(triggers: Triggers) -> str | None:
    """Returns why one of the commands or globs cannot be used, or None."""
    for command in triggers.get(COMMAND, ()):
        if len(command) > 200 or len(commands_in(command)) != 1:
            return f'give one short command with no chain, such as "git push --force", and not "{command[:200]}"'
    for path in triggers.get(EDIT, ()):
        is_small = len(path) <= 200 and path.count("*") <= 6 and path.count("{") <= 2 and ".." not in path
        if not (is_small and path.strip("./")) or re.match(r"[~/]|\w:", path):
            return f'give a short glob from the repo\'s root, such as "db/**/*.sql", and not "{path[:200]}"'
    return None


def describe(triggers: Triggers) -> str:
    commands = [f"`{command}`" for command in triggers.get(COMMAND, ())]
    return " or ".join([*commands, *(f"an edit of `{path}`" for path in triggers.get(EDIT, ()))])
