"""Claims that a task runner has a task, or that the project installs a program."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from dreamcheck.repo import manifests, shell, tasks
from dreamcheck.repo.history import GitHistory, Revision
from dreamcheck.repo.tasks import ANY, PROGRAM, RUNNERS, Invocation, Runner
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_vendored, join
from dreamcheck.verify import extract
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.findings import ClaimResult

KIND = "stale_command"

_TASK = re.compile(r"[A-Za-z][\w:.-]*\w|[A-Za-z]")
_PLACEHOLDER = re.compile(r"(?:foo|bar|x|xxx|target|task|script|recipe|name|command|cmd|my\W?\w+|[A-Z_]+)$")
_NAMES_A_FOLDER = re.compile(
    r"\b(?:from|in|inside|under|within) (?:the |each |that )?(?:_|\S*/|\w+ (?:folder|directory|package))", re.I
)
_TOLD_TO_RUN = re.compile(r"(?:^|\b(?:run|runs|use|with|via|by)\b\W*)$", re.I)


class _Tasks:
    """One runner's manifests, now and in history."""

    def __init__(self, runner: Runner, view: RepoView) -> None:
        self.runner, self._world = runner, view
        self._declared: dict[tuple[str, bytes], set[str]] = {}
        self._edits: dict[tuple[str, str], Revision | None] = {}

    def _among(self, paths: PathSet) -> list[str]:
        found = (path for name in self.runner.manifests for path in paths.ending_in(name))
        return [path for path in found if path in paths.files and not is_vendored(path)]

    @cached_property
    def present(self) -> dict[str, bytes]:
        return {path: self._world.tree.read(path) or b"" for path in self._among(self._world.tree.paths)}

    @cached_property
    def deleted(self) -> list[str]:
        return self._among(self._world.past.gone) if self._world.past else []

    @cached_property
    def _included(self) -> dict[str, bytes]:
        tree, pattern = self._world.tree, self.runner.includes
        return {path: tree.read(path) or b"" for path in tree.paths.files if pattern and re.search(pattern, path)}

    def folder(self, manifest: str) -> str:
        name = max((name for name in self.runner.manifests if manifest.endswith(name)), key=len)
        return manifest.removesuffix(name).rstrip("/")

    def _tasks(self, path: str, content: bytes) -> set[str]:
        if (path, content) not in self._declared:
            self._declared[path, content] = self.runner.tasks(path, content)
        return self._declared[path, content]

    def names(self, path: str, content: bytes, task: str) -> bool:
        return task.partition("-")[0].encode() in content and any(
            fnmatchcase(task, t) for t in self._tasks(path, content) - {ANY}
        )

    def declaring(self, task: str, paths: list[str]) -> list[str]:
        return [path for path in paths if self.names(path, self.present.get(path, b""), task)]

    def may_have(self, task: str, paths: list[str]) -> bool:
        """Whether the task may come from somewhere other than these manifests' own lists."""
        is_open = any(ANY in self._tasks(path, self.present[path]) for path in paths if path in self.present)
        return is_open or any(self.names(path, content, task) for path, content in self._included.items())

    def dropped(self, task: str, path: str, past: GitHistory, time: float) -> Revision | None:
        if (task, path) not in self._edits:
            self._edits[task, path] = past.last_held(path, lambda content: self.names(path, content, task), time)
        return self._edits[task, path]

    @cached_property
    def once_named(self) -> set[str]:
        """Every program that a sample of earlier manifests declares. It spares a search for each word of a note."""
        past, found = self._world.past, set[str]()
        for path in (*self.present, *self.deleted) if past else ():
            sections = set()
            for content in filter(None, map(past.read, past.samples(path))) if past else ():
                section = re.search(rb'\[(?:project|tool\.poetry)\.scripts\][^\[]*|"bin"\s*:[^}]*', content)
                if section and section[0] not in sections:
                    sections.add(section[0])
                    found |= self._tasks(path, content)
        return found


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    known = {runner: _Tasks(runner, view) for runner in (*RUNNERS.values(), PROGRAM)}
    folders = extract.Folders()
    for whole in scan.mentions:
        if whole.form not in ("code", "shell") or not re.match(r"[\w(]", whole.text):
            continue
        is_line = whole.form == "shell" or " " in whole.text
        bases = folders.bases(whole) if is_line else whole.source.bases
        for written, text in shell.commands(whole.text) if is_line else [((whole.text,), whole.text)]:
            words = tasks.unwrapped(written)
            runner = RUNNERS.get(words[0], PROGRAM)
            call = runner.parse(words)
            if call is None or not _TASK.fullmatch(call.task) or (not is_line and "-" not in call.task):
                continue
            mention = replace(whole, text=text)
            calls = (call._replace(task=task) for task in (call.task, *call.more) if _TASK.fullmatch(task))
            judge = _test_program if runner is PROGRAM else _test
            outcomes = [outcome for one in calls if (outcome := judge(mention, one, bases, known[runner], view))]
            yield from sorted(outcomes, key=lambda outcome: outcome.state != "false")[:1]


