"""Checks that a command uses the package manager or build tool that the project still has."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from dreamcheck.repo import manifests
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_example, is_vendored
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Rule
from dreamcheck.verify.rules.command import KIND, commands_in

# The tools that do one job, each with the files that show that a project uses it.
_RIVALS = (
    {"npm": "package-lock.json", "pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock", "bun": "bun.lock bun.lockb"},
    {"poetry": "poetry.lock", "uv": "uv.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"},
    {"mvn": "pom.xml", "gradle": "build.gradle build.gradle.kts"},
)
_WRAPPERS = {"./mvnw": "mvn", "./gradlew": "gradle"}
# These need the tool's own files. `npm run dev` still works after a move, and `npm install -g x` is not about it.
_NEEDS_ITS_FILES = re.compile(
    r"(?:(?:npm|pnpm|yarn|bun) (?:ci|i|install)|yarn)(?: --\S+)*$"
    r"|(?:poetry|pdm|pipenv) (?:install|sync|run|shell|add)\b|uv (?:sync|lock)\b|(?:\./)?(?:mvn|gradle)w? "
)


def _marks(names: str, paths: PathSet) -> list[str]:
    found = (path for name in names.split() for path in paths.ending_in(name))
    return [path for path in found if not is_vendored(path) and not is_example(path)]


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    for mention, words, bases in commands_in(extracted.mentions):
        tool = _WRAPPERS.get(words[0], words[0])
        rivals = next((group for group in _RIVALS if tool in group), None)
        if rivals and mention.is_claim and (result := _decide(mention, tool, bases, rivals, view)):
            is_broken = _NEEDS_ITS_FILES.match(" ".join(words))
            yield result if is_broken else result._replace(mention=replace(mention, text=tool), state="doubtful")


def _decide(
    mention: Mention, tool: str, bases: tuple[str, ...], rivals: dict[str, str], view: RepoView
) -> ClaimResult | None:
    """Returns a false result if the tool's file has gone from where the command runs, and a rival's is there."""
    if _marks(rivals[tool], view.tree.paths):
        return None
    for path in _marks(rivals[tool], view.history.gone):
        folder = posixpath.dirname(path)
        package = posixpath.join(folder, "package.json")
        named = manifests.table(manifests.parse(package, view.tree.read(package))).get("packageManager", "")
        if folder not in bases or str(named).startswith(f"{tool}@"):
            continue
        for rival, names in rivals.items():
            if any(posixpath.dirname(mark) in (folder, "") for mark in _marks(names, view.tree.paths)):
                by = view.history.removal(path)
                message = f"the project has moved from {tool} to {rival}: {path} was deleted in {by}"
                return ClaimResult(mention, KIND, "false", message, view.history.breakage(by, path), rival)
    return None


RULE = Rule((), check_claims=_check)
