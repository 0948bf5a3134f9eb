"""Checks claims that a name is in the code. One is false only if the project itself once defined it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from dreamcheck.repo import symbols
from dreamcheck.repo.history import Breakage, GitHistory, Revision
from dreamcheck.repo.symbols import BlobRef, Presence, is_test, is_type
from dreamcheck.repo.syntax import SourceFile, source_file
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.rules.base import ClaimResult, Kind, Rule

KIND = "stale_symbol"

_SHAPE = re.compile(  # `name`, `Owner.name(args)`, `mod::name!`, `${NAME}`, `NAME=1`
    r"[$@&]?\{?(?:(?:\w+(?:\.|::|#))*?([A-Za-z_]\w*)?(\.|::|#))?([A-Za-z_]\w{2,})\}?(?:<.*>)?!?(\(.*\)|=.*)?", re.A
)
# What surrounds the name in `a.py::name`, `<Name />` and `empty?`.
_WRAPPING = re.compile(r"^[\w./-]+\.[a-z]{1,4}::?(?=[A-Za-z_])|^<(?=[A-Z]\w+ ?/>)| ?/>$|(?<=\w)\?$")
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z0-9]")  # `addItem`, but not `Basket`.
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
# These two match a line up to a name.
_MAY_DEFINE = re.compile(rb"(?:func \(.*?\)|class .*[{:]|[^=(/#\"'])*")
_OPENS_TYPE = re.compile(
    rb"\b(?:class|struct|interface|enum|trait|impl|extension|module|type|protocol|record|func \()[^\n=(){}.]*$"
)
_WELL_KNOWN = re.compile(  # Tools read `NODE_ENV` and the like whether or not the project's code names them.
    r"(?:NODE|NPM|RUST|CARGO|GITHUB|GH|GIT|AWS|GOOGLE|AZURE|OTEL|UV|PIP|XDG|LC|LD|DOCKER|CGO|SSL|CLAUDE|ANTHROPIC"
    r"|OPENAI)_|COMPOSE_(?:FILE|PRO\w+)$|\w+_PROXY$|\w*COLOR(?:_FORCE)?$|\w+_HOME$"
)
_BASE_TYPES = r"[^\n]*(?:\n\s*(?:include |extend |\*?[A-Z][\w.]*$)[^\n]*)*"  # `(Base):`, or `include Base` below it.
_SETTINGS_LOADERS = ("BaseSettings", "AutomaticEnv", "envconfig", "envy")
_MAX_MOVES, _MAX_FILES = 10, 40

_NAME = r"`(?:(?P<owner>\w+)(?:\.|::|#))?(?P<name>\w+)(?P<call>\(\))?`"
_NOUN = r"(?P<noun>class|function|method|constant)"
_FILE = r"`?(?P<file>[\w./@+-]+)`?"
_TEMPLATES = (
    rf"(?:The {_NOUN} )?{_NAME} (?:exists|(?:is defined|is declared|lives|is) in {_FILE})",
    rf"{_NAME} is a {_NOUN}(?:(?: defined| declared)? in {_FILE})?",
    rf"{_FILE} (?:defines|declares) (?:(?:the|a) {_NOUN} )?{_NAME}",
)


class SymbolReference(NamedTuple):
    mention: Mention
    name: str
    owner: str = ""  # The type or module that it is said to be a member of.


def _references(mentions: list[Mention]) -> Iterator[SymbolReference]:
    last = None
    for mention in mentions:
        if mention.form == "shell" or (mention.form == "code" and " " in mention.text):
            for name in re.findall(rf"(?:^|\s)({_VARIABLE.pattern})=", mention.text):
                yield SymbolReference(replace(mention, text=name, form="code"), name)
        match = _SHAPE.fullmatch(_WRAPPING.sub("", mention.text)) if mention.form in ("code", "bold", "prose") else None
        if match is None:
            continue
        owner, separator, name, rest = match.groups("")
        is_on_same_line = last and (last.mention.source, last.mention.line) == (mention.source, mention.line)
        if last and is_on_same_line and separator and not owner:
            owner = last.owner  # As in "`Server.tool()` and `.prompt()`".
        is_call = rest.startswith("(")
        is_file = separator == "." and not is_call and re.fullmatch(r"[a-z0-9]{1,5}", name)
        if (separator and not owner) or is_file or (rest and not is_call and not _VARIABLE.fullmatch(name)):
            continue
        is_marked = mention.form == "code" and (name[0].isupper() or _COMPOUND.search(owner))
        if is_call or is_marked or _COMPOUND.search(name):
            last = SymbolReference(mention, name, owner)
            yield last


def _check(extracted: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    references = list(_references(extracted.mentions))
    presence = view.code.presence({name for r in references for name in (r.name, r.owner) if name})
    yield from _lost_members(references, presence, view)
    missing = []
    for mention, name, owner in references:
        if is_type(owner) and _COMPOUND.search(owner) and not presence[owner].is_alive(owner):
            missing.append(SymbolReference(mention, owner))
        elif not presence[name].is_alive(name):
            missing.append(SymbolReference(mention, name, owner))
        elif mention.form == "code":
            yield ClaimResult(mention, KIND, "holds")
    missing = [reference for reference in missing if reference.mention.is_claim]
    dates = defaultdict(list)
    for mention, name, _ in missing:
        dates[name].append(mention.written_at(view))
    versions = symbols.search_history(view.history, dates, _defines, view.settings.check.search_bytes) if dates else {}
    for reference in missing:
        mention, name, _ = reference
        if name in versions:
            if result := _decide_gone(reference, versions[name], presence[name], view):
                yield result
        elif mention.form == "code" and mention.stance == "asserted" and presence[name] == Presence():
            yield ClaimResult(mention, KIND, "absent", f"{name} is not in the code")


def _defines(name: str, file: SourceFile, offsets: list[int]) -> bool:
    """Tells whether a name is the project's own at any of these offsets."""
    if _WELL_KNOWN.match(name) and file.grammar == "bash":
        return False
    # An environment variable is never defined, only read: `os.environ["SHOP_MODE"]`.
    if _VARIABLE.fullmatch(name) and not _WELL_KNOWN.match(name):
        roles = ("definition",) if is_example(file.path) or is_test(file.path) else ("definition", "string", "use")
        return any(file.role(offset) in roles for offset in offsets)
    return any(file.role(offset) == "definition" for offset in offsets[:200])


