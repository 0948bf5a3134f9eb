"""The YAML header of a note: read tolerantly, and edited by span so that other lines keep their bytes.

Every scalar stays a string, so `0123456`, `3.10` and `no` mean what was typed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dreamcheck.errors import Conflict
from dreamcheck.textfile import TextFile, readable

_KEY = re.compile(r"""( *|\t+)["']?([\w-]+)["']? *:(?:[ \t]+(.*))?$""")
_MOST_ALIASED = 100_000


@dataclass(frozen=True)
class Frontmatter:
    fields: dict[str, Any] = field(default_factory=dict)
    end: int = 0  # The number of lines that it takes up; 0 where there is none.
    problem: str = ""
    problem_line: int = 1


class _TooDeep(Exception):
    pass


class _TooMany(_TooDeep):
    """Aliases of aliases, which make a few lines into more values than memory holds."""


def _bounds(lines: Sequence[str]) -> tuple[int, int | None] | None:
    """The lines of the opening and the closing rule."""
    start = next((n for n, line in enumerate(lines) if line.strip()), None)
    if start is None or lines[start].rstrip() != "---":
        return None
    return start, next((n for n in range(start + 1, len(lines)) if lines[n].rstrip() in ("---", "...")), None)


def parse(lines: Sequence[str], nesting: int = 100) -> Frontmatter:
    bounds = _bounds(lines)
    if bounds is None:
        return Frontmatter()
    start, end = bounds
    inside = lines[start + 1 : end]
    if inside and not any(_KEY.match(line) for line in inside[:20]):
        return Frontmatter()  # A horizontal rule above ordinary text.
    if end is None:
        return Frontmatter(problem="the header has no closing ---", problem_line=start + 1)
    unread: list[int] = []
    try:
        fields = _load(inside, nesting)
        if not isinstance(fields, dict):
            fields = _load_by_entry(lines, start + 1, end, nesting, unread)
    except _TooMany:
        return Frontmatter({}, end + 1, f"the header's aliases stand for more than {_MOST_ALIASED:,} values", start + 1)
    except _TooDeep:
        return Frontmatter({}, end + 1, f"the header nests more than {nesting} deep", start + 1)
    if unread:
        return Frontmatter(fields, end + 1, "this header line is not valid YAML", unread[0] + 1)
    return Frontmatter(fields, end + 1)


def _load(lines: Sequence[str], nesting: int) -> Any:
    import yaml  # Most instruction files have no header, and need not wait for this.

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    text = readable("\n".join(lines))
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
        if aliased > _MOST_ALIASED:
            raise _TooMany


def load_yaml(lines: Sequence[str]) -> Any:
    """Any YAML, with scalars as strings. None if it is invalid or nests too deep."""
    try:
        return _load(lines, 100)
    except _TooDeep:
        return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _entries(lines: Sequence[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans of the entries at the outermost level of lines start to end."""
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
    """For the invalid YAML that people and models write, such as `description: Build: run it twice`."""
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
    import yaml

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

    def represent_text(dumper: Dumper, text: str) -> yaml.Node:
        # Text with line breaks goes on one line in double quotes, where no `---` in it can end the header.
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')

    def represent_list(dumper: Dumper, items: list[Any]) -> yaml.Node:
        # Other tools read a list of names only where it stands on one line.
        return dumper.represent_sequence("tag:yaml.org,2002:seq", items, all(isinstance(i, str) for i in items))

    Dumper.add_representer(str, represent_text)
    Dumper.add_representer(list, represent_list)
    text = yaml.dump(dict(fields), Dumper=Dumper, sort_keys=False, allow_unicode=True, width=10**9)
    return [indent + line for line in text.split("\n")[:-1]]


def _span(lines: Sequence[str], start: int, end: int, key: str) -> tuple[int, int] | None:
    """Of a key that is there twice, the last counts."""
    for first, after in reversed(list(_entries(lines, start, end))):
        if (match := _KEY.match(lines[first])) and match[2] == key:
            return first, after
    return None


def set_field(file: TextFile, key: str, value: Any, under: str = "") -> TextFile:
    """With one field set, or removed if the value is None. `under` names a top-level mapping."""
    header = parse(file.lines)
    if header.problem:
        raise Conflict(f"line {header.problem_line}: {header.problem}; mend that first")
    if not header.end:
        file = file.splice(0, 0, ["---", "---", ""])
    lines = file.lines
    start, end, indent = (_bounds(lines) or (0,))[0] + 1, (header.end or 2) - 1, ""
    if under:
        parent = _span(lines, start, end, under)
        if parent is None or parent[1] == parent[0] + 1 or "{" in "".join(lines[parent[0]].split("#")[:1]):
            # Absent, empty or written in braces: it becomes a block.
            old = header.fields.get(under)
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
    result, changed = parse(edited.lines), {under or key: None}
    holder = result.fields.get(under) if under else result.fields
    is_set = not new or (isinstance(holder, dict) and load_yaml(new) == {key: holder.get(key)})
    if result.problem or not is_set or result.fields | changed != header.fields | changed:
        raise Conflict(f"line {first + 1}: the header's layout is too unusual to edit safely; mend that first")
    return edited


def set_metadata(file: TextFile, key: str, value: Any) -> TextFile:
    """Sets one of our fields under `metadata`, or on its own line outside it, where another tool put it."""
    header, lines = parse(file.lines), file.lines
    if key in header.fields and not header.problem:
        start, end = _span(lines, (_bounds(lines) or (0,))[0] + 1, header.end - 1, "metadata") or (0, 0)
        for at in (n for n in range(header.end - 1) if not start <= n < end):
            match = _KEY.match(lines[at])
            has_more = lines[at + 1].startswith((" ", "\t"))
            if match and match[2] == key and match[3] and (not has_more or _KEY.match(lines[at + 1])):
                new = [] if value is None and not has_more else dump({key: value or ""}, match[1])
                edited = set_field(file.splice(at, at + 1, new), key, None, "metadata")
                if parse(edited.lines).fields.get(key) == (load_yaml(new) or {}).get(key):
                    return edited
    return set_field(file, key, value, "metadata")
