"""Checks claims that a task runner has a task, or that the project installs a program."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial

from dreamcheck.repo import manifests, shell, tasks
from dreamcheck.repo.history import Revision
from dreamcheck.repo.memo import kept
from dreamcheck.repo.tasks import ANY, PROGRAM, RUNNERS, Invocation, Runner
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import PathSet, is_vendored, join
from dreamcheck.verify.extract import Extracted, Mention, ShellFolders
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_command"

_TASK = re.compile(r"[A-Za-z][\w:.-]*\w|[A-Za-z]")
_PLACEHOLDER = re.compile(r"(?:foo|bar|x|xxx|target|task|script|recipe|name|command|cmd|my\W?\w+|[A-Z_]+)$")
_NAMES_A_FOLDER = re.compile(  # "Run `npm run dev` from `web/`".
    r"\b(?:from|in|inside|under|within) (?:the |each |that )?(?:_|\S*/|\w+ (?:folder|directory|package))", re.I
)
_TOLD_TO_RUN = re.compile(r"(?:^|\b(?:run|runs|use|with|via|by)\b\W*)$", re.I)
_PROGRAMS_SECTION = re.compile(rb'\[(?:project|tool\.poetry)\.scripts\][^\[]*|"bin"\s*:[^}]*')
_TEMPLATE = re.compile(  # "`make check` is a target in `Makefile`", "`npm run build` exists".
    r"`(?P<runner>make|just|(?:npm|pnpm|yarn)(?= run ))(?:(?<!make)(?<!just) run)? (?P<task>[A-Za-z][\w:-]*)`"
    r" (?:exists|is defined|is a (?P<noun>target|recipe|script)(?: defined)?)(?: in `?(?P<file>[\w.]+)`?)?"
)


class _TaskFiles:
    """One runner's manifests, now and in history."""

    def __init__(self, runner: Runner, view: RepoView) -> None:
        self.runner, self._view = runner, view
        self._tasks = cache(runner.tasks)
        self._edits: dict[tuple[str, str], Revision | None] = {}

    def _among(self, paths: PathSet) -> list[str]:
        named = (path for name in self.runner.manifests for path in paths.ending_in(name))
        return [path for path in named if path in paths.files and not is_vendored(path)]

    @cached_property
    def present(self) -> dict[str, bytes]:
        return {path: self._view.tree.read(path) or b"" for path in self._among(self._view.tree.paths)}

    @cached_property
    def deleted(self) -> list[str]:
        return self._among(self._view.history.gone)

    @cached_property
    def _included(self) -> dict[str, bytes]:
        tree, pattern = self._view.tree, self.runner.includes
        return {path: tree.read(path) or b"" for path in tree.paths.matching(pattern)} if pattern else {}

    def folder(self, manifest: str) -> str:
        name = max((name for name in self.runner.manifests if manifest.endswith(name)), key=len)
        return manifest.removesuffix(name).rstrip("/")

    def declares(self, task: str, path: str, content: bytes) -> bool:
        stem = task.partition("-")[0]  # `seed-%:` declares `seed-db`.
        return stem.encode() in content and any(fnmatchcase(task, name) for name in self._tasks(path, content) - {ANY})

    def declaring(self, task: str, paths: list[str]) -> tuple[str, ...]:
        return tuple(path for path in paths if self.declares(task, path, self.present.get(path, b"")))

    def may_have(self, task: str, paths: list[str]) -> bool:
        """Tells whether the task may come from somewhere other than these manifests' own lists."""
        is_open = any(ANY in self._tasks(path, self.present[path]) for path in paths if path in self.present)
        return is_open or any(self.declares(task, path, content) for path, content in self._included.items())

    def dropping_edit(self, task: str, path: str, time: float) -> Revision | None:
        if (task, path) not in self._edits:
            self._edits[task, path] = self._view.history.breaking_edit(path, partial(self.declares, task, path), time)
        return self._edits[task, path]

    def false_result(self, mention: Mention, task: str, path: str, edit: Revision | None) -> ClaimResult:
        noun, since = self.runner.noun, f" since {edit.by}" if edit else ""
        message = f"{path} has no {noun} {task}" if path in self.present else f"the {noun} {task} is gone with {path}"
        breakage = self._view.history.breakage(edit and edit.by, path, partial(self.declares, task, path))
        return ClaimResult(mention, KIND, "false", message + since, breakage)