def _content_defines(name: str, path: str, content: bytes | None) -> bool:
    file = source_file(path, content, name)
    return _defines(name, file, file.offsets(name))


def _content_names(name: str, path: str, content: bytes | None) -> bool:
    return bool(source_file(path, content, name).offsets(name))


def _ending_edit(name: str, version: BlobRef, history: GitHistory) -> tuple[str, Revision] | None:
    """Returns the file and edit that ended a definition, following it from file to file where a commit moved it."""
    path, blob = version
    for _ in range(_MAX_MOVES):
        defines, names = partial(_content_defines, name, path), partial(_content_names, name, path)
        edit = history.breaking_edit(path, names, known=blob)  # Parsing is slow, so the name alone is tried first.
        if edit and (not defines(history.read(edit.before)) or names(history.read(edit.after))):
            edit = history.breaking_edit(path, defines, known=blob)
        if edit is None or not edit.by.commit:
            return edit and (path, edit)
        suffix, edits = posixpath.splitext(path)[1], history.edited_by(edit.by)
        others = [BlobRef(p, r.after) for p, r in edits.items() if r.after and p.endswith(suffix) and not is_test(p)]
        others = [other for other in others if other.path != path]
        others.sort(key=lambda other: posixpath.basename(other.path) != posixpath.basename(path))
        moved = next((o for o in others[:_MAX_FILES] if _content_defines(name, o.path, history.read(o.blob))), None)
        if moved is None:
            return path, edit
        path, blob = moved
    return None


