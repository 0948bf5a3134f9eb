"""Checks claims that a constant, a setting, a variable or a flag has a value."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from dreamcheck.redact import MARK, redact
from dreamcheck.repo import literals, manifests, symbols, syntax
from dreamcheck.repo.history import Revision
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example, is_vendored
from dreamcheck.verify.extract import Extracted
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule
from dreamcheck.verify.stated_values import KEY, LITERAL, ValueClaim, stated_values
from dreamcheck.verify.wording import is_prose

KIND = "stale_value"

# Code from a name to the end of its line: `MAX: usize = 8usize; // why`, or `MAX 8` after `#define`.
_ASSIGNED = re.compile(
    rf"""[\w-]+(?:\s*:[^=\n]{{1,40}}|\s+\w+)?\s*(?::?=|\s)\s*({LITERAL})(?:[uif]\d+|usize|[LlUuf]|\.freeze"""
    r"""| as const)?\s*[;,]?\s*(?:(?:#|//|/\*).*)?$"""
)
_FILE = re.compile(r"[\w./-]+\.[a-z]{1,7}\b", re.A)
_STRUCTURED = (".json", ".jsonc", ".toml", ".yaml", ".yml")
_SAMPLE = re.compile(r"[._-](?:example|sample|template|dist)\b")  # `.env.example` often keeps an old default.
_MAX_FILES = 60  # A key that stands in more files, as `name` does, is too common to say which is meant.
_MAX_FILES_IF_NEAR = 20
_TEMPLATE = re.compile(  # "`PORT` is 80 in `src/app.py`", "`PORT = 80`".
    rf"`?(?P<key>{KEY})`? (?:is|equals|is set to|=) `?(?P<value>{LITERAL})`?(?: in `?(?P<file>[\w./-]+)`?)?"
)

Assignments = list[tuple[str, str | None]]  # Each file that sets a key, with the value, or None if it is not a literal.


@lru_cache(maxsize=512)
def _entries(file: SourceFile) -> dict[str, list[tuple[str, object]]]:
    """Returns each value of a JSON, TOML or YAML file with its dotted key, by the last part of that."""
    entries = defaultdict(list)
    for keys, value in manifests.walk(manifests.parse(file.path, file.content) or {}):
        full_key = f".{'.'.join(keys)}"
        entries[full_key.rpartition(".")[2]].append((full_key, value))
    return entries


def _values(key: str, file: SourceFile) -> Iterator[str | None]:
    """Yields each value that a file gives a key, or None for one that is not a literal."""
    *owners, name = key.split(".")
    if file.path.endswith(_STRUCTURED):
        for full_key, value in _entries(file).get(name, ()):
            if full_key.endswith(f".{key}"):
                literal = str(value).lower() if isinstance(value, bool) else str(value)
                yield literal if isinstance(value, str | int) else None
    elif not syntax.is_data(file.path):
        for offset in file.offsets(name):
            line, role = file.after(offset).decode(errors="replace").rstrip(), file.role(offset)
            is_set = role == "definition" if file.grammar else role == "use" and re.match(r"\w+[^=(]*= ", line)
            if is_set and (not owners or owners[-1] in file.owners(offset) or f"{owners[-1]}." in file.path):
                match = _ASSIGNED.match(line)
                yield match and match[1]


@lru_cache(maxsize=64)  # A statement may pair one key with several values.
def _assignments(key: str, files: tuple[SourceFile, ...]) -> Assignments:
    return [(file.path, value) for file in files for value in _values(key, file)] if len(files) <= _MAX_FILES else []


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    claims = [claim for passage in extracted.passages for claim in stated_values(passage)]
    files_by_name = defaultdict(list)
    for file, names in view.code.files_with({name for claim in claims for name in claim.names}):
        for name in names:
            files_by_name[name].append(file)
    for claim in claims:
        everywhere = list({file.path: file for name in claim.names for file in files_by_name[name]}.values())
        named = {
            path for name in _FILE.findall(claim.mention.statement.text) for path in view.tree.paths.ending_in(name)
        }
        is_about_tests = symbols.is_test(f"{claim.mention.source.folder}/")
        own = [f for f in everywhere if (is_about_tests or not symbols.is_test(f.path)) and not is_vendored(f.path)]
        files = [file for file in everywhere if file.path in named] or own
        if len(files) > (_MAX_FILES_IF_NEAR if claim.link == "near" else _MAX_FILES):
            continue
        result = None
        if claim.link != "near":
            is_plain = claim.link == "plain" and bool(named or claim.key.isupper() or "." in claim.key)
            result = _decide_constant(claim, _assignments(claim.key, tuple(files)), is_plain, view)
        # With no history to go by, code that sets that very value, `app.PORT = 80`, may be what the note means.
        as_code = f".{claim.names[0]} = {claim.value.text.strip('`')}".encode()
        if result and not result.breakage.by and any(as_code in file.content for file in everywhere):
            result = None
        if result := result or _decide_by_place(claim, files, view):
            yield result


def _is_assigned(claim: ValueClaim, path: str, content: bytes) -> bool:
    values = _values(claim.key, syntax.source_file(path, content))
    return any(value is not None and claim.value.agrees(value) for value in values)


def _decide_constant(claim: ValueClaim, assignments: Assignments, is_plain: bool, view: RepoView) -> ClaimResult | None:
    """Decides on a key that is only ever set to a literal. A plain claim about one of those needs no history."""
    mention = claim.mention
    if agreeing := tuple(path for path, value in assignments if value is not None and claim.value.agrees(value)):
        return ClaimResult(mention, KIND, "holds", found_in=agreeing)
    if any(value is None for _, value in assignments):
        return None
    is_only = len(assignments) == 1
    for path, value in assignments[:5]:
        holds = partial(_is_assigned, claim, path)
        edit = view.history.breaking_edit(path, holds, mention.written_at(view))
        was_true = edit and (is_plain or is_only or not mention.is_newer_than(edit.by, view))
        if was_true or (is_only and is_plain and not claim.value.has_unit):
            return _false_result(claim, value or "", path, edit, holds, view)
    return None


def _places_in(claim: ValueClaim, path: str, content: bytes) -> list[str]:
    return literals.places(syntax.source_file(path, content), claim.names) if claim.value.may_be_in(content) else []


def _is_paired(claim: ValueClaim, path: str, content: bytes) -> bool:
    return any(any(claim.value.found(place)) for place in _places_in(claim, path, content))


def _decide_by_place(claim: ValueClaim, files: list[SourceFile], view: RepoView) -> ClaimResult | None:
    """Decides by the lines that have the name. It is false if none has the value, and one has another in its place."""
    paired = [file.path for file in files if _is_paired(claim, file.path, file.content)]
    holding = ClaimResult(claim.mention, KIND, "holds", found_in=tuple(paired)) if paired else None
    if any(not _SAMPLE.search(path) and not is_example(path) for path in paired):
        return holding
    for file in files:
        is_weaker_than_sample = paired and (syntax.is_data(file.path) or is_example(file.path))
        if not is_weaker_than_sample and (result := _decide_replaced(claim, file, len(files) < 4, view)):
            return result
    return holding


def _decide_replaced(claim: ValueClaim, file: SourceFile, is_rare: bool, view: RepoView) -> ClaimResult | None:
    """Decides whether a file had the value beside the name when the statement was written, and now has another."""
    history, path, now = view.history, file.path, literals.places(file, claim.names)
    if not any(map(claim.value.pattern.search, now)):
        return None
    # A clear statement about a rare name may have been copied from an older note.
    older = history.samples(path)[:4] if is_rare and claim.link != "near" else []
    for blob in (history.blob_at(path, claim.mention.written_at(view)), *older):
        content = history.read(blob)
        if content is None or content == file.content:
            continue
        new = literals.successor(claim.value, _places_in(claim, path, content), now)
        # "`LIMIT` went from 3 to 5" gives the new value too.
        if new and not re.search(rf"(?<![\w.]){re.escape(new)}(?!\w|\.\d)", claim.mention.statement.text):
            holds = partial(_is_paired, claim, path)
            return _false_result(claim, new, path, history.breaking_edit(path, holds, known=blob), holds, view)
    return None


def _false_result(
    claim: ValueClaim, value: str, path: str, edit: Revision | None, holds: Callable[[bytes], bool], view: RepoView
) -> ClaimResult:
    mention = claim.mention
    # The key goes through redaction with its value, since that is what tells a secret.
    new = redact(f"{claim.names[0]}={literals.normalized(value)}").partition("=")[2]
    old = claim.value.text.strip("`").strip("\"'")
    new = new.capitalize() if old in ("True", "False") else new
    message = f"{claim.key} is {new} in {path}" + (f"; it stopped being {old} in {edit.by}" if edit else "")
    is_whole = claim.link != "near" and not claim.value.has_unit and not is_prose(mention.after)
    can_rewrite = old and is_whole and MARK not in new and new.isprintable() and "\n" not in mention.text
    rewrite = new.join(mention.text.rsplit(old, 1)) if can_rewrite else None
    return ClaimResult(
        mention, KIND, "false", message, view.history.breakage(edit and edit.by, path, holds), new, rewrite
    )


def _confirms(sentence: str, view: RepoView) -> bool:
    """Confirms a value only if every place that sets the key, in the named file if there is one, spells it so."""
    match = _TEMPLATE.fullmatch(sentence)
    if match is None:
        return False
    name = match["key"].rpartition(".")[2]
    files = {file.path: file for file, _ in view.code.files_with([name]) if match["file"] in (None, file.path)}
    assignments = _assignments(match["key"], tuple(files.values()))
    # A line alone does not prove a value: `X = 3` may go on with `* 60` below, or stand inside an `if`.
    sources = (files[path] for path, _ in assignments if not path.endswith(_STRUCTURED))
    is_certain = all(file.grammar and _is_certainly_meant(match["key"], file) for file in sources)
    return is_certain and {value for _, value in assignments} == {match["value"]}


def _is_certainly_meant(key: str, file: SourceFile) -> bool:
    """Tells whether each definition is certain, and has a full name that ends with the key: `shop.app.PORT`."""
    module, name = file.path.rpartition(".")[0].split("/"), key.rpartition(".")[2]
    definitions = map(file.certain_definition, file.definitions(name))
    full_names = (".".join([*module, *item.owner.split(), name]) if item else "" for item in definitions)
    return all(f".{full_name}".endswith(f".{key}") for full_name in full_names)


_KINDS = (Kind(KIND, "A constant, key or runtime has another value", "stale", is_specific=True),)
RULE = Rule(_KINDS, check_claims=_check, confirms=_confirms)
