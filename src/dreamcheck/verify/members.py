"""Finds names that are still in the code, but have left the type, module or file that a note puts them in."""

import re
from functools import partial
from typing import NamedTuple

from dreamcheck.notes.statements import Statement
from dreamcheck.repo import endings
from dreamcheck.repo.definitions import TYPES, Definition
from dreamcheck.repo.history import Breakage
from dreamcheck.repo.memo import kept
from dreamcheck.repo.symbols import is_compound, is_source, is_test, is_type, plain_spelling, plainly_defines, stem
from dreamcheck.repo.syntax import SourceFile, has_grammar, is_data, source_file
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_code
from dreamcheck.verify.references import SymbolReference

# These two match a line up to a name, to spare parsing a file in which the name is only used.
_MAY_DEFINE = re.compile(rb"(?:func \(.*?\)|.*\b(?:class|enum|struct|record|constructor)\b.*|[^=(/#\"'])*")
_OPENS_TYPE = re.compile(
    rb"\b(?:class(?:def)?|struct|interface|enum|trait|impl|extension|module|type|protocol|record|object|mixin|func \()"
    rb"[^\n=(){}.]*$|defmodule [\w.]*$"
)
_PASSES_ALL_ON = re.compile(rb"import \*|export \*|pub use .*\*;|__getattr__|method_missing|__call\b")
_PLACE = re.compile(r"[\w./-]+\.[a-z]{1,6}\b|\b[A-Z][A-Za-z0-9]{3,}\b", re.A)  # `cart.py`, or `Cart` for its file.
_SAYS_DEFINED = re.compile(r"\b(?:defin|declar|liv(?:es?|ing)\b|located|implemented in)|定[义義]|정의", re.I)
_MAX_NAMESAKES = 3


class Loss(NamedTuple):
    message: str
    breakage: Breakage = Breakage()
    new_name: str | None = None
    is_proved: bool = False


def loss(reference: SymbolReference, view: RepoView) -> Loss | None:
    """Returns what became of a name, or None if it may be where the note has it."""
    if not reference.owner:
        return _left_file(reference, view)
    is_member = reference.mention.form in ("code", "sample") and view.code.presence(reference.owner).in_code
    return _left_owner(reference, view) if is_member else None


@kept
def owner_paths(view: RepoView, owner: str) -> list[str]:
    """Returns the files that define or extend a type, or those that bear the name of a module."""
    if not is_type(owner):
        named = view.tree.paths.matching(rf"(?:^|/){re.escape(owner)}(?:/[^/]+)?\.[^./]+$")
        return [path for path in named if has_grammar(path) and not is_test(path)]
    sources = ((file, matches[owner]) for file, matches in view.code.files_with([owner], is_source))
    return [file.path for file, offsets in sources if any(_OPENS_TYPE.search(file.before(at)) for at in offsets)]


@kept
def former_paths(view: RepoView, owner: str) -> list[str]:
    """Returns the deleted files named after a type or module, or in a folder that is: `server/behaviour.ex`."""
    spelling = plain_spelling(owner)
    return [path for path in view.history.removals if spelling in map(stem, path.split("/")[-2:]) and is_source(path)]


def _left_owner(member: SymbolReference, view: RepoView) -> Loss | None:
    """Decides on `Cart.add`."""
    name, owner, history = member.name, member.owner, view.history
    files = list(map(view.code.file, owner_paths(view, owner)))
    if not files or any(_may_have_member(member, file) for file in files):
        return None
    bases, is_closed = _bases(owner, files, view)
    if any(file.definitions(name) for file in bases) or _is_used_whole(member, view):
        return None
    written_at = member.mention.written_at(view)
    gone = former_paths(view, owner)
    for path in (*(file.path for file in files), *(p for p in gone if history.blob_at(p, written_at))):
        holds = partial(_member_in, member, path)
        if edit := history.breaking_edit(path, holds, written_at):
            old = source_file(path, history.read(edit.before))
            overrode = not is_closed and _overrides(old, holds(old.content))
            is_proved = not overrode and not any(_PASSES_ALL_ON.search(file.content) for file in files)
            message = f"{owner} in {path} lost {name}{member.mark} in {edit.by}"
            new_name = endings.renamed_to(name, path, edit, history)
            return Loss(message, history.breakage(edit.by, path, holds), new_name, is_proved)
    if is_closed and not any(file.offsets(name) for file in files):
        return Loss(f"the project's {owner} does not define {name}")
    return None


