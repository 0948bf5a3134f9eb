"""What Claude Code puts into the context from one file, and where it cuts the index."""

import re
from typing import NamedTuple

from dreamcheck.config import Cutoff
from dreamcheck.notes import markdown, textfile
from dreamcheck.notes.frontmatter import parse
from dreamcheck.notes.textfile import TextFile

_COMMENT = re.compile(r"<!--.*?-->", re.S)


def _lines(file: TextFile) -> list[tuple[int, str]]:
    """The numbered lines left without frontmatter, block comments and outer whitespace."""
    plain = file.text.split("\n")
    skip = parse(plain).end
    # A carriage return counts toward the client's limit, so it is put back.
    stored = textfile.readable(file.raw).split("\n")
    lines = dict(enumerate(stored if len(stored) == len(plain) else plain, 1))
    for number in range(1, skip + 1):
        del lines[number]
    for block in markdown.blocks(plain, skip) if "<!--" in file.raw else []:
        if block.kind == "html" and not block.depth and block.text.lstrip().startswith("<!--") and "-->" in block.text:
            after = block.line + block.text.count("\n") + 1
            for number in range(block.line, after):
                lines.pop(number, None)
            if rest := _COMMENT.sub("", block.text).strip():
                lines[block.line] = rest
                continue
            while after in lines and not lines[after].strip():  # The blank lines after it go with it.
                del lines[after]
                after += 1
    kept = sorted(lines.items())
    filled = [n for n, (_, line) in enumerate(kept) if line.strip()]
    if not filled:
        return []
    kept = kept[filled[0] : filled[-1] + 1]
    kept[0] = (kept[0][0], kept[0][1].lstrip())
    kept[-1] = (kept[-1][0], kept[-1][1].rstrip())
    return kept


def injected(file: TextFile) -> str:
    return "\n".join(line for _, line in _lines(file))


class IndexLoad(NamedTuple):
    lines: int
    bytes: int
    tokens: int  # Of the whole index, cut or not.
    loaded_tokens: int
    cut: list[int]  # The lines of the file that the model never sees, or sees only the start of.


def index_load(file: TextFile | None, cutoff: Cutoff) -> IndexLoad:
    lines = _lines(file) if file else []
    whole = "\n".join(line for _, line in lines)
    fitting, units = 0, -1
    for _, line in lines[: cutoff.lines]:
        units += 1 + len(line.encode("utf-16-le", "replace")) // 2
        if units > cutoff.units:
            break
        fitting += 1
    loaded = "\n".join(line for _, line in lines[:fitting]) or whole[: cutoff.units]
    cut = [number for number, line in lines[fitting:] if line.strip()]
    return IndexLoad(
        len(lines), len(whole.encode(errors="replace")), textfile.tokens(whole), textfile.tokens(loaded), cut
    )
