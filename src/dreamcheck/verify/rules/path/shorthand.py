"""Checks names that stand for files: Python modules, globs, routes, Gradle modules, and the agent's own extensions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dreamcheck.repo.memo import kept
from dreamcheck.repo.symbols import is_test
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_example, is_vendored
from dreamcheck.verify.extract import Mention, Passage
from dreamcheck.verify.rules.base import ClaimResult
from dreamcheck.verify.rules.path.references import WILDCARD, PathReference
from dreamcheck.verify.rules.path.removals import removed

_MODULE = re.compile(r"(?:^|\bpython[\d.]* -m )([a-z_]\w*(?:\.[a-z_]\w*)+)(?:$| |:)", re.A)  # `shop.billing`
# A file that a framework serves by its place: `app/(shop)/cart/page.tsx`, `pages/cart.vue`, `routes/cart/+page.svelte`.
_ROUTE_FILE = re.compile(
    r"(?:^|/)(?:(?:app|routes)(/.+)/\+?(?:page|route|server)|pages(/[a-z\[].*?)(?:/index)?)\.(?:[jt]sx?|vue|svelte|astro)$"
)
_GRADLE_FILE = re.compile(r"(.+)/build\.gradle(?:\.kts)?$")
_PROGRAM_FILE = re.compile(r"(?:^|/)cmd/([\w-]+)/main\.go$")  # It is built as `bin/NAME`.
_EXTENSION_FILE = re.compile(
    r"(?:^|/)(?:skills?/(?:.+/)?(?P<skill>[\w-]+)/SKILL\.md|agents?/(?:.+/)?(?P<agent>[\w-]+)(?:\.agent)?\.md"
    r"|(?:commands?|prompts)/(?P<command>[\w/-]+)(?:\.prompt)?\.(?:md|toml))$"
)
_BUILT_IN = ("/review", "/init", "/plan", "/help", "/status", "/debug", "/memory", "/context", "/security-review")
_SIGNED = re.compile(r"(?<![^\s`,(|*「（])[/:$@]\w[\w/:\[\]{}-]*(?<![:/])(?![\w/-]|\.\w)", re.A)
_PLAIN = re.compile(r"`([a-z][\w-]*)`|(?<![\w/`-])[a-z]\w*(?:-\w+)+(?![\w/.`-])|(?<=the )\w+(?= skill| subagent)", re.A)
_PARAMETER = re.compile(r"(?<=/)(?:\[+[\w.]+\]+|\{\w+\}|:\w+)")  # `/items/[id]`, `/items/{id}`, `/items/:id`
_NAMES_AN_EXTENSION = re.compile(r"skill|agent|スキル|エージェント|技能|代理|스킬|에이전트", re.I)


def decide_glob(reference: PathReference, view: RepoView) -> ClaimResult | None:
    """Reports a glob that once matched and now matches nothing. One with no folder, `*_test.go`, is a naming rule."""
    mention, parts = reference.mention, WILDCARD.split(reference.path.removeprefix("./"))
    if not mention.is_claim or not re.search(r"\w/", parts[0]):
        return None
    gone = view.history.gone.matching(_pattern(parts))
    if not gone or view.tree.paths.matching(_pattern(parts)):
        return None
    # `skills/<name>/` and `runs/job-*/` say where such folders go, which stays true while the folder does.
    is_template = re.search(r"[^*]\*/|[<{]", f"{reference.path}/" if mention.text[-1] == "/" else reference.path)
    is_folder_left = view.tree.paths.ending_in(parts[0].rpartition("/")[0])
    result = _lost(mention, gone, f"{reference.path} matches no file", view)
    result = result and result._replace(rewrite=_in_renamed_folder(mention, parts, view))
    return result and result.proved_if(not (is_template and is_folder_left))


def _pattern(parts: list[str]) -> str:
    """Returns a regex for the paths that a glob matches, given the text around its wildcards."""
    return rf"(?:^|/){'.*'.join(map(re.escape, parts[:6]))}(?:/|$)"


def _in_renamed_folder(mention: Mention, parts: list[str], view: RepoView) -> str | None:
    """Returns a glob with the new name of the folder that it starts with, if it then matches again."""
    old = parts[0].rpartition("/")[0]
    is_gone = old in view.history.gone.folders and mention.text.startswith(old)
    new = removed(mention, old, view).replacement if is_gone else None
    is_matching = new and view.tree.paths.matching(_pattern([parts[0].replace(old, new, 1), *parts[1:]]))
    return mention.text.replace(old, new, 1) if new and is_matching else None


def _lost(mention: Mention, files: list[str], what: str, view: RepoView) -> ClaimResult | None:
    """Returns the result for a name whose files are all gone, by the last of them. Git may ignore them now."""
    history = view.history
    own = [file for file in files if not is_vendored(file)]
    last = max(own, key=lambda file: (history.removal(file).time, file), default=None)
    if last is None or view.tree.ignored([last]) or view.tree.exists(last):
        return None
    result = removed(mention, last, view)
    return result._replace(message=f"{what}: {result.message}", replacement=None)


@kept
def _files_by_name(view: RepoView, are_gone: bool) -> dict[str, list[str]]:
    """Returns the files behind each route (`/cart`), Gradle module (`:core:ui`), program, command, skill and agent."""
    files = defaultdict(list)
    for file in (view.history.gone if are_gone else view.tree.paths).files:
        names = []
        if route := _ROUTE_FILE.search(file):
            names = [_PARAMETER.sub("*", re.sub(r"/\(.*?\)|/\[(?:locale|lang)\]", "", route[1] or route[2]))]
        elif program := _PROGRAM_FILE.search(file):
            names = [f"bin/{program[1]}"]
        elif module := _GRADLE_FILE.match(file):
            names = [":" + module[1].removeprefix("android/").replace("/", ":")]
        elif (extension := _EXTENSION_FILE.search(file)) and not is_example(file.replace(".github/", "")):
            name = extension["skill"] or extension["agent"] or extension["command"]
            names = [name] if extension["agent"] else [name, f"/{name.replace('/', ':')}", f"/{name.split('/')[-1]}"]
        for name in names:
            files[name].append(file)
    return dict(files)


def check_names(passages: list[Passage], mentions: list[Mention], view: RepoView) -> Iterator[ClaimResult]:
    """Reports the routes, Gradle modules, commands, skills and agents whose files are gone."""
    marked = [mention for mention in _marked_words(passages, mentions) if mention.is_claim]
    lost = _files_by_name(view, True) if marked else {}
    for mention in marked:
        name = _name(mention.text, lost)
        if name is None or _has_other_files(name, view):
            continue
        if result := _lost(mention, lost[name], f"{name} lost its file", view):
            # Under "The commands in `old/`:", the folder's own finding stands for the whole list.
            lead = " ".join(mention.statement.parents)
            is_covered = any(f"`{posixpath.dirname(file)}/`" in lead for file in lost[name])
            yield result.proved_if(not is_covered and not _is_spelled_in_code(name, view))


def _marked_words(passages: list[Passage], mentions: list[Mention]) -> Iterator[Mention]:
    """Yields the words that are written as names: `/ship`, `:core:ui`, and the name in "the `deploy` skill"."""
    for line in (mention for mention in mentions if mention.form == "shell"):
        words = (word for word in _SIGNED.finditer(line.text) if word[0][0] == ":" or not word.start())
        yield from (replace(line, text=word[0]) for word in words)
        yield from (replace(line, text=program) for program in re.findall(r"^(?:\./)?(bin/[\w-]+)(?!\S)", line.text))
    for passage in passages:
        yield from (passage.mention(*word.span(), "code") for word in _SIGNED.finditer(passage.text))
        context = " ".join((passage.text, passage.statement.heading, *passage.statement.parents))
        for word in _PLAIN.finditer(passage.text) if _NAMES_AN_EXTENSION.search(context) else ():
            mention = passage.mention(*word.span(), "code" if word[1] else "prose", word[1] or word[0])
            is_in_list = word[1] and "-" in word[1]  # "`test-runner`: runs the tests", under "Agents".
            if is_in_list or _NAMES_AN_EXTENSION.search(f"{mention.before[-10:]} {mention.after[:12]}"):
                yield mention


def _name(word: str, known: dict[str, list[str]]) -> str | None:
    """Returns the known name that a word spells, if any. `:core:ui:test` runs a task of the module `:core:ui`."""
    name = _PARAMETER.sub("*", re.sub(r"^(?:\$|@(?:agent-)?)", "", word))
    if name not in known and name.startswith(":"):
        name = name.rpartition(":")[0]
    return name if name in known else None


def _has_other_files(name: str, view: RepoView) -> bool:
    """Tells whether a name is still provided, or is the start or end of a longer one that is."""
    others = _files_by_name(view, False)
    return (
        name in _BUILT_IN
        or name in view.tree.paths.files
        or any(re.search(rf"{re.escape(name)}(?:$|[/:])", other) for other in others)
    )


def _is_spelled_in_code(name: str, view: RepoView) -> bool:
    """Tells whether a name opens a string. The code may redirect such a route, or have a command of its own."""
    quoted = re.compile(rf"""["'`]{re.escape(name)}["'` ]""".encode())
    files = (file for file, _ in view.code.files_with(re.findall(r"\w+", name)[-1:]) if not is_test(file.path))
    return name[0] in "/:" and any(quoted.search(file.content) for file in files)


def decide_module(mention: Mention, view: RepoView) -> ClaimResult | None:
    match = _MODULE.search(mention.text) if mention.form in ("code", "shell") else None
    if match is None or not mention.is_claim:
        return None
    stem = match[1].replace(".", "/")
    if _module_files(stem, view.tree.paths) or view.tree.paths.ending_in(stem):
        return None
    gone = _module_files(stem, view.history.gone)
    package, _, name = match[1].rpartition(".")
    # With only two parts it may be an attribute, as `config.settings` is, while that name is still in use.
    if not gone or ("." not in package and not match.start(1) and view.code.presence(name).in_code):
        return None
    result = removed(replace(mention, text=match[1]), gone[0], view)
    new, root = result.replacement, gone[0].rpartition(stem)[0]
    dotted = re.sub(r"(?:/__init__)?\.py$", "", (new or "").removeprefix(root)).replace("/", ".")
    rewrite = dotted if new and new.startswith(root) and re.fullmatch(r"[\w.]+", dotted) else None
    return result._replace(rewrite=rewrite)


def _module_files(stem: str, paths: PathSet) -> list[str]:
    files = paths.ending_in(f"{stem}.py") + paths.ending_in(f"{stem}/__init__.py")
    return [file for file in files if not is_vendored(file)]
