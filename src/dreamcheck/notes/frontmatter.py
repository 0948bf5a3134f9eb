"""The YAML frontmatter of a note: read tolerantly, and edited by span so that other lines keep their bytes.

Every scalar stays a string, so `0123456`, `3.10` and `no` mean what was typed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dreamcheck.errors import Conflict
from dreamcheck.textfile import TextFile

_KEY = re.compile(r"""( *|\t+)["']?([\w-]+)["']? *:(?:[ \t]+(.*))?$""")
_MAX_ALIASED_VALUES = 100_000

# For reading without the YAML parser, which drops comments and is too slow for the facts of every project at once.
_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.S)
_UNDER_METADATA = r"""^["']?metadata["']?: *(?:(?:#.*)?\n(?:(?:[ \t#].*)?\n)*?[ \t]+|\{(?:[^{}]*?,)?\s*)"""


@dataclass(frozen=True)
class Frontmatter:
    fields: dict[str, Any] = field(default_factory=dict)
    end: int = 0  # The number of lines that it takes up; 0 where there is none.
    problem: str = ""
    problem_line: int = 1


class _TooDeep(Exception):
    """YAML that nests deeper than the limit, and could overflow the parser's stack."""


class _TooManyAliases(_TooDeep):
    """Aliases of aliases, which make a few lines into more values than memory holds."""


def _opening_line(lines: Sequence[str]) -> int:
    """Returns the first line that is not blank, which is where the opening `---` must be."""
    return next((n for n, line in enumerate(lines) if line.strip()), 0)


def parse(lines: Sequence[str], nesting: int = 100) -> Frontmatter:
    """Reads the frontmatter of a note's lines. What cannot be read is named in `problem`, and never raised."""
    start = _opening_line(lines)
    if not lines or lines[start].rstrip() != "---":
        return Frontmatter()
    end = next((n for n in range(start + 1, len(lines)) if lines[n].rstrip() in ("---", "...")), None)
    inside = lines[start + 1 : end]
    if inside and not any(_KEY.match(line) for line in inside[:20]):
        return Frontmatter()  # A horizontal rule above ordinary text.
    if end is None:
        return Frontmatter(problem="the frontmatter has no closing ---", problem_line=start + 1)
    unread: list[int] = []
    try:
        fields = _load(inside, nesting)
        if not isinstance(fields, dict):
            fields = _load_by_entry(lines, start + 1, end, nesting, unread)
    except _TooManyAliases:
        problem = f"the frontmatter's aliases stand for more than {_MAX_ALIASED_VALUES:,} values"
        return Frontmatter({}, end + 1, problem, start + 1)
    except _TooDeep:
        return Frontmatter({}, end + 1, f"the frontmatter nests more than {nesting} deep", start + 1)
    if unread:
        return Frontmatter(fields, end + 1, "this frontmatter line is not valid YAML", unread[0] + 1)
    return Frontmatter(fields, end + 1)


def body_of(text: str) -> str:
    """Returns the text after the frontmatter, without parsing that."""
    block = _BLOCK.match(text)
    return text[block.end() if block else 0 :].strip()


def peek_name(text: str, key: str) -> str:
    """Returns a one-word field without parsing the YAML, or "".

    The field must be under `metadata`, or in a comment on the first line: `# global_ref: name`.
    """
    block = _BLOCK.match(text) if key in text else None
    pattern = rf"""(?:\A# *|{_UNDER_METADATA})["']?{key}["']?: *["']?([\w.-]+)"""
    match = re.search(pattern, block[1], re.M) if block else None
    return match[1] if match else ""


def remove_comment_field(file: TextFile, key: str) -> TextFile:
    """Returns the file without the frontmatter line `# key: value`."""
    for at, line in enumerate(file.lines[: parse(file.lines).end]):
        if re.match(rf"# *{key}:", line):
            return file.splice(at, at + 1, [])
    return file


def _load(lines: Sequence[str], nesting: int) -> Any:
    import yaml  # Most instruction files have no frontmatter, and need not wait for this.

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = "\n".join(lines)
    try:
        # The composer recurses in C, so depth is measured on the event stream first.
        if sum(map(text.count, "[{:-?")) > nesting or ("&" in text and "*" in text):
            _measure(yaml.parse(text, loader), nesting)
        return yaml.load(text, loader)
    except yaml.YAMLError:
        if "[" * (nesting + 1) in text.replace("{", "["):  # The scanner gives up on these before it yields an event.
            raise _TooDeep from None
        return None


def _measure(events: Iterator[Any], nesting: int) -> None:
    """Raises if the YAML nests too deep, or if its aliases expand too far."""
    import yaml

    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    aliased = 0
    for number, event in enumerate(events):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, number + aliased))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = number + aliased - start
        elif isinstance(event, yaml.AliasEvent):
            aliased += sizes.get(event.anchor, 1)
        if len(opened) > nesting:
            raise _TooDeep
        if aliased > _MAX_ALIASED_VALUES:
            raise _TooManyAliases