def _decide_gone(reference: SymbolReference, version: BlobRef, now: Presence, view: RepoView) -> ClaimResult | None:
    """Decides on a name that the code no longer holds, and that `version` defined."""
    mention, name, _ = reference
    is_test_helper = is_test(version.path) and now.in_tests
    ended = None if is_test_helper else _ending_edit(name, version, view.history)
    if ended is None:
        return None
    path, edit = ended
    # A plain word, or a name in running text, could be anything. Only its date can tie it to the definition.
    is_doubtful = not _COMPOUND.search(name) or mention.form == "prose" or mention.stance == "loose"
    if (is_doubtful and edit.by.time < mention.written_at(view)) or (mention.form == "prose" and now.in_strings):
        return None
    if _VARIABLE.fullmatch(name) and _became_a_setting(name, path, edit, view):
        return None
    if now.in_tests or now.in_strings:
        where = "tests" if now.in_tests else "strings"
        message = f"{name} was removed from {path} in {edit.by}, and survives only in {where}"
    else:
        message = f"{name} was removed from {path} in {edit.by}, and is nowhere else in the code"
    breakage = view.history.breakage(edit.by, path, partial(_content_defines, name, path))
    return _false_result(reference, message, breakage, _renamed_to(name, path, edit, view))


def _became_a_setting(name: str, path: str, edit: Revision, view: RepoView) -> bool:
    """Tells whether a settings class may now read a variable: `DATABASE_URL` into the field `database_url`."""
    earlier = source_file(path, view.history.read(edit.before), name)
    if f'"{name}"'.encode() not in earlier.content.replace(b"'", b'"'):
        return False
    has_field = view.code.presence([name.lower()])[name.lower()].in_code
    return has_field and any(loader.in_code for loader in view.code.presence(_SETTINGS_LOADERS).values())


def _false_result(reference: SymbolReference, message: str, breakage: Breakage, new: str | None) -> ClaimResult:
    mention, name, _ = reference
    if new:
        message = f"{name} was renamed to {new} in {breakage.by}"
    rewrite = new and re.sub(rf"\b{name}\b", new, mention.text)
    return ClaimResult(mention, KIND, "false", message, breakage, new, rewrite)


def _renamed_to(name: str, path: str, edit: Revision, view: RepoView) -> str | None:
    """Returns the new name, if the edit put it where the old one stood and left what follows much as it was."""
    history = view.history
    old = SourceFile(path, history.read(edit.before) or b"").as_utf8
    start = next((offset for offset in old.offsets(name) if _defines(name, old, [offset])), None)
    if start is None:
        return None
    end = start + len(name)
    before, after, body = old.before(start), old.after(end), old.content[end : end + 300].split(b"\n\n")[0]
    content = history.read(edit.after) if edit.by.commit else view.tree.read(path)
    new = SourceFile(path, content or b"").as_utf8.content
    # `LIMIT = 3` has too little body to be recognised by, so there the names must be alike.
    is_distinctive = not name.isupper() and (b"\n" in body.strip() or len(after) > 25 or before.strip(b" \t"))
    candidates = set()
    for match in re.finditer(re.escape(before) + rb"(\w+)(?=" + re.escape(after.rstrip()) + rb"\s*$)", new, re.M):
        other, other_body = match[1].decode(), new[match.end() : match.end() + len(body)]
        is_new = not old.offsets(other) and (is_distinctive or SequenceMatcher(None, name, other).ratio() >= 0.5)
        if is_new and SequenceMatcher(None, body, other_body, autojunk=False).ratio() >= 0.85:
            candidates.add(other)
        if len(candidates) > 1:
            return None
    current = view.tree.read(history.renamed_to(path) or path)
    return next((other for other in candidates if _content_names(other, path, current)), None)


