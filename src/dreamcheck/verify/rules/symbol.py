"""Claims that a name is in the code. One is false only if the project itself once defined it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from dreamcheck.repo import symbols, syntax
from dreamcheck.repo.history import GitHistory, Revision
from dreamcheck.repo.symbols import BlobRef, Presence, is_type
from dreamcheck.repo.syntax import SourceFile
from dreamcheck.repo.view import RepoView
from dreamcheck.repo.worktree import is_example
from dreamcheck.verify.extract import Extracted, Mention
from dreamcheck.verify.findings import ClaimResult

KIND = "stale_symbol"

_SHAPE = re.compile(
    r"[$@&]?\{?(?:(?:\w+(?:\.|::|#))*?([A-Za-z_]\w*)?(\.|::|#))?([A-Za-z_]\w{2,})\}?(?:<.*>)?!?(\(.*\)|=.*)?", re.A
)
_WRAPPING = re.compile(
    r"^[\w./-]+\.[a-z]{1,4}::?(?=[A-Za-z_])|^<(?=[A-Z]\w+ ?/>)| ?/>$|(?<=\w)\?$"
)  # `a.py::name`, `<Name />`
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_[A-Za-z0-9]")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_MAY_DEFINE = re.compile(rb"(?:func \(.*?\)|class .*[{:]|[^=(/#\"'])*")
_FILE_SUFFIX = re.compile(r"[a-z0-9]{1,5}")
# Tools read these whether or not the project's code names them.
_WELL_KNOWN = re.compile(
    r"(?:NODE|NPM|RUST|CARGO|GITHUB|GH|GIT|AWS|GOOGLE|AZURE|OTEL|UV|PIP|XDG|LC|LD|DOCKER|CGO|SSL"
    r"|CLAUDE|ANTHROPIC|OPENAI)_"
    r"|COMPOSE_(?:FILE|PRO\w+)$|\w+_PROXY$|\w*COLOR(?:_FORCE)?$|\w+_HOME$"
)


_MOST_MOVES, _MOST_FILES = 10, 40


class SymbolReference(NamedTuple):
    mention: Mention
    name: str
    owner: str  # The type or module that it is said to be a member of.

    @property
    def is_compound(self) -> bool:
        return bool(_COMPOUND.search(self.name))


def _references(mentions: list[Mention]) -> Iterator[SymbolReference]:
    last = None
    for mention in mentions:
        if mention.form == "shell" or (mention.form == "code" and " " in mention.text):
            for name in re.findall(rf"(?:^|\s)({_VARIABLE.pattern})=", mention.text):
                yield SymbolReference(replace(mention, text=name, form="code"), name, "")
        match = _SHAPE.fullmatch(_WRAPPING.sub("", mention.text)) if mention.form in ("code", "bold", "prose") else None
        if match is None:
            continue
        owner, joint, name, rest = match.groups("")
        if joint and not owner:  # As in `Server.tool()` and `.prompt()`.
            owner = (
                last.owner
                if last and (last.mention.source, last.mention.line) == (mention.source, mention.line)
                else ""
            )
        is_call = rest.startswith("(")
        is_file = joint == "." and not is_call and _FILE_SUFFIX.fullmatch(name)
        if (joint and not owner) or is_file or (rest and not is_call and not _VARIABLE.fullmatch(name)):
            continue
        if (
            is_call
            or _COMPOUND.search(name)
            or (mention.form == "code" and (name[0].isupper() or _COMPOUND.search(owner)))
        ):
            last = SymbolReference(mention, name, owner)
            yield last


def _looked_up(scan: Extracted, view: RepoView) -> tuple[list[SymbolReference], dict[str, Presence]]:
    references = list(_references(scan.mentions))
    return references, view.code.presence({name for r in references for name in (r.name, r.owner) if name})


def test(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    references, presence = _looked_up(scan, view)
    suspects = []
    for reference in references:
        mention, name, owner = reference
        if is_type(owner) and _COMPOUND.search(owner) and not presence[owner].shows(owner):
            suspects.append(SymbolReference(mention, owner, ""))
        elif not presence[name].shows(name):
            suspects.append(reference)
        elif mention.form == "code":
            yield ClaimResult(mention, KIND, "holds")
    suspects = [suspect for suspect in suspects if suspect.mention.is_claim]
    sightings = _former_homes(suspects, view)
    for suspect in suspects:
        now, sighting = presence[suspect.name], sightings.get(suspect.name)
        if view.past and sighting:
            is_a_test_helper = symbols.is_test(sighting.path) and now.in_tests
            if not is_a_test_helper and (outcome := _stale(suspect, sighting, now, view, view.past)):
                yield outcome
        elif suspect.mention.form == "code" and suspect.mention.stance == "asserted" and now == Presence():
            yield ClaimResult(suspect.mention, KIND, "absent", f"{suspect.name} is not in the code")


def homes(mention: Mention, view: RepoView) -> list[str]:
    """The files that define what a mention names."""
    return [
        file.path
        for reference in _references([mention])
        for file, _ in view.code.holding([reference.name])
        if any(
            not reference.owner or reference.owner in file.owners(p) for p in symbols.definitions(reference.name, file)
        )
    ]


def members(scan: Extracted, view: RepoView) -> Iterator[ClaimResult]:
    """`Class.method` where both names are still in the code, but the one is no longer part of the other."""
    past = view.past
    every, presence = _looked_up(scan, view)
    references = [r for r in every if r.owner and r.mention.form == "code" and r.mention.is_claim]
    references = [r for r in references if presence[r.owner].in_code and presence[r.name].shows(r.name)]
    if past is None or not references:
        return
    homes = _owners_files({r.owner for r in references}, view)
    for reference in references:
        files = homes[reference.owner]
        if any(_has_member(reference, file) for file in files):
            continue
        for file in files:

            def holds(content: bytes, path: str = file.path, reference: SymbolReference = reference) -> bool:
                return reference.name.encode() in content and _has_member(
                    reference, syntax.source_file(path, content), strictly=True
                )

            edit = past.last_held(file.path, holds, reference.mention.written(view))
            if edit and not _may_be_inherited(reference, files, view):
                message = f"{reference.owner} in {file.path} lost {reference.name} in {edit.by}"
                new = _renamed(reference.name, file.path, edit, view, past)
                yield _false(reference, message, edit, past.differs_on_default(edit.by, file.path, holds), new)
                break


def _defined(name: str, file: SourceFile, places: list[int]) -> bool:
    if _WELL_KNOWN.match(name) and file.grammar == "bash":
        return False
    if _VARIABLE.fullmatch(name) and not _WELL_KNOWN.match(name):
        is_config = not is_example(file.path) and not symbols.is_test(file.path)
        return any(file.role(place) in ("definition", "string", "use")[: 3 if is_config else 1] for place in places)
    if file.grammar is None:
        keyword = re.compile(
            rb"\b(?:def\w*|fun|func|function|class|object|struct|interface|type|sub|proc|enum|trait) +$", re.I
        )
        return not syntax.is_data(file.path) and any(
            keyword.search(file.before(p)) and file.role(p) == "use" for p in places
        )
    return any(file.role(place) == "definition" for place in places[:200])


def _former_homes(suspects: list[SymbolReference], view: RepoView) -> dict[str, BlobRef]:
    if not suspects or view.past is None:
        return {}
    dates = defaultdict(list)
    for suspect in suspects:
        dates[suspect.name].append(suspect.mention.written(view))
    return symbols.search(view.past, dates, _defined, view.settings.check.search_bytes)


def _defines(name: str, path: str, content: bytes | None) -> bool:
    places = symbols.offsets(name, content or b"")
    return bool(content and places) and _defined(name, syntax.source_file(path, content or b""), places)


def _last_home(name: str, sighting: BlobRef, past: GitHistory) -> tuple[str, Revision] | None:
    """The edit that ended a definition, following it from file to file where one commit moved it."""
    path, blob = sighting
    for _ in range(_MOST_MOVES):
        # Parsing each version is slow, so the name alone is tried first.
        edit = past.last_held(path, lambda content: bool(symbols.offsets(name, content)), known=blob)
        if edit and not (
            _defines(name, path, past.read(edit.before)) and not symbols.offsets(name, past.read(edit.after) or b"")
        ):
            edit = past.last_held(path, partial(_defines, name, path), known=blob)
        if edit is None or not edit.by.commit:
            return edit and (path, edit)
        suffix = posixpath.splitext(path)[1]
        others = [
            BlobRef(p, r.after)
            for p, r in past.edited_by(edit.by).items()
            if p != path and p.endswith(suffix) and r.after and not symbols.is_test(p)
        ]
        others.sort(key=lambda other: posixpath.basename(other.path) != posixpath.basename(path))
        moved = next((o for o in others[:_MOST_FILES] if _defines(name, o.path, past.read(o.blob))), None)
        if moved is None:
            return path, edit
        path, blob = moved
    return None


def _stale(
    reference: SymbolReference, sighting: BlobRef, now: Presence, view: RepoView, past: GitHistory
) -> ClaimResult | None:
    mention, name, _ = reference
    ended = _last_home(name, sighting, past)
    if ended is None:
        return None
    path, edit = ended
    # A plain word, or a name in running text, could be anything. Only its date can tie it to the definition.
    is_doubtful = not reference.is_compound or mention.form == "prose" or mention.stance == "loose"
    if (is_doubtful and edit.by.time < mention.written(view)) or (mention.form == "prose" and now.in_strings):
        return None
    # A settings class reads `DATABASE_URL` into a field of the same name in lower case.
    was_a_string = _VARIABLE.fullmatch(name) and f'"{name}"'.encode() in (past.read(edit.before) or b"").replace(
        b"'", b'"'
    )
    if was_a_string and view.code.presence([name.lower()])[name.lower()].in_code and _reads_settings(view):
        return None
    where = "tests" if now.in_tests else "strings" if now.in_strings else ""
    message = (
        f"{name} left {path} in {edit.by}, and"
        f" {f'survives only in {where}' if where else 'is nowhere else in the code'}"
    )
    new = _renamed(name, path, edit, view, past)
    return _false(reference, message, edit, past.differs_on_default(edit.by, path, partial(_defines, name, path)), new)


def _reads_settings(view: RepoView) -> bool:
    loaders = ("BaseSettings", "AutomaticEnv", "envconfig", "envy")
    return any(found.in_code for found in view.code.presence(loaders).values())


def _false(reference: SymbolReference, message: str, edit: Revision, branch_only: bool, new: str | None) -> ClaimResult:
    mention, name, _ = reference
    if new:
        message = f"{name} was renamed to {new} in {edit.by}"
    rewrite = new and re.sub(rf"\b{name}\b", new, mention.text)
    return ClaimResult(
        mention, KIND, "false", message, cause=edit.by, branch_only=branch_only, replacement=new, rewrite=rewrite
    )


def _renamed(name: str, path: str, edit: Revision, view: RepoView, past: GitHistory) -> str | None:
    """The new name, if the edit put it where the old one stood and left the lines that follow much as they were."""
    from rapidfuzz import fuzz

    old = syntax.source_file(path, past.read(edit.before) or b"")
    new = (past.read(edit.after) if edit.by.commit else view.tree.read(path)) or b""
    place = next((p for p in symbols.offsets(name, old.content) if new and _defined(name, old, [p])), None)
    if place is None:
        return None
    end = place + len(name)
    body = old.content[end : end + 300].split(b"\n\n")[0]
    line = re.escape(old.before(place)) + rb"(\w+)(?=" + re.escape(old.after(end).rstrip()) + rb"\s*$)"
    # `LIMIT = 3` has too little body to be known again by, so there the names must be alike.
    is_telling = (
        b"\n" in body.strip()
        or len(old.after(end)) > 25
        or bool(old.before(place).strip(b" \t") and not name.isupper())
    )
    found = {
        match[1].decode()
        for match in re.finditer(line, new, re.M)
        if not symbols.offsets(match[1].decode(), old.content)
        and fuzz.ratio(body, new[match.end() : match.end() + len(body)]) >= 85
    }
    found = {other for other in found if (is_telling and not name.isupper()) or fuzz.ratio(name, other) >= 50}
    successor = found.pop() if len(found) == 1 else None
    return (
        successor
        if successor and symbols.offsets(successor, view.tree.read(view.successor(path) or path) or b"")
        else None
    )


def _owners_files(owners: set[str], view: RepoView) -> dict[str, list[SourceFile]]:
    """For a type, the files that define or extend it. For a module, those that bear its name."""
    found: dict[str, list[SourceFile]] = defaultdict(list)
    opens = re.compile(
        rb"\b(?:class|struct|interface|enum|trait|impl|extension|module|type|protocol|record|func \()[^\n=(){}.]*$"
    )
    for file, sightings in view.code.holding(set(filter(is_type, owners))):
        for owner, places in sightings.items():
            if file.grammar and not symbols.is_test(file.path) and any(opens.search(file.before(p)) for p in places):
                found[owner].append(file)
    modules = {owner for owner in owners if not is_type(owner)}
    for path in view.tree.paths.files if modules else ():
        folder, stem = ["", *path.rpartition(".")[0].split("/")][-2:]
        for owner in modules & {folder, stem}:
            if (file := syntax.source_file(path, view.tree.read(path) or b"")).grammar and not symbols.is_test(path):
                found[owner].append(file)
    return found


def _has_member(reference: SymbolReference, file: SourceFile, strictly: bool = False) -> bool:
    """Unless `strictly`, a sign that it is set or passed on counts too: `self.name`, or a module's re-export."""
    name, places = reference.name, symbols.offsets(reference.name, file.content)
    if strictly or is_type(reference.owner):  # Spares parsing a file in which the name is only used.
        places = [place for place in places if _MAY_DEFINE.fullmatch(file.before(place))]
    if not is_type(reference.owner):
        roles = ("definition",) if strictly else ("definition", "use")
        return any(file.role(place) in roles and not (strictly and file.owners(place)) for place in places)
    if not strictly and re.search(rb"(?:\bself\.|\bthis\.|@|[ ,]:)" + name.encode() + rb"\b", file.content):
        return True
    return any(file.role(place) == "definition" and reference.owner in file.owners(place) for place in places)


def _may_be_inherited(reference: SymbolReference, files: list[SourceFile], view: RepoView) -> bool:
    """Whether another type that the owner's declaration names defines the member."""
    declarations = (
        re.search(
            rf"\b{reference.owner}\b([^\n]*(?:\n\s*(?:include |extend |\*?[A-Z][\w.]*$)[^\n]*)*)".encode(),
            file.content[p:],
            re.M,
        )
        for file in files
        for p in symbols.definitions(reference.owner, file)
    )
    bases = {base.decode() for match in declarations if match for base in re.findall(rb"\b[A-Z]\w+", match[1])}
    homes = _owners_files(bases - {reference.owner}, view)
    return any(symbols.definitions(reference.name, file) for files in homes.values() for file in files)