def load_yaml(lines: Sequence[str]) -> Any:
    """Parses any YAML, with scalars as strings. Returns None if it is invalid or nests too deep."""
    try:
        return _load(lines, 100)
    except _TooDeep:
        return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _entries(lines: Sequence[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yields the spans of the entries at the outermost level of lines start to end."""
    used = [n for n in range(start, end) if lines[n].strip() and not lines[n].lstrip().startswith("#")]
    if not used:
        return
    first = last = used[0]
    for n in used[1:]:
        if _indent(lines[n]) <= _indent(lines[used[0]]) and not lines[n].lstrip().startswith("- "):
            yield first, last + 1
            first = n
        last = n
    yield first, last + 1


def _load_by_entry(lines: Sequence[str], start: int, end: int, nesting: int, unread: list[int]) -> dict[str, Any]:
    """Reads invalid YAML one entry at a time, for what people write: `description: Build: run it twice`."""
    if nesting < 0:
        raise _TooDeep
    fields: dict[str, Any] = {}
    for first, after in _entries(lines, start, end):
        entry, key = _load(lines[first:after], nesting), _KEY.match(lines[first])
        if isinstance(entry, dict):
            fields |= entry
        elif not key:
            unread.append(first)
        elif not key[3]:
            fields[key[2]] = _load_by_entry(lines, first + 1, after, nesting - 1, unread)
        elif after > first + 1 and _KEY.match(lines[first + 1]):
            # A key that was indented under a scalar by mistake.
            fields |= _load_by_entry(lines, first, first + 1, nesting - 1, unread)
            fields |= _load_by_entry(lines, first + 1, after, nesting - 1, unread)
        else:
            value = " ".join([key[3], *(line.strip() for line in lines[first + 1 : after])]).strip()
            closer = {"[": "]", "{": "}", '"': '"', "'": "'"}.get(value[:1])
            if closer and closer not in value[1:]:
                unread.append(first)
            quoted = value[:1] in ('"', "'") and value[-1] == value[0]
            fields[key[2]] = value[1:-1] if quoted else value
    return fields


def dump(fields: Mapping[str, Any], indent: str = "") -> list[str]:
    """Returns the fields as lines of YAML."""
    import yaml

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

    def represent_text(dumper: Dumper, text: str) -> yaml.Node:
        # Text with line breaks goes on one line in double quotes, where no `---` in it can end the frontmatter.
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')

    def represent_list(dumper: Dumper, items: list[Any]) -> yaml.Node:
        # Other tools read a list of names only where it stands on one line.
        return dumper.represent_sequence("tag:yaml.org,2002:seq", items, all(isinstance(i, str) for i in items))

    Dumper.add_representer(str, represent_text)
    Dumper.add_representer(list, represent_list)
    text = yaml.dump(dict(fields), Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**9)
    return [indent + line for line in text.split("\n")[:-1]]


def _span(lines: Sequence[str], start: int, end: int, key: str) -> tuple[int, int] | None:
    """Returns the span of a key's entry. If the key is there twice, the last one counts."""
    for first, after in reversed(list(_entries(lines, start, end))):
        if (match := _KEY.match(lines[first])) and match[2] == key:
            return first, after
    return None


def set_field(file: TextFile, key: str, value: Any, under: str = "") -> TextFile:
    """Returns the file with one field set, or removed if the value is None. `under` names a top-level mapping."""
    before = parse(file.lines)
    if before.problem:
        raise Conflict(f"line {before.problem_line}: {before.problem}; fix that first")
    if not before.end:
        file = file.splice(0, 0, ["---", "---", ""])
    lines = file.lines
    start, end = _opening_line(lines) + 1, (before.end or 2) - 1
    indent = ""
    if under:
        parent = _span(lines, start, end, under)
        if parent is None or parent[1] == parent[0] + 1 or "{" in lines[parent[0]].partition("#")[0]:
            # Absent, empty or written in braces: it becomes a block.
            old = before.fields.get(under)
            merged = {**(old if isinstance(old, dict) else {}), key: value}
            return set_field(file, under, {k: v for k, v in merged.items() if v is not None} or None)
        start, end = parent[0] + 1, parent[1]
        child = lines[next(_entries(lines, start, end))[0]]
        indent = child[: _indent(child)]
    first, after = _span(lines, start, end, key) or (end, end)
    new = [] if value is None else dump({key: value}, indent)
    edited = file.splice(first, after, new)
    if value is None and _span(edited.lines, start, end - (after - first), key):
        return set_field(edited, key, None, under)
    # The edit is parsed again, to make sure that it set this field and no other.
    result = parse(edited.lines)
    changed = {under or key: None}
    holder = result.fields.get(under) if under else result.fields
    is_set = not new or (isinstance(holder, dict) and load_yaml(new) == {key: holder.get(key)})
    if result.problem or not is_set or result.fields | changed != before.fields | changed:
        raise Conflict(f"line {first + 1}: the frontmatter's layout is too unusual to edit safely; fix that first")
    return edited


def set_metadata(file: TextFile, key: str, value: Any) -> TextFile:
    """Sets one of our fields under `metadata`, or on its own line outside it, where another tool put it."""
    lines = file.lines
    before = parse(lines)
    if key in before.fields and not before.problem:
        start, end = _span(lines, _opening_line(lines) + 1, before.end - 1, "metadata") or (0, 0)
        for at in (n for n in range(before.end - 1) if not start <= n < end):
            match = _KEY.match(lines[at])
            has_more = lines[at + 1].startswith((" ", "\t"))
            if match and match[2] == key and match[3] and (not has_more or _KEY.match(lines[at + 1])):
                new = [] if value is None and not has_more else dump({key: value or ""}, match[1])
                edited = set_field(file.splice(at, at + 1, new), key, None, "metadata")
                if parse(edited.lines).fields.get(key) == (load_yaml(new) or {}).get(key):
                    return edited
    return set_field(file, key, value, "metadata")
