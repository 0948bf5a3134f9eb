"""Finds the edit that ended a name, and the name that took its place."""

import posixpath
import re
from difflib import SequenceMatcher
from functools import partial

from dreamcheck.repo.history import ContentTest, FileVersion, GitHistory, Revision
from dreamcheck.repo.symbols import VARIABLE, is_compound, is_source, is_test
from dreamcheck.repo.syntax import SourceFile, source_file
from dreamcheck.repo.worktree import is_example

_WELL_KNOWN = re.compile(  # Tools read `NODE_ENV` and the like whether or not the project's code names them.
    r"(?:NODE|NPM|RUST|CARGO|GITHUB|GH|GIT|AWS|GOOGLE|AZURE|OTEL|UV|PIP|XDG|LC|LD|DOCKER|CGO|SSL|CLAUDE|ANTHROPIC"
    r"|OPENAI)_|COMPOSE_(?:FILE|PRO\w+)$|\w+_PROXY$|\w*COLOR(?:_FORCE)?$|\w+_HOME$"
)
_IMPORTS = re.compile(rb"\b(?:import|require|from|include)\b[ (]*.$|class(?:Name)?=.$")  # Those strings are not ours.
# A value with dashes is more often a model, package or style than a name of ours, unless it is given as a name.
_VALUE = re.compile(rb"(?:[^=!]=|[:?]|\b(?:else|or|return)|\|\||\([^()\[]*,) *.$")
_NAMING = re.compile(rb"\btype \w+ =|(?:name|type|kind|id|key|event|tool|command|action|topic|channel)\w*\W+$", re.I)
_MAX_MOVES, _MAX_FILES = 10, 40


def defines(name: str, file: SourceFile, offsets: list[int]) -> bool:
    """Tells whether a name is the project's own at any of these offsets."""
    if _WELL_KNOWN.match(name) and file.grammar == "bash":
        return False
    # An environment variable is never defined, only read: `os.environ["SHOP_MODE"]`.
    if VARIABLE.fullmatch(name) and not _WELL_KNOWN.match(name):
        roles = ("definition",) if is_example(file.path) or is_test(file.path) else ("definition", "string", "use")
        offsets = [offset for offset in offsets if not file.before(offset).lstrip().startswith(b"#if")]  # A compiler's.
        return any(file.role(offset) in roles for offset in offsets)
    if not file.grammar and is_source(file.path) and is_compound(name):  # Keywords find no fields or constants.
        lines = (file.before(offset) + file.after(offset) for offset in offsets[:200])
        if any(re.match(rb"\s*%b(?: += |\s+[%%#] )" % re.escape(name.encode()), line) for line in lines):
            return True
    return any(file.role(offset) == "definition" for offset in offsets[:200])


def registers(name: str, file: SourceFile, offsets: list[int]) -> bool:
    """Tells whether a name is a whole string at any of these offsets, as a tool's, route's or event's name is."""
    if not file.grammar or is_test(file.path) or is_example(file.path) or _WELL_KNOWN.match(name):
        return False
    for offset in offsets:
        before, after = file.before(offset), file.after(offset + len(name))
        if before.endswith((b'"', b"'", b"`")) and re.match(rb"""/?["'`]|/[:{<]""", after):
            is_value = "-" in name and name[0] != "/" and _VALUE.search(before) and not _NAMING.search(before)
            if not is_value and not _IMPORTS.search(before) and file.role(offset) == "string":
                return True
        elif file.grammar in ("ruby", "elixir") and re.search(rb"(?:^|[ (]):$", before) and file.role(offset) == "use":
            return True
    return False


def content_registers(name: str, path: str, content: bytes | None) -> bool:
    file = source_file(path, content)
    return registers(name, file, file.offsets(name))


def content_defines(name: str, path: str, content: bytes | None) -> bool:
    file = source_file(path, content)
    return defines(name, file, file.offsets(name))


def _content_names(name: str, path: str, content: bytes | None) -> bool:
    return bool(source_file(path, content).offsets(name))


def ending_edit(name: str, version: FileVersion, history: GitHistory) -> tuple[str, Revision] | None:
    """Returns the file and edit that ended a definition, following it from file to file where a commit moved it."""
    path, blob = version
    for _ in range(_MAX_MOVES):
        holds, names = partial(content_defines, name, path), partial(_content_names, name, path)
        edit = history.breaking_edit(path, names, known=blob)  # Parsing is slow, so the name alone is tried first.
        if edit and (not holds(history.read(edit.before)) or names(history.read(edit.after))):
            edit = history.breaking_edit(path, holds, known=blob)
        if edit is None or not edit.by.commit:
            return edit and (path, edit)
        suffix, edits = posixpath.splitext(path)[1], history.edited_by(edit.by)
        others = [FileVersion(p, r.after) for p, r in edits.items() if r.after and p.endswith(suffix)]
        others = [other for other in others if other.path != path and not is_test(other.path)]
        others.sort(key=lambda other: posixpath.basename(other.path) != posixpath.basename(path))
        moved = next((o for o in others[:_MAX_FILES] if content_defines(name, o.path, history.read(o.blob))), None)
        if moved is None:
            return path, edit
        path, blob = moved
    return None


def change_since(time: float, path: str, holds: ContentTest, history: GitHistory) -> tuple[bytes, Revision] | None:
    """Returns the content in which a claim about a file held at a time, and the edit that ended it.

    If the file is newer than that, the code may have stood in a file of the same name, or in one that it was cut from.
    """
    if blob := history.blob_at(path, time):
        content = history.read(blob) or b""
        edit = history.breaking_edit(path, holds, known=blob) if holds(content) else None
        return edit and (content, edit)
    added = next((edit for edit in history.revisions_of(path) if not edit.before and edit.by.time > time), None)
    if added is None:
        return None
    beside = [p for p in history.edited_by(added.by) if posixpath.splitext(p)[1] == posixpath.splitext(path)[1]]
    for source in (*history.gone.ending_in(posixpath.basename(path)), *beside)[:_MAX_FILES]:
        blob = history.blob_at(source, time)
        if (content := history.read(blob) or b"") and holds(content):
            edit = history.breaking_edit(path, holds) or history.breaking_edit(source, holds, known=blob)
            return content, edit or added
    return None


def renamed_to(name: str, path: str, edit: Revision, history: GitHistory) -> str | None:
    """Returns the new name, if the edit put it where the old one stood and left what follows much as it was."""
    old = source_file(path, history.read(edit.before))
    start = next((offset for offset in old.offsets(name) if defines(name, old, [offset])), None)
    if start is None:
        return None
    end = start + len(name)
    before, after, body = old.before(start), old.after(end), old.content[end : end + 300].split(b"\n\n")[0]
    new = (history.read(edit.after) if edit.by.commit else history.tree.read(path)) or b""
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
    current = history.tree.read(history.renamed_to(path) or path)
    return next((other for other in candidates if _content_names(other, path, current)), None)