@kept
def _former_programs(view: RepoView) -> set[str]:
    """Returns every program that a sample of earlier manifests declares. It spares a search for each word of a note."""
    history, files, programs = view.history, _TaskFiles(PROGRAM, view), set[str]()
    for path in (*files.present, *files.deleted):
        sections = set()
        for content in filter(None, map(history.read, history.samples(path))):
            section = _PROGRAMS_SECTION.search(content)
            if section and section[0] not in sections:
                sections.add(section[0])
                programs |= PROGRAM.tasks(path, content)
    return programs


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    known = {runner: _TaskFiles(runner, view) for runner in (*RUNNERS.values(), PROGRAM)}
    for mention, written, bases in commands_in(extracted.mentions):
        words = tasks.without_wrappers(written)
        runner = RUNNERS.get(words[0], PROGRAM)
        call = runner.parse(words)
        if call is None or not _TASK.fullmatch(call.task):
            continue
        calls = [call._replace(task=task) for task in (call.task, *call.more) if _TASK.fullmatch(task)]
        if runner is PROGRAM:
            results = [_decide_program(mention, call, known[runner], view) for call in calls]
        else:
            results = [_decide_task(mention, call, bases, known[runner], view) for call in calls]
        # `make check lint` is false if either task is.
        yield from sorted(filter(None, results), key=lambda result: result.state != "false")[:1]


def commands_in(mentions: list[Mention]) -> Iterator[tuple[Mention, tuple[str, ...], tuple[str, ...]]]:
    """Yields each command with its words, and the folders in which it may run."""
    folders = ShellFolders()
    for mention in mentions:
        if mention.form not in ("code", "shell") or not re.match(r"[\w(]|\./", mention.text):
            continue
        if mention.form == "shell" or " " in mention.text:
            bases = folders.bases(mention)
            yield from ((replace(mention, text=text), words, bases) for words, text in shell.commands(mention.text))
        elif "-" in mention.text:  # A word on its own is taken for a program only if it has a dash: `shop-admin`.
            yield mention, (mention.text,), mention.source.bases


def _aimed_at(call: Invocation, bases: tuple[str, ...], files: _TaskFiles) -> list[str]:
    """Returns the manifests that a call may mean, present or deleted, likeliest first."""
    every = [*files.present, *files.deleted]
    if re.search(r"\.\.|[*{\[!]", call.package):  # A filter such as `web...` or `@shop/*` may mean any package.
        return every
    if call.package:
        wanted = posixpath.normpath(call.package)
        names = {path: str(manifests.table(manifests.parse(path, c)).get("name")) for path, c in files.present.items()}
        return [path for path, name in names.items() if wanted in (name, name.rpartition("/")[2], files.folder(path))]
    folders = [join(base, call.folder) for base in bases]
    return [path for folder in dict.fromkeys(folders) for path in every if files.folder(path) == folder]


def _decide_task(
    mention: Mention, call: Invocation, bases: tuple[str, ...], files: _TaskFiles, view: RepoView
) -> ClaimResult | None:
    aimed = _aimed_at(call, bases, files)
    if declaring := files.declaring(call.task, aimed):
        return ClaimResult(mention, KIND, "holds", found_in=declaring)
    if not mention.is_claim or files.may_have(call.task, aimed) or _is_something_else(call, view):
        return None
    is_directed = bool(call.folder or call.package) or mention.text.startswith("cd ") or bases != mention.source.bases
    elsewhere = files.declaring(call.task, list(files.present))
    if elsewhere and _NAMES_A_FOLDER.search(f"{mention.before} {mention.after}"):
        return None
    may_mean_another = elsewhere and not is_directed
    # With no folder given and no manifest that has the task now, the note may mean any package.
    others = [] if elsewhere or is_directed else [*files.present, *files.deleted][:40]
    for path in (*aimed, *others):
        edit = files.dropping_edit(call.task, path, mention.written_at(view))
        if edit and not (may_mean_another and (path in files.deleted or mention.is_newer_than(edit.by, view))):
            return files.false_result(mention, call.task, path, edit)
    # If history never had the task, a manifest that lists all its tasks is the proof.
    present = [path for path in aimed if path in files.present]
    if not present or may_mean_another or not _is_plainly_ours(mention, call, bases, view):
        return None
    result = files.false_result(mention, call.task, present[0], None)
    # A fact that only names a command in passing may be speaking of another project.
    is_meant = not mention.source.in_store or mention.form == "shell" or _TOLD_TO_RUN.search(mention.before)
    return result if is_meant else result._replace(state="absent")