def _member_in(member: SymbolReference, path: str, content: bytes) -> Definition | None:
    file = source_file(path, content)
    for offset in file.offsets(member.name):
        item = file.definition(offset) if _MAY_DEFINE.fullmatch(file.before(offset)) else None
        # In Elixir `@limit` is not `limit/0`, and `save!` is not `save`.
        if item is None or (
            file.grammar == "elixir" and (item.kind == "variable" or item.name != member.name + member.mark)
        ):
            continue
        if member.owner in file.owners(offset) if is_type(member.owner) else item.owner in ("", member.owner):
            return item
    return None


def _may_have_member(member: SymbolReference, file: SourceFile) -> bool:
    """Tells whether a member is defined, set as `self.name`, made by Ruby's `scope :name`, or passed on by a module."""
    if not is_type(member.owner) and "::" in member.mention.text:
        return _stands_alone(member.name, file) or bool(_member_in(member, file.path, file.content))
    if not is_type(member.owner):  # In `client.send()`, `client` may be an object of one of the module's classes.
        return any(file.role(offset) in ("definition", "use") for offset in file.offsets(member.name))
    prefix = rb"@|[ ,]:|\bself\." if file.grammar == "ruby" else rb"\b(?:self|this|obj)(?:\.|->)"
    is_set = re.search(rb"(?:%b)%b\b" % (prefix, member.name.encode()), file.content)
    is_unparsed = not file.grammar and file.offsets(member.name)  # Keywords find no fields.
    return bool(is_set or is_unparsed or _member_in(member, file.path, file.content))


def _stands_alone(name: str, file: SourceFile) -> bool:
    """Tells whether a file uses a name other than as some object's member, as it would one that it imports."""
    return any(file.role(at) == "use" for at in file.offsets(name) if not file.before(at).endswith(b"."))


def _is_used_whole(member: SymbolReference, view: RepoView) -> bool:
    """Tells whether code itself says `Cart.add`, so that a macro, extension or namesake must provide it."""
    spellings = [f"{member.owner}{separator}{member.name}{member.mark}" for separator in (".", "::")]
    places = ((f, at) for f, found in view.code.files_with(spellings) for offsets in found.values() for at in offsets)
    return any(file.grammar and not is_test(file.path) and file.role(at) == "use" for file, at in places)


def _bases(owner: str, files: list[SourceFile], view: RepoView) -> tuple[list[SourceFile], bool]:
    """Returns the files of the types that give members to one, and whether they are all the project's own."""
    found: list[SourceFile] = []
    seen, level, is_closed = {owner}, {owner: files}, is_type(owner)
    while level:
        types = [d for name, own in level.items() for f in own for d in f.outline if d.name == name and d.kind in TYPES]
        is_closed &= set(level) == {item.name for item in types if item.kind != "extension"}
        names = {base for item in types for base in item.bases}
        is_closed &= owner not in names  # `Shop.Repo` may be built on a library's `Repo`.
        names -= seen
        seen |= names
        level = {name: list(map(view.code.file, owner_paths(view, name))) if is_type(name) else [] for name in names}
        found += (file for own in level.values() for file in own)
    return found, is_closed


def _overrides(file: SourceFile, item: Definition | None) -> bool:
    """Tells whether a method only refined one that its type still inherits."""
    lines = file.content.split(b"\n")[item.line - 1 : item.end_line] if item else []
    return any(re.search(rb"\b(?:[Oo]verride|super)\b|parent::", line) for line in lines)


