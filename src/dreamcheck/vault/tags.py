"""A note's tags, in each of the ways that Obsidian lets one write them."""

import re
import unicodedata
from typing import Any

from dreamcheck.notes import markdown
from dreamcheck.notes.frontmatter import Header

# Whatever is no space or punctuation, since `\w` would miss emoji and the vowel signs of Indic scripts.
_NAME = (
    r"[^\s\x00-\x1f!-,.:-@\[-^`{-\x9f¡«»¿،؛؟।॥\u2000-\u200b\u200e-\u206f\u2e00-\u2e7f"
    r"\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20]{1,200}"
)
TAG = re.compile(f"#({_NAME})")
_WHOLE = re.compile(f"#?({_NAME})")
_INLINE = re.compile(rf"(?<![^\s\u3001\u3002\uff0c])[*=~|]{{0,3}}#({_NAME})")
_NOT_PROSE = re.compile(
    r"\[\[[^\[\]\n]{0,500}\]\]|\]\([^()\n]{0,2000}\)|<[A-Za-z!/][^<>]{0,2000}>|\$[^\s$][^$\n]{0,500}(?<=\S)\$(?!\d)"
)
_COMMENT = re.compile(r"%%.*?%%", re.S)
_FIELD = re.compile(r"tags?\s*:(.*)", re.I)
_REDACTED = re.compile(r"\[redacted[^\]]*\]", re.I)


def normal(tag: str) -> str:
    """Obsidian takes `#Docker` and `#docker` for one tag."""
    return unicodedata.normalize("NFC", tag).lower().strip("/")


def _written(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    words = (w for item in items if isinstance(item, str) for w in re.split(r"[,\s]+", _REDACTED.sub("", item)))
    return [match[1] for word in words if (match := _WHOLE.fullmatch(word))]


def _in_header(lines: list[str], header: Header) -> list[str]:
    found = [tag for key, value in header.fields.items() if key.lower() in ("tags", "tag") for tag in _written(value)]
    # YAML takes an unquoted `#a` for a comment, which is not what `tags: #a #b` means.
    is_inside = False
    for line in lines[: header.end]:
        field = _FIELD.match(line)
        is_inside = bool(field) or (is_inside and line.lstrip().startswith("- "))
        value = (field[1] if field else line).lstrip(" \t-[")
        if is_inside and TAG.match(value):
            found += TAG.findall(value)
    return found


def _in_body(lines: list[str], header: Header) -> list[str]:
    if not any(_INLINE.search(line) for line in lines[header.end :]):
        return []  # Parsing the blocks is most of what reading a note costs.
    blocks = markdown.blocks(lines, header.end)
    prose = "\n".join(markdown.without_code(block.text, ".") for block in blocks if block.kind in ("text", "row"))
    return _INLINE.findall(_NOT_PROSE.sub(".", _COMMENT.sub(" ", prose)))


def of(lines: list[str], header: Header) -> list[str]:
    found = set(map(normal, [*_in_header(lines, header), *_in_body(lines, header)]))
    return sorted(tag for tag in found if tag.strip("-_/") and not tag.isdigit())