def _is_plainly_ours(mention: Mention, call: Invocation, bases: tuple[str, ...], view: RepoView) -> bool:
    """Tells whether a call can only mean a task of this project, unlike `make foo` or one after `cd other-lib`."""
    has_left = bases != mention.source.bases and not (bases and (not bases[0] or bases[0] in view.tree.paths))
    if has_left or re.search(r"\brepo(?:sitory)?\b", mention.before):
        return False
    # `make out.pdf` may use an implicit rule, and `npm run env` is built in.
    is_listed_kind = "." not in call.task and call.task != "env" and not _PLACEHOLDER.match(call.task)
    return is_listed_kind and call.explicit and mention.stance == "asserted"


def _is_something_else(call: Invocation, view: RepoView) -> bool:
    """Tells whether a word that is not a task may be a dependency's program, a plug-in or a script in a file."""
    if call.explicit:
        return False
    tails = (call.task.replace(":", "/") + suffix for suffix in ("", ".sh", ".py"))
    is_file = any(re.search(r"(?:tasks|bin|cmd)/", path) for tail in tails for path in view.tree.paths.ending_in(tail))
    packages = {manifests.normalize_name(call.task), f"cargo-{call.task}"}
    return is_file or "." in call.task or any(name in view.manifests.declared for name in packages)


def _decide_program(mention: Mention, call: Invocation, files: _TaskFiles, view: RepoView) -> ClaimResult | None:
    if declaring := files.declaring(call.task, list(files.present)):
        return ClaimResult(mention, KIND, "holds", found_in=declaring)
    if call.task not in _former_programs(view) or not mention.is_claim or _is_something_else(call, view):
        return None
    # A program that was rewritten in Rust is named in a crate's manifest.
    crates = (content for path, content in view.manifests.contents.items() if path.endswith("Cargo.toml"))
    if any(re.search(rf'^name = "{re.escape(call.task)}"'.encode(), crate, re.M) for crate in crates):
        return None
    for path in (*files.present, *files.deleted):
        if edit := files.dropping_edit(call.task, path, mention.written_at(view)):
            return files.false_result(mention, call.task, path, edit)
    return None


def _confirms(sentence: str, view: RepoView) -> bool:
    """Confirms a task that the manifest at the root lists by its own name."""
    match = _TEMPLATE.fullmatch(sentence)
    if match is None:
        return False
    runner, task = RUNNERS[match["runner"]], match["task"]
    path = next((name for name in runner.manifests if name in view.tree.paths.files), "")
    content = view.tree.read(path) or b""
    if match["noun"] not in (None, runner.noun) or match["file"] not in (None, path):
        return False
    # `lint: FLAGS=1` and `mod lint` are not rules, nor is a line inside `ifdef`, `define` or a long string.
    unconditional = re.sub(rb"(?ms)^ *(?:ifn?eq|ifn?def|define)\b.*^ *end[ie]f|(['\"`])\1\1.*?\1\1\1", b"", content)
    is_rule = re.search(rf"^@?{task}(?: [^:\n]*)?:[^=\n]*$".encode(), unconditional, re.M)
    return task in runner.tasks(path, content) and (runner.noun == "script" or bool(is_rule))


_KINDS = (Kind(KIND, "A task or console script is not in its manifest", "stale"),)
RULE = Rule(_KINDS, check_claims=_check, confirms=_confirms)