def _left_file(reference: SymbolReference, view: RepoView) -> Loss | None:
    """Decides on a name that a file defined when the line was written, if the line or its heading names that file."""
    mention, name, history = reference.mention, reference.name, view.history
    named = places(mention.statement, view)
    files = {path: source_file(path, view.tree.read(history.renamed_to(path) or path)) for path in named}
    if any(plainly_defines(name, file) for file in files.values()):
        return None
    for path, file in files.items():
        blob = history.blob_at(path, mention.written_at(view))
        old = source_file(path, history.read(blob))
        # While each line that may have defined the name is still there, nothing needs parsing.
        offsets = [at for at in old.offsets(name) if _MAY_DEFINE.fullmatch(old.before(at))]
        if all(old.before(at) + old.after(at) in file.content for at in offsets):
            continue
        if any(other.definitions(name) for other in files.values()):
            return None
        item = next(filter(None, map(old.definition, offsets)), None)
        holds = partial(endings.content_defines, name, path)
        edit = item and history.breaking_edit(path, holds, known=blob)
        if not item or not edit:
            continue
        breakage, moved = history.breakage(edit.by, path, holds), _moved_to(item, file, view)
        is_used = bool(file.offsets(name)) if item.owner else _stands_alone(name, file)
        is_placed = _is_placed(reference, named[path], is_used)
        if not moved:
            new_name = endings.renamed_to(name, path, edit, history)
            return Loss(f"{name} was removed from {path} in {edit.by}", breakage, new_name, is_placed or not is_used)
        if named[path] != item.owner or all(other.owner != item.owner for _, other in moved):
            message = f"{name} left {path} in {edit.by}, and is defined in {moved[0][0]}"
            return Loss(message, breakage, is_proved=is_placed and bool(file.content))
    return None


def _moved_to(old: Definition, file: SourceFile, view: RepoView) -> list[tuple[str, Definition]]:
    """Returns the definitions that may be one that left a file, the likeliest first."""
    found = [(f.path, item) for f, item in view.code.definitions(old.name) if bool(f.grammar) == bool(file.grammar)]
    found = [(path, item) for path, item in found if is_test(file.path) or not is_test(path)]
    # A plain word, such as `flush`, names many unrelated things. But its class may have been renamed with its file.
    if not is_compound(old.name) and (file.content or not old.owner):
        found = [(path, item) for path, item in found if item.owner == old.owner]
    return sorted(found, key=lambda place: (place[1].kind != old.kind, place[1].owner != old.owner))


def _is_placed(reference: SymbolReference, place: str, is_used_there: bool) -> bool:
    """Tells whether a statement says that a name's definition is in a file, and not only that the file uses it."""
    text, name, file = reference.mention.statement.text, re.escape(reference.name), re.escape(place)
    if place not in text or _SAYS_DEFINED.search(text):
        return place in text
    # "`add()` in `cart.py`", "`add()` (`cart.py`)", "`cart.py::add`", and the entry "`cart.py`: `add()`, `drop()`".
    is_adjacent = re.search(
        rf"{name}[^\w,;]*(?:(?:is )?in |\()\W*{file}|{file}::?{name}|^\W*{file}\W*[:|—–-]\W*{name}", text
    )
    return "." in place and (bool(is_adjacent) or not is_used_there)


def places(statement: Statement, view: RepoView) -> dict[str, str]:
    """Returns the source files that a statement or its heading names, or names a type after, each with the word."""
    found: dict[str, str] = {}
    for word in _PLACE.findall(" ".join((statement.heading, *statement.parents, statement.text))):
        if "." in word:
            paths = view.tree.paths.ending_in(word) or view.history.gone.ending_in(word)
        else:
            paths = view.code.files_named(word)
        if len(paths) <= _MAX_NAMESAKES:
            found |= {path: word for path in paths if is_code(path) and not is_data(path)}
    return found