def _lost_members(references: list[SymbolReference], now: dict[str, Presence], view: RepoView) -> Iterator[ClaimResult]:
    """Reports `Class.method` where both names are still in the code, but the one is no longer part of the other."""
    members = [r for r in references if r.owner and r.mention.form == "code" and r.mention.is_claim]
    members = [r for r in members if now[r.owner].in_code and now[r.name].is_alive(r.name)]
    files_by_owner = _owner_files({member.owner for member in members}, view)
    for member in members:
        mention, name, owner = member
        files = files_by_owner[owner]
        if any(_may_have_member(member, file) for file in files):
            continue
        for file in files:
            holds = partial(_defines_member, member, file.path)
            edit = view.history.breaking_edit(file.path, holds, mention.written_at(view))
            if edit and not _may_be_inherited(member, files, view):
                breakage = view.history.breakage(edit.by, file.path, holds)
                message = f"{owner} in {file.path} lost {name} in {edit.by}"
                yield _false_result(member, message, breakage, _renamed_to(name, file.path, edit, view))
                break


def _owner_files(owners: set[str], view: RepoView) -> dict[str, list[SourceFile]]:
    """Returns the files that define or extend each type, and those that bear the name of each module."""
    files = defaultdict(list)
    for file, matches in view.code.files_with(set(filter(is_type, owners))):
        for owner, offsets in matches.items():
            if file.grammar and not is_test(file.path) and any(_OPENS_TYPE.search(file.before(at)) for at in offsets):
                files[owner].append(file)
    if modules := {owner for owner in owners if not is_type(owner)}:
        for path in view.tree.paths.files:
            for owner in modules.intersection(path.rpartition(".")[0].split("/")[-2:]):
                file = source_file(path, view.tree.read(path), owner)
                if file.grammar and not is_test(path):
                    files[owner].append(file)
    return files


def _defines_member(member: SymbolReference, path: str, content: bytes) -> bool:
    file = source_file(path, content, member.name)
    # Looking at the line first spares parsing a file in which the name is only used.
    offsets = (offset for offset in file.offsets(member.name) if _MAY_DEFINE.fullmatch(file.before(offset)))
    owners = (file.owners(offset) for offset in offsets if file.role(offset) == "definition")
    return any(member.owner in names if is_type(member.owner) else not names for names in owners)


def _may_have_member(member: SymbolReference, file: SourceFile) -> bool:
    """Tells whether a member is defined, set as `self.name`, or passed on by a module that imports it."""
    file = source_file(file.path, file.content, member.name)
    if not is_type(member.owner):
        return any(file.role(offset) in ("definition", "use") for offset in file.offsets(member.name))
    is_set = re.search(rb"(?:\bself\.|\bthis\.|@|[ ,]:)" + member.name.encode() + rb"\b", file.content)
    return bool(is_set) or _defines_member(member, file.path, file.content)


def _may_be_inherited(member: SymbolReference, files: list[SourceFile], view: RepoView) -> bool:
    """Tells whether a type that the owner's declaration names, as in `class Cart(Base)`, defines the member."""
    declaration = re.compile(rf"\b{member.owner}\b({_BASE_TYPES})".encode(), re.M)
    matches = (declaration.search(file.content[offset:]) for file in files for offset in file.definitions(member.owner))
    bases = {base.decode() for match in matches if match for base in re.findall(rb"\b[A-Z]\w+", match[1])}
    base_files = _owner_files(bases - {member.owner}, view).values()
    return any(file.definitions(member.name) for files in base_files for file in files)


def _definitions(name: str, owner: str, view: RepoView) -> Iterator[tuple[SourceFile, int]]:
    for file, _ in view.code.files_with([name]):
        yield from ((file, offset) for offset in file.definitions(name) if not owner or owner in file.owners(offset))


def defining_files(mention: Mention, view: RepoView) -> list[str]:
    """Returns the files that define what a mention names."""
    return [file.path for _, name, owner in _references([mention]) for file, _ in _definitions(name, owner, view)]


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


RULE = Rule(
    (Kind(KIND, "A name was removed from the code", "stale"),), check_claims=_check, priority=10, confirms=_confirms
)
