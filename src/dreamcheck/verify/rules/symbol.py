"""Checks claims that a name is in the code. One is false only if the project itself once defined or registered it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from dreamcheck.repo import earlier, endings
from dreamcheck.repo.history import Breakage, FileVersion, Revision
from dreamcheck.repo.symbols import VARIABLE, Presence, is_compound, is_test, is_type, plain_spelling
from dreamcheck.repo.syntax import SourceFile, source_file
from dreamcheck.repo.view import RepoView
from dreamcheck.verify import members
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.references import SymbolReference, references, string_references
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_symbol"

_SETTINGS_LOADERS = ("BaseSettings", "AutomaticEnv", "envconfig", "envy")

_NAME = r"`(?:(?P<owner>\w+)(?:\.|::|#))?(?P<name>\w+)(?P<call>\(\))?`"
_NOUN = r"(?P<noun>class|function|method|constant)"
_FILE = r"`?(?P<file>[\w./@+-]+)`?"
_TEMPLATES = (
    rf"(?:The {_NOUN} )?{_NAME} (?:exists|(?:is defined|is declared|lives|is) in {_FILE})",
    rf"{_NAME} is a {_NOUN}(?:(?: defined| declared)? in {_FILE})?",
    rf"{_FILE} (?:defines|declares) (?:(?:the|a) {_NOUN} )?{_NAME}",
)


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    presence, missing = view.code.presence, []
    for reference in references(extracted.mentions):
        mention, name, owner, *_ = reference
        # A sample makes names up, so only the members of the project's own types are read from it.
        if mention.form == "sample" and not members.owner_paths(view, owner):
            continue
        if is_type(owner) and is_compound(owner) and not presence(owner).is_alive:
            missing.append(SymbolReference(mention, owner))
        elif not presence(name).is_alive:
            missing.append(reference)
        elif mention.is_claim and (loss := members.loss(reference, view)):
            yield _false_result(reference, loss.message, loss.breakage, loss.new_name).proved_if(loss.is_proved)
        elif mention.form == "code":
            yield ClaimResult(mention, KIND, "holds", found_in=presence(name).files)
    strings = (r for r in string_references(extracted.mentions) if r.mention.stance == "asserted")
    missing = [r for r in missing if r.mention.is_claim] + [r for r in strings if not presence(r.name).is_alive]
    yield from _check_missing(missing, view)


def _check_missing(missing: list[SymbolReference], view: RepoView) -> Iterator[ClaimResult]:
    """Searches history for the names that the code does not hold."""
    dates, budget = defaultdict(list), view.settings.check.search_bytes
    for mention, name, *_ in missing:
        dates[name].append(earlier.snapshot_times(view.history, mention.written_at(view), mention.source.in_store))
    found = {name: earlier.search(view.history, name, times, budget) for name, times in dates.items()}
    for reference in missing:
        mention, name, result = reference.mention, reference.name, None
        now, (defined, registered) = view.code.presence(name), found[name]
        if defined:
            result = _decide_gone(reference, defined, now, view)
        elif registered:
            result = _decide_unregistered(reference, registered, now, view)
        elif is_type(name) and is_compound(name) and not view.code.files_named(name):
            deleted = [path for path in members.former_paths(view, name) if PurePosixPath(path).stem == name]
            result = _decide_deleted(reference, deleted[0], now, view) if deleted else None
        is_unknown = not defined and name.isidentifier() and not (now.in_tests or now.in_strings)
        if result:
            yield result
        elif is_unknown and mention.form == "code" and mention.stance == "asserted":
            yield ClaimResult(mention, KIND, "absent", f"the code has no name {name}")


def _decide_gone(reference: SymbolReference, version: FileVersion, now: Presence, view: RepoView) -> ClaimResult | None:
    """Decides on a name that the code no longer holds, and that `version` defined."""
    mention, name = reference.mention, reference.name
    is_test_helper = is_test(version.path) and now.in_tests
    ended = None if is_test_helper else endings.ending_edit(name, version, view.history)
    if ended is None:
        return None
    path, edit = ended
    # A plain word, or a name in running text, could be anything. Only its date can tie it to the definition.
    is_unmarked = mention.form in ("prose", "sample")
    is_doubtful = not is_compound(name) or is_unmarked or mention.stance == "loose"
    if (is_doubtful and mention.is_newer_than(edit.by, view)) or (is_unmarked and now.in_strings):
        return None
    if VARIABLE.fullmatch(name) and _became_a_setting(name, path, edit, view):
        return None
    message = f"{name} was removed from {path} in {edit.by}, and {_where_else(now)}"
    breakage = view.history.breakage(edit.by, path, partial(endings.content_defines, name, path))
    return _false_result(reference, message, breakage, endings.renamed_to(name, path, edit, view.history))


def _decide_deleted(reference: SymbolReference, path: str, now: Presence, view: RepoView) -> ClaimResult | None:
    """Decides on a type that only its file's name defined, as `PriceTag.vue` defines a component."""
    history, mention = view.history, reference.mention
    if now.in_strings or (mention.form != "code" and mention.is_newer_than(history.removal(path), view)):
        return None
    message = f"{history.describe_removal(path, history.renamed_to(path))}, and {reference.name} {_where_else(now)}"
    return ClaimResult(mention, KIND, "false", message, history.breakage(history.removal(path), path))