def _aimed_at(call: Invocation, bases: tuple[str, ...], tasks: _Tasks) -> list[str]:
    """The manifests that a call may mean, present or deleted, likeliest first."""
    every = [*tasks.present, *tasks.deleted]
    if call.package == ANY or re.search(r"[*.{\[!]{2}|[*{\[!]", call.package):
        return every
    if call.package:
        wanted = posixpath.normpath(call.package)
        names = {
            path: str(manifests.table(manifests.parse(path, content)).get("name"))
            for path, content in tasks.present.items()
        }
        return [path for path, name in names.items() if wanted in (name, name.rpartition("/")[2], tasks.folder(path))]
    folders = [join(base, call.folder) for base in bases]
    return [path for folder in dict.fromkeys(folders) for path in every if tasks.folder(path) == folder]


def _test(
    mention: Mention, call: Invocation, bases: tuple[str, ...], tasks: _Tasks, view: RepoView
) -> ClaimResult | None:
    aimed, past = _aimed_at(call, bases, tasks), view.past
    if holding := tasks.declaring(call.task, aimed):
        return ClaimResult(mention, KIND, "holds", found_in=tuple(holding))
    if not mention.is_claim or tasks.may_have(call.task, aimed) or _is_something_else(call, view):
        return None
    is_directed = bool(call.folder or call.package) or mention.text.startswith("cd ") or bases != mention.source.bases
    elsewhere = tasks.declaring(call.task, list(tasks.present))
    if elsewhere and _NAMES_A_FOLDER.search(f"{mention.before} {mention.after}"):
        return None
    # With no folder given and no manifest there that had it, the note may mean any package.
    for path in [*aimed, *([] if elsewhere or is_directed else [*tasks.present, *tasks.deleted][:40])] if past else ():
        edit = tasks.dropped(call.task, path, past, mention.written(view)) if past else None
        if edit and not (
            elsewhere and not is_directed and (path in tasks.deleted or edit.by.time < mention.written(view))
        ):
            return _false(mention, call, path, edit, tasks, view)
    # With no history, a manifest that lists all its tasks is the proof, unless another could be meant.
    present = [path for path in aimed if path in tasks.present]
    has_left = bases != mention.source.bases and not (bases and (not bases[0] or bases[0] in view.tree.paths))
    if has_left or "." in call.task or call.task == "env" or re.search(r"\brepo(?:sitory)?\b", mention.before):
        return None
    if (
        present
        and call.explicit
        and mention.stance == "asserted"
        and (is_directed or not elsewhere)
        and not _PLACEHOLDER.match(call.task)
    ):
        # A fact that only names a command in passing may be speaking of another project.
        is_meant = not mention.source.in_store or mention.form == "shell" or _TOLD_TO_RUN.search(mention.before)
        outcome = _false(mention, call, present[0], None, tasks, view)
        return outcome if is_meant else replace(outcome, state="absent")
    return None


def _is_something_else(call: Invocation, view: RepoView) -> bool:
    """Whether a word that is no task may be a dependency's program, a plug-in or a script in a file."""
    if call.explicit:
        return False
    tails = (call.task.replace(":", "/") + suffix for suffix in ("", ".sh", ".py"))
    is_a_file = any(
        re.search(r"(?:tasks|bin|cmd)/", path) for tail in tails for path in view.tree.paths.ending_in(tail)
    )
    is_a_dependency = not view.manifests.declared.keys().isdisjoint((manifests.normal(call.task), f"cargo-{call.task}"))
    return is_a_file or is_a_dependency or "." in call.task


def _test_program(
    mention: Mention, call: Invocation, _: tuple[str, ...], tasks: _Tasks, view: RepoView
) -> ClaimResult | None:
    if holding := tasks.declaring(call.task, list(tasks.present)):
        return ClaimResult(mention, KIND, "holds", found_in=tuple(holding))
    past = view.past
    if past is None or call.task not in tasks.once_named or not mention.is_claim or _is_something_else(call, view):
        return None
    # A program that was rewritten in another language is named in that one's manifest.
    if any(
        re.search(rf'^name = "{re.escape(call.task)}"'.encode(), c, re.M)
        for p, c in view.manifests.contents.items()
        if p.endswith("Cargo.toml")
    ):
        return None
    for path in (*tasks.present, *tasks.deleted):
        if edit := tasks.dropped(call.task, path, past, mention.written(view)):
            return _false(mention, call, path, edit, tasks, view)
    return None


def _false(
    mention: Mention, call: Invocation, path: str, edit: Revision | None, tasks: _Tasks, view: RepoView
) -> ClaimResult:
    past, cause = view.past, edit and edit.by
    missing = (
        f"{path} has no {tasks.runner.noun} {call.task}"
        if path in tasks.present
        else f"the {tasks.runner.noun} {call.task} is gone with {path}"
    )
    branch_only = bool(
        past and past.differs_on_default(cause, path, lambda content: tasks.names(path, content, call.task))
    )
    return ClaimResult(
        mention, KIND, "false", missing + (f" since {cause}" if cause else ""), cause=cause, branch_only=branch_only
    )
