"""Checks the words of a command that the project itself defines: flags, subcommands, features and build options."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from dreamcheck.repo import literals, symbols, tasks
from dreamcheck.repo.history import GitHistory, blob_among
from dreamcheck.repo.memo import kept
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_code, is_vendored
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Rule
from dreamcheck.verify.rules.command import KIND, commands_in

# Words that a build file defines: what each is called, where a command has it, and the files that may define it.
_BUILD_WORDS = (
    ("feature", r"^cargo .*?(?:--features|-F)[ =]([\w,-]+)", r"Cargo\.toml$"),
    ("target", r"^cargo .*?(?:--bin|--example|--package|-p)[ =]([\w-]+)", r"Cargo\.toml$|(?:bin|examples)/.*\.rs$"),
    ("extra or group", r"^(?:uv|poetry|pdm) .*?--(?:extra|group)[ =]([\w,-]+)", r"pyproject\.toml$"),
    ("service", r"^docker[ -]compose (?:up|exec|run|logs|restart)(?: -\w+)* ([a-z][\w-]+)", r"compose.*\.ya?ml$"),
    ("option", r"(?:^|(?<= ))-D(?!CMAKE_|BUILD_)([A-Z]\w+)", r"CMakeLists\.txt$|\.cmake$|\.(?:[ch]|[ch]pp|cc)$"),
)
_FLAG = re.compile(r"--([a-z][a-z0-9-]+)(?:[= ].*)?")
_INTERPRETER = re.compile(r"(?:python3?(?: -m)?|node|bun(?: run)?|tsx|ts-node|ruby|php|bash|sh|go run) ")
_LAUNCHERS = ("gradlew", "mvnw", "manage.py", "artisan", "rails")  # They are in the repo, but run another's program.
_PROGRAM_FILE = r"(?i)cli|cmd|command|main|arg|option|flag|app\.|server\.|config\.|(?:bin|scripts?)/|\.sh$|^[^/]+$"
# What stands before a word where it is declared: `add_argument("-n", "--`, `Use: "`, or `#[arg(long)]` above a field.
_DECLARES = re.compile(
    rb"""(?:(?:argument|parser|option|command|flags?(?:\(\))?\.\w+|\.on|\blong)\w*\([^"'()]{0,30}"""
    rb"""|\b(?:use:|long =|case) *)(?:["']-\w["'],\s*)?["'](?:-\w[, |]+)?(?:--)?\Z"""
    rb"|(?:#\[(?:arg|clap|command)|@\w+\.command).*\n\s*(?:pub |def |async def )?\Z",
    re.I,
)
_MAX_FILES, _MAX_FILES_WITHOUT_DATE = 300, 40


class Argument(NamedTuple):
    mention: Mention
    noun: str
    word: str
    files: str = _PROGRAM_FILE  # A pattern for the paths of the files that may define it.

    @property
    def is_parsed(self) -> bool:
        """Whether the project's own code reads it, and not a build tool."""
        return self.noun in ("flag", "subcommand")

    @property
    def names(self) -> tuple[str, ...]:
        """The ways in which code may spell it. `--no-cache` is often made from `cache`."""
        return (*literals.spellings(self.word.split("-")), self.word.removeprefix("no-"))


@kept
def _own_programs(view: RepoView) -> set[str]:
    """Returns the names of the programs that the project builds or installs."""
    programs = {path.rpartition("/")[2] for path in view.tree.paths.folders if path.split("/")[-2:-1] == ["cmd"]}
    for path, content in view.manifests.contents.items():
        if path.endswith(tasks.PROGRAM.manifests):
            programs |= tasks.PROGRAM.tasks(path, content)
        elif path.endswith(("Cargo.toml", "go.mod")):
            programs.update(re.findall(r'(?m)^(?:name = "|module .*/)([\w-]+)', content.decode(errors="replace")))
    return programs


def _own_words(line: str, programs: set[str], view: RepoView) -> list[str]:
    """Returns what a command passes to one of the project's own programs."""
    if line.startswith("cargo run"):
        return line.partition(" -- ")[2].split()
    line = " ".join(tasks.without_wrappers([line]))
    interpreter = _INTERPRETER.match(line)
    program, *words = line[interpreter.end() if interpreter else 0 :].split(" ")
    is_file = (interpreter or "/" in program) and view.tree.paths.ending_in(posixpath.normpath(program))
    is_own = (is_file or posixpath.basename(program) in programs) and not program.endswith(_LAUNCHERS)
    return list(takewhile(lambda word: word != "--", words)) if is_own else []


def _arguments(extracted: Extracted, view: RepoView) -> Iterator[Argument]:
    lines = [(m, m.text) for m in extracted.mentions if m.form == "code" and m.text.startswith("-")]
    lines += ((mention, " ".join(words)) for mention, words, _ in commands_in(extracted.mentions))
    programs = _own_programs(view) if lines else set()
    for mention, line in lines:
        for noun, pattern, files in _BUILD_WORDS:
            found = ",".join(re.findall(pattern, line)).split(",")
            yield from (Argument(mention, noun, word, files) for word in found if word)
        words = [line] if line.startswith("-") else _own_words(line, programs, view)
        for word in takewhile(re.compile(r"[a-z][a-z-]+").fullmatch, words[:2]):
            yield Argument(mention, "subcommand", word)
        yield from (Argument(mention, "flag", flag[1]) for flag in map(_FLAG.fullmatch, words) if flag)


def _is_declared(file: SourceFile, offset: int) -> bool:
    before, after = file.before(offset), file.after(offset)
    is_shell_case = re.fullmatch(rb"\s*(?:-\w ?\| ?)?(?:--)?", before) and re.match(rb"[\w-]+(?:=\*)?[)|]", after)
    is_variant = not before.strip() and after[:1].isupper() and b"Subcommand" in file.content  # Of a Rust enum.
    is_in_call = _DECLARES.search(file.content, max(0, offset - 120), offset)
    return bool(is_in_call or is_variant or (is_shell_case and file.grammar == "bash"))


def _may_accept(argument: Argument, file: SourceFile, offset: int) -> bool:
    """Tells whether a parser could get a word from this place. A common word needs quotes, dashes or a type."""
    before = file.before(offset)
    if re.match(rb"\s*(?:#|//|\*) ", before):
        return False
    is_marked = before.endswith((b"--", b'"', b"'", b":")) or re.match(rb"\w+: \w", file.after(offset))
    return "-" in argument.word or bool(is_marked) or _is_declared(file, offset)


def _defines(argument: Argument, path: str, content: bytes) -> bool:
    """Tells whether one version of a file defines a word, and does not only pass it to another program."""
    file, word = SourceFile(path, content), argument.word
    if argument.is_parsed:
        spelled = (name for name in argument.names if name.encode() in content)
        offsets = (offset for name in spelled for offset in file.offsets(name))
        return any(_is_declared(file, at) for at in offsets if argument.noun == "flag" or content[at - 1] != ord("-"))
    if path.endswith(".rs"):  # Cargo makes a target of each file in `src/bin/`.
        return bool(content) and word in path.removesuffix(".rs").split("/")[-2:]
    if argument.noun == "option":
        return bool(file.offsets(word))
    return bool(re.search(rf"""(?m)^\s*["']?{word}["']? ?[=:]|^name = "{word}\"""".encode(), content))


def _unknown(arguments: list[Argument], view: RepoView) -> list[Argument]:
    """Returns the arguments that nothing in the work tree may accept."""
    unseen = {argument[1:]: argument for argument in arguments}
    for file, matches in view.code.files_with({name for a in unseen.values() if a.is_parsed for name in a.names}):
        if symbols.is_test(file.path) or file.path.startswith(".github/"):
            continue  # A test or a CI job may go on passing a flag that is no longer read.
        for key, argument in list(unseen.items()):
            offsets = (offset for name in argument.names for offset in matches.get(name, ()))
            if argument.is_parsed and any(_may_accept(argument, file, offset) for offset in offsets):
                del unseen[key]
        if not any(argument.is_parsed for argument in unseen.values()):
            break
    for key, argument in list(unseen.items()):
        paths = [] if argument.is_parsed else view.tree.paths.matching(argument.files)
        if any(_defines(argument, path, view.tree.read(path) or b"") for path in sorted(paths, key=len)):
            del unseen[key]
    return [argument for argument in arguments if argument[1:] in unseen]


@kept
def _paths_ever(history: GitHistory, pattern: str, is_parsed: bool) -> list[str]:
    paths = [path for path in filter(re.compile(pattern).search, history.revisions) if not is_vendored(path)]
    return [path for path in paths if not is_parsed or (is_code(path) and not symbols.is_test(path))]


@kept
def _changed_since(history: GitHistory, pattern: str, is_parsed: bool, time: float) -> dict[str, str]:
    """Returns the blob that each file had at a time, if a commit has changed it since."""
    revisions, committed = history.revisions, history.committed
    then = {path: blob_among(revisions[path], time) for path in _paths_ever(history, pattern, is_parsed)}
    return {path: blob for path, blob in then.items() if blob != committed.get(path, "")}


@kept
def _uncommitted(history: GitHistory, pattern: str, is_parsed: bool) -> dict[str, str]:
    """Returns the committed blob of each file that has been edited since."""
    edited = history.tree.maybe_edited.intersection(_paths_ever(history, pattern, is_parsed))
    return {path: history.committed.get(path, "") for path in sorted(edited)}


def _decide(argument: Argument, view: RepoView) -> ClaimResult | None:
    """Decides on a word that nothing accepts now, by the files that were edited since it was written."""
    history, mention = view.history, argument.mention
    time = mention.written_at(view)
    paths = _paths_ever(history, argument.files, argument.is_parsed)
    changed = _changed_since(history, argument.files, argument.is_parsed, time)
    uncommitted = _uncommitted(history, argument.files, argument.is_parsed)
    edited = [path for path in paths if path in changed or path in uncommitted]
    versions = [(path, changed[path] if path in changed else uncommitted[path]) for path in edited[:_MAX_FILES]]
    if not mention.is_dated(view):
        versions += ((path, blob) for path in paths[:_MAX_FILES_WITHOUT_DATE] for blob in history.samples(path)[:3])
    for path, blob in versions:
        holds = partial(_defines, argument, path)
        if holds(history.read(blob) or b"") and (edit := history.breaking_edit(path, holds, known=blob)):
            word = f"--{argument.word}" if argument.noun == "flag" else argument.word
            message = f"the {argument.noun} {word} was removed from {path} in {edit.by}"
            return ClaimResult(mention, KIND, "false", message, history.breakage(edit.by, path, holds))
    return None


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    arguments = [argument for argument in _arguments(extracted, view) if argument.mention.is_claim]
    return filter(None, (_decide(argument, view) for argument in _unknown(arguments, view)))


RULE = Rule((), check_claims=_check)