def _decide_unregistered(
    reference: SymbolReference, version: FileVersion, now: Presence, view: RepoView
) -> ClaimResult | None:
    """Decides on a name that the code no longer holds, and that was a string in `version`."""
    mention, name, history = reference.mention, reference.name, view.history
    if now.in_strings or (is_type(name) and mention.form != "code"):  # "TypeScript" was only a label.
        return None
    holds = partial(endings.content_registers, name, version.path)
    edit = history.breaking_edit(version.path, holds, known=version.blob)
    # A string may be a library's name or a server's. Only its date ties the line to this code.
    if edit is None or edit.by.time <= mention.written_at(view):
        return None
    message = f'"{name}" was removed from {version.path} in {edit.by}, and {_where_else(now)}'
    result = _false_result(reference, message, history.breakage(edit.by, version.path, holds), None)
    is_proved = mention.stance == "asserted" and not now.in_migrations
    return result.proved_if(is_proved and not _may_be_derived(name, edit, version.path, view))


def _may_be_derived(name: str, edit: Revision, path: str, view: RepoView) -> bool:
    """Tells whether code may now put a string together: from a route's parts, a file's name or a function's."""
    last = name.rpartition("/")[2]
    if view.code.files_named(last) or view.tree.paths.ending_in(last):
        return True
    if last != name:  # The route `/api/users` may have become `users` below the prefix `/api`.
        part = re.compile(rf"""["'`/:]{last}(?:["'`/?,]|$)""".encode(), re.M)
        return any(part.search(file.content) for file, _ in view.code.files_with([last]) if not is_test(file.path))
    after = view.history.read(edit.after) if edit.by.commit else view.tree.read(path)
    old, new = (set(re.findall(rb"\w+", content or b"")) for content in (view.history.read(edit.before), after))
    return any(plain_spelling(name) in plain_spelling(word.decode()) for word in new - old)


def _where_else(now: Presence) -> str:
    if now.in_tests:
        return f"survives only in {'migrations' if now.in_migrations else 'tests'}"
    return "survives only in strings" if now.in_strings else "is nowhere else in the code"


def _became_a_setting(name: str, path: str, edit: Revision, view: RepoView) -> bool:
    """Tells whether a settings class may now read a variable: `DATABASE_URL` into the field `database_url`."""
    old = source_file(path, view.history.read(edit.before))
    if f'"{name}"'.encode() not in old.content.replace(b"'", b'"'):
        return False
    has_field = view.code.presence(name.lower()).in_code
    return has_field and any(view.code.presence(loader).in_code for loader in _SETTINGS_LOADERS)


def _false_result(reference: SymbolReference, message: str, breakage: Breakage, new: str | None) -> ClaimResult:
    mention, name = reference.mention, reference.name
    if new:
        message = f"{name} was renamed to {new} in {breakage.by}"
    rewrite = new and re.sub(rf"\b{name}\b", new, mention.text)
    return ClaimResult(mention, KIND, "false", message, breakage, new, rewrite)


def _definitions(name: str, owner: str, view: RepoView) -> list[tuple[SourceFile, int]]:
    places = ((file, item.offset) for file, item in view.code.definitions(name))
    return [(file, offset) for file, offset in places if not owner or owner in file.owners(offset)]


def defining_files(mention: Mention, view: RepoView) -> list[str]:
    """Returns the files that define what a mention names."""
    return [file.path for r in references([mention]) for file, _ in _definitions(r.name, r.owner, view)]


def _confirms(sentence: str, view: RepoView) -> bool:
    """Confirms a sentence only if every definition that it could mean is certain, and is of the kind that it says."""
    match = next(filter(None, (re.fullmatch(template, sentence) for template in _TEMPLATES)), None)
    if match is None:
        return False
    places = _definitions(match["name"], match["owner"], view)
    definitions = [file.certain_definition(offset) for file, offset in places if match["file"] in (None, file.path)]
    if not definitions or (match["noun"] == "constant" and len(definitions) > 1):
        return False
    if match["call"] and not all(item and item.kind in ("function", "method") for item in definitions):
        return False
    return all(
        item and match["noun"] in (None, item.kind) and match["owner"] in (None, item.owner) for item in definitions
    )


RULE = Rule((Kind(KIND, "A name was removed from the code", "stale"),), check_claims=_check, confirms=_confirms)
